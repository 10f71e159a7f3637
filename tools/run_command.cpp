#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "serialize/files.h"
#include "serialize/npz.h"
#include "session/elements.h"
#include "session/maps.h"
#include "tools/call.h"
#include "vm/core/error.h"

namespace pliant::tools {
namespace {

constexpr int64_t kElementsShown = 6;

// The items of a sequence become name/0, name/1, ...; an empty optional gives nothing.
std::vector<NamedTensor> tensors_in(const std::string& name, const Datum& datum) {
  std::vector<NamedTensor> tensors;
  if (const auto* tensor = std::get_if<Tensor>(&datum)) tensors.push_back({name, *tensor});
  if (const auto* sequence = std::get_if<Sequence>(&datum))
    for (const Tensor& item : sequence->items()) tensors.push_back({fmt::format("{}/{}", name, tensors.size()), item});
  return tensors;
}

std::string statistics(const Tensor& tensor) {
  double low = NAN, high = NAN, sum = 0;
  int64_t nans = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = number_at(tensor, i);
    low = std::fmin(low, value);
    high = std::fmax(high, value);
    nans += std::isnan(value);
    sum += std::isnan(value) ? 0 : value;
  }
  return fmt::format("min {:g}  mean {:g}  max {:g}{}", low, sum / static_cast<double>(tensor.size() - nans), high,
                     nans > 0 ? fmt::format("  ({} NaN)", nans) : "");
}

void print_summary(const std::string& name, const Datum& datum) {
  const auto* tensor = std::get_if<Tensor>(&datum);
  const bool is_long = tensor && tensor->size() > kElementsShown;
  fmt::print("output {}  {}{}\n", name, describe(datum),
             is_long && tensor->dtype() != DType::string ? "  " + statistics(*tensor) : "");
  if (!tensor || tensor->size() == 0) return;
  for (int64_t i = 0; i < std::min(tensor->size(), kElementsShown); ++i) fmt::print("  {}", text_at(*tensor, i));
  fmt::print("{}\n", is_long ? "  ..." : "");
}

}  // namespace

void run_command(const CallArguments& arguments, const std::optional<std::string>& output) {
  if (output && !has_extension(*output, ".npz"))
    throw Error(ErrorCode::usage, "-o {}: the outputs are written as an archive, so expected FILE.npz", *output);
  const Call call = prepare_call(arguments);
  const std::vector<Port>& outputs = call.runner->executable()->outputs();
  const std::vector<Port> ports = with_maps_apart(outputs);
  const std::vector<Datum> results = take_maps_apart(outputs, call.runner->run(call.inputs, call.limits));

  std::vector<NamedTensor> tensors;
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = ports[i].name;
    print_summary(name, results[i]);
    std::ranges::move(tensors_in(name, results[i]), std::back_inserter(tensors));
  }
  if (output) write_npz(*output, tensors);
}

}  // namespace pliant::tools
