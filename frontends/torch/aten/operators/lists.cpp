// Python's lists.
#include "compiler/operators/operands.h"
#include "compiler/operators/search.h"
#include "compiler/operators/slice.h"
#include "frontends/torch/aten/call.h"
#include "frontends/torch/aten/equality.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/columns.h"
#include "frontends/torch/objects/control_flow.h"
#include "frontends/torch/objects/item_form.h"

namespace pliant::torch_import::lists_family {
namespace {

// Up to this many items that are picked from a list of known length are known too.
constexpr int64_t kMostPicked = 1024;

const ListRef& list_in(Call& c) { return c["self"].as<ListRef>("a list"); }
Dim length(Call& c) { return length_of(c.context, c["self"]); }

Result extend(Call& c, const ListRef& target) {
  extend_list(c.context, target, c["other"]);
  return target;
}

enum class Picks : uint8_t { distinct, may_repeat };

// A list of `count` items, each from the position that `source` gives for its own.
ListRef picked(Call& c, const Dim& count, Picks picks, const std::function<Expr(const Dim&)>& source) {
  if (count == 0 || length(c) == 0) return make_list(c.context, Objects());
  const std::optional<Dim> first = source(0).dim();
  if (is_spelled_out(c.context, c["self"]) && count.is_constant() && first && first->is_constant() &&
      count.constant_term() <= std::max(kMostPicked, length(c).constant_term())) {
    Objects items;
    for (int64_t i = 0; i < count.constant_term(); ++i)
      items.push_back(item_at(c.context, c["self"], computed(c.b, source(i))));
    return make_list(c.context, std::move(items));
  }
  Columns list = gathered(c.b, to_columns(c.context, c["self"]), count, source);
  if (picks == Picks::may_repeat) list.item = std::make_shared<const Form>(repeatable(*list.item));
  return make_list(c.context, std::move(list));
}

Result repeat(Call& c) {
  const Dim size = length(c);
  return picked(c, size * max(c.integer("n"), 0), Picks::may_repeat, [&](const Dim& i) { return mod(i, size); });
}

ListRef part_of_list(Call& c, const Dim& start, const Dim& end, const Dim& step) {
  c.b.require(not_equal(step, 0), "expected a step other than 0");
  const Dim size = length(c);
  Progression taken = progression(c.b, size, start, end, step);
  // Going backwards from before the first item, Python takes nothing.
  taken.count = select(both(less(step, 0), less(start, -size)), 0, taken.count);
  return picked(c, taken.count, Picks::distinct, [&](const Dim& i) { return taken.first + i * taken.step; });
}

Result slice_list(Call& c) {
  const Dim step = c.has("step") ? c.integer("step") : 1;
  const auto bound = [&](std::string_view name, bool is_start) -> Dim {
    if (c.has(name)) return c.integer(name);
    return c.context.decide(less(0, step)) == is_start ? saturating::kMin : saturating::kMax;
  };
  return part_of_list(c, bound("start", true), bound("end", false), step);
}

Result take(Call& c) {
  const Value positions = c.tensor("positions");
  expect_rank(positions, 1, "the positions");
  const Dim size = length(c);
  c.b.require(either(less(0, size), equal(positions.dim(0), 0)), "expected no positions in an empty list");
  return picked(c, positions.dim(0), Picks::may_repeat,
                [&](const Dim& i) { return c.b.checked(positions[{i}], size); });
}

Result become(Call& c, const ListRef& fresh) {
  replace_contents(c.context, list_in(c), contents_of(c.context, fresh));
  return None{};
}

Result reverse_list(Call& c) {
  const Dim size = length(c);
  return become(c, picked(c, size, Picks::distinct, [&](const Dim& i) { return size - 1 - i; }));
}

Result insert(Call& c) {
  insert_item(c.context, list_in(c), c.has("idx") ? c.integer("idx") : length(c), c["el"]);
  return c["self"];
}

Result pop(Call& c) {
  const Object item = item_at(c.context, c["self"], c.integer("idx"));
  erase_item(c.context, list_in(c), c.integer("idx"));
  return item;
}

Result set_item(Call& c) {
  replace_item(c.context, list_in(c), c.integer("idx"), c["el"]);
  return c["self"];
}

ListRef sorted(Call& c) {
  const bool is_descending = c.flag("reverse");
  const Value numbers = as_numbers(c.context, c["self"]);
  if (!numbers) throw Error(ErrorCode::unsupported, "expected a list of numbers to sort");
  if (numbers.dim(0) == 0) return make_list(c.context, Objects());
  const Value keys = cast(c.b, numbers, is_float(numbers.dtype()) ? DType::f64 : DType::i64);
  const Value ordered = top_k(c.b, keys, keys.dim(0), 0, is_descending).values;
  return list_of_elements(c.context, cast(c.b, ordered, numbers.dtype())).as<ListRef>("a list");
}

// `operation` over the elements of a vector, each of which `term` gives for its position.
Object reduced(Call& c, Operation operation, const Dim& count, const std::function<Expr(const Dims&)>& term) {
  return c.context.item(c.b.map({}, [&](const Dims&) { return c.b.reduce(operation, {count}, term); }));
}

Dim count_true(Call& c, Value flags) {
  const auto one_if_true = [&](const Dims& i) { return cast(cast(flags[i], DType::boolean), DType::i64); };
  return reduced(c, Operation::reduce_sum, flags.dim(0), one_if_true).integer();
}

Value matches(Call& c) { return find_equal_items(c.context, c["self"], c["el"]); }

Result contains(Call& c) {
  const Value found = matches(c);
  if (!is_spelled_out(c.context, c["self"])) return Boolean{less(0, count_true(c, found))};
  Dim any = 0;
  for (const Dim& match : c.b.elements(found)) any = either(any, match);
  return Boolean{any};
}

Dim first_match(Call& c) {
  const Value found = matches(c);
  const Dim size = found.dim(0);
  const auto position = [&](const Dims& i) { return select(found[i], Expr(i[0]), Expr(size)); };
  const Dim first = reduced(c, Operation::reduce_min, size, position).integer();
  c.b.require(less(first, size), "the item is not in the list");
  return max(first, 0);
}

Result remove_item(Call& c) {
  erase_item(c.context, list_in(c), first_match(c));
  return None{};
}

// The numbers of a list that is not dealt with item by item, or null.
Value numbers_in(Call& c) { return is_spelled_out(c.context, c["self"]) ? Value() : as_numbers(c.context, c["self"]); }

// Passes `first` and each item of the list through `step`.
Object fold(Call& c, Object first, const std::function<Object(const Object& so_far, const Object& item)>& step) {
  const Address total = c.context.heap.add(std::move(first));
  const auto body = [&](const Dim& i) {
    c.context.heap.put(total, step(c.context.heap[total], item_at(c.context, c["self"], i)));
  };
  run_loop(c.context, {.trips = length(c), .body = body});
  return c.context.heap[total];
}

Result combine_items(Call& c, std::string_view name, Operation operation) {
  const bool is_sum = operation == Operation::reduce_sum;
  if (!is_sum) c.b.require(less(0, length(c)), "expected a list with at least one item, found an empty one");
  if (const Value numbers = numbers_in(c)) {
    const DType working = is_float(numbers.dtype()) ? DType::f64 : DType::i64;
    const Object result =
        reduced(c, operation, numbers.dim(0), [&](const Dims& i) { return cast(numbers[i], working); });
    return !is_sum && numbers.dtype() == DType::boolean ? Object(Boolean{c.context.truth(result)}) : result;
  }
  return fold(c, is_sum ? Integer{0} : item_at(c.context, c["self"], 0), [&](const Object& so_far, const Object& item) {
    return call_operator(c.context, name, {{so_far, item}});
  });
}

Result test_items(Call& c, bool needs_all) {
  if (const Value numbers = numbers_in(c))
    return Boolean{less_equal(needs_all ? numbers.dim(0) : 1, count_true(c, numbers))};
  return fold(c, Boolean{needs_all}, [&](const Object& so_far, const Object& item) {
    return Boolean{(needs_all ? both : either)(so_far.integer(), c.context.truth(item))};
  });
}

const OperatorFamily kFamily{
    {"len(list self)", [](Call& c) -> Result { return Integer{length(c)}; }},
    {"__getitem__(list self, int idx)",
     [](Call& c) -> Result { return item_at(c.context, c["self"], c.integer("idx")); }},
    {"_set_item(list self, int idx, Any el)", set_item},
    {"list|copy|Size(list self)", [](Call& c) -> Result { return copy_of(c.context, c["self"]); }},
    {"append(list self, Any el)", insert},
    {"insert(list self, int idx, Any el)", insert},
    {"pop|Delete(list self, int idx=-1)", pop},
    {"add(list self, list other)", [](Call& c) { return extend(c, copy_of(c.context, c["self"])); }},
    {"add_|extend(list self, list other)", [](Call& c) { return extend(c, list_in(c)); }},
    {"mul(list self, int n)", repeat},
    {"mul(int n, list self)", repeat},
    {"slice(list self, int? start=None, int? end=None, int? step=1)", slice_list},
    {"_take(list self, Tensor positions)", take},
    {"clear(list self)", [](Call& c) { return become(c, make_list(c.context, Objects())); }},
    {"reverse(list self)", reverse_list},
    {"(list self, bool reverse=False)",
     {{"sort", [](Call& c) { return become(c, sorted(c)); }}, {"sorted", [](Call& c) -> Result { return sorted(c); }}}},
    {"(list self)",
     {{"sum", [](Call& c) { return combine_items(c, "add", Operation::reduce_sum); }},
      {"min", [](Call& c) { return combine_items(c, "min", Operation::reduce_min); }},
      {"max", [](Call& c) { return combine_items(c, "max", Operation::reduce_max); }},
      {"all", with<test_items, true>},
      {"any", with<test_items, false>}}},
    {"(list self, Any el)",
     {{"__contains__", contains},
      {"count", [](Call& c) -> Result { return Integer{count_true(c, matches(c))}; }},
      {"index", [](Call& c) -> Result { return Integer{first_match(c)}; }},
      {"remove", remove_item}}},
};

}  // namespace
}  // namespace pliant::torch_import::lists_family
