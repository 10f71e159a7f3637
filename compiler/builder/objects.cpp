// The builder's sequences, maps, optionals and tensors of unknown rank.
#include <fmt/format.h>

#include "compiler/builder/builder.h"

namespace pliant {
namespace {

const Type& sequence_type(Value list) {
  if (list.type().kind != Type::Kind::sequence || list.type().is_optional)
    throw Error(ErrorCode::model, "expected a sequence, found {}", list.type());
  return list.type();
}

const Type& tensor_type(Value tensor) {
  if (!tensor.type().is_tensor()) throw Error(ErrorCode::model, "expected a tensor, found {}", tensor.type());
  return tensor.type();
}

Type with_item(const Type& list, Value item) {
  Type type = tensor_type(item);
  type.kind = Type::Kind::sequence;
  return join(list, type);
}

// The type of what is taken out of a container. If that is known to be empty, nothing is known of the rank.
Type content_type(Type type) {
  if (type.ranks == 0 && type.kind == Type::Kind::tensor) type.ranks = kAnyRank;
  return type;
}

}  // namespace

Value Builder::list(DType dtype, const Values& items) {
  Type type{.kind = Type::Kind::sequence, .dtype = dtype, .ranks = 0};
  for (const Value item : items) type = with_item(type, item);
  return add({.op = Op::list, .operands = items}, std::move(type));
}

Dim Builder::list_size(Value list) {
  sequence_type(list);
  if (list.node() && list.node()->op == Op::list) return std::ssize(list.node()->operands);
  for (const Scope* scope = scope_; scope; scope = scope->parent)
    if (const auto found = scope->read_elements.find(list); found != scope->read_elements.end())
      return found->second[0];
  return (scope_->read_elements[list] = {add_scalar({.op = Op::list_size, .operands = {list}}, {0, kMaxElements})})[0];
}

Dim Builder::list_position(Value list, const Dim& position, int64_t extra) {
  const Dim size = list_size(list);
  require(both(less_equal(-size, position), less(position, size + extra)),
          "position {} is out of range for a sequence of {} tensors", {position, size});
  return select(less(position, 0), position + size, position);
}

Value Builder::list_get(Value list, const Dim& position) {
  const Dim checked = list_position(list, position, 0);
  if (checked.is_constant() && list.node() && list.node()->op == Op::list)
    return list.node()->operands[checked.constant_term()];
  Type type = list.type();
  type.kind = Type::Kind::tensor;
  return add_with_new_sizes({.op = Op::list_get, .operands = {list}, .dims = {checked}}, content_type(type));
}

Value Builder::list_insert(Value list, const Dim& position, Value item) {
  const Dim checked = list_position(list, position, 1);
  return add({.op = Op::list_insert, .operands = {list, item}, .dims = {checked}}, with_item(list.type(), item));
}

Value Builder::list_erase(Value list, const Dim& position) {
  return add({.op = Op::list_erase, .operands = {list}, .dims = {list_position(list, position, 0)}}, list.type());
}

Value Builder::map_of(Value keys, Value values) {
  ensure(keys.rank() == 1 && values.rank() <= 2 && keys.dim(0) == values.dim(-1), "a map has a value for each key");
  Type type = values.type().pattern();
  type.kind = Type::Kind::map;
  type.key_dtype = keys.dtype();
  return add({.op = Op::list, .operands = {keys, values}}, std::move(type));
}

std::pair<Value, Value> Builder::entries_of(Value map) {
  const Type& type = map.type();
  if (type.kind != Type::Kind::map || type.is_optional || type.shape.size() != 1)
    throw Error(ErrorCode::model, "expected a map, found {}", type);
  const auto part = [&](int64_t position, DType dtype) {
    return add_with_new_sizes({.op = Op::list_get, .operands = {map}, .dims = {position}},
                              {.dtype = dtype, .ranks = type.ranks, .shape = type.shape});
  };
  const Value keys = part(0, type.key_dtype);
  return {keys, reshape(part(1, type.dtype), keys.shape())};
}

Value Builder::none(Type content) {
  content = content.pattern();
  content.is_optional = true;
  return add({.op = Op::none}, std::move(content));
}

Value Builder::some(Value content) {
  Type type = content.type().pattern();
  type.is_optional = true;
  return add({.op = Op::convert, .operands = {content}}, std::move(type));
}

Dim Builder::present(Value optional) {
  if (!optional.type().is_optional) return 1;
  if (optional.node() && optional.node()->op == Op::none) return 0;
  return add_scalar({.op = Op::present, .operands = {optional}}, {0, 1});
}

Value Builder::unwrap(Value optional) {
  if (!optional.type().is_optional) return optional;
  require(present(optional), "expected an optional that holds a value, found an empty one");
  Type type = optional.type();
  type.is_optional = false;
  return add_with_new_sizes({.op = Op::convert, .operands = {optional}}, content_type(type));
}

Dim Builder::rank_of(Value tensor) {
  if (tensor_type(tensor).is_ranked()) return tensor.rank();
  for (const Scope* scope = scope_; scope; scope = scope->parent)
    if (const auto found = scope->read_elements.find(tensor); found != scope->read_elements.end())
      return found->second[0];
  return (scope_->read_elements[tensor] = {add_scalar({.op = Op::rank, .operands = {tensor}}, {0, kMaxRank})})[0];
}

Value Builder::shape_of(Value tensor) {
  if (tensor_type(tensor).is_ranked()) return vector(tensor.shape());
  return add({.op = Op::shape, .operands = {tensor}}, Type::tensor(DType::i64, {rank_of(tensor)}));
}

Value Builder::with_rank(Value tensor, int64_t rank) {
  require(equal(rank_of(tensor), rank), "expected a tensor of rank {}, found one of rank {}", {rank, rank_of(tensor)});
  if (tensor.type().is_ranked()) return tensor;
  const auto ranked = [&](Value x) {
    return add_with_new_sizes({.op = Op::convert, .operands = {x}},
                              {.dtype = x.dtype(), .ranks = 1U << rank, .shape = Dims(rank, kVaries)});
  };
  const Value result = ranked(tensor);
  if (tensor.unrounded()) set_unrounded_like(result, ranked(tensor.unrounded()));
  return result;
}

}  // namespace pliant
