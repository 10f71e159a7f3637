#include "compiler/codegen/llvm_target.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/IR/Function.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <memory>
#include <mutex>

#include "compiler/codegen/vector_style.h"
#include "vm/core/error.h"
#include "vm/platform/aarch64_features.h"
#include "vm/platform/x64_features.h"

namespace pliant::codegen {
namespace {

struct MachineName {
  const char *triple, *cpu, *features;
  llvm::CodeModel::Model model;
};

MachineName name_of(Target target) {
  // In the tiny model, code finds its constants by their distance and not by their page, so it may lie anywhere.
  if (target.runs(aarch64::kNeon)) return {"aarch64-unknown-linux-gnu", "generic", "+neon", llvm::CodeModel::Tiny};
  ensure(target.runs(x64::kAvx2), "code is made only for the shipped targets");
  // Without fast-gather, a masked gather on AVX2 becomes a branch for each lane.
  return {"x86_64-unknown-linux-gnu", target.runs(x64::kAvx512) ? "x86-64-v4" : "x86-64-v3", "+fast-gather",
          llvm::CodeModel::Small};
}

std::unique_ptr<llvm::TargetMachine> make_machine(Target target) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
  const MachineName name = name_of(target);
  const llvm::Triple triple(name.triple);
  std::string problem;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(triple, problem);
  ensure(back_end != nullptr, "LLVM has a back end for each shipped target");
  llvm::TargetOptions options;
  // An element has the same bits wherever it falls in a loop only if LLVM fuses nothing by itself.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(back_end->createTargetMachine(
      triple, name.cpu, name.features, options, llvm::Reloc::PIC_, name.model, llvm::CodeGenOptLevel::Less));
}

}  // namespace

// Two of NEON's 32 registers act as one of AVX2's 16, which keeps its several pipes busy, and its sums in the same
// order.
VectorStyle style_for(Target target) {
  if (target.runs(aarch64::kNeon)) return {8, Masks::none};
  return target.runs(x64::kAvx512) ? VectorStyle{16, Masks::all} : VectorStyle{8, Masks::wide_loads};
}

// A machine is slow to set up, and serves one thread at a time.
llvm::TargetMachine& machine_for(Target target) {
  thread_local std::map<Target, std::unique_ptr<llvm::TargetMachine>> machines;
  auto& machine = machines[target];
  if (!machine) machine = make_machine(target);
  return *machine;
}

void add_target_attributes(llvm::Function& function) {
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
}

// The two architectures' types of relocation have different numbers.
void apply_relocation(uint32_t type, uint8_t* place, int64_t distance) {
  namespace endian = llvm::support::endian;
  const auto bits = static_cast<uint32_t>(distance);
  if (type == llvm::ELF::R_X86_64_PC32) return endian::write32le(place, bits);
  ensure((type == llvm::ELF::R_AARCH64_LD_PREL_LO19 || type == llvm::ELF::R_AARCH64_ADR_PREL_LO21) &&
             llvm::isInt<21>(distance),
         "generated code has only relative addresses, within reach");
  // The distance of a load is a multiple of 4, so it leaves the two bits alone that only an address has.
  endian::write32le(place, endian::read32le(place) | (bits >> 2 & 0x7ffff) << 5 | (bits & 3) << 29);
}

}  // namespace pliant::codegen
