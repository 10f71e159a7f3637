#include "vm/platform/x64_features.h"

#include <xbyak/xbyak_util.h>

namespace pliant::x64 {

// An extension counts only if the system saves its registers. xbyak sees to that for AVX and AVX-512F, which the
// others of their width therefore name.
Target detect() {
  using Cpu = Xbyak::util::Cpu;
  const Cpu cpu;
  Target target{Architecture::x86_64};
  const auto add = [&](Feature feature, const Cpu::Type& needed) {
    if (cpu.has(needed)) target.features |= feature;
  };
  add(sse4, Cpu::tSSE3 | Cpu::tSSSE3 | Cpu::tSSE41 | Cpu::tSSE42 | Cpu::tPOPCNT);
  add(bmi, Cpu::tBMI1 | Cpu::tBMI2 | Cpu::tLZCNT | Cpu::tMOVBE);
  add(avx2, Cpu::tAVX | Cpu::tAVX2);
  add(fma, Cpu::tAVX | Cpu::tFMA);
  add(f16c, Cpu::tAVX | Cpu::tF16C);
  add(avx_vnni, Cpu::tAVX | Cpu::tAVX_VNNI);
  add(avx_vnni_int8, Cpu::tAVX | Cpu::tAVX_VNNI_INT8);
  add(avx512, Cpu::tAVX512F | Cpu::tAVX512BW | Cpu::tAVX512CD | Cpu::tAVX512DQ | Cpu::tAVX512VL);
  add(avx512_vnni, Cpu::tAVX512F | Cpu::tAVX512_VNNI);
  add(avx512_bf16, Cpu::tAVX512F | Cpu::tAVX512_BF16);
  add(avx512_fp16, Cpu::tAVX512F | Cpu::tAVX512_FP16);

  constexpr uint64_t kTileState = 3U << 17;  // In XCR0.
  if (cpu.has(Cpu::tOSXSAVE) && (Cpu::getXfeature() & kTileState) == kTileState) {
    add(amx_int8, Cpu::tAMX_TILE | Cpu::tAMX_INT8);
    add(amx_bf16, Cpu::tAMX_TILE | Cpu::tAMX_BF16);
  }
  return target;
}

}  // namespace pliant::x64
