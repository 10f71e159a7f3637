#include <algorithm>
#include <charconv>
#include <utility>

#include "frontends/torch/python/lexer.h"
#include "frontends/torch/python/syntax.h"
#include "vm/core/error.h"

namespace pliant::torch_import {
namespace {

using Kind = Expression::Kind;

constexpr int kMaxNesting = 200;  // Of blocks and expressions together.

int precedence_of(const Token& token) {
  constexpr std::pair<std::string_view, int> kOperators[] = {
      {"or", 1}, {"and", 2}, {"==", 4}, {"!=", 4}, {"<", 4}, {"<=", 4}, {">", 4},  {">=", 4}, {"|", 5},
      {"^", 6},  {"&", 7},   {"+", 8},  {"-", 8},  {"*", 9}, {"/", 9},  {"//", 9}, {"%", 9},  {"**", 11},
  };
  const auto* found = std::ranges::find(kOperators, token.text, &std::pair<std::string_view, int>::first);
  return token.kind == Token::Kind::text || found == std::end(kOperators) ? 0 : found->second;
}
constexpr int kNotPrecedence = 3, kMinusPrecedence = 10;

Expression around(Expression first, Kind kind, std::string text = {}) {
  Expression result{.kind = kind, .text = std::move(text), .offset = first.offset};
  result.parts.push_back(std::move(first));
  return result;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text), token_(lexer_.next()) {}

  SourceFile file() {
    SourceFile result;
    while (!accept(Token::Kind::end)) {
      if (accept("class")) {
        const std::string name = expect(Token::Kind::name, "a name");
        result.classes[name] = class_definition();
      } else {
        expect("def");
        const std::string name = expect(Token::Kind::name, "a name");
        result.functions[name] = function();
      }
    }
    return result;
  }

  Expression lone_expression() {
    Expression result = expression();
    end_line();
    return result;
  }

 private:
  // Each `deepen` counts towards the limit for as long as this lives.
  class Nesting {
   public:
    explicit Nesting(int& depth) : depth_(depth), outer_(depth) { deepen(); }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { depth_ = outer_; }

    void deepen() {
      if (++depth_ > kMaxNesting) throw Error(ErrorCode::limit, "the code is nested past the limit of {}", kMaxNesting);
    }

   private:
    int& depth_;
    int outer_;
  };

  Token advance() { return std::exchange(token_, lexer_.next()); }
  bool is_at(std::string_view text) const { return token_.kind != Token::Kind::text && token_.text == text; }

  bool accept(std::string_view text) {
    if (!is_at(text)) return false;
    advance();
    return true;
  }

  bool accept(Token::Kind kind) {
    if (token_.kind != kind) return false;
    advance();
    return true;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    lexer_.fail(token_.offset, expected, token_.text.empty() ? "no more" : fmt::format("{:?}", token_.text));
  }

  void expect(std::string_view text) {
    if (!accept(text)) fail(fmt::format("{:?}", text));
  }

  std::string expect(Token::Kind kind, std::string_view what) {
    if (token_.kind != kind) fail(what);
    return advance().text;
  }

  void end_line() { expect(Token::Kind::newline, "the end of the line"); }

  void begin_block() {
    expect(":");
    end_line();
    expect(Token::Kind::indent, "an indented block");
  }

  ClassDefinition class_definition() {
    ClassDefinition result;
    if (is_at("(")) result.base = expression().dotted_name();
    for (begin_block(); !accept(Token::Kind::dedent);) {
      if (accept("def")) {
        const std::string name = expect(Token::Kind::name, "a name");
        result.methods[name] = function();
        continue;
      }
      Parameter field = annotated(expression().text);
      if (field.default_value && (field.name == "__buffers__" || field.name == "__parameters__"))
        for (const Expression& name : field.default_value->parts) result.stateful_fields.push_back(name.text);
      if (field.type || (!field.name.empty() && (!field.name.starts_with("__") || field.name.starts_with("__forward"))))
        result.fields.push_back(std::move(field));
      end_line();
    }
    return result;
  }

  Parameter annotated(std::string name) {
    Parameter result{.name = std::move(name)};
    if (accept(":")) result.type = expression();
    if (accept("=")) result.default_value = expression();
    return result;
  }

  FunctionDefinition function() {
    FunctionDefinition result;
    for (expect("("); !accept(")");) {
      if (!accept("*")) result.parameters.push_back(annotated(expect(Token::Kind::name, "a parameter")));
      if (!is_at(")")) expect(",");
    }
    if (accept("->")) expression();
    result.body = block();
    return result;
  }

  std::vector<Statement> block() {
    const Nesting nesting(depth_);
    std::vector<Statement> statements;
    for (begin_block(); !accept(Token::Kind::dedent);) {
      if (accept("pass"))
        end_line();
      else
        statements.push_back(statement());
    }
    return statements;
  }

  Statement statement() {
    if (accept("if")) {
      Statement result{.kind = Statement::Kind::branch, .value = expression(), .body = block()};
      if (accept("else")) result.otherwise = block();
      return result;
    }
    if (accept("while")) return {.kind = Statement::Kind::while_loop, .value = expression(), .body = block()};
    if (accept("for")) {
      Expression target = expression();
      expect("in");
      return {.kind = Statement::Kind::for_loop, .target = std::move(target), .value = expression(), .body = block()};
    }
    if (accept("with")) {
      Statement result{.kind = Statement::Kind::with, .value = expression()};
      if (accept("as")) result.target = expression();
      result.body = block();
      return result;
    }
    Statement result{.kind = accept("return") ? Statement::Kind::finish : Statement::Kind::evaluate,
                     .value = bare_tuple()};
    if (accept(":")) expression();
    if (result.kind == Statement::Kind::evaluate && accept("=")) {
      result.kind = Statement::Kind::assign;
      result.target = std::exchange(result.value, bare_tuple());
    }
    end_line();
    return result;
  }

  Expression bare_tuple() {
    Expression first = expression();
    if (!is_at(",")) return first;
    Expression result = around(std::move(first), Kind::tuple);
    while (accept(",") && !is_at("=") && !is_at(")") && token_.kind != Token::Kind::newline)
      result.parts.push_back(expression());
    return result;
  }

  // A conditional expression binds least, and is taken only where `weakest` is 0.
  Expression expression(int weakest = 0) {
    Nesting nesting(depth_);
    Expression result = prefixed();
    for (int precedence = precedence_of(token_); precedence >= std::max(weakest, 1);
         precedence = precedence_of(token_)) {
      nesting.deepen();
      result = around(std::move(result), Kind::operation, advance().text);
      result.parts.push_back(expression(result.text == "**" ? kMinusPrecedence : precedence + 1));
    }
    if (weakest > 0 || !accept("if")) return result;
    result = around(std::move(result), Kind::operation, "if");
    result.parts.push_back(expression(1));
    expect("else");
    result.parts.push_back(expression());
    return result;
  }

  Expression prefixed() {
    if (accept("not")) return around(expression(kNotPrecedence), Kind::operation, "not");
    if (!accept("-")) return suffixed();
    if (token_.kind == Token::Kind::number && Lexer(lexer_).next().text != "**") return number("-");
    return around(expression(kMinusPrecedence), Kind::operation, "-");
  }

  Expression suffixed() {
    Nesting nesting(depth_);
    for (Expression result = atom();; nesting.deepen()) {
      if (accept("."))
        result = around(std::move(result), Kind::attribute, expect(Token::Kind::name, "an attribute"));
      else if (accept("("))
        result = with_items(around(std::move(result), Kind::call), ")");
      else if (accept("["))
        result = with_items(around(std::move(result), Kind::subscript), "]");
      else
        return result;
    }
  }

  Expression with_items(Expression result, std::string_view closing) {
    while (!accept(closing)) {
      Expression& item = result.parts.emplace_back(expression());
      if (result.kind == Kind::call && item.kind == Kind::name && accept("=")) {
        item.kind = Kind::keyword;
        item.parts.push_back(expression());
      } else if (result.kind == Kind::dict) {
        expect(":");
        result.parts.push_back(expression());
      }
      if (!is_at(closing)) expect(",");
    }
    return result;
  }

  Expression atom() {
    const size_t offset = token_.offset;
    if (token_.kind == Token::Kind::number) return number("");
    if (token_.kind == Token::Kind::text) return {.kind = Kind::text, .text = advance().text, .offset = offset};
    if (accept("[")) return with_items({.kind = Kind::list, .offset = offset}, "]");
    if (accept("{")) return with_items({.kind = Kind::dict, .offset = offset}, "}");
    if (!accept("(")) return {.text = expect(Token::Kind::name, "an expression"), .offset = offset};
    Expression inner = is_at(")") ? Expression{.kind = Kind::tuple, .offset = offset} : bare_tuple();
    expect(")");
    return inner;
  }

  Expression number(std::string_view sign) {
    const std::string text = std::string(sign) + token_.text;
    const bool is_imaginary = text.ends_with('j'), is_real = text.find_first_of(".ej") != text.npos;
    const char* end = text.data() + text.size() - (is_imaginary ? 1 : 0);
    Expression result{.kind = is_real ? Kind::real : Kind::integer, .offset = token_.offset};
    if (is_imaginary) result.kind = Kind::imaginary;
    const std::from_chars_result read =
        is_real ? std::from_chars(text.data(), end, result.real) : std::from_chars(text.data(), end, result.integer);
    if (read.ptr != end || read.ec != std::errc()) fail("a number of 64 bits");
    advance();
    return result;
  }

  Lexer lexer_;
  Token token_;
  int depth_ = 0;
};

}  // namespace

std::string Expression::dotted_name() const {
  if (kind != Kind::attribute) return kind == Kind::name ? text : "";
  const std::string owner = parts[0].dotted_name();
  return owner.empty() ? "" : owner + "." + text;
}

SourceFile parse_file(std::string_view text) { return Parser(text).file(); }
Expression parse_expression(std::string_view text) { return Parser(text).lone_expression(); }

}  // namespace pliant::torch_import
