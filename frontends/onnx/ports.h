#pragma once

#include <onnx/onnx_pb.h>

#include "compiler/ir/value.h"
#include "vm/signature.h"

namespace pliant::onnx_import {

DType element_type(int32_t number);  // Throws for one that Pliant lacks.
Port port_from_proto(const onnx::TypeProto& type);
onnx::TypeProto type_to_proto(const Type& type);

// The model's inputs. A default_value is a position among the graph's initializers, the sparse ones last.
std::vector<Port> input_ports(const onnx::ModelProto& model);

}  // namespace pliant::onnx_import
