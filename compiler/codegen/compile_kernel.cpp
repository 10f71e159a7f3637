#include "compiler/codegen/compile_kernel.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include "compiler/codegen/link_object.h"
#include "compiler/codegen/llvm_target.h"
#include "compiler/codegen/loop_nest.h"
#include "compiler/codegen/loops/translate.h"
#include "vm/core/error.h"

namespace pliant::codegen {
namespace {

void set_attributes(llvm::Function& function) {
  function.setDoesNotThrow();
  function.addFnAttr("no-builtins");
  function.addFnAttr("no-jump-tables", "true");
  function.addFnAttr("probe-stack", "inline-asm");  // A frame of many spills must not step over the guard page.
  add_target_attributes(function);
}

// A kernel is written as it should run, but a loop's kernels pass their values to each other through memory.
// InstCombine stays out: it turns clamps and minima into comparisons and blends.
void optimize(llvm::Module& module, llvm::TargetMachine& machine, bool is_loop) {
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createDeadCodeEliminationPass());
  if (is_loop) {
    passes.add(llvm::createSROAPass());
    passes.add(llvm::createEarlyCSEPass(true));
    passes.add(llvm::createInstSimplifyLegacyPass());
    passes.add(llvm::createCFGSimplificationPass());
    passes.add(llvm::createLICMPass());
  }
  passes.run(module);
}

// Generated code calls nothing, but where SROA splits a copy, it forgets that the copy was to be inline.
void keep_copies_inline(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&instruction);
    if (copy == nullptr) continue;
    copy->setCalledFunction(llvm::Intrinsic::getOrInsertDeclaration(
        function.getParent(), llvm::Intrinsic::memcpy_inline, copy->getFunctionType()->params().take_front(3)));
  }
}

llvm::SmallVector<char, 0> emit_object(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallVector<char, 0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  ensure(!machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile),
         "LLVM can write an object file");
  passes.run(module);
  return object;
}

MachineCode compile_function(Target target, bool is_loop, const std::function<void(const Parameters&)>& body) {
  llvm::TargetMachine& machine = machine_for(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernel", context);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());

  define_kernel(module, body);
  llvm::Function& kernel = *module.begin();
  set_attributes(kernel);
  // The back end would end the process on IR that is not valid.
  ensure(!llvm::verifyFunction(kernel), "a kernel's LLVM IR is valid");

  optimize(module, machine, is_loop);
  keep_copies_inline(kernel);
  llvm::SmallVector<char, 0> object = emit_object(module, machine);
  return {.target = target, .bytes = link_object({object.data(), object.size()})};
}

}  // namespace

MachineCode compile_kernel(const KernelDescription& description, Target target, VectorStyle style) {
  return compile_function(target, false,
                          [&](const Parameters& parameters) { emit_loop_nest(description, parameters, style); });
}

MachineCode compile_loop(const LoopCode& code, Target target, VectorStyle style) {
  return compile_function(target, true, [&](const Parameters& parameters) { translate_loop(code, parameters, style); });
}

}  // namespace pliant::codegen
