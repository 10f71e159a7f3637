#pragma once

#include "frontends/torch/objects/form.h"

// How a list whose length is known only at run time lies in the IR. Each leaf of its items has a column. Leaves of one
// shape, such as numbers, are the rows of one tensor, and others are a sequence. These functions change no cell, and
// their callers have checked the positions.
namespace pliant::torch_import {

size_t count_columns(const Form& item);
// The list whose columns have come through a branch or a loop.
Columns adopted_columns(Builder& b, const Form& item, Values columns);

// `item` covers the items.
Columns columns_of(Context& context, const Objects& items, const Form& item);
Columns columns_of(Context& context, const Dim& count, const std::function<Object(const Dim&)>& item_at,
                   const Form& item);
// The same items in a form that covers theirs.
Columns widened(Context& context, const Columns& list, const Form& item);

Dim count_rows(Builder& b, const Columns& list);
Object row_at(Context& context, const Columns& list, const Dim& position);

Columns with_row_inserted(Context& context, Columns list, const Dim& position, const Object& item);
// `old_row`, if given, is what the columns hold there now. Where the item is an update of that, only the update is
// made.
Columns with_row_replaced(Context& context, Columns list, const Dim& position, const Object& item,
                          const Values& old_row = {});
Columns without_row(Builder& b, Columns list, const Dim& position);
Columns concatenated(Builder& b, Columns first, const Columns& second);  // Of one form.
// `count` items, each from the position that `source` gives for its own.
Columns gathered(Builder& b, Columns list, const Dim& count, const std::function<Expr(const Dim&)>& source);

}  // namespace pliant::torch_import
