#include "frontends/torch/aten/result_layouts.h"

#include <algorithm>

namespace pliant::torch_import {
namespace {

// The result of any other operator is dense if its operands are row-major, and unknown otherwise.
constexpr std::string_view kAlwaysDense =
    "addmm baddbmm bmm embedding gather index_select layer_norm linear log_softmax masked_fill matmul mm repeat "
    "softmax tile";
constexpr std::string_view kLikeFirstOperand =
    "_to_copy as_tensor clone empty_like full_like ones_like rand_like randn_like to type_as zeros_like";
constexpr std::string_view kKeepChannelsLast =
    "_convolution _native_batch_norm_legit_no_training _upsample_nearest_exact2d _upsample_nearest_exact3d "
    "__interpolate adaptive_avg_pool2d avg_pool2d batch_norm conv2d conv_transpose2d convolution group_norm max_pool2d "
    "upsample_bicubic2d upsample_bilinear2d upsample_nearest2d upsample_nearest3d upsample_trilinear3d";
constexpr std::string_view kIrregular =
    "_native_multi_head_attention _pad_packed_sequence argwhere diagonal_scatter einsum nonzero nonzero_numpy rot90 "
    "scaled_dot_product_attention select_scatter slice_scatter "
    // LAPACK's results lie by columns.
    "_linalg_eigh _linalg_solve_ex _linalg_svd cholesky cholesky_inverse cholesky_solve inverse linalg_cholesky "
    "linalg_cholesky_ex linalg_eigh linalg_inv linalg_inv_ex linalg_lstsq linalg_qr linalg_solve linalg_solve_ex "
    "linalg_solve_triangular linalg_svd svd triangular_solve";

bool lies_row_major(Context& context, const Object& object) {
  if (const TensorRef* tensor = object.get_if<TensorRef>()) {
    const Layout& layout = context.layout(*tensor);
    return layout.order && (layout.order->empty() || is_row_major(layout, context.shape(*tensor)));
  }
  const ListRef* list = object.get_if<ListRef>();
  const Tuple* items = (list ? context.heap[list->contents] : object).get_if<Tuple>();
  if (!items) return !list;
  return std::ranges::all_of(*items->items,
                             [&](const Object& item) { return item.is<ListRef>() || lies_row_major(context, item); });
}

// Channels-last, if the input or the weights are.
Layout layout_of_image(const Call& call, int64_t rank) {
  bool is_known = true;
  for (const Object& operand : call.values()) {
    const TensorRef* tensor = operand.get_if<TensorRef>();
    const std::optional<bool> is_last = tensor ? seems_channels_last(call.context, *tensor) : false;
    if (is_last.value_or(false)) return rank == 4 ? Layout::packed(channels_last(rank)) : Layout();
    is_known &= is_last.has_value();
  }
  return is_known ? Layout::dense() : Layout();
}

}  // namespace

AxisOrder order_of_format(int64_t format, int64_t rank) {
  if (format == kContiguousFormat) return {};
  if (format == kPreserveFormat || format != rank - 2 || rank > 5)
    throw Error(ErrorCode::model, "the memory format {} does not suit a tensor of rank {}", format, rank);
  return channels_last(rank);
}

std::optional<bool> seems_channels_last(Context& context, const TensorRef& x) {
  const std::optional<AxisOrder> order = context.layout(x).order;
  if (order && order->empty()) return false;
  const int64_t rank = std::ssize(context.shape(x));
  if (rank != 4 && rank != 5) return false;
  return order == channels_last(rank) ? std::optional(true) : std::nullopt;
}

Layout layout_of_result(const Call& call, Value result) {
  const int64_t format = call.has("memory_format") ? call.known("memory_format") : kPreserveFormat;
  if (format == kContiguousFormat || is_among(call.name, kAlwaysDense)) return Layout::dense();
  if (format != kPreserveFormat) return Layout::packed(order_of_format(format, result.rank()));
  if (is_among(call.name, kIrregular)) return {};
  const bool is_ranked = result.type().is_ranked();
  if (is_ranked && is_among(call.name, kLikeFirstOperand))
    return layout_of_pointwise(call.context, {call.values()[0]}, result.shape());
  if (is_ranked && result.rank() >= 4 && is_among(call.name, kKeepChannelsLast))
    return layout_of_image(call, result.rank());
  const auto is_plain = [&](const Object& operand) { return lies_row_major(call.context, operand); };
  return std::ranges::all_of(call.values(), is_plain) ? Layout::dense() : Layout();
}

// For each pair of axes, the first operand that has them both decides.
Layout layout_of_pointwise(Context& context, const Objects& operands, const Dims& shape) {
  std::vector<TensorRef> deciding;
  for (const Object& operand : operands) {
    const TensorRef* tensor = operand.get_if<TensorRef>();
    const Dims own = tensor ? context.shape(*tensor) : Dims();
    if (std::ssize(own) - std::ranges::count(own, Dim(1)) > 1) deciding.push_back(*tensor);
  }
  if (std::ranges::all_of(deciding, [&](const TensorRef& x) { return lies_row_major(context, x); }))
    return Layout::dense();
  const std::optional<AxisOrder>& order = context.layout(deciding[0]).order;
  if (!order || context.shape(deciding[0]) != shape) return {};
  return lies_row_major(context, deciding[0]) ? Layout::dense() : Layout::packed(*order);
}

}  // namespace pliant::torch_import
