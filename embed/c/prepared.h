#pragma once

#include "embed/c/context.h"
#include "vm/run/thread_state.h"
#include "vm/stream/stream.h"

namespace pliant::c {

// All that a stream needs to run in real time.
struct Prepared {
  // Throws unless the promise of pliant_stream_prepare can be kept for these inputs.
  Prepared(const Stream& stream, std::span<const DLTensor> longest);

  RealTimeState state;
  pliant_context context;  // It has no threads and no limits, so its runs wait for nothing and read no clock.
};

}  // namespace pliant::c
