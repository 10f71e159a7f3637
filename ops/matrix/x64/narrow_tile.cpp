#include <fmt/format.h>

#include <bit>

#include "ops/matrix/x64/backend.h"
#include "ops/matrix/x64/generator.h"

namespace pliant::matrix {
namespace {

// The loops of a NarrowFunction over its blocks and their steps. A subclass says what is done in them.
class NarrowGenerator : protected Generator {
 public:
  Code<NarrowFunction> generate(std::string_view name) {
    write_loops();
    return finish<NarrowFunction>(fmt::format("{} {}x{}", name, kind_.rows, kind_.panels * kPanelWidth));
  }

 protected:
  NarrowGenerator(Vectors vectors, NarrowKind kind)
      : Generator(vectors),
        kind_(kind),
        format_{kind.type},
        vectors_(kind.panels * static_cast<int>(kPanelWidth) / lanes()) {}

  Xbyak::Address tile_field(size_t offset) const { return qword[tile_ + offset]; }
  Xbyak::Address scales(int v) const { return ptr[tile_ + offsetof(NarrowTile, scales) + v * lanes() * 4]; }
  Xbyak::Address zeros(int v) const { return ptr[tile_ + offsetof(NarrowTile, zeros) + v * lanes() * 4]; }
  // The step's weights for vector `v` of the tile, where each takes `width` bytes.
  Xbyak::Address weights(int v, int width = 4) const { return in_panel(v, at_, width); }
  Xbyak::Address result(int row, int v) const { return ptr[(*c_)[row] + v * lanes() * 4]; }
  Xbyak::Ymm sum(int row, int v) const { return vector(row * vectors_ + v); }
  Xbyak::Ymm spare(int number) const { return vector(kind_.rows * vectors_ + number); }

  template <typename Visit>
  void for_each_sum(Visit visit) const {
    for (int row = 0; row < kind_.rows; ++row)
      for (int v = 0; v < vectors_; ++v) visit(row, v);
  }

  const NarrowKind kind_;
  const NarrowFormat format_;
  const int vectors_;  // In a row.
  const Lines *a_ = nullptr, *c_ = nullptr;

 private:
  virtual void begin_tile() {}
  virtual void begin_block() {}
  virtual void add_step() = 0;  // It also moves `a_` on.
  virtual void end_block() {}
  virtual void end_tile() {}

  Xbyak::Address in_panel(int v, const Xbyak::Reg64& offset, int width) const {
    return ptr[*panels_[v * lanes() / kPanelWidth] + offset + v * lanes() % kPanelWidth * width];
  }

  void write_loops() {
    const bool expands = kind_.job == NarrowJob::expand;
    const Lines c(*this, pool_, expands ? kind_.panels : kind_.rows, tile_field(offsetof(NarrowTile, c)),
                  tile_field(offsetof(NarrowTile, c_stride)));
    const Lines a(*this, pool_, kind_.rows, tile_field(offsetof(NarrowTile, a)),
                  tile_field(offsetof(NarrowTile, a_stride)));
    a_ = &a;
    c_ = &c;
    std::array<std::optional<Borrowed>, kNarrowPanels> panels;
    for (int i = 0; i < kind_.panels; ++i) {
      panels_[i] = &panels[i].emplace(pool_);
      i == 0 ? mov(*panels_[i], tile_field(offsetof(NarrowTile, packed))) : mov(*panels_[i], *panels_[i - 1]);
      if (i > 0) add(*panels_[i], tile_field(offsetof(NarrowTile, panel_bytes)));
    }
    const Borrowed ahead(pool_), zero_at(pool_);
    mov(at_, tile_field(offsetof(NarrowTile, at)));
    mov(zero_at, tile_field(offsetof(NarrowTile, zero_at)));
    mov(ahead, tile_field(offsetof(NarrowTile, ahead)));
    push(tile_field(offsetof(NarrowTile, blocks)));
    begin_tile();

    Xbyak::Label next_block, next_step;
    L(next_block);
    if (kind_.has_zeros) read_zeros(zero_at);
    if (!format_.is_half()) {
      for (int v = 0; v < vectors_; ++v) {
        vmovups(spare(0), weights(v));
        vmovups(scales(v), spare(0));
      }
      move_on(ahead);
    }
    begin_block();
    mov(steps_, tile_field(offsetof(NarrowTile, steps)));
    L(next_step);
    // A block of int8 has an even number of steps, and each is too short to hide the loop.
    const int unroll = format_.type == WeightType::int8 && kind_.job == NarrowJob::multiply_bytes ? 2 : 1;
    for (int step = 0; step < unroll; ++step) {
      add_step();
      move_on(ahead);
    }
    sub(steps_, unroll);
    jnz(next_step, T_NEAR);
    end_block();
    dec(qword[rsp]);
    jnz(next_block, T_NEAR);

    end_tile();
    pop(steps_);
  }

  void move_on(const Xbyak::Reg64& ahead) {
    const int bytes = static_cast<int>(format_.is_half() ? kWordRowBytes / 2 : kWordRowBytes);
    add(at_, bytes);
    // A few rows soon come to the next tile, and leave room for it in the first-level cache.
    for (int line = 0; line < bytes * kind_.panels; line += 64)
      kind_.rows < 3 ? prefetcht0(ptr[ahead + line]) : prefetcht1(ptr[ahead + line]);
    add(ahead, tile_field(offsetof(NarrowTile, ahead_step)));
  }

  // A load that starts at the zero's byte has it lowest in each lane.
  void read_zeros(const Xbyak::Reg64& zero_at) {
    for (int v = 0; v < vectors_; ++v) {
      vmovups(spare(0), in_panel(v, zero_at, 4));
      vandps(spare(0), spare(0), repeated(0xFF));
      vcvtdq2ps(spare(0), spare(0));
      vmovups(zeros(v), spare(0));
    }
    Xbyak::Label same_row;
    inc(zero_at);
    test(zero_at, 3);
    jnz(same_row);
    add(zero_at, kWordRowBytes - 4);
    L(same_row);
  }

  const Xbyak::Reg64 tile_ = rdi, at_ = rsi, steps_ = rdx;
  std::array<const Xbyak::Reg64*, kNarrowPanels> panels_{};
};

// Turns each vector of weights into floats in a register, and stores it or multiplies by it.
class ExpandingGenerator : public NarrowGenerator {
 public:
  ExpandingGenerator(Vectors vectors, NarrowKind kind) : NarrowGenerator(vectors, kind) {}

 private:
  bool multiplies() const { return kind_.job == NarrowJob::multiply; }
  // A permutation reads four bits of each lane, so one instruction masks a code and converts it.
  bool has_table() const { return format_.type == WeightType::int4 && lanes() == 16; }
  Xbyak::Ymm weight() const { return spare(0); }
  Xbyak::Ymm mask_or_table() const { return spare(1); }
  Xbyak::Ymm term(int row) const { return spare(2 + row); }

  void begin_tile() override {
    if (multiplies()) for_each_sum([&](int row, int v) { vmovups(sum(row, v), result(row, v)); });
    if (format_.is_half()) return;
    Constant values;
    for (int code = 0; code < std::ssize(values); ++code)
      values[code] = std::bit_cast<uint32_t>(static_cast<float>(kind_.has_zeros ? code : code - format_.middle()));
    vmovups(mask_or_table(), has_table() ? constant(values) : repeated((1U << format_.bits()) - 1));
  }

  void add_step() override {
    const int count = format_.is_half() ? 1 : format_.codes_in_word();
    for (int k = 0; k < count; ++k) {
      for (int row = 0; multiplies() && row < kind_.rows; ++row) vbroadcastss(term(row), dword[(*a_)[row] + 4 * k]);
      for (int v = 0; v < vectors_; ++v) {
        format_.is_half() ? widen_half(v) : widen_code(v, format_.shift_of(k));
        for (int row = 0; multiplies() && row < kind_.rows; ++row) vfmadd231ps(sum(row, v), term(row), weight());
        const int column = v * lanes();
        if (!multiplies())
          vmovups(ptr[(*c_)[column / kPanelWidth] + k * kWordRowBytes + column % kPanelWidth * 4], weight());
      }
    }
    multiplies() ? a_->advance(Xbyak::RegExp(4 * count)) : c_->advance(Xbyak::RegExp(kWordRowBytes * count));
  }

  void end_tile() override {
    if (multiplies()) for_each_sum([&](int row, int v) { vmovups(result(row, v), sum(row, v)); });
  }

  void widen_half(int v) {
    if (format_.type == WeightType::f16) return vcvtph2ps(weight(), weights(v, 2));
    vpmovzxwd(weight(), weights(v, 2));
    vpslld(weight(), weight(), 16);
  }

  void widen_code(int v, int shift) {
    vmovups(weight(), weights(v));
    if (shift > 0) vpsrld(weight(), weight(), shift);
    if (has_table()) {
      vpermps(weight(), weight(), mask_or_table());
    } else {
      if (shift + format_.bits() < 32) vandps(weight(), weight(), mask_or_table());
      vcvtdq2ps(weight(), weight());
    }
    if (kind_.has_zeros || !has_table()) vsubps(weight(), weight(), zeros(v));
    vmulps(weight(), weight(), scales(v));
  }
};

// Multiplies the unsigned codes by a row's signed bytes. The registers hold one block's integer sums.
class ByteRowGenerator : public NarrowGenerator {
 public:
  ByteRowGenerator(Vectors vectors, NarrowKind kind) : NarrowGenerator(vectors, kind) {}

 private:
  Xbyak::Ymm bytes() const { return spare(0); }
  Xbyak::Ymm pairs() const { return spare(1); }
  Xbyak::Ymm codes(int v) const { return spare(2 + v); }

  // Without VNNI, an instruction adds pairs of products in 16 bits, and another widens those. It is left to the end of
  // a block that cannot overflow. Codes of 8 bits could saturate the first, so it gets their distances from the middle,
  // and the row's bytes get their signs.
  bool adds_pairs() const { return !has_vnni() && kind_.job == NarrowJob::multiply_short_nibbles; }
  bool moves_signs() const { return !has_vnni() && format_.type == WeightType::int8 && lanes() == 8; }

  // The heads stay on the stack while the rows move on.
  void begin_block() override {
    for_each_sum([&](int row, int v) { vxorps(sum(row, v), sum(row, v), sum(row, v)); });
    for (int row = kind_.rows; row-- > 0;) push(qword[(*a_)[row]]);
    a_->advance(Xbyak::RegExp(sizeof(ByteBlockHead)));
  }

  void add_step() override {
    if (format_.type == WeightType::int4) {
      add_codes(0, 0x0F0F0F0F, 0);
      add_codes(4, 0x0F0F0F0F, 4);
    } else if (has_vnni()) {
      add_codes(0, UINT32_MAX, 0);
    } else if (moves_signs()) {
      add_centred_codes();
    } else {
      add_codes(0, 0x00FF00FF, 0);
      add_codes(0, 0xFF00FF00, 0);
    }
    a_->advance(Xbyak::RegExp(format_.codes_in_word()));
  }

  void add_pairs(const Xbyak::Ymm& total) {
    if (adds_pairs()) return vpaddw(total, total, pairs());
    vpmaddwd(pairs(), pairs(), repeated(0x00010001));
    vpaddd(total, total, pairs());
  }

  void add_codes(int shift, uint32_t mask, int first) {
    for (int v = 0; v < vectors_; ++v) {
      vmovups(codes(v), weights(v));
      if (shift > 0) vpsrld(codes(v), codes(v), shift);
      if (mask != UINT32_MAX) vandps(codes(v), codes(v), repeated(mask));
    }
    for (int row = 0; row < kind_.rows; ++row) {
      vbroadcastss(bytes(), dword[(*a_)[row] + first]);
      for (int v = 0; v < vectors_; ++v) {
        if (has_vnni()) {
          vpdpbusd(sum(row, v), codes(v), bytes());
          continue;
        }
        vpmaddubsw(pairs(), codes(v), bytes());
        add_pairs(sum(row, v));
      }
    }
  }

  // The registers hold all the rows' bytes, and the codes pass through two more.
  void add_centred_codes() {
    const Xbyak::Ymm centred = spare(0), distances = spare(2);
    for (int row = 0; row < kind_.rows; ++row) vbroadcastss(spare(3 + row), dword[(*a_)[row]]);
    for (int v = 0; v < vectors_; ++v) {
      vmovups(centred, weights(v));
      vxorps(centred, centred, repeated(0x80808080));
      vpabsb(distances, centred);
      for (int row = 0; row < kind_.rows; ++row) {
        vpsignb(pairs(), spare(3 + row), centred);
        vpmaddubsw(pairs(), distances, pairs());
        add_pairs(sum(row, v));
      }
    }
  }

  // A block is short enough for floats to hold these integers exactly.
  void end_block() override {
    const Xbyak::Ymm scale = spare(0), row_sum = spare(1);
    for (int row = 0; row < kind_.rows; ++row) {
      vbroadcastss(scale, dword[rsp + row * sizeof(ByteBlockHead) + offsetof(ByteBlockHead, scale)]);
      vbroadcastss(row_sum, dword[rsp + row * sizeof(ByteBlockHead) + offsetof(ByteBlockHead, sum)]);
      for (int v = 0; v < vectors_; ++v) {
        const Xbyak::Ymm total = sum(row, v);
        if (adds_pairs()) vpmaddwd(total, total, repeated(0x00010001));
        vcvtdq2ps(total, total);
        if (moves_signs() && kind_.has_zeros) vfmadd231ps(total, row_sum, repeated(std::bit_cast<uint32_t>(128.0F)));
        if (!moves_signs() || kind_.has_zeros) vfnmadd231ps(total, row_sum, zeros(v));
        vmulps(total, total, scales(v));
        vfmadd213ps(total, scale, result(row, v));
        vmovups(result(row, v), total);
      }
    }
    add(rsp, kind_.rows * sizeof(ByteBlockHead));
  }
};

}  // namespace

Code<NarrowFunction> generate_narrow_tile(Vectors vectors, NarrowKind kind) {
  if (kind.has_byte_rows()) return ByteRowGenerator(vectors, kind).generate("matmul_narrow bytes");
  return ExpandingGenerator(vectors, kind).generate(kind.job == NarrowJob::expand ? "expand_narrow" : "matmul_narrow");
}

}  // namespace pliant::matrix
