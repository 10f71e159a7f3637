#pragma once

#include <bit>
#include <cstddef>

#include "ops/matrix/arm64/assembler.h"
#include "ops/matrix/tiles/strip.h"

namespace pliant::matrix::arm64 {

// What the two generators share: a function's frame, its registers, and the loop along k.
class Generator : protected Assembler {
 protected:
  static constexpr int kLanes = 4, kVectorsInPanel = kPanelWidth / kLanes;
  static constexpr size_t kVector = 16, kPanelRow = kVectorsInPanel * kVector;
  // The frame has the registers that the caller expects back, and from kOwnFrame on a vector for each row.
  static constexpr size_t kOwnFrame = 80;
  static constexpr int kFrame = kOwnFrame + kMaxTileRows * kVector;
  static constexpr X kArgument{0}, kOffset{13}, kCount{14}, kScratch{15}, kAhead{16}, kAheadStep{17};
  static constexpr X kSpare{19}, kSecondSpare{20};

  Generator(int rows, int vectors, int sums) : rows_(rows), vectors_(vectors), operands_(32 - sums) {
    add(kStack, kStack, -kFrame);
    for (uint32_t i = 0; i < 8; i += 2) save(V{8 + i}, 8 * size_t{i});
    save(kSpare, 64);
  }

  std::vector<uint32_t> finish() {
    for (uint32_t i = 0; i < 8; i += 2) restore(V{8 + i}, 8 * size_t{i});
    restore(kSpare, 64);
    add(kStack, kStack, kFrame);
    leave();
    return words();
  }

  int panels() const { return (vectors_ + kVectorsInPanel - 1) / kVectorsInPanel; }
  static X row_at(int row) { return {static_cast<uint32_t>(3 + row)}; }
  static X panel_at(int panel) { return {static_cast<uint32_t>(9 + panel)}; }
  static X panel_of(int vector) { return panel_at(vector / kVectorsInPanel); }
  static size_t place_in_panel(int vector) { return vector % kVectorsInPanel * kVector; }

  // Operands take the low registers, and sums the high ones.
  static V operand(int number) { return {static_cast<uint32_t>(number)}; }
  V sum(int row, int vector) const { return operand(31 - (row * vectors_ + vector)); }
  // The operands from `first` on take turns, so that a core which runs in order seldom waits for a load.
  V next_operand(int first) { return operand(first + turn_++ % (operands_ - first)); }

  // Sets each of `count` registers to `stride` << `shift` after the one before it.
  void space_out(X (*place)(int), int count, X stride, uint32_t shift) {
    for (int i = 1; i < count; ++i) add(place(i), place(i - 1), stride, shift);
  }
  void advance_panels(size_t bytes) {
    for (int panel = 0; panel < panels(); ++panel) add(panel_at(panel), panel_at(panel), static_cast<int>(bytes));
  }
  void load_rows(Bytes size, int first_operand = 0) {
    for (int row = 0; row < rows_; ++row) load(operand(first_operand + row), row_at(row), kOffset, size);
  }

  // Takes the number of steps at `field`: `most` at a time, a power of two, and then singly.
  void in_steps(size_t field, unsigned most, const std::function<void(int steps)>& take) {
    const auto repeat_for_count = [&](int steps) {
      if_nonzero(kCount, [&] { repeat_times(kCount, [&] { take(steps); }); });
    };
    load(kCount, kArgument, field);
    shift_right(kCount, kCount, std::countr_zero(most));
    repeat_for_count(static_cast<int>(most));
    if (most == 1) return;
    load(kCount, kArgument, field);
    low_bits(kCount, kCount, std::countr_zero(most));
    repeat_for_count(1);
  }

  // The same for whole rows of words. kOffset is where in each row a step's words are.
  void along_k(size_t field, const std::function<void(int words)>& step) {
    move(kOffset, 0);
    in_steps(field, kUnroll, [&](int words) {
      step(words);
      add(kOffset, kOffset, 4 * words);
    });
  }
  static Bytes bytes_of(int words) { return static_cast<Bytes>(4 * words); }

  const int rows_, vectors_, operands_;

 private:
  int turn_ = 0;
};

}  // namespace pliant::matrix::arm64
