#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace pliant {

// Memory that is taken from malloc ahead of time, in powers of two. A new stock measures what is asked of it, and
// `settle` then lays in enough for the same requests, or for any smaller ones.
//
// A piece of memory belongs to no stock. It goes to the one that is named when it is released, or to the heap, so it
// may outlive the stock that gave it, and pass to any thread. A stock itself serves one thread at a time.
class MemoryStock {
 public:
  MemoryStock() = default;
  MemoryStock(const MemoryStock&) = delete;
  MemoryStock& operator=(const MemoryStock&) = delete;
  ~MemoryStock();

  // As malloc and free. Without a `stock`, they use the heap.
  static void* allocate(size_t bytes, MemoryStock* stock) noexcept;
  static void release(void* memory, MemoryStock* stock) noexcept;

  // Throws a limit error if there is not enough memory.
  void settle();
  // Makes up for the pieces that have left since then, and frees those that have joined. False if memory ran out.
  bool refill() noexcept;

  bool is_settled() const { return is_settled_; }
  int64_t requested_bytes() const { return requested_bytes_; }  // The sum of all requests while it measured.
  // The requests that have gone to malloc since. Any thread may ask.
  int64_t shortfalls() const { return shortfalls_.load(std::memory_order_relaxed); }

 private:
  struct Piece;
  // The pieces of one size.
  struct Shelf {
    Piece* first = nullptr;
    int64_t in_use = 0;  // Kept only while it measures.
    int64_t wanted = 0;  // The most pieces of this size or a larger one that were in use at one time.
  };
  static constexpr int kShelves = 56;

  static Piece* new_piece(size_t bytes);
  Piece* take(size_t bytes);
  Piece* take_and_measure(size_t bytes);
  Piece* pop(int shelf);
  void push(Piece* piece);

  std::array<Shelf, kShelves> shelves_;  // By the logarithm of their size.
  bool is_settled_ = false;
  int64_t requested_bytes_ = 0;
  std::atomic<int64_t> shortfalls_ = 0;
};

}  // namespace pliant
