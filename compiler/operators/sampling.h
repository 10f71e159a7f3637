#pragma once

#include "compiler/operators/interpolation.h"

// Reading images [N, C, spatial...] at coordinates that are data.
namespace pliant {

// What lies past the edges of an image.
enum class Surround : uint8_t { zeros, edge, reflection };

// `grid` is [N, points..., spatial rank]: coordinates from -1 to 1, the last axis's first. With `align_corners` those
// two are the centres of the outer elements, and otherwise their outer edges.
Value grid_sample(Builder& b, Value x, Value grid, Interpolation kind, Surround surround, bool align_corners);
// The grid for images of `shape` under the affine maps `theta`, which are [N, spatial rank, spatial rank + 1].
Value affine_grid(Builder& b, Value theta, const Dims& shape, bool align_corners);

struct RegionPooling {
  int64_t height = 1;  // Of the result, in bins.
  int64_t width = 1;
  double scale = 1;  // From the coordinates of the boxes to those of the image.
};

struct RegionSampling {
  int64_t samples = 0;  // Along each axis of a bin. With 0, about one for each element.
  bool takes_max = false;
  bool shifts_half_pixel = true;
};

// For `boxes` [R, 4] as (x1, y1, x2, y2) in the `images` [R] of `x`, these give [R, C, height, width].
Value roi_align(Builder& b, Value x, Value boxes, Value images, const RegionPooling& pooling,
                const RegionSampling& sampling);
Value max_roi_pool(Builder& b, Value x, Value boxes, Value images, const RegionPooling& pooling);

}  // namespace pliant
