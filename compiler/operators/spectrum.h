#pragma once

#include "compiler/operators/complex.h"

namespace pliant {

// What a transform is divided by. Its number is a count of square roots of the length.
enum class Scaling : uint8_t { none, by_root, by_length };

struct Fourier {
  std::optional<Dim> length;  // The signal is cut or padded to it.
  bool is_inverse = false;
  bool is_one_sided = false;  // Whether the signal is real, and the spectrum has only its first half.
  Scaling scaling = is_inverse ? Scaling::by_length : Scaling::none;
};

// Computes in the type of `x`, which is f32 or f64. Gives pairs, or the real signal of a one-sided spectrum.
Value transform_last_axis(Builder& b, const Planes& x, const Fourier& how);

// From [..., samples] to [..., frames, length].
Value frames_of(Builder& b, Value signal, const Dim& step, const Dim& length);
// The other way, adding up where frames overlap. There is at least one frame, and `step` is at least 1.
Value overlap_add(Builder& b, Value frames, const Dim& step);

// These two compute in f64. A last axis of size 2 holds real and imaginary parts, and one of size 1 a real number.

Value fourier_transform(Builder& b, Value x, const Dim& axis, const Fourier& how);

// For `signal` [batch, samples, parts], gives [batch, frames, bins, 2]. `window` may be null.
Value short_time_transform(Builder& b, Value signal, const Dim& step, const Dim& length, Value window,
                           bool is_one_sided);

// f32 [length / 2 + 1, bands]: triangular filters, evenly spaced in mels between two frequencies.
Value mel_filters(Builder& b, const Dim& bands, const Dim& length, const Dim& sample_rate, const Expr& low,
                  const Expr& high);

}  // namespace pliant
