// from_half and to_half against the definition of IEEE 754's binary16.
#include <bit>
#include <cmath>

#include "tests/codegen/kernel_test.h"

namespace pliant::testing {
namespace {

constexpr uint16_t kHalfSign = 0x8000, kHalfInfinity = 0x7C00, kHalfNan = 0x7E00;

// Infinity's code gives 65536, the next step.
float half_magnitude(int code) {
  const int exponent = code >> 10, fraction = code & 1023;
  return exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
}

class Half : public KernelTest {
 protected:
  // Floats are given and compared as their bits, so that one NaN differs from another.
  void expect_conversions(Operation operation, const std::vector<std::pair<uint32_t, uint32_t>>& cases) const {
    const bool widens = operation == Operation::from_half;
    const DType from = widens ? DType::u16 : DType::f32, to = widens ? DType::f32 : DType::u16;
    const int64_t n = std::ssize(cases);
    const Array given = Array::of(widens ? DType::u16 : DType::u32, n, [&](int64_t i) { return cases[i].first; });
    const Array expected = Array::of(widens ? DType::u32 : DType::u16, n, [&](int64_t i) { return cases[i].second; });
    for (bool as_vectors : {true, false}) {
      DescriptionBuilder b;
      auto body = [&](Id i) { b.store(1, i, b.step(operation, to, b.load(from, 0, i))); };
      as_vectors ? b.vector_loop(b.argument(2), body) : b.loop(b.argument(2), body);
      compile(b).expect({{given, Array::blank(expected.type, n), n}}, 1, expected);
    }
  }
};

TEST_P(Half, EveryOneWidensExactly) {
  std::vector<std::pair<uint32_t, uint32_t>> cases;
  for (int code = 0; code < kHalfSign; ++code) {
    const float value = code < kHalfInfinity ? half_magnitude(code) : code == kHalfInfinity ? INFINITY : NAN;
    cases.emplace_back(code, std::bit_cast<uint32_t>(value));
    cases.emplace_back(code | kHalfSign, std::bit_cast<uint32_t>(-value));
  }
  expect_conversions(Operation::from_half, cases);
}

TEST_P(Half, FloatsRoundToTheNearestAndTiesToEven) {
  std::vector<std::pair<uint32_t, uint32_t>> cases;
  auto add = [&](float value, int code) {
    cases.emplace_back(std::bit_cast<uint32_t>(value), code);
    cases.emplace_back(std::bit_cast<uint32_t>(-value), code | kHalfSign);
  };
  for (int code = 0; code < kHalfInfinity; ++code) {
    const float middle = (half_magnitude(code) + half_magnitude(code + 1)) / 2;
    add(half_magnitude(code), code);
    add(std::nextafter(middle, 0.0F), code);
    add(middle, code + code % 2);
    add(std::nextafter(middle, INFINITY), code + 1);
  }
  add(1e-42F, 0);
  for (float huge : {65536.0F, 3e38F, INFINITY}) add(huge, kHalfInfinity);
  for (uint32_t nan : {0x7F800001, 0x7FC00000, 0x7FFFFFFF}) add(std::bit_cast<float>(nan), kHalfNan);
  expect_conversions(Operation::to_half, cases);
}

PLIANT_TEST_EVERY_TARGET(Half);

}  // namespace
}  // namespace pliant::testing
