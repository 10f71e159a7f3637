#pragma once

#include <functional>
#include <string>

#include "serialize/blob.h"

namespace pliant {

enum class SourceKind : uint8_t { onnx, torch, text_ir, live };

class Module;
// Code of the host program's that builds the IR itself, and gives the digest of the weights.
using FrontEnd = std::function<uint64_t(Module&)>;

// Gives the file that an ONNX model's tensors name as their `location`. Throws if there is none.
using ExternalData = std::function<Blob(const std::string& location)>;

// A model as the compiler gets it: bytes, with no name and no path.
struct SourceModel {
  SourceKind kind;
  Blob content;
  ExternalData external_data;
  FrontEnd front_end;  // Of a live model, which has no bytes and so is never cached.
};

}  // namespace pliant
