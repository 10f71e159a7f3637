#include "frontends/torch/objects/item_form.h"

#include <algorithm>

namespace pliant::torch_import {
namespace {

using OriginCounts = std::unordered_map<Address, int64_t>;

void count_origins(const Form& item, OriginCounts& counts) {
  for_each_cell(item, [&](const Form& cell) {
    for (const Address origin : cell.origins) ++counts[origin];
  });
}

void mark_repeats(Form& item, const OriginCounts& counts) {
  for_each_cell(item, [&](Form& cell) {
    cell.may_repeat |= std::ranges::any_of(cell.origins, [&](Address origin) { return counts.at(origin) > 1; });
  });
}

}  // namespace

Form common_form(std::span<const Form> items) {
  Form common;
  OriginCounts counts;
  for (const Form& item : items) {
    common = join_items(common, generalized(item));
    count_origins(item, counts);
  }
  mark_repeats(common, counts);
  for_each_cell(common, [](Form& cell) { cell.is_loose = false; });
  return common;
}

Form item_form(const Form& contents) { return common_form(contents.parts); }

Form repeatable(Form item) {
  for_each_cell(item, [](Form& cell) { cell.may_repeat = true; });
  return item;
}

Form kept_apart(Form item) {
  item.is_kept_apart = item.kind == Form::Kind::tensor;
  if (item.kind != Form::Kind::columns)
    for (Form& part : item.parts) part = kept_apart(std::move(part));
  return item;
}

void mark_shared_origins(Form& item) {
  OriginCounts counts;
  count_origins(item, counts);
  mark_repeats(item, counts);
}

std::optional<std::string> why_not_in_columns(const Form& item) {
  if (item.kind == Form::Kind::unusable) return item.text;
  if (item.kind == Form::Kind::columns) return "the tuples in a list whose length varies must have one length";
  const bool holds_columns = item.kind == Form::Kind::list && item.parts[0].kind == Form::Kind::columns;
  for (const Form& part : holds_columns ? item.parts[0].parts : item.parts)
    if (std::optional<std::string> reason = why_not_in_columns(part)) return reason;
  return std::nullopt;
}

}  // namespace pliant::torch_import
