#include "session/weights_report.h"

#include <algorithm>
#include <cmath>

#include "session/elements.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr size_t kLayersShown = 10;

auto severity(const WeightsReport::Output& output) { return std::pair(output.changed_shape, output.error); }

std::string movement_text(const WeightsReport::Output& output) {
  if (output.changed_shape && output.error == 0) return "its shape changed";
  return fmt::format("{:.3g}% {}{}", 100 * output.error, output.is_float ? "relative error" : "of its elements changed",
                     output.changed_shape ? ", and in some samples its shape changed" : "");
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

template <typename Named>
size_t longest_name(const std::vector<Named>& all) {
  size_t longest = 0;
  for (const Named& each : all) longest = std::max(longest, each.name.size());
  return longest;
}

}  // namespace

void WeightsReport::Movement::add(const Tensor& original, const Tensor& quantized) {
  if (!std::ranges::equal(original.shape(), quantized.shape())) {
    changed_shape = true;
    return;
  }
  const bool is_real = is_float(original.dtype()), is_text = original.dtype() == DType::string;
  for (int64_t i = 0; i < original.size(); ++i) {
    if (!is_real) {
      whole += 1;
      moved += is_text ? text_at(original, i) != text_at(quantized, i)
                       : exact_number_at(original, i) != exact_number_at(quantized, i);
      continue;
    }
    const long double before = number_at(original, i), after = number_at(quantized, i);
    if (std::isfinite(before) && std::isfinite(after)) {
      whole += before * before;
      moved += (after - before) * (after - before);
    } else if (before != after && !(std::isnan(before) && std::isnan(after))) {
      moved = INFINITY;
    }
  }
}

void WeightsReport::Movement::add(const Datum& original, const Datum& quantized) {
  const auto items = [](const Datum& datum) -> std::span<const Tensor> {
    if (const auto* sequence = std::get_if<Sequence>(&datum)) return sequence->items();
    return {std::get_if<Tensor>(&datum), std::holds_alternative<Tensor>(datum) ? size_t{1} : 0};
  };
  const std::span<const Tensor> before = items(original), after = items(quantized);
  if (before.size() != after.size()) {
    changed_shape = true;
    return;
  }
  for (size_t i = 0; i < before.size(); ++i) add(before[i], after[i]);
}

void WeightsReport::add(Runner& runner, std::span<const Datum> inputs, const RunOptions& options) {
  const Executable& executable = *runner.executable();
  const std::map<std::string, std::string>& names = executable.program().metadata;
  const Tensor switches = Tensor::allocate(DType::boolean, std::array<int64_t, 1>{std::ssize(names)});
  const std::span<uint8_t> is_on = switches.elements<uint8_t>();
  std::vector<Datum> values(inputs.begin(), inputs.end());
  values.resize(executable.inputs().size());
  values.back() = switches;

  std::ranges::fill(is_on, 0);
  const std::vector<Datum> original = runner.run(values, options);
  ensure(samples_ == 0 || original.size() == outputs_.size(), "every compilation of a model has as many outputs");
  outputs_ = executable.outputs();
  const auto measure = [&](std::vector<Movement>& movements) {
    const std::vector<Datum> quantized = runner.run(values, options);
    movements.resize(original.size());
    for (size_t i = 0; i < original.size(); ++i) movements[i].add(original[i], quantized[i]);
  };
  for (size_t layer = 0; layer < is_on.size(); ++layer) {
    is_on[layer] = 1;
    measure(by_layer_[names.at(fmt::to_string(layer))]);
    is_on[layer] = 0;
  }
  std::ranges::fill(is_on, 1);
  measure(all_);
  ++samples_;
}

std::vector<WeightsReport::Output> WeightsReport::summarize(std::span<const Movement> movements) const {
  std::vector<Output> outputs;
  for (const auto& [moved, whole, changed_shape] : movements) {
    const Port& port = outputs_[outputs.size()];
    const long double share = moved == 0 ? 0 : moved / whole;
    const bool is_real = is_float(port.dtype);
    outputs.push_back({port.name, static_cast<double>(is_real ? std::sqrt(share) : share), is_real, changed_shape});
  }
  return outputs;
}

std::vector<WeightsReport::Layer> WeightsReport::layers() const {
  std::vector<Layer> layers;
  for (const auto& [name, movements] : by_layer_)
    if (!movements.empty()) layers.push_back({name, std::ranges::max(summarize(movements), {}, severity)});
  std::ranges::stable_sort(layers, std::greater(), [](const Layer& layer) { return severity(layer.most_moved); });
  return layers;
}

std::string WeightsReport::text() const {
  std::vector<Layer> ranked = layers();
  if (ranked.empty()) return "no layer is quantized, so no output moved";
  const size_t total = ranked.size();
  ranked.resize(std::min(total, kLayersShown));

  std::string text =
      fmt::format("outputs, with {} quantized, on {}", counted(total, "layer"), counted(samples_, "sample"));
  const std::vector<Output> moved = outputs();
  for (const Output& output : moved)
    text += fmt::format("\n  {:{}}  {}", output.name, longest_name(moved), movement_text(output));
  text += "\nlayers, by the output that each alone moves most";
  for (const auto& [name, output] : ranked)
    text += fmt::format("\n  {:{}}  {}: {}", name, longest_name(ranked), output.name, movement_text(output));
  if (total > ranked.size()) text += fmt::format("\n  and {} more", total - ranked.size());
  return text;
}

}  // namespace pliant
