// Python's lists, dicts, strings and optionals.
#include <algorithm>

#include "compiler/operators/slice.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/control_flow.h"

namespace pliant::torch_import::containers_family {
namespace {

constexpr int64_t kLongestText = 1 << 16, kMostRepeats = 1024;

const ListRef& list_in(Call& c) { return c["self"].as<ListRef>("a list"); }
Dim length(Call& c) { return length_of(c.context, c["self"]); }

Dim are_equal(Context& context, const Object& a, const Object& b) {
  if (a.is<None>() || b.is<None>()) return a.is<None>() && b.is<None>();
  if (a.is<Text>() || b.is<Text>()) return identical(a, b);
  if (!a.is<ListRef, Tuple>()) return context.truth(call_operator(context, "eq", {{a, b}}));
  const bool is_first_known = has_known_length(context, a);
  const Objects first = items_of(context, is_first_known ? a : b);
  const Object& second = is_first_known ? b : a;
  if (!context.decide(equal(length_of(context, second), std::ssize(first)))) return 0;
  Dim all = 1;
  for (int64_t i = 0; i < std::ssize(first); ++i) {
    context.count_step();
    if (first[i].is<ListRef>() && identical(first[i], a)) throw Error(ErrorCode::unsupported, "a list holds itself");
    all = both(all, context.truth(call_operator(context, "eq", {{first[i], item_at(context, second, i)}})));
  }
  return all;
}

Dim compare(Call& c) { return are_equal(c.context, c.values()[0], c.values()[1]); }

Result holds(Call& c, Dim (*test)(Call&)) { return Boolean{test(c)}; }
Result fails(Call& c, Dim (*test)(Call&)) { return Boolean{negate(test(c))}; }

Dim is_none(const Object& object) {
  if (object.is<Unusable>()) object.refuse("a value");
  return object.is<Maybe>() ? negate(object.get_if<Maybe>()->present) : Dim(object.is<None>());
}

Dim identity_test(Call& c) {
  const Object &a = c["self"], &b = c["obj"];
  if (a.is<None>() || b.is<None>()) return both(is_none(a), is_none(b));
  if (c.context.resolved(a).is<Boolean>()) return are_equal(c.context, c.context.resolved(a), c.context.resolved(b));
  return identical(c.context.resolved(a), c.context.resolved(b));
}

// Appends the `count` items that `item` gives.
void append_each(Call& c, const ListRef& list, const Dim& count, const std::function<Object(const Dim&)>& item) {
  const auto append = [&](const Dim& i) { insert_item(c.context, list, length_of(c.context, list), item(i)); };
  if (!count.is_constant() || count.constant_term() > kMostRepeats)
    return run_loop(c.context, {.trips = count, .body = append});
  for (int64_t i = 0; i < count.constant_term(); ++i) append(i);
}

ListRef copy_of(Call& c, const Object& list) {
  if (has_known_length(c.context, list)) return make_list(c.context, items_of(c.context, list));
  const Address original = list.as<ListRef>("a list").contents;
  const ListRef copy{c.context.heap.add(c.context.heap[original])};
  hold_items(c.context, copy.contents, describe(c.context, c.context.heap[original]));
  return copy;
}

Result extend(Call& c, const ListRef& target) {
  const ListRef extra = copy_of(c, c["other"]);
  append_each(c, target, length_of(c.context, extra), [&](const Dim& i) { return item_at(c.context, extra, i); });
  return target;
}

Result repeat(Call& c) {
  const ListRef result = make_list(c.context, Objects());
  append_each(c, result, length(c) * max(c.integer("n"), 0),
              [&](const Dim& i) { return item_at(c.context, c["self"], mod(i, length(c))); });
  return result;
}

ListRef part_of_list(Call& c, const Dim& start, const Dim& end, const Dim& step) {
  c.b.require(not_equal(step, 0), "expected a step other than 0");
  const Progression taken = progression(c.b, length(c), start, end, step);
  const ListRef result = make_list(c.context, Objects());
  append_each(c, result, taken.count,
              [&](const Dim& i) { return item_at(c.context, c["self"], taken.first + i * taken.step); });
  return result;
}

Result slice_list(Call& c) {
  const Dim step = c.integer("step");
  const auto bound = [&](std::string_view name, bool is_start) -> Dim {
    if (c.has(name)) return c.integer(name);
    return c.context.decide(less(0, step)) == is_start ? saturating::kMin : saturating::kMax;
  };
  return part_of_list(c, bound("start", true), bound("end", false), step);
}

Result replace_contents(Call& c, const ListRef& fresh) {
  c.context.heap.mutate(list_in(c).contents, c.context.heap[fresh.contents]);
  hold_items(c.context, list_in(c).contents, describe(c.context, c.context.heap[fresh.contents]));
  return None{};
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
  const Dim position = select(less(c.integer("idx"), 0), c.integer("idx") + length(c), c.integer("idx"));
  erase_item(c.context, list_in(c), c.integer("idx"));
  insert_item(c.context, list_in(c), position, c["el"]);
  return c["self"];
}

// Passes `first` and each item of the list through `step`.
Object fold(Call& c, Object first, const std::function<Object(const Object& so_far, const Object& item)>& step) {
  const Address total = c.context.heap.add(std::move(first));
  const auto body = [&](const Dim& i) {
    c.context.heap.put(total, step(c.context.heap[total], item_at(c.context, c["self"], i)));
  };
  run_loop(c.context, {.trips = length(c), .body = body});
  return c.context.heap[total];
}

Result combine_items(Call& c, std::string_view operation, Object first) {
  return fold(c, std::move(first), [&](const Object& so_far, const Object& item) {
    return call_operator(c.context, operation, {{so_far, item}});
  });
}

Result all_items(Call& c) {
  return fold(c, Boolean{1}, [&](const Object& so_far, const Object& item) {
    return Boolean{both(so_far.integer(), c.context.truth(item))};
  });
}

Dim is_true(Call& c, const Object& item) { return c.context.truth(item); }
Dim is_wanted(Call& c, const Object& item) { return are_equal(c.context, item, c["item"]); }

Result any_item(Call& c, Dim (*test)(Call&, const Object& item)) {
  return fold(c, Boolean{0}, [&](const Object& so_far, const Object& item) {
    return Boolean{either(so_far.integer(), test(c, item))};
  });
}

Objects entries_of(Call& c) {
  return *c.context.heap[c["self"].as<DictRef>("a dict").contents].as<Tuple>("a dict").items;
}

// The position of the key among the entries, or their number.
size_t find_key(Call& c, const Objects& entries) {
  size_t at = 0;
  while (at < entries.size() && !c.context.decide(are_equal(c.context, entries[at], c["key"]))) at += 2;
  return at;
}

std::optional<Object> find_value(Call& c) {
  const Objects entries = entries_of(c);
  const size_t at = find_key(c, entries);
  return at < entries.size() ? std::optional(entries[at + 1]) : std::nullopt;
}

Result look_up(Call& c) {
  if (const std::optional<Object> value = find_value(c)) return *value;
  throw Raised(
      {c["key"].is<Text>() ? fmt::format("the dict has no key {:?}", c.text("key")) : "the dict lacks the key"});
}

Result set_entry(Call& c) {
  Objects entries = entries_of(c);
  const size_t at = find_key(c, entries);
  if (at == entries.size()) entries.resize(at + 2, c["key"]);
  entries[at + 1] = c["value"];
  c.context.heap.mutate(c["self"].get_if<DictRef>()->contents, Tuple(std::move(entries), DictRef::kType));
  return None{};
}

Result dict_of_pairs(Call& c) {
  const DictRef dict{c.context.heap.add(Tuple({}, DictRef::kType))};
  for (const Object& pair : c.items("pairs")) {
    const Objects entry = unpack(c.context, pair, 2);
    call_operator(c.context, "_set_item", {{dict, entry[0], entry[1]}});
  }
  return dict;
}

enum class Listed : uint8_t { keys, values, pairs };

Result list_entries(Call& c, Listed listed) {
  const Objects entries = entries_of(c);
  Objects items;
  for (size_t at = 0; at < entries.size(); at += 2)
    items.push_back(listed == Listed::pairs ? Tuple({entries[at], entries[at + 1]})
                                            : entries[at + (listed == Listed::values ? 1 : 0)]);
  return make_list(c.context, std::move(items));
}

bool starts_character(char byte) { return (static_cast<uint8_t>(byte) >> 6U) != 0b10; }

Text followed_by(const Text& first, const Text& second) {
  if (std::ssize(first.text) + std::ssize(second.text) > kLongestText)
    throw Error(ErrorCode::limit, "a string is past the limit of {} bytes", kLongestText);
  return {first.text + second.text, joined(first.values, second.values)};
}

Text as_text(Context& context, const Object& object, bool shows_items = true) {
  if (object.is<Text>()) return *object.get_if<Text>();
  if (object.is<Boolean>() && object.integer().is_constant()) return {object.integer() == 0 ? "False" : "True"};
  if (object.is<Integer, Boolean>())
    return object.integer().is_constant() ? Text{to_string(object.integer())} : Text{"{}", {object.integer()}};
  if (const Real* real = object.get_if<Real>(); real && real->known())
    return {fmt::to_string(real->known().value_or(0))};
  if (!shows_items || !object.is<ListRef, Tuple>() || !has_known_length(context, object))
    return {std::string(type_name(object))};
  Text text{"["};
  for (const Object& item : items_of(context, object))
    text = followed_by(followed_by(text, {text.text.size() > 1 ? ", " : ""}), as_text(context, item, false));
  return followed_by(text, {"]"});
}

Result format(Call& c) {
  Text result;
  std::string_view rest = c.text("self");
  for (const Object& argument : c.items("...")) {
    const size_t hole = rest.find("{}");
    if (hole == rest.npos) break;
    result = followed_by(followed_by(result, {std::string(rest.substr(0, hole))}), as_text(c.context, argument));
    rest.remove_prefix(hole + 2);
  }
  return followed_by(result, {std::string(rest)});
}

Result range_length(Call& c) {
  c.b.require(not_equal(c.integer("step"), 0), "expected a step other than 0");
  return Integer{max(ceil_div(c.integer("hi") - c.integer("lo"), c.integer("step")), 0)};
}

const OperatorFamily kFamily{
    {"(Any self, Any obj)", {{"__is__", with<holds, identity_test>}, {"__isnot__", with<fails, identity_test>}}},
    {"_unwrap_optional|unchecked_unwrap_optional(Any x)", [](Call& c) -> Result { return c.context.resolved(c["x"]); }},
    {"(list? a, list? b)", {{"eq", with<holds, compare>}, {"ne", with<fails, compare>}}},
    {"(str? a, str? b)", {{"eq", with<holds, compare>}, {"ne", with<fails, compare>}}},
    {"__range_length(int lo, int hi, int step)", range_length},
    {"__derive_index(int index, int start, int step)",
     [](Call& c) -> Result { return Integer{c.integer("start") + c.integer("index") * c.integer("step")}; }},

    {"len(list self)", [](Call& c) -> Result { return Integer{length(c)}; }},
    {"__getitem__(list self, int idx)",
     [](Call& c) -> Result { return item_at(c.context, c["self"], c.integer("idx")); }},
    {"_set_item(list self, int idx, Any el)", set_item},
    {"list|copy|Size(list self)", [](Call& c) -> Result { return copy_of(c, c["self"]); }},
    {"append(list self, Any el)", insert},
    {"insert(list self, int idx, Any el)", insert},
    {"pop|Delete(list self, int idx=-1)", pop},
    {"add(list self, list other)", [](Call& c) { return extend(c, copy_of(c, c["self"])); }},
    {"add_|extend(list self, list other)", [](Call& c) { return extend(c, list_in(c)); }},
    {"mul(list self, int n)", repeat},
    {"mul(int n, list self)", repeat},
    {"slice(list self, int? start=None, int? end=None, int step=1)", slice_list},
    {"clear(list self)", [](Call& c) { return replace_contents(c, make_list(c.context, Objects())); }},
    {"reverse(list self)", [](Call& c) { return replace_contents(c, part_of_list(c, -1, saturating::kMin, -1)); }},
    {"sum(list self)", [](Call& c) { return combine_items(c, "add", Integer{0}); }},
    {"min(list self)", [](Call& c) { return combine_items(c, "min", item_at(c.context, c["self"], 0)); }},
    {"max(list self)", [](Call& c) { return combine_items(c, "max", item_at(c.context, c["self"], 0)); }},
    {"all(list self)", all_items},
    {"any(list self)", with<any_item, is_true>},
    {"__contains__(list self, Any item)", with<any_item, is_wanted>},

    {"dict(list? pairs=None)", dict_of_pairs},
    {"len(dict self)", [](Call& c) -> Result { return Integer{std::ssize(entries_of(c)) / 2}; }},
    {"__getitem__(dict self, Any key)", look_up},
    {"__contains__(dict self, Any key)", [](Call& c) -> Result { return Boolean{find_value(c).has_value()}; }},
    {"get(dict self, Any key, Any default_value=None)",
     [](Call& c) -> Result { return find_value(c).value_or(c["default_value"]); }},
    {"_set_item(dict self, Any key, Any value)", set_entry},
    {"(dict self)",
     {{"keys", with<list_entries, Listed::keys>},
      {"values", with<list_entries, Listed::values>},
      {"items", with<list_entries, Listed::pairs>}}},

    {"str(Any elem)", [](Call& c) -> Result { return as_text(c.context, c["elem"]); }},
    {"add(str a, str b)",
     [](Call& c) -> Result { return followed_by(as_text(c.context, c["a"]), as_text(c.context, c["b"])); }},
    {"len(str s)", [](Call& c) -> Result { return Integer{std::ranges::count_if(c.text("s"), starts_character)}; }},
    {"startswith(str s, str part)", [](Call& c) -> Result { return Boolean{c.text("s").starts_with(c.text("part"))}; }},
    {"endswith(str s, str part)", [](Call& c) -> Result { return Boolean{c.text("s").ends_with(c.text("part"))}; }},
    {"format(str self, ...)", format},
};

}  // namespace
}  // namespace pliant::torch_import::containers_family
