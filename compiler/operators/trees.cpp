#include "compiler/operators/trees.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/operators/forest_layout.h"

namespace pliant {
namespace {

template <typename Record>
Value table_of_words(Builder& b, const std::vector<Record>& records) {
  const Tensor words =
      Tensor::allocate(DType::u32, std::array{std::ssize(records), int64_t{sizeof(Record) / sizeof(uint32_t)}});
  std::ranges::copy(std::as_bytes(std::span(records)), static_cast<std::byte*>(words.data()));
  return b.constant(words);
}

Value table_of_numbers(Builder& b, const std::vector<double>& numbers, DType dtype) {
  const std::vector shape{std::ssize(numbers)};
  return b.constant(dtype == DType::f64 ? Tensor::of(dtype, shape, numbers)
                                        : Tensor::of(dtype, shape, std::vector<float>(numbers.begin(), numbers.end())));
}

Value count_votes(Builder& b, const ForestTables& tables, Value x) {
  const forest::Walk& sizes = tables.sizes;
  const bool is_wide = x.dtype() == DType::f64;
  const Dim rows = x.dim(0);
  const Value keys =
      b.library(std::string(is_wide ? forest::kKeysOfF64 : forest::kKeysOfF32),
                {x, table_of_words(b, tables.columns), table_of_numbers(b, tables.values, DType::f64)},
                {rows, std::ssize(tables.columns), x.dim(1), sizes.keys_in_row, std::ssize(tables.values)},
                {Type::tensor(DType::u32, {ceil_div(rows, forest::kLanes), sizes.keys_in_row, forest::kLanes})})[0];
  return b.library(std::string(is_wide ? forest::kVotesOfF64 : forest::kVotesOfF32),
                   {keys, table_of_words(b, tables.nodes), table_of_words(b, tables.trees),
                    table_of_numbers(b, tables.votes, x.dtype())},
                   {rows, sizes.tree_count, sizes.deepest, sizes.width, sizes.targets, sizes.keys_in_row,
                    sizes.node_count, sizes.vote_count, sizes.has_masks, sizes.takes_least},
                   {Type::tensor(x.dtype(), {rows, sizes.targets})})[0];
}

}  // namespace

Value forest_scores(Builder& b, Forest forest, Value x, Aggregate aggregate) {
  expect_rank(x, 2, "the input");
  if (x.dtype() != DType::f64) x = cast(b, x, DType::f32);
  int64_t last_feature = -1;
  bool compares_f32 = x.dtype() == DType::f32;
  for (const Forest::Split& split : forest.splits) {
    last_feature = std::max(last_feature, split.feature);
    if (static_cast<float>(split.value) < split.value || static_cast<float>(split.value) > split.value)
      compares_f32 = false;
  }
  b.require(less(last_feature, x.dim(1)), "the trees read feature {}, but the input has {} features",
            {last_feature, x.dim(1)});
  // The greatest vote is the negative of the least of the negatives.
  const double sign = aggregate == Aggregate::max ? -1 : 1;
  for (Forest::Vote& vote : forest.votes) vote.weight *= sign;

  const bool takes_least = aggregate >= Aggregate::min;
  const ForestTables tables = lay_out_forest(with_shared_subtrees(std::move(forest)), compares_f32, takes_least);
  const Value scores = count_votes(b, tables, x);
  if (aggregate == Aggregate::sum) return scores;
  return b.map(scores.shape(), [&](const Dims& i) {
    return takes_least ? select(is_nan(scores[i]), 0, scores[i] * sign) : scores[i] / tables.sizes.tree_count;
  });
}

}  // namespace pliant
