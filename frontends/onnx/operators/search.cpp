// Operators that sort or choose.
#include "compiler/operators/search.h"

#include "compiler/operators/detection.h"
#include "compiler/operators/operands.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::search_family {
namespace {

Outputs top_k_node(OnnxNode& node) {
  node.flag("sorted");  // Without it any order will do, this one too.
  const Dim k = node.opset < 10 ? Dim(node.get<int64_t>("k")) : node.b.element(node.input(1));
  const auto [values, indices] = top_k(node.b, node.input(0), k, node.integer("axis", -1), node.flag("largest", true));
  return {values, indices};
}

Outputs unique_node(OnnxNode& node) {
  const Value x = node.input(0);
  const std::optional<int64_t> axis = node.find<int64_t>("axis");
  const auto [values, firsts, group_of, sizes] =
      distinct(node.b, axis ? x : node.b.reshape(x, {product(x.shape())}), axis.value_or(0), node.flag("sorted", true));
  return {values, firsts, group_of, sizes};
}

Outputs suppression_node(OnnxNode& node) {
  Builder& b = node.b;
  const auto number = [&](size_t position) {
    const Value x = node.optional_input(position);
    return x && product(x.shape()) != 0 ? b.reshape(x, {}) : Value();
  };
  const Value most = number(2), overlap = number(3) ? number(3) : b.scalar(0.0);
  b.require(computed(b, (overlap[{}] >= 0) & (overlap[{}] <= 1)), "expected an iou_threshold from 0 to 1");
  return non_max_suppression(b, node.input(0), node.input(1),
                             {most ? b.element(most) : 0, overlap, number(4), node.flag("center_point_box")});
}

const OperatorFamily kFamily{
    {"TopK", top_k_node},
    {"Unique", unique_node},
    {"NonMaxSuppression", suppression_node},
};

}  // namespace
}  // namespace pliant::onnx_import::search_family
