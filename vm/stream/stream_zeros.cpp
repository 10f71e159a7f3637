#include "vm/stream/stream_zeros.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "vm/program/size_formula.h"

namespace pliant {
namespace {

std::optional<int64_t> size_named(const std::string& name, const Function& model, std::span<const Datum> arguments) {
  for (size_t i = 0; i < arguments.size() && !name.empty(); ++i) {
    const auto& declared = model.inputs[i].shape;
    const auto* tensor = std::get_if<Tensor>(&arguments[i]);
    if (!tensor || !declared || declared->size() != tensor->rank()) continue;
    const auto found = std::ranges::find(*declared, name, &Extent::name);
    if (found != declared->end()) return tensor->shape()[found - declared->begin()];
  }
  return std::nullopt;
}

int64_t leading_size(std::span<const StatePair> pairs, std::span<const Datum> arguments) {
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&arguments[i]);
    if (tensor && tensor->rank() > 0 && std::ranges::find(pairs, i, &StatePair::input) == pairs.end())
      return tensor->shape()[0];
  }
  return 1;
}

// Whether the output's size on `axis` is that of the state's input and something more.
bool shows_growth(const Function& model, const StatePair& pair, size_t axis) {
  const auto &before = model.inputs[pair.input].shape, &after = model.outputs[pair.output].shape;
  if (!before || !after || (*before)[axis].name.empty()) return false;
  std::vector<std::string> names{(*before)[axis].name};
  for (const Port& input : model.inputs)
    for (const Extent& extent : input.shape.value_or(std::vector<Extent>())) names.push_back(extent.name);
  const std::optional<SizeFormula> formula = SizeFormula::parse((*after)[axis].name, names);
  if (!formula) return false;
  const auto next_size = [&](int64_t size, int64_t others) {
    std::vector<int64_t> sizes(names.size(), others);
    sizes[0] = size;
    return formula->evaluate(sizes);
  };
  // Small inputs may be too short to add anything, and large ones may fill a window at once.
  const auto grows = [&](int64_t others) {
    return next_size(0, others) > 0 && next_size(1, others) > next_size(0, others);
  };
  return grows(1) || grows(1 << 16);
}

}  // namespace

StreamZeros::StreamZeros(const Function& model, std::span<const StatePair> pairs, std::span<Datum> arguments)
    : model_(model) {
  // They go in afterwards, so that a size that was made up for one state is not a fact for the next.
  std::vector<std::pair<uint32_t, Datum>> made;
  for (const StatePair& pair : pairs) {
    const Port& input = model.inputs[pair.input];
    if (!std::holds_alternative<None>(arguments[pair.input]) || input.is_optional || input.default_value) continue;
    made.emplace_back(pair.input, input.is_sequence ? Datum(Sequence())
                                                    : Datum(make(pair, arguments, leading_size(pairs, arguments))));
  }
  for (auto& [position, value] : made) arguments[position] = std::move(value);
}

Tensor StreamZeros::make(const StatePair& pair, std::span<const Datum> arguments, int64_t batch) {
  const Port &input = model_.inputs[pair.input], &output = model_.outputs[pair.output];
  if (!input.shape || input.dtype == DType::f8e8m0)
    throw Error(ErrorCode::input, "state {:?} is {}, which has no zeros to start from: give its first value",
                input.name, describe_type(input));
  std::vector<int64_t> shape(input.shape->size());
  std::vector<size_t> open_axes;
  bool has_batch = false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Extent& extent = (*input.shape)[axis];
    if (extent.is_fixed()) {
      shape[axis] = extent.size;
    } else if (const auto size = size_named(extent.name, model_, arguments)) {
      shape[axis] = *size;
      has_batch = true;
    } else if (!(pair.cache && pair.cache->axis == axis) && !shows_growth(model_, pair, axis)) {
      open_axes.push_back(axis);
    }
  }
  for (const size_t axis : open_axes) {
    const std::string& name = (*input.shape)[axis].name;
    if (!std::exchange(has_batch, true)) {
      shape[axis] = batch;
      guesses_.push_back({.pair = pair, .axis = axis, .size = batch});
    } else if (!name.empty() && output.shape && (*output.shape)[axis].name == name) {
      throw Error(ErrorCode::input, "state {:?} is {}, and nothing says how large {:?} is: give its first value",
                  input.name, describe_type(input), name);
    }
  }
  Tensor zeros = Tensor::allocate(input.dtype, shape);
  if (input.dtype != DType::string) std::memset(zeros.data(), 0, zeros.byte_size());
  return zeros;
}

std::string StreamZeros::advice(const Guess& guess) const {
  return fmt::format(
      "state {:?} started as zeros, with axis {} taken for a batch of {}\n  if that is wrong, give its first value, or "
      "name its sizes with --shape (shapes= in Python)",
      model_.inputs[guess.pair.input].name, guess.axis, guess.size);
}

void StreamZeros::explain(const Error& error) const {
  if (!guesses_.empty() && error.code() == ErrorCode::run)
    std::throw_with_nested(Error(error.code(), "{}\n  {}", error.what(), advice(guesses_.front())));
}

void StreamZeros::confirm(std::span<const Datum> results) const {
  for (const Guess& guess : guesses_) {
    const auto* next = std::get_if<Tensor>(&results[guess.pair.output]);
    if (next && guess.axis < next->rank() && next->shape()[guess.axis] != guess.size)
      throw Error(ErrorCode::input, "output {:?} is {}, but {}", model_.outputs[guess.pair.output].name,
                  describe(*next), advice(guess));
  }
}

}  // namespace pliant
