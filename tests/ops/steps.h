#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "vm/program/kernel_description.h"

namespace pliant {

template <typename T>
constexpr DType dtype_for() {
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? DType::i8 : DType::u8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? DType::i16 : DType::u16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? DType::i32 : DType::u32;
  return std::is_signed_v<T> ? DType::i64 : DType::u64;
}

// Writes a description step by step. Each method gives the new step's number.
struct Steps : KernelDescription {
  uint32_t add(Operation operation, DType type, std::initializer_list<uint32_t> operands = {}, int64_t immediate = 0) {
    Step step{.operation = operation, .type = type, .immediate = immediate};
    std::ranges::copy(operands, step.operands);
    steps.push_back(step);
    return steps.size() - 1;
  }

  template <typename T>
  uint32_t constant(T value) {
    int64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(value));
    return add(Operation::constant, dtype_for<T>(), {}, bits);
  }

  uint32_t integer(int64_t value) { return constant(value); }
  uint32_t argument(int64_t number) { return add(Operation::argument, DType::i64, {}, number); }
  uint32_t loop(uint32_t extent, int64_t kind = 0) { return add(Operation::loop, DType::i64, {extent}, kind); }
  uint32_t range_loop(int64_t kind = 0) { return add(Operation::range_loop, DType::i64, {}, kind); }
  uint32_t end_loop() { return add(Operation::end_loop, DType::i64); }

  // A step with the type of its last operand.
  uint32_t operator()(Operation operation, std::initializer_list<uint32_t> operands) {
    return add(operation, steps[operands.end()[-1]].type, operands);
  }

  uint32_t load(DType type, int64_t array, uint32_t index) {
    return add(Operation::load, type, {argument(array), index});
  }
  uint32_t store(int64_t array, uint32_t index, uint32_t value) {
    return (*this)(Operation::store, {argument(array), index, value});
  }
};

}  // namespace pliant
