#include "frontends/onnx/weights.h"

#include <bit>
#include <variant>

#include "serialize/digest.h"
#include "vm/core/error.h"

namespace pliant::onnx_import {
namespace {

// The weights of a model, with its subgraphs and functions.
class WeightList {
 public:
  explicit WeightList(const onnx::ModelProto& model) {
    add(model.graph());
    for (const onnx::FunctionProto& function : model.functions()) {
      initializers_.clear();
      for (const onnx::AttributeProto& attribute : function.attribute_proto()) add(attribute);
      for (const onnx::NodeProto& node : function.node()) add(node);
    }
  }

  std::vector<const onnx::TensorProto*> tensors;  // Each once, whether it is used or not.
  std::vector<std::variant<const onnx::TensorProto*, const onnx::AttributeProto*>> uses;

 private:
  using Parts = std::vector<const onnx::TensorProto*>;

  Parts declare(const onnx::TensorProto& tensor) { return {tensors.emplace_back(&tensor)}; }
  Parts declare(const onnx::SparseTensorProto& sparse) {
    return {tensors.emplace_back(&sparse.values()), tensors.emplace_back(&sparse.indices())};
  }

  void use(const Parts& parts) { uses.insert(uses.end(), parts.begin(), parts.end()); }
  void use(std::string_view name) {
    if (const auto found = initializers_.find(name); found != initializers_.end()) use(found->second);
  }

  void add(const onnx::GraphProto& graph) {
    for (const auto& dense : graph.initializer()) initializers_[dense.name()] = declare(dense);
    for (const auto& sparse : graph.sparse_initializer()) initializers_[sparse.values().name()] = declare(sparse);
    for (const onnx::NodeProto& node : graph.node()) add(node);
    for (const onnx::ValueInfoProto& output : graph.output()) use(output.name());
  }

  void add(const onnx::NodeProto& node) {
    for (const std::string& input : node.input()) use(input);
    for (const onnx::AttributeProto& attribute : node.attribute()) add(attribute);
  }

  void add(const onnx::AttributeProto& attribute) {
    if (attribute.has_f() || attribute.floats_size() > 0 || attribute.name().starts_with("value_"))
      uses.emplace_back(&attribute);
    if (attribute.has_t()) use(declare(attribute.t()));
    if (attribute.has_sparse_tensor()) use(declare(attribute.sparse_tensor()));
    if (attribute.has_g()) add(attribute.g());
  }

  std::unordered_map<std::string_view, Parts> initializers_;
};

uint64_t digest_of(const onnx::AttributeProto& attribute) {
  Digest digest;
  digest.add(std::bit_cast<uint32_t>(attribute.f())).add(attribute.i()).add(attribute.s());
  digest.add_all<float>(attribute.floats()).add_all<int64_t>(attribute.ints());
  for (const std::string& text : attribute.strings()) digest.add(text);
  return digest.value();
}

uint64_t digest_of(const onnx::TensorProto& tensor, TensorReader& tensors) {
  try {
    return Digest().add(tensors.read(tensor)).value();
  } catch (const Error& error) {
    // The model has been built, so this tensor lies in a part that never runs.
    const ErrorCode code = error.code();
    if (code != ErrorCode::model && code != ErrorCode::unsupported && code != ErrorCode::file) throw;
    return 0;
  }
}

}  // namespace

uint64_t weights_digest(const onnx::ModelProto& model, TensorReader& tensors) {
  const WeightList weights(model);
  std::unordered_map<const onnx::TensorProto*, uint64_t> known;
  Digest digest;
  for (const auto& use : weights.uses) {
    if (const auto* tensor = std::get_if<const onnx::TensorProto*>(&use)) {
      if (!known.contains(*tensor)) known[*tensor] = digest_of(**tensor, tensors);
      digest.add(known[*tensor]);
    } else {
      digest.add(digest_of(*std::get<const onnx::AttributeProto*>(use)));
    }
  }
  return digest.value();
}

std::set<std::string> external_locations(const onnx::ModelProto& model) {
  const WeightList weights(model);
  std::set<std::string> locations;
  for (const onnx::TensorProto* tensor : weights.tensors)
    for (const auto& entry : tensor->external_data())
      if (tensor->data_location() == onnx::TensorProto::EXTERNAL && entry.key() == "location")
        locations.insert(entry.value());
  return locations;
}

}  // namespace pliant::onnx_import
