#include "compiler/operators/attention.h"

#include <cmath>

#include "compiler/operators/basic.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/normalization.h"

namespace pliant {
namespace {

// The pass find_attention reads the heads of `right` where they lie, and does not repeat them.
Value grouped_matmul(Builder& b, Value left, Value right) {
  const Dim heads = left.dim(1), shared = right.dim(1), group = heads == shared ? 1 : floor_div(heads, shared);
  b.require(equal(group * shared, heads), "expected a multiple of {} query heads, found {}", {shared, heads});
  right = cast(b, right, left.dtype());
  const Value repeated =
      b.map(inserted(right.shape(), 2, group), [&](const Dims& index) { return right[removed(index, 2)]; });
  return matmul(b, left, b.reshape(repeated, replaced(right.shape(), 1, heads)));
}

}  // namespace

Value split_heads(Builder& b, Value x, const Dim& heads) {
  expect_rank(x, 3, "a tensor to split into heads");
  b.require(less(0, heads), "expected at least one head, found {}", {heads});
  b.require(equal(mod(x.dim(2), heads), 0), "expected a size that divides into {} heads, found {}", {heads, x.dim(2)});
  return transpose(b, b.reshape(x, {x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)}), {0, 2, 1, 3});
}

Value merge_heads(Builder& b, Value x) {
  return b.reshape(transpose(b, x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Value attention_scores(Builder& b, Value queries, Value keys, std::optional<double> scale) {
  expect_rank(queries, 4, "the queries");
  expect_rank(keys, 4, "the keys");
  keys = with_shape(b, keys, {queries.dim(0), keys.dim(1), keys.dim(2), queries.dim(3)}, "the keys");
  const Value scores = grouped_matmul(b, in_working_type(b, queries), transpose(b, keys, {0, 1, 3, 2}));
  const Value factor =
      b.scalar(scale ? constant(scores.dtype(), *scale) : 1 / sqrt(cast(queries.dim(3), scores.dtype())));
  return scale_and_shift(b, scores, factor, {});
}

Value with_soft_cap(Builder& b, Value scores, double cap) {
  return cap > 0 ? b.map(scores.shape(), [&](const Dims& index) { return tanh(scores[index] / cap) * cap; }) : scores;
}

Value add_attention_bias(Builder& b, Value scores, Value bias) {
  if (bias.dtype() != DType::boolean) return scale_and_shift(b, scores, {}, bias);
  const Value visible = broadcast_to(b, bias, scores.shape());
  return penalize_scores(b, scores, -HUGE_VAL, [&](const Dims& index) { return visible[index]; });
}

Value penalize_scores(Builder& b, Value scores, double penalty, const Builder::Body& is_visible) {
  return b.map(scores.shape(),
               [&](const Dims& index) { return select(is_visible(index), scores[index], scores[index] + penalty); });
}

Value mask_future(Builder& b, Value scores, const Dim& past) {
  return penalize_scores(b, scores, -HUGE_VAL, [&](const Dims& index) { return Expr(index[3]) <= past + index[2]; });
}

Value weigh_values(Builder& b, Value weights, Value values) {
  expect_rank(values, 4, "the values");
  return grouped_matmul(
      b, weights, with_shape(b, values, {weights.dim(0), values.dim(1), weights.dim(3), values.dim(3)}, "the values"));
}

Value rotate_pairs(Builder& b, Value x, int64_t head_axis, Value cosines, Value sines, const Dim& width,
                   Pairing pairing) {
  expect_rank(x, 4, "a tensor to rotate");
  b.require(both(both(less_equal(0, width), less_equal(width, x.dim(3))), equal(mod(width, 2), 0)),
            "expected an even number of elements to rotate, at most {}, found {}", {x.dim(3), width});
  const Dim pairs = floor_div(width, 2);
  const Dims shape = replaced(x.shape(), 3, pairs);
  const auto spread = [&](Value table) {
    expect_rank(table, 3, "the cosines and sines");
    b.require_equal(pairs, table.dim(2), "expected {} cosines and sines for each position, found {}");
    return broadcast_to(b, unsqueeze(b, table, head_axis), shape);
  };
  const bool is_split = pairing == Pairing::halves;
  const Dim step = is_split ? 1 : 2;
  const Values operands{narrow_axis(b, x, 3, 0, pairs, step), narrow_axis(b, x, 3, is_split ? pairs : 1, pairs, step),
                        spread(cosines), spread(sines)};
  const Value real = over_first(b, operands, [](const Exprs& e) { return e[0] * e[2] - e[1] * e[3]; });
  const Value imaginary = over_first(b, operands, [](const Exprs& e) { return e[0] * e[3] + e[1] * e[2]; });
  const Value rest = narrow_axis(b, x, 3, pairs * 2, x.dim(3) - pairs * 2);
  if (is_split) return b.concat({real, imaginary, rest}, 3);
  const Value woven = b.concat({unsqueeze(b, real, 4), unsqueeze(b, imaginary, 4)}, 4);
  return b.concat({b.reshape(woven, replaced(shape, 3, pairs * 2)), rest}, 3);
}

}  // namespace pliant
