// Calls of the kernels that the runtime provides.
#include "compiler/lowering/kernel_call.h"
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

KernelCall call_convolve(const Node& node, const LayoutOf& layout_of) {
  const Value result = node.result(), patches = node.operands[0];
  const Layout a = layout_in_words(patches, layout_of), packed = layout_of(node.operands[1]);
  const Layout bias = node.operands.size() > 2 ? layout_of(node.operands[2]) : Layout{0, {0}};
  const int64_t group = result.rank() - 2;
  KernelCall call{
      .kernel = {.name = std::string(result.dtype() == DType::i32 ? matrix::kByteConvolve : matrix::kConvolve)},
      .arguments = {layout_of(result).address, a.address, packed.address, bias.address, result.dim(-1),
                    in_words(patches.dim(-1), patches), patches.dim(group), a.strides[group], packed.strides[0],
                    bias.strides[0]},
      .range = matrix::kShares,
      .cost = in_words(product(patches.shape()), patches) * result.dim(-1) * 2};
  const auto add_axes = [&](int64_t first, int64_t end, int64_t count) {
    for (int64_t axis = end - count; axis < end; ++axis)
      call.arguments.insert(call.arguments.end(),
                            {axis < first ? 1 : patches.dim(axis), axis < first ? 0 : a.strides[axis]});
  };
  add_axes(0, group, matrix::kPositionAxes);
  add_axes(group + 1, patches.rank() - 1, matrix::kTapAxes);
  if (!node.dims.empty()) call.kernel.name = matrix::kNarrowConvolve;
  call.arguments.insert(call.arguments.end(), node.dims.begin(), node.dims.end());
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
  if (node.text == "non_max_suppression" && sizes.size() == 5)
    return sizes[0] * sizes[1] * sizes[2] * sizes[3] * kCostPerStep;
  return 0;
}

KernelCall call_library(const Node& node, const LayoutOf& layout_of) {
  KernelCall call{.kernel = {.name = node.text}, .cost = library_cost(node)};
  for (const Values* tensors : {&node.results, &node.operands})
    for (const Value tensor : *tensors) call.arguments.push_back(layout_of(tensor).address);
  call.arguments.insert(call.arguments.end(), node.dims.begin(), node.dims.end());
  return call;
}

}  // namespace

KernelCall call_named_kernel(const Node& node, const LayoutOf& layout_of) {
  KernelCall call = node.op == Op::pack       ? call_pack(node, layout_of)
                    : node.op == Op::matmul   ? call_matmul(node, layout_of)
                    : node.op == Op::convolve ? call_convolve(node, layout_of)
                                              : call_library(node, layout_of);
  call.sources = {node.source};
  call.sources.insert(call.sources.end(), node.absorbed.begin(), node.absorbed.end());
  return call;
}

}  // namespace pliant
