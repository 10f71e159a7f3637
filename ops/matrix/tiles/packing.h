#pragma once

#include <algorithm>

#include "ops/matrix/tiles/panel.h"

namespace pliant::matrix {

// A [k, n] matrix `b`, and where its panels go. Strides count elements.
struct Packing {
  int64_t width(int64_t panel) const { return std::min(kPanelWidth, n - panel * kPanelWidth); }
  float* target(int64_t panel, int64_t row) const { return packed + (panel * k + row) * kPanelWidth; }
  const float* source(int64_t panel, int64_t row) const {
    return b + row * row_stride + panel * kPanelWidth * column_stride;
  }

  float* packed;
  const float* b;
  int64_t k;
  int64_t n;
  int64_t row_stride;
  int64_t column_stride;
};

}  // namespace pliant::matrix
