#include "vm/run/memory_stock.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr int kLowestShelf = 5;
// A later call may need a frame more than any that was measured, which can double a small tensor.
constexpr size_t kLargestDoubled = 256 << 10;

int shelf_for(size_t bytes) { return std::max(static_cast<int>(std::bit_width(bytes - 1)), kLowestShelf); }

}  // namespace

// What comes before the memory that is given out. Sizes include it.
struct alignas(std::max_align_t) MemoryStock::Piece {
  Piece* next;
  int shelf;
};

MemoryStock::~MemoryStock() {
  for (int shelf = 0; shelf < kShelves; ++shelf)
    while (Piece* piece = pop(shelf)) std::free(piece);
}

void* MemoryStock::allocate(size_t bytes, MemoryStock* stock) noexcept {
  if (bytes > size_t{1} << (kShelves - 2)) return nullptr;
  bytes = std::max(bytes + sizeof(Piece), size_t{1} << kLowestShelf);
  Piece* piece = !stock ? new_piece(bytes) : stock->is_settled_ ? stock->take(bytes) : stock->take_and_measure(bytes);
  return piece ? piece + 1 : nullptr;
}

void MemoryStock::release(void* memory, MemoryStock* stock) noexcept {
  if (!memory) return;
  Piece* piece = static_cast<Piece*>(memory) - 1;
  if (!stock) return std::free(piece);
  --stock->shelves_[piece->shelf].in_use;
  stock->push(piece);
}

MemoryStock::Piece* MemoryStock::new_piece(size_t bytes) {
  auto* piece = static_cast<Piece*>(std::malloc(bytes));
  if (piece) piece->shelf = static_cast<int>(std::bit_width(bytes)) - 1;
  return piece;
}

MemoryStock::Piece* MemoryStock::take(size_t bytes) {
  for (int shelf = shelf_for(bytes); shelf < kShelves; ++shelf)
    if (Piece* piece = pop(shelf)) return piece;
  ++shortfalls_;
  return new_piece(size_t{1} << shelf_for(bytes));
}

MemoryStock::Piece* MemoryStock::take_and_measure(size_t bytes) {
  requested_bytes_ += static_cast<int64_t>(bytes);
  const int own = shelf_for(bytes + std::clamp(kLargestDoubled, bytes / 4, bytes));
  Piece* piece = shelves_[own].first ? pop(own) : new_piece(size_t{1} << own);
  if (!piece) return nullptr;
  ++shelves_[own].in_use;
  // With a shorter chunk, any of the larger pieces may be of this size.
  int64_t in_use = 0;
  for (int shelf = kShelves - 1; shelf >= kLowestShelf; --shelf) {
    in_use += std::max<int64_t>(shelves_[shelf].in_use, 0);
    shelves_[shelf].wanted = std::max(shelves_[shelf].wanted, in_use);
  }
  return piece;
}

MemoryStock::Piece* MemoryStock::pop(int shelf) {
  Piece* piece = shelves_[shelf].first;
  if (piece) shelves_[shelf].first = piece->next;
  return piece;
}

void MemoryStock::push(Piece* piece) {
  piece->next = shelves_[piece->shelf].first;
  shelves_[piece->shelf].first = piece;
}

void MemoryStock::settle() {
  // These have pages that nothing has touched yet.
  for (int shelf = 0; shelf < kShelves; ++shelf)
    while (Piece* piece = pop(shelf)) std::free(piece);
  is_settled_ = true;
  if (!refill()) throw Error(ErrorCode::limit, "out of memory");
}

bool MemoryStock::refill() noexcept {
  for (int shelf = 0; shelf < kShelves; ++shelf) {
    int64_t missing = shelves_[shelf].wanted;
    for (const Piece* piece = shelves_[shelf].first; piece; piece = piece->next) --missing;
    for (; missing < 0; ++missing) std::free(pop(shelf));
    for (; missing > 0; --missing) {
      Piece* piece = new_piece(size_t{1} << shelf);
      if (!piece) return false;
      // So that no run waits for the system to find a page.
      std::memset(piece + 1, 0, (size_t{1} << shelf) - sizeof(Piece));
      push(piece);
    }
  }
  return true;
}

}  // namespace pliant
