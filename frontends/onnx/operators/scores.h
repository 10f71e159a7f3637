#pragma once

#include "frontends/onnx/operator.h"

// How the models of ai.onnx.ml finish their scores [rows, columns], and choose labels. The standard leaves much of
// this open, so it follows ONNX Runtime.
namespace pliant::onnx_import {

// In the order of TreeEnsemble's numbers.
enum class Transform : uint8_t { none, softmax, logistic, softmax_zero, probit };

Transform read_transform(OnnxNode& node);
Value transformed(Builder& b, Value scores, Transform transform);
// The same, but of all transforms a single column gets only `probit`.
Value finished(Builder& b, Value scores, Transform transform);

// What the score of the first of two classes is, if only the second has one.
enum class Opposite : uint8_t { negative, complement };
// The scores of two classes from a single column.
Value finished_pair(Builder& b, Value scores, Transform transform, Opposite opposite);

Value read_class_labels(OnnxNode& node);
// For each row, the label of its greatest score. Of equal scores the first wins.
Value best_labels(Builder& b, Value labels, Value scores);
// For each row, the second label if `column` is above `threshold`, or else the first. Unless there are two labels,
// they are 0 and 1.
Value labels_by_threshold(Builder& b, Value labels, Value scores, int64_t column, double threshold);

}  // namespace pliant::onnx_import
