#include "compiler/passes/attention/softmax.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/lowering/monotone.h"

namespace pliant::attention {
namespace {

// A load, within `expr`, of what `operation` makes of `element` over all of `key`.
std::optional<Expr> reduction_within(const Expr& expr, Operation operation, const Expr& element, const Dim& key,
                                     const Follow& follow) {
  std::optional<Expr> found;
  for_each_node(expr, [&](const Expr& part) {
    const std::optional<Dims> index = plain_index_of(part);
    if (found || !index || !is_op(part->tensor, Op::map) || depends_on(part, key)) return;
    const Node& map = *part->tensor.node();
    if (map.body[0]->operation != operation) return;
    int64_t next_index = 2 * kMaxRank;
    const Expr reduced = element_of(map, *index, next_index);
    if (reduced->operation == operation && reduced->dim.as_atom()->operands[0] == key.as_atom()->operands[0] &&
        follow(with_index(reduced->operands[0], reduced->dim, key)) == element)
      found = part;
  });
  return found;
}

std::optional<Softmax> as_plain_softmax(const Expr& weight, const Dim& key, const Follow& follow) {
  const Exprs& x = weight->operands;
  if (weight->operation != Operation::mul && weight->operation != Operation::div) return std::nullopt;
  const Expr& power = x[0];
  if (power->operation != Operation::exp || power->operands[0]->operation != Operation::sub) return std::nullopt;
  const Expr &score = power->operands[0]->operands[0], &shift = power->operands[0]->operands[1];
  const std::optional<Expr> largest = reduction_within(shift, Operation::reduce_max, score, key, follow);
  const std::optional<Expr> total = reduction_within(x[1], Operation::reduce_sum, power, key, follow);
  if (!largest || !total) return std::nullopt;

  if (shift == *largest && (weight == power / *total || weight == power * (1 / *total))) return Softmax{score};
  if (shift == select(equal(*largest, -HUGE_VAL), 0, *largest) &&
      weight == power * select(equal(*total, 0), 0, 1 / *total))
    return Softmax{score, std::nullopt, matrix::EmptyRows::zeros};
  if (shift->operation != Operation::max || shift->operands[0] != *largest) return std::nullopt;
  const Expr& sink = shift->operands[1];
  return weight == power * (1 / (*total + exp(sink - shift))) ? std::optional(Softmax{score, sink}) : std::nullopt;
}

// Whether the weight of this score is 0 beside that of any score that a model means.
bool is_hiding(const Expr& score) {
  constexpr float kHiding = -1e30F;
  return score->operation == Operation::constant && std::bit_cast<float>(static_cast<uint32_t>(score->bits)) <= kHiding;
}

// The weights of the keys that a mask hid before the softmax may be set to 0 after it.
std::optional<Softmax> masked_again(const Softmax& softmax, const Expr& condition, size_t hidden) {
  Exprs parts = softmax.score->operands;
  if (softmax.score->operation != Operation::select || parts[0] != condition || !is_hiding(parts[hidden]) ||
      softmax.sink)
    return std::nullopt;
  parts[hidden] = lowest(DType::f32);
  return Softmax{apply(Operation::select, parts), std::nullopt, std::max(softmax.empty_rows, matrix::EmptyRows::zeros)};
}

}  // namespace

std::optional<Softmax> as_softmax(const Expr& weight, const Dim& key, const Follow& follow) {
  const Exprs& x = weight->operands;
  // Half-precision models round their weights only because their next matmul takes halves.
  if (weight->operation == Operation::from_half) {
    Expr bits = x[0];
    while (bits->operation == Operation::bitcast) bits = Expr(bits->operands[0]);
    return bits->operation == Operation::to_half ? as_softmax(bits->operands[0], key, follow) : std::nullopt;
  }
  if (weight->operation == Operation::select) {
    const size_t hidden = x[1] == constant(DType::f32, 0) ? 1 : 2;
    const Expr& kept = x[3 - hidden];
    std::optional<Softmax> inner = x[hidden] == constant(DType::f32, 0) ? as_softmax(kept, key, follow) : std::nullopt;
    if (!inner || hidden != 1 || x[0] != is_nan(kept)) return inner ? masked_again(*inner, x[0], hidden) : std::nullopt;
    inner->empty_rows = matrix::EmptyRows::zeros_for_nan;
    return inner;
  }
  std::optional<Softmax> found = as_plain_softmax(weight, key, follow);
  // Some models subtract the largest score themselves, too.
  if (found && !found->sink && found->empty_rows == matrix::EmptyRows::nan &&
      found->score->operation == Operation::sub) {
    const Exprs sides = found->score->operands;
    if (reduction_within(sides[1], Operation::reduce_max, sides[0], key, follow) == sides[1]) found->score = sides[0];
  }
  return found;
}

}  // namespace pliant::attention
