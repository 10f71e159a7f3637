#pragma once

#include <onnx/onnx_pb.h>

#include <unordered_map>

#include "session/interface/source_model.h"
#include "vm/core/tensor.h"

namespace pliant::onnx_import {

// Turns ONNX's tensors into Pliant's, once each, so the protos must outlive it.
class TensorReader {
 public:
  explicit TensorReader(ExternalData external_data) : external_data_(std::move(external_data)) {}

  Tensor read(const onnx::TensorProto& proto);
  Tensor read(const onnx::SparseTensorProto& proto);

  // Reads the graph's initializers and frees their bytes in it, so that weights are not held twice.
  void take_initializers(onnx::GraphProto& graph);

 private:
  Tensor decode(const onnx::TensorProto& proto);
  SharedBytes external_bytes(const onnx::TensorProto& proto, int64_t expected);

  ExternalData external_data_;
  std::unordered_map<const void*, Tensor> done_;
};

}  // namespace pliant::onnx_import
