#pragma once

#include <deque>

#include "compiler/shape/dim.h"
#include "compiler/shape/intern_index.h"

namespace pliant {

struct Polynomial {
  std::vector<Term> terms;  // Highest degree first, then oldest atoms first.
  DimTable* table = nullptr;
  Range range;
  std::vector<const Atom*> leaves;
  bool has_index = false;
  int64_t weight = 0;
};

// Owns the atoms and polynomials of one module.
class DimTable {
 public:
  DimTable() = default;
  DimTable(const DimTable&) = delete;
  DimTable& operator=(const DimTable&) = delete;

  Dim symbol(Range range, std::string name = {});
  Dim size_symbol(std::string name = {});
  Dim counter(const Dim& limit, std::string name = {});  // A symbol in [0, limit).
  Dim index(int64_t number, const Dim& extent);

  // These two do not simplify: they serve the functions of dim.h.
  Dim atom(AtomKind kind, Dims operands, Range range, int64_t number = 0);
  Dim sum(std::vector<Term> terms, int64_t constant);

 private:
  const Atom& add(Atom atom);

  std::deque<Atom> atoms_;
  std::deque<Polynomial> polynomials_;
  InternIndex<Atom> atoms_by_hash_;
  InternIndex<Polynomial> polynomials_by_hash_;
};

// Throws for a polynomial with too many terms, or too many factors in one.
void limit_polynomial(size_t terms, size_t degree);

// Interval arithmetic, in which a missing bound stays missing.
Range operator+(Range a, Range b);
Range operator*(Range a, Range b);

}  // namespace pliant
