// Division of Dims.
#include <algorithm>
#include <numeric>

#include "compiler/shape/dim_table.h"

namespace pliant {
namespace {

constexpr int kMaxQuotientTerms = 64;

Term leading_term(const Dim& dim) { return dim.is_constant() ? Term{dim.constant_term(), {}} : dim.terms()[0]; }

std::optional<Term> divide(Term term, const Term& divisor) {
  if (term.coefficient == saturating::kMin || term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Atom* factor : divisor.factors) {
    const auto found = std::ranges::find(term.factors, factor);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

Dim quotient_atom(const Dim& a, const Dim& b) {
  const Range top = a.range(), bottom = b.range();
  Range range;
  if (b.is_constant() && bottom.low > 0) {
    if (top.low != saturating::kMin) range.low = saturating::floor_div(top.low, bottom.low);
    if (top.high != saturating::kMax) range.high = saturating::floor_div(top.high, bottom.low);
    if (range.low == range.high) return range.low;
  } else if (bottom.low >= 0) {
    range = {std::min<int64_t>(top.low, 0), std::max<int64_t>(top.high, 0)};
  }
  return (a.table() ? a.table() : b.table())->atom(AtomKind::floor_div, {a, b}, range);
}

// `a` has no term that `divisor` divides, and its constant is in [0, divisor).
Dim divide_remainder(const Dim& a, int64_t divisor) {
  if (a.is_constant()) return 0;
  int64_t common = divisor;
  for (const Term& term : a.terms()) common = std::gcd(common, term.coefficient);
  if (common > 1)
    return floor_div(*divide_exactly(a.with_constant_term(0), common) + a.constant_term() / common, divisor / common);

  // (x // c + k) // d is (x + k * c) // (c * d).
  const Atom* inner = a.with_constant_term(0).as_atom();
  if (inner && inner->kind == AtomKind::floor_div && inner->operands[1].constant() > 0 && is_modest(inner->operands[1]))
    return floor_div(inner->operands[0] + inner->operands[1] * a.constant_term(), inner->operands[1] * divisor);
  return quotient_atom(a, divisor);
}

}  // namespace

std::optional<Dim> divide_exactly(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  Dim quotient = 0, remainder = a;
  for (int step = 0; step < kMaxQuotientTerms && remainder != 0; ++step) {
    const std::optional<Term> term = divide(leading_term(remainder), leading_term(b));
    if (!term) return std::nullopt;
    quotient = quotient + to_dim(*term);
    remainder = remainder - to_dim(*term) * b;
  }
  return remainder == 0 ? std::optional(quotient) : std::nullopt;
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return saturating::floor_div(a.constant_term(), b.constant_term());
  if (a == 0 || b == 0) return 0;
  if (b == 1) return a;
  if (!is_modest(a.with_constant_term(0)) || !is_modest(b)) return quotient_atom(a, b);
  if (const std::optional<Dim> exact = divide_exactly(a, b)) return *exact;
  if (b.is_constant() && b.constant_term() < 0) return floor_div(-a, -b);

  Dim quotient = 0;
  if (b.is_constant() || (b.terms().size() == 1 && b.constant_term() == 0))
    for (const Term& term : a.terms())
      if (const std::optional<Term> part = divide(term, leading_term(b))) quotient = quotient + to_dim(*part);
  if (b.is_constant()) quotient = quotient + saturating::floor_div(a.constant_term(), b.constant_term());
  const Dim remainder = a - quotient * b;
  if (proves_less_equal(0, remainder) && proves_less_equal(remainder + 1, b)) return quotient;
  return b.is_constant() ? quotient + divide_remainder(remainder, b.constant_term()) : quotient_atom(a, b);
}

Dim ceil_div(const Dim& a, const Dim& b) {
  return b.constant() > 0 && is_modest(a) && is_modest(b) ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}

Dim mod(const Dim& a, const Dim& b) { return a - b * floor_div(a, b); }

}  // namespace pliant
