#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

struct Suppression {
  Dim most_per_class;
  Value overlap_threshold;  // An f32 scalar, as is the next, which may be null.
  Value score_threshold;
  bool has_centres = false;  // Whether a box is its centre and its size, rather than two opposite corners.
};

// For `boxes` [images, n, 4] and `scores` [images, classes, n], gives i64 [chosen, 3]: an image, a class and a box.
Value non_max_suppression(Builder& b, Value boxes, Value scores, const Suppression& how);

}  // namespace pliant
