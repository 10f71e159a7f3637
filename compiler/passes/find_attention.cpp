#include <algorithm>
#include <numeric>

#include "compiler/lowering/monotone.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/stored_weights.h"
#include "compiler/passes/attention/match.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/kernel_size.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace attention {
namespace {

constexpr int64_t kMostScoringArguments = 56, kMostMaskSteps = 24;

class AttentionBuilder {
 public:
  AttentionBuilder(Builder& b, const Chain& chain, Match found) : b_(b), chain_(chain), found_(std::move(found)) {}

  // The second matmul's result, whose first `leading` batch axes come before the queries in memory. Null if the scores
  // need too much for one kernel.
  Value build(int64_t leading) {
    const Expr score = with_keys_prepared(with_masks_inside(found_.softmax.score));
    if (KernelSize::of(score).arguments > kMostScoringArguments || !KernelSize::of(score).is_within_limits()) return {};
    const auto later_digits = static_cast<int64_t>(std::reduce(found_.digits.begin() + leading, found_.digits.end()));
    Builder::Attention parts{.queries = operand(found_.query, {kQuery, kWithinKey}),
                             .keys = operand(found_.key, {kKey, kWithinKey}),
                             .values = operand(found_.value, {kKey, kWithinValue}),
                             .query_axis = matrix::kAttentionBatchAxes - later_digits,
                             .empty_rows = found_.softmax.empty_rows};
    if (found_.softmax.sink) parts.sinks = over_batch(*found_.softmax.sink, {});
    const Value result = b_.attention(parts, [&](const Dims&, const Expr& product) {
      return rewrite(score, {.load = [&](const Expr& load) {
                       return load->tensor != products() ? std::nullopt
                                                         : std::optional(factor_ ? product * *factor_ : product);
                     }});
    });
    result.node()->absorbed = {chain_.first.node->source};
    const Dims& shape = chain_.second.node->result().shape();
    const int64_t row_axis = std::ssize(shape) - 2;
    return move_axis(b_, b_.reshape(result, inserted(removed(shape, row_axis), leading, shape[row_axis])), leading,
                     row_axis);
  }

 private:
  Value products() const { return chain_.first.node->result(); }
  bool uses(const Expr& expr, int64_t number) const { return depends_on(expr, found_.indices[number]); }

  // A tensor of `element`, with one axis for each of these indices.
  Value tensor_of(const Expr& element, const std::vector<int64_t>& numbers) const {
    Dims shape;
    for (const int64_t number : numbers) shape.push_back(found_.extents[number]);
    return b_.map(shape, [&](const Dims& own) {
      Dims index(found_.indices.size());
      for (size_t axis = 0; axis < own.size(); ++axis) index[numbers[axis]] = own[axis];
      return at_index(element, index);
    });
  }

  // `element` as a load from a tensor that has only the axes along which it changes.
  Expr stored(const Expr& element) const {
    std::vector<int64_t> numbers;
    Dims index;
    for (int64_t number = 0; number < std::ssize(found_.indices); ++number)
      if (uses(element, number)) index.push_back(found_.indices[numbers.emplace_back(number)]);
    return tensor_of(element, numbers)[index];
  }

  Value over_batch(const Expr& element, const std::vector<int64_t>& numbers) const {
    std::vector<int64_t> all{0, 1, 2};
    all.insert(all.end(), numbers.begin(), numbers.end());
    return tensor_of(is_view_body(element) ? element : stored(element), all);
  }

  // Reads the farthest source that is a view, so that nothing is repeated or scaled in memory.
  Value operand(const Expr& element, const std::vector<int64_t>& numbers) {
    const bool may_be_scaled = numbers[1] == kWithinKey, may_be_half = numbers[0] == kKey;
    Scaled best{element};
    for (const Scaled& source : sources_of(element))
      if (is_view_body(source.load) && (may_be_scaled || !source.factor) &&
          (may_be_half || source.load.type() == DType::f32))
        best = source;
    if (best.factor) factor_ = factor_ ? *factor_ * *best.factor : *best.factor;
    return over_batch(best.load, numbers);
  }

  // A mask that follows from positions and from vectors is computed where it is used, and never held.
  Expr with_masks_inside(const Expr& score) const {
    const auto is_square = [&](const Expr& load) {
      return load->tensor != products() && uses(load, kQuery) && uses(load, kKey);
    };
    return rewrite(score, {.load = [&](const Expr& load) -> std::optional<Expr> {
                     const std::optional<Expr> mask = is_square(load) ? followed_back(load, is_square) : std::nullopt;
                     if (!mask) return std::nullopt;
                     int64_t steps = 0;
                     for_each_node(*mask, [&](const Expr& part) {
                       if (part->operands.empty() || !uses(part, kQuery) || !uses(part, kKey)) return;
                       steps += is_load(part) || is_function(part->operation) ? kMostMaskSteps + 1 : 1;
                     });
                     return steps <= kMostMaskSteps ? mask : std::nullopt;
                   }});
  }

  // What is the same for all queries is computed once.
  Expr with_keys_prepared(const Expr& expr) {
    if (expr->operands.empty() || is_load(expr) || (!uses(expr, kKey) && !depends_on(expr, products()))) return expr;
    if (!uses(expr, kQuery) && !depends_on(expr, products()))
      return found_.indices[kQuery].is_constant() || KernelSize::of(expr).arguments == 0 ? expr : stored(expr);
    ExprNode changed = *expr.get();
    for (Expr& operand : changed.operands) operand = with_keys_prepared(operand);
    return Expr(std::move(changed));
  }

  Builder& b_;
  const Chain& chain_;
  Match found_;
  std::optional<Expr> factor_;  // Of the queries and the keys.
};

// How many batch axes come before the rows where the matmul's result is read, as when heads are joined.
int64_t axes_before_rows(const Node& matmul, const Node* user) {
  const int64_t batch_rank = matmul.result().rank() - 2;
  if (!user || user->op != Op::view) return batch_rank;
  const Exprs& index = user->body[0]->operands;
  const auto axis_in_user = [&](int64_t axis) {
    return index[axis]->dim.as_atom() ? index[axis]->dim.as_atom()->number : -1;
  };
  int64_t leading = 0;
  while (leading < batch_rank && (axis_in_user(batch_rank) < 0 || axis_in_user(leading) < axis_in_user(batch_rank)))
    ++leading;
  return leading;
}

void replace_chains(Module& module) {
  struct Candidates {
    std::vector<Chain> chains;
    int64_t leading;
  };
  std::unordered_map<const Node*, Candidates> by_second;
  for (const IrFunction& function : module.functions) {
    const Users users(*function.body);
    for_each_node(*function.body, [&](const Node& node) {
      std::optional<Chain> chain = Chain::from(node, users);
      if (!chain) return;
      const Node& second = *chain->second.node;
      by_second[&second].leading = axes_before_rows(second, users.only(second.result()));
      by_second[&second].chains.push_back(*std::move(chain));
    });
  }
  if (by_second.empty()) return;
  edit_nodes(module, [&](Node& node, Builder& b, Replacements& replacements) {
    const auto found = by_second.find(&node);
    if (found == by_second.end()) return;
    for (const Chain& chain : found->second.chains) {
      std::optional<Match> matched = match(module.dims, chain);
      if (const Value result =
              matched ? AttentionBuilder(b, chain, *std::move(matched)).build(found->second.leading) : Value())
        return replacements.add(node.result(), result);
    }
  });
}

}  // namespace
}  // namespace attention

void find_attention(Module& module) { attention::replace_chains(module); }

}  // namespace pliant
