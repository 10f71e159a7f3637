#include "frontends/onnx/model_proto.h"

#include <google/protobuf/io/coded_stream.h>

#include <climits>

#include "compiler/ir/ir.h"
#include "serialize/files.h"
#include "vm/core/error.h"

namespace pliant::onnx_import {
namespace {

constexpr int kMessagesPerSubgraph = 3;  // A node, its attribute and the graph.

SharedBytes read_within_limit(const SourceModel& source) {
  if (const size_t size = source.content.size(); size > INT_MAX)
    throw Error(ErrorCode::file, "an ONNX file holds at most 2 GiB, and this has {} bytes; save it with external data",
                size);
  return source.content.read();
}

onnx::ModelProto parse(std::string_view bytes) {
  refuse_placeholder(bytes);
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(kMessagesPerSubgraph * (kMaxRegionDepth + 4));
  onnx::ModelProto model;
  const bool is_parsed = model.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
  // A FlatBuffers file has its identifier after the offset of its root.
  if (!(is_parsed && model.has_graph()) && bytes.size() >= 8 && bytes.substr(4, 4) == "ORTM")
    throw Error(ErrorCode::file, "expected an ONNX model, found the ORT format; use the model that it was made from");
  if (!is_parsed)
    throw Error(ErrorCode::file, "this is not an ONNX model, or it is cut short or nested more than {} graphs deep",
                kMaxRegionDepth);
  if (!model.has_graph())
    throw Error(ErrorCode::file, "this is not an ONNX model, or it is cut short: it has no graph");
  if (model.opset_import().empty() && model.ir_version() >= 3)
    throw Error(ErrorCode::file, "the model names no opset; it may be cut short");
  return model;
}

}  // namespace

onnx::ModelProto load_model_proto(const SourceModel& source) {
  onnx::ModelProto model = parse(read_within_limit(source).view);
  if (model.opset_import().empty()) model.add_opset_import()->set_version(1);
  return model;
}

}  // namespace pliant::onnx_import
