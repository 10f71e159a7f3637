#include "vm/link/size_comparison.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "vm/core/arithmetic.h"

namespace pliant {
namespace {

constexpr size_t kMostTerms = 64;

// The normal form: a polynomial over a common denominator, in lowest terms.
struct SizePolynomial {
  // A size is the position of its name. What else is unknown has a negative number.
  using Factors = std::vector<int64_t>;

  std::optional<int64_t> number() const {
    if (terms.empty()) return 0;
    return terms.size() == 1 && terms.contains({}) && denominator == 1 ? std::optional(terms.at({})) : std::nullopt;
  }

  std::map<Factors, int64_t> terms;
  int64_t denominator = 1;

  friend auto operator<=>(const SizePolynomial&, const SizePolynomial&) = default;
};

class SizeComparison {
 public:
  bool differ(const SizeFormula& first, const SizeFormula& second) {
    const SizePolynomial a = normal_form(first), b = normal_form(second), difference = sum(a, times(b, number(-1)));
    return is_exact_ && a.number().has_value() == b.number().has_value() && is_nonzero(difference);
  }

 private:
  using Kind = SizeFormula::Kind;
  using Factors = SizePolynomial::Factors;
  // Of a division by a positive number, the remainder. Of anything else the result, about which nothing is known.
  struct Unknown {
    Kind operation;
    SizePolynomial a, b;

    friend bool operator==(const Unknown&, const Unknown&) = default;
  };

  int64_t exact(int64_t saturated) {
    if (saturated != saturating::kMin && saturated != saturating::kMax) return saturated;
    is_exact_ = false;
    return 1;
  }

  SizePolynomial number(int64_t value) { return reduced({.terms = {{Factors(), exact(value)}}}); }

  SizePolynomial unknown(const Unknown& wanted) {
    const int64_t position = std::ranges::find(unknowns_, wanted) - unknowns_.begin();
    if (position == std::ssize(unknowns_)) unknowns_.push_back(wanted);
    return {.terms = {{Factors{~position}, 1}}};
  }

  SizePolynomial reduced(SizePolynomial x) {
    std::erase_if(x.terms, [](const auto& term) { return term.second == 0; });
    is_exact_ &= x.terms.size() <= kMostTerms;
    if (!is_exact_) return {};
    int64_t common = x.denominator;
    for (const auto& [factors, coefficient] : x.terms) common = std::gcd(common, coefficient);
    for (auto& [factors, coefficient] : x.terms) coefficient /= common;
    x.denominator /= common;
    return x;
  }

  void add_term(SizePolynomial& total, const Factors& factors, int64_t coefficient, int64_t scale) {
    int64_t& sum = total.terms[factors];
    sum = exact(saturating::add(sum, exact(saturating::mul(coefficient, scale))));
  }

  SizePolynomial sum(const SizePolynomial& a, const SizePolynomial& b) {
    SizePolynomial total{.denominator = exact(saturating::mul(a.denominator, b.denominator))};
    for (const auto& [factors, coefficient] : a.terms) add_term(total, factors, coefficient, b.denominator);
    for (const auto& [factors, coefficient] : b.terms) add_term(total, factors, coefficient, a.denominator);
    return reduced(std::move(total));
  }

  SizePolynomial times(const SizePolynomial& a, const SizePolynomial& b) {
    SizePolynomial total{.denominator = exact(saturating::mul(a.denominator, b.denominator))};
    for (const auto& [left, coefficient] : a.terms) {
      for (const auto& [right, scale] : b.terms) {
        Factors factors(left.size() + right.size());
        std::ranges::merge(left, right, factors.begin());
        add_term(total, factors, coefficient, scale);
      }
    }
    return reduced(std::move(total));
  }

  SizePolynomial normal_form(const SizeFormula& formula) {
    if (formula.kind == Kind::number) return number(formula.value);
    if (formula.kind == Kind::name) return {.terms = {{Factors{formula.value}, 1}}};
    const SizePolynomial a = normal_form(formula.operands[0]), b = normal_form(formula.operands[1]);
    const std::optional<int64_t> left = a.number(), right = b.number();
    if (left && right) return number(SizeFormula::apply(formula.kind, *left, *right));
    switch (formula.kind) {
      case Kind::add: return sum(a, b);
      case Kind::sub: return sum(a, times(b, number(-1)));
      case Kind::mul: return times(a, b);
      case Kind::floor_div: {
        if (right.value_or(0) <= 0) return unknown({formula.kind, a, b});
        const SizePolynomial inverse{.terms = {{Factors(), 1}}, .denominator = right.value_or(1)};
        return times(sum(a, times(unknown({formula.kind, a, b}), number(-1))), inverse);
      }
      default: return unknown({formula.kind, std::min(a, b), std::max(a, b)});
    }
  }

  // The greatest value of a remainder. Nothing for any other unknown.
  std::optional<int64_t> greatest(int64_t factor) const {
    const Unknown& found = unknowns_[~factor];
    const int64_t divisor = found.operation == Kind::floor_div ? found.b.number().value_or(0) : 0;
    return divisor > 0 ? std::optional(divisor - 1) : std::nullopt;
  }

  // At large sizes the terms with the most of them decide. Where there are none, the range of the remainders does.
  bool is_nonzero(const SizePolynomial& x) {
    const auto is_size = [](int64_t factor) { return factor >= 0; };
    int64_t degree = 0, degree_with_remainders = 0, low = 0, high = 0;
    for (const auto& [factors, coefficient] : x.terms) {
      const int64_t sizes = std::ranges::count_if(factors, is_size);
      int64_t& of_its_kind = sizes == std::ssize(factors) ? degree : degree_with_remainders;
      of_its_kind = std::max(of_its_kind, sizes);
      int64_t extreme = coefficient;
      for (const int64_t factor : factors) {
        const std::optional<int64_t> bound = is_size(factor) ? 1 : greatest(factor);
        if (!bound) return false;
        extreme = exact(saturating::mul(extreme, *bound));
      }
      if (factors.empty() || extreme < 0) low = exact(saturating::add(low, extreme));
      if (factors.empty() || extreme > 0) high = exact(saturating::add(high, extreme));
    }
    if (degree > 0 || degree_with_remainders > 0) return degree > degree_with_remainders;
    return is_exact_ && (low > 0 || high < 0);
  }

  std::vector<Unknown> unknowns_;
  bool is_exact_ = true;  // Whether no number has overflowed, and no polynomial has grown too long.
};

}  // namespace

bool proved_to_differ(const SizeFormula& a, const SizeFormula& b) { return SizeComparison().differ(a, b); }

}  // namespace pliant
