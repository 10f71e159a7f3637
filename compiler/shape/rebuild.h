#pragma once

#include "compiler/shape/dim.h"

// For code that takes a formula apart, and puts it together from changed parts.
namespace pliant {

inline bool is_leaf(const Atom& atom) { return atom.kind == AtomKind::symbol || atom.kind == AtomKind::index; }

// The operation of an atom that is no leaf.
inline Dim made_of(AtomKind kind, const Dims& x) {
  switch (kind) {
    case AtomKind::floor_div: return floor_div(x[0], x[1]);
    case AtomKind::min: return min(x[0], x[1]);
    case AtomKind::max: return max(x[0], x[1]);
    case AtomKind::less_equal: return less_equal(x[0], x[1]);
    case AtomKind::equal: return equal(x[0], x[1]);
    case AtomKind::select: return select(x[0], x[1], x[2]);
    default: return broadcast(x[0], x[1]);
  }
}

// The same polynomial, with change(factor) for each factor.
template <typename Change>
Dim with_atoms(const Dim& dim, const Change& change) {
  Dim total = dim.constant_term();
  for (const Term& term : dim.terms()) {
    Dim value = term.coefficient;
    for (const Atom* factor : term.factors) value = value * change(*factor);
    total = total + value;
  }
  return total;
}

}  // namespace pliant
