// Loads, which look through views and into constants as they are made.
#include <algorithm>
#include <cstring>

#include "compiler/ir/ir.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr int64_t kFreeWeight = 8;

Expr element_at(DType type, const Tensor& tensor, int64_t position) {
  int64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(tensor.data()) + position * size_of(type), size_of(type));
  return constant_bits(type, bits);
}

// The row-major position of a fixed index that is within a fixed shape.
std::optional<int64_t> fixed_position(const Dims& shape, const Dims& index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = shape[axis].constant_term(), step = index[axis].constant().value_or(-1);
    if (step < 0 || step >= size) return std::nullopt;
    position = position * size + step;
  }
  return position;
}

// Whether computing an element again costs no more than loading it.
bool is_free(const Node& node) {
  if (node.op == Op::view) return true;
  if (node.op != Op::map || !node.operands.empty() || node.body[0]->weight > kFreeWeight) return false;
  return !has_reduction(node.body[0]);
}

std::optional<Expr> looked_through(const Expr& load) {
  const Node* node = load->tensor.node();
  if (!node) return std::nullopt;
  if (node->op == Op::constant && node->tensor.size() == 1) return element_at(load.type(), node->tensor, 0);
  const std::optional<Dims> index = plain_index_of(load);
  if (!index) return std::nullopt;
  if (node->op == Op::constant || node->op == Op::scalars) {
    const std::optional<int64_t> position = fixed_position(load->tensor.shape(), *index);
    if (!position) return std::nullopt;
    return node->op == Op::constant ? element_at(load.type(), node->tensor, *position)
                                    : cast(node->dims[*position], load.type());
  }
  int64_t unused = 0;
  return is_free(*node) ? std::optional(element_of(*node, *index, unused)) : std::nullopt;
}

Expr make_load(Operation operation, Value tensor, Exprs index) {
  if (std::ssize(index) != tensor.rank())
    throw Error(ErrorCode::model, "expected a tensor of rank {}, found {}", index.size(), tensor.type());
  for (Expr& position : index) {
    if (!is_integer(position.type()))
      throw Error(ErrorCode::model, "an index must be an integer, but is {}", position.type());
    position = cast(position, DType::i64);
  }
  return Expr({.operation = operation, .type = tensor.dtype(), .operands = std::move(index), .tensor = tensor});
}

}  // namespace

Expr Value::at(Exprs index) const {
  const Expr load = make_load(Operation::load, *this, std::move(index));
  return looked_through(load).value_or(load);
}

Expr Value::operator[](const Dims& index) const { return at({index.begin(), index.end()}); }

Expr load_if(const Expr& guard, Value tensor, Exprs index) {
  if (guard.type() != DType::boolean) throw Error(ErrorCode::model, "a guard must be bool, but is {}", guard.type());
  if (guard->operation == Operation::constant)
    return guard->bits ? tensor.at(std::move(index)) : constant_bits(tensor.dtype(), 0);
  Expr load = make_load(Operation::load, tensor, std::move(index));
  if (const std::optional<Dims> plain = is_op(tensor, Op::view) ? plain_index_of(load) : std::nullopt) {
    int64_t unused = 0;
    load = element_of(*tensor.node(), *plain, unused);
    if (load->operation != Operation::load) return select(guard, load, constant_bits(tensor.dtype(), 0));
  }
  ExprNode node = *load.get();
  node.operation = Operation::load_if;
  node.operands.push_back(guard);
  return Expr(std::move(node));
}

std::span<const Expr> index_of(const Expr& load) {
  return std::span(load->operands).first(load->operands.size() - (load->operation == Operation::load_if));
}

std::optional<Dims> plain_index_of(const Expr& load) {
  if (load->operation != Operation::load) return std::nullopt;
  Dims index;
  for (const Expr& position : load->operands) {
    if (!position.dim()) return std::nullopt;
    index.push_back(position->dim);
  }
  return index;
}

Expr load_from(Value tensor, const Expr& load) {
  Exprs index(index_of(load).begin(), index_of(load).end());
  return load->operation == Operation::load ? tensor.at(std::move(index))
                                            : load_if(load->operands.back(), tensor, std::move(index));
}

}  // namespace pliant
