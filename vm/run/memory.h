#pragma once

#include <memory>
#include <optional>

#include "vm/core/tensor.h"
#include "vm/run/recycler.h"

namespace pliant {

// Planned memory, kept from run to run.
struct Block {
  std::shared_ptr<void> memory;
  int64_t capacity = -1;
};

// One context's allocations, held to its limit.
class Memory {
 public:
  // Counts against the limit, for as long as it lives, bytes that something else allocates.
  class Claim {
   public:
    explicit Claim(Memory& memory) : memory_(memory) {}
    Claim(const Claim&) = delete;
    ~Claim() { release(); }

    void check_room(int64_t bytes) const {
      if (memory_.is_limited()) memory_.check_room(bytes);
    }
    void add(int64_t bytes);
    void raise_to(int64_t bytes) {
      if (bytes > bytes_) add(bytes - bytes_);
    }
    void release();

   private:
    Memory& memory_;
    int64_t bytes_ = 0;
  };

  // What an allocation costs beyond its size: alignment, reference counts and malloc's headers. It matters only where a
  // run can have any number of them.
  static constexpr int64_t kOverhead = 256;

  explicit Memory(std::optional<int64_t> limit);

  bool is_limited() const { return held_ != nullptr; }

  void* reserve(Block& block, int64_t bytes) {
    if (bytes > block.capacity) [[unlikely]]
      enlarge(block, bytes);
    return block.memory.get();
  }
  Tensor allocate(DType dtype, std::span<const int64_t> shape);
  Tensor clone(const Tensor& tensor);
  // Makes `tensor` at least `size` long on `axis`, doubling it if the limit allows.
  void grow(Tensor& tensor, size_t axis, int64_t size);
  void release_spare() { recycler_.forget_all(); }
  // Stops counting an output, which is now the caller's.
  static void hand_over(const Tensor& tensor);

 private:
  void check_room(int64_t bytes) const;
  void enlarge(Block& block, int64_t bytes);
  std::shared_ptr<void> allocate(int64_t bytes);
  // Between `needed` and `wanted` units, leaving for others half of what the limit allows beyond the need.
  int64_t affordable(int64_t needed, int64_t wanted, int64_t unit_bytes) const;

  int64_t limit_;
  std::shared_ptr<int64_t> held_;  // Only with a limit.
  Recycler recycler_;              // Only without one.
};

}  // namespace pliant
