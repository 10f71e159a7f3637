#pragma once

#include <onnx/onnx_pb.h>

#include "compiler/ir/value.h"
#include "vm/program/signature.h"

namespace pliant::onnx_import {

// Exporters write "?", "-1" or "None" for any unknown size, so those do not say that two sizes are the same.
enum class SizeNames : uint8_t { as_meant, as_written };

DType element_type(int32_t number);  // Throws for one that Pliant lacks.
Port port_from_proto(const onnx::TypeProto& type, SizeNames names = SizeNames::as_meant);
onnx::TypeProto type_to_proto(const Type& type);

// The model's inputs. A default_value is a position among the graph's initializers, the sparse ones last.
std::vector<Port> input_ports(const onnx::ModelProto& model, SizeNames names = SizeNames::as_meant);

}  // namespace pliant::onnx_import
