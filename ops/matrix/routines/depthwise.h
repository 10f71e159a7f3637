#pragma once

#include "ops/matrix/routines/lanes.h"
#include "ops/matrix/tiles/routines.h"

namespace pliant::matrix {

// Each vector of weights is loaded once for all the pixels.
template <typename L, int kPixels, int kVectors>
void depthwise_tile(const DepthwiseRun& run, int64_t pixel, int64_t channel) {
  typename L::Vector sums[kPixels * kVectors];
#pragma GCC unroll 16
  for (int i = 0; i < kPixels * kVectors; ++i)
    sums[i] = run.bias != nullptr ? L::load(run.bias + channel + i / kPixels * L::kCount) : L::splat(0);
  const auto& [planes, lines, taps] = run.taps;
  const int64_t a_stride = run.a_stride, c_stride = run.c_stride, first = run.first + pixel * a_stride + channel;
  for (int64_t plane = 0; plane < planes.count; ++plane) {
    for (int64_t line = 0; line < lines.count; ++line) {
      const float* a = run.a + (first + plane * planes.input_stride + line * lines.input_stride);
      const float* weights = run.weights + plane * planes.weight_stride + line * lines.weight_stride + channel;
      for (int64_t tap = 0; tap < taps.count; ++tap) {
#pragma GCC unroll 16
        for (int i = 0; i < kPixels * kVectors; ++i) {
          const int lane = i / kPixels * L::kCount;
          sums[i] = L::fma(L::load(a + tap * taps.input_stride + i % kPixels * a_stride + lane),
                           L::load(weights + tap * taps.weight_stride + lane), sums[i]);
        }
      }
    }
  }
  float* c = run.c + pixel * c_stride + channel;
#pragma GCC unroll 16
  for (int i = 0; i < kPixels * kVectors; ++i) L::store(c + i % kPixels * c_stride + i / kPixels * L::kCount, sums[i]);
}

template <typename L>
void depthwise(const DepthwiseRun& run) {
  int64_t pixel = 0;
  for (; pixel + 4 <= run.pixels; pixel += 4)
    cover_columns<L, 3>(run.channels, [&]<typename V, int kVectors>(int64_t channel) {
      depthwise_tile<V, 4, kVectors>(run, pixel, channel);
    });
  for (; pixel < run.pixels; ++pixel)
    cover_columns<L, 8>(run.channels, [&]<typename V, int kVectors>(int64_t channel) {
      depthwise_tile<V, 1, kVectors>(run, pixel, channel);
    });
}

inline constexpr int kSlidingPixels = 8;

// Up to kSlidingPixels pixels from `pixel` on. Unless the tile is whole, bit n of `is_read` says whether the element n
// steps into it is.
template <typename L, int kTaps, int kStride, bool kIsWhole>
[[gnu::noinline]] void sliding_tile(const DepthwiseRun& run, int64_t pixel, int64_t pixels, uint32_t is_read) {
  constexpr int kElements = (kSlidingPixels - 1) * kStride + kTaps;
  const DepthwiseRun::Taps lines = run.taps[1], taps = run.taps[2];
  const int64_t channels = run.channels, c_stride = run.c_stride, first = run.first + pixel * run.a_stride;
  const float *const a = run.a, *const all_weights = run.weights, *const bias = run.bias;
  float* const c = run.c + pixel * c_stride;
  for (int64_t next = 0; next < channels; next += L::kCount) {
    const int64_t channel = next + L::kCount <= channels ? next : channels - L::kCount;
    typename L::Vector sums[kSlidingPixels], weights[kTaps];
#pragma GCC unroll 16
    for (auto& sum : sums) sum = bias != nullptr ? L::load(bias + channel) : L::splat(0);
    for (int64_t line = 0; line < lines.count; ++line) {
#pragma GCC unroll 16
      for (int tap = 0; tap < kTaps; ++tap)
        weights[tap] = L::load(all_weights + line * lines.weight_stride + tap * channels + channel);
      int64_t place = first + line * lines.input_stride + channel;
#pragma GCC unroll 32
      for (int element = 0; element < kElements; ++element, place += taps.input_stride) {
        asm("" : "+r"(place));  // Or else each element gets a register of its own, of which there are too few.
        if (!kIsWhole && __builtin_expect((is_read >> element & 1U) == 0, 0)) continue;
        const typename L::Vector x = L::load(a + place);
#pragma GCC unroll 16
        for (int tap = 0; tap < kTaps; ++tap) {
          const int at = element - tap;
          if (at >= 0 && at % kStride == 0 && at / kStride < kSlidingPixels)
            sums[at / kStride] = L::fma(x, weights[tap], sums[at / kStride]);
        }
      }
    }
    int64_t place = channel;
#pragma GCC unroll 16
    for (int i = 0; i < kSlidingPixels; ++i, place += c_stride) {
      asm("" : "+r"(place));
      if (kIsWhole || i < pixels) L::store(c + place, sums[i]);
    }
  }
}

template <typename L, int kTaps, int kStride>
void slide_along_line(const DepthwiseRun& run) {
  constexpr int64_t kElements = (kSlidingPixels - 1) * kStride + kTaps;
  for (int64_t pixel = 0; pixel < run.pixels; pixel += kSlidingPixels) {
    const int64_t pixels = run.pixels - pixel < kSlidingPixels ? run.pixels - pixel : kSlidingPixels;
    const auto bits_below = [&](int64_t step) -> uint32_t {
      const int64_t count = step - pixel * kStride, needed = (pixels - 1) * kStride + kTaps;
      return count <= 0 ? 0 : (1U << (count < needed ? count : needed)) - 1;
    };
    const uint32_t is_read = bits_below(run.inside_end) & ~bits_below(run.inside_begin);
    (is_read == (1U << kElements) - 1 ? sliding_tile<L, kTaps, kStride, true>
                                      : sliding_tile<L, kTaps, kStride, false>)(run, pixel, pixels, is_read);
  }
}

template <typename L>
DepthwiseRoutine sliding_depthwise(int64_t taps, int64_t stride, int64_t channels) {
  if (channels < L::kCount || stride > 2) return nullptr;
  if (taps == 3) return stride == 1 ? slide_along_line<L, 3, 1> : slide_along_line<L, 3, 2>;
  if (taps == 5) return stride == 1 ? slide_along_line<L, 5, 1> : slide_along_line<L, 5, 2>;
  return taps == 7 && stride == 1 ? slide_along_line<L, 7, 1> : nullptr;
}

}  // namespace pliant::matrix
