#pragma once

#include "frontends/torch/objects/form.h"

// Python's lists. While its length is known, a list is a Tuple of objects, and costs nothing at run time.
namespace pliant::torch_import {

ListRef make_list(Context& context, Objects items);
ListRef make_list(Context& context, const Dims& integers);
ListRef generate_list(Context& context, const Dim& size, Object sample, std::function<Object(const Dim&)> item);
// As Tensor.tolist().
Object list_of_elements(Context& context, Value tensor);

// These take a list or a tuple. Positions may count from the end, and are checked.
Dim length_of(Context& context, const Object& list);
Object item_at(Context& context, const Object& list, const Dim& position);
bool has_known_length(Context& context, const Object& list);
Objects items_of(Context& context, const Object& list);              // The length must be known.
Objects unpack(Context& context, const Object& list, size_t count);  // Checks that it has that many.

void insert_item(Context& context, const ListRef& list, const Dim& position, const Object& item);
void erase_item(Context& context, const ListRef& list, const Dim& position);

// A list of tensors or of numbers, as an IR sequence.
Value as_sequence(Context& context, const ListRef& list);

// `contents` are those of a list, whose items `item` covers.
Columns to_columns(Context& context, const Object& contents, const Form& item);
std::optional<std::string> why_not_in_columns(const Form& item);

}  // namespace pliant::torch_import
