#include "session/onnx_runtime.h"

#include <algorithm>

#include "vm/core/error.h"

namespace pliant::onnx_runtime {
namespace {

bool is_tensor(const Port& port) { return !port.is_sequence && !port.is_optional && !port.key_dtype; }

// And needs compiling for it. ONNX Runtime cannot tell a scalar from an input of no declared rank.
bool takes_any_rank(const Port& port) { return port.shape ? port.shape->empty() : !port.is_optional; }

bool fits(const Tensor& item, std::span<const Extent> declared) {
  return std::ranges::equal(item.shape(), declared, [](int64_t size, const Extent& wanted) {
    return !wanted.is_fixed() || size == wanted.size;
  });
}

InputShape free_sizes(std::optional<size_t> rank) {
  return {.shape = std::vector<Extent>(rank.value_or(0)), .is_ranked = rank.has_value()};
}

bool names_a_size(std::span<const Port> inputs, const std::string& name) {
  return std::ranges::any_of(inputs, [&](const Port& input) {
    return input.shape && std::ranges::count(*input.shape, name, &Extent::name) > 0;
  });
}

}  // namespace

std::vector<Port> with_sizes(std::vector<Port> inputs, const Declarations& declared, const FixedSizes& sizes) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& written = declared.written_inputs[i].shape;
    for (size_t axis = 0; written && axis < written->size(); ++axis)
      if (const auto fixed = sizes.find((*written)[axis].name); fixed != sizes.end() && !fixed->first.empty())
        (*inputs[i].shape)[axis] = {.size = fixed->second};
  }
  return inputs;
}

bool has_ranks(std::span<const Port> inputs) {
  return std::ranges::all_of(inputs, [](const Port& input) { return input.shape || !is_tensor(input); });
}

bool can_depart(std::span<const Port> inputs) {
  std::set<std::string_view> names;
  for (const Port& input : inputs) {
    if (input.is_sequence ? input.shape.has_value() : takes_any_rank(input)) return true;
    if (!is_tensor(input)) continue;
    for (const Extent& extent : *input.shape)
      if (!extent.name.empty() && !names.insert(extent.name).second) return true;
  }
  return false;
}

Variant variant_for(std::span<const Port> inputs, std::span<const Datum> values) {
  Variant variant;
  std::vector<std::pair<std::string_view, int64_t>> sizes;  // Few names, and this is on the way of every run.
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& input = inputs[i];
    const Datum& value = value_for(inputs, values, i);
    if (const auto* sequence = std::get_if<Sequence>(&value); sequence && input.shape && !input.key_dtype) {
      if (!std::ranges::all_of(sequence->items(), [&](const Tensor& item) { return fits(item, *input.shape); }))
        variant.ranks[input.name] = free_sizes(rank_of(value));
    }
    const auto* tensor = std::get_if<Tensor>(&value);
    if (!tensor || input.is_sequence) continue;
    if (takes_any_rank(input) && (tensor->rank() > 0 || !input.shape))
      variant.ranks[input.name] = free_sizes(tensor->rank());
    if (!is_tensor(input) || !input.shape || input.shape->size() != tensor->rank()) continue;
    for (size_t axis = 0; axis < tensor->rank(); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      if (name.empty()) continue;
      const auto first = std::ranges::find_if(sizes, [&](const auto& size) { return size.first == name; });
      if (first == sizes.end())
        sizes.emplace_back(name, tensor->shape()[axis]);
      else if (first->second != tensor->shape()[axis])
        variant.apart.insert(name);
    }
  }
  return variant;
}

InputShapes shapes_of(std::span<const Port> inputs, const Variant& variant) {
  InputShapes shapes = variant.ranks;
  for (const Port& input : inputs) {
    if (!is_tensor(input) || !input.shape || input.shape->empty()) continue;
    std::vector<Extent> shape = *input.shape;
    // The sizes of a default are not among the values, where a clash would be seen.
    for (Extent& extent : shape)
      if (input.default_value || variant.apart.contains(extent.name)) extent.name.clear();
    shapes.try_emplace(input.name, InputShape{std::move(shape)});
  }
  return shapes;
}

std::vector<Port> reported_outputs(const Declarations& declared, std::span<const Port> inputs,
                                   std::span<const Port> compiled) {
  std::vector<Port> outputs(compiled.begin(), compiled.end());
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::optional<std::vector<Extent>>& shape = outputs[i].shape;
    const std::optional<std::vector<Extent>>& hints = declared.outputs.at(i).shape;
    if (!shape) {
      shape = hints;
      continue;
    }
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      Extent& size = (*shape)[axis];
      const Extent hint = hints && hints->size() == shape->size() ? (*hints)[axis] : Extent();
      if (!size.is_fixed() && (hint != Extent() || !names_a_size(inputs, size.name))) size = hint;
    }
  }
  return outputs;
}

void check_config_entry(std::string_view key, std::string_view value) {
  // Each is harmless with the value given here.
  constexpr std::pair<std::string_view, std::string_view> kNeutralValues[] = {
      {"ep.context_enable", "0"},
      {"session.compile_only", "0"},
      {"session.enable_profiling", "0"},
      {"session.load_model_format", "ONNX"},
      {"session.model_external_initializers_file_folder_path", ""},
      {"session.optimized_model_filepath", ""},
      {"session.set_denormal_as_zero", "0"}};
  for (const auto& [known, neutral] : kNeutralValues)
    if (key == known && value != neutral && !value.empty())
      throw Error(ErrorCode::unsupported, "Pliant does not honour the entry {:?}: expected {:?}, found {:?}", key,
                  neutral, value);
}

}  // namespace pliant::onnx_runtime
