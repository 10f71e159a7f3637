#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "vm/core/arithmetic.h"

namespace pliant {

class DimTable;
struct Atom;
struct Polynomial;
struct Term;

// Inclusive bounds. The extremes of int64_t mean that there is none.
struct Range {
  int64_t low = saturating::kMin;
  int64_t high = saturating::kMax;
};

// A symbolic integer: a size, an index, an address or a condition (0 or 1). It is a constant plus an interned
// polynomial over atoms, kept in a normal form, so `==` says whether two are known to be the same.
class Dim {
 public:
  Dim(int64_t constant = 0) : constant_(constant) {}
  Dim(const Polynomial* polynomial, int64_t constant) : polynomial_(polynomial), constant_(constant) {}

  bool is_constant() const { return polynomial_ == nullptr; }
  std::optional<int64_t> constant() const { return is_constant() ? std::optional(constant_) : std::nullopt; }
  int64_t constant_term() const { return constant_; }
  Dim with_constant_term(int64_t constant) const { return {polynomial_, constant}; }
  std::span<const Term> terms() const;
  const Atom* as_atom() const;  // Null unless this is exactly one atom.
  DimTable* table() const;      // Null for a constant.

  Range range() const;
  std::span<const Atom* const> leaves() const;  // The symbols and indices in it, oldest first.
  bool mentions(const Atom* leaf) const;
  bool has_index() const;
  int64_t weight() const;  // The number of atoms when it is written out.

  size_t hash() const;
  friend bool operator==(const Dim&, const Dim&) = default;

 private:
  const Polynomial* polynomial_ = nullptr;
  int64_t constant_ = 0;
};

using Dims = std::vector<Dim>;

enum class AtomKind : uint8_t {
  symbol,  // Known only at run time. If it has an operand, it is below that.
  index,   // Runs over [0, operand) inside a kernel. `number` tells the indices of one map apart.
  floor_div,
  min,
  max,
  less_equal,
  equal,
  select,
  broadcast,
};

struct Atom {
  AtomKind kind = AtomKind::symbol;
  Dims operands;
  int64_t number = 0;
  std::string name;  // Of a symbol that the user knows by one.

  // Filled in by the table.
  uint32_t id = 0;
  int depth = 1;
  Range range;
  std::vector<const Atom*> leaves;
  int64_t weight = 1;
  Dim self;
};

struct Term {
  int64_t coefficient = 1;
  std::vector<const Atom*> factors;  // Oldest first; a power is a repeat.

  friend bool operator==(const Term&, const Term&) = default;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim product(std::span<const Dim> factors);
Dim to_dim(const Term& term);
std::optional<std::vector<int64_t>> fixed_shape(std::span<const Dim> dims);  // If all are constants.

// With a divisor of 0 these give some value, and do not fail.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim mod(const Dim& a, const Dim& b);  // Has b's sign.
std::optional<Dim> divide_exactly(const Dim& a, const Dim& b);

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim clamp(const Dim& value, const Dim& low, const Dim& high);  // `high` wins where they cross.
Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false);
// The size that a and b broadcast to, provided that they do.
Dim broadcast(const Dim& a, const Dim& b);

// Conditions.
Dim equal(const Dim& a, const Dim& b);
Dim not_equal(const Dim& a, const Dim& b);
Dim less_equal(const Dim& a, const Dim& b);
Dim less(const Dim& a, const Dim& b);
Dim both(const Dim& a, const Dim& b);
Dim either(const Dim& a, const Dim& b);
Dim negate(const Dim& condition);

// False means "not proved".
bool proves_less_equal(const Dim& a, const Dim& b);

// Whether its numbers are small enough that sums and products with it stay exact.
bool is_modest(const Dim& dim);

// Replaces the leaves for which `replacement` gives a value, all at once.
using LeafReplacement = std::function<std::optional<Dim>(const Atom& leaf)>;
Dim substitute(const Dim& dim, const LeafReplacement& replacement);

// The c for which `dim` is c * leaf + rest, where neither c nor rest mentions `leaf`, if there is one.
std::optional<Dim> coefficient_of(const Dim& dim, const Atom* leaf);

// The terms of `dim` that mention no index, with its constant.
Dim without_indices(const Dim& dim);

// As in "(height + 1) // 2". An index is "i" and its number; a symbol without a name is "?" unless `name_of` is given.
std::string to_string(const Dim& dim, const std::function<std::string(const Atom& symbol)>& name_of = nullptr);
inline std::string format_as(const Dim& dim) { return to_string(dim); }
// As in "min(a, b)" and "a // b". The operands of a division must have their brackets.
std::string operation_text(AtomKind kind, std::span<const std::string> operands);

inline size_t hash_combine(size_t seed, size_t value) { return (seed ^ value) * 0x9E3779B97F4A7C15ULL + (seed >> 29U); }

}  // namespace pliant

template <>
struct std::hash<pliant::Dim> {
  size_t operator()(const pliant::Dim& dim) const { return dim.hash(); }
};
