#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ops/matrix/portable/backend.h"
#include "vm/core/half.h"

namespace pliant::matrix {
namespace {

template <typename T>
T read_at(const void* base, int64_t offset) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(base) + offset, sizeof(T));
  return value;
}

// One column of one block.
class BlockColumn {
 public:
  BlockColumn(const NarrowTile& tile, NarrowKind kind, int64_t block, int64_t column)
      : format_{kind.type}, lane_(column % kPanelWidth) {
    const std::byte* panel = tile.packed + column / kPanelWidth * tile.panel_bytes;
    start_ = panel + tile.at + block * (1 + tile.steps) * kWordRowBytes;
    const int64_t place = tile.zero_at % 4 + block;
    const int64_t zero_at = tile.zero_at / 4 * 4 + place / 4 * kWordRowBytes + place % 4;
    zero_ = kind.has_zeros ? read_at<uint8_t>(panel, zero_at + 4 * lane_) : format_.middle();
  }

  float scale() const { return read_at<float>(start_, 4 * lane_); }
  int centred(int64_t k) const {
    const auto word = read_at<uint32_t>(start_, (1 + k / format_.codes_in_word()) * kWordRowBytes + 4 * lane_);
    const int shift = format_.shift_of(static_cast<int>(k % format_.codes_in_word()));
    return static_cast<int>((word >> shift) & ((1U << format_.bits()) - 1)) - zero_;
  }
  float weight(int64_t k) const {
    if (!format_.is_half()) return static_cast<float>(centred(k)) * scale();
    const auto bits = read_at<uint16_t>(start_, 2 * (k * kPanelWidth + lane_));
    return format_.type == WeightType::f16 ? half::to_float(bits) : std::bit_cast<float>(uint32_t{bits} << 16);
  }

 private:
  NarrowFormat format_;
  int64_t lane_;
  const std::byte* start_;
  int zero_;
};

float with_byte_block(float total, const BlockColumn& weights, const std::byte* row, int64_t length) {
  int sum = 0;
  for (int64_t k = 0; k < length; ++k) sum += weights.centred(k) * read_at<int8_t>(row + sizeof(ByteBlockHead), k);
  return std::fma(static_cast<float>(sum) * weights.scale(), read_at<ByteBlockHead>(row, 0).scale, total);
}

void narrow_tile_portable(NarrowTile* tile, NarrowKind kind) {
  const NarrowFormat format{kind.type};
  const int64_t length = tile->steps * (format.is_half() ? 1 : format.codes_in_word());
  for (int64_t column = 0; column < kind.panels * kPanelWidth; ++column) {
    for (int64_t block = 0; block < tile->blocks; ++block) {
      const BlockColumn weights(*tile, kind, block, column);
      if (kind.job == NarrowJob::expand) {
        float* to = tile->c + column / kPanelWidth * tile->c_stride + block * length * kPanelWidth;
        for (int64_t k = 0; k < length; ++k) to[k * kPanelWidth + column % kPanelWidth] = weights.weight(k);
        continue;
      }
      for (int64_t row = 0; row < kind.rows; ++row) {
        float& total = tile->c[row * tile->c_stride + column];
        const std::byte* a = static_cast<const std::byte*>(tile->a) + 4 * row * tile->a_stride;
        if (kind.has_byte_rows()) {
          total = with_byte_block(total, weights, a + block * (sizeof(ByteBlockHead) + length), length);
          continue;
        }
        for (int64_t k = 0; k < length; ++k)
          total = std::fma(read_at<float>(a, 4 * (block * length + k)), weights.weight(k), total);
      }
    }
  }
}

}  // namespace

Code<NarrowFunction> portable_narrow_tile(NarrowKind /*kind*/) { return {narrow_tile_portable}; }

// The bits of magnitudes are in their order, with NaN last, so a NaN reaches the scale and through it the results.
void round_block_portable(const float* from, int64_t count, std::byte* to) {
  uint32_t bits = 0;
  for (int64_t i = 0; i < count; ++i) bits = std::max(bits, std::bit_cast<uint32_t>(std::abs(from[i])));
  const auto largest = std::bit_cast<float>(bits);
  int sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int code = std::isfinite(largest) ? static_cast<int>(std::rint(from[i] * inverse_byte_scale(largest))) : 0;
    to[sizeof(ByteBlockHead) + i] = static_cast<std::byte>(code);
    sum += code;
  }
  const ByteBlockHead head{byte_scale(largest), static_cast<float>(sum)};
  std::memcpy(to, &head, sizeof(head));
}

}  // namespace pliant::matrix
