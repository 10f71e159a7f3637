#pragma once

#include <cstdint>
#include <functional>
#include <vector>

// The few AArch64 instructions that tiles need. It only makes numbers, so it works on any CPU.
namespace pliant::matrix::arm64 {

struct X {
  uint32_t number;
};
struct V {
  uint32_t number;
};
// Which of the two it means depends on the instruction.
inline constexpr X kZero{31}, kStack{31};

// How much of a vector a load or a store moves. A load clears the rest.
enum class Bytes : uint8_t { four = 4, eight = 8, sixteen = 16 };

// Each value is the instruction with zeros for its registers. Lanes have 32 bits unless the name says otherwise.
enum class Unary : uint32_t {
  add_across = 0x4eb1b800,
  add_pairs_of_shorts_to = 0x4e606800,
  negate = 0x6ea0b800,
  to_float = 0x4e21d800,
  widen_f16 = 0x0e217800,
  widen_signed_bytes = 0x0f08a400,
  widen_unsigned_bytes = 0x2f08a400,
  high_nibbles = 0x6f0c0400,
  repeat_first = 0x4e040400,
};
enum class Binary : uint32_t {
  add = 0x4ea08400,
  bit_and = 0x4e201c00,
  bit_xor = 0x6e201c00,
  fsub = 0x4ea0d400,
  fmul = 0x6e20dc00,
  shift_left = 0x6ea04400,
  zip_low_shorts = 0x4e403800,
  zip_low_halves = 0x4ec03800,
  zip_high_halves = 0x4ec07800,
  multiply_low_bytes = 0x0e20c000,
  multiply_high_bytes = 0x4e20c000,
  add_pairs_of_shorts = 0x4e60bc00,
  udot = 0x6e809400,
  usmmla = 0x4e80ac00,
};
// These add to their first operand, and take one lane of their last.
enum class ByLane : uint32_t {
  fmla = 0x4f801000,
  fmls = 0x4f805000,
  sdot = 0x4f80e000,
  udot = 0x6f80e000,
  sudot = 0x4f00f000,
};

class Assembler {
 public:
  const std::vector<uint32_t>& words() const { return words_; }

  void move(X to, X from) { emit(0xaa0003e0, to.number, 0, from.number); }
  void move(X to, uint32_t value) { emit(0xd2800000 | value << 5, to.number); }  // Below 2^16.
  void add(X to, X from, int value) {                                            // Of a magnitude below 4096.
    emit(value < 0 ? 0xd1000000 | -value << 10 : 0x91000000 | value << 10, to.number, from.number);
  }
  void add(X to, X a, X b, uint32_t left_shift = 0) {
    emit(0x8b000000 | left_shift << 10, to.number, a.number, b.number);
  }
  void subtract(X to, X a, X b, uint32_t left_shift = 0) {
    emit(0xcb000000 | left_shift << 10, to.number, a.number, b.number);
  }
  void multiply_add(X to, X a, X b, X addend) { emit(0x9b000000 | addend.number << 10, to.number, a.number, b.number); }
  void shift_right(X to, X from, uint32_t bits) { emit(0x8b400000 | bits << 10, to.number, kZero.number, from.number); }
  void low_bits(X to, X from, uint32_t count) { emit(0x92400000 | (count - 1) << 10, to.number, from.number); }
  void load(X to, X base, size_t offset) { emit(0xf9400000 | scaled(offset, 8, 4096) << 10, to.number, base.number); }
  void prefetch(X base, size_t offset = 0) { emit(0xf9800002 | scaled(offset, 8, 4096) << 10, 0, base.number); }
  // Two registers with consecutive numbers. Of a vector, only the low half, as the calling convention has it.
  void save(X first, size_t offset) { pair(0xa9000000, first.number, first.number + 1, kStack, offset, 8); }
  void restore(X first, size_t offset) { pair(0xa9400000, first.number, first.number + 1, kStack, offset, 8); }
  void save(V first, size_t offset) { pair(0x6d000000, first.number, first.number + 1, kStack, offset, 8); }
  void restore(V first, size_t offset) { pair(0x6d400000, first.number, first.number + 1, kStack, offset, 8); }
  void leave() { emit(0xd65f03c0); }

  void load(V to, X base, size_t offset, Bytes size = Bytes::sixteen) { transfer(kLoads, to, base, offset, size); }
  void store(V from, X base, size_t offset, Bytes size = Bytes::sixteen) { transfer(0, from, base, offset, size); }
  void load(V to, X base, X offset, Bytes size) {
    emit(width_bits(size) | kLoads | 0x3c206800, to.number, base.number, offset.number);
  }
  void load_two(V first, V second, X base, size_t offset) {
    pair(0xad400000, first.number, second.number, base, offset, 16);
  }
  void load_third_lane(V to, X address) { emit(0x4d408000, to.number, address.number); }
  void store_third_lane(V from, X address) { emit(0x4d008000, from.number, address.number); }
  void load_repeated(V to, X address) { emit(0x4d40c800, to.number, address.number); }
  // Takes eight words apart: byte j of each goes to the register j after `first`.
  void load_by_byte(V first, X address) { emit(0x0c400000, first.number, address.number); }

  void fill_bytes(V to, uint32_t byte) { emit(0x4f00e400 | byte_in_word(byte, 0), to.number); }
  void fill_words(V to, uint32_t byte, uint32_t place) { emit(0x4f000400 | byte_in_word(byte, place), to.number); }
  void set_bits(V in, uint32_t byte, uint32_t place) { emit(0x4f001400 | byte_in_word(byte, place), in.number); }
  void repeat(V to, X value) { emit(0x4e040c00, to.number, value.number); }
  // Keeps the low `bits` of `to`, and puts `from` above them.
  void insert_above(V to, V from, uint32_t bits) { emit(0x6f205400 | bits << 16, to.number, from.number); }
  void shift_right(V to, V from, uint32_t bits, bool is_signed = false) {
    emit((is_signed ? 0x4f000400 : 0x6f000400) | (64 - bits) << 16, to.number, from.number);
  }
  void apply(Unary operation, V to, V a) { emit(static_cast<uint32_t>(operation), to.number, a.number); }
  void apply(Binary operation, V to, V a, V b) {
    emit(static_cast<uint32_t>(operation), to.number, a.number, b.number);
  }
  void apply(ByLane operation, V to, V a, V b, uint32_t lane) {
    emit(static_cast<uint32_t>(operation) | (lane & 1) << 21 | lane >> 1 << 11, to.number, a.number, b.number);
  }
  // Adds the low or the high four shorts of `a`, times one of the first four of `b`, which is among v0 to v15.
  void multiply_add_shorts(V to, V a, bool is_high, V b, uint32_t lane) {
    emit((is_high ? 0x4f402000 : 0x0f402000) | lane << 20, to.number, a.number, b.number);
  }

  // Runs `body` at least once, and again while a < b.
  void repeat_while_less(X a, X b, const std::function<void()>& body);
  // Runs `body` as often as `count` says, which is at least once, and leaves 0 in it.
  void repeat_times(X count, const std::function<void()>& body);
  void if_zero(X value, const std::function<void()>& body) { unless(0xb5000000, value, body); }
  void if_nonzero(X value, const std::function<void()>& body) { unless(0xb4000000, value, body); }

 private:
  static constexpr uint32_t kLoads = 1U << 22;

  static uint32_t scaled(size_t offset, size_t unit, size_t limit);
  static uint32_t byte_in_word(uint32_t byte, uint32_t place) {
    return byte >> 5 << 16 | place << 13 | (byte & 31) << 5;
  }
  static uint32_t width_bits(Bytes size) {
    return size == Bytes::sixteen ? 1U << 23 : size == Bytes::eight ? 3U << 30 : 2U << 30;
  }
  void emit(uint32_t bits, uint32_t d = 0, uint32_t n = 0, uint32_t m = 0);
  void transfer(uint32_t direction, V vector, X base, size_t offset, Bytes size);
  void pair(uint32_t bits, uint32_t first, uint32_t second, X base, size_t offset, size_t unit);
  void branch_back(uint32_t bits, size_t target);
  void unless(uint32_t branch, X value, const std::function<void()>& body);

  std::vector<uint32_t> words_;
};

}  // namespace pliant::matrix::arm64
