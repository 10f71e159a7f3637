#pragma once

#include <functional>
#include <vector>

#include "compiler/codegen/value.h"

namespace llvm {
class MDNode;
class Module;
}  // namespace llvm

namespace pliant::codegen {

using Values = std::vector<Value>;

// One call of a kernel, as part of a loop's code.
struct Inlined {
  Values arguments;
  std::function<void(Value condition)> fail_if;
};

// The parameters of a KernelFunction. An inlined kernel has only its range.
struct Parameters {
  Value arguments;  // An address: like every other, an i64.
  Value begin;
  Value end;
  Value state;  // An address.
  Value stop;   // An address.
  const Inlined* inlined = nullptr;
};

// Adds a KernelFunction to `module`, which runs what `body` emits and then returns 0.
void define_kernel(llvm::Module& module, const std::function<void(const Parameters&)>& body);

// Control flow. Conditions are scalars, and an arm that a constant rules out is not emitted.

enum class Expect : uint8_t { either, mostly, rarely };
llvm::MDNode* weights(llvm::IRBuilderBase& builder, Expect expect);

Values branch_values(Value condition, const std::function<Values()>& if_true, const std::function<Values()>& if_false,
                     Expect expect = Expect::either);
Value branch(Value condition, const std::function<Value()>& if_true, const std::function<Value()>& if_false,
             Expect expect = Expect::either);
void when(
    Value condition, const std::function<void()>& if_true, const std::function<void()>& if_false = [] {},
    Expect expect = Expect::either);
// For floats. Of scalars it is a branch, so that what follows does not wait for the condition.
Value select_rarely(Value condition, Value if_true, Value if_false);
void return_if(Value condition, int32_t status);
void return_if_stopped(const Parameters& parameters);

// for (index = begin; index < end; index += step) carried = body(index, carried), where `step` divides end - begin.
Values loop(Value begin, Value end, int64_t step, Values carried,
            const std::function<Values(Value index, Values carried)>& body);
// The same, or else the body once for each index, which needs constant bounds.
enum class Unroll : uint8_t { no, yes };
Values repeat(Value begin, Value end, int64_t step, Values carried, Unroll unroll,
              const std::function<Values(Value index, Values carried)>& body);

// Memory.

// Element `index` of the array of `type` at `address`. With a vector of indices, one place for each lane.
struct Place {
  Value address;
  Value index;
  DType type;

  Place after(Operand elements) const { return {address, index + elements, type}; }
};

llvm::Value* pointer_to(const Place& place);
Value read_argument(const Parameters& parameters, int64_t slot);
Value read(const Place& first, int lanes = 1);
void write(const Place& first, Value value);

// These touch only the lanes of `mask`, in lane order, and read 0 for the others. They take consecutive elements
// from one place, and gather or scatter with many.
Value read_masked(const Place& place, Value mask);
void write_masked(const Place& place, Value value, Value mask);

// Each lane's f64 from a table that is stored with the code. `index` is an i64 within it.
Value look_up(std::span<const double> table, Value index);

// The vector 0, 1, 2, ... in the function that `neighbor` belongs to.
Value lane_numbers(Value neighbor, DType type, int lanes);
// A constant whose bits are the low bits of `bits`, likewise.
Value constant(Value neighbor, DType type, int64_t bits, int lanes = 1);

}  // namespace pliant::codegen
