// What each op takes and gives.
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/joined_length.h"
#include "compiler/ir/verify_node.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant::verification {
namespace {

constexpr int kAny = -1;

struct Counts {
  int operands, dims, results, regions = 0;
};

Counts counts_of(Op op) {
  switch (op) {
    case Op::constant:
    case Op::none: return {0, 0, 1};
    case Op::scalars: return {0, kAny, 1};
    case Op::read: return {1, kAny, 1};
    case Op::check: return {0, kAny, 0};
    case Op::map:
    case Op::concat:
    case Op::list: return {kAny, 0, 1};
    case Op::matmul:
    case Op::convolve:
    case Op::update: return {kAny, kAny, 1};
    case Op::attention: return {kAny, 3, 1};
    case Op::library: return {kAny, kAny, kAny};
    case Op::loop: return {kAny, 1, kAny, 1};
    case Op::branch: return {0, 1, kAny, 2};
    case Op::call: return {kAny, 0, kAny};
    case Op::grow:
    case Op::list_get:
    case Op::list_erase: return {1, 1, 1};
    case Op::list_insert: return {2, 1, 1};
    case Op::view:
    case Op::reshape:
    case Op::pack:
    case Op::convert:
    case Op::rank:
    case Op::shape:
    case Op::present:
    case Op::list_size: break;
  }
  return {1, 0, 1};
}

void require_count(int64_t expected, size_t found, std::string_view what) {
  require(expected == kAny || std::cmp_equal(expected, found), "expected {} {}, found {}", expected, what, found);
}

bool is_scalar(Value value) { return value.type().kind == Type::Kind::scalar; }
bool holds_integers(DType dtype) { return !is_float(dtype) && !is_narrow(dtype) && dtype != DType::string; }

bool defines_size(const Module& module, Value value) {
  return !is_scalar(value) && std::ranges::any_of(value.type().shape, [&](const Dim& size) {
    return module.definer(size.as_atom()) == value;
  });
}

void require_type(Value value, const Type& expected) {
  require(value.type() == expected, "expected {}, found {}", expected, value.type());
}

// For sizes that an earlier check may have made equal: only different numbers are sure to be wrong.
bool may_equal(const Dim& a, const Dim& b) { return a == b || !a.is_constant() || !b.is_constant(); }

void require_like(Value value, DType dtype, const Dims& shape) {
  require(value.dtype() == dtype && std::ranges::equal(value.shape(), shape, may_equal), "expected {}[{}], found {}",
          dtype, fmt::join(shape, ", "), value.type());
}

// Values passing into parameters or results. A size that the target defines takes what arrives; others must be equal.
class Edge {
 public:
  explicit Edge(const Module& module) : module_(module) {}

  void pass(const Type& from, const Type& to, Value target = {}) {
    bool fits = from.kind == to.kind && from.kind != Type::Kind::scalar && from.dtype == to.dtype &&
                from.key_dtype == to.key_dtype && from.is_optional <= to.is_optional && (from.ranks & ~to.ranks) == 0;
    for (size_t axis = 0; fits && from.ranks != 0 && axis < to.shape.size(); ++axis) {
      const Dim& size = to.shape[axis];
      const bool takes = target && module_.definer(size.as_atom()) == target &&
                         taken_.emplace(size.as_atom(), from.shape[axis]).second;
      fits = takes || size == kVaries || from.shape[axis] == as_taken(size);
    }
    require(fits, "expected {}, found {}", to, from);
  }

  Dim as_taken(const Dim& size) const {
    return substitute(size, [&](const Atom& leaf) {
      const auto found = taken_.find(&leaf);
      return found == taken_.end() ? std::nullopt : std::optional(found->second);
    });
  }

  bool has_taken(const Dim& size) const {
    return std::ranges::all_of(size.leaves(), [&](const Atom* leaf) { return taken_.contains(leaf); });
  }

 private:
  const Module& module_;
  std::unordered_map<const Atom*, Dim> taken_;
};

// In a region or its owner, no value leans on a size that one beside it defines.
void pass(const Module& module, Value from, Value to) { Edge(module).pass(from.type(), to.type(), to); }

void verify_loop(const Module& module, const Node& loop) {
  const Region& body = *loop.regions[0];
  const size_t carried = carried_count(loop);
  require_count(1 + carried, body.parameters.size(), "parameters");
  require(is_scalar(body.parameters[0]), "its first parameter must be the counter");
  require(body.yields.size() >= carried, "it carries {} values, but yields {}", carried, body.yields.size());
  require_count(body.yields.size() + has_early_exit(loop), loop.results.size(), "results");
  require(!has_early_exit(loop) || is_scalar(loop.results.back()), "its last result must be the number of trips");

  for (size_t i = 0; i < carried; ++i) {
    pass(module, loop.operands[i], carried_parameter(loop, i));
    pass(module, body.yields[i], carried_parameter(loop, i));
    pass(module, carried_parameter(loop, i), loop.results[i]);
  }
  for (size_t i = carried; i < body.yields.size(); ++i) {
    Dims shape = body.yields[i].shape();
    shape.insert(shape.begin(), has_early_exit(loop) ? symbol_of(loop.results.back()) : max(loop.dims[0], 0));
    require_type(loop.results[i], Type::tensor(body.yields[i].dtype(), shape));
  }
}

void verify_branch(const Module& module, const Node& branch) {
  for (const Region* arm : branch.regions) {
    require_count(0, arm->parameters.size(), "parameters");
    require_count(std::ssize(branch.results), arm->yields.size(), "values from each arm");
    for (size_t i = 0; i < arm->yields.size(); ++i) pass(module, arm->yields[i], branch.results[i]);
  }
}

void verify_concat(const Node& node) {
  const Value result = node.result();
  const int64_t axis = node.number;
  require(axis >= 0 && axis < result.rank(), "axis {} is out of range for {}", axis, result.type());
  require(!node.operands.empty(), "it has nothing to join");
  Dims shape = result.shape();
  for (const Value part : node.operands) {
    shape[axis] = part.dim(axis);
    require_type(part, Type::tensor(result.dtype(), shape));
  }
  const Dim length = joined_length(node.operands, axis);
  require(length == result.dim(axis), "the parts add up to {}, but the result has size {}", length, result.dim(axis));
}

// [batch..., k, n] as panels.
Dims packed_shape(Dims shape) {
  require(shape.size() >= 2 && shape.size() <= 4, "expected a matrix with up to 2 batch axes, found {}", shape);
  const Dim columns = shape.back();
  shape.back() = matrix::kPanelWidth;
  shape.insert(shape.end() - 2, ceil_div(columns, matrix::kPanelWidth));
  return shape;
}

// The type of the sums, and of the words that are packed, for these rows.
DType word_type(Value rows) {
  require(rows.dtype() == DType::f32 || rows.dtype() == DType::u8 || rows.dtype() == DType::u32,
          "expected f32, u8 or u32, found {}", rows.type());
  return rows.dtype() == DType::f32 ? DType::f32 : DType::i32;
}

Dim words_in(const Dim& length, Value rows) {
  if (rows.dtype() != DType::u8) return length;
  require(may_equal(mod(length, matrix::kBytesInWord), 0), "expected bytes that fill words of 4, found {}", length);
  return floor_div(length, matrix::kBytesInWord);
}

// `matrix` is the shape of the weights before they were packed.
void verify_narrow_weights(const Node& node, std::span<const Dim> given, size_t count, Dims matrix) {
  Dim& rows = matrix[matrix.size() - 2];
  const auto numbers = fixed_shape(given);
  require(numbers && numbers->size() == count && node.operands[0].dtype() == DType::f32,
          "narrow weights need {} numbers for their format, and rows of f32", count);
  const matrix::NarrowFormat format{static_cast<matrix::WeightType>((*numbers)[0]), (*numbers)[1], (*numbers)[2] != 0};
  require(format.is_valid(count == 4 && numbers->back() != 0), "there is no format {} of narrow weights", given);
  // Rows of a dynamic length have been checked against the weights before these were packed.
  if (!format.is_half()) rows = rows.is_constant() ? format.word_rows(rows.constant_term()) : node.operands[1].dim(-2);
  const DType halves = format.type == matrix::WeightType::f16 ? DType::f16 : DType::bf16;
  require_like(node.operands[1], format.is_half() ? halves : DType::i32, packed_shape(matrix));
}

void verify_matmul(const Node& node) {
  const Values& x = node.operands;
  require(x.size() == 2 || x.size() == 3, "expected 2 or 3 operands, found {}", x.size());
  Dims shape = x[0].shape();
  require(shape.size() >= 2, "expected a matrix, found {}", x[0].type());
  const DType sums = word_type(x[0]);
  shape.back() = node.result().dim(-1);
  require_like(node.result(), sums, shape);
  if (x.size() == 3) require_like(x[2], sums, shape);
  if (node.dims.size() > 1) {
    require(shape.size() == 2, "narrow weights take no batch axes, found {}", x[0].type());
    return verify_narrow_weights(node, node.dims, 4, {x[0].dim(1), shape[1]});
  }
  shape[shape.size() - 2] = words_in(x[0].dim(-1), x[0]);
  require_like(x[1], sums, packed_shape(shape));
}

void verify_convolve(const Node& node) {
  const Values& x = node.operands;
  require(x.size() == 2 || x.size() == 3, "expected 2 or 3 operands, found {}", x.size());
  const int64_t axes = x[0].rank() - 3;
  require(axes >= 0 && axes <= matrix::kWindowAxes, "expected a batch, groups, up to {} axes and a run, found {}",
          matrix::kWindowAxes, x[0].type());
  const int64_t sliding = std::ssize(node.dims) / static_cast<int64_t>(kDimsOfSliding);
  require((sliding == 0 || sliding == axes) && node.result().rank() == sliding + 3,
          "{} sizes for a window over {} cannot give {}", node.dims.size(), x[0].type(), node.result().type());
  const DType sums = word_type(x[0]);
  const Dim groups = x[0].dim(1), columns = node.result().dim(-1);
  Dims shape = node.result().shape();
  shape.front() = x[0].dim(0);
  shape[sliding + 1] = groups;
  require_like(node.result(), sums, shape);
  Dim taps = 1;
  for (const Sliding& axis : window_of(node)) {
    require(axis.stride.constant() > 0 && axis.dilation.constant() > 0,
            "expected a stride and a dilation of at least 1, found {} and {}", axis.stride, axis.dilation);
    taps = taps * axis.taps;
  }
  const Dim depth = taps * words_in(x[0].dim(-1), x[0]);
  if (x.size() == 3) require_like(x[2], sums, {groups, columns});
  if (!narrow_format_of(node).empty()) {
    require(groups == 1, "narrow weights take one group, found {}", groups);
    return verify_narrow_weights(node, narrow_format_of(node), 3, {1, depth, columns});
  }
  if (!is_depthwise(node)) return require_like(x[1], sums, packed_shape({groups, depth, columns}));
  require(sums == DType::f32 && groups == 1 && may_equal(columns, x[0].dim(-1)),
          "plain weights keep the runs of one group of f32");
  require_like(x[1], sums, {taps, columns});
}

void verify_attention(const Node& node) {
  constexpr int64_t kBatch = matrix::kAttentionBatchAxes;
  const auto is_up_to = [&](size_t number, int64_t most) {
    return node.dims[number].constant() >= 0 && node.dims[number].constant() <= most;
  };
  require(is_up_to(0, kBatch) && is_up_to(1, static_cast<int64_t>(matrix::EmptyRows::zeros_for_nan)) && is_up_to(2, 1),
          "expected numbers up to 3, 2 and 1, found {}", node.dims);
  const Values& x = node.operands;
  require(x.size() >= direct_operands(node) && x[0].rank() == kBatch + 2,
          "expected queries, keys and values of rank 5");
  const Dims batch(x[0].shape().begin(), x[0].shape().begin() + kBatch);
  const auto batch_of = [&](const Dims& rest) {
    Dims shape = batch;
    shape.insert(shape.end(), rest.begin(), rest.end());
    return shape;
  };
  require_like(x[0], DType::f32, x[0].shape());
  const auto stored = [](Value cache) { return cache.dtype() == DType::f16 ? DType::f16 : DType::f32; };
  require_like(x[1], stored(x[1]), batch_of({x[1].dim(-2), x[0].dim(-1)}));
  require_like(x[2], stored(x[2]), batch_of({x[1].dim(-2), x[2].dim(-1)}));
  if (node.dims[2] == 1) require_like(x[3], DType::f32, batch);
  Dims shape = batch_of({x[2].dim(-1)});
  shape.insert(shape.begin() + node.dims[0].constant_term(), x[0].dim(-2));
  require_like(node.result(), DType::f32, shape);
  verify_body(node);
  require(!has_reduction(node.body[0]) && !can_fail(node), "its body cannot have a reduction or check an index");
}

void verify_grow(const Module& module, const Node& node) {
  require(only_new_axis(module, node.result()).has_value(), "expected one new size, found {}", node.result().type());
  pass(module, node.operands[0], node.result());
}

const Type& sequence_type(Value list) {
  require(list.type().kind == Type::Kind::sequence && !list.type().is_optional, "expected a sequence, found {}",
          list.type());
  return list.type();
}

const Type& tensor_type(Value tensor) {
  require(tensor.type().is_tensor(), "expected a tensor, found {}", tensor.type());
  return tensor.type();
}

// Of a map's keys, which are part 0, or of its values.
Type part_type(const Type& map, const Dim& part) {
  require(!map.is_optional && (part == 0 || part == 1), "{} has no part {}", map, part);
  if (part == 0) return {.dtype = map.key_dtype, .ranks = 1U << 1, .shape = {map.shape.back()}};
  return {.dtype = map.dtype, .ranks = map.ranks, .shape = map.shape};
}

void verify_map(const Module& module, const Node& node) {
  require_count(2, node.operands.size(), "operands");
  for (const int64_t part : {0, 1})
    Edge(module).pass(node.operands[part].type(), part_type(node.result().type(), part));
  require(node.operands[0].dim(0) == node.operands[1].dim(-1), "expected a value for each key");
}

void verify_items(const Module& module, std::span<const Value> items, Value list) {
  Type item_type = sequence_type(list);
  item_type.kind = Type::Kind::tensor;
  for (const Value item : items) Edge(module).pass(item.type(), item_type);
}

void verify_list_get(const Module& module, const Node& node) {
  const Type& whole = node.operands[0].type();
  Type item = whole.kind == Type::Kind::map ? part_type(whole, node.dims[0]) : sequence_type(node.operands[0]);
  item.kind = Type::Kind::tensor;
  tensor_type(node.result());
  Edge(module).pass(item, node.result().type(), node.result());
}

void verify_op(const Module& module, const Node& node) {
  const Values& x = node.operands;
  switch (node.op) {
    case Op::constant: {
      const Dims shape(node.tensor.shape().begin(), node.tensor.shape().end());
      const bool is_handles = node.tensor.dtype() != DType::string;
      return require(is_handles && storage_type(node.tensor.dtype()) == storage_type(node.result().dtype()) &&
                         node.result().shape() == shape,
                     "expected {}, found {}", node.result().type(), describe(node.tensor));
    }
    case Op::scalars:
      return require(holds_integers(node.result().dtype()) && fixed_shape(node.result().shape()) &&
                         product(node.result().shape()) == std::ssize(node.dims),
                     "{} integers do not make {}", node.dims.size(), node.result().type());
    case Op::read:
      require(holds_integers(x[0].dtype()), "expected integers, found {}", x[0].type());
      return require_count(x[0].rank(), node.dims.size(), "indices");
    case Op::check: return require(!node.dims.empty(), "it has no condition");
    case Op::update:
      require(!x.empty(), "it has nothing to update");
      require_type(node.result(), x[0].type());
      [[fallthrough]];
    case Op::map:
    case Op::view: return verify_body(node);
    case Op::reshape: {
      const Dim from = product(x[0].shape()), to = product(node.result().shape());
      return require(x[0].dtype() == node.result().dtype() && (from == to || !from.is_constant() || !to.is_constant()),
                     "cannot reshape {} to {}", x[0].type(), node.result().type());
    }
    case Op::concat: return verify_concat(node);
    case Op::pack:
      require_like(x[0], x[0].dtype() == DType::i32 ? DType::i32 : DType::f32, x[0].shape());
      return require_like(node.result(), x[0].dtype(), packed_shape(x[0].shape()));
    case Op::matmul: return verify_matmul(node);
    case Op::convolve: return verify_convolve(node);
    case Op::attention: return verify_attention(node);
    case Op::grow: return verify_grow(module, node);
    case Op::library:
      for (const Values* values : {&x, &node.results})
        for (const Value value : *values) value.shape();
      return;
    case Op::loop: return verify_loop(module, node);
    case Op::branch: return verify_branch(module, node);
    case Op::call: return;
    case Op::convert: {
      const Type &from = x[0].type(), &to = node.result().type();
      return require(from.kind == to.kind && from.dtype == to.dtype && from.key_dtype == to.key_dtype,
                     "cannot convert {} to {}", from, to);
    }
    case Op::rank: tensor_type(x[0]); return;
    case Op::shape:
      tensor_type(x[0]);
      return require(node.result().dtype() == DType::i64 && node.result().rank() == 1, "{} is not a shape",
                     node.result().type());
    case Op::none:
    case Op::present: {
      const Type& type = node.op == Op::none ? node.result().type() : x[0].type();
      return require(type.is_optional, "expected an optional, found {}", type);
    }
    case Op::list:
      return node.result().type().kind == Type::Kind::map ? verify_map(module, node)
                                                          : verify_items(module, x, node.result());
    case Op::list_size: sequence_type(x[0]); return;
    case Op::list_get: return verify_list_get(module, node);
    case Op::list_insert:
    case Op::list_erase:
      verify_items(module, std::span(x).subspan(1), node.result());
      return Edge(module).pass(sequence_type(x[0]), node.result().type());
  }
}

}  // namespace

void verify_types(const Module& module, const Node& node) {
  const Op op = node.op;
  const Counts counts = counts_of(op);
  require_count(counts.operands, node.operands.size(), "operands");
  require_count(counts.dims, node.dims.size(), "sizes");
  require_count(counts.results, node.results.size(), "results");
  require_count(counts.regions, node.regions.size(), "regions");
  require(node.body.empty() || op == Op::map || op == Op::view || op == Op::update || op == Op::attention,
          "it cannot have a body");
  require(std::ranges::none_of(node.operands, is_scalar), "a scalar cannot be an operand");

  const bool gives_scalar = op == Op::read || op == Op::rank || op == Op::present || op == Op::list_size;
  const bool finds_sizes =
      op == Op::loop || op == Op::branch || op == Op::call || op == Op::convert || op == Op::list_get || op == Op::grow;
  for (const Value result : node.results) {
    require(is_scalar(result) == gives_scalar || op == Op::loop, "it cannot give {}", result.type());
    require(finds_sizes || !defines_size(module, result), "{} has a size that nothing defines", result.type());
  }
  verify_op(module, node);
}

void verify_call(const Module& module, const Node& call, const IrFunction& callee) {
  const Region& body = *callee.body;
  require_count(std::ssize(body.parameters), call.operands.size(), "arguments");
  require_count(std::ssize(body.yields), call.results.size(), "results");
  Edge arguments(module);
  for (size_t i = 0; i < call.operands.size(); ++i)
    arguments.pass(call.operands[i].type(), body.parameters[i].type(), body.parameters[i]);
  for (size_t i = 0; i < call.results.size(); ++i) {
    Type type = body.yields[i].type();
    for (Dim& size : type.shape) size = arguments.has_taken(size) ? arguments.as_taken(size) : kVaries;
    Edge(module).pass(type, call.results[i].type(), call.results[i]);
  }
}

}  // namespace pliant::verification
