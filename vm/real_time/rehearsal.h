#pragma once

#include <span>

#include "vm/run/memory_stock.h"
#include "vm/stream/stream.h"

namespace pliant {

// How a stream's calls will be made.
class Stage {
 public:
  // False if some output had no elements.
  virtual bool run(Stream& stream, std::span<const Datum> inputs) = 0;
  virtual void flush(const Stream& stream) = 0;  // Flushes a fork of it.
  // Makes the next call ask anew for all the memory that it needs.
  virtual void release_memory() = 0;

 protected:
  ~Stage() = default;
};

// Takes forks of `stream` through the calls that need the most memory, so that `stock`, which must be serving this
// thread, measures them. Throws what a run on `longest` throws, and an obstacle if the need does not stop growing.
void rehearse(const Stream& stream, std::span<const Datum> longest, Stage& stage, const MemoryStock& stock);

}  // namespace pliant
