#include "session/variant.h"

#include <algorithm>

#include "vm/core/error.h"

namespace pliant {

std::optional<size_t> rank_of(const Datum& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->rank();
  const auto* sequence = std::get_if<Sequence>(&value);
  if (!sequence || sequence->items().empty()) return std::nullopt;
  const size_t rank = sequence->items().front().rank();
  if (!std::ranges::all_of(sequence->items(), [&](const Tensor& item) { return item.rank() == rank; }))
    return std::nullopt;
  return rank;
}

const Datum& value_for(std::span<const Port> inputs, std::span<const Datum> values, size_t position) {
  static constinit const Datum kNone;
  const Port& input = inputs[position];
  const Datum& value = position < values.size() ? values[position] : kNone;
  if (!std::holds_alternative<None>(value) || input.shape || input.default_value || input.is_optional) return value;
  std::string names;
  for (const Port& each : inputs) names += fmt::format("{}{:?}", names.empty() ? "" : ", ", each.name);
  throw Error(ErrorCode::input, "input {:?} is missing; the model has the inputs {}", input.name, names);
}

Variant with_ranks_of(std::span<const Port> inputs, std::span<const Datum> values, bool takes_types) {
  Variant variant;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Datum& value = value_for(inputs, values, i);
    const std::optional<size_t> rank = rank_of(value);
    if (!rank || inputs[i].shape) continue;
    InputShape& given = variant.ranks[inputs[i].name];
    given.shape.resize(*rank);
    const auto* tensor = std::get_if<Tensor>(&value);
    if (takes_types) given.dtype = (tensor ? *tensor : std::get<Sequence>(value).items().front()).dtype();
  }
  return variant;
}

}  // namespace pliant
