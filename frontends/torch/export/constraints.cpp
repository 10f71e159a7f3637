#include "frontends/torch/export/constraints.h"

#include <algorithm>

#include "frontends/torch/aten/table.h"

namespace pliant::torch_import {
namespace {

using Kind = Expression::Kind;
using Symbols = std::map<std::string, Dim, std::less<>>;

// PyTorch takes every dynamic size to be at least this, and lets smaller ones through all the same.
constexpr int64_t kAssumedSize = 2;

// A size as a function of the symbols. The first that has no value yet is given `fallback`, and named in `unknown`.
Dim evaluate_size(const Expression& size, const Symbols& symbols, const Dim& fallback, std::string& unknown) {
  if (size.kind == Kind::integer) return size.integer;
  if (const std::string symbol = symbol_in(size); !symbol.empty()) {
    if (symbols.contains(symbol)) return symbols.at(symbol);
    if (unknown.empty()) unknown = symbol;
    if (unknown == symbol) return fallback;
  }
  const std::string head = size.kind == Kind::call && size.parts.size() > 1 ? size.parts[0].text : "";
  if (head != "Integer" && head != "Add" && head != "Mul" && head != "FloorDiv")
    throw Error(ErrorCode::unsupported, "the size of an input must be a sum or a product of those of others");
  Dim result = evaluate_size(size.parts[1], symbols, fallback, unknown);
  for (const Expression& part : std::span(size.parts).subspan(2)) {
    const Dim next = evaluate_size(part, symbols, fallback, unknown);
    result = head == "FloorDiv" ? floor_div(result, next) : (head == "Add" ? result + next : result * next);
  }
  return result;
}

void require_size(Builder& b, const ExportedProgram& program, Symbols& symbols, const Expression& size,
                  const Dim& found, const std::string& what) {
  std::string unknown;
  const Dim at_zero = evaluate_size(size, symbols, 0, unknown);
  if (!unknown.empty()) {
    const Dim slope = evaluate_size(size, symbols, 1, unknown) - at_zero;
    symbols[unknown] = floor_div(found - at_zero, slope);
    const auto bounds = program.ranges.find(unknown);
    const Range range = bounds == program.ranges.end() ? Range() : bounds->second;
    const auto require_order = [&](std::string_view relation, int64_t bound, const Dim& holds) {
      b.require(holds, fmt::format("the model was exported for {} to be {} {{}}, found {{}}", what, relation),
                {at_zero + slope * bound, found});
    };
    if (range.low > kAssumedSize) require_order("at least", range.low, less_equal(range.low, symbols[unknown]));
    if (range.high < kMaxElements) require_order("at most", range.high, less_equal(symbols[unknown], range.high));
  }
  b.require_equal(evaluate_size(size, symbols, 0, unknown), found,
                  fmt::format("the model was exported for {} to be {{}}, found {{}}", what));
}

// Conditions such as L['x'].size()[0] % 2 == 0.
class Guards {
 public:
  Guards(Context& context, const std::map<std::string, Object>& inputs) : context_(context), inputs_(inputs) {}

  void require(const std::string& text) {
    const Expression guard = parse_expression(text);
    if (only_rules_out_small_sizes(guard)) return;
    if (const std::optional<Object> holds = evaluate(guard))
      context_.b.require(context_.truth(*holds), fmt::format("the model was exported for inputs with {}", text));
  }

 private:
  static bool is_product_of_sizes(const Expression& expression) {
    if (expression.kind == Kind::operation)
      return expression.text == "*" && std::ranges::all_of(expression.parts, is_product_of_sizes);
    if (expression.kind == Kind::integer) return expression.integer > 0;
    return expression.kind == Kind::subscript && expression.parts[0].kind == Kind::call;
  }

  static bool only_rules_out_small_sizes(const Expression& guard) {
    const auto is = [&](std::string_view relation, size_t side, int64_t most) {
      return guard.kind == Kind::operation && guard.text == relation && guard.parts[side].kind == Kind::integer &&
             guard.parts[side].integer <= most && is_product_of_sizes(guard.parts[1 - side]);
    };
    return is("!=", 1, 1) || is("!=", 0, 1) || is(">", 1, 1) || is("<", 0, 1) || is(">=", 1, kAssumedSize) ||
           is("<=", 0, kAssumedSize);
  }

  // "state_0" for L['state'][0], which is the input "state.0", or "state_0" if `state` gathers arguments.
  static std::string path_of(const Expression& source) {
    if (source.kind != Kind::subscript || source.parts.size() != 2) return "";
    const Expression& key = source.parts[1];
    const std::string last = key.kind == Kind::integer ? std::to_string(key.integer) : key.text;
    return source.parts[0].is_name("L") ? last : path_of(source.parts[0]) + "_" + last;
  }

  static std::string operator_in(const Expression& expression) {
    if (expression.kind == Kind::subscript) return "__getitem__";
    if (expression.kind == Kind::call) return expression.parts[0].text;
    if (expression.parts.size() == 1) return expression.text == "-" ? "neg" : "__not__";
    constexpr std::pair<std::string_view, std::string_view> kNames[] = {
        {"or", "__or__"}, {"and", "__and__"}, {"==", "eq"},       {"!=", "ne"},       {"<", "lt"},
        {"<=", "le"},     {">", "gt"},        {">=", "ge"},       {"+", "add"},       {"-", "sub"},
        {"*", "mul"},     {"/", "div"},       {"//", "floordiv"}, {"%", "remainder"}, {"**", "pow"}};
    const auto* found =
        std::ranges::find(kNames, expression.text, &std::pair<std::string_view, std::string_view>::first);
    return found == std::end(kNames) ? "" : std::string(found->second);
  }

  // Nothing for a condition on something other than sizes, such as strides.
  std::optional<Object> evaluate(const Expression& expression) {
    if (expression.kind == Kind::integer) return Integer{expression.integer};
    if (expression.kind == Kind::real) return Real::of(expression.real);
    if (const auto input = inputs_.find(path_of(expression)); input != inputs_.end()) return input->second;
    const bool is_keyword =
        expression.kind == Kind::subscript && expression.parts.size() == 2 && expression.parts[1].kind == Kind::text;
    if (is_keyword && inputs_.contains(expression.parts[1].text)) return inputs_.at(expression.parts[1].text);
    const std::string name = operator_in(expression);
    if (expression.parts.empty() || expression.kind == Kind::attribute || !has_operator(name)) return std::nullopt;
    Arguments arguments;
    for (const Expression& part : expression.parts) {
      const bool is_callee = expression.kind == Kind::call && &part == expression.parts.data();
      if (is_callee && name != "size") continue;
      const std::optional<Object> value = evaluate(is_callee && !part.parts.empty() ? part.parts[0] : part);
      if (!value && is_callee)
        throw Error(ErrorCode::unsupported, "a guard of the program is on a size that no input has");
      if (!value) return std::nullopt;
      arguments.positional.push_back(*value);
    }
    return call_operator(context_, name, arguments);
  }

  Context& context_;
  const std::map<std::string, Object>& inputs_;
};

}  // namespace

std::string symbol_in(const Expression& size) {
  return size.kind == Kind::call && size.parts.size() > 1 && size.parts[0].is_name("Symbol") ? size.parts[1].text : "";
}

void require_constraints(Context& context, const ExportedProgram& program, const Objects& inputs) {
  Symbols symbols;
  std::map<std::string, Object> by_name;
  // Lone symbols go first, so that the other sizes have fewer unknowns.
  for (const bool takes_symbols : {true, false})
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ProgramInput& input = program.inputs[i];
      if (input.kind != ProgramInput::Kind::tensor && input.kind != ProgramInput::Kind::integer) continue;
      std::string path = input.name;
      std::ranges::replace(path, '.', '_');
      by_name[path] = inputs[i];
      const TensorRef* tensor = inputs[i].get_if<TensorRef>();
      const Dims found = tensor ? context.shape(*tensor) : Dims{inputs[i].integer()};
      if (found.size() != input.sizes.size())
        throw Error(ErrorCode::usage, "the model was exported for input {:?} to have rank {}, not {}", input.name,
                    input.sizes.size(), found.size());
      for (size_t axis = 0; axis < found.size(); ++axis)
        if (symbol_in(input.sizes[axis]).empty() != takes_symbols)
          require_size(context.b, program, symbols, input.sizes[axis], found[axis],
                       fmt::format("{}input {:?}", tensor ? fmt::format("axis {} of ", axis) : "", input.name));
    }
  for (const std::string& guard : program.guards) Guards(context, by_name).require(guard);
}

}  // namespace pliant::torch_import
