#include "ops/matrix/arm64/generator.h"
#include "ops/matrix/arm64/tiles.h"

namespace pliant::matrix::arm64 {
namespace {

class NarrowGenerator : Generator {
 public:
  NarrowGenerator(bool has_dot_product, NarrowKind kind)
      : Generator(rows_of(kind), kind.panels * kVectorsInPanel, rows_of(kind) * kind.panels * kVectorsInPanel),
        has_dot_product_(has_dot_product),
        kind_(kind),
        format_{kind.type} {}

  std::vector<uint32_t> generate() {
    load(panel_at(0), kArgument, offsetof(NarrowTile, packed));
    load(kScratch, kArgument, offsetof(NarrowTile, at));
    add(panel_at(0), panel_at(0), kScratch);
    load(kScratch, kArgument, offsetof(NarrowTile, panel_bytes));
    space_out(panel_at, panels(), kScratch, 0);
    load(kAhead, kArgument, offsetof(NarrowTile, ahead));
    load(kAheadStep, kArgument, offsetof(NarrowTile, ahead_step));
    // To expand, the registers of the rows point at the panels that are written.
    const bool expands = kind_.job == NarrowJob::expand;
    load(row_at(0), kArgument, expands ? offsetof(NarrowTile, c) : offsetof(NarrowTile, a));
    load(kScratch, kArgument, expands ? offsetof(NarrowTile, c_stride) : offsetof(NarrowTile, a_stride));
    space_out(row_at, expands ? panels() : rows_, kScratch, 2);

    const bool keeps_sums = kind_.job == NarrowJob::multiply;
    if (keeps_sums) over_results([&](int row, int v) { load(sum(row, v), kResults, v * kVector); });
    if (kind_.type == WeightType::bf16) fill_bytes(operand(rows_), 0);
    format_.is_half() ? along_k(offsetof(NarrowTile, steps), [&](int count) { take_halves(count); }) : take_blocks();
    if (keeps_sums) over_results([&](int row, int v) { store(sum(row, v), kResults, v * kVector); });
    return finish();
  }

 private:
  static constexpr X kBlocks{1}, kZeroAt{2}, kResults = kSpare, kHead = kSecondSpare;
  // The top byte of the float 2^23. With a number n in its low bits, that float is 2^23 + n.
  static constexpr uint32_t kBiasByte = 0x4b;
  static constexpr size_t kBiasAt = kOwnFrame, kBiasedMiddleAt = kOwnFrame + kVector;

  static int rows_of(NarrowKind kind) { return kind.job == NarrowJob::expand ? 0 : kind.rows; }
  static size_t scales_of(int vector) { return offsetof(NarrowTile, scales) + vector * kVector; }
  static size_t zeros_of(int vector) { return offsetof(NarrowTile, zeros) + vector * kVector; }
  // A dot product takes signed bytes, so 8-bit codes and their zeros lose 128.
  bool centres_codes() const { return kind_.has_byte_rows() && kind_.type == WeightType::int8; }

  void over_results(const std::function<void(int row, int vector)>& visit) {
    load(kResults, kArgument, offsetof(NarrowTile, c));
    load(kCount, kArgument, offsetof(NarrowTile, c_stride));
    for (int row = 0; row < rows_; ++row) {
      if (row > 0) add(kResults, kResults, kCount, 2);
      for (int v = 0; v < vectors_; ++v) visit(row, v);
    }
  }

  // For one, two or four steps. The tallest tiles are slow enough for the core to fetch every other line itself.
  void look_ahead(unsigned steps) {
    if (kind_.job == NarrowJob::expand) return;
    const size_t bytes = kPanelRow * steps * panels() / (format_.is_half() ? 2 : 1);
    for (size_t at = 0; at < bytes; at += (rows_ == kMaxTileRows ? 2 : 1) * kPanelRow) prefetch(kAhead, at);
    add(kAhead, kAhead, kAheadStep, std::countr_zero(steps));
  }

  // `weights` are those of `k` in this step, and the rows' operands have their terms for k rounded down to four.
  void use_weights(V weights, int vector, int k) {
    if (kind_.job == NarrowJob::expand)
      store(weights, row_at(vector / kVectorsInPanel), k * kPanelRow + place_in_panel(vector));
    for (int row = 0; row < rows_; ++row) apply(ByLane::fmla, sum(row, vector), weights, operand(row), k % kLanes);
  }

  void advance_expansion(int count) {
    for (int panel = 0; panel < panels() && kind_.job == NarrowJob::expand; ++panel)
      add(row_at(panel), row_at(panel), static_cast<int>(count * kPanelRow));
  }

  // A bf16 becomes a float by a shuffle with zeros, for which cores have more pipes than for a shift.
  void take_halves(int count) {
    const V zeros = operand(rows_);
    load_rows(bytes_of(count));
    look_ahead(count);
    for (int k = 0; k < count; ++k) {
      for (int v = 0; v < vectors_; ++v) {
        const V weights = next_operand(rows_ + 1);
        load(weights, panel_of(v), (k * kPanelRow + place_in_panel(v)) / 2, Bytes::eight);
        kind_.type == WeightType::f16 ? apply(Unary::widen_f16, weights, weights)
                                      : apply(Binary::zip_low_shorts, weights, zeros, weights);
        use_weights(weights, v, k);
      }
    }
    advance_panels(count * kPanelRow / 2);
    advance_expansion(count);
  }

  void take_blocks() {
    load(kBlocks, kArgument, offsetof(NarrowTile, blocks));
    load(kZeroAt, kArgument, offsetof(NarrowTile, zero_at));
    move(kOffset, 0);
    if (!kind_.has_byte_rows()) store_biases();
    repeat_times(kBlocks, [&] {
      if (kind_.has_zeros) find_zeros();
      for (int v = 0; v < vectors_; ++v) {
        const V scales = next_operand(0);
        load(scales, panel_of(v), place_in_panel(v));
        store(scales, kArgument, scales_of(v));
      }
      advance_panels(kPanelRow);
      if (!kind_.has_byte_rows())
        return in_steps(offsetof(NarrowTile, steps), 1, [&](int) { turn_codes_into_floats(); });
      start_byte_block();
      // An operand holds a row's codes for several steps.
      const int most = has_dot_product_ ? static_cast<int>(kVector) / format_.codes_in_word() : 1;
      in_steps(offsetof(NarrowTile, steps), most, [&](int steps) { multiply_codes(steps); });
      finish_byte_block();
    });
  }

  // A word has the zeros of four blocks, and those of the next four are a row further on.
  void find_zeros() {
    const V shifts = operand(0), top_bits = operand(1), zeros = operand(2);
    low_bits(kCount, kZeroAt, 2);
    move(kScratch, 24);
    subtract(kScratch, kScratch, kCount, 3);
    repeat(shifts, kScratch);
    fill_bytes(top_bits, 0x80);
    load(kScratch, kArgument, offsetof(NarrowTile, packed));
    add(kScratch, kScratch, kZeroAt);
    subtract(kScratch, kScratch, kCount);
    load(kCount, kArgument, offsetof(NarrowTile, panel_bytes));
    for (int v = 0; v < vectors_; ++v) {
      if (v > 0 && place_in_panel(v) == 0) add(kScratch, kScratch, kCount);
      load(zeros, kScratch, place_in_panel(v));
      if (centres_codes()) apply(Binary::bit_xor, zeros, zeros, top_bits);
      apply(Binary::shift_left, zeros, zeros, shifts);
      shift_right(zeros, zeros, 24, centres_codes());
      kind_.has_byte_rows() ? apply(Unary::to_float, zeros, zeros) : set_bits(zeros, kBiasByte, 3);
      store(zeros, kArgument, zeros_of(v));
    }
    add(kZeroAt, kZeroAt, 1);
    low_bits(kCount, kZeroAt, 2);
    if_zero(kCount, [&] { add(kZeroAt, kZeroAt, static_cast<int>(kPanelRow) - 4); });
  }

  void store_biases() {
    const V bias = operand(0), middle = operand(1);
    fill_words(bias, kBiasByte, 3);
    shift_right(bias, bias, format_.bits());
    store(bias, kStack, kBiasAt);
    fill_words(middle, format_.middle(), 0);
    set_bits(middle, kBiasByte, 3);
    store(middle, kStack, kBiasedMiddleAt);
  }

  // Codes and zeros both get a bias of 2^23, which makes floats of them faster than a conversion does. Where registers
  // are few, all is loaded again for each k.
  void turn_codes_into_floats() {
    look_ahead(1);
    const bool has_room = operands_ - rows_ >= 5;
    const auto spare = [&](int number) { return operand(rows_ + (has_room ? number : 1)); };
    const V codes = operand(rows_), bias = spare(1), zeros = spare(2), scales = spare(3);
    for (int first = 0; first < format_.codes_in_word(); first += kLanes) {
      load_rows(Bytes::sixteen);
      add(kOffset, kOffset, static_cast<int>(kVector));
      for (int v = 0; v < vectors_; ++v) {
        for (int k = first; k < first + kLanes; ++k) {
          const bool loads = k == first || !has_room;
          const V weights = has_room ? next_operand(rows_ + 4) : codes;
          // The first code needs no shift, and is changed in place. So the next one loads the word again.
          if (loads || k == 1) load(k == 0 ? weights : codes, panel_of(v), place_in_panel(v));
          if (k > 0) shift_right(weights, codes, format_.shift_of(k));
          if (!has_room || k + v == 0) load(bias, kStack, kBiasAt);
          insert_above(weights, bias, format_.bits());
          if (loads) kind_.has_zeros ? load(zeros, kArgument, zeros_of(v)) : load(zeros, kStack, kBiasedMiddleAt);
          apply(Binary::fsub, weights, weights, zeros);
          if (loads) load(scales, kArgument, scales_of(v));
          apply(Binary::fmul, weights, weights, scales);
          use_weights(weights, v, k);
        }
      }
    }
    advance_panels(kPanelRow);
    advance_expansion(format_.codes_in_word());
  }

  // A row has one operand, or without a dot product one for each word of a step.
  int row_operands() const { return has_dot_product_ ? rows_ : rows_ * format_.codes_in_word() / 4; }
  V mask() const { return operand(row_operands()); }

  void start_byte_block() {
    move(kHead, kOffset);
    add(kOffset, kOffset, static_cast<int>(sizeof(ByteBlockHead)));
    fill_bytes(mask(), centres_codes() ? 0x80 : 0x0f);
    for (int i = 0; i < rows_ * vectors_; ++i) fill_bytes(sum(0, i), 0);
  }

  void multiply_codes(int steps) {
    const int in_step = format_.codes_in_word() / 4, words = steps * in_step, first = row_operands() + 1;
    look_ahead(steps);
    if (has_dot_product_) load_rows(bytes_of(words));
    for (int i = 0; i < row_operands() && !has_dot_product_; ++i) {
      add(kScratch, row_at(i / words), kOffset);
      if (i % words != 0) add(kScratch, kScratch, 4);
      load_repeated(operand(i), kScratch);
    }
    add(kOffset, kOffset, 4 * words);
    for (int word = 0; word < words; ++word) {
      for (int v = 0; v < vectors_; ++v) {
        const V codes = next_operand(has_dot_product_ ? first : first + 2);
        load(codes, panel_of(v), word / in_step * kPanelRow + place_in_panel(v));
        word % in_step == 1 ? apply(Unary::high_nibbles, codes, codes)
                            : apply(centres_codes() ? Binary::bit_xor : Binary::bit_and, codes, codes, mask());
        for (int row = 0; row < rows_; ++row) {
          has_dot_product_ ? apply(ByLane::sdot, sum(row, v), codes, operand(row), word)
                           : add_products(sum(row, v), codes, operand(row * words + word), first);
        }
      }
    }
    advance_panels(steps * kPanelRow);
  }

  // A row's codes stay above -128, so two products fit 16 bits.
  void add_products(V sums, V codes, V row, int first_spare) {
    const V low = operand(first_spare), high = operand(first_spare + 1);
    apply(Binary::multiply_low_bytes, low, codes, row);
    apply(Binary::multiply_high_bytes, high, codes, row);
    apply(Binary::add_pairs_of_shorts, low, low, high);
    apply(Unary::add_pairs_of_shorts_to, sums, low);
  }

  // The sums and their corrections are whole numbers below 2^24, so they are exact as floats.
  void finish_byte_block() {
    const V head = operand(0);
    over_results([&](int row, int v) {
      if (v == 0) load(head, row_at(row), kHead, Bytes::eight);
      const V block = sum(row, v), zeros = next_operand(1), scales = next_operand(1), total = next_operand(1);
      apply(Unary::to_float, block, block);
      if (kind_.has_zeros || !centres_codes()) {
        load(zeros, kArgument, zeros_of(v));
        apply(ByLane::fmls, block, zeros, head, 1);
      }
      load(scales, kArgument, scales_of(v));
      apply(Binary::fmul, block, block, scales);
      load(total, kResults, v * kVector);
      apply(ByLane::fmla, total, block, head, 0);
      store(total, kResults, v * kVector);
    });
  }

  const bool has_dot_product_;
  const NarrowKind kind_;
  const NarrowFormat format_;
};

}  // namespace

std::vector<uint32_t> assemble_narrow_tile(bool has_dot_product, NarrowKind kind) {
  return NarrowGenerator(has_dot_product, kind).generate();
}

}  // namespace pliant::matrix::arm64
