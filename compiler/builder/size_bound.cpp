#include "compiler/builder/size_bound.h"

#include <algorithm>
#include <cmath>

#include "vm/core/tensor.h"

namespace pliant {
namespace {

constexpr int kBoundSteps = 256;  // Of the search for one term. Past them, atoms are no longer looked into.

using Factors = std::vector<const Atom*>;

double size_of_number(int64_t number) { return std::abs(static_cast<double>(number)); }

double bound_by_ranges(const Factors& factors) {
  double bound = 1;
  for (const Atom* factor : factors) {
    const bool is_counter = factor->kind == AtomKind::symbol && !factor->operands.empty();
    const int64_t high = is_counter ? std::min(factor->range.high, kMaxElements) : factor->range.high;
    bound *= std::max(size_of_number(factor->range.low), size_of_number(high));
  }
  return bound;
}

// Takes `part` out of `factors`, if all of it is there.
bool take_out(Factors& factors, const Factors& part) {
  Factors rest = factors;
  for (const Atom* factor : part) {
    const auto found = std::ranges::find(rest, factor);
    if (found == rest.end()) return false;
    rest.erase(found);
  }
  factors = std::move(rest);
  return true;
}

bool has_no_negative_term(const Dim& dim) {
  const auto is_natural = [](const Atom* factor) { return factor->range.low >= 0; };
  return std::ranges::all_of(dim.terms(), [&](const Term& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, is_natural);
  });
}

// Takes out of `factors` some whose product is at most a multiple of max(size, 1), and gives that multiple.
std::optional<double> take_within(const Dim& size, Factors& factors) {
  if (size.terms().size() > 1 && !has_no_negative_term(size)) return std::nullopt;
  for (const Term& term : size.terms())
    if (take_out(factors, term.factors))
      return (1 + size_of_number(size.constant_term())) / size_of_number(term.coefficient);
  const Atom* atom = size.as_atom();
  if (!atom || (atom->kind != AtomKind::max && atom->kind != AtomKind::broadcast) || !is_modest(size))
    return std::nullopt;
  for (const Dim& operand : atom->operands)
    if (const auto multiple = has_no_negative_term(operand) ? take_within(operand, factors) : std::nullopt)
      return multiple;
  return std::nullopt;
}

double bound_by_shape(Factors factors, const Dims& shape) {
  double bound = kMaxElements;
  for (const Dim& size : shape) {
    if (size.is_constant())
      bound /= std::max(size_of_number(size.constant_term()), 1.0);
    else
      bound *= take_within(size, factors).value_or(1);
  }
  return bound * bound_by_ranges(factors);
}

class BoundSearch {
 public:
  explicit BoundSearch(std::span<const Dims> shapes) : shapes_(shapes) {}

  // These two bound the magnitude of a product.
  double of(const Factors& factors) {
    double bound = bound_by_ranges(factors);
    for (const Dims& shape : shapes_) bound = std::min(bound, bound_by_shape(factors, shape));
    for (const Atom* factor : factors) {
      if (factor->operands.empty() || --steps_left_ < 0) continue;
      Factors rest = factors;
      take_out(rest, {factor});
      bound = std::min(bound, std::max(below_zero(*factor, rest), above_zero(factor->self, rest)));
    }
    return bound;
  }

  double of(const Dim& dim, const Factors& rest) {
    double bound = dim.constant_term() == 0 ? 0 : size_of_number(dim.constant_term()) * of(rest);
    for (Term term : dim.terms()) {
      term.factors.insert(term.factors.end(), rest.begin(), rest.end());
      bound += size_of_number(term.coefficient) * of(term.factors);
    }
    return bound;
  }

 private:
  // The same, where the first factor is negative, and where it is positive.
  double below_zero(const Atom& atom, const Factors& rest) {
    if (atom.range.low >= 0) return 0;
    if (atom.range.low != saturating::kMin) return size_of_number(atom.range.low) * of(rest);
    if (atom.kind == AtomKind::floor_div) return of(atom.operands[0], rest);
    double bound = 0;
    for (const Dim& operand : atom.operands) bound = std::max(bound, of(operand, rest));
    return bound;
  }

  double above_zero(const Dim& dim, Factors rest) {
    const Atom* atom = dim.as_atom();
    if (--steps_left_ < 0) return HUGE_VAL;
    if (!atom || atom->operands.empty()) return of(dim, rest);
    const Dims& x = atom->operands;
    switch (atom->kind) {
      case AtomKind::symbol:
      case AtomKind::index: return above_zero(x[0], rest);
      case AtomKind::min: return std::min(above_zero(x[0], rest), above_zero(x[1], rest));
      case AtomKind::max:
      case AtomKind::broadcast: return std::max(above_zero(x[0], rest), above_zero(x[1], rest));
      case AtomKind::select: return std::max(above_zero(x[1], rest), above_zero(x[2], rest));
      case AtomKind::floor_div:
        if (const Atom* divisor = x[1].as_atom()) take_out(rest, {divisor});
        return of(x[0], rest) / std::max(size_of_number(x[1].constant().value_or(1)), 1.0);
      case AtomKind::less_equal:
      case AtomKind::equal: break;
    }
    return of(rest);
  }

  std::span<const Dims> shapes_;
  int steps_left_ = kBoundSteps;
};

}  // namespace

double bound_by_shapes(const Dim& formula, std::span<const Dims> shapes) {
  double bound = size_of_number(formula.constant_term());
  for (const Term& term : formula.terms())
    bound += size_of_number(term.coefficient) * BoundSearch(shapes).of(term.factors);
  return bound;
}

}  // namespace pliant
