#pragma once

#include "compiler/builder/builder.h"

// A last axis of size 2 holds real and imaginary parts, and one of size 1 a real number.
namespace pliant {

struct Fourier {
  std::optional<Dim> length;  // The signal is cut or padded to it.
  bool is_inverse = false;
  bool is_one_sided = false;  // Whether the signal is real, and the spectrum has only its first half.
};

Value fourier_transform(Builder& b, Value x, const Dim& axis, const Fourier& how);

// For `signal` [batch, samples, parts], gives [batch, frames, bins, 2]. `window` may be null.
Value short_time_transform(Builder& b, Value signal, const Dim& step, const Dim& length, Value window,
                           bool is_one_sided);

// f32 [length / 2 + 1, bands]: triangular filters, evenly spaced in mels between two frequencies.
Value mel_filters(Builder& b, const Dim& bands, const Dim& length, const Dim& sample_rate, const Expr& low,
                  const Expr& high);

}  // namespace pliant
