#pragma once

#include "compiler/codegen/function.h"

namespace llvm {
class BasicBlock;
}

// What translating bytecode needs beyond what kernels do. `neighbor` is any value of the function being built.
namespace pliant::codegen {

class Label {
 public:
  explicit Label(Value neighbor);

  void place() const;  // The code before it falls through.
  void jump() const;
  void jump_if(Value condition, Expect expect = Expect::either) const;

 private:
  llvm::IRBuilderBase* builder_;
  llvm::BasicBlock* block_;
};

// The address of bytes in the function's frame. LLVM keeps them in registers if it knows the place of every access.
Value stack_bytes(Value neighbor, int64_t count);
Value advanced(Value address, Value bytes);
void copy_bytes(Value to, Value from, int64_t count);

// An i64 that may be assigned.
class Variable {
 public:
  explicit Variable(Value first) : place_{stack_bytes(first, sizeof(int64_t)), like(first, 0), DType::i64} {
    set(first);
  }

  Value get() const { return read(place_); }
  void set(Value value) const { write(place_, value); }

 private:
  Place place_;
};

// Calls the function at `offset` in a LoopHost.
enum class Touches : uint8_t { memory, nothing };
Value call_host(Value host, size_t offset, int64_t argument, Touches touches);

Value saturating_add(Value a, Value b);
Value saturating_sub(Value a, Value b);
Value saturating_mul(Value a, Value b);

}  // namespace pliant::codegen
