// Sequences and optionals.
#include "compiler/operators/basic.h"
#include "compiler/operators/sequence.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::containers_family {
namespace {

Dim position_or(OnnxNode& node, size_t input, const Dim& otherwise) {
  return node.optional_input(input) ? node.b.element(node.input(input)) : otherwise;
}

Outputs insert(OnnxNode& node) {
  const Value list = node.input(0);
  return node.b.list_insert(list, position_or(node, 2, node.b.list_size(list)), node.input(1));
}

Outputs split_to_sequence(OnnxNode& node) {
  Builder& b = node.b;
  const Value x = node.input(0), sizes = node.optional_input(1);
  const int64_t axis = normalize_axis(node.integer("axis", 0), x.rank());
  const bool keeps_axis = node.flag("keepdims", true);
  if (!sizes) return keeps_axis ? split_into_chunks(b, x, axis, 1) : unstack(b, x, axis);
  return sizes.rank() == 0 ? split_into_chunks(b, x, axis, b.element(sizes)) : split_by_sizes(b, x, axis, sizes);
}

Outputs concat_from_sequence(OnnxNode& node) {
  return (node.flag("new_axis") ? stack_sequence : concat_sequence)(node.b, node.input(0), node.get<int64_t>("axis"));
}

Outputs sequence_map(OnnxNode& node) {
  const Subgraph& body = node.graph("body");
  return map_sequences(node.b, node.inputs, [&](const Values& arguments) { return body.build(arguments); });
}

Outputs optional_node(OnnxNode& node) {
  const std::optional<Type> type = node.find<Type>("type");
  if (node.optional_input(0)) return node.b.some(node.input(0));
  if (!type) throw Error(ErrorCode::model, "expected an input or the attribute type, found neither");
  return node.b.none(*type);
}

Outputs has_element(OnnxNode& node) {
  return node.b.scalars(DType::boolean, {}, {node.optional_input(0) ? node.b.present(node.input(0)) : 0});
}

const OperatorFamily kFamily{
    {"SequenceEmpty", [](OnnxNode& n) -> Outputs { return n.b.list(n.dtype("dtype").value_or(DType::f32), {}); }},
    {"SequenceConstruct", [](OnnxNode& n) -> Outputs { return n.b.list(n.input(0).dtype(), n.inputs); }, kAnyRank},
    {"SequenceInsert", insert, kAnyRank},
    {"SequenceErase", [](OnnxNode& n) -> Outputs { return n.b.list_erase(n.input(0), position_or(n, 1, -1)); }},
    {"SequenceAt", [](OnnxNode& n) -> Outputs { return n.b.list_get(n.input(0), n.b.element(n.input(1))); }},
    {"SequenceLength", [](OnnxNode& n) -> Outputs { return n.b.scalars(DType::i64, {}, {n.b.list_size(n.input(0))}); }},
    {"SplitToSequence", split_to_sequence},
    {"ConcatFromSequence", concat_from_sequence},
    {"SequenceMap", sequence_map, kAnyRank},
    {"Optional", optional_node, kAnyRank},
    {"OptionalHasElement", has_element, kAnyRank},
    {"OptionalGetElement", [](OnnxNode& n) -> Outputs { return n.b.unwrap(n.input(0)); }, kAnyRank},
};

}  // namespace
}  // namespace pliant::onnx_import::containers_family
