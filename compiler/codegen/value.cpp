#include "compiler/codegen/value.h"

#include <llvm/IR/IRBuilder.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "vm/core/error.h"

namespace pliant::codegen {
namespace {

using llvm::CmpInst;
using llvm::Instruction;

template <typename... Operands>
std::array<Value, sizeof...(Operands)> matched(const Operands&... operands) {
  Value widest;
  for (const Value* value : {std::get_if<Value>(&operands.content)...})
    if (value && (!widest || value->lanes() > widest.lanes())) widest = *value;
  ensure(static_cast<bool>(widest), "an instruction has an operand that is no literal");
  return {like(widest, operands)...};
}

template <typename T>
T by_family(DType type, T for_float, T for_signed, T for_unsigned) {
  return is_float(type) ? for_float : is_signed(type) ? for_signed : for_unsigned;
}

Value binary(const Operand& left, const Operand& right, Instruction::BinaryOps for_float,
             Instruction::BinaryOps for_signed, Instruction::BinaryOps for_unsigned) {
  auto [a, b] = matched(left, right);
  auto opcode = by_family(a.type(), for_float, for_signed, for_unsigned);
  return {a.builder(), a.builder().CreateBinOp(opcode, a.get(), b.get()), a.type()};
}

Value bitwise(const Operand& a, const Operand& b, Instruction::BinaryOps opcode) {
  return binary(a, b, opcode, opcode, opcode);
}

Value compare(const Operand& left, const Operand& right, CmpInst::Predicate for_float, CmpInst::Predicate for_signed,
              CmpInst::Predicate for_unsigned) {
  auto [a, b] = matched(left, right);
  auto predicate = by_family(a.type(), for_float, for_signed, for_unsigned);
  return {a.builder(), a.builder().CreateCmp(predicate, a.get(), b.get()), DType::boolean};
}

template <typename... Rest>
Value intrinsic(llvm::Intrinsic::ID id, Value a, Rest... rest) {
  return {a.builder(), a.builder().CreateIntrinsic(id, {a.get()->getType()}, {a.get(), rest.get()...}), a.type()};
}

llvm::Value* as_vector(Value a) { return a.lanes() > 1 ? a.get() : a.builder().CreateVectorSplat(1, a.get()); }

}  // namespace

int Value::lanes() const {
  auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value_->getType());
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

bool Value::is_constant() const { return llvm::isa<llvm::Constant>(value_); }

std::optional<int64_t> Value::known_integer() const {
  auto* constant = llvm::dyn_cast<llvm::Constant>(value_);
  if (constant && lanes() > 1) constant = constant->getSplatValue();
  auto* integer = llvm::dyn_cast_or_null<llvm::ConstantInt>(constant);
  if (!integer) return std::nullopt;
  return is_signed(type_) ? integer->getSExtValue() : static_cast<int64_t>(integer->getZExtValue());
}

llvm::Type* llvm_type(llvm::IRBuilderBase& builder, DType type, int lanes) {
  llvm::Type* element = builder.getIntNTy(type == DType::boolean ? 1 : info(type).bits);
  if (is_float(type)) element = type == DType::f32 ? builder.getFloatTy() : builder.getDoubleTy();
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

Value like(Value model, Operand operand) {
  if (auto* value = std::get_if<Value>(&operand.content)) {
    ensure(value->type() == model.type(), "the operands of an instruction have one type");
    return splat(*value, model.lanes());
  }
  llvm::Type* type = model.get()->getType();
  auto* integer = std::get_if<int64_t>(&operand.content);
  if (is_float(model.type())) {
    double number = integer ? static_cast<double>(*integer) : std::get<double>(operand.content);
    return {model.builder(), llvm::ConstantFP::get(type, number), model.type()};
  }
  ensure(integer != nullptr, "an integer's literal is an integer");
  llvm::APInt bits = llvm::APInt(64, static_cast<uint64_t>(*integer)).trunc(type->getScalarSizeInBits());
  return {model.builder(), llvm::ConstantInt::get(type, bits), model.type()};
}

Value operator+(Operand a, Operand b) { return binary(a, b, Instruction::FAdd, Instruction::Add, Instruction::Add); }
Value operator-(Operand a, Operand b) { return binary(a, b, Instruction::FSub, Instruction::Sub, Instruction::Sub); }
Value operator*(Operand a, Operand b) { return binary(a, b, Instruction::FMul, Instruction::Mul, Instruction::Mul); }
Value operator/(Operand a, Operand b) { return binary(a, b, Instruction::FDiv, Instruction::SDiv, Instruction::UDiv); }
Value operator&(Operand a, Operand b) { return bitwise(a, b, Instruction::And); }
Value operator|(Operand a, Operand b) { return bitwise(a, b, Instruction::Or); }
Value operator^(Operand a, Operand b) { return bitwise(a, b, Instruction::Xor); }
Value operator<<(Operand a, Operand b) { return bitwise(a, b, Instruction::Shl); }
Value operator>>(Operand a, Operand b) { return binary(a, b, Instruction::AShr, Instruction::AShr, Instruction::LShr); }
Value operator~(Value a) { return a ^ -1; }

Value operator-(Value a) {
  return is_float(a.type()) ? Value(a.builder(), a.builder().CreateFNeg(a.get()), a.type()) : 0 - a;
}

Value operator==(Operand a, Operand b) { return compare(a, b, CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ); }
Value operator!=(Operand a, Operand b) { return compare(a, b, CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE); }
Value operator<(Operand a, Operand b) { return compare(a, b, CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT); }
Value operator<=(Operand a, Operand b) {
  return compare(a, b, CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE);
}

Value select(Value condition, Operand if_true, Operand if_false) {
  auto [a, b] = matched(if_true, if_false);
  if (auto known = condition.known_integer()) return splat(*known ? a : b, condition.lanes());
  a = splat(a, condition.lanes());
  b = splat(b, condition.lanes());
  return {a.builder(), a.builder().CreateSelect(condition.get(), a.get(), b.get()), a.type()};
}

Value fma(Operand a, Operand b, Operand c) {
  auto [x, y, z] = matched(a, b, c);
  return intrinsic(llvm::Intrinsic::fma, x, y, z);
}

Value abs(Value a) { return is_float(a.type()) ? intrinsic(llvm::Intrinsic::fabs, a) : select(a < 0, -a, a); }
Value sqrt(Value a) { return intrinsic(llvm::Intrinsic::sqrt, a); }
Value floor(Value a) { return intrinsic(llvm::Intrinsic::floor, a); }
Value ceil(Value a) { return intrinsic(llvm::Intrinsic::ceil, a); }
Value round_to_even(Value a) { return intrinsic(llvm::Intrinsic::roundeven, a); }

Value copysign(Value magnitude, Value sign) {
  auto [a, b] = matched(Operand(magnitude), Operand(sign));
  return intrinsic(llvm::Intrinsic::copysign, a, b);
}

Value convert(Value a, DType type) {
  if (a.type() == type) return a;
  if (type == DType::boolean) return a != 0;
  llvm::Type* target = llvm_type(a.builder(), type, a.lanes());
  auto opcode = llvm::CastInst::getCastOpcode(a.get(), is_signed(a.type()), target, is_signed(type));
  return {a.builder(), a.builder().CreateCast(opcode, a.get(), target), type};
}

Value bitcast(Value a, DType type) {
  return {a.builder(), a.builder().CreateBitCast(a.get(), llvm_type(a.builder(), type, a.lanes())), type};
}

Value extend_half(Value bits) {
  llvm::IRBuilderBase& builder = bits.builder();
  llvm::Value* half = builder.CreateBitCast(bits.get(), bits.get()->getType()->getWithNewType(builder.getHalfTy()));
  return {builder, builder.CreateFPExt(half, llvm_type(builder, DType::f32, bits.lanes())), DType::f32};
}

Value round_to_half(Value a) {
  llvm::IRBuilderBase& builder = a.builder();
  llvm::Value* half = builder.CreateFPTrunc(a.get(), a.get()->getType()->getWithNewType(builder.getHalfTy()));
  return {builder, builder.CreateBitCast(half, llvm_type(builder, DType::u16, a.lanes())), DType::u16};
}

Value splat(Value a, int lanes) {
  if (lanes == 1 || a.lanes() == lanes) return a;
  ensure(a.lanes() == 1, "the vectors of an instruction have one width");
  return {a.builder(), a.builder().CreateVectorSplat(lanes, a.get()), a.type()};
}

Value lane_of(Value vector, Operand lane) {
  Value position = like({vector.builder(), vector.builder().getInt64(0), DType::i64}, lane);
  return {vector.builder(), vector.builder().CreateExtractElement(vector.get(), position.get()), vector.type()};
}

Value with_lane(Value vector, int lane, Value scalar) {
  return {vector.builder(), vector.builder().CreateInsertElement(vector.get(), scalar.get(), lane), vector.type()};
}

Value pick_lanes(Value a, Value b, std::span<const int> lanes) {
  llvm::ArrayRef<int> mask(lanes.data(), lanes.size());
  llvm::Value* first = as_vector(a);
  Value chosen(a.builder(), a.builder().CreateShuffleVector(first, as_vector(b), mask), a.type());
  return lanes.size() == 1 ? lane_of(chosen, 0) : chosen;
}

Value slice(Value a, int first, int count) {
  if (first == 0 && count == a.lanes()) return a;
  std::vector<int> lanes(count);
  for (int i = 0; i < count; ++i) lanes[i] = first + i < 0 ? a.lanes() : std::min(first + i, a.lanes());
  return pick_lanes(a, like(a, 0), lanes);
}

Value concatenate(Value a, Value b) {
  int width = std::max(a.lanes(), b.lanes());
  std::vector<int> lanes(a.lanes() + b.lanes());
  std::iota(lanes.begin(), lanes.begin() + a.lanes(), 0);
  std::iota(lanes.begin() + a.lanes(), lanes.end(), width);
  Value first = slice(a, 0, width);
  return pick_lanes(first, slice(b, 0, width), lanes);
}

Value any_lane(Value condition) {
  if (condition.lanes() == 1) return condition;
  llvm::IRBuilderBase& builder = condition.builder();
  llvm::Value* bits = builder.CreateBitCast(condition.get(), builder.getIntNTy(condition.lanes()));
  return {builder, builder.CreateIsNotNull(bits), DType::boolean};
}

}  // namespace pliant::codegen
