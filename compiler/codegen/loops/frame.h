#pragma once

#include "compiler/codegen/loops/loop_code.h"
#include "compiler/codegen/loops/statements.h"

namespace pliant::codegen {

// The registers and the locals of the interpreter's frame, as a loop's machine code holds them.
class LoopFrame {
 public:
  // Emits the code that fetches what the loop needs from before it. `slots` is the address of the frame's registers.
  LoopFrame(const LoopCode& code, Value slots);

  Value get(uint32_t number) const;
  void set(uint32_t number, Value value);
  // Emits an instruction that only computes a register from others, and says whether it was one.
  bool compute(const Instruction& instruction);

  // These surround an instruction that the interpreter runs.
  void hand_over_operands(const Instruction& instruction) const;
  Value result_in(uint32_t number) const { return read(slot(number)); }
  // Writes back what the code after the loop needs, or what the loop itself does if it is to go on later.
  void leave(bool comes_back = false) const;

 private:
  struct Local {
    Value own, home;
    int64_t bytes;
  };

  Place slot(uint32_t number) const { return {slots_, like(slots_, number), DType::i64}; }
  Value held(uint32_t number) const;
  bool is_repeatable(const Instruction& definition) const;
  void fetch(uint32_t number, int depth);
  void declare(const Instruction& local);
  Value sum(uint32_t result, uint32_t a, Value b) const;
  std::optional<Value> result_of(const Instruction& instruction) const;

  const LoopCode& code_;
  Value slots_;
  std::map<uint32_t, Value> values_;  // For an address in a private local, the offset from its start.
  std::map<uint32_t, Variable> variables_;
  std::map<uint32_t, Local> locals_;  // The private ones.
};

}  // namespace pliant::codegen
