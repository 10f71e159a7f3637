#pragma once

#include <gtest/gtest.h>

#include "vm/core/error.h"
#include "vm/program/opcodes.h"
#include "vm/run/context.h"

// Bytecode written by hand, so that these tests need no compiler.
namespace pliant {

// An opcode or a field. A list is written as its length and then its items.
struct Word {
  Word(Opcode opcode) : value(static_cast<uint32_t>(opcode)) {}
  Word(DType dtype) : value(static_cast<uint32_t>(dtype)) {}
  Word(int number) : value(number) {}

  uint32_t value;
};

using Lines = std::vector<std::vector<Word>>;

inline std::vector<uint32_t> words_of(const Lines& lines) {
  std::vector<uint32_t> words;
  for (const auto& line : lines)
    for (const Word word : line) words.push_back(word.value);
  return words;
}

inline std::shared_ptr<const Executable> executable_of(Program program, KernelFunction kernel = nullptr) {
  return std::make_shared<Executable>(std::move(program), [&](std::span<const Kernel> kernels) {
    return BoundKernels{.kernels = std::vector<BoundKernel>(kernels.size(), {.function = kernel})};
  });
}

using Integers = std::vector<int64_t>;

inline Tensor tensor_of(const Integers& elements) { return Tensor::of(DType::i64, {std::ssize(elements)}, elements); }

inline Integers integers_in(const Datum& datum) {
  const std::span<int64_t> elements = std::get<Tensor>(datum).elements<int64_t>();
  return {elements.begin(), elements.end()};
}

// The message of the error that `action` throws, which must have this code.
inline std::string failure_of(ErrorCode code, const std::function<void()>& action) {
  try {
    action();
    return "no failure";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
}

}  // namespace pliant
