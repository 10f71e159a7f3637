// Calls of the kernels that the runtime provides.
#include <algorithm>

#include "compiler/lowering/group.h"
#include "compiler/lowering/kernel_call.h"
#include "compiler/lowering/monotone.h"
#include "ops/library/forest_tables.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {
namespace {

// Copying a float takes about as long as this many FLOPs.
constexpr int64_t kCopyCost = 16;

Dim stride(const Layout& layout, size_t from_end) { return layout.strides[layout.strides.size() - from_end]; }

// The kernels for bytes count the rows' elements in words.
Dim in_words(const Dim& count, Value rows) {
  return rows.dtype() == DType::u8 ? floor_div(count, matrix::kBytesInWord) : count;
}

Layout layout_in_words(Value rows, const LayoutOf& layout_of) {
  Layout layout = layout_of(rows);
  for (Dim& step : layout.strides) step = in_words(step, rows);
  return layout;
}

// Appends the two batch axes, if any is longer than 1, and says whether it did.
bool add_batch(KernelCall& call, const Dims& shape, const std::vector<Layout>& layouts) {
  const int64_t batch_rank = std::ssize(shape) - 2;
  if (product(std::span(shape).first(batch_rank)) == 1) return false;
  for (int64_t axis = batch_rank - 2; axis < batch_rank; ++axis) {
    call.arguments.push_back(axis < 0 ? 1 : shape[axis]);
    for (const Layout& layout : layouts) call.arguments.push_back(axis < 0 ? 0 : layout.strides[axis]);
  }
  return true;
}

KernelCall call_pack(const Node& node, const LayoutOf& layout_of) {
  const Value matrix = node.operands[0];
  const Layout packed = layout_of(node.result()), b = layout_of(matrix);
  KernelCall call{.arguments = {packed.address, b.address, matrix.dim(-2), matrix.dim(-1), stride(b, 2), stride(b, 1)},
                  .range = matrix::kShares,
                  .cost = product(matrix.shape()) * kCopyCost};
  call.kernel.name = add_batch(call, matrix.shape(), {packed, b}) ? matrix::kBatchedPack : matrix::kPack;
  return call;
}

KernelCall call_matmul(const Node& node, const LayoutOf& layout_of) {
  const Value result = node.result();
  const Layout c = layout_of(result), a = layout_in_words(node.operands[0], layout_of),
               packed = layout_of(node.operands[1]);
  const Layout addend = node.operands.size() > 2 ? layout_of(node.operands[2]) : Layout{0, Dims(result.rank())};
  const Dim depth = in_words(node.operands[0].dim(-1), node.operands[0]);
  KernelCall call{.arguments = {c.address, a.address, packed.address, addend.address, result.dim(-2), result.dim(-1),
                                depth, stride(c, 2), stride(a, 2), stride(addend, 2)},
                  .range = matrix::kShares,
                  .cost = product(result.shape()) * depth * 2};
  if (node.dims.size() > 1) {
    call.kernel.name = matrix::kNarrowMatmul;
    call.arguments.insert(call.arguments.end(), node.dims.begin(), node.dims.end());
    return call;
  }
  const bool is_batched = add_batch(call, result.shape(), {c, a, packed, addend});
  if (result.dtype() == DType::i32) {
    call.kernel.name = is_batched ? matrix::kBatchedByteMatmul : matrix::kByteMatmul;
  } else {
    call.kernel.name = is_batched ? matrix::kBatchedMatmul : matrix::kMatmul;
  }
  return call;
}

std::string_view convolve_kernel_for(const Node& node) {
  if (!narrow_format_of(node).empty()) return matrix::kNarrowConvolve;
  if (is_depthwise(node)) return matrix::kDepthwiseConvolve;
  return node.result().dtype() == DType::i32 ? matrix::kByteConvolve : matrix::kConvolve;
}

KernelCall call_convolve(const Node& node, const LayoutOf& layout_of) {
  // A depthwise multiply-add waits for its load.
  constexpr int64_t kCostOfDepthwiseTap = 6;
  const Value result = node.result(), x = node.operands[0];
  const Layout c = layout_of(result), a = layout_in_words(x, layout_of), packed = layout_of(node.operands[1]);
  const Layout bias = node.operands.size() > 2 ? layout_of(node.operands[2]) : Layout{0, {0}};
  const Dim run = in_words(x.dim(-1), x);
  KernelCall call{.kernel = {.name = std::string(convolve_kernel_for(node))},
                  .arguments = {c.address, a.address, packed.address, bias.address, result.dim(-1), run, x.dim(1),
                                a.strides[1], packed.strides[0], bias.strides[0], stride(c, 3), x.dim(0), a.strides[0]},
                  .range = matrix::kShares,
                  .cost = product(result.shape()) * (is_depthwise(node) ? kCostOfDepthwiseTap : run * 2)};
  const std::vector<Sliding> window = window_of(node);
  for (int64_t axis = std::ssize(window) - matrix::kWindowAxes; axis < std::ssize(window); ++axis) {
    const Sliding along = axis < 0 ? Sliding{1} : window[axis];
    call.arguments.insert(call.arguments.end(), {axis < 0 ? 1 : x.dim(2 + axis), axis < 0 ? 0 : a.strides[2 + axis],
                                                 axis < 0 || result.rank() == 3 ? 1 : result.dim(1 + axis), along.taps,
                                                 along.stride, along.dilation, along.before});
    call.cost = call.cost * along.taps;
  }
  const std::span<const Dim> format = narrow_format_of(node);
  for (size_t i = 0; i < 3; ++i) call.arguments.push_back(format.empty() ? 0 : format[i]);
  return call;
}

// How many of the first batch axes decide which keys attention may skip.
int64_t mask_axes(const Node& node, const Dims& index) {
  const auto uses = [&](int64_t axis) { return depends_on(node.body[0], index[axis]); };
  if (!uses(matrix::kAttentionBatchAxes + 1) || !never_falls_with(node.body[0], node.result())) return matrix::kNoMask;
  int64_t axes = matrix::kAttentionBatchAxes;
  while (axes > 0 && !uses(axes - 1)) --axes;
  return axes;
}

KernelCall call_attention(DimTable& table, const Node& node, const LayoutOf& layout_of) {
  // A few queries take as long as reading their keys and values does.
  constexpr int64_t kCostOfSoftmax = 32, kQueriesInReading = 2;
  const Dims scores = score_shape(node);
  const Dim width = node.operands[0].dim(-1), value_width = node.operands[2].dim(-1);
  std::vector<Layout> layouts{layout_of(node.result())};
  Dims& strides = layouts[0].strides;
  strides.pop_back();
  std::rotate(strides.begin() + node.dims[0].constant_term(), strides.begin() + node.dims[0].constant_term() + 1,
              strides.end());
  for (size_t i = 0; i < direct_operands(node); ++i) layouts.push_back(layout_of(node.operands[i]));
  layouts.resize(5, {0, Dims(matrix::kAttentionBatchAxes)});

  KernelCall call{.kernel = {.name = std::string(matrix::kAttention)},
                  .range = matrix::kShares,
                  .cost = product(std::span(scores).first(matrix::kAttentionBatchAxes)) *
                          (scores.end()[-2] + kQueriesInReading) * scores.back() *
                          ((width + value_width) * 2 + kCostOfSoftmax)};
  for (const Layout& layout : layouts) call.arguments.push_back(layout.address);
  call.arguments.insert(call.arguments.end(), scores.begin(), scores.end());
  call.arguments.insert(call.arguments.end(), {width, value_width});
  for (const Layout& layout : layouts)
    call.arguments.insert(call.arguments.end(), layout.strides.begin(), layout.strides.end());
  Dims index;
  for (const Dim& extent : scores) index.push_back(table.index(std::ssize(index), extent));
  call.arguments.insert(call.arguments.end(),
                        {node.operands[1].dtype() == DType::f16, node.operands[2].dtype() == DType::f16, node.dims[1],
                         mask_axes(node, index)});
  if (node.body[0] != product_in(node))
    call.inner = {describe_block_kernel(table, node, node.body[0], node.result(), index, layout_of)};
  return call;
}

// The sums of `node` are written where `map` has its result, and are finished there.
KernelCall call_with_epilogue(DimTable& table, const Node& node, const Node& map, const LayoutOf& layout_of) {
  const Value sums = node.result();
  Dims leading = map.result().shape();
  const size_t column_axis = loop_axes(leading).back();
  const Dim columns = leading[column_axis];
  leading.resize(column_axis);
  const Dims place{0, 0, 0, table.index(0, product(leading)), table.index(1, columns)};
  Dims index = unravelled(place[3], leading);
  index.push_back(place[4]);
  index.resize(map.result().rank());

  const Layout target = layout_of(map.result());
  const std::vector<size_t> row_axes = loop_axes(leading);
  Layout in_target = dense_layout(target.address, sums.shape());
  in_target.strides.end()[node.op == Op::matmul ? -2 : -3] =
      row_axes.empty() ? columns : target.strides[row_axes.back()];
  const LayoutOf with_sums = [&](Value value) { return value == sums ? in_target : layout_of(value); };
  KernelCall call = node.op == Op::matmul ? call_matmul(node, with_sums) : call_convolve(node, with_sums);
  if (node.op == Op::matmul) call.kernel.name = matrix::kMatmulThen;
  int64_t next_index = std::ssize(place);
  call.inner = {describe_block_kernel(table, map, element_of(map, index, next_index), sums, place, layout_of)};
  return call;
}

// Only the kernels whose work can outgrow their operands have an estimate. It is for their worst case.
Dim library_cost(const Node& node) {
  constexpr int64_t kCostPerStep = 100;
  const Dims& sizes = node.dims;
  if (node.text == "determinant" && sizes.size() == 2) return sizes[0] * sizes[1] * sizes[1] * sizes[1] * kCostPerStep;
  if (sizes.size() >= 3) {
    const Dim square = sizes[0] * sizes[1] * sizes[1];
    if (node.text == "lu_factor" || node.text == "cholesky_factor") return square * sizes[1] * kCopyCost;
    if (node.text == "triangular_solve") return square * sizes[2] * kCopyCost;
    if (node.text == "orthogonalize_rows") return square * sizes[2] * (10 * kCostPerStep);
    if (node.text == "qr_factor")
      return sizes[0] * sizes[1] * min(sizes[1], sizes[2]) * (sizes[2] + sizes.back()) * kCostPerStep;
  }
  if (node.text == "couple_pairs" && sizes.size() == 2) return sizes[0] * sizes[1] * sizes[1] * (10 * kCostPerStep);
  if (node.text == "non_max_suppression" && sizes.size() == 5)
    return sizes[0] * sizes[1] * sizes[2] * sizes[3] * kCostPerStep;
  return 0;
}

// For the kernels of forests, which are the only library kernels that threads share.
std::optional<Dim> forest_cost(const Node& node) {
  constexpr int64_t kCostOfKey = 60, kCostOfSplit = 30;
  const Dims& sizes = node.dims;
  if (sizes.size() < 4) return std::nullopt;
  if (node.text == forest::kKeysOfF32 || node.text == forest::kKeysOfF64) return sizes[0] * sizes[1] * kCostOfKey;
  if (node.text != forest::kVotesOfF32 && node.text != forest::kVotesOfF64) return std::nullopt;
  return sizes[0] * sizes[1] * (sizes[2] + sizes[3]) * kCostOfSplit;
}

KernelCall call_library(const Node& node, const LayoutOf& layout_of) {
  KernelCall call{.kernel = {.name = node.text}, .cost = library_cost(node)};
  if (const std::optional<Dim> cost = forest_cost(node)) {
    call.cost = *cost;
    call.range = ceil_div(node.dims[0], forest::kLanes);
  }
  for (const Values* tensors : {&node.results, &node.operands})
    for (const Value tensor : *tensors) call.arguments.push_back(layout_of(tensor).address);
  call.arguments.insert(call.arguments.end(), node.dims.begin(), node.dims.end());
  return call;
}

}  // namespace

KernelCall call_named_kernel(DimTable& table, std::span<Node* const> nodes, const LayoutOf& layout_of) {
  const Node& node = *nodes[0];
  KernelCall call = nodes.size() > 1           ? call_with_epilogue(table, node, *nodes[1], layout_of)
                    : node.op == Op::pack      ? call_pack(node, layout_of)
                    : node.op == Op::matmul    ? call_matmul(node, layout_of)
                    : node.op == Op::convolve  ? call_convolve(node, layout_of)
                    : node.op == Op::attention ? call_attention(table, node, layout_of)
                                               : call_library(node, layout_of);
  if (call.inner.empty() && (node.op == Op::convolve || node.op == Op::attention))
    call.arguments.resize(call.arguments.size() + matrix::kInnerKernelArguments);
  for (const Node* part : nodes) {
    call.sources.push_back(part->source);
    call.sources.insert(call.sources.end(), part->absorbed.begin(), part->absorbed.end());
  }
  return call;
}

}  // namespace pliant
