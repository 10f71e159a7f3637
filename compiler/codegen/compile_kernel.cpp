#include "compiler/codegen/compile_kernel.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include <map>
#include <memory>
#include <mutex>

#include "compiler/codegen/link_object.h"
#include "compiler/codegen/loop_nest.h"
#include "vm/core/error.h"

namespace pliant::codegen {
namespace {

std::unique_ptr<llvm::TargetMachine> make_machine(Isa isa) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  llvm::Triple triple("x86_64-unknown-linux-gnu");
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  ensure(target != nullptr, "LLVM has an x86-64 back end");
  llvm::TargetOptions options;
  // An element has the same bits wherever it falls in a loop only if LLVM fuses nothing by itself.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // Without fast-gather, a masked gather on AVX2 becomes a branch for each lane.
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, isa == Isa::avx512 ? "x86-64-v4" : "x86-64-v3", "+fast-gather", options,
                                  llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

// A machine is slow to set up, and serves one thread at a time.
llvm::TargetMachine& machine_for(Isa isa) {
  thread_local std::map<Isa, std::unique_ptr<llvm::TargetMachine>> machines;
  auto& machine = machines[isa];
  if (!machine) machine = make_machine(isa);
  return *machine;
}

void set_attributes(llvm::Function& function) {
  function.setDoesNotThrow();
  function.addFnAttr("no-builtins");
  function.addFnAttr("no-jump-tables", "true");
  function.addFnAttr("probe-stack", "inline-asm");  // A frame of many spills must not step over the guard page.
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
}

llvm::SmallVector<char, 0> emit_object(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallVector<char, 0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createDeadCodeEliminationPass());
  ensure(!machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile),
         "LLVM can write an object file");
  passes.run(module);
  return object;
}

}  // namespace

MachineCode compile_kernel(const KernelDescription& description, Isa isa, VectorStyle style) {
  llvm::TargetMachine& machine = machine_for(isa);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernel", context);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());

  define_kernel(module, [&](const Parameters& parameters) { emit_loop_nest(description, parameters, style); });
  llvm::Function& kernel = *module.begin();
  set_attributes(kernel);
  // The back end would end the process on IR that is not valid.
  ensure(!llvm::verifyFunction(kernel), "a kernel's LLVM IR is valid");

  llvm::SmallVector<char, 0> object = emit_object(module, machine);
  return {.isa = isa, .bytes = link_object({object.data(), object.size()})};
}

}  // namespace pliant::codegen
