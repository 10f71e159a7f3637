// The builder's constants, registers and tensors.
#include "compiler/builder/builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/builder/nonempty.h"
#include "compiler/ir/joined_length.h"
#include "compiler/lowering/evaluate.h"
#include "vm/program/message_holes.h"

namespace pliant {
namespace {

constexpr int64_t kMaxTracked = 64;  // Elements of an integer tensor that are followed one by one.
constexpr int64_t kMaxRead = 4096;   // Elements that may be read into registers.
constexpr int64_t kFewCodes = 256;
constexpr int64_t kMaxFoldedNow = 4096;  // Elements of a constant that is computed as it is built.

bool is_trackable(DType dtype) { return !is_float(dtype) && !is_narrow(dtype) && dtype != DType::string; }

bool is_tracked(Value value) {
  return is_op(value, Op::scalars) || (is_op(value, Op::constant) && is_trackable(value.dtype()) &&
                                       value.dtype() != DType::u64 && value.node()->tensor.size() <= kMaxTracked);
}

bool has_at_most(const Dims& shape, int64_t limit) { return fixed_shape(shape) && *product(shape).constant() <= limit; }

Dims index_at(const Dims& shape, int64_t position) {
  Dims index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis].constant_term())
    index[axis] = position % shape[axis].constant_term();
  return index;
}

Range range_of(DType dtype) { return size_of(dtype) == 8 ? Range{} : Range{lowest(dtype)->bits, highest(dtype)->bits}; }

// The index into a tensor of shape `from` for `index` into `to`, if each axis of `from` is a run of axes of `to`.
std::optional<Dims> split_index(const Dims& from, const Dims& to, const Dims& index) {
  Dims source;
  size_t next = 0;
  for (const Dim& size : from) {
    Dim covered = 1, position = 0;
    for (; covered != size && next < to.size(); ++next) {
      covered = covered * to[next];
      position = position * to[next] + index[next];
    }
    if (covered != size) return std::nullopt;
    source.push_back(position);
  }
  return source;
}

// Where an element comes from, through views, reshapes and concatenations of fixed shape. So the known parts of a
// partly known list stay known, also when an exporter shuffles it, as PyTorch's does with the sizes of padding.
std::pair<Value, Dims> origin_of(Value holder, Dims index) {
  constexpr int kMostSteps = 8;
  const auto is_fixed = [](Value value) { return value.type().is_ranked_tensor() && fixed_shape(value.shape()); };
  for (int step = 0; step < kMostSteps && holder.node() && std::ranges::all_of(holder.node()->operands, is_fixed);
       ++step) {
    const Node& node = *holder.node();
    if (node.op == Op::concat) {
      Dim& position = index[node.number];
      auto part = node.operands.begin();
      for (; less(position, part->dim(node.number)) == 0; ++part) position = position - part->dim(node.number);
      holder = *part;
    } else if (node.op == Op::reshape) {
      Dim position = 0;
      for (int64_t axis = 0; axis < holder.rank(); ++axis) position = position * holder.dim(axis) + index[axis];
      holder = node.operands[0];
      index = index_at(holder.shape(), position.constant_term());
    } else {
      const Expr element = holder[index];
      const std::optional<Dims> place = node.op == Op::view ? plain_index_of(element) : std::nullopt;
      if (!place || !std::ranges::all_of(*place, &Dim::is_constant)) break;
      holder = element->tensor, index = *place;
    }
  }
  return {holder, index};
}

}  // namespace

Builder::Builder(Module& module, Region& body) : module_(module), root_{.region = &body} {}

Node& Builder::append(Node node) {
  node.parent = scope_->region;
  node.source = source_;
  return *scope_->region->nodes.emplace_back(module_.new_node(std::move(node)));
}

Value Builder::add(Node node, Type type) {
  ValueData probe{.type = type};
  node.results = {Value(&probe)};
  for (const Scope* scope = scope_; scope; scope = scope->parent)
    if (const auto found = scope->computed.find(&node); found != scope->computed.end()) return (*found)->result();
  node.results.clear();
  Node& stored = append(std::move(node));
  const Value result = module_.add_result(stored, std::move(type));
  scope_->computed.insert(&stored);
  return result;
}

Dim Builder::add_scalar(Node node, Range range) {
  return symbol_of(module_.add_result(append(std::move(node)), Type::scalar(module_.dims.symbol(range))));
}

Value Builder::add_with_new_sizes(Node node, const Type& pattern) {
  return module_.add_result(append(std::move(node)), module_.instantiate(pattern));
}

Value Builder::constant(const Tensor& tensor) {
  const Tensor stored = tensor.dtype() == DType::string ? module_.strings.to_handles(tensor) : tensor;
  return add({.op = Op::constant, .tensor = stored},
             Type::tensor(tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()}));
}

std::optional<Tensor> Builder::constant_value(Value value) const {
  if (!is_op(value, Op::constant)) return std::nullopt;
  return value.dtype() == DType::string ? module_.strings.to_strings(value.node()->tensor) : value.node()->tensor;
}

Value Builder::scalar(const Expr& value) {
  return map({}, [&](const Dims&) { return value; });
}

Value Builder::scalars(DType dtype, const Dims& shape, Dims elements) {
  ensure(is_trackable(dtype) && product(shape) == std::ssize(elements), "scalars fill an integer tensor");
  if (!fixed_shape(elements)) return add({.op = Op::scalars, .dims = std::move(elements)}, Type::tensor(dtype, shape));
  const Tensor tensor = Tensor::allocate(dtype, *fixed_shape(shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t element = elements[i].constant_term();
    std::memcpy(static_cast<char*>(tensor.data()) + i * size_of(dtype), &element, size_of(dtype));
  }
  return constant(tensor);
}

const Dims* Builder::known_elements(Value value) const {
  for (const Scope* scope = scope_; scope; scope = scope->parent)
    if (const auto found = scope->read_elements.find(value); found != scope->read_elements.end()) return &found->second;
  return nullptr;
}

Dims Builder::elements(Value value) {
  if (!is_trackable(value.dtype())) throw Error(ErrorCode::model, "expected integers, found {}", value.type());
  if (!has_at_most(value.shape(), is_op(value, Op::constant) ? kMaxElements : kMaxRead))
    throw Error(ErrorCode::unsupported, "expected a fixed number of integers, at most {}, found {}", kMaxRead,
                value.type());
  if (is_op(value, Op::scalars)) return value.node()->dims;
  if (const Dims* known = known_elements(value)) return *known;

  Dims result;
  for (int64_t position = 0; position < product(value.shape()).constant_term(); ++position) {
    const auto [holder, index] = origin_of(value, index_at(value.shape(), position));
    const std::optional<Dim> known = checked_dim(holder[index]);
    result.push_back(
        known ? *known : add_scalar({.op = Op::read, .operands = {holder}, .dims = index}, range_of(value.dtype())));
  }
  return scope_->read_elements[value] = result;
}

Dim Builder::element(Value value) { return elements(reshape(value, {}))[0]; }

Dim Builder::decide(const Dim& condition) const {
  const Dim opposite = negate(condition);
  for (const Scope* scope = scope_; scope && !condition.is_constant(); scope = scope->parent) {
    if (scope->facts.contains(condition)) return 1;
    if (scope->facts.contains(opposite)) return 0;
  }
  return condition;
}

void Builder::require(const Dim& condition, std::string message, const Dims& values) {
  const Dim decided = decide(condition);
  if (decided == 1) return;
  if (decided == 0)
    throw Error(ErrorCode::model, "{}",
                fill_holes(message, values.size(), [&](size_t n) { return to_string(values[n]); }));
  Node& check = append({.op = Op::check, .dims = {condition}, .text = std::move(message)});
  check.dims.insert(check.dims.end(), values.begin(), values.end());
  scope_->facts.insert(condition);
  if (const std::optional<Dim> implied = implied_nonempty(condition)) scope_->facts.insert(*implied);
}

Dim Builder::require_equal(const Dim& a, const Dim& b, std::string message) {
  require(equal(a, b), std::move(message), {a, b});
  return b.weight() < a.weight() ? b : a;
}

Dims Builder::new_indices(const Dims& extents) {
  Dims index;
  for (const Dim& extent : extents) {
    ensure(!extent.has_index(), "an extent is the same for all indices");
    index.push_back(module_.dims.index(next_index_++, extent));
  }
  return index;
}

Expr Builder::reduce(Operation operation, const Dims& extents, const Body& body) {
  const Dims index = new_indices(extents);
  Expr result = reduction(operation, 0, body(index));
  for (size_t axis = index.size(); axis-- > 0;) result = reduction(operation, index[axis], result);
  return result;
}

Value Builder::map(const Dims& shape, const Body& body) {
  const int64_t outer_index = std::exchange(next_index_, 0);
  const Dims index = new_indices(shape);
  Expr element = body(index);
  element = cast(element, element.type());
  next_index_ = outer_index;

  if (is_load(element) && element->tensor.shape() == shape && plain_index_of(element) == index) return element->tensor;
  Node node{.op = is_view_body(element) ? Op::view : Op::map, .body = {element}};
  refresh_operands(node);
  Type type = Type::tensor(element.type(), shape);
  if (const std::optional<Value> folded = fold(node, shape)) return *folded;
  const Value result = add(std::move(node), std::move(type));
  if (const std::optional<Expr> exact = result.unrounded() ? std::nullopt : unrounded(element))
    set_unrounded(result, map(shape, [&](const Dims&) { return *exact; }));
  return result;
}

std::optional<Value> Builder::fold(const Node& map, const Dims& shape) {
  const DType dtype = map.body[0].type();
  if (!has_at_most(shape, kMaxFoldedNow)) return std::nullopt;
  // A matmul that follows can use the codes of these weights, if it still sees them.
  const auto is_codes = [&](Value x) {
    return (x.dtype() == DType::i8 || x.dtype() == DType::u8) && x.shape() == shape;
  };
  if (is_float(dtype) && shape.size() > 1 && !has_at_most(shape, kFewCodes) &&
      std::ranges::any_of(map.operands, is_codes))
    return std::nullopt;
  ValueData result{.type = Type::tensor(dtype, shape), .id = UINT32_MAX};
  Node probe = map;
  probe.results = {Value(&result)};
  if (const std::optional<Tensor> tensor = try_evaluate(module_, probe))
    return add({.op = Op::constant, .tensor = *tensor}, result.type);

  if (!is_trackable(dtype) || !has_at_most(shape, kMaxTracked)) return std::nullopt;
  if (!std::ranges::all_of(map.operands, [](Value x) { return is_op(x, Op::scalars) || is_op(x, Op::constant); }))
    return std::nullopt;
  Dims formulas;
  for (int64_t position = 0; position < product(shape).constant_term(); ++position) {
    int64_t next_index = 0;
    const std::optional<Dim> formula = checked_dim(element_of(map, index_at(shape, position), next_index));
    if (!formula) return std::nullopt;
    formulas.push_back(*formula);
  }
  return scalars(dtype, shape, std::move(formulas));
}

Value Builder::update(Value base, const Dims& domain, const std::function<Assignment(const Dims&, Value)>& assign) {
  Node& node = *module_.new_node(
      {.op = Op::update, .operands = {base}, .dims = domain, .parent = scope_->region, .source = source_});
  const Value result = module_.add_result(node, Type::tensor(base.dtype(), base.shape()));
  const int64_t outer_index = std::exchange(next_index_, 0);
  const auto [index, value] = assign(new_indices(domain), result);
  next_index_ = outer_index;
  if (value.type() != base.dtype())
    throw Error(ErrorCode::model, "expected {} updates, found {}", base.dtype(), value.type());

  node.body = result.at(index)->operands;
  node.body.insert(node.body.begin(), value);
  refresh_operands(node);
  scope_->region->nodes.push_back(&node);
  return result;
}

Value Builder::reshape(Value x, const Dims& shape) {
  if (x.shape() == shape) return x;
  Type type = Type::tensor(x.dtype(), shape);
  if (product(x.shape()) != product(shape))
    require_equal(
        product(x.shape()), product(shape),
        fmt::format("cannot reshape {} to [{}]: it has {{}} elements, not {{}}", x.type(), fmt::join(shape, ", ")));
  if (is_op(x, Op::constant) && fixed_shape(shape))
    return add({.op = Op::constant, .tensor = x.node()->tensor.reshaped(*fixed_shape(shape))}, std::move(type));
  if (is_op(x, Op::scalars) && fixed_shape(shape)) return scalars(x.dtype(), shape, x.node()->dims);
  if (is_op(x, Op::reshape)) x = x.node()->operands[0];
  if (product(shape) != 0 && split_index(x.shape(), shape, Dims(shape.size())))
    return map(shape, [&](const Dims& index) { return x[*split_index(x.shape(), shape, index)]; });
  const Value result = add({.op = Op::reshape, .operands = {x}}, std::move(type));
  if (x.unrounded() && !result.unrounded()) set_unrounded(result, reshape(x.unrounded(), shape));
  return result;
}

Value Builder::concat(const Values& parts, int64_t axis) {
  if (parts.empty()) throw Error(ErrorCode::model, "expected at least one tensor to join, found none");
  parts[0].dim(axis);  // Throws unless it has that axis.
  axis += axis < 0 ? parts[0].rank() : 0;
  Dims shape = parts[0].shape();
  for (const Value part : parts) {
    if (part.dtype() != parts[0].dtype() || part.rank() != parts[0].rank())
      throw Error(ErrorCode::model, "cannot join {} and {}: expected one type and rank", parts[0].type(), part.type());
    for (int64_t other = 0; other < part.rank(); ++other)
      if (other != axis && shape[other] != part.dim(other))
        shape[other] = require_equal(
            shape[other], part.dim(other),
            fmt::format("the tensors to join must agree on axis {}, but have sizes {{}} and {{}}", other));
  }

  if (const std::optional<Values> groups = short_groups(parts, axis)) return concat(*groups, axis);

  const Dim length = joined_length(parts, axis);
  Values kept;
  for (const Value part : parts) {
    shape[axis] = part.dim(axis);
    if (shape[axis] != 0 || (length == 0 && kept.empty()))
      kept.push_back(part.shape() == shape ? part : map(shape, [&](const Dims& index) { return part[index]; }));
  }
  if (kept.size() == 1) return kept[0];
  shape[axis] = length;
  const Value joined = add_concat(kept, axis, shape);
  join_unrounded(joined, kept, axis);
  return joined;
}

Value Builder::add_concat(const Values& parts, int64_t axis, const Dims& shape) {
  Node node{.op = Op::concat, .operands = parts, .number = axis};
  Type type = Type::tensor(parts[0].dtype(), shape);
  if (product(std::span(shape).first(axis)) == 1 && has_at_most(shape, kMaxTracked) &&
      std::ranges::all_of(node.operands, is_tracked)) {
    Dims formulas;
    for (const Value part : node.operands) std::ranges::copy(elements(part), std::back_inserter(formulas));
    return scalars(type.dtype, shape, std::move(formulas));
  }
  ValueData result{.type = type, .id = UINT32_MAX};
  node.results = {Value(&result)};
  if (const std::optional<Tensor> tensor =
          has_at_most(shape, kMaxFoldedNow) ? try_evaluate(module_, node) : std::nullopt)
    node = {.op = Op::constant, .tensor = *tensor};
  return add(std::move(node), std::move(type));
}

Values Builder::library(std::string name, const Values& operands, const Dims& scalars,
                        const std::vector<Type>& results) {
  for (const Value operand : operands) operand.shape();  // Throws unless it is a tensor of known rank.
  Node& node = append({.op = Op::library, .operands = operands, .dims = scalars, .text = std::move(name)});
  for (const Type& type : results) module_.add_result(node, type);
  return node.results;
}

}  // namespace pliant
