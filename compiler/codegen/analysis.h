#pragma once

#include <cstdint>
#include <vector>

#include "vm/program/kernel_description.h"

namespace pliant::codegen {

// What must be known of a step before it is emitted.
struct StepFacts {
  bool differs_by_lane = false;  // For a reduction, whether its partial results do.
  bool fused = false;            // A float product that is rounded only once, together with the sum that uses it.

  // For a load, with the loads in its loop that are a fixed few elements from it: the one at the lowest place, how far
  // this one is after that, and how far the last is.
  struct Neighbours {
    uint32_t lowest = 0;
    int own = 0, last = 0;
  } neighbours;

  // For a step that opens a loop.
  uint32_t end = 0;  // Its end_loop.
  bool has_inner_loop = false;
  std::vector<uint32_t> reductions;  // Its own, without those of inner loops.
};

std::vector<StepFacts> analyze(const KernelDescription& description);

// How many vectors of iterations a vector loop should run side by side. A short body that feeds a reduction would
// otherwise wait for the sum before it.
int interleave_factor(const KernelDescription& description, const std::vector<StepFacts>& facts, uint32_t loop);

// Roughly how many vector instructions a loop would be if it were unrolled with all its inner loops. It is huge unless
// their extents are constants.
int64_t unrolled_size(const KernelDescription& description, const std::vector<StepFacts>& facts, uint32_t loop,
                      int lanes);

}  // namespace pliant::codegen
