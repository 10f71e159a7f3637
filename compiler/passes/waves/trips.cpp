#include "compiler/passes/waves/trips.h"

#include <algorithm>

namespace pliant {
namespace {

// TripCopy recurses along a body's nodes.
constexpr size_t kMostNodes = 400, kMostMatmuls = 12;
constexpr int64_t kMostAccesses = 64;
// Fewer weights stay in the first-level cache, and with more rows a matmul runs at full speed anyway.
constexpr int64_t kWeightsWorthAWave = 16 << 10, kMostRowsOfATrip = 8;

// When a value of a trip can be computed.
enum class Known : uint8_t { before_the_loop, before_the_wave, in_the_trip };

bool can_be_copied(const Node& node) {
  if (node.op == Op::constant) return node.result().dtype() != DType::string;
  return node.op == Op::scalars || node.op == Op::read || node.op == Op::check || node.op == Op::map ||
         node.op == Op::view || node.op == Op::reshape || node.op == Op::concat;
}

// Whether a node that runs is sure to compute every part of its expressions.
bool is_never_empty(const Node& node) {
  if (node.op != Op::map && node.op != Op::view && node.op != Op::update) return false;
  Dims extents = node.op == Op::update ? node.dims : node.result().shape();
  for (const Expr& expr : node.body) {
    for_each_node(expr, [&](const Expr& part) {
      if (is_reduction(part->operation)) extents.push_back(part->dim.as_atom()->operands[0]);
    });
  }
  return std::ranges::all_of(extents, [](const Dim& extent) { return proves_less_equal(1, extent); });
}

class TripAnalysis {
 public:
  TripAnalysis(const Module& module, const Node& loop) : module_(module), loop_(loop), body_(*loop.regions[0]) {}

  std::optional<Trips> run() {
    for (size_t i = 0; i < carried_count(loop_); ++i) {
      const Value table = carried_parameter(loop_, i);
      if (is_boxed(module_, table) || table.rank() == 0) return std::nullopt;
      tables_[table] = i;
      known_[table] = Known::before_the_wave;
      trips_.table_rows = max(trips_.table_rows, table.dim(row_axis(table)));
    }
    visit(body_, Known::before_the_loop);
    for (size_t i = 0; i < body_.yields.size(); ++i)
      fits_ &= table_of(body_.yields[i]) == (i < carried_count(loop_) ? std::optional(i) : std::nullopt);
    if (!fits_ || !follows_links_ || trips_.matmuls.empty()) return std::nullopt;
    return std::move(trips_);
  }

 private:
  static int64_t row_axis(Value table) {
    int64_t axis = 0;
    while (axis + 1 < table.rank() && table.dim(axis) == 1) ++axis;
    return axis;
  }

  std::optional<size_t> table_of(Value value) const {
    const auto found = tables_.find(value);
    return found == tables_.end() ? std::nullopt : std::optional(found->second);
  }

  Known known(Value value) const {
    const auto found = known_.find(value);
    return found == known_.end() ? Known::before_the_loop : found->second;
  }

  Known known_uses(const Node& node) const {
    Known latest = Known::before_the_loop;
    for_each_use(module_, node, [&](Value used) { latest = std::max(latest, known(used)); });
    return latest;
  }

  bool is_invariant(Value value) const { return !is_within(value.region(), &body_); }

  // `reached` is when it is known whether the region runs.
  void visit(const Region& region, Known reached) {
    for (const Node* node : region.nodes) {
      // The order of these shows.
      fits_ &= ++node_count_ <= kMostNodes && node->op != Op::call && !draws_random_numbers(*node);
      if (!fits_) return;
      note_accesses(*node, reached);
      const Known when = std::max(reached, known_uses(*node));
      // Copies of what follows a check may rely on it.
      if (node->op == Op::check) fits_ &= when == Known::before_the_loop;
      if (node->regions.empty()) {
        note_results(*node, when, reached);
      } else {
        visit_regions(*node, when);
      }
    }
  }

  void note_results(const Node& node, Known when, Known reached) {
    if (reached == Known::before_the_loop && when != Known::in_the_trip && is_worth_sharing(node)) {
      trips_.matmuls.push_back(&node);
      when = Known::before_the_wave;
    } else if (!can_be_copied(node)) {
      when = Known::in_the_trip;
    }
    for (const Value result : node.results) known_[result] = when;
  }

  void visit_regions(const Node& node, Known when) {
    const bool is_branch = node.op == Op::branch;
    for (const Region* inner : node.regions) visit(*inner, is_branch ? when : Known::in_the_trip);
    for (const Value result : node.results) known_[result] = Known::in_the_trip;
    for (size_t i = 0; i < node.regions[0]->yields.size(); ++i) {
      const Value first = node.regions[0]->yields[i], second = node.regions.back()->yields[i];
      if (table_of(first) || table_of(second)) {
        fits_ &= is_branch && table_of(first) == table_of(second);
        tables_[node.results[i]] = table_of(first).value_or(0);
      } else if (is_branch && !is_boxed(module_, node.results[i])) {
        known_[node.results[i]] = std::max({when, known(first), known(second)});
      }
    }
  }

  bool is_worth_sharing(const Node& node) const {
    if (node.op != Op::matmul || node.result().rank() != 2 || trips_.matmuls.size() == kMostMatmuls) return false;
    const Value weights = node.operands[1];
    const auto is_steady = [&](Value value) {
      return fixed_shape(value.shape()) && value.dim(0).constant_term() <= kMostRowsOfATrip;
    };
    return (is_invariant(weights) || is_op(weights, Op::constant)) && is_steady(node.operands[0]) &&
           is_steady(node.result()) &&
           proves_less_equal(kWeightsWorthAWave, node.operands[0].dim(1) * node.result().dim(1));
  }

  void note_accesses(const Node& node, Known reached) {
    for (size_t i = 0; i < direct_operands(node); ++i) {
      const std::optional<size_t> table = table_of(node.operands[i]);
      if (!table) continue;
      fits_ &= node.op == Op::update;
      if (!fits_) return;
      tables_[node.result()] = *table;
      note_access(trips_.writes, {&node, node.body[1 + row_axis(node.result())]}, reached);
    }
    for (const Expr& expr : node.body) {
      for_each_node(expr, [&](const Expr& part) {
        if (!is_load(part) || !table_of(part->tensor)) return;
        follows_links_ |= note_access(trips_.reads, {&node, part->operands[row_axis(part->tensor)]}, reached);
      });
    }
  }

  // Says whether the row comes from data.
  bool note_access(std::vector<RowAccess>& accesses, const RowAccess& access, Known reached) {
    bool is_link = false;
    const auto need = [&](Value used) {
      fits_ &= known(used) == Known::before_the_loop && !table_of(used);
      is_link |= used != body_.parameters[0] && !is_invariant(used);
    };
    for_each_node(access.row, [&](const Expr& part) {
      if (is_load(part)) need(part->tensor);
      for_each_definer(module_, part->dim, need);
      is_link |= is_load(part);
      fits_ &= !is_reduction(part->operation);
    });
    // The schedule computes every row, and the link of an access that is never made may be invalid.
    fits_ &= reached == Known::before_the_loop && is_never_empty(*access.node);

    const auto is_same = [&](const RowAccess& other) {
      return other.node->parent == access.node->parent && other.row == access.row;
    };
    if (std::ranges::any_of(accesses, is_same)) return is_link;
    Dim count = 1;
    for (const Dim& index : indices_of(access.row)) count = count * index.as_atom()->operands[0];
    access_count_ = access_count_ + count;
    fits_ &= count.is_constant() && proves_less_equal(access_count_, kMostAccesses);
    accesses.push_back(access);
    return is_link;
  }

  const Module& module_;
  const Node& loop_;
  const Region& body_;
  std::unordered_map<Value, size_t> tables_;  // Each state of a table within a trip, with the number of the table.
  std::unordered_map<Value, Known> known_;
  Trips trips_;
  size_t node_count_ = 0;
  Dim access_count_;
  bool fits_ = true, follows_links_ = false;
};

}  // namespace

std::optional<Trips> find_independent_trips(const Module& module, const Node& loop) {
  if (has_early_exit(loop)) return std::nullopt;
  return TripAnalysis(module, loop).run();
}

Dims indices_of(const Expr& row) {
  Dims indices;
  for_each_node(row, [&](const Expr& part) {
    for (const Atom* leaf : part->dim.leaves())
      if (leaf->kind == AtomKind::index && std::ranges::count(indices, leaf->self) == 0) indices.push_back(leaf->self);
  });
  return indices;
}

}  // namespace pliant
