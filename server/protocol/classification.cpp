#include "server/protocol/classification.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/protocol/datatypes.h"
#include "vm/core/element_type.h"

namespace pliant::server {

Tensor top_classes(const Tensor& scores, uint64_t count, bool has_batch_axis, std::span<const std::string> labels) {
  if (is_narrow(scores.dtype()) || !(is_float(scores.dtype()) || is_integer(scores.dtype())))
    throw Error(ErrorCode::input, "classification: expected integers, FP32 or FP64, found {}",
                datatype_of(scores.dtype()));
  has_batch_axis &= scores.rank() > 0;
  const int64_t items = has_batch_axis ? scores.shape()[0] : 1;
  const int64_t classes = count_elements(scores.shape().subspan(has_batch_axis ? 1 : 0));
  const auto kept = static_cast<int64_t>(std::min<uint64_t>(count, classes));

  std::vector<std::string> texts;
  std::vector<size_t> order(items > 0 ? classes : 0);
  with_type(scores.dtype(), [&]<typename T>(T) {
    for (int64_t first = 0; first < scores.size(); first += classes) {
      const std::span<const T> row = scores.elements<T>().subspan(first, classes);
      std::iota(order.begin(), order.end(), 0);
      // NaN comes last, and of equal scores the first class comes first.
      std::partial_sort(order.begin(), order.begin() + kept, order.end(), [&](size_t a, size_t b) {
        if (std::isnan(row[a]) != std::isnan(row[b])) return std::isnan(row[b]);
        return row[a] > row[b] || (!(row[a] < row[b]) && a < b);
      });
      for (const size_t index : std::span(order).first(kept)) {
        std::string& text = texts.emplace_back(fmt::format("{}:{}", row[index], index));
        if (index < labels.size() && !labels[index].empty()) text.append(":").append(labels[index]);
      }
    }
  });
  return Tensor::of(DType::string, has_batch_axis ? std::vector{items, kept} : std::vector{kept}, std::move(texts));
}

}  // namespace pliant::server
