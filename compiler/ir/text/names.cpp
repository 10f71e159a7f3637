#include "compiler/ir/text/names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "compiler/ir/text/spelling.h"

namespace pliant::text {
namespace {

constexpr int64_t kLongestFormula = 24;  // In atoms.
constexpr size_t kLongestKey = 256;

}  // namespace

const std::string& Names::of(Value value) {
  const auto [entry, is_new] = values_.try_emplace(value);
  if (is_new) entry->second = value ? fmt::format("%{}", next_value_++) : "%?";
  return entry->second;
}

void Names::prefer(Value value, const std::string& name) {
  if (is_identifier(name) && taken_.insert("%" + name).second) values_.emplace(value, "%" + name);
}

std::string Names::of(const Dim& dim) { return spell(dim, &Names::name); }

std::vector<std::string> Names::take_lets() {
  new_symbols_.clear();
  return std::exchange(lets_, {});
}

void Names::close_scope(size_t start) {
  for (; scoped_.size() > start; scoped_.pop_back()) {
    if (scoped_.back()->kind == AtomKind::symbol) taken_.erase(names_[scoped_.back()]);
    names_.erase(scoped_.back());
  }
}

const std::string& Names::name(const Atom& atom) {
  if (const auto found = names_.find(&atom); found != names_.end()) return found->second;
  std::string text;
  if (atom.kind == AtomKind::symbol) {
    text = is_identifier(atom.name) && !is_reserved(atom.name) ? atom.name : quote(atom.name);
    if (atom.name.empty() || !taken_.insert(text).second) text = fresh();
    new_symbols_.insert(&atom);
  } else {
    text = spell(atom, &Names::name);
    const auto is_new = [&](const Atom* leaf) { return new_symbols_.contains(leaf); };
    if (atom.weight > kLongestFormula && !atom.self.has_index() && std::ranges::none_of(atom.leaves, is_new)) {
      const std::string formula = std::exchange(text, fresh());
      lets_.push_back(fmt::format("let {} = {}", text, formula));
    }
  }
  scoped_.push_back(&atom);
  return names_[&atom] = std::move(text);
}

const std::string& Names::key(const Atom& atom) {
  if (atom.kind == AtomKind::symbol) return name(atom);
  if (const auto found = keys_.find(&atom); found != keys_.end()) return found->second;
  std::string text = spell(atom, &Names::key);
  if (text.size() > kLongestKey) text = fmt::format("~{}", std::hash<std::string>()(text));
  return keys_[&atom] = std::move(text);
}

std::vector<Term> Names::sorted_terms(const Dim& dim) {
  const auto comes_first = [&](const Atom* a, const Atom* b) { return key(*a) < key(*b); };
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  for (Term& term : terms) std::ranges::sort(term.factors, comes_first);
  std::ranges::sort(terms, [&](const Term& a, const Term& b) {
    if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
    return std::ranges::lexicographical_compare(a.factors, b.factors, comes_first);
  });
  return terms;
}

Dims Names::sorted_operands(const Atom& atom) {
  Dims x = atom.operands;
  if (atom.kind == AtomKind::floor_div || atom.kind == AtomKind::less_equal || atom.kind == AtomKind::select) return x;
  const auto order = [&](const Dim& dim) {
    return std::pair(dim.is_constant(), spell(dim.with_constant_term(0), &Names::key));
  };
  if (order(x[1]) < order(x[0])) std::swap(x[0], x[1]);
  // Which side of an equation has the constant depends on the age of its atoms.
  if (atom.kind == AtomKind::equal && is_modest(x[0]) && is_modest(x[1]))
    return {x[0].with_constant_term(0), x[1] - x[0].constant_term()};
  return x;
}

std::string Names::spell(const Atom& atom, Speller speller) {
  if (atom.kind == AtomKind::index) return to_string(atom.self);
  std::vector<std::string> operands;
  for (const Dim& operand : sorted_operands(atom)) {
    const Atom* inner = operand.as_atom();
    const bool is_simple = inner ? inner->kind != AtomKind::floor_div : operand.is_constant();
    const std::string text = spell(operand, speller);
    operands.push_back(atom.kind == AtomKind::floor_div && !is_simple ? "(" + text + ")" : text);
  }
  return operation_text(atom.kind, operands);
}

std::string Names::spell(const Dim& dim, Speller speller) {
  std::vector<Term> terms = sorted_terms(dim);
  if (dim.constant_term() != 0 || terms.empty()) terms.push_back({dim.constant_term(), {}});
  // As in "n - t - 1" and "1 - le(n, 3)".
  const auto positive = std::ranges::find_if(terms, [](const Term& term) { return term.coefficient > 0; });
  if (positive != terms.end()) std::rotate(terms.begin(), positive, positive + 1);

  std::string text;
  for (const Term& term : terms) {
    const bool subtracts = term.coefficient < 0 && term.coefficient != saturating::kMin;
    const int64_t number = subtracts ? -term.coefficient : term.coefficient;
    std::vector<std::string> parts;
    if (number != 1 || term.factors.empty()) parts.push_back(fmt::to_string(number));
    const bool stands_alone = parts.size() + term.factors.size() == 1 && !(subtracts && text.empty());
    for (const Atom* factor : term.factors) {
      const std::string& part = (this->*speller)(*factor);
      parts.push_back(factor->kind == AtomKind::floor_div && !stands_alone ? "(" + part + ")" : part);
    }
    if (!text.empty()) {
      text += subtracts ? " - " : " + ";
    } else if (subtracts) {
      text += "-";
    }
    text += fmt::to_string(fmt::join(parts, " * "));
  }
  return text;
}

}  // namespace pliant::text
