// Gathers and scatters.
#include "compiler/operators/gather.h"

#include "frontends/onnx/operator.h"

namespace pliant::onnx_import {
namespace {

Combine reduction_of(OnnxNode& node) {
  const std::string name = node.choice("reduction", {"none", "add", "mul", "min", "max"});
  if (name == "add") return Combine::add;
  if (name == "mul") return Combine::multiply;
  if (name == "min") return Combine::min;
  return name == "max" ? Combine::max : Combine::replace;
}

Outputs scatter_elements_node(OnnxNode& node) {
  return scatter_elements(node.b, node.input(0), node.input(1), node.input(2), node.integer("axis", 0),
                          reduction_of(node));
}

Outputs scatter_nd_node(OnnxNode& node) {
  return scatter_nd(node.b, node.input(0), node.input(1), node.input(2), reduction_of(node));
}

Outputs tensor_scatter(OnnxNode& node) {
  return write_to_cache(node.b, node.input(0), node.input(1), node.optional_input(2), node.integer("axis", -2),
                        node.choice("mode", {"linear", "circular"}) == "circular");
}

const OperatorFamily kFamily{
    {"Gather", [](OnnxNode& n) -> Outputs { return gather(n.b, n.input(0), n.input(1), n.integer("axis", 0)); }},
    {"GatherElements",
     [](OnnxNode& n) -> Outputs { return gather_elements(n.b, n.input(0), n.input(1), n.integer("axis", 0)); }},
    {"GatherND",
     [](OnnxNode& n) -> Outputs { return gather_nd(n.b, n.input(0), n.input(1), n.integer("batch_dims", 0)); }},
    {"Scatter", scatter_elements_node},
    {"ScatterElements", scatter_elements_node},
    {"ScatterND", scatter_nd_node},
    {"TensorScatter", tensor_scatter},
};

}  // namespace
}  // namespace pliant::onnx_import
