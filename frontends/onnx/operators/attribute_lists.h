#pragma once

#include "frontends/onnx/operator.h"

// The operators of ai.onnx.ml keep their weights in attributes, under a name for each element type.
namespace pliant::onnx_import {

// The vector in the one attribute among PREFIX_tensor, PREFIX_ints, PREFIX_int64s, PREFIX_floats and PREFIX_strings
// that is given. An empty one counts only if there is no other.
Tensor read_list(OnnxNode& node, const std::string& prefix);

// Empty if the attribute is absent.
std::vector<float> read_floats(OnnxNode& node, std::string_view name);

template <typename T>
Value constant_vector(Builder& b, DType dtype, std::vector<T> elements) {
  const int64_t count = std::ssize(elements);
  return b.constant(Tensor::of(dtype, {count}, std::move(elements)));
}

// Throws a model error such as: expected 4 intercepts, found 3.
void expect_length(size_t found, int64_t expected, std::string_view what);

// Input 0 as [rows, features]. A vector is one row.
Value read_rows(OnnxNode& node);

}  // namespace pliant::onnx_import
