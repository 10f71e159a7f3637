// Gathers and scatters.
#include "compiler/operators/gather.h"

#include "compiler/operators/search.h"
#include "frontends/onnx/operands.h"

namespace pliant::onnx_import::gather_family {
namespace {

Combine reduction_of(OnnxNode& node) {
  return read_choice<Combine>(node, "reduction",
                              {{"none", Combine::replace},
                               {"add", Combine::add},
                               {"mul", Combine::multiply},
                               {"min", Combine::min},
                               {"max", Combine::max}});
}

Outputs scatter_elements_node(OnnxNode& node) {
  return scatter_elements(node.b, node.input(0), node.input(1), node.input(2), node.integer("axis", 0),
                          reduction_of(node));
}

Outputs gather_nd_node(OnnxNode& node) {
  return gather_nd(node.b, node.input(0), node.input(1), node.integer("batch_dims", 0));
}

Outputs scatter_nd_node(OnnxNode& node) {
  return scatter_nd(node.b, node.input(0), node.input(1), node.input(2), reduction_of(node));
}

Outputs tensor_scatter(OnnxNode& node) {
  return write_to_cache(node.b, node.input(0), node.input(1), node.optional_input(2), node.integer("axis", -2),
                        node.choice("mode", {"linear", "circular"}) == "circular");
}

Outputs reverse_sequence(OnnxNode& node) {
  return reverse_prefixes(node.b, node.input(0), node.input(1), node.integer("batch_axis", 1),
                          node.integer("time_axis", 0));
}

Outputs compress_node(OnnxNode& node) {
  const Value x = node.input(0);
  const std::optional<int64_t> axis = node.find<int64_t>("axis");
  return compress(node.b, axis ? x : node.b.reshape(x, {product(x.shape())}), node.input(1), axis.value_or(0));
}

const OperatorFamily kFamily{
    {"ReverseSequence", reverse_sequence},
    {"NonZero", [](OnnxNode& n) -> Outputs { return nonzero(n.b, n.input(0)); }},
    {"Compress", compress_node},
    {"Gather", [](OnnxNode& n) -> Outputs { return gather(n.b, n.input(0), n.input(1), n.integer("axis", 0)); }},
    {"GatherElements",
     [](OnnxNode& n) -> Outputs { return gather_elements(n.b, n.input(0), n.input(1), n.integer("axis", 0)); }},
    {"GatherND", any_length<gather_nd_node, 1>},
    {"Scatter", scatter_elements_node},
    {"ScatterElements", scatter_elements_node},
    {"ScatterND", any_length<scatter_nd_node, 1>},
    {"TensorScatter", tensor_scatter},
};

}  // namespace
}  // namespace pliant::onnx_import::gather_family
