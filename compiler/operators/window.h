#pragma once

#include "compiler/builder/builder.h"

// The geometry that convolution and pooling share.
namespace pliant {

// Where padding is chosen so that the output has ceil(size / stride) positions, the side that gets the odd element.
enum class SamePadding : uint8_t { none, extra_after, extra_before };

// What becomes of a first window that passes the end of its padded input by less than a stride.
enum class Overhang : uint8_t {
  refused,
  clipped,  // It takes the elements that there are.
  padded,   // The same, but the rest of it counts as padding.
};

// How a window slides along one axis.
struct WindowAxis {
  Dim kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before = 0;
  Dim after = 0;
  // Set by `slide`.
  Dim positions = 0;
  Dim taps = 0;  // How many of the kernel's are read: all, but in a first window that overhangs without `ceil_mode`.

  Dim extent() const { return (kernel - 1) * dilation + 1; }
  // In the padded input.
  Dim place(const Dim& position, const Dim& tap) const { return position * stride + tap * dilation; }
  // Sets `before` and `after`.
  void split_padding(const Dim& total, SamePadding same);
};

struct Window {
  std::vector<WindowAxis> axes;
  SamePadding same = SamePadding::none;
  bool ceil_mode = false;                 // Whether a last window may overhang the padding, if it starts before that.
  Overhang overhang = Overhang::refused;  // With `ceil_mode`, it is never refused.

  int64_t rank() const { return std::ssize(axes); }
  Dims each(Dim WindowAxis::* field) const;
  Dims places(const Dims& position, const Dims& tap) const;
};

// The sizes of [N, C, spatial...] after the first two. Throws if there are none.
Dims spatial_shape(Value x);

// Checks `window`, and gives it with its padding and positions for an input of these `sizes`. Only an empty axis
// gives no position.
Window slide(Builder& b, Window window, const Dims& sizes);

// [N, C, spatial...] as a view [N, spatial..., C], and back.
Value channels_last(Builder& b, Value x);
Value channels_first(Builder& b, Value x);

// [N, spatial..., C] with `filler` around it, so that every window is inside. Negative padding crops.
Value pad_for(Builder& b, Value x, const Window& window, const Expr& filler);

// The row-major position of `index` in `shape`.
Dim flat_position(const Dims& shape, const Dims& index);

}  // namespace pliant
