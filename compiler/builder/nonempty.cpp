#include "compiler/builder/nonempty.h"

#include <algorithm>

namespace pliant {
namespace {

// An index or a counter has a limit, which a substitution would leave behind.
bool has_only_free_symbols(const Dim& dim) {
  return std::ranges::all_of(dim.leaves(), [](const Atom* leaf) { return leaf->operands.empty(); });
}

}  // namespace

std::optional<Dim> implied_nonempty(const Dim& fact) {
  if (fact.leaves().size() != 1 || !has_only_free_symbols(fact)) return std::nullopt;
  const Atom& symbol = *fact.leaves()[0];
  if (symbol.range.low != 0 || substitute(fact, [](const Atom&) { return Dim(0); }) != 0) return std::nullopt;
  return less_equal(1, symbol.self);
}

// With n + 1 in place of n, the usual rules, which know that n is at least 0, do the work.
Dim given_nonempty(const Builder& b, const Dim& dim) {
  if (!is_modest(dim) || !has_only_free_symbols(dim)) return dim;
  const auto shifted = [&](const Dim& formula, int64_t by) {
    return substitute(formula, [&](const Atom& symbol) {
      return symbol.range.low == 0 && b.decide(less_equal(1, symbol.self)) == 1 ? symbol.self + by : symbol.self;
    });
  };
  const Dim simpler = shifted(shifted(dim, 1), -1);
  return simpler.weight() < dim.weight() ? simpler : dim;
}

}  // namespace pliant
