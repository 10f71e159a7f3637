#include "compiler/operators/sequence.h"

#include <algorithm>
#include <utility>

#include "compiler/operators/any_rank.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/cumulative.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/slice.h"

namespace pliant {
namespace {

// A sequence up to this long is made without a loop, so that its items keep their sizes and may stay views.
constexpr int64_t kLongestUnrolled = 64;

bool is_short(const Dim& count) { return count.is_constant() && count.constant_term() <= kLongestUnrolled; }
bool is_sequence(Value value) { return value.type().kind == Type::Kind::sequence; }
Value appended(Builder& b, Value list, Value item) { return b.list_insert(list, b.list_size(list), item); }

Value generate(Builder& b, DType dtype, const Dim& count, const std::function<Value(const Dim&)>& item) {
  if (is_short(count)) {
    Values items;
    for (int64_t i = 0; i < count.constant_term(); ++i) items.push_back(item(i));
    return b.list(dtype, items);
  }
  return b.loop(count, {b.list(dtype, {})}, [&](const Dim& i, const Values& carried) {
    return Builder::Iteration{.carried = {appended(b, carried[0], item(i))}};
  })[0];
}

// The items, if the sequence was made from them and their ranks are known.
std::optional<Values> known_items(Value list) {
  if (!list.node() || list.node()->op != Op::list || !list.type().is_ranked()) return std::nullopt;
  return list.node()->operands;
}

// Calls `join` with the first item, once for each rank that it may have.
Value with_first_item(Builder& b, Value list, const std::function<Value(Value)>& join) {
  b.require(less(0, b.list_size(list)), "expected at least one tensor to join, found none");
  return for_each_rank(b, b.list_get(list, 0), [&](Value first) { return Values{join(first)}; })[0];
}

// Item `position`, checked against `first` and with its sizes, but for the one on `free_axis`.
Value item_like(Builder& b, Value list, const Dim& position, Value first, std::optional<int64_t> free_axis) {
  const Value item = b.with_rank(b.list_get(list, position), first.rank());
  const Dims shape = free_axis ? replaced(first.shape(), *free_axis, item.dim(*free_axis)) : first.shape();
  require_shape(b, item, shape, "each tensor to join");
  return b.map(shape, [&](const Dims& index) { return item[index]; });
}

}  // namespace

Value unstack(Builder& b, Value x, int64_t axis) {
  return generate(b, x.dtype(), x.dim(axis), [&](const Dim& i) { return pick(b, x, axis, i); });
}

Value split_into_chunks(Builder& b, Value x, int64_t axis, const Dim& size) {
  b.require(less(0, size), "expected parts of a size above 0, found {}", {size});
  const Dim chunk = clamp(size, 1, kMaxElements), length = x.dim(axis);
  return generate(b, x.dtype(), ceil_div(length, chunk),
                  [&](const Dim& i) { return narrow_axis(b, x, axis, i * chunk, min(chunk, length - i * chunk)); });
}

Value split_by_sizes(Builder& b, Value x, int64_t axis, Value sizes) {
  expect_rank(sizes, 1, "the split");
  if (is_short(sizes.dim(0))) return b.list(x.dtype(), split(b, x, axis, b.elements(sizes)));
  require_between(b, sizes, 0, x.dim(axis), "the sizes of the parts");
  const Value bounds = cumulative(b, b.concat({b.vector({0}), cast(b, sizes, DType::i64)}, 0), 0, {});
  const auto bound = [&](const Dim& i) { return b.element(pick(b, bounds, 0, i)); };
  b.require_equal(x.dim(axis), bound(sizes.dim(0)), "expected the parts to add up to {}, found {}");
  return generate(b, x.dtype(), sizes.dim(0),
                  [&](const Dim& i) { return narrow_axis(b, x, axis, bound(i), b.element(pick(b, sizes, 0, i))); });
}

Value stack_sequence(Builder& b, Value list, int64_t axis) {
  if (std::optional<Values> items = known_items(list)) {
    for (Value& item : *items) item = unsqueeze(b, item, axis);
    return b.concat(*items, axis);
  }
  return with_first_item(b, list, [&](Value first) {
    const Value stacked = b.loop(b.list_size(list), {}, [&](const Dim& i, const Values&) {
      return Builder::Iteration{.scans = {item_like(b, list, i, first, std::nullopt)}};
    })[0];
    return move_axis(b, stacked, 0, axis);
  });
}

Value concat_sequence(Builder& b, Value list, int64_t axis) {
  if (const std::optional<Values> items = known_items(list)) return b.concat(*items, axis);
  return with_first_item(b, list, [&](Value first) {
    const int64_t along = normalize_axis(axis, first.rank());
    const Dim count = b.list_size(list);
    const Value zero = b.scalar(Dim(0));
    const Value total = b.loop(count, {zero}, [&](const Dim& i, const Values& carried) {
      const Dim length = item_like(b, list, i, first, along).dim(along);
      return Builder::Iteration{.carried = {b.scalars(DType::i64, {}, {b.element(carried[0]) + length})}};
    })[0];
    const Dims shape = replaced(first.shape(), along, max(b.element(total), 0));
    const Value blank = fill(b, shape, constant_bits(first.dtype(), 0));
    return b.loop(count, {blank, zero}, [&](const Dim& i, const Values& carried) {
      const Value item = item_like(b, list, i, first, along);
      const Dim start = b.element(carried[1]);
      const Value written = b.update(carried[0], item.shape(), [&](const Dims& index, Value) {
        return Builder::Assignment{as_exprs(replaced(index, along, start + index[along])), item[index]};
      });
      return Builder::Iteration{.carried = {written, b.scalars(DType::i64, {}, {start + item.dim(along)})}};
    })[0];
  });
}

Values loop_with_any_scans(Builder& b, const Dim& trips, const Values& initial, const Builder::LoopBody& body,
                           std::vector<Type>* settled) {
  struct UnrankedScans {
    Values scans;
  };
  const auto checked_body = [&](const Dim& counter, const Values& carried) {
    Builder::Iteration iteration = body(counter, carried);
    if (!std::ranges::all_of(iteration.scans, [](Value x) { return x.type().is_ranked(); }))
      throw UnrankedScans{iteration.scans};
    return iteration;
  };
  Values all = initial;
  try {
    return b.loop(trips, initial, checked_body, settled);
  } catch (const UnrankedScans& found) {
    for (const Value scan : found.scans) all.push_back(b.list(scan.dtype(), {}));
  }

  // The slices are collected in sequences, and stacked afterwards.
  Values results = b.loop(trips, all, [&](const Dim& counter, const Values& carried) {
    Builder::Iteration iteration = body(counter, {carried.begin(), carried.begin() + std::ssize(initial)});
    for (const Value slice : std::exchange(iteration.scans, {}))
      iteration.carried.push_back(appended(b, carried[iteration.carried.size()], slice));
    return iteration;
  });
  for (Value& list : std::span(results).subspan(initial.size())) {
    const auto empty = [&] { return Values{fill(b, {0}, constant_bits(list.dtype(), 0))}; };
    list = b.branch(equal(b.list_size(list), 0), empty, [&] { return Values{stack_sequence(b, list, 0)}; })[0];
  }
  return results;
}

std::optional<Dim> size_after_loop(const Module& module, Value result, int64_t axis) {
  if (!is_op(result, Op::loop) || has_early_exit(*result.node())) return std::nullopt;
  const Node& loop = *result.node();
  const size_t i = std::ranges::find(loop.results, result) - loop.results.begin();
  if (i >= carried_count(loop)) return std::nullopt;
  const Dim step = loop.regions[0]->yields[i].dim(axis) - carried_parameter(loop, i).dim(axis);
  const auto varies = [&](const Atom* leaf) { return is_within(module.definer(leaf).region(), loop.regions[0]); };
  if (step.range().low < 0 || std::ranges::any_of(step.leaves(), varies)) return std::nullopt;
  return loop.operands[i].dim(axis) + step * max(loop.dims[0], 0);
}

Values map_sequences(Builder& b, const Values& operands, const std::function<Values(const Values&)>& body) {
  const Dim count = b.list_size(operands.at(0));
  for (const Value operand : operands)
    if (is_sequence(operand))
      b.require_equal(count, b.list_size(operand), "expected sequences of one length, found {} and {}");
  const auto results_at = [&](Values arguments, const Dim& i) {
    for (Value& argument : arguments)
      if (is_sequence(argument)) argument = b.list_get(argument, i);
    return body(arguments);
  };

  // A loop that never runs finds the element types, which the empty sequences to start from need.
  std::vector<DType> dtypes;
  b.loop(0, operands, [&](const Dim& i, const Values& carried) {
    for (const Value result : results_at(carried, i)) dtypes.push_back(result.dtype());
    return Builder::Iteration{.carried = carried};
  });
  Values lists;
  for (const DType dtype : dtypes) lists.push_back(b.list(dtype, {}));
  if (count == 0) return lists;
  return b.loop(count, lists, [&](const Dim& i, const Values& carried) {
    Values longer = results_at(operands, i);
    for (size_t k = 0; k < longer.size(); ++k) longer[k] = appended(b, carried[k], longer[k]);
    return Builder::Iteration{.carried = longer};
  });
}

}  // namespace pliant
