#include "frontends/onnx/proto_node.h"

#include "frontends/onnx/ports.h"
#include "frontends/parameters.h"

namespace pliant::onnx_import {

using Proto = onnx::AttributeProto;

ProtoNode::ProtoNode(Builder& builder, const onnx::NodeProto& proto, const Attributes& attributes,
                     TensorReader& tensors)
    : OnnxNode(builder), proto_(proto), attributes_(attributes), tensors_(tensors) {
  op_type = proto.op_type();
  read_.insert("consumed_inputs");  // Before opset 6, a hint about memory.
}

const Attribute* ProtoNode::attribute(std::string_view name, Proto::AttributeType type) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  read_.insert(found->first);
  if (const auto actual = found->second.proto->type(); actual != type && actual != Proto::UNDEFINED)
    throw Error(ErrorCode::model, "expected the attribute {} to have type {}, found {}", name,
                Proto::AttributeType_Name(type), Proto::AttributeType_Name(actual));
  return &found->second;
}

void ProtoNode::refuse_unread_attributes() const {
  for (const auto& [name, attribute] : attributes_)
    if (!read_.contains(name))
      throw Error(ErrorCode::unsupported, "the attribute {} is not supported for {} at opset {}", name, op_type, opset);
}

void ProtoNode::read(std::string_view name, std::optional<int64_t>& value) {
  if (opset < 6 && name == "to") {  // Cast gave its type by name.
    const auto type_name = get<std::string>(name);
    onnx::TensorProto::DataType type{};
    if (!onnx::TensorProto::DataType_Parse(type_name, &type))
      throw Error(ErrorCode::model, "expected the attribute to to name an element type, found {:?}", type_name);
    value = type;
  } else if (const Attribute* found = attribute(name, Proto::INT)) {
    value = found->proto->i();
  }
}

void ProtoNode::read(std::string_view name, std::optional<float>& value) {
  if (const Attribute* found = attribute(name, Proto::FLOAT)) value = found->proto->f();
}

void ProtoNode::read(std::string_view name, std::optional<std::string>& value) {
  if (const Attribute* found = attribute(name, Proto::STRING)) value = found->proto->s();
}

void ProtoNode::read(std::string_view name, std::optional<Tensor>& value) {
  const bool is_sparse = attributes_.contains(name) && attributes_.at(name).proto->has_sparse_tensor();
  if (const Attribute* found = attribute(name, is_sparse ? Proto::SPARSE_TENSOR : Proto::TENSOR))
    value = is_sparse ? tensors_.read(found->proto->sparse_tensor()) : tensors_.read(found->proto->t());
}

void ProtoNode::read(std::string_view name, std::optional<Type>& value) {
  if (const Attribute* found = attribute(name, Proto::TYPE_PROTO))
    value = pattern_of(port_from_proto(found->proto->tp()));
}

void ProtoNode::read(std::string_view name, std::optional<std::vector<int64_t>>& value) {
  if (const Attribute* found = attribute(name, Proto::INTS))
    value.emplace(found->proto->ints().begin(), found->proto->ints().end());
}

void ProtoNode::read(std::string_view name, std::optional<std::vector<float>>& value) {
  if (const Attribute* found = attribute(name, Proto::FLOATS))
    value.emplace(found->proto->floats().begin(), found->proto->floats().end());
}

void ProtoNode::read(std::string_view name, std::optional<std::vector<std::string>>& value) {
  if (const Attribute* found = attribute(name, Proto::STRINGS))
    value.emplace(found->proto->strings().begin(), found->proto->strings().end());
}

}  // namespace pliant::onnx_import
