#pragma once

#include <map>
#include <span>
#include <string>

#include "frontends/onnx/scope.h"
#include "frontends/onnx/tensor_reader.h"
#include "session/interface/compile_options.h"

namespace pliant::onnx_import {

// "com.example.Scale": what an operator is imported as, and a function exported as.
std::string qualified_name(const std::string& domain, const std::string& name);

// Turns the nodes of domains that Pliant does not know into calls of imports.
class Imports {
 public:
  Imports(const ImportOptions& options, TensorReader& tensors) : options_(options), tensors_(tensors) {}

  // `declared` has an entry for each of the node's outputs.
  Values call(Builder& b, const onnx::NodeProto& node, Values inputs, const Attributes& attributes,
              std::span<const std::optional<Port>> declared);

 private:
  Tensor read_attribute(std::string_view name, const onnx::AttributeProto& attribute);
  Port result_port(const onnx::NodeProto& node, int position, const std::optional<Port>& declared,
                   std::span<const Port> operands) const;

  const ImportOptions& options_;
  TensorReader& tensors_;
  std::map<std::string, const IrFunction*> by_signature_;
};

}  // namespace pliant::onnx_import
