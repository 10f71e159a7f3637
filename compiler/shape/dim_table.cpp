#include "compiler/shape/dim_table.h"

#include <algorithm>

#include "compiler/shape/rebuild.h"
#include "vm/core/error.h"
#include "vm/core/tensor.h"

namespace pliant {
namespace {

using saturating::kMax;
using saturating::kMin;

// A few products can square a formula's size again and again, and whatever walks one recurses.
constexpr size_t kMaxTerms = 4096, kMaxDegree = 256;
constexpr int kMaxDepth = 4096;

int depth_of(const Dim& dim) {
  int depth = 0;
  for (const Term& term : dim.terms())
    for (const Atom* factor : term.factors) depth = std::max(depth, factor->depth);
  return depth;
}

bool is_older(const Atom* a, const Atom* b) { return a->id < b->id; }

bool comes_first(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, is_older);
}

void merge_leaves(std::vector<const Atom*>& leaves, std::span<const Atom* const> more) {
  if (leaves.empty() || more.empty() || is_older(leaves.back(), more.front())) {
    leaves.insert(leaves.end(), more.begin(), more.end());
    return;
  }
  if (std::ranges::includes(leaves, more, is_older)) return;
  std::vector<const Atom*> merged;
  std::ranges::set_union(leaves, more, std::back_inserter(merged), is_older);
  leaves = std::move(merged);
}

void collect_like_terms(std::vector<Term>& terms) {
  for (Term& term : terms) std::ranges::sort(term.factors, is_older);
  std::ranges::sort(terms, comes_first);
  for (size_t i = 1; i < terms.size(); ++i) {
    if (terms[i].factors != terms[i - 1].factors) continue;
    terms[i].coefficient = saturating::add(terms[i].coefficient, terms[i - 1].coefficient);
    terms[i - 1].coefficient = 0;
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
}

Range below(const Dim& limit) { return {0, std::max<int64_t>(limit.range().high, 1) - 1}; }

}  // namespace

void limit_polynomial(size_t terms, size_t degree) {
  if (terms > kMaxTerms || degree > kMaxDegree)
    throw Error(ErrorCode::limit, "the formula of a size is past the limit of {} terms of {} factors", kMaxTerms,
                kMaxDegree);
}

Range operator+(Range a, Range b) {
  return {a.low == kMin || b.low == kMin ? kMin : saturating::add(a.low, b.low),
          a.high == kMax || b.high == kMax ? kMax : saturating::add(a.high, b.high)};
}

Range operator*(Range a, Range b) {
  const auto times = [](int64_t x, int64_t y) {
    const bool unbounded = x == kMin || x == kMax || y == kMin || y == kMax;
    if (!unbounded || x == 0 || y == 0) return saturating::mul(x, y);
    return (x < 0) != (y < 0) ? kMin : kMax;
  };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

const Atom& DimTable::add(Atom atom) {
  Atom& stored = atoms_.emplace_back(std::move(atom));
  stored.id = atoms_.size();
  if (is_leaf(stored)) {
    stored.leaves = {&stored};
  } else {
    for (const Dim& operand : stored.operands) {
      merge_leaves(stored.leaves, operand.leaves());
      stored.weight = saturating::add(stored.weight, operand.weight());
      stored.depth = std::max(stored.depth, depth_of(operand) + 1);
    }
    if (stored.depth > kMaxDepth)
      throw Error(ErrorCode::limit, "the formula of a size is nested past the limit of {}", kMaxDepth);
  }
  stored.self = sum({Term{1, {&stored}}}, 0);
  return stored;
}

Dim DimTable::symbol(Range range, std::string name) { return add({.name = std::move(name), .range = range}).self; }

Dim DimTable::size_symbol(std::string name) { return symbol({0, kMaxElements}, std::move(name)); }

Dim DimTable::counter(const Dim& limit, std::string name) {
  return add({.operands = {limit}, .name = std::move(name), .range = below(limit)}).self;
}

Dim DimTable::index(int64_t number, const Dim& extent) {
  return extent == 1 ? Dim(0) : atom(AtomKind::index, {extent}, below(extent), number);
}

Dim DimTable::atom(AtomKind kind, Dims operands, Range range, int64_t number) {
  size_t hash = hash_combine(static_cast<size_t>(kind), number);
  for (const Dim& operand : operands) hash = hash_combine(hash, operand.hash());
  const auto is_same = [&](const Atom& old) {
    return old.kind == kind && old.number == number && old.operands == operands;
  };
  if (const Atom* found = atoms_by_hash_.find(hash, is_same)) return found->self;
  const Atom& stored = add({.kind = kind, .operands = std::move(operands), .number = number, .range = range});
  atoms_by_hash_.add(hash, &stored);
  return stored.self;
}

Dim DimTable::sum(std::vector<Term> terms, int64_t constant) {
  collect_like_terms(terms);
  if (!terms.empty() && terms.back().factors.empty()) {
    constant = saturating::add(constant, terms.back().coefficient);
    terms.pop_back();
  }
  if (terms.empty()) return constant;
  limit_polynomial(terms.size(), terms.front().factors.size());

  size_t hash = 0;
  for (const Term& term : terms) {
    hash = hash_combine(hash, term.coefficient);
    for (const Atom* factor : term.factors) hash = hash_combine(hash, factor->id);
  }
  if (const Polynomial* found =
          polynomials_by_hash_.find(hash, [&](const Polynomial& old) { return old.terms == terms; }))
    return {found, constant};

  Polynomial& stored = polynomials_.emplace_back(Polynomial{.terms = std::move(terms), .table = this, .range = {0, 0}});
  for (const Term& term : stored.terms) {
    Range range{term.coefficient, term.coefficient};
    for (const Atom* factor : term.factors) {
      range = range * factor->range;
      merge_leaves(stored.leaves, factor->leaves);
      stored.weight = saturating::add(stored.weight, factor->weight);
    }
    stored.range = stored.range + range;
  }
  stored.has_index = std::ranges::any_of(stored.leaves, [](const Atom* leaf) { return leaf->kind == AtomKind::index; });
  polynomials_by_hash_.add(hash, &stored);
  return {&stored, constant};
}

}  // namespace pliant
