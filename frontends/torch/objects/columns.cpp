#include "frontends/torch/objects/columns.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/sequence.h"
#include "frontends/torch/objects/packed_sequence.h"

namespace pliant::torch_import {
namespace {

// One IR value of an item. Its shape has kVaries where items may differ.
struct Leaf {
  Type type;
  bool is_apart = false;

  bool is_sequence() const { return type.kind == Type::Kind::sequence; }
  bool stacks() const { return !is_apart && type.is_ranked() && std::ranges::count(type.shape, kVaries) == 0; }
};
using Leaves = std::vector<Leaf>;

Type ranked_type(DType dtype, Dims shape) {
  return {.dtype = dtype, .ranks = 1U << shape.size(), .shape = std::move(shape)};
}

Leaves cells_of(const Form& item);

// As `flatten` gives them.
void add_leaves(const Form& form, Leaves& leaves) {
  if (form.fixed) return;
  if (const std::optional<DType> dtype = number_type(form)) leaves.push_back({ranked_type(*dtype, {})});
  if (form.kind == Form::Kind::maybe) leaves.push_back({ranked_type(DType::boolean, {})});
  if (form.kind == Form::Kind::tensor) leaves.push_back({form.type, form.is_kept_apart});
  if (form.kind != Form::Kind::columns) {
    for (const Form& part : form.parts) add_leaves(part, leaves);
    return;
  }
  for (Leaf cell : cells_of(form.parts[0])) {
    if (cell.stacks())
      cell.type = ranked_type(cell.type.dtype, inserted(cell.type.shape, 0, form.length));
    else
      cell.type.kind = Type::Kind::sequence;
    leaves.push_back({cell.type});
  }
}

Leaves leaves_of(const Form& item) {
  Leaves leaves;
  add_leaves(item, leaves);
  return leaves;
}

// What an item puts in each column. A sequence is packed into two tensors.
Leaves cells_of(const Form& item) {
  Leaves cells;
  for (const Leaf& leaf : leaves_of(item)) {
    if (!leaf.is_sequence()) {
      cells.push_back(leaf);
      continue;
    }
    cells.push_back({ranked_type(leaf.type.dtype, {kVaries})});
    cells.push_back({ranked_type(DType::i64, {kVaries, kVaries})});
  }
  // Items that have no leaves must still be counted.
  if (cells.empty()) cells.push_back({ranked_type(DType::boolean, {})});
  return cells;
}

bool is_stacked(Value column) { return column.type().is_tensor(); }

// `x` with the sizes that `type` says it has. Only a placeholder, which is empty, may have others.
Value fitted(Builder& b, Value x, const Type& type) {
  if (!type.is_ranked()) return x;
  x = b.with_rank(x, std::ssize(type.shape));
  Dims shape = type.shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    if (shape[axis] == kVaries) shape[axis] = x.dim(axis);
  if (shape == x.shape()) return x;
  if (product(x.shape()) == 0) return fill(b, shape, constant_bits(x.dtype(), 0));
  return b.map(shape, [&](const Dims& index) { return x[index]; });
}

Values row_of(Context& context, const Form& form, const Object& item) {
  Builder& b = context.b;
  Values leaves, row;
  flatten(context, form, item, leaves);
  for (size_t i = 0; const Leaf& leaf : leaves_of(form)) {
    const Value x = leaves[i++];
    if (leaf.is_sequence())
      std::ranges::copy(pack_sequence(b, x, leaf.type), std::back_inserter(row));
    else
      row.push_back(fitted(b, x, leaf.type));
  }
  if (row.empty()) row.push_back(b.scalars(DType::boolean, {}, {0}));
  return row;
}

Value empty_column(Builder& b, const Leaf& cell) {
  if (!cell.stacks()) return b.list(cell.type.dtype, {});
  return fill(b, inserted(cell.type.shape, 0, 0), constant_bits(cell.type.dtype, 0));
}

Value column_of(Builder& b, const Leaf& cell, Values rows) {
  if (rows.empty()) return empty_column(b, cell);
  if (!cell.stacks()) return b.list(cell.type.dtype, rows);
  const auto is_formula = [](Value x) { return is_op(x, Op::scalars) || is_op(x, Op::constant); };
  if (cell.type.dtype == DType::i64 && cell.type.shape.empty() && std::ranges::all_of(rows, is_formula)) {
    Dims integers;
    for (const Value row : rows) integers.push_back(b.element(row));
    return b.vector(integers);
  }
  for (Value& row : rows) row = unsqueeze(b, row, 0);
  return b.concat(rows, 0);
}

// A stacked column with `count` rows from `position` on replaced by `rows`.
Value spliced(Builder& b, Value column, const Dim& position, const Dim& count, const Dim& length, Values rows) {
  rows.insert(rows.begin(), narrow_axis(b, column, 0, 0, position));
  rows.push_back(narrow_axis(b, column, 0, position + count, length - position - count));
  return b.concat(rows, 0);
}

Value appended_to_sequence(Builder& b, Value sequence, const Dim& count, const std::function<Value(const Dim&)>& item) {
  return b.loop(count, {sequence}, [&](const Dim& i, const Values& so_far) {
    return Builder::Iteration{.carried = {b.list_insert(so_far[0], b.list_size(so_far[0]), item(i))}};
  })[0];
}

// Whether the items of `narrow` have their leaves in the same order in `wide`.
bool has_same_leaves(const Form& narrow, const Form& wide) {
  return narrow.kind == wide.kind && std::ranges::equal(narrow.parts, wide.parts, has_same_leaves) &&
         (narrow.kind != Form::Kind::columns ||
          std::ranges::equal(cells_of(narrow.parts[0]), cells_of(wide.parts[0]), {}, &Leaf::stacks, &Leaf::stacks));
}

}  // namespace

size_t count_columns(const Form& item) { return cells_of(item).size(); }

Columns adopted_columns(Builder& b, const Form& item, Values columns) {
  for (Value& column : columns)
    if (const std::optional<Dim> length = is_stacked(column) ? size_after_loop(b.module(), column, 0) : std::nullopt)
      column = narrow_axis(b, column, 0, 0, *length);
  return {std::make_shared<const Form>(item), std::move(columns)};
}

Columns columns_of(Context& context, const Objects& items, const Form& item) {
  const Leaves cells = cells_of(item);
  std::vector<Values> parts(cells.size());
  for (const Object& each : items)
    for (size_t i = 0; const Value cell : row_of(context, item, each)) parts[i++].push_back(cell);
  Columns list{.item = std::make_shared<const Form>(item)};
  for (size_t i = 0; i < cells.size(); ++i) list.columns.push_back(column_of(context.b, cells[i], parts[i]));
  return list;
}

Columns columns_of(Context& context, const Dim& count, const std::function<Object(const Dim&)>& item_at,
                   const Form& item) {
  Columns empty = columns_of(context, Objects(), item);
  if (count == 0) return empty;
  const Values columns = context.b.loop(count, empty.columns, [&](const Dim& position, const Values& so_far) {
    const Columns list{empty.item, so_far};
    return Builder::Iteration{
        .carried = with_row_inserted(context, list, count_rows(context.b, list), item_at(position)).columns};
  });
  return adopted_columns(context.b, item, columns);
}

Columns widened(Context& context, const Columns& list, const Form& item) {
  Builder& b = context.b;
  Columns result{std::make_shared<const Form>(item), list.columns};
  if (number_type(*list.item) && number_type(item)) {
    result.columns[0] = cast(b, list.columns[0], *number_type(item));
  } else if (list.item->kind == Form::Kind::undefined && item.kind != Form::Kind::undefined) {
    return columns_of(context, count_rows(b, list), [](const Dim&) { return Undefined{}; }, item);
  } else if (!has_same_leaves(*list.item, item)) {
    return columns_of(context, count_rows(b, list), [&](const Dim& i) { return row_at(context, list, i); }, item);
  }
  const Leaves cells = cells_of(item);
  for (size_t i = 0; i < cells.size(); ++i)
    if (!cells[i].stacks() && is_stacked(result.columns[i])) result.columns[i] = unstack(b, result.columns[i], 0);
  return result;
}

Dim count_rows(Builder& b, const Columns& list) {
  const auto stacked = std::ranges::find_if(list.columns, is_stacked);
  return stacked == list.columns.end() ? b.list_size(list.columns[0]) : stacked->dim(0);
}

Object row_at(Context& context, const Columns& list, const Dim& position) {
  Builder& b = context.b;
  Values row, leaves;
  for (size_t i = 0; const Leaf& cell : cells_of(*list.item)) {
    const Value column = list.columns[i++];
    row.push_back(is_stacked(column) ? pick(b, column, 0, position)
                                     : fitted(b, b.list_get(column, max(position, 0)), cell.type));
  }
  auto next = row.begin();
  for (const Leaf& leaf : leaves_of(*list.item)) {
    Value x = *next++;
    if (leaf.is_sequence()) x = unpack_sequence(b, {x, *next++}, leaf.type);
    // In a register, a float does not keep its column from being overwritten.
    if (leaf.type == ranked_type(DType::f64, {}) && !is_op(x, Op::constant))
      x = b.scalar(bitcast(computed(b, bitcast(x[{}], DType::i64)), DType::f64));
    leaves.push_back(x);
  }
  std::span<const Value> rest = leaves;
  return rebuild(context, *list.item, rest);
}

Columns with_row_inserted(Context& context, Columns list, const Dim& position, const Object& item) {
  Builder& b = context.b;
  const Dim length = count_rows(b, list);
  for (size_t i = 0; const Value cell : row_of(context, *list.item, item)) {
    Value& column = list.columns[i++];
    if (!is_stacked(column))
      column = b.list_insert(column, position == length ? b.list_size(column) : position, cell);
    else if (position == length)
      column = b.concat({column, unsqueeze(b, cell, 0)}, 0);
    else
      column = spliced(b, column, position, 0, length, {unsqueeze(b, cell, 0)});
  }
  return list;
}

Columns with_row_replaced(Context& context, Columns list, const Dim& position, const Object& item,
                          const Values& old_row) {
  Builder& b = context.b;
  const Values row = row_of(context, *list.item, item);
  for (size_t i = 0; i < row.size(); ++i) {
    Value& column = list.columns[i];
    if (!is_stacked(column)) {
      column = b.list_insert(b.list_erase(column, position), position, row[i]);
    } else if (old_row.size() == row.size() && is_op(row[i], Op::update) && row[i].node()->operands[0] == old_row[i]) {
      const Node& update = *row[i].node();
      column = b.update(column, update.dims, [&](const Dims&, Value) {
        return Builder::Assignment{replaced(update.body, 0, position), update.body[0]};
      });
    } else {
      column = b.update(column, row[i].shape(), [&](const Dims& index, Value) {
        return Builder::Assignment{as_exprs(inserted(index, 0, position)), row[i][index]};
      });
    }
  }
  return list;
}

Columns without_row(Builder& b, Columns list, const Dim& position) {
  const Dim length = count_rows(b, list);
  for (Value& column : list.columns)
    column = is_stacked(column) ? spliced(b, column, position, 1, length, {}) : b.list_erase(column, position);
  return list;
}

Columns concatenated(Builder& b, Columns first, const Columns& second) {
  for (size_t i = 0; const Value more : second.columns) {
    Value& column = first.columns[i++];
    const auto item = [&](const Dim& position) { return b.list_get(more, position); };
    if (is_stacked(column))
      column = b.concat({column, more}, 0);
    else if (b.list_size(more) != 0)
      column = appended_to_sequence(b, column, b.list_size(more), item);
  }
  return first;
}

Columns gathered(Builder& b, Columns list, const Dim& count, const std::function<Expr(const Dim&)>& source) {
  if (count_rows(b, list) == 0) return list;
  for (Value& column : list.columns) {
    const auto element = [&](const Dims& index) { return column.at(replaced(as_exprs(index), 0, source(index[0]))); };
    const auto item = [&](const Dim& i) { return b.list_get(column, computed(b, source(i))); };
    column = is_stacked(column) ? b.map(replaced(column.shape(), 0, count), element)
                                : appended_to_sequence(b, b.list(column.dtype(), {}), count, item);
  }
  return list;
}

}  // namespace pliant::torch_import
