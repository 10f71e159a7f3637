#include "compiler/stateful/plain_indices.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/lowering/layout.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/window.h"
#include "compiler/passes/edit.h"
#include "compiler/stateful/fraction.h"
#include "compiler/stateful/position_tables.h"

namespace pliant::stateful {
namespace {

constexpr int64_t kHeaviestInlined = 4096;

bool is_map(Value value) { return is_op(value, Op::map) || is_op(value, Op::view); }

std::optional<Dims> index_formulas(const Expr& load) {
  Dims index;
  for (const Expr& position : index_of(load)) {
    if (!position.dim()) return std::nullopt;
    index.push_back(position->dim);
  }
  return index;
}

// `element` with loads that touch memory only where `guard` holds.
Expr only_where(const Expr& guard, const Expr& element) {
  return rewrite(element, {.load = [&](const Expr& load) {
                   const Expr both = load->operation == Operation::load ? guard : guard & load->operands.back();
                   return load_if(both, load->tensor, {index_of(load).begin(), index_of(load).end()});
                 }});
}

bool is_zero(const Expr& element) { return element == constant_bits(element.type(), 0); }

bool fits_in_a_score(const Expr& element) {
  bool fits = !has_reduction(element);
  for_each_node(element, [&](const Expr& part) { fits &= part->operation != Operation::check_index; });
  return fits;
}

class IndexSpelling {
 public:
  IndexSpelling(Module& module, Timeline& time) : module_(module), time_(time), body_(*module.functions.front().body) {
    for (const Value input : body_.parameters)
      if (time_.varying_axes(input).empty()) without_frames_.insert(input);
  }

  void operator()(Node& node, Builder& b, Replacements& replacements) {
    if (!is_within(node.parent, &body_)) return;
    next_index_ = kMaxRank;
    for (const Expr& body : node.body)
      for_each_node(body, [&](const Expr& part) {
        if (is_reduction(part->operation)) next_index_ = std::max(next_index_, part->dim.as_atom()->number + 1);
      });
    if (std::ranges::any_of(node.operands, [&](Value operand) { return is_table(operand); }) && !node.body.empty())
      rewrite_loads(node, [&](const Expr& load) {
        const std::optional<Expr> element = is_table(load->tensor) ? computed(load) : std::nullopt;
        return element && node.op == Op::attention && !fits_in_a_score(*element) ? std::nullopt : element;
      });
    if (node.parent != &body_ || (!is_pure(node.op) && node.op != Op::update)) return;

    Value result = node.result();
    const bool reads_no_frame =
        std::ranges::all_of(node.operands, [&](Value x) { return without_frames_.contains(x); });
    if (const std::vector<size_t> axes = time_.varying_axes(result); !axes.empty()) {
      const auto axis = static_cast<int64_t>(axes[0]);
      const Value plainer = node.op == Op::concat && node.number == axis           ? join_as_map(b, node)
                            : node.op == Op::update                                ? assignment_as_map(b, node)
                            : node.op == Op::reshape && is_table(node.operands[0]) ? reshape_as_map(b, node)
                            : node.op == Op::matmul && axis == result.rank() - 1   ? with_time_in_rows(b, node)
                                                                                   : Value();
      if (plainer) replacements.add(node.result(), result = plainer);
      if (is_map(result)) check_positions_at_once(b, *result.node());
      if (is_map(result) || is_op(result, Op::attention)) make_exact(*result.node(), result.dim(axis));
    }
    if (reads_no_frame) without_frames_.insert(result);
  }

 private:
  // A function of positions that is better computed than streamed: a mask, a list of positions, the start of a table of
  // embeddings, or something that is the same at all times.
  bool is_table(Value value) {
    if (!is_map(value) || !without_frames_.contains(value)) return false;
    const std::vector<size_t> axes = time_.varying_axes(value);
    if (axes.empty()) return false;
    const Dim& size = value.dim(static_cast<int64_t>(axes[0]));
    const Atom* index = module_.dims.index(static_cast<int64_t>(axes[0]), size).as_atom();
    bool moves = false;
    for_each_node(value.node()->body[0], [&](const Expr& part) { moves |= part->dim.mentions(index); });
    return axes.size() > 1 || !is_float(value.dtype()) || !moves || !time_.grows(time_.simplified(size));
  }

  std::optional<Expr> computed(const Expr& load) {
    const Node& map = *load->tensor.node();
    const std::optional<Dims> index = index_formulas(load);
    const bool is_guarded = load->operation == Operation::load_if;
    if (!index || map.body[0]->weight > kHeaviestInlined || (is_guarded && can_fail(map))) return std::nullopt;
    Expr element = element_of(map, *index, next_index_);
    const Expr& guard = load->operands.back();
    if (!is_guarded || is_zero(element)) return element;
    return select(guard, only_where(guard, element), constant_bits(load.type(), 0));
  }

  bool is_short(Value value) {
    return std::ranges::all_of(value.shape(),
                               [&](const Dim& size) { return time_.is_bounded(time_.simplified(size)); });
  }

  // The few frames that padding takes from either end of the signal are read where they come from.
  Expr through_edges(const Expr& element) {
    return rewrite(element, {.load = [&](const Expr& load) -> std::optional<Expr> {
                     const Value from = load->tensor;
                     const bool is_edge = is_map(from) && from.node()->parent == &body_ &&
                                          !without_frames_.contains(from) && is_short(from);
                     const std::optional<Expr> inner = is_edge || is_table(from) ? computed(load) : std::nullopt;
                     return inner && is_edge ? through_edges(*inner) : inner;
                   }});
  }

  bool holds_only_zeros(Value part) const {
    if (is_map(part)) return is_zero(part.node()->body[0]);
    if (!is_op(part, Op::constant)) return false;
    const Tensor& tensor = part.node()->tensor;
    return std::ranges::all_of(std::span(static_cast<const char*>(tensor.data()), tensor.byte_size()),
                               [](char byte) { return byte == 0; });
  }

  Value join_as_map(Builder& b, const Node& concat) {
    const int64_t axis = concat.number;
    return b.map(concat.result().shape(), [&](const Dims& i) {
      Expr element = constant_bits(concat.result().dtype(), 0);
      Dim start = 0;
      for (const Value part : concat.operands) {
        const Dim position = i[axis] - std::exchange(start, start + part.dim(axis));
        if (holds_only_zeros(part)) continue;
        const Expr inside = (Expr(position) >= 0) & (Expr(position) < part.dim(axis));
        // A short part's formulas were simplified for its own positions, and mean nothing beyond them.
        const Dim& size = part.dim(axis);
        const Dim within = size.is_constant() && !time_.varies(position) ? clamp(position, 0, size - 1) : position;
        const Expr own = through_edges(load_if(inside, part, as_exprs(replaced(i, axis, within))));
        element = is_zero(element) ? own : select(inside, own, element);
      }
      return element;
    });
  }

  static void require_within(Builder& b, const Dim& last, const Dim& size, const Dims& extents) {
    Dim holds = less(last, size);
    for (const Dim& extent : extents) holds = either(holds, less_equal(extent, 0));
    b.require(holds, "index {} is out of range for an axis of size {}", {last, size});
  }

  // A gather along time checks each position. If they follow from a formula, one check of the last stands for them all.
  void check_positions_at_once(Builder& b, Node& map) {
    const Expr load = map.body[0];
    if (load->operation != Operation::load) return;
    Exprs index = load->operands;
    for (const size_t axis : time_.varying_axes(load->tensor)) {
      const std::optional<Dim> formula = index[axis].dim() ? std::nullopt : formula_of_position(index[axis]);
      const std::optional<Dim> last = formula ? last_position(*formula) : std::nullopt;
      if (!last || !proves_less_equal(0, time_.simplified(*formula))) continue;
      require_within(b, *last, load->tensor.dim(static_cast<int64_t>(axis)), map.result().shape());
      index[axis] = *formula;
      map.body[0] = load->tensor.at(index);
    }
  }

  // Null unless each index of the update moves along one axis, a step at a time.
  Value assignment_as_map(Builder& b, const Node& update) {
    const Value result = update.result();
    bool is_plain = true;
    for_each_node(update.body[0], [&](const Expr& part) {
      is_plain &= !(is_load(part) && part->tensor == result) && part->operation != Operation::check_index;
    });
    Dims starts;
    std::vector<const Atom*> movers;
    for (const Expr& position : std::span(update.body).subspan(1)) {
      const std::optional<Dim> formula = formula_of_position(position);
      if (!formula) return {};
      const Dim moving = *formula - starts.emplace_back(without_indices(*formula));
      if (!position.dim() && !proves_less_equal(0, starts.back())) return {};
      const Atom* mover = moving.as_atom();
      if (moving != 0 && (!mover || mover->kind != AtomKind::index || std::ranges::count(movers, mover) > 0)) return {};
      movers.push_back(mover);
    }
    if (!is_plain || std::ranges::count(movers, nullptr) - std::ssize(movers) !=
                         std::ranges::count(update.dims, 1) - std::ssize(update.dims))
      return {};
    for (int64_t axis = 0; axis < result.rank(); ++axis)
      if (const Dim last = starts[axis] + (movers[axis] ? movers[axis]->operands[0] - 1 : 0);
          !update.body[axis + 1].dim())
        require_within(b, last, result.dim(axis), update.dims);
    return b.map(result.shape(), [&](const Dims& i) {
      Expr inside = constant(DType::boolean, 1);
      Dims index(update.dims.size());
      for (size_t axis = 0; axis < i.size(); ++axis) {
        const Dim offset = i[axis] - starts[axis];
        inside = inside & (Expr(offset) >= 0) & (Expr(offset) < (movers[axis] ? movers[axis]->operands[0] : 1));
        if (movers[axis]) index[movers[axis]->number] = offset;
      }
      const Expr assigned = through_edges(only_where(inside, element_of(update, index, next_index_)));
      return select(inside, assigned, through_edges(update.operands[0][i]));
    });
  }

  Value reshape_as_map(Builder& b, const Node& reshape) {
    const Value from = reshape.operands[0];
    const Dims& shape = reshape.result().shape();
    return b.map(shape, [&](const Dims& i) {
      return element_of(*from.node(), unravelled(flat_position(shape, i), from.shape()), next_index_);
    });
  }

  // Null unless the matmul has a steady left operand, as a bank of filters that multiplies a spectrogram is.
  Value with_time_in_rows(Builder& b, const Node& matmul) {
    const Values& x = matmul.operands;
    if (!is_op(x[1], Op::pack) || x[0].dtype() != DType::f32 || !time_.varying_axes(x[0]).empty()) return {};
    const auto turned = [&](Value matrix) { return move_axis(b, matrix, -1, -2); };
    return turned(b.matmul(turned(x[1].node()->operands[0]), turned(x[0]), x.size() > 2 ? turned(x[2]) : Value()));
  }

  void make_exact(Node& node, const Dim& frames) {
    const auto prepare = [&](const Dim& dim) { return time_.simplified(time_.without_short_cases(dim, frames)); };
    node.body[0] = rewrite(node.body[0], {.part = [&](const Expr& part) -> std::optional<Expr> {
                             // Unlike a position, a test of the length alone matters even if there is just one frame.
                             if (part.dim() && !part->dim.has_index()) return part;
                             if (part.dim()) return Expr(time_.without_short_cases(part->dim, frames));
                             const std::optional<Fraction> exact =
                                 is_position_in_floats(part) ? as_fraction(part, prepare) : std::nullopt;
                             if (!exact) return std::nullopt;
                             const Expr top = cast(time_.in_model_terms(exact->top), part.type());
                             return exact->bottom == 1 ? top : top / exact->bottom;
                           }});
    rewrite_loads(node, [](const Expr&) { return std::nullopt; });
  }

  // Whether it rounds or compares floats that follow from the number of a frame.
  bool is_position_in_floats(const Expr& expr) {
    bool has_frame = false, rounds = false, loads = false;
    for_each_node(expr, [&](const Expr& part) {
      loads |= is_load(part);
      rounds |= part->operation == Operation::floor || part->operation == Operation::ceil ||
                (!is_float(part.type()) && !part->operands.empty() && is_float(part->operands[0].type()));
      for (const Atom* leaf : part->dim.leaves())
        has_frame |= leaf->kind == AtomKind::index && time_.varies(leaf->operands[0]);
    });
    return has_frame && rounds && !loads;
  }

  Module& module_;
  Timeline& time_;
  const Region& body_;
  std::unordered_set<Value> without_frames_;  // What no frame of an input reaches.
  int64_t next_index_ = 0;                    // For reductions that are taken into the current node.
};

}  // namespace

void spell_out_indices(Module& module, Timeline& time) {
  IndexSpelling spelling(module, time);
  edit_nodes(module, std::ref(spelling));
}

}  // namespace pliant::stateful
