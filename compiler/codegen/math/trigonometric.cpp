#include <numbers>

#include "compiler/codegen/function.h"
#include "compiler/codegen/math/functions.h"
#include "compiler/codegen/math/polynomial.h"

namespace pliant::codegen {
namespace {

using std::numbers::inv_pi;
using std::numbers::pi;

// Pi as a sum of three f32 values, which is enough up to kHugeAngle.
constexpr double kPiParts[] = {0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49};
constexpr double kHugeAngle = 0x1p17;

// 1 / pi in pieces of 28 bits, so that the product of each with an f32 is exact in f64.
constexpr double kInversePiParts[] = {0x517cc1bp-28,  0x727220ap-56,  0x94fe13ap-84, 0xbe8fa9ap-112,
                                      0x6ee06dbp-140, 0x14acc9ep-168, 0x21c820fp-196};

// The multiples of pi * unit, moved back by `phase` of one.
struct Grid {
  double unit;
  double phase;
};

// An angle as point n of a grid, plus r.
struct ReducedAngle {
  Value n;  // An i32 of which only the lowest bit is right.
  Value r;
};

ReducedAngle reduce_ordinary(Value x, Grid grid) {
  double scale = inv_pi / grid.unit;
  Value shifted = grid.phase == 0 ? fma(x, scale, kRounder) : fma(x, scale, grid.phase) + kRounder;
  Value point = shifted - kRounder;
  if (grid.phase != 0) point = point - grid.phase;
  Value r = x;
  for (double part : kPiParts) r = fma(point, -part * grid.unit, r);
  return {bitcast(shifted, DType::i32), r};
}

// Whole numbers leave each product before it is added, so no digit is lost when the remainder is small.
ReducedAngle reduce_huge(Value x, Grid grid) {
  Value wide = convert(x, DType::f64);
  Value n = like(wide, 0);
  Value rest = like(wide, grid.phase);
  for (double part : kInversePiParts) {
    Value product = wide * (part / grid.unit);
    product = fma(round_to_even(product * 0.5), -2, product);
    Value whole = round_to_even(rest + product);
    rest = rest + (product - whole);
    n = n + whole;
  }
  return {bitcast(convert(n, DType::f32) + kRounder, DType::i32), convert(rest * (pi * grid.unit), DType::f32)};
}

ReducedAngle reduce(Value x, Grid grid) {
  ReducedAngle ordinary = reduce_ordinary(x, grid);
  Value is_huge = abs(x) > kHugeAngle;
  auto with_huge_lanes = [&] {
    ReducedAngle huge = reduce_huge(x, grid);
    return Values{select(is_huge, huge.n, ordinary.n), select(is_huge, huge.r, ordinary.r)};
  };
  Values result =
      branch_values(any_lane(is_huge), with_huge_lanes, [&] { return Values{ordinary.n, ordinary.r}; }, Expect::rarely);
  return {result[0], result[1]};
}

// `a` times the sign of `sign`, an i32.
Value flip_sign(Value a, Value sign) { return bitcast(bitcast(a, DType::i32) ^ (sign & INT32_MIN), DType::f32); }

// sin(a + pi * phase)
Value shifted_sine(Value a, double phase) {
  auto [n, r] = reduce(a, {1, phase});
  return flip_sign(odd_series(r, {-0.16666658, 0.00833303, -0.00019806842, 2.5994661e-06}), n << 31);
}

// asin(a) up to a = 1/2, and acos(a) / 2 from there on, where the series for asin converges too slowly.
Value folded_asin(Value a) {
  Value small = select(a <= 0.5, a, sqrt(fma(a, -0.5, 0.5)));
  return odd_series(small, {0.16666752, 0.074953094, 0.04546915, 0.024184778, 0.042158306});
}

}  // namespace

Value sin(Value x) { return flip_sign(shifted_sine(abs(x), 0), bitcast(x, DType::i32)); }
Value cos(Value x) { return shifted_sine(abs(x), 0.5); }

Value tan(Value x) {
  auto [n, r] = reduce(abs(x), {0.5, 0});
  Value tan_r = odd_series(r, {0.3333313, 0.13339534, 0.053349968, 0.024650503, 0.0027641312, 0.009597253});
  return flip_sign(select((n & 1) == 0, tan_r, -1 / tan_r), bitcast(x, DType::i32));
}

Value asin(Value x) {
  Value a = abs(x);
  Value folded = folded_asin(a);
  return copysign(select(a <= 0.5, folded, fma(folded, -2, pi / 2)), x);
}

Value acos(Value x) {
  Value a = abs(x);
  Value folded = copysign(folded_asin(a), x);
  return select(a <= 0.5, pi / 2 - folded, fma(folded, 2, select(x < 0, like(x, pi), 0)));
}

Value atan(Value x) {
  Value a = abs(x);
  Value steep = a > 1;
  Value angle = odd_series(select(steep, 1 / a, a), {-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934,
                                                     0.043209426, -0.01636652, 0.0029203598});
  return copysign(select(steep, pi / 2 - angle, angle), x);
}

}  // namespace pliant::codegen
