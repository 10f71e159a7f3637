#include "compiler/operators/trees.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "compiler/operators/basic.h"

namespace pliant {
namespace {

// The longest way from any split to a leaf.
int64_t depth_of(const Forest& forest) {
  const int64_t count = std::ssize(forest.splits);
  std::vector<int64_t> parents(count + forest.leaf_count), level;
  for (const Forest::Split& split : forest.splits)
    for (const int64_t child : {split.if_true, split.if_false}) ++parents[child];
  for (int64_t node = 0; node < count; ++node)
    if (parents[node] == 0) level.push_back(node);
  int64_t depth = 0, reached = 0;
  for (; !level.empty(); ++depth) {
    reached += std::ssize(level);
    for (const int64_t node : std::exchange(level, {}))
      for (const int64_t child : {forest.splits[node].if_true, forest.splits[node].if_false})
        if (--parents[child] == 0 && child < count) level.push_back(child);
  }
  if (reached != count) throw Error(ErrorCode::model, "the trees have a cycle");
  return depth;
}

// A bit for each outcome of a comparison, which is set if the split passes it.
enum Outcome : uint8_t { kBelow = 1, kEqual = 2, kAbove = 4, kMissing = 8 };

int64_t passing_outcomes(const Forest::Split& split) {
  constexpr int64_t kByTest[] = {kBelow | kEqual, kBelow, kAbove | kEqual, kAbove, kEqual, kBelow | kAbove, kEqual};
  return kByTest[static_cast<int>(split.test)] | (split.nan_passes ? kMissing : 0);
}

}  // namespace

Value find_leaves(Builder& b, const Forest& forest, Value x) {
  expect_rank(x, 2, "the input");
  const int64_t count = std::ssize(forest.splits);
  int64_t width = 1;
  for (const Forest::Split& split : forest.splits) width = std::max(width, std::ssize(split.values));
  std::vector<int64_t> fields;
  std::vector<double> values;
  for (const Forest::Split& split : forest.splits) {
    fields.insert(fields.end(), {split.feature, passing_outcomes(split), split.if_true, split.if_false});
    values.insert(values.end(), split.values.begin(), split.values.end());
    values.resize(values.size() + width - split.values.size(), std::numeric_limits<double>::quiet_NaN());
  }
  const Value table = b.constant(Tensor::of(DType::i64, {count, 4}, fields));
  const Value thresholds = b.constant(Tensor::of(DType::f64, {count, width}, values));
  const Value roots = b.constant(Tensor::of(DType::i64, {std::ssize(forest.roots)}, forest.roots));

  const Value start = broadcast_to(b, roots, {x.dim(0), roots.dim(0)});
  const Value ends = b.loop(depth_of(forest), {start}, [&](const Dim&, const Values& nodes) {
    return Builder::Iteration{
        .carried = {b.map(start.shape(), [&](const Dims& i) {
          const Expr node = nodes[0][i], split = min(node, count - 1);
          const auto field = [&](int64_t number) { return table.at({split, Dim(number)}); };
          const Expr value = cast(x.at({i[0], b.checked(field(0), x.dim(1))}), DType::f64);
          const Expr is_equal = b.reduce(Operation::reduce_max, {width},
                                         [&](const Dims& k) { return equal(value, thresholds.at({split, k[0]})); });
          const Expr order = select(value < thresholds.at({split, Dim(0)}), Dim(kBelow), Dim(kAbove));
          const Expr outcome = select(is_nan(value), Dim(kMissing), select(is_equal, Dim(kEqual), order));
          return select(node < count, select(equal(field(1) & outcome, 0), field(3), field(2)), node);
        })}};
  })[0];
  return b.map(ends.shape(), [&](const Dims& i) { return ends[i] - count; });
}

}  // namespace pliant
