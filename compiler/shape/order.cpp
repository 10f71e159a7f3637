// What can be proved about the order of Dims, and the functions that simplify by it.
#include <algorithm>

#include "compiler/shape/dim_table.h"

namespace pliant {
namespace {

constexpr int kProofSteps = 48;
constexpr size_t kBroadcastPartsSearched = 64;
constexpr int64_t kLargestScale = 1 << 16;

// Proves that a polynomial is not negative by replacing its newest atom with that atom's bounds.
class Prover {
 public:
  bool nonnegative(const Dim& dim) {
    const Range range = dim.range();
    if (range.low >= 0) return true;
    if (range.high < 0 || --steps_left_ < 0 || !is_modest(dim)) return false;

    std::vector<const Atom*> atoms;
    for (const Term& term : dim.terms())
      for (const Atom* factor : term.factors)
        if (!factor->operands.empty() && std::ranges::find(atoms, factor) == atoms.end()) atoms.push_back(factor);
    std::ranges::sort(atoms, std::greater(), &Atom::id);
    return std::ranges::any_of(atoms, [&](const Atom* atom) { return by_bounds_of(*atom, dim); });
  }

 private:
  bool by_bounds_of(const Atom& atom, const Dim& dim) {
    Dim scale = 0;
    for (Term term : dim.terms()) {
      const size_t power = std::erase(term.factors, &atom);
      if (power > 1) return false;
      if (power == 1) scale = scale + to_dim(term);
    }
    const bool rises = scale.range().low >= 0;
    if ((!rises && scale.range().high > 0) || !std::ranges::all_of(atom.operands, is_modest)) return false;

    const Dim rest = dim - scale * atom.self;
    const Dims& x = atom.operands;
    const auto with = [&](const Dim& bound) { return nonnegative(rest + scale * bound); };
    switch (atom.kind) {
      case AtomKind::symbol:
      case AtomKind::index: return with(rises ? Dim(0) : x[0] - 1);
      case AtomKind::min: return rises ? with(x[0]) && with(x[1]) : with(x[0]) || with(x[1]);
      case AtomKind::max: return rises ? with(x[0]) || with(x[1]) : with(x[0]) && with(x[1]);
      case AtomKind::broadcast: return with(x[0]) && with(x[1]);
      case AtomKind::select: return with(x[1]) && with(x[2]);
      case AtomKind::floor_div: {
        const int64_t divisor = x[1].constant().value_or(0);
        if (divisor <= 0 || divisor > kLargestScale) return false;
        // Both sides are times the divisor, and a multiple of it that is above -divisor is not negative.
        return nonnegative(rest * divisor + scale * (rises ? x[0] - divisor + 1 : x[0]) + divisor - 1);
      }
      case AtomKind::less_equal:
      case AtomKind::equal: return with(rises ? 0 : 1);
    }
    return false;
  }

  int steps_left_ = kProofSteps;
};

bool proves_less(const Dim& a, const Dim& b) {
  return a.range().high < b.range().low || (is_modest(a) && is_modest(b) && Prover().nonnegative(b - a - 1));
}

Dim make_atom(AtomKind kind, const Dims& operands, Range range) {
  const auto symbolic = std::ranges::find_if(operands, [](const Dim& operand) { return !operand.is_constant(); });
  return symbolic->table()->atom(kind, operands, range);
}

// The two operands of a symmetric function, in an order that does not depend on addresses.
Dims ordered(const Dim& a, const Dim& b) {
  const auto key = [](const Dim& dim) {
    std::vector<int64_t> numbers{dim.is_constant()};
    for (const Term& term : dim.terms()) {
      for (const Atom* factor : term.factors) numbers.push_back(factor->id);
      numbers.push_back(term.coefficient);
    }
    numbers.push_back(dim.constant_term());
    return numbers;
  };
  return key(a) <= key(b) ? Dims{a, b} : Dims{b, a};
}

// a and b without what they have in common, so that equal comparisons look the same.
std::pair<Dim, Dim> cancel(const Dim& a, const Dim& b) {
  if (!is_modest(a) || !is_modest(b)) return {a, b};
  const Dim difference = a - b;
  Dim left = 0;
  for (const Term& term : difference.terms())
    if (term.coefficient > 0) left = left + to_dim(term);
  if (left == 0) left = difference.constant_term();
  return {left, left - difference};
}

Range hull(const Dim& a, const Dim& b) {
  return {std::min(a.range().low, b.range().low), std::max(a.range().high, b.range().high)};
}

// The search is bounded by its steps and not by the weight of `whole`, or a heavy size would grow with every use.
bool is_broadcast_of(const Dim& whole, const Dim& part) {
  Dims parts{whole};
  for (size_t i = 0; i < parts.size() && i < kBroadcastPartsSearched; ++i) {
    if (parts[i] == part) return true;
    if (const Atom* atom = parts[i].as_atom(); atom && atom->kind == AtomKind::broadcast)
      parts.insert(parts.end(), atom->operands.begin(), atom->operands.end());
  }
  return false;
}

// Whether `other` is 1 whenever the symbol `size` is, as min(size, 512) is.
bool is_one_with(const Dim& other, const Dim& size) {
  const Atom* symbol = size.as_atom();
  if (!symbol || symbol->kind != AtomKind::symbol || !is_modest(other) || other.leaves().size() != 1) return false;
  return other.mentions(symbol) && substitute(other, [](const Atom&) { return Dim(1); }) == 1;
}

}  // namespace

bool proves_less_equal(const Dim& a, const Dim& b) {
  return a == b || a.range().high <= b.range().low || (is_modest(a) && is_modest(b) && Prover().nonnegative(b - a));
}

Dim min(const Dim& a, const Dim& b) {
  if (proves_less_equal(a, b)) return a;
  if (proves_less_equal(b, a)) return b;
  return make_atom(AtomKind::min, ordered(a, b), {hull(a, b).low, std::min(a.range().high, b.range().high)});
}

Dim max(const Dim& a, const Dim& b) {
  if (proves_less_equal(a, b)) return b;
  if (proves_less_equal(b, a)) return a;
  return make_atom(AtomKind::max, ordered(a, b), {std::max(a.range().low, b.range().low), hull(a, b).high});
}

Dim clamp(const Dim& value, const Dim& low, const Dim& high) { return min(max(value, low), high); }

Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false) {
  if (condition.is_constant()) return condition != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  return make_atom(AtomKind::select, {condition, if_true, if_false}, hull(if_true, if_false));
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == 1 || is_broadcast_of(b, a)) return b;
  if (b == 1 || is_broadcast_of(a, b) || a.is_constant()) return a;
  if (b.is_constant() || is_one_with(a, b)) return b;
  if (is_one_with(b, a)) return a;
  return make_atom(AtomKind::broadcast, ordered(a, b), hull(a, b));
}

Dim less_equal(const Dim& a, const Dim& b) {
  if (proves_less_equal(a, b)) return 1;
  if (proves_less(b, a)) return 0;
  const auto [left, right] = cancel(a, b);
  return make_atom(AtomKind::less_equal, {left, right}, {0, 1});
}

Dim equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  if (proves_less(a, b) || proves_less(b, a)) return 0;
  const Dims sides = ordered(a, b);
  if (sides[1].is_constant() && sides[0].range().low == 0 && sides[0].range().high == 1)
    return sides[1] == 1 ? sides[0] : negate(sides[0]);
  const auto [left, right] = cancel(sides[0], sides[1]);
  return make_atom(AtomKind::equal, ordered(left, right), {0, 1});
}

Dim not_equal(const Dim& a, const Dim& b) { return negate(equal(a, b)); }

Dim less(const Dim& a, const Dim& b) {
  return a.is_constant() && is_modest(a) ? less_equal(a + 1, b) : negate(less_equal(b, a));
}

Dim both(const Dim& a, const Dim& b) { return min(a, b); }
Dim either(const Dim& a, const Dim& b) { return max(a, b); }
Dim negate(const Dim& condition) { return 1 - condition; }

}  // namespace pliant
