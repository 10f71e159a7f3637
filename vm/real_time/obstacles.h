#pragma once

#include <span>

#include "vm/core/error.h"
#include "vm/stream/stream.h"

namespace pliant {

// What the runtime knows of a kernel that it provides, or evaluates.
struct KernelHabits {
  bool allocates = false;        // By its sizes.
  bool writes_integers = false;  // Or anything else that is not 4 bytes wide.
  bool reads_only_sizes = false;
};

// The refusal of a stream for real time.
inline Error obstacle(std::string_view reason) {
  return {ErrorCode::unsupported, "the stream cannot be prepared for real time: {}", reason};
}

// Throws such a refusal unless the memory that a call needs has a bound, and follows from what a rehearsal can vary:
// the sizes of its inputs and its state. `habits` has an entry for each of the program's kernels.
void check_for_obstacles(const Stream& stream, std::span<const KernelHabits> habits);

}  // namespace pliant
