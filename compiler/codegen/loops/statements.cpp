#include "compiler/codegen/loops/statements.h"

#include <llvm/IR/IRBuilder.h>

#include "vm/core/arithmetic.h"

namespace pliant::codegen {
namespace {

constexpr uint64_t kStackAlignment = 64;

Value as_address(llvm::IRBuilderBase& builder, llvm::Value* pointer) {
  return {builder, builder.CreatePtrToInt(pointer, builder.getInt64Ty()), DType::i64};
}

Value binary_intrinsic(llvm::Intrinsic::ID id, Value a, Value b) {
  return {a.builder(), a.builder().CreateBinaryIntrinsic(id, a.get(), b.get()), a.type()};
}

}  // namespace

Label::Label(Value neighbor)
    : builder_(&neighbor.builder()),
      block_(llvm::BasicBlock::Create(builder_->getContext(), "", builder_->GetInsertBlock()->getParent())) {}

void Label::place() const {
  if (builder_->GetInsertBlock()->getTerminator() == nullptr) jump();
  block_->moveAfter(builder_->GetInsertBlock());
  builder_->SetInsertPoint(block_);
}

void Label::jump() const { builder_->CreateBr(block_); }

void Label::jump_if(Value condition, Expect expect) const {
  const Label otherwise(condition);
  builder_->CreateCondBr(condition.get(), block_, otherwise.block_, weights(*builder_, expect));
  otherwise.place();
}

Value stack_bytes(Value neighbor, int64_t count) {
  llvm::BasicBlock& entry = neighbor.builder().GetInsertBlock()->getParent()->getEntryBlock();
  llvm::IRBuilder<> at_entry(&entry, entry.begin());
  llvm::AllocaInst* bytes = at_entry.CreateAlloca(llvm::ArrayType::get(at_entry.getInt8Ty(), count));
  bytes->setAlignment(llvm::Align(std::min(llvm::PowerOf2Ceil(count), kStackAlignment)));
  return {neighbor.builder(), as_address(at_entry, bytes).get(), DType::i64};
}

Value advanced(Value address, Value bytes) {
  return as_address(address.builder(), pointer_to({address, bytes, DType::u8}));
}

void copy_bytes(Value to, Value from, int64_t count) {
  llvm::IRBuilderBase& builder = to.builder();
  builder.CreateMemCpyInline(pointer_to({to, like(to, 0), DType::u8}), {}, pointer_to({from, like(to, 0), DType::u8}),
                             {}, builder.getInt64(count));
}

Value call_host(Value host, size_t offset, int64_t argument, Touches touches) {
  llvm::IRBuilderBase& builder = host.builder();
  const Value function = read({advanced(host, like(host, offset)), like(host, 0), DType::i64});
  llvm::CallInst* call = builder.CreateCall(
      llvm::FunctionType::get(builder.getInt32Ty(), {builder.getInt64Ty(), builder.getInt64Ty()}, false),
      builder.CreateIntToPtr(function.get(), builder.getPtrTy()), {host.get(), builder.getInt64(argument)});
  call->setDoesNotThrow();
  if (touches == Touches::nothing) call->setOnlyAccessesInaccessibleMemory();
  return {builder, call, DType::i32};
}

Value saturating_add(Value a, Value b) { return binary_intrinsic(llvm::Intrinsic::sadd_sat, a, b); }
Value saturating_sub(Value a, Value b) { return binary_intrinsic(llvm::Intrinsic::ssub_sat, a, b); }

Value saturating_mul(Value a, Value b) {
  llvm::IRBuilderBase& builder = a.builder();
  llvm::Value* both = binary_intrinsic(llvm::Intrinsic::smul_with_overflow, a, b).get();
  const Value product(builder, builder.CreateExtractValue(both, 0), DType::i64);
  const Value overflows(builder, builder.CreateExtractValue(both, 1), DType::boolean);
  return select(overflows, select((a ^ b) < 0, like(a, saturating::kMin), saturating::kMax), product);
}

}  // namespace pliant::codegen
