#include "ops/matrix/arm64/assembler.h"

#include "vm/core/error.h"

namespace pliant::matrix::arm64 {

void Assembler::repeat_while_less(X a, X b, const std::function<void()>& body) {
  const size_t start = words_.size();
  body();
  emit(0xeb000000, kZero.number, a.number, b.number);
  branch_back(0x5400000b, start);
}

void Assembler::repeat_times(X count, const std::function<void()>& body) {
  const size_t start = words_.size();
  body();
  emit(0xf1000400, count.number, count.number);
  branch_back(0x54000001, start);
}

uint32_t Assembler::scaled(size_t offset, size_t unit, size_t limit) {
  ensure(offset % unit == 0 && offset / unit < limit, "an offset fits its instruction");
  return static_cast<uint32_t>(offset / unit);
}

void Assembler::emit(uint32_t bits, uint32_t d, uint32_t n, uint32_t m) {
  ensure((d | n | m) < 32, "a tile has enough registers");
  words_.push_back(bits | m << 16 | n << 5 | d);
}

void Assembler::transfer(uint32_t direction, V vector, X base, size_t offset, Bytes size) {
  emit(0x3d000000 | width_bits(size) | direction | scaled(offset, static_cast<size_t>(size), 4096) << 10, vector.number,
       base.number);
}

void Assembler::pair(uint32_t bits, uint32_t first, uint32_t second, X base, size_t offset, size_t unit) {
  emit(bits | scaled(offset, unit, 64) << 15 | second << 10, first, base.number);
}

void Assembler::branch_back(uint32_t bits, size_t target) {
  emit(bits | (static_cast<uint32_t>(target - words_.size()) & 0x7ffff) << 5);
}

void Assembler::unless(uint32_t branch, X value, const std::function<void()>& body) {
  const size_t place = words_.size();
  emit(branch, value.number);
  body();
  words_[place] |= static_cast<uint32_t>(words_.size() - place) << 5;
}

}  // namespace pliant::matrix::arm64
