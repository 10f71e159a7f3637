#include "compiler/passes/weights/codes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/ir/progress.h"
#include "ops/matrix/shares.h"
#include "ops/matrix/tiles/narrow_format.h"
#include "vm/core/error.h"
#include "vm/core/half.h"

namespace pliant {
namespace {

constexpr int64_t kNibbleBlock = 32;

// Unlike std::nearbyint, it is no call on any CPU.
double nearest_code(double scaled, double low, double high) {
  constexpr double kRounder = 0x1.8p52;
  return std::min(std::max(scaled, low), high) + kRounder - kRounder;
}

float weight_of_most_magnitude(std::span<const float> block) {
  return *std::ranges::max_element(block, {}, [](float weight) { return std::abs(weight); });
}

// The scale's sign puts the largest weight at the end that has one more level. Each candidate moves that weight a
// little in or out, and gets the scale that fits its codes best.
float nibble_scale(std::span<const float> block) {
  const double extreme = weight_of_most_magnitude(block);
  if (extreme == 0) return 0;
  double best_scale = 0, most_explained = 0;
  for (const double level : {-8.0, -7.0, -7.3, -7.6, -8.3, -8.6, -9.0}) {
    const double inverse = level / extreme;
    double products = 0, squares = 0;
    for (const float weight : block) {
      const double code = nearest_code(weight * inverse, -8, 7);
      products += code * weight;
      squares += code * code;
    }
    // The squared error is that of the weights themselves, less this.
    const double explained = products * products / squares;
    if (explained <= most_explained) continue;
    most_explained = explained;
    best_scale = products / squares;
  }
  return static_cast<float>(best_scale);
}

WeightCodes encode_integers(const Tensor& matrices, DType type, int64_t block_size) {
  std::vector<int64_t> shape(matrices.shape().begin(), matrices.shape().end());
  const int64_t depth = shape.end()[-2], columns = shape.back(), blocks = matrix::ceil_div(depth, block_size);
  shape.end()[-2] = blocks;
  const Tensor codes = Tensor::allocate(type, matrices.shape()), scales = Tensor::allocate(DType::f32, shape);
  const bool is_nibble = type == DType::i4;
  const int high = is_nibble ? 7 : 127, low = is_nibble ? -8 : -127, mask = is_nibble ? 0xF : 0xFF;

  std::vector<float> block;
  for (int64_t row = 0; row < scales.size() / columns; ++row) {
    ProgressScope::poll();
    const int64_t first = row % blocks * block_size, start = (row / blocks * depth + first) * columns;
    block.resize(std::min(block_size, depth - first));
    for (int64_t column = 0; column < columns; ++column) {
      const auto place = [&](size_t i) { return start + i * columns + column; };
      for (size_t i = 0; i < block.size(); ++i) block[i] = matrices.elements<float>()[place(i)];
      const float scale = is_nibble ? nibble_scale(block) : std::abs(weight_of_most_magnitude(block)) / 127;
      scales.elements<float>()[row * columns + column] = scale;
      const double inverse = scale == 0 ? 0 : 1.0 / scale;
      for (size_t i = 0; i < block.size(); ++i)
        codes.elements<uint8_t>()[place(i)] = static_cast<int>(nearest_code(block[i] * inverse, low, high)) & mask;
    }
  }
  return {codes, scales, block_size};
}

uint16_t nearest_bf16(float weight) {
  const auto bits = std::bit_cast<uint32_t>(weight);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

WeightCodes encode_halves(const Tensor& weights, DType type) {
  const Tensor codes = Tensor::allocate(type, weights.shape());
  const uint32_t infinity = type == DType::f16 ? half::kInfinity : 0x7F80;
  std::ranges::transform(weights.elements<float>(), codes.elements<uint16_t>().begin(), [&](float weight) {
    const uint16_t code = type == DType::f16 ? half::from_float(weight) : nearest_bf16(weight);
    if ((code & ~half::kSign) == infinity)
      throw Error(ErrorCode::usage,
                  "expected weights within the range of {}, found {}; leave this layer out, or choose another format",
                  type, weight);
    return code;
  });
  return {.codes = codes};
}

}  // namespace

WeightCodes encode_matrices(const Tensor& matrices, DType type) {
  if (is_float(type)) return encode_halves(matrices, type);
  const int64_t depth = matrices.shape()[matrices.rank() - 2];
  return encode_integers(matrices, type,
                         type == DType::i4 ? kNibbleBlock : matrix::equal_block(depth, matrix::kLongestBlock));
}

WeightCodes encode_table(const Tensor& table, DType type) {
  if (is_float(type)) return encode_halves(table, type);
  const int64_t rows = table.shape()[0], width = table.shape()[1];
  const WeightCodes columns = encode_integers(table.reshaped(std::array<int64_t, 3>{rows, width, 1}), type, width);
  return {columns.codes.reshaped(table.shape()), columns.scales->reshaped(std::array<int64_t, 2>{rows, 1}), width};
}

}  // namespace pliant
