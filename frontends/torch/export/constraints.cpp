#include "frontends/torch/export/constraints.h"

#include "frontends/torch/export/guards.h"

namespace pliant::torch_import {
namespace {

using Kind = Expression::Kind;
using Symbols = std::map<std::string, Dim, std::less<>>;

// torch.export records this as the lower bound of any size that was given none, and it is no condition: PyTorch runs
// the program on smaller ones.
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
                  const Dim& found, const std::string& what, bool is_size) {
  std::string unknown;
  const Dim at_zero = evaluate_size(size, symbols, 0, unknown);
  if (!unknown.empty()) {
    const Dim slope = evaluate_size(size, symbols, 1, unknown) - at_zero;
    symbols[unknown] = floor_div(found - at_zero, slope);
    const auto bounds = program.ranges.find(unknown);
    const Range range = bounds == program.ranges.end() ? Range() : bounds->second;
    const auto require_order = [&](std::string_view relation, int64_t bound, const Dim& holds) {
      b.require(holds, fmt::format("it was exported for {} to be {} {{}}, found {{}}", what, relation),
                {at_zero + slope * bound, found});
    };
    // An int is recorded as at least 0 even if the example is negative.
    if (range.low > 0 && !(is_size && range.low == kAssumedSize))
      require_order("at least", range.low, less_equal(range.low, symbols[unknown]));
    if (range.high < kMaxElements) require_order("at most", range.high, less_equal(symbols[unknown], range.high));
  }
  const bool is_fixed_axis = is_size && size.kind == Kind::integer;
  b.require_equal(evaluate_size(size, symbols, 0, unknown), found,
                  fmt::format("it was exported for {} to be {{}}, found {{}}{}", what,
                              is_fixed_axis ? "; export it again with that axis dynamic" : ""));
}

}  // namespace

std::string symbol_in(const Expression& size) {
  return size.kind == Kind::call && size.parts.size() > 1 && size.parts[0].is_name("Symbol") ? size.parts[1].text : "";
}

void require_constraints(Context& context, const ExportedProgram& program, const Objects& inputs) {
  Symbols symbols;
  // Lone symbols go first, so that the other sizes have fewer unknowns.
  for (const bool takes_symbols : {true, false})
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ProgramInput& input = program.inputs[i];
      if (input.kind != ProgramInput::Kind::tensor && input.kind != ProgramInput::Kind::integer) continue;
      const TensorRef* tensor = inputs[i].get_if<TensorRef>();
      const Dims found = tensor ? context.shape(*tensor) : Dims{inputs[i].integer()};
      if (found.size() != input.sizes.size())
        throw Error(ErrorCode::usage, "the model was exported for input {:?} to have rank {}, not {}", input.name,
                    input.sizes.size(), found.size());
      for (size_t axis = 0; axis < found.size(); ++axis)
        if (symbol_in(input.sizes[axis]).empty() != takes_symbols)
          require_size(context.b, program, symbols, input.sizes[axis], found[axis],
                       fmt::format("{}input {:?}", tensor ? fmt::format("axis {} of ", axis) : "", input.name),
                       tensor != nullptr);
    }
  require_guards(context, program, inputs);
}

}  // namespace pliant::torch_import
