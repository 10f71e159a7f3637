// The expressions of maps, views, updates and attention.
#include <algorithm>
#include <unordered_set>

#include "compiler/ir/free_indices.h"
#include "compiler/ir/verify_node.h"

namespace pliant::verification {
namespace {

void verify_load(const Expr& load) {
  const bool is_guarded = load->operation == Operation::load_if;
  require(std::ssize(load->operands) == load->tensor.rank() + is_guarded, "{} is loaded with {} indices",
          load->tensor.type(), std::ssize(load->operands) - is_guarded);
  require(load.type() == load->tensor.dtype(), "{} is loaded as {}", load->tensor.type(), load.type());
  for (const Expr& position : index_of(load))
    require(position.type() == DType::i64, "an index must be i64, but is {}", position.type());
  if (is_guarded)
    require(load->operands.back().type() == DType::boolean, "a guard must be bool, but is {}",
            load->operands.back().type());
}

void verify_arithmetic(const Expr& expr) {
  const Operation operation = expr->operation;
  const bool is_select = operation == Operation::select;
  const Exprs& x = expr->operands;
  const DType type = x.back().type();
  require(!is_select || x[0].type() == DType::boolean, "a condition must be bool, but is {}", x[0].type());
  require(x[is_select].type() == type, "the operands of {} must have one type, but are {} and {}", operation,
          x[is_select].type(), type);
  const bool is_supported = type == DType::string ? operation == Operation::equal || operation == Operation::not_equal
                                                  : !is_narrow(type) && accepts(operation, type);
  require(is_select || is_supported, "{} does not take {}", operation, type);
  require(expr.type() == (is_comparison(operation) ? DType::boolean : type), "{} of {} does not give {}", operation,
          type, expr.type());
}

void verify_expr(const Expr& expr) {
  if (is_load(expr)) return verify_load(expr);
  const Operation operation = expr->operation;
  const Exprs& x = expr->operands;
  const DType type = expr.type();
  const OperationKind kind = info(operation).kind;
  require(kind != OperationKind::loop && kind != OperationKind::memory, "{} is only for kernels", operation);
  require(std::ssize(x) == info(operation).arity, "{} takes {} operands, but has {}", operation, info(operation).arity,
          x.size());
  const auto is_computed = [](DType dtype) { return !is_narrow(dtype) && dtype != DType::string; };
  switch (operation) {
    case Operation::argument: return require(type == DType::i64, "a size must be i64, but is {}", type);
    case Operation::constant: return require(type != DType::i64, "an i64 constant must be a size");
    case Operation::check_index:
      return require(type == DType::i64 && x[0].type() == DType::i64 && x[1].dim(),
                     "check_index takes an i64 and a size");
    case Operation::cast:
      return require(is_computed(type) && is_computed(x[0].type()), "cast does not take {} to {}", x[0].type(), type);
    case Operation::bitcast:
      return require(size_of(type) == size_of(x[0].type()) && type != DType::boolean && x[0].type() != DType::boolean,
                     "the bits of {} cannot be taken as {}", x[0].type(), type);
    case Operation::from_half:
      return require(type == DType::f32 && x[0].type() == DType::u16, "from_half takes a u16 to an f32");
    case Operation::to_half:
      return require(type == DType::u16 && x[0].type() == DType::f32, "to_half takes an f32 to a u16");
    default: return verify_arithmetic(expr);
  }
}

void verify_indices(const Expr& body, const Dims& extents) {
  for_each_node(body, [&](const Expr& part) {
    if (!is_reduction(part->operation)) return;
    const Atom* index = part->dim.as_atom();
    require(index && index->kind == AtomKind::index && index->number >= std::ssize(extents),
            "{} needs an index of its own", part->operation);
    require(!index->operands[0].has_index(), "the extent {} depends on an index", index->operands[0]);
  });
  FreeIndices free_indices;
  for (const Atom* index : free_indices.of(body)) {
    require(index->number < std::ssize(extents), "nothing binds the index {}", index->self);
    require(index->operands[0] == extents[index->number], "the index {} runs up to {}, but its axis has size {}",
            index->self, index->operands[0], extents[index->number]);
  }
}

}  // namespace

void verify_body(const Node& node) {
  const bool is_update = node.op == Op::update, is_attention = node.op == Op::attention;
  const Value result = node.result();
  const size_t count = is_update ? 1 + result.shape().size() : 1;
  require(node.body.size() == count, "expected {} expressions in its body, found {}", count, node.body.size());

  std::unordered_set<Value> loaded;
  for (const Expr& expr : node.body) {
    for_each_node(expr, [&](const Expr& part) {
      verify_expr(part);
      if (!is_load(part)) return;
      const bool is_own = is_attention ? part == product_in(node) : is_update && part->tensor == result;
      if (!is_own) loaded.insert(part->tensor);
    });
    verify_indices(expr, is_update ? node.dims : is_attention ? score_shape(node) : result.shape());
    const DType type = &expr == node.body.data() ? result.dtype() : DType::i64;
    require(expr.type() == type, "expected its body to give {}, found {}", type, expr.type());
  }
  require(loaded == std::unordered_set<Value>(node.operands.begin() + direct_operands(node), node.operands.end()) &&
              !loaded.contains(result),
          "its operands are not the tensors that its body loads");
  require(node.op != Op::view || is_view_body(node.body[0]), "a view must be one load at an affine index");
}

}  // namespace pliant::verification
