#pragma once

#include <filesystem>
#include <string>

#include "vm/program/signature.h"

namespace pliant {

struct NamedDatum {
  std::string name;  // May be empty.
  Datum datum;
};

// Reads an ONNX TensorProto, or the SequenceProto or OptionalProto that `port` calls for: the file does not say which.
NamedDatum read_onnx_datum(const std::filesystem::path& path, const Port& port);

}  // namespace pliant
