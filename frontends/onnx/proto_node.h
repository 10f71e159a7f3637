#pragma once

#include <set>

#include "frontends/onnx/scope.h"
#include "frontends/onnx/tensor_reader.h"

namespace pliant::onnx_import {

// The part of an OnnxNode that reads the file: its outputs and the attributes that are data.
class ProtoNode : public OnnxNode {
 public:
  ProtoNode(Builder& builder, const onnx::NodeProto& proto, const Attributes& attributes, TensorReader& tensors);

  size_t output_count() const override { return proto_.output_size(); }
  bool has_output(size_t position) const override {
    return position < output_count() && !proto_.output(static_cast<int>(position)).empty();
  }

  void refuse_unread_attributes() const;

 protected:
  // Null if the node has none by that name. Throws if it has another type.
  const Attribute* attribute(std::string_view name, onnx::AttributeProto::AttributeType type);

 private:
  void read(std::string_view name, std::optional<int64_t>& value) override;
  void read(std::string_view name, std::optional<float>& value) override;
  void read(std::string_view name, std::optional<std::string>& value) override;
  void read(std::string_view name, std::optional<Tensor>& value) override;
  void read(std::string_view name, std::optional<Type>& value) override;
  void read(std::string_view name, std::optional<std::vector<int64_t>>& value) override;
  void read(std::string_view name, std::optional<std::vector<float>>& value) override;
  void read(std::string_view name, std::optional<std::vector<std::string>>& value) override;

  const onnx::NodeProto& proto_;
  const Attributes& attributes_;
  TensorReader& tensors_;
  std::set<std::string_view> read_;
};

}  // namespace pliant::onnx_import
