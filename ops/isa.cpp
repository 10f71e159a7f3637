#include "ops/isa.h"

#include <xbyak/xbyak_util.h>

#include <algorithm>
#include <cstdlib>

#include "vm/core/error.h"
#include "vm/core/made_once.h"

namespace pliant {
namespace {

// xbyak reports AVX and AVX-512 only where XGETBV shows that the system saves their registers.
Isa detect_isa() {
  using Cpu = Xbyak::util::Cpu;
  const Cpu cpu;
  const auto v2 = Cpu::tSSE3 | Cpu::tSSSE3 | Cpu::tSSE41 | Cpu::tSSE42 | Cpu::tPOPCNT;
  const auto v3 = Cpu::tAVX | Cpu::tAVX2 | Cpu::tFMA | Cpu::tF16C | Cpu::tBMI1 | Cpu::tBMI2 | Cpu::tLZCNT | Cpu::tMOVBE;
  const auto v4 = Cpu::tAVX512F | Cpu::tAVX512BW | Cpu::tAVX512CD | Cpu::tAVX512DQ | Cpu::tAVX512VL;
  if (!cpu.has(v2 | v3)) return Isa::portable;
  return cpu.has(v4) ? Isa::avx512 : Isa::avx2;
}

Isa requested_isa() {
  const char* name = std::getenv("PLIANT_ISA");
  if (name == nullptr || *name == '\0') return Isa::avx512;
  for (const Isa isa : {Isa::portable, Isa::avx2, Isa::avx512}) {
    if (format_as(isa) == name) return isa;
  }
  throw Error(ErrorCode::usage, "PLIANT_ISA must be portable, avx2 or avx512, not \"{}\"", name);
}

}  // namespace

Isa supported_isa() { return made_once<detect_isa>(); }

Isa active_isa() { return std::min(supported_isa(), made_once<requested_isa>()); }

std::string_view format_as(Isa isa) {
  switch (isa) {
    case Isa::portable: return "portable";
    case Isa::avx2: return "avx2";
    case Isa::avx512: return "avx512";
  }
  return "unknown";
}

}  // namespace pliant
