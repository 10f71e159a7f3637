#include <array>
#include <numbers>

#include "compiler/codegen/function.h"
#include "compiler/codegen/math/functions.h"
#include "compiler/codegen/math/pair.h"
#include "compiler/codegen/math/polynomial.h"

namespace pliant::codegen {
namespace {

using std::numbers::inv_pi;
using std::numbers::pi;

// Pi as a sum of three values, which is enough for all but huge angles.
constexpr std::array kPiPartsF32{0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49};
constexpr std::array kPiPartsF64{0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109};

// The fraction of 2 / pi, in digits of kDigitBits bits.
constexpr int kDigitBits = 48;
constexpr double kTwoOverPiDigits[] = {0xa2f9836e4e44, 0x1529fc2757d1, 0xf534ddc0db62, 0x95993c439041, 0xfe5163abdebb,
                                       0xc561b7246e3a, 0x424dd2e00649, 0x2eea09d1921c, 0xfe1deb1cb129, 0xa73ee88235f5,
                                       0x2ebb4484e99c, 0x7026b45f7e41, 0x3991d6398353, 0x39f49c845f8b, 0xbdf9283b1ff8,
                                       0x97ffde05980f, 0xef2f118b5a0a, 0x6d1f6d367ecf, 0x27cb09b74f46, 0x3f669e5fea2d,
                                       0x7527bac7ebe5, 0xf17b3d0739f7, 0x8a5292ea6bfb, 0x5fb11f8d5d08, 0x56033046fc7b};

// 1 / pi in pieces of 28 bits, so that the product of each with an f32 is exact in f64.
constexpr double kInversePiParts[] = {0x517cc1bp-28,  0x727220ap-56,  0x94fe13ap-84, 0xbe8fa9ap-112,
                                      0x6ee06dbp-140, 0x14acc9ep-168, 0x21c820fp-196};

// The multiples of pi * unit, moved back by `phase` of one.
struct Grid {
  double unit;
  double phase;
};
constexpr Grid kQuarterTurns{0.5, 0};

// An angle as point n of a grid, plus r.
struct ReducedAngle {
  Value n;  // An integer of which only the lowest bit is right, or two for an f64.
  Value r;
};

ReducedAngle reduce_ordinary(Value x, Grid grid) {
  double scale = inv_pi / grid.unit;
  Value shifted = grid.phase == 0 ? fma(x, scale, rounder(x)) : fma(x, scale, grid.phase) + rounder(x);
  Value point = shifted - rounder(x);
  if (grid.phase != 0) point = point - grid.phase;
  Value r = x;
  for (double part : by_width(x, kPiPartsF32, kPiPartsF64)) r = fma(point, -part * grid.unit, r);
  return {to_bits(shifted), r};
}

// Whole numbers leave each product before it is added, so no digit is lost when the remainder is small.
ReducedAngle reduce_huge_f32(Value x, Grid grid) {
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
  return {to_bits(convert(n, DType::f32) + rounder(x)), convert(rest * (pi * grid.unit), DType::f32)};
}

// Likewise, to quarter turns, for an `x` without a sign. The leading digits of 2 / pi would add only whole turns, so
// each lane skips as many as its exponent allows, and the five after those give all the bits that any f64 needs.
ReducedAngle reduce_huge_f64(Value x) {
  constexpr int kDigits = 5, kMultiplesOfFour = 1023 + 52 + 2;  // The biased exponent from which all values are.
  constexpr double kDigitWeight = 1.0 / static_cast<double>(int64_t{1} << kDigitBits);
  Value exponent = convert(to_bits(x) >> 52, DType::i32);
  Value first = convert(at_least(exponent - kMultiplesOfFour, 0) / kDigitBits, DType::i64);
  Value zero = like(x, 0);
  auto add_digit = [&](Value digit, Values carried) {
    Value scaled = carried[0] * kDigitWeight, n = carried[1];
    Pair rest{carried[2], carried[3]};
    Pair product = exact_product(scaled, look_up(kTwoOverPiDigits, first + digit));
    for (Value term : {product.high, product.low}) {
      term = fma(round_to_even(term * 0.25), -4, term);
      Value whole = round_to_even(rest.high + term);
      Value own = round_to_even(term);
      Pair sum = exact_sum(rest.high, term - own);
      rest = exact_sum(sum.high - (whole - own), sum.low + rest.low);
      n = n + whole;
    }
    return Values{scaled, n, rest.high, rest.low};
  };
  Values sums = loop(constant(x, DType::i64, 0), constant(x, DType::i64, kDigits), 1,
                     {x * power_of_two(1023 - first * kDigitBits), zero, zero, zero}, add_digit);
  Pair quarter_turn{like(x, kPiPartsF64[0] / 2), like(x, kPiPartsF64[1] / 2)};
  return {to_bits(sums[1] + rounder(x)), (Pair{sums[2], sums[3]} * quarter_turn).rounded()};
}

// The grid of an f64 is kQuarterTurns.
ReducedAngle reduce(Value x, Grid grid) {
  ReducedAngle ordinary = reduce_ordinary(x, grid);
  Value is_huge = abs(x) > by_width(x, 0x1p17, 0x1p30);
  auto with_huge_lanes = [&] {
    ReducedAngle huge = is_f64(x) ? reduce_huge_f64(x) : reduce_huge_f32(x, grid);
    return Values{select(is_huge, huge.n, ordinary.n), select(is_huge, huge.r, ordinary.r)};
  };
  Values result =
      branch_values(any_lane(is_huge), with_huge_lanes, [&] { return Values{ordinary.n, ordinary.r}; }, Expect::rarely);
  return {result[0], result[1]};
}

// `a` times the sign of `sign`, an integer of its width.
Value flip_sign(Value a, Value sign) {
  return from_bits(to_bits(a) ^ (sign & by_width<int64_t>(a, INT32_MIN, INT64_MIN)));
}

// sin(a + quarters * pi / 2). One series over a half turn would lose the last bits near its ends.
Value shifted_sine_f64(Value a, int quarters) {
  auto [n, r] = reduce(a, kQuarterTurns);
  Value square = r * r;
  Value sine = odd_series(r, {-0.16666666666666666, 0.008333333333330925, -0.00019841269836722418,
                              2.755731608381636e-06, -2.5051127944014188e-08, 1.5917848524808262e-10});
  Value fitted = polynomial(square, {0.041666666666666664, -0.0013888888888887382, 2.480158729874307e-05,
                                     -2.7557317260008837e-07, 2.0876143827993133e-09, -1.1382456778061306e-11});
  Value cosine = fma(square, fma(square, fitted, -0.5), 1);
  Value quadrant = n + quarters;
  return flip_sign(select((quadrant & 1) == 0, sine, cosine), quadrant << 62);
}

Value shifted_sine(Value a, int quarters) {
  if (is_f64(a)) return shifted_sine_f64(a, quarters);
  auto [n, r] = reduce(a, {1, quarters * 0.5});
  return flip_sign(odd_series(r, {-0.16666658, 0.00833303, -0.00019806842, 2.5994661e-06}), n << 31);
}

// asin(a) up to a = 1/2, and acos(a) / 2 from there on, where the series for asin converges too slowly.
Value folded_asin(Value a) {
  Value small = select(a <= 0.5, a, sqrt(fma(a, -0.5, 0.5)));
  return odd_series(
      small, {0.16666752, 0.074953094, 0.04546915, 0.024184778, 0.042158306},
      {0.16666666666666669, 0.07499999999998433, 0.04464285714635543, 0.030381944138531247, 0.02237217294214989,
       0.017352392720869973, 0.013971212973552933, 0.011479177415184906, 0.01032281435018578, 0.005457506718640358,
       0.01740087944269402, -0.014851887071247204, 0.028757851367421566});
}

}  // namespace

Value sin(Value x) { return flip_sign(shifted_sine(abs(x), 0), to_bits(x)); }
Value cos(Value x) { return shifted_sine(abs(x), 1); }

Value tan(Value x) {
  auto [n, r] = reduce(abs(x), kQuarterTurns);
  Value tan_r =
      odd_series(r, {0.3333313, 0.13339534, 0.053349968, 0.024650503, 0.0027641312, 0.009597253},
                 {0.3333333333333333, 0.1333333333333299, 0.053968253968667945, 0.021869488516520486,
                  0.008863236016252708, 0.0035921208049690275, 0.0014559042981775359, 0.0005895662392801854,
                  0.0002412654559536198, 8.987051776064763e-05, 5.5823306278008446e-05, -1.134486959744305e-05,
                  3.6820343088757494e-05, -1.8479504890961434e-05, 8.522839549794803e-06});
  return flip_sign(select((n & 1) == 0, tan_r, -1 / tan_r), to_bits(x));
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
  Value angle = odd_series(
      select(steep, 1 / a, a),
      {-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652, 0.0029203598},
      {-0.3333333333333333,    0.19999999999999554,  -0.14285714285648404,   0.11111111107234799,
       -0.09090908969557403,   0.07692305354678655,  -0.06666636435777692,   0.05882074956371294,
       -0.05261265735709454,   0.04752086773576656,  -0.04308119655330471,   0.03872640214042632,
       -0.033750132001619734,  0.027567942297344678, -0.020238706986393514,  0.012756172907694298,
       -0.006575683344151699,  0.002622977891906089, -0.0007518472526973822, 0.0001368724853148122,
       -1.1832505417555692e-05});
  return copysign(select(steep, pi / 2 - angle, angle), x);
}

}  // namespace pliant::codegen
