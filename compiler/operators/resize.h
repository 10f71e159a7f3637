#pragma once

#include "compiler/operators/interpolation.h"

namespace pliant {

// Where an element of the result lies in the input.
enum class Alignment : uint8_t {
  centres,            // The outer edges of the first elements meet.
  centres_or_first,   // The same, but a lone element is the input's first.
  centres_symmetric,  // The middles of the two axes meet.
  centres_unshifted,  // Half an element past `centres`.
  corners,            // The first elements meet, and so do the last.
  origins,            // The first elements meet.
  crop,               // The first and last elements meet the ends of a part of the input.
};

// How a coordinate becomes the nearest element.
enum class Snap : uint8_t { half_down, half_up, down, up, up_if_shrinking };

struct ResizeOptions {
  Filter filter;
  Alignment alignment = Alignment::centres;
  Snap snap = Snap::half_down;
  bool antialias = false;          // Whether shrinking widens the filter.
  bool exclude_outside = false;    // Whether elements past the ends get no weight, rather than repeat the edge.
  bool fractional_length = false;  // Whether the last element is placed by the scaled length before rounding.
  double outside_value = 0;        // For a crop that passes the ends.
};

struct ResizedAxis {
  int64_t axis = 0;
  Dim size;
  std::optional<Expr> scale;  // An f32, if it is not just the ratio of the sizes.
  Expr crop_start = 0.0;      // Fractions of the input.
  Expr crop_end = 1.0;
};

// `size` times an f32, rounded down. Checks that the scale is positive.
Dim scaled_size(Builder& b, const Dim& size, const Expr& scale);
// Gives all of `axes` the smallest or largest (`choice` is min or max) of their scales, and the sizes that follow.
void keep_aspect_ratio(Builder& b, Value x, std::vector<ResizedAxis>& axes, Operation choice);

// `axes` are distinct and count from 0.
Value resize(Builder& b, Value x, std::vector<ResizedAxis> axes, const ResizeOptions& options);

}  // namespace pliant
