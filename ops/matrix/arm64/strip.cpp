#include <algorithm>

#include "ops/matrix/arm64/generator.h"
#include "ops/matrix/arm64/tiles.h"

namespace pliant::matrix::arm64 {
namespace {

class StripGenerator : Generator {
 public:
  StripGenerator(Multiply multiply, TileKind kind)
      : Generator(kind.rows, vectors_for(kind), sum_rows(multiply, kind) * vectors_for(kind)),
        multiply_(multiply),
        kind_(kind) {}

  std::vector<uint32_t> generate() {
    if (multiply_ == Multiply::biased_bytes) find_corrections();
    repeat_while_less(kColumn, kEnd, [&] {
      start_sums();
      point_at_panels();
      along_rows([&](int words) {
        multiply_words(words);
        if (words == kUnroll) look_ahead();
      });
      store_sums();
      add(kColumn, kColumn, kind_.columns);
    });
    return finish();
  }

 private:
  static constexpr X kColumn{1}, kEnd{2}, kPiece = kSpare, kPanelStride = kSecondSpare;

  static int vectors_for(TileKind kind) { return (kind.columns + kLanes - 1) / kLanes; }
  static int sum_rows(Multiply multiply, TileKind kind) {
    return multiply == Multiply::paired_bytes ? kind.rows + kind.rows % 2 : kind.rows;
  }

  void point_at_rows(size_t field, size_t stride_field) {
    load(row_at(0), kArgument, field);
    load(kScratch, kArgument, stride_field);
    space_out(row_at, rows_, kScratch, 2);
  }

  // Visits each vector of the tile in the matrix at `field`, with the number of its lanes that are inside.
  void over_tile(size_t field, size_t stride_field, const std::function<void(V, X, size_t, int)>& visit) {
    point_at_rows(field, stride_field);
    for (int row = 0; row < rows_; ++row) {
      add(row_at(row), row_at(row), kColumn, 2);
      for (int v = 0; v < vectors_; ++v)
        visit(sum(row, v), row_at(row), v * kVector, std::min(kLanes, kind_.columns - v * kLanes));
    }
  }

  void start_sums() {
    load(kCount, kArgument, offsetof(Strip, addend));
    if_zero(kCount, [&] {
      for (int i = 0; i < rows_ * vectors_; ++i) fill_bytes(sum(0, i), 0);
    });
    if_nonzero(kCount, [&] {
      over_tile(offsetof(Strip, addend), offsetof(Strip, addend_row_stride), [&](V to, X row, size_t at, int lanes) {
        load(to, row, at, bytes_of(lanes == 3 ? 2 : lanes));
        if (lanes != 3) return;
        add(kScratch, row, static_cast<int>(at + 8));
        load_third_lane(to, kScratch);
      });
    });
    if (multiply_ == Multiply::paired_bytes) exchange_halves();
    if (multiply_ != Multiply::biased_bytes) return;
    for (int row = 0; row < rows_; ++row) {
      load(operand(0), kStack, kOwnFrame + row * kVector);
      for (int v = 0; v < vectors_; ++v) apply(Binary::add, sum(row, v), sum(row, v), operand(0));
    }
  }

  void store_sums() {
    if (multiply_ == Multiply::paired_bytes) exchange_halves();
    over_tile(offsetof(Strip, c), offsetof(Strip, c_row_stride), [&](V from, X row, size_t at, int lanes) {
      store(from, row, at, bytes_of(lanes == 3 ? 2 : lanes));
      if (lanes != 3) return;
      add(kScratch, row, static_cast<int>(at + 8));
      store_third_lane(from, kScratch);
    });
  }

  // Takes two rows of four sums to two squares of two by two, or back.
  void exchange_halves() {
    for (int row = 0; row < rows_; row += 2) {
      for (int v = 0; v < vectors_; ++v) {
        apply(Binary::zip_low_halves, operand(0), sum(row, v), sum(row + 1, v));
        apply(Binary::zip_high_halves, sum(row + 1, v), sum(row, v), sum(row + 1, v));
        apply(Binary::bit_and, sum(row, v), operand(0), operand(0));
      }
    }
  }

  void point_at_panels() {
    load(kPanelStride, kArgument, offsetof(Strip, panel_stride));
    shift_right(kScratch, kColumn, 4);
    multiply_add(kScratch, kScratch, kPanelStride, kZero);
    load(panel_at(0), kArgument, offsetof(Strip, packed));
    add(panel_at(0), panel_at(0), kScratch, 2);
    space_out(panel_at, panels(), kPanelStride, 2);
    if (kind_.looks_at == Lookahead::At::nothing) return;
    load(kScratch, kArgument, offsetof(Strip, lookahead));
    load(kAhead, kScratch, offsetof(Lookahead, address));
    load(kAheadStep, kScratch, offsetof(Lookahead, column_bytes));
    multiply_add(kAhead, kColumn, kAheadStep, kAhead);
    load(kAheadStep, kScratch, offsetof(Lookahead, step_bytes));
  }

  void look_ahead() {
    if (kind_.looks_at == Lookahead::At::nothing) return;
    prefetch(kAhead);
    for (int panel = 1; panel < panels() && kind_.looks_at == Lookahead::At::panels; ++panel) {
      add(kScratch, panel == 1 ? kAhead : kScratch, kPanelStride, 2);
      prefetch(kScratch);
    }
    add(kAhead, kAhead, kAheadStep);
  }

  // As along_k, over all the pieces of the rows.
  void along_rows(const std::function<void(int words)>& step) {
    if (kind_.rows_from == RowsFrom::matrix) {
      point_at_rows(offsetof(Strip, a), offsetof(Strip, a_row_stride));
      return along_k(offsetof(Strip, k), step);
    }
    const bool has_table = kind_.rows_from == RowsFrom::table;
    load(kScratch, kArgument, offsetof(Strip, patches));
    load(kPiece, kScratch, has_table ? offsetof(Patches, table) : offsetof(Patches, offsets));
    repeat_while_less(kPiece, kCount, [&] {
      load(kScratch, kArgument, offsetof(Strip, patches));
      has_table ? load(kCount, kScratch, offsetof(Patches, shift)) : load(kCount, kPiece, 0);
      for (int row = 0; row < rows_; ++row) {
        has_table ? load(row_at(row), kPiece, row * sizeof(void*))
                  : load(row_at(row), kScratch, offsetof(Patches, rows) + row * sizeof(void*));
        add(row_at(row), row_at(row), kCount, 2);
      }
      along_k(offsetof(Strip, k), step);
      add(kPiece, kPiece, static_cast<int>((has_table ? kMaxTileRows : 1) * sizeof(void*)));
      load(kScratch, kArgument, offsetof(Strip, patches));
      load(kCount, kScratch, offsetof(Patches, end));
    });
  }

  // Flipping a weight's top bit makes it unsigned, and adds 128 to it. So each sum gets 128 times its row's total too
  // much, and starts that much lower. The operand that follows the rows keeps the 128s.
  void find_corrections() {
    fill_bytes(operand(rows_), 0x80);
    for (int row = 0; row < rows_; ++row) fill_bytes(sum(row, 0), 0);
    along_rows([&](int words) {
      load_rows(bytes_of(words));
      for (int row = 0; row < rows_; ++row) apply(Binary::udot, sum(row, 0), operand(row), operand(rows_));
    });
    for (int row = 0; row < rows_; ++row) {
      for (const Unary step : {Unary::add_across, Unary::repeat_first, Unary::negate})
        apply(step, sum(row, 0), sum(row, 0));
      store(sum(row, 0), kStack, kOwnFrame + row * kVector);
    }
  }

  void multiply_words(int words) {
    switch (multiply_) {
      case Multiply::floats: return multiply_by_lanes(ByLane::fmla, words);
      case Multiply::biased_bytes: return multiply_by_lanes(ByLane::udot, words);
      case Multiply::mixed_bytes: return multiply_by_lanes(ByLane::sudot, words);
      case Multiply::widened_bytes: return multiply_widened(words);
      case Multiply::paired_bytes: return multiply_pairs(words);
    }
  }

  void multiply_by_lanes(ByLane operation, int words) {
    const bool is_biased = multiply_ == Multiply::biased_bytes;
    const int first = rows_ + (is_biased ? 1 : 0);
    load_rows(bytes_of(words));
    for (int word = 0; word < words; ++word) {
      for (int v = 0; v < vectors_;) {
        const bool takes_two = v + 1 < vectors_ && operands_ - first >= 2;
        const V weights[] = {next_operand(first), takes_two ? next_operand(first) : V{}};
        const size_t at = word * kPanelRow + place_in_panel(v);
        takes_two ? load_two(weights[0], weights[1], panel_of(v), at) : load(weights[0], panel_of(v), at);
        for (int i = 0; i < (takes_two ? 2 : 1); ++i, ++v) {
          if (is_biased) apply(Binary::bit_xor, weights[i], weights[i], operand(rows_));
          for (int row = 0; row < rows_; ++row) apply(operation, sum(row, v), weights[i], operand(row), word);
        }
      }
    }
    advance_panels(words * kPanelRow);
  }

  // Operands 0 to 3 take turns at holding a row's word, and 4 to 7 have the four bytes of eight columns.
  void multiply_widened(int words) {
    for (int word = 0; word < words; ++word) {
      for (int v = 0; v < vectors_; v += 2) {
        add(kScratch, panel_of(v), static_cast<int>(word * kPanelRow + place_in_panel(v)));
        load_by_byte(operand(4), kScratch);
        for (int j = 4; j < 8; ++j) apply(Unary::widen_signed_bytes, operand(j), operand(j));
        add(kScratch, kOffset, 4 * word);
        for (int row = 0; row < rows_; ++row) {
          const V bytes = operand(row % 4);
          load(bytes, row_at(row), kScratch, Bytes::four);
          apply(Unary::widen_unsigned_bytes, bytes, bytes);
          for (int j = 0; j < 4; ++j)
            for (int own = v; own < std::min(v + 2, vectors_); ++own)
              multiply_add_shorts(sum(row, own), operand(4 + j), own > v, bytes, j);
        }
      }
    }
    advance_panels(words * kPanelRow);
  }

  // One instruction multiplies two rows by two columns, over two words. An odd last row is taken twice.
  void multiply_pairs(int words) {
    const int first = rows_ + rows_ % 2, pairs = (words + 1) / 2;
    for (int row = 0; row < rows_; row += 2) {
      const V upper = next_operand(first), lower = next_operand(first);
      load(upper, row_at(row), kOffset, bytes_of(words));
      load(lower, row_at(std::min(row + 1, rows_ - 1)), kOffset, bytes_of(words));
      apply(Binary::zip_low_halves, operand(row), upper, lower);
      if (pairs > 1) apply(Binary::zip_high_halves, operand(row + 1), upper, lower);
    }
    for (int pair = 0; pair < pairs; ++pair) {
      for (int v = 0; v < vectors_; ++v) {
        const V weights[] = {next_operand(first), next_operand(first)};
        load_two(weights[0], weights[1], panel_at(0), 2 * (pair * kPanelRow + v * kVector));
        for (int half = 0; half < 2; ++half)
          for (int row = 0; row < rows_; row += 2)
            apply(Binary::usmmla, sum(row + half, v), operand(row + pair), weights[half]);
      }
    }
    advance_panels(2 * kPanelRow * pairs);
  }

  const Multiply multiply_;
  const TileKind kind_;
};

}  // namespace

std::vector<uint32_t> assemble_strip(Multiply multiply, TileKind kind) {
  return StripGenerator(multiply, kind).generate();
}

}  // namespace pliant::matrix::arm64
