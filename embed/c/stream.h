#pragma once

#include "embed/c/context.h"
#include "embed/c/prepared.h"
#include "vm/core/error.h"
#include "vm/stream/stream.h"

struct pliant_stream {
  pliant::Stream stream;
  mutable pliant::Occupancy occupancy{"stream"};
  std::unique_ptr<pliant::c::Prepared> prepared;
};

namespace pliant::c {

inline void expect_same_model(const pliant_context& context, const pliant_stream& handle) {
  if (context.executable != handle.stream.executable())
    throw Error(ErrorCode::usage, "the context and the stream were made from different models");
}

}  // namespace pliant::c
