#pragma once

#include "frontends/torch/objects/form.h"

// Python's lists. While its length is known, a list is a Tuple of objects, and costs nothing at run time.
namespace pliant::torch_import {

ListRef make_list(Context& context, Objects items);
ListRef make_list(Context& context, const Dims& integers);
ListRef make_list(Context& context, Columns contents);
ListRef generate_list(Context& context, const Dim& size, Object sample, std::function<Object(const Dim&)> item);
// As Tensor.tolist().
Object list_of_elements(Context& context, Value tensor);

// These take a list or a tuple. Positions may count from the end, and are checked.
Object contents_of(Context& context, const Object& list);
Dim length_of(Context& context, const Object& list);
Object item_at(Context& context, const Object& list, const Dim& position);
bool has_known_length(Context& context, const Object& list);
Objects items_of(Context& context, const Object& list);              // The length must be known.
Objects unpack(Context& context, const Object& list, size_t count);  // Checks that it has that many.
ListRef copy_of(Context& context, const Object& list);

// Whether the items of a list can be dealt with one by one as the model is compiled.
bool is_spelled_out(Context& context, const Object& list);

void insert_item(Context& context, const ListRef& list, const Dim& position, const Object& item);
void replace_item(Context& context, const ListRef& list, const Dim& position, const Object& item);
void erase_item(Context& context, const ListRef& list, const Dim& position);
void extend_list(Context& context, const ListRef& list, const Object& more);
// `contents` are as a list's cell holds them.
void replace_contents(Context& context, const ListRef& list, const Object& contents);

// A list of tensors, or of what torch.tensor takes, as an IR sequence.
Value as_sequence(Context& context, const ListRef& list);
// A list of numbers, or of real tensors that are known to have one shape, as one tensor. Null for any other.
Value as_stacked(Context& context, const Object& list);
// The same for numbers only.
Value as_numbers(Context& context, const Object& list);

Columns to_columns(Context& context, const Object& list);
// `contents` are those of a list, whose items `item` covers.
Columns to_columns(Context& context, const Object& contents, const Form& item);

}  // namespace pliant::torch_import
