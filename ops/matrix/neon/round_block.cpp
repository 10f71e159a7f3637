#include <arm_neon.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "ops/matrix/neon/neon.h"

namespace pliant::matrix {

void round_block_neon(const float* from, int64_t count, std::byte* to) {
  uint32x4_t bits = vdupq_n_u32(0);
  for (int64_t i = 0; i < count; i += 4) bits = vmaxq_u32(bits, vreinterpretq_u32_f32(vabsq_f32(vld1q_f32(from + i))));
  const auto largest = std::bit_cast<float>(vmaxvq_u32(bits));
  // A NaN converts to 0, so a block that is not finite has only zeros.
  const float inverse = std::isfinite(largest) ? inverse_byte_scale(largest) : 0;
  const auto rounded = [&](int64_t i) { return vmovn_s32(vcvtnq_s32_f32(vmulq_n_f32(vld1q_f32(from + i), inverse))); };
  int32x4_t sums = vdupq_n_s32(0);
  for (int64_t i = 0; i < count; i += kBlockGranule) {
    const int16x8_t codes = vcombine_s16(rounded(i), rounded(i + 4));
    sums = vpadalq_s16(sums, codes);
    vst1_s8(reinterpret_cast<int8_t*>(to + sizeof(ByteBlockHead) + i), vmovn_s16(codes));
  }
  const ByteBlockHead head{byte_scale(largest), static_cast<float>(vaddvq_s32(sums))};
  std::memcpy(to, &head, sizeof(head));
}

}  // namespace pliant::matrix
