#include "compiler/codegen/llvm_target.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/IR/Function.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <memory>
#include <mutex>

#include "compiler/codegen/vector_style.h"
#include "vm/core/error.h"
#include "vm/platform/x64_features.h"

namespace pliant::codegen {
namespace {

std::unique_ptr<llvm::TargetMachine> make_machine(Target target) {
  ensure(target.runs(x64::kAvx2), "code is made only for the shipped targets");
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  llvm::Triple triple("x86_64-unknown-linux-gnu");
  std::string problem;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(triple, problem);
  ensure(back_end != nullptr, "LLVM has an x86-64 back end");
  llvm::TargetOptions options;
  // An element has the same bits wherever it falls in a loop only if LLVM fuses nothing by itself.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // Without fast-gather, a masked gather on AVX2 becomes a branch for each lane.
  return std::unique_ptr<llvm::TargetMachine>(
      back_end->createTargetMachine(triple, target.runs(x64::kAvx512) ? "x86-64-v4" : "x86-64-v3", "+fast-gather",
                                    options, llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

}  // namespace

VectorStyle style_for(Target target) {
  return target.runs(x64::kAvx512) ? VectorStyle{16, true} : VectorStyle{8, false};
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

void apply_relocation(uint32_t type, uint8_t* place, int64_t distance) {
  ensure(type == llvm::ELF::R_X86_64_PC32, "generated code has only relative addresses");
  llvm::support::endian::write32le(place, static_cast<uint32_t>(distance));
}

}  // namespace pliant::codegen
