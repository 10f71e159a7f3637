#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <unordered_map>

#include "serialize/files.h"
#include "vm/tensor.h"

namespace pliant::onnx_import {

// Turns ONNX's tensors into Pliant's, once each, so the protos must outlive it.
class TensorReader {
 public:
  // External data must lie within the folder of `file`.
  explicit TensorReader(const std::filesystem::path& file)
      : file_(file), folder_(file.has_parent_path() ? file.parent_path() : ".") {}

  Tensor read(const onnx::TensorProto& proto);
  Tensor read(const onnx::SparseTensorProto& proto);

  // Reads the graph's initializers and frees their bytes in it, so that weights are not held twice.
  void take_initializers(onnx::GraphProto& graph);

 private:
  Tensor decode(const onnx::TensorProto& proto);
  void refuse_link_to_elsewhere(const std::filesystem::path& data) const;
  SharedBytes external_bytes(const onnx::TensorProto& proto, int64_t expected);

  std::filesystem::path file_, folder_;
  std::map<std::string, SharedBytes> files_;
  std::unordered_map<const void*, Tensor> done_;
};

}  // namespace pliant::onnx_import
