#include "compiler/stateful/timeline.h"

#include <algorithm>

#include "compiler/shape/rebuild.h"
#include "compiler/stateful/fraction.h"
#include "compiler/stateful/trend.h"

namespace pliant::stateful {
namespace {

// Exporters write a number such as 2^31 - 1 for a slice that has no end.
constexpr int64_t kNoEnd = 1'000'000'000;
constexpr int64_t kLongestLeastLength = 1 << 16;

bool is_never_negative(const Dim& dim) {
  const Atom* atom = dim.as_atom();
  return proves_less_equal(0, dim) || (atom && atom->kind == AtomKind::max && atom->operands[0] == -atom->operands[1]);
}

}  // namespace

Timeline::Timeline(Module& module, const Atom* length)
    : module_(module),
      input_size_(length->self),
      nonempty_(module.dims.symbol({find_least_length(), kMaxElements})),
      frame_(module.dims.size_symbol()) {}

int64_t Timeline::find_least_length() {
  const Atom* length = input_size_.as_atom();
  const auto is_of_inputs = [&](const Dim& dim) {
    return std::ranges::none_of(dim.leaves(), [&](const Atom* leaf) { return module_.definer(leaf).node(); });
  };
  int64_t least = 1;
  for (const Node* node : module_.functions.front().body->nodes) {
    if (node->op != Op::check || !node->dims[0].mentions(length) || !std::ranges::all_of(node->dims, is_of_inputs))
      continue;
    int64_t enough = least;
    while (enough < kLongestLeastLength && range_with(node->dims[0], {{length, {enough, enough}}}).high == 0) ++enough;
    if (enough > least) length_checks_.push_back({node->dims, node->text, node->source});
    least = enough;
  }
  return least;
}

Dim Timeline::simplified(const Dim& dim) {
  const auto stays = [&](const Atom* leaf) { return simplified(*leaf) == leaf->self; };
  if (std::ranges::all_of(dim.leaves(), stays)) return dim;
  return with_atoms(dim, [&](const Atom& atom) { return simplified(atom); });
}

Dim Timeline::simplified(const Atom& atom) {
  if (const auto found = simplified_.find(&atom); found != simplified_.end()) return found->second;
  Dim simple = atom.self;
  if (atom.self == input_size_) {
    simple = nonempty_;
  } else if (atom.kind == AtomKind::index) {
    simple = module_.dims.index(atom.number, simplified(atom.operands[0]));
    if (simple != atom.self) original_indices_[simple.as_atom()] = atom.self;
  } else if (atom.kind == AtomKind::symbol) {
    if (const std::optional<Dim> formula = formula_behind(module_, atom);
        formula && (varies(*formula) || simplified(*formula).is_constant()))
      simple = simplified(*formula);
  } else {
    Dims operands;
    for (const Dim& operand : atom.operands) operands.push_back(simplified(operand));
    if (operands != atom.operands) simple = simplified(atom.kind, operands);
  }
  return simplified_[&atom] = simple;
}

Dim Timeline::simplified(AtomKind kind, const Dims& x) {
  const auto is_timed = [&](const Dim& dim) { return dim.mentions(nonempty_.as_atom()); };
  if (kind == AtomKind::min && x[1].constant() >= kNoEnd && grows(x[0])) return x[0];
  if (kind == AtomKind::broadcast && x[0] != x[1] && is_timed(x[0]) && is_timed(x[1])) {
    assume(equal(x[0], x[1]), x);
    return grows(x[0]) && (!grows(x[1]) || x[0].weight() <= x[1].weight()) ? x[0] : x[1];
  }
  // Padding up to a multiple of a stride is never negative, which the ranges of its two terms do not show.
  if (kind == AtomKind::min || kind == AtomKind::max)
    for (const size_t larger : {0, 1})
      if (stays_from_zero_up(x[larger] - x[1 - larger])) return x[kind == AtomKind::max ? larger : 1 - larger];
  if (kind == AtomKind::less_equal && stays_from_zero_up(x[1] - x[0])) return 1;
  // A reshape infers a size by dividing by the others, which the builder must allow to be 0.
  if (kind == AtomKind::floor_div && is_timed(x[0]))
    if (const std::optional<Dim> quotient = divide_exactly(x[0], x[1])) return *quotient;
  // ONNX's Reshape takes a size of 0 to mean that of its operand, which may be time.
  const Atom* test = x[0].as_atom();
  if (kind == AtomKind::select && test && test->kind == AtomKind::equal && (is_timed(x[1]) || is_timed(x[2])) &&
      std::ranges::is_permutation(test->operands, Dims{x[2], 0}))
    return x[2];
  return made_of(kind, x);
}

bool Timeline::stays_from_zero_up(const Dim& simple) const {
  constexpr double kRounding = 0.25;  // It is a whole number.
  const std::optional<Trend> trend = simple.leaves().size() == 1 ? trend_of(simple, nonempty_.as_atom()) : std::nullopt;
  const int64_t least = nonempty_.range().low;
  return trend && trend->gain >= 0 && trend->from <= least &&
         trend->low + trend->slope() * static_cast<double>(least) > -kRounding;
}

void Timeline::assume(const Dim& condition, Dims sizes) {
  if (condition != 1 && std::ranges::count(assumptions_, condition, &Assumption::condition) == 0)
    assumptions_.push_back({condition, std::move(sizes)});
}

Dim Timeline::in_model_terms(const Dim& simple) const {
  return substitute(simple, [&](const Atom& leaf) {
    const auto found = original_indices_.find(&leaf);
    return leaf.self == nonempty_ ? input_size_ : found == original_indices_.end() ? leaf.self : found->second;
  });
}

bool Timeline::grows(const Dim& simple) const {
  const std::optional<Trend> trend = simple.leaves().size() == 1 ? trend_of(simple, nonempty_.as_atom()) : std::nullopt;
  return trend && trend->gain > 0;
}

bool Timeline::is_bounded(const Dim& simple) const {
  const std::optional<Trend> trend = trend_of(simple, nonempty_.as_atom());
  return !simple.mentions(nonempty_.as_atom()) || (trend && trend->gain == 0);
}

std::vector<size_t> Timeline::varying_axes(Value value) {
  std::vector<size_t> axes;
  for (size_t axis = 0; value.type().kind != Type::Kind::scalar && axis < value.type().shape.size(); ++axis)
    if (varies(value.type().shape[axis])) axes.push_back(axis);
  return axes;
}

Dim Timeline::without_short_cases(const Dim& dim, const Dim& frames) {
  const Atom* length = nonempty_.as_atom();
  return simplified(dim) == dim ? dim : with_atoms(dim, [&](const Atom& atom) -> Dim {
    if (is_leaf(atom)) return atom.self;
    const Dim simple = simplified(atom);
    if (simple.is_constant()) return simple;
    const bool tests_length = atom.kind == AtomKind::equal && simple.leaves().size() == 1;
    if (const std::optional<Trend> trend = tests_length ? trend_of(simple, length) : std::nullopt;
        trend && trend->high == 0) {
      const Dim is_harmless = either(negate(simple), less_equal(simplified(frames), 1));
      for (int64_t short_length = 1; short_length < trend->from; ++short_length)
        if (range_with(is_harmless, {{length, {short_length, short_length}}}).low == 0)
          assume(is_harmless, {simplified(atom.operands[0]), simplified(frames)});
      return 0;
    }
    Dims operands;
    for (const Dim& operand : atom.operands) operands.push_back(without_short_cases(operand, frames));
    return made_of(atom.kind, operands);
  });
}

Dim Timeline::open_ended(const Dim& simple, std::vector<Bound>& bounds) const {
  if (!simple.mentions(nonempty_.as_atom())) return simple;
  return with_atoms(simple, [&](const Atom& atom) {
    if (is_leaf(atom) || !atom.self.mentions(nonempty_.as_atom()) || grows(atom.self)) return atom.self;
    Dims operands;
    for (const Dim& operand : atom.operands) operands.push_back(open_ended(operand, bounds));
    return open_ended(atom.kind, operands, bounds);
  });
}

Dim Timeline::open_ended(AtomKind kind, const Dims& x, std::vector<Bound>& bounds) const {
  const Atom* length = nonempty_.as_atom();
  if (kind == AtomKind::floor_div && !x[0].mentions(length) && is_never_negative(x[0]) && grows(x[1])) {
    bounds.push_back({x[0], x[1]});
    return 0;
  }
  if (kind == AtomKind::floor_div || kind == AtomKind::select || kind == AtomKind::broadcast) return made_of(kind, x);
  for (const size_t larger : {0, 1}) {
    const Dim lead = x[larger] - x[1 - larger];
    Dim growing = 0;
    for (const Term& term : lead.terms())
      if (to_dim(term).mentions(length)) growing = growing + to_dim(term);
    if (!grows(growing)) continue;
    const bool may_tie = kind != AtomKind::equal && (kind != AtomKind::less_equal || larger == 1);
    bounds.push_back({growing - lead, growing + (may_tie ? 1 : 0)});
    return kind == AtomKind::max ? x[larger] : kind == AtomKind::min ? x[1 - larger] : Dim(may_tie ? 1 : 0);
  }
  return made_of(kind, x);
}

}  // namespace pliant::stateful
