#pragma once

#include "frontends/onnx/operator.h"

namespace pliant::onnx_import {

// Runs the translation as its traits ask. Gives one value for each of the node's outputs, null where it is left out.
Values translate(const Operator& translation, OnnxNode& node);

}  // namespace pliant::onnx_import
