#include "frontends/onnx/tensor_file.h"

// clang-format off
// The first defines macros that the second needs.
#include <onnx/onnx_pb.h>
#include <onnx/onnx-data.pb.h>
// clang-format on

#include "frontends/onnx/tensor_reader.h"
#include "serialize/external_files.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

template <typename Proto>
Proto parse(std::string_view bytes, std::string_view what) {
  Proto proto;
  if (!proto.ParseFromString(bytes)) {
    refuse_placeholder(bytes);
    throw Error(ErrorCode::file, "this is not an ONNX {}, or it is cut short", what);
  }
  return proto;
}

Sequence read_sequence(onnx_import::TensorReader& tensors, const onnx::SequenceProto& proto) {
  std::vector<Tensor> items;
  for (const onnx::TensorProto& item : proto.tensor_values()) items.push_back(tensors.read(item));
  return Sequence(std::move(items));
}

NamedDatum read_datum(std::string_view bytes, const Port& port, onnx_import::TensorReader tensors) {
  if (port.key_dtype) throw Error(ErrorCode::unsupported, "a map cannot be read from a .pb file");
  if (port.is_optional) {
    const auto proto = parse<onnx::OptionalProto>(bytes, "optional");
    if (proto.has_tensor_value()) return {proto.name(), tensors.read(proto.tensor_value())};
    if (proto.has_sequence_value()) return {proto.name(), read_sequence(tensors, proto.sequence_value())};
    return {proto.name(), None()};
  }
  if (port.is_sequence) {
    const auto proto = parse<onnx::SequenceProto>(bytes, "sequence");
    return {proto.name(), read_sequence(tensors, proto)};
  }
  if (bytes.empty()) refuse_placeholder(bytes);
  const auto proto = parse<onnx::TensorProto>(bytes, "tensor");
  return {proto.name(), tensors.read(proto)};
}

}  // namespace

NamedDatum read_onnx_datum(const std::filesystem::path& path, const Port& port) {
  const SharedBytes file = read_file(path);
  try {
    return read_datum(file.view, port, onnx_import::TensorReader(ExternalFiles(path)));
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace pliant
