#include <fmt/format.h>
#include <xbyak/xbyak.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <optional>

#include "ops/matrix/x64/backend.h"
#include "ops/matrix/x64/generator.h"

namespace pliant::matrix {
namespace {

using Xbyak::Label;
using Xbyak::Reg64;
using Xbyak::RegExp;
using Xbyak::Xmm;
using Xbyak::Ymm;

constexpr int kFloat = sizeof(float);
constexpr int kPanelRowBytes = kPanelWidth * kFloat;

// The loops of a StripFunction. A subclass supplies the partial vectors of one instruction set.
class StripGenerator : protected Generator {
 public:
  Code<StripFunction> generate(TileKind kind) {
    prepare_partial(columns_ % lanes_);
    Label next_tile;
    L(next_tile);
    start_sums();
    kind.rows_from == RowsFrom::matrix ? add_products(kind.looks_at)
                                       : add_patch_products(kind.looks_at, kind.rows_from == RowsFrom::table);
    store_sums();
    add(column_, columns_);
    cmp(column_, end_);
    jl(next_tile, T_NEAR);
    return finish<StripFunction>(fmt::format("{}_{} {}x{}", kind.rows_from == RowsFrom::matrix ? "matmul" : "convolve",
                                             terms_ == Terms::floats ? "f32" : "u8i8", kind.rows, kind.columns));
  }

 protected:
  StripGenerator(Vectors vectors, Terms terms, TileKind kind)
      : Generator(vectors),
        terms_(terms),
        lanes_(lanes()),
        rows_(kind.rows),
        columns_(kind.columns),
        vectors_((columns_ + lanes_ - 1) / lanes_),
        panels_((columns_ + kPanelWidth - 1) / kPanelWidth) {}

  // The vector registers hold the sums, and then operands.
  Ymm operand(int number) const { return vector(rows_ * vectors_ + number); }

 private:
  virtual void prepare_partial(int /*count*/) {}
  virtual void test_bits(const Ymm& bits, const Xbyak::Address& mask) = 0;  // Sets the zero flag.
  virtual void load_partial(const Ymm& to, const RegExp& from, int count) = 0;
  virtual void store_partial(const RegExp& to, const Ymm& from, int count) = 0;

  Ymm sum(int row, int v) const { return vector(row * vectors_ + v); }
  Xbyak::Address field(size_t offset) const { return qword[strip_ + offset]; }

  // Visits each sum with its place in a matrix, and the number of its lanes that are within the tile.
  template <typename Visit>
  void for_each_sum(size_t matrix_field, size_t stride_field, Visit visit) {
    const Lines rows(*this, pool_, rows_, field(matrix_field), field(stride_field));
    rows.advance(column_ * kFloat);
    for (int row = 0; row < rows_; ++row) {
      for (int v = 0; v < vectors_; ++v) {
        visit(sum(row, v), rows[row] + v * lanes_ * kFloat, std::min(lanes_, columns_ - v * lanes_));
      }
    }
  }

  void start_sums() {
    Label no_addend, done;
    cmp(field(offsetof(Strip, addend)), 0);
    je(no_addend, T_NEAR);
    for_each_sum(offsetof(Strip, addend), offsetof(Strip, addend_row_stride),
                 [&](const Ymm& sum, const RegExp& place, int count) {
                   count == lanes_ ? vmovups(sum, ptr[place]) : load_partial(sum, place, count);
                 });
    jmp(done, T_NEAR);
    L(no_addend);
    for (int i = 0; i < rows_ * vectors_; ++i) vxorps(Xmm(i), Xmm(i), Xmm(i));
    L(done);
  }

  void store_sums() {
    for_each_sum(offsetof(Strip, c), offsetof(Strip, c_row_stride),
                 [&](const Ymm& sum, const RegExp& place, int count) {
                   count == lanes_ ? vmovups(ptr[place], sum) : store_partial(place, sum, count);
                 });
  }

  // The first panel is at packed + column / kPanelWidth * panel_stride, and a panel's stride is a multiple of 16.
  Lines panels(const Reg64& scratch) {
    mov(scratch, field(offsetof(Strip, panel_stride)));
    shr(scratch, std::countr_zero(size_t{kPanelWidth / kFloat}));
    imul(scratch, column_);
    add(scratch, field(offsetof(Strip, packed)));
    return {*this, pool_, panels_, scratch, field(offsetof(Strip, panel_stride))};
  }

  // Leaves the Lookahead's address in `scratch`.
  void start_lookahead(const Reg64& ahead, const Reg64& scratch) {
    mov(scratch, field(offsetof(Strip, lookahead)));
    mov(ahead, qword[scratch + offsetof(Lookahead, column_bytes)]);
    imul(ahead, column_);
    add(ahead, qword[scratch + offsetof(Lookahead, address)]);
  }

  void add_products(Lookahead::At looks_at) {
    const Borrowed scratch(pool_);
    const Lines b = panels(scratch);
    const Lines a(*this, pool_, rows_, field(offsetof(Strip, a)), field(offsetof(Strip, a_row_stride)));
    std::optional<Borrowed> ahead, ahead_step;
    if (looks_at != Lookahead::At::nothing) {
      start_lookahead(ahead.emplace(pool_), scratch);
      mov(ahead_step.emplace(pool_), qword[scratch + offsetof(Lookahead, step_bytes)]);
    }
    add_run(
        scratch, [&](int row) { return a[row]; }, b,
        [&](int steps) {
          if (ahead && steps == kUnroll) prefetch(*ahead, *ahead_step, looks_at, b);
          a.advance(RegExp(steps * kFloat));
        });
  }

  // With a register for each row, the next offset's address and the lookahead's step are left to the stack.
  void add_patch_products(Lookahead::At looks_at, bool has_table) {
    const bool looks_ahead = looks_at != Lookahead::At::nothing;
    const Borrowed scratch(pool_), place(pool_), ahead(pool_);
    const Lines b = panels(scratch);
    std::array<std::optional<Borrowed>, kMaxTileRows> rows;
    mov(place, field(offsetof(Strip, patches)));
    for (int row = 0; row < rows_; ++row) rows[row].emplace(pool_);
    const auto load_rows = [&](const RegExp& addresses) {
      for (int row = 0; row < rows_; ++row) mov(*rows[row], qword[addresses + row * sizeof(float*)]);
    };
    if (!has_table) load_rows(place + offsetof(Patches, rows));
    if (looks_ahead) start_lookahead(ahead, scratch);
    looks_ahead ? push(qword[scratch + offsetof(Lookahead, step_bytes)]) : push(scratch);
    mov(scratch, qword[place + (has_table ? offsetof(Patches, table) : offsetof(Patches, offsets))]);

    Label next_piece;
    L(next_piece);
    push(scratch);
    if (has_table) load_rows(scratch);
    mov(place, has_table ? qword[place + offsetof(Patches, shift)] : qword[scratch]);
    add_run(
        scratch, [&](int row) { return *rows[row] + place * kFloat; }, b,
        [&](int steps) {
          if (looks_ahead && steps == kUnroll) prefetch(ahead, qword[rsp + 8], looks_at, b);
          add(place, steps);
        });
    pop(scratch);
    add(scratch, has_table ? kMaxTileRows * sizeof(float*) : sizeof(int64_t));
    mov(place, field(offsetof(Strip, patches)));
    cmp(scratch, qword[place + offsetof(Patches, end)]);
    jne(next_piece, T_NEAR);
    pop(scratch);
  }

  void prefetch(const Reg64& ahead, const Xbyak::Operand& step, Lookahead::At looks_at, const Lines& b) {
    const int count = looks_at == Lookahead::At::panels ? std::min(panels_, 4) : 1;
    for (int panel = 0; panel < std::min(count, 3); ++panel) prefetcht1(ptr[b.beside(ahead, panel)]);
    if (count == 4) {
      add(ahead, b.stride());
      prefetcht1(ptr[b.beside(ahead, 2)]);
      sub(ahead, b.stride());
    }
    add(ahead, step);
  }

  using RowAddress = std::function<RegExp(int row)>;

  // Strip::k steps. `advance` moves the rows on.
  void add_run(const Reg64& remaining, const RowAddress& a, const Lines& b, const std::function<void(int)>& advance) {
    mov(remaining, field(offsetof(Strip, k)));
    for (const int steps : {kUnroll, 1}) {
      Label again, done;
      sub(remaining, steps);
      jl(done, T_NEAR);
      if (steps > 1) align(32);
      L(again);
      for (int step = 0; step < steps; ++step) add_step(a, b, step);
      advance(steps);
      b.advance(RegExp(steps * kPanelRowBytes));
      sub(remaining, steps);
      jge(again, T_NEAR);
      L(done);
      if (steps > 1) add(remaining, steps);
    }
  }

  // Without VNNI, the instruction for bytes adds pairs of products in 16 bits, and saturates. So where it might, the
  // even bytes and then the odd ones are widened to 16 bits, which gives the same sums on every CPU.
  bool widens_bytes() const { return terms_ == Terms::bytes && !has_vnni(); }

  void load_row(const Ymm& to, const Xbyak::Address& from, int part) {
    vbroadcastss(to, from);
    if (widens_bytes()) part == 0 ? vandps(to, to, repeated(0x00FF00FF)) : vpsrlw(to, to, 8);
  }

  void load_weights(const Ymm& to, const Xbyak::Address& from, int part) {
    vmovups(to, from);
    if (!widens_bytes()) return;
    if (part == 0) vpsllw(to, to, 8);
    vpsraw(to, to, 8);
  }

  void multiply_add(const Ymm& sum, const Ymm& row, const Xbyak::Operand& weights) {
    if (terms_ == Terms::floats) return vfmadd231ps(sum, row, weights);
    if (has_vnni()) return vpdpbusd(sum, row, weights);
    const Ymm pairs = operand(std::min(rows_, vectors_) + 1);
    vpmaddwd(pairs, row, weights);
    vpaddd(sum, sum, pairs);
  }

  using Place = std::function<Xbyak::Address(int)>;

  // One word of k.
  void add_step(const RowAddress& a, const Lines& b, int step) {
    const Place a_at = [&](int row) { return dword[a(row) + step * kFloat]; };
    const Place b_at = [&](int v) {
      return ptr[b[v * lanes_ / kPanelWidth] + step * kPanelRowBytes + v * lanes_ % kPanelWidth * kFloat];
    };
    if (!widens_bytes()) return add_part(a_at, b_at, 0);
    Label widen, done;
    if (rows_ > 2 && rows_ >= vectors_) {
      add_small_weights(a_at, b_at, widen);
      jmp(done, T_NEAR);
    }
    L(widen);
    for (const int part : {0, 1}) add_part(a_at, b_at, part);
    L(done);
  }

  // Two products cannot saturate if the sum of their weights is itself an i8, as it is for most pairs of most models.
  void add_small_weights(const Place& a_at, const Place& b_at, Label& otherwise) {
    const Ymm row = operand(vectors_), pairs = operand(vectors_ + 1);
    for (int v = 0; v < vectors_; ++v) {
      vmovups(operand(v), b_at(v));
      const Ymm& shifted = v == 0 ? row : pairs;
      vmovups(shifted, repeated(0x01010101));
      vpmaddubsw(shifted, shifted, operand(v));
      vpaddw(shifted, shifted, repeated(0x00800080));
      if (v > 0) vorps(row, row, pairs);
    }
    test_bits(row, repeated(0xFF00FF00));
    jnz(otherwise, T_NEAR);
    for (int i = 0; i < rows_; ++i) {
      vbroadcastss(row, a_at(i));
      for (int v = 0; v < vectors_; ++v) {
        vpmaddubsw(pairs, row, operand(v));
        vpmaddwd(pairs, pairs, repeated(0x00010001));
        vpaddd(sum(i, v), sum(i, v), pairs);
      }
    }
  }

  // Whichever operand needs fewer registers is loaded whole, and the other passes through one register.
  void add_part(const Place& a_at, const Place& b_at, int part) {
    if (rows_ == 1 && !widens_bytes()) {
      load_row(operand(0), a_at(0), part);
      for (int v = 0; v < vectors_; ++v) multiply_add(sum(0, v), operand(0), b_at(v));
    } else if (rows_ < vectors_) {
      for (int row = 0; row < rows_; ++row) load_row(operand(row), a_at(row), part);
      for (int v = 0; v < vectors_; ++v) {
        load_weights(operand(rows_), b_at(v), part);
        for (int row = 0; row < rows_; ++row) multiply_add(sum(row, v), operand(row), operand(rows_));
      }
    } else {
      for (int v = 0; v < vectors_; ++v) load_weights(operand(v), b_at(v), part);
      for (int row = 0; row < rows_; ++row) {
        load_row(operand(vectors_), a_at(row), part);
        for (int v = 0; v < vectors_; ++v) multiply_add(sum(row, v), operand(vectors_), operand(v));
      }
    }
  }

  const Terms terms_;
  const int lanes_;
  const int rows_;
  const int columns_;
  const int vectors_;  // In a row.
  const int panels_;
  const Reg64 strip_ = rdi;
  const Reg64 column_ = rsi;
  const Reg64 end_ = rdx;
};

// Partial vectors move in pieces of exact width, because AMD's masked stores take dozens of cycles.
class Avx2StripGenerator : public StripGenerator {
 public:
  Avx2StripGenerator(Terms terms, TileKind kind) : StripGenerator(Vectors::avx2, terms, kind) {}

 private:
  void load_partial(const Ymm& to, const RegExp& from, int count) override {
    load_half(Xmm(to.getIdx()), from, count);
    if (count <= 4) return;
    const Xmm high(operand(0).getIdx());
    load_half(high, from + 4 * kFloat, count - 4);
    vinsertf128(to, to, high, 1);
  }

  void store_partial(const RegExp& to, const Ymm& from, int count) override {
    const Xmm half(from.getIdx());
    store_half(to, half, count);
    if (count <= 4) return;
    vextractf128(half, from, 1);
    store_half(to + 4 * kFloat, half, count - 4);
  }

  void test_bits(const Ymm& bits, const Xbyak::Address& mask) override { vptest(bits, mask); }

  void load_half(const Xmm& to, const RegExp& from, int count) {
    if (count >= 4) return vmovups(to, ptr[from]);
    if (count == 1) return vmovss(to, ptr[from]);
    vmovsd(to, ptr[from]);
    if (count == 3) vinsertps(to, to, ptr[from + 2 * kFloat], 2 << 4);
  }

  void store_half(const RegExp& to, const Xmm& from, int count) {
    if (count >= 4) return vmovups(ptr[to], from);
    if (count == 1) return vmovss(ptr[to], from);
    vmovsd(ptr[to], from);
    if (count == 3) vextractps(ptr[to + 2 * kFloat], from, 2);
  }
};

class Avx512StripGenerator : public StripGenerator {
 public:
  Avx512StripGenerator(Vectors vectors, Terms terms, TileKind kind) : StripGenerator(vectors, terms, kind) {}

 private:
  void prepare_partial(int count) override {
    if (count == 0) return;
    mov(eax, (1 << count) - 1);
    kmovw(k1, eax);
  }

  void test_bits(const Ymm& bits, const Xbyak::Address& mask) override {
    vptestmd(k2, bits, mask);
    kortestw(k2, k2);
  }

  void load_partial(const Ymm& to, const RegExp& from, int) override { vmovups(to | k1 | T_z, ptr[from]); }
  void store_partial(const RegExp& to, const Ymm& from, int) override { vmovups(ptr[to] | k1, from); }
};

}  // namespace

Code<StripFunction> generate_strip(Vectors vectors, Terms terms, TileKind kind) {
  if (vectors == Vectors::avx2) return Avx2StripGenerator(terms, kind).generate(kind);
  return Avx512StripGenerator(vectors, terms, kind).generate(kind);
}

}  // namespace pliant::matrix
