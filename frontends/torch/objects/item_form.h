#pragma once

#include "frontends/torch/objects/form.h"

// The one form that covers all the items of a list whose length is known only at run time.
namespace pliant::torch_import {

// For items that are in a list together.
Form common_form(std::span<const Form> items);
// The same for those of a list, from the form of its contents.
Form item_form(const Form& contents);
// `item`, for a list in which one object may be in several places.
Form repeatable(Form item);
// `item`, for a list that loses or replaces items.
Form kept_apart(Form item);
// Marks the lists, dicts and tensors in `item` that may be the same object as one of the others.
void mark_shared_origins(Form& item);

std::optional<std::string> why_not_in_columns(const Form& item);

// Visits the lists, dicts and tensors in a form, at any depth.
template <typename AnyForm, typename Visit>
void for_each_cell(AnyForm& form, const Visit& visit) {
  if (form.kind == Form::Kind::list || form.kind == Form::Kind::dict || form.kind == Form::Kind::tensor) visit(form);
  for (AnyForm& part : form.parts) for_each_cell(part, visit);
}

}  // namespace pliant::torch_import
