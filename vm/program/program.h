#pragma once

#include <map>
#include <string>
#include <vector>

#include "vm/core/tensor.h"
#include "vm/program/kernel.h"
#include "vm/program/signature.h"

namespace pliant {

// For state that only grows. If the optional input `buffer` is given, the state is its start along `axis`, and the
// pair's own input tells only the shape. The model appends to the buffer in place, or to a larger copy, and gives that
// as the pair's output, with the part that is now filled in the output `length`.
struct CachePorts {
  uint32_t axis = 0;
  uint32_t buffer = 0;
  uint32_t length = 0;
};

// In a stream, this output of one call is this input of the next.
struct StatePair {
  uint32_t output = 0;
  uint32_t input = 0;
  std::optional<CachePorts> cache;
};

// How the ports of a model that was compiled with `stateful` run over time.
struct Timing {
  std::vector<int32_t> input_axes;  // The time axis, or -1. A state has one only if it keeps the whole past.
  std::vector<int32_t> output_axes;
  int64_t delay = 0;            // After this many more input frames, all that the frames so far lead to has come out.
  std::optional<uint32_t> end;  // A bool input that says that the signal ends with this chunk, if that matters.
};

// Tells one model's weights from another's, so that a saved state is refused by the wrong one.
struct WeightsMark {
  uint64_t basis = 0;  // Only marks of one basis can be compared. 0 is the source model's weights, as they were read.
  uint64_t digest = 0;

  friend bool operator==(const WeightsMark&, const WeightsMark&) = default;
};

// A frame's registers start with `integers`, then the addresses of the constants that `addresses` lists; bytecode
// cannot write those. Its objects start with the inputs.
struct Function {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<int64_t> integers;
  std::vector<uint32_t> addresses;
  uint32_t register_count = 0;
  uint32_t object_count = 0;
  uint32_t block_count = 0;  // Blocks of planned memory; see `reserve` in vm/program/opcodes.h.
  std::vector<uint32_t> code;
  std::string exported_as;        // Empty if it is private.
  uint32_t string_table = 0;      // What its handles refer to: 0 for Program::strings, n for linked_strings[n - 1].
  std::string memory;             // For people: the bytes in its blocks, as a formula. Empty if that is too long.
  std::vector<StatePair> states;  // What was named or exposed when it was compiled.
  std::optional<WeightsMark> weights_mark;  // Of the model that it was compiled from.
  std::optional<Timing> timing;
};

// A function that the program calls, and that a library or the host provides.
struct Import {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  uint32_t attribute_count = 0;      // The last inputs are attributes, which go by name.
  std::optional<uint32_t> function;  // Once it is linked.

  size_t operand_count() const { return inputs.size() - attribute_count; }
};

// Ties an instruction to the source model.
struct Site {
  std::vector<uint32_t> sources;  // In Program::sources. A kernel's check number n belongs to sources[n].
  std::string message;            // For `check`: each "{}" stands for one of its values.
};

// All that an executable file holds, as plain data.
struct Program {
  std::vector<Function> functions;  // The first is the model.
  std::vector<Kernel> kernels;
  std::vector<Tensor> constants;  // Never of strings: those are i64 handles into `strings`.
  std::vector<std::string> strings;
  std::vector<Site> sites;
  std::vector<std::string> sources;  // Such as: node "encoder/add_1" (Add)
  std::map<std::string, std::string> metadata;
  std::vector<Import> imports;
  // The `strings` of each library. Constants may depend on the order of handles, so those cannot be renumbered.
  std::vector<std::vector<std::string>> linked_strings;
};

}  // namespace pliant
