// Python's dicts, strings and optionals.
#include <algorithm>

#include "frontends/torch/aten/equality.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/control_flow.h"
#include "frontends/torch/objects/write_back.h"

namespace pliant::torch_import::containers_family {
namespace {

constexpr int64_t kLongestText = 1 << 16;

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
  change_cell(c.context, c["self"].get_if<DictRef>()->contents, Tuple(std::move(entries), DictRef::kType));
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
