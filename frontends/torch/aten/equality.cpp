#include "frontends/torch/aten/equality.h"

#include "compiler/operators/operands.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/control_flow.h"
#include "frontends/torch/objects/lists.h"

namespace pliant::torch_import {
namespace {

Expr equal_numbers(const Expr& a, const Expr& b) {
  const DType common = is_float(a.type()) || is_float(b.type()) ? DType::f64 : DType::i64;
  return equal(cast(a, common), cast(b, common));
}

Dim holds_for_all(Builder& b, const Dim& count, const std::function<Expr(const Dim&)>& test) {
  const Value passed = b.map(
      {}, [&](const Dims&) { return b.sum({count}, [&](const Dims& i) { return cast(test(i[0]), DType::i64); }); });
  return equal(b.element(passed), count);
}

// A vector of what `test` gives for each position.
Value test_each(Context& context, const Dim& count, const std::function<Dim(const Dim&)>& test) {
  Builder& b = context.b;
  if (count == 0) return b.scalars(DType::boolean, {0}, {});
  return b.loop(count, {}, [&](const Dim& i, const Values&) {
    const Dim passes = deciding(context, [&] { return Boolean{test(i)}; }).integer();
    return Builder::Iteration{.scans = {b.scalars(DType::boolean, {}, {passes})}};
  })[0];
}

Dim are_equal_lists(Context& context, const Object& a, const Object& b) {
  describe(context, a);  // Throws if it is nested past the limit, as a list that holds itself is.
  const Dim same_length = equal(length_of(context, a), length_of(context, b));
  if (same_length == 0) return 0;
  const auto is_same_at = [&](const Dim& i) {
    context.count_step();
    const Object item = item_at(context, a, i);
    return are_equal(context, item, item_at(context, b, i));
  };
  if (is_spelled_out(context, a) || is_spelled_out(context, b)) {
    if (!context.decide(same_length)) return 0;
    const int64_t count = length_of(context, is_spelled_out(context, a) ? a : b).constant_term();
    Dim all = 1;
    for (int64_t i = 0; i < count; ++i) all = both(all, is_same_at(i));
    return all;
  }
  const Dim count = select(same_length, length_of(context, a), 0);
  const Value x = as_numbers(context, a), y = as_numbers(context, b);
  const Value same = x && y ? Value() : test_each(context, count, is_same_at);
  return both(same_length, holds_for_all(context.b, count, [&](const Dim& i) {
                return same ? same[{i}] : equal_numbers(x[{i}], y[{i}]);
              }));
}

}  // namespace

Dim are_equal(Context& context, const Object& a, const Object& b) {
  if (a.is<Maybe>() || b.is<Maybe>()) return are_equal(context, context.resolved(a), context.resolved(b));
  if (a.is<None>() || b.is<None>()) return a.is<None>() && b.is<None>();
  if (a.is<Text, Name>() || b.is<Text, Name>()) return identical(a, b);
  if (a.is<ListRef, Tuple>() != b.is<ListRef, Tuple>() && (a.is_number() || b.is_number())) return 0;
  return a.is<ListRef, Tuple>() ? are_equal_lists(context, a, b)
                                : context.truth(call_operator(context, "eq", {{a, b}}));
}

Value find_equal_items(Context& context, const Object& list, const Object& wanted) {
  Builder& b = context.b;
  if (is_spelled_out(context, list)) {
    Dims matches;
    for (const Object& item : items_of(context, list)) matches.push_back(are_equal(context, item, wanted));
    return b.scalars(DType::boolean, {std::ssize(matches)}, matches);
  }
  if (const Value numbers = wanted.is_number() ? as_numbers(context, list) : Value())
    return b.map(numbers.shape(), [&](const Dims& i) { return equal_numbers(numbers[i], wanted.number()); });
  return test_each(context, length_of(context, list),
                   [&](const Dim& i) { return are_equal(context, item_at(context, list, i), wanted); });
}

}  // namespace pliant::torch_import
