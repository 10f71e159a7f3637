#include <immintrin.h>

#include <cmath>
#include <cstring>

#include "ops/matrix/x64/backend.h"

namespace pliant::matrix {
namespace {

// Combines all eight lanes, in each of them.
template <typename Combine>
[[gnu::target("avx2")]] __m256i across_lanes(__m256i x, Combine combine) {
  x = combine(x, _mm256_permute2x128_si256(x, x, 1));
  x = combine(x, _mm256_shuffle_epi32(x, _MM_SHUFFLE(1, 0, 3, 2)));
  return combine(x, _mm256_shuffle_epi32(x, _MM_SHUFFLE(2, 3, 0, 1)));
}

struct Larger {
  [[gnu::target("avx2")]] __m256i operator()(__m256i a, __m256i b) const { return _mm256_max_epi32(a, b); }
};
struct Added {
  [[gnu::target("avx2")]] __m256i operator()(__m256i a, __m256i b) const { return _mm256_add_epi32(a, b); }
};

[[gnu::target("avx2")]] void round_block(const float* from, int64_t count, std::byte* to) {
  const __m256i magnitude = _mm256_set1_epi32(INT32_MAX);
  __m256i bits = _mm256_setzero_si256(), sums = bits;
  for (int64_t i = 0; i < count; i += kBlockGranule)
    bits = _mm256_max_epi32(bits, _mm256_and_si256(magnitude, _mm256_castps_si256(_mm256_loadu_ps(from + i))));
  const float largest = _mm256_cvtss_f32(_mm256_castsi256_ps(across_lanes(bits, Larger())));
  const __m256 inverse = _mm256_set1_ps(inverse_byte_scale(largest));
  const __m256i kept = _mm256_set1_epi32(std::isfinite(largest) ? -1 : 0);
  for (int64_t i = 0; i < count; i += kBlockGranule) {
    const __m256i codes = _mm256_and_si256(kept, _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(from + i), inverse)));
    sums = _mm256_add_epi32(sums, codes);
    const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(codes), _mm256_extracti128_si256(codes, 1));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to + sizeof(ByteBlockHead) + i), _mm_packs_epi16(shorts, shorts));
  }
  const ByteBlockHead head{byte_scale(largest), static_cast<float>(_mm256_cvtsi256_si32(across_lanes(sums, Added())))};
  std::memcpy(to, &head, sizeof(head));
}

}  // namespace

void round_block_avx2(const float* from, int64_t count, std::byte* to) { round_block(from, count, to); }

}  // namespace pliant::matrix
