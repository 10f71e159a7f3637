#include "frontends/torch/staging/procedure.h"

#include <algorithm>

#include "compiler/builder/functions.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/item_form.h"
#include "frontends/torch/objects/lists.h"
#include "frontends/torch/objects/write_back.h"

namespace pliant::torch_import {
namespace {

struct Unsettled {};

// Without all that only the function at hand knows.
Form portable(Form form) {
  form.origins.clear();
  form.may_be_borrowed = false;
  form.is_loose &= form.kind == Form::Kind::list;  // It cannot see the caller's lists that hold a tensor.
  for (Form& part : form.parts) part = portable(std::move(part));
  return form;
}

Form portable_form(Context& context, const Object& object) {
  return portable(without_sizes(generalized(describe(context, object))));
}

const Objects& items_in(const Object& tuple) { return *tuple.as<Tuple>("a tuple").items; }

std::optional<Address> cell_of(const Object& object) {
  if (const auto* tensor = object.get_if<TensorRef>()) return tensor->storage;
  if (const auto* list = object.get_if<ListRef>()) return list->contents;
  return std::nullopt;
}

Objects cell_contents(const Context& context, const Object& tuple) {
  Objects contents;
  for (const Object& item : items_in(tuple)) {
    const std::optional<Address> cell = cell_of(item);
    contents.push_back(cell ? context.heap[*cell] : Object());
  }
  return contents;
}

bool holds_lists(Context& context, const Object& list) {
  size_t count = 0;
  const Form form = describe(context, list);
  for_each_cell(form, [&](const Form& cell) { count += cell.kind == Form::Kind::list ? 1 : 0; });
  return count > 1;
}

// The positions of the arguments that the result may be or be in, and nothing for a weight.
std::vector<std::optional<size_t>> sources_of(Context& context, const Object& result, const Objects& arguments) {
  std::vector<std::optional<size_t>> sources;
  const std::optional<Address> own = cell_of(result);
  if (!own) return sources;
  const Heap& heap = context.heap;
  const bool is_nested = result.is<ListRef>() && holds_lists(context, result);
  for (size_t i = 0; i < arguments.size(); ++i)
    if (result.is<ListRef>() && arguments[i].is<ListRef>() && (is_nested || holds_lists(context, arguments[i])))
      sources.emplace_back(i);
  for (const Address cell : heap.relatives_of(*own)) {
    const auto found = std::ranges::find(arguments, std::optional<Address>(cell), cell_of);
    if (found != arguments.end())
      sources.emplace_back(found - arguments.begin());
    else if (heap.watcher_of(cell))
      sources.emplace_back();
  }
  return sources;
}

}  // namespace

std::optional<Values> Procedure::Side::fit(Context& context, const Object& object) {
  const Form found = portable_form(context, object);
  const bool is_comparable = form && form->parts.size() == found.parts.size();
  const Form wider = is_comparable ? portable(join(*form, found)) : found;
  bool is_same = is_comparable && is_equivalent(*form, wider, 0);
  form = wider;
  Values leaves;
  flatten(context, wider, object, leaves);
  if (!is_same) types.clear();
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Type type = leaves[i].type().pattern();
    if (i == types.size()) types.push_back(type);
    const Type joined = join(types[i], type);
    is_same &= std::exchange(types[i], joined) == joined;
  }
  return is_same ? std::optional(leaves) : std::nullopt;
}

std::vector<Port> Procedure::Side::ports(std::string_view prefix) const {
  std::vector<Port> all;
  all.reserve(types.size());
  for (const Type& type : types) all.push_back(port_of(fmt::format("{}{}", prefix, all.size()), type));
  return all;
}

bool Procedure::define(Stage& caller, const Object& arguments, const Body& body) {
  while (!arguments_.fit(caller.context, arguments)) {
  }
  Module& module = caller.context.b.module();
  const size_t earlier = module.functions.size();
  IrFunction& function = declare_function(module, fmt::format("{}_{}", name_, earlier), arguments_.ports("argument"),
                                          results_.ports("result"));
  function_ = &function;
  is_settled_ = true;
  const auto build = [&](Builder& b, const Values& parameters) {
    Stage inner(b, function, caller.weights());
    std::span<const Value> leaves = parameters;
    const Object given = rebuild(inner.context, arguments_.form.value_or(Form()), leaves);
    for (const Object& item : items_in(given))
      if (const auto* tensor = item.get_if<TensorRef>()) inner.context.heap.watch(tensor->storage);
    const Objects first_contents = cell_contents(inner.context, given);
    const std::optional<Object> results = body(inner, given);
    const std::optional<Values> yields =
        results ? finish(inner.context, given, first_contents, *results) : std::nullopt;
    if (!yields || !is_settled_) throw Unsettled{};
    return *yields;
  };
  try {
    define_function(module, function, build);
    return true;
  } catch (const Unsettled&) {
    module.functions.resize(earlier);
    return false;
  } catch (...) {
    module.functions.resize(earlier);
    throw;
  }
}

std::optional<Values> Procedure::finish(Context& context, const Object& arguments, const Objects& first_contents,
                                        const Object& results) {
  const Objects last_contents = cell_contents(context, arguments);
  for (size_t i = 0; i < last_contents.size(); ++i) {
    if (last_contents[i].is<Unusable>()) {
      if (!items_in(arguments)[i].is<ListRef>()) last_contents[i].refuse("an argument");
      is_settled_ &= !spoiled_.emplace(i, last_contents[i]).second;
      changed_.erase(i);
    } else if (!identical(first_contents[i], last_contents[i]) && !spoiled_.contains(i)) {
      is_settled_ &= !changed_.insert(i).second;
    }
  }
  Objects all = items_in(results);
  for (size_t i = 0; i < all.size(); ++i)
    for (const std::optional<size_t> source : sources_of(context, all[i], items_in(arguments)))
      is_settled_ &= !shared_.emplace(i, source).second;
  for (const size_t position : changed_) all.push_back(items_in(arguments)[position]);
  return results_.fit(context, Tuple(std::move(all)));
}

std::optional<Object> Procedure::call(Stage& caller, const Object& arguments) {
  Context& context = caller.context;
  const std::optional<Values> operands = arguments_.fit(context, arguments);
  is_settled_ &= operands.has_value() && results_.form.has_value();
  if (!is_settled_ || !operands || !results_.form) return std::nullopt;

  const Values values = context.b.call(*function_, *operands);
  std::span<const Value> leaves = values;
  const Object all = rebuild(context, *results_.form, leaves);
  const auto first_changed = items_in(all).end() - std::ssize(changed_);
  copy_back(context, items_in(arguments), {first_changed, items_in(all).end()});
  for (const auto& [result, argument] : shared_) {
    const std::optional<Address> cell = cell_of(items_in(all)[result]);
    const std::optional<Address> origin = argument ? cell_of(items_in(arguments)[*argument]) : std::nullopt;
    if (cell && origin) context.heap.may_share(*cell, *origin);
    if (cell && !argument) context.heap.set_borrowed(*cell, 1);
  }
  return Tuple({items_in(all).begin(), first_changed});
}

void Procedure::copy_back(Context& context, const Objects& arguments, const Objects& changed) const {
  for (const auto& [position, unusable] : spoiled_)
    if (const std::optional<Address> cell = cell_of(arguments[position])) change_cell(context, *cell, unusable);
  auto next = changed.begin();
  for (const size_t position : changed_) {
    const Object &target = arguments[position], &source = *next++;
    if (!cell_of(target)) continue;
    if (std::ranges::count(arguments, cell_of(target), cell_of) > 1)
      throw Error(ErrorCode::unsupported,
                  "this recursive function changes a tensor or a list that it reaches in two ways; pass it only once");
    if (const auto* list = target.get_if<ListRef>())
      replace_contents(context, *list, contents_of(context, source));
    else
      call_operator(context, "copy_", {{target, source}});
  }
}

Object Procedure::stand_in(Stage& inner, Stage& caller, const Object& value) {
  is_settled_ = false;
  const Form form = portable_form(caller.context, value);
  Values originals, parameters;
  flatten(caller.context, form, value, originals);
  Module& module = inner.context.b.module();
  for (const Value original : originals)
    parameters.push_back(module.add_parameter(*inner.function().body, module.instantiate(original.type().pattern())));
  std::span<const Value> leaves = parameters;
  return rebuild(inner.context, form, leaves);
}

}  // namespace pliant::torch_import
