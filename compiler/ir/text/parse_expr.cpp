// Expressions are built as they are written, and `verify` checks their types. Only arithmetic on sizes is simplified.
#include "compiler/ir/text/parse_expr.h"

#include <algorithm>

#include "compiler/ir/text/spelling.h"

namespace pliant::text {
namespace {

using Kind = Token::Kind;

// Whatever walks an expression recurses.
constexpr int kMaxNesting = 256;
constexpr int kMaxDepth = 1024;

bool is_number(const Token& token) { return token.kind == Kind::number || token.text == "inf" || token.text == "nan"; }

}  // namespace

Dim ExprParser::dim() {
  const Token& start = tokens_.peek();
  return to_size(start, expression().expr);
}

Dim ExprParser::to_size(const Token& start, const Expr& expr) {
  if (expr.dim()) return expr->dim;
  const auto trusted = [](const Dim&) { return true; };  // The text IR states its own checks.
  const std::optional<Dim> size = has_reduction(expr) ? std::nullopt : as_dim(expr, trusted);
  if (!size) tokens_.fail(start, "expected a size or a condition on sizes, found an expression of {}", expr.type());
  return *size;
}

Exprs ExprParser::body(const Dims& extents, DType type, bool is_update) {
  for (int64_t axis = 0; axis < std::ssize(extents); ++axis) indices_[axis] = module_.dims.index(axis, extents[axis]);
  const size_t scope = open_scope();
  lets();
  Exprs exprs;
  if (is_update) {
    tokens_.expect("[");
    tokens_.list("]", [&] { exprs.push_back(expression().expr); });
    tokens_.expect("=");
  }
  exprs.insert(exprs.begin(), as_type(expression(), type).expr);
  close_scope(scope);
  indices_.clear();
  return exprs;
}

void ExprParser::lets() {
  if (!tokens_.accept("let")) return;
  tokens_.list("in", [&] { define_let(); });
}

ExprParser::Parsed ExprParser::expression(int level) {
  Parsed left = prefixed();
  for (;;) {
    const Infix* sign = std::ranges::find(kInfixes, tokens_.peek().text, &Infix::spelling);
    if (sign == std::end(kInfixes) || sign->level < level) return left;
    tokens_.next();
    left = infix(sign->operation, {left, expression(sign->level + 1)});
  }
}

ExprParser::Parsed ExprParser::prefixed() {
  if (++nesting_ > kMaxNesting)
    tokens_.fail(tokens_.peek(), "expressions are nested past the limit of {}", kMaxNesting);
  const bool is_negated = tokens_.accept("-"), is_bare = is_number(tokens_.peek());
  Parsed x = is_bare ? number(is_negated) : (is_negated ? prefixed() : primary());
  --nesting_;
  if (!is_negated || is_bare) return x;
  return x.expr.dim() ? Parsed{.expr = -x.expr->dim, .depth = x.depth} : arithmetic(Operation::neg, {x});
}

ExprParser::Parsed ExprParser::number(bool is_negative) {
  const Token& token = tokens_.next();
  const bool is_whole = token.text.starts_with("0x") || token.text.find_first_of(".eEn") == std::string_view::npos;
  const DType type = is_whole ? DType::i64 : DType::f32;
  const std::optional<int64_t> bits = element_bits(type, is_negative, token.text);
  if (!bits) tokens_.fail(token, "{} is not a value of {}", token.text, type);
  return {.expr = constant_bits(type, *bits), .digits = token.text, .is_negative = is_negative};
}

ExprParser::Parsed ExprParser::primary() {
  const Token& token = tokens_.peek();
  if (token.kind == Kind::value) return load();
  if (tokens_.accept("(")) {
    Parsed inner = expression();
    tokens_.expect(")");
    return inner;
  }
  if (tokens_.at("true") || tokens_.at("false"))
    return {.expr = constant_bits(DType::boolean, element(DType::boolean))};
  // Before the indices, one of which is spelled like the type in i32(0).
  if (token.kind == Kind::name && dtype_named(token.text) && tokens_.peek(1).text == "(") return call();
  if (const std::optional<int64_t> number = index_number(token.text)) {
    if (!indices_.contains(*number)) tokens_.fail(token, "the index {} is not defined here", token.text);
    tokens_.next();
    return {.expr = indices_[*number]};
  }
  if (!at_symbol()) tokens_.unexpected("an expression");
  const std::optional<Operation> operation = tokens_.peek(3).text == ">" ? operation_named(token.text) : std::nullopt;
  const bool converts = operation && is_conversion(*operation);
  if (token.kind == Kind::name && (tokens_.peek(1).text == "(" || converts)) return call();
  const auto found = names_.find(key_of_symbol());
  if (found == names_.end()) tokens_.fail(token, "{} is not defined here", token.text);
  return found->second;
}

ExprParser::Parsed ExprParser::load() {
  const Value tensor = value();
  if (is_op(tensor, Op::attention) && tensor.node()->body.empty()) return {.expr = product_in(*tensor.node())};
  Operands index;
  tokens_.expect("[");
  tokens_.list("]", [&] { index.push_back(expression()); });
  return make({.operation = Operation::load, .type = tensor.dtype(), .tensor = tensor}, index);
}

ExprParser::Operands ExprParser::operands(const Token& name, size_t count) {
  Operands x;
  tokens_.expect("(");
  tokens_.list(")", [&] { x.push_back(expression()); });
  if (x.size() != count) tokens_.fail(name, "{} takes {} operands, but has {}", name.text, count, x.size());
  return x;
}

ExprParser::Parsed ExprParser::call() {
  const Token& name = tokens_.next();
  if (const std::optional<DType> type = dtype_named(name.text)) {
    tokens_.expect("(");
    const int64_t bits = element(*type);
    tokens_.expect(")");
    return {.expr = constant_bits(*type, bits)};
  }
  if (name.text == "le" || name.text == "eq" || name.text == "broadcast") return size_function(name, operands(name, 2));
  if (name.text == "pick") return size_function(name, operands(name, 3));

  const std::optional<Operation> operation = operation_named(name.text);
  if (operation && is_reduction(*operation)) return reduction(*operation);
  if (operation == Operation::load_if || operation == Operation::check_index ||
      (operation && is_conversion(*operation)))
    return special_call(name, *operation);
  if (!operation || !is_arithmetic(*operation)) tokens_.fail(name, "there is no operation named {}", name.text);
  Operands x = operands(name, info(*operation).arity);
  const bool orders = *operation == Operation::min || *operation == Operation::max;
  return orders && x[0].expr.dim() && x[1].expr.dim() ? size_function(name, x) : arithmetic(*operation, std::move(x));
}

ExprParser::Parsed ExprParser::special_call(const Token& name, Operation operation) {
  if (operation == Operation::load_if) {
    Operands x = operands(name, 2);
    if (x[0].expr->operation != Operation::load) tokens_.fail(name, "load_if takes a load and a guard");
    ExprNode node = *x[0].expr.get();
    node.operation = operation;
    node.operands.push_back(x[1].expr);
    return deeper(Expr(std::move(node)), x);
  }
  if (operation == Operation::check_index) {
    Operands x;
    tokens_.expect("(");
    x.push_back(expression());
    tokens_.expect(",");
    x.push_back(expression());
    const SourceId blamed = tokens_.accept(",") ? source() : 0;
    tokens_.expect(")");
    return make({.operation = operation, .type = DType::i64, .bits = blamed}, x);
  }
  tokens_.expect("<");
  const DType type = dtype();
  tokens_.expect(">");
  return make({.operation = operation, .type = type}, operands(name, 1));
}

ExprParser::Parsed ExprParser::reduction(Operation operation) {
  tokens_.expect("(");
  const std::optional<int64_t> number = index_number(tokens_.peek().text);
  if (!number) tokens_.unexpected("an index, such as i1");
  const Token& name = tokens_.next();
  tokens_.expect("<");
  const Dim index = module_.dims.index(*number, dim());
  if (!indices_.emplace(*number, index).second) tokens_.fail(name, "the index {} is already defined", name.text);
  tokens_.expect(",");
  const size_t scope = open_scope();
  lets();
  Parsed element = expression();
  close_scope(scope);
  indices_.erase(*number);
  tokens_.expect(")");
  if (index.is_constant()) return element;  // The index of an extent of 1.
  return make({.operation = operation, .type = element.expr.type(), .dim = index}, {element});
}

ExprParser::Parsed ExprParser::infix(Operation operation, Operands x) {
  if (!x[0].expr.dim() || !x[1].expr.dim()) return arithmetic(operation, std::move(x));
  const Dim a = x[0].expr->dim, b = x[1].expr->dim;
  const int depth = std::max(x[0].depth, x[1].depth);
  switch (operation) {
    case Operation::add: return {.expr = a + b, .depth = depth};
    case Operation::sub: return {.expr = a - b, .depth = depth};
    case Operation::mul: return {.expr = a * b, .depth = depth};
    case Operation::floor_div: return deeper(floor_div(a, b), x);
    default: return arithmetic(operation, std::move(x));
  }
}

ExprParser::Parsed ExprParser::size_function(const Token& name, const Operands& x) {
  const Dim a = to_size(name, x[0].expr), b = to_size(name, x[1].expr);
  if (name.text == "pick") return deeper(select(a, b, to_size(name, x[2].expr)), x);
  if (name.text == "le") return deeper(less_equal(a, b), x);
  if (name.text == "eq") return deeper(equal(a, b), x);
  if (name.text == "broadcast") return deeper(broadcast(a, b), x);
  return deeper(name.text == "min" ? min(a, b) : max(a, b), x);
}

ExprParser::Parsed ExprParser::arithmetic(Operation operation, Operands x) {
  const std::span<Parsed> alike = std::span(x).subspan(operation == Operation::select ? 1 : 0);
  // Anything but a bare number decides the type, and failing that a float does.
  const DType type = std::ranges::max_element(alike, {}, [](const Parsed& operand) {
                       return std::pair(operand.digits.empty(), is_float(operand.expr.type()));
                     })->expr.type();
  for (Parsed& operand : alike) operand = as_type(operand, type);
  return make({.operation = operation, .type = is_comparison(operation) ? DType::boolean : type}, x);
}

ExprParser::Parsed ExprParser::as_type(Parsed x, DType type) {
  if (x.digits.empty() || x.expr.type() == type) return x;
  const std::optional<int64_t> bits =
      type == DType::string ? std::nullopt : element_bits(type, x.is_negative, x.digits);
  if (!bits) tokens_.fail({.text = x.digits}, "{}{} is not a value of {}", x.is_negative ? "-" : "", x.digits, type);
  return {.expr = constant_bits(type, *bits)};
}

ExprParser::Parsed ExprParser::make(ExprNode node, const Operands& x) {
  for (const Parsed& operand : x) node.operands.push_back(operand.expr);
  return deeper(Expr(std::move(node)), x);
}

ExprParser::Parsed ExprParser::deeper(const Expr& expr, const Operands& x) {
  int depth = 0;
  for (const Parsed& operand : x) depth = std::max(depth, operand.depth);
  if (depth >= kMaxDepth) tokens_.fail(tokens_.blamed(), "an expression is deeper than the limit of {}", kMaxDepth);
  return {.expr = expr, .depth = depth + 1};
}

}  // namespace pliant::text
