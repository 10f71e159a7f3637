// Dim as a polynomial: sums, products, substitution and printing.
#include "compiler/shape/dim.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "compiler/shape/dim_table.h"
#include "compiler/shape/rebuild.h"

namespace pliant {
namespace {

constexpr int64_t kModestNumber = int64_t{1} << 31;
constexpr int64_t kModestWeight = 64;
constexpr int64_t kLongestText = 1024;  // In atoms. Written out, a formula with shared parts can be of any length.

class Substitution {
 public:
  explicit Substitution(const LeafReplacement& replacement) : replacement_(replacement) {}

  Dim apply(const Dim& dim) {
    if (std::ranges::all_of(dim.leaves(), [&](const Atom* leaf) { return apply(*leaf) == leaf->self; })) return dim;
    return with_atoms(dim, [&](const Atom& factor) { return apply(factor); });
  }

 private:
  Dim apply(const Atom& atom) {
    if (is_leaf(atom)) return replacement_(atom).value_or(atom.self);
    if (const auto found = done_.find(&atom); found != done_.end()) return found->second;
    Dims operands;
    for (const Dim& operand : atom.operands) operands.push_back(apply(operand));
    return done_[&atom] = operands == atom.operands ? atom.self : made_of(atom.kind, operands);
  }

  const LeafReplacement& replacement_;
  std::unordered_map<const Atom*, Dim> done_;
};

using Namer = std::function<std::string(const Atom&)>;

// Exporters give sizes names such as "past + 1".
bool reads_as_formula(const Atom& atom, const Namer& name_of) {
  if (atom.kind == AtomKind::floor_div) return true;
  return atom.kind == AtomKind::symbol && !name_of && atom.name.find_first_of("+-*/") != std::string::npos;
}

std::string atom_text(const Atom& atom, const Namer& name_of) {
  if (atom.weight > kLongestText) return "...";
  if (atom.kind == AtomKind::index) return fmt::format("i{}", atom.number);
  if (atom.kind == AtomKind::symbol && name_of) return name_of(atom);
  if (atom.kind == AtomKind::symbol) return atom.name.empty() ? "?" : atom.name;
  std::vector<std::string> operands;
  for (const Dim& operand : atom.operands) {
    const Atom* inner = operand.as_atom();
    const bool is_simple = inner ? !reads_as_formula(*inner, name_of) : operand.is_constant();
    const std::string text = to_string(operand, name_of);
    operands.push_back(atom.kind == AtomKind::floor_div && !is_simple ? "(" + text + ")" : text);
  }
  return operation_text(atom.kind, operands);
}

}  // namespace

std::string operation_text(AtomKind kind, std::span<const std::string> operands) {
  const auto call = [&](std::string_view name) { return fmt::format("{}({})", name, fmt::join(operands, ", ")); };
  switch (kind) {
    case AtomKind::min: return call("min");
    case AtomKind::max: return call("max");
    case AtomKind::less_equal: return call("le");
    case AtomKind::equal: return call("eq");
    case AtomKind::select: return call("pick");
    case AtomKind::broadcast: return call("broadcast");
    default: return operands[0] + " // " + operands[1];
  }
}

std::span<const Term> Dim::terms() const { return polynomial_ ? polynomial_->terms : std::span<const Term>(); }
DimTable* Dim::table() const { return polynomial_ ? polynomial_->table : nullptr; }
bool Dim::has_index() const { return polynomial_ && polynomial_->has_index; }
int64_t Dim::weight() const { return polynomial_ ? polynomial_->weight : 0; }
bool Dim::mentions(const Atom* leaf) const { return std::ranges::find(leaves(), leaf) != leaves().end(); }
size_t Dim::hash() const { return hash_combine(std::hash<const void*>()(polynomial_), constant_); }

std::span<const Atom* const> Dim::leaves() const {
  return polynomial_ ? polynomial_->leaves : std::span<const Atom* const>();
}

Range Dim::range() const {
  const Range offset{constant_, constant_};
  return polynomial_ ? polynomial_->range + offset : offset;
}

const Atom* Dim::as_atom() const {
  const bool is_atom =
      constant_ == 0 && terms().size() == 1 && terms()[0].coefficient == 1 && terms()[0].factors.size() == 1;
  return is_atom ? terms()[0].factors[0] : nullptr;
}

Dim operator+(const Dim& a, const Dim& b) {
  const int64_t constant = saturating::add(a.constant_term(), b.constant_term());
  if (a.is_constant() || b.is_constant()) return (a.is_constant() ? b : a).with_constant_term(constant);
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return a.table()->sum(std::move(terms), constant);
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  const int64_t constant = saturating::mul(a.constant_term(), b.constant_term());
  if (a.is_constant() && b.is_constant()) return constant;
  limit_polynomial(a.terms().size() * b.terms().size(), 0);

  std::vector<Term> terms;
  const auto add_scaled = [&](const Dim& dim, int64_t scale) {
    if (scale == 0) return;
    for (const Term& term : dim.terms()) terms.push_back({saturating::mul(term.coefficient, scale), term.factors});
  };
  add_scaled(a, b.constant_term());
  add_scaled(b, a.constant_term());
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) {
      Term& term = terms.emplace_back(Term{saturating::mul(x.coefficient, y.coefficient), x.factors});
      term.factors.insert(term.factors.end(), y.factors.begin(), y.factors.end());
    }
  }
  return (a.table() ? a.table() : b.table())->sum(std::move(terms), constant);
}

Dim operator-(const Dim& a) { return a * -1; }

Dim operator-(const Dim& a, const Dim& b) {
  return (a + -b.with_constant_term(0)).with_constant_term(saturating::sub(a.constant_term(), b.constant_term()));
}

Dim product(std::span<const Dim> factors) {
  Dim result = 1;
  for (const Dim& factor : factors) result = result * factor;
  return result;
}

Dim to_dim(const Term& term) {
  return term.factors.empty() ? term.coefficient : term.factors[0]->self.table()->sum({term}, 0);
}

std::optional<std::vector<int64_t>> fixed_shape(std::span<const Dim> dims) {
  if (!std::ranges::all_of(dims, &Dim::is_constant)) return std::nullopt;
  std::vector<int64_t> sizes(dims.size());
  std::ranges::transform(dims, sizes.begin(), &Dim::constant_term);
  return sizes;
}

bool is_modest(const Dim& dim) {
  const auto is_small = [](int64_t number) { return number >= -kModestNumber && number <= kModestNumber; };
  return dim.weight() <= kModestWeight && is_small(dim.constant_term()) &&
         std::ranges::all_of(dim.terms(), is_small, &Term::coefficient);
}

Dim substitute(const Dim& dim, const LeafReplacement& replacement) { return Substitution(replacement).apply(dim); }

std::optional<Dim> coefficient_of(const Dim& dim, const Atom* leaf) {
  Dim coefficient = 0;
  for (const Term& term : dim.terms()) {
    const auto mentions = [&](const Atom* factor) { return factor->self.mentions(leaf); };
    if (std::ranges::none_of(term.factors, mentions)) continue;
    Term rest = term;
    if (std::erase(rest.factors, leaf) != 1 || std::ranges::any_of(rest.factors, mentions)) return std::nullopt;
    coefficient = coefficient + to_dim(rest);
  }
  return coefficient;
}

Dim without_indices(const Dim& dim) {
  if (!dim.has_index()) return dim;
  std::vector<Term> terms;
  for (const Term& term : dim.terms())
    if (std::ranges::none_of(term.factors, [](const Atom* factor) { return factor->self.has_index(); }))
      terms.push_back(term);
  return dim.table()->sum(std::move(terms), dim.constant_term());
}

std::string to_string(const Dim& dim, const Namer& name_of) {
  std::string text;
  const auto append = [&](int64_t coefficient, std::span<const Atom* const> factors) {
    std::vector<std::string> parts;
    const uint64_t magnitude = coefficient < 0 ? -static_cast<uint64_t>(coefficient) : coefficient;
    if (magnitude != 1 || factors.empty()) parts.push_back(fmt::to_string(magnitude));
    const bool stands_alone = parts.size() + factors.size() == 1 && (coefficient > 0 || !text.empty());
    for (const Atom* factor : factors) {
      const std::string part = atom_text(*factor, name_of);
      const bool is_bare = factor->kind == AtomKind::floor_div ? stands_alone : dim.as_atom() != nullptr;
      parts.push_back(reads_as_formula(*factor, name_of) && !is_bare ? "(" + part + ")" : part);
    }
    if (coefficient < 0) {
      text += text.empty() ? "-" : " - ";
    } else if (!text.empty()) {
      text += " + ";
    }
    text += fmt::format("{}", fmt::join(parts, " * "));
  };
  for (const Term& term : dim.terms()) append(term.coefficient, term.factors);
  if (dim.constant_term() != 0 || dim.is_constant()) append(dim.constant_term(), {});
  return text;
}

}  // namespace pliant
