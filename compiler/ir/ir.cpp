#include "compiler/ir/ir.h"

#include <algorithm>
#include <cstring>

#include "compiler/ir/progress.h"
#include "ops/registry.h"

namespace pliant {

Module::Module() : sources{"the model"} {}

SourceId Module::add_source(std::string description) {
  sources.push_back(std::move(description));
  return sources.size() - 1;
}

Region* Module::new_region() { return &regions_.emplace_back(); }

Node* Module::new_node(Node node) {
  ProgressScope::poll();
  Node& stored = nodes_.emplace_back(std::move(node));
  for (Region* region : stored.regions) region->owner = &stored;
  return &stored;
}

Value Module::new_value(ValueData data) {
  data.id = values_.size();
  const Value value(&values_.emplace_back(std::move(data)));
  for (const Dim& size : value.type().shape)
    if (const Atom* atom = size.as_atom(); atom && atom->kind == AtomKind::symbol) definers_.try_emplace(atom, value);
  return value;
}

Value Module::add_result(Node& node, Type type) {
  return node.results.emplace_back(new_value({.type = std::move(type), .node = &node}));
}

Value Module::add_parameter(Region& region, Type type) {
  return region.parameters.emplace_back(new_value({.type = std::move(type), .region = &region}));
}

Value Module::definer(const Atom* symbol) const {
  const auto found = definers_.find(symbol);
  return found == definers_.end() ? Value() : found->second;
}

Type Module::instantiate(Type pattern) {
  if (!pattern.is_tensor()) return pattern;
  for (Dim& size : pattern.shape)
    if (size == kVaries) size = dims.size_symbol();
  return pattern;
}

bool is_boxed(const Module& module, Value value) {
  if (value.type().kind == Type::Kind::scalar) return false;
  if (!value.type().is_ranked_tensor()) return true;
  if (const Node* node = value.node()) {
    if (node->op == Op::call || node->op == Op::convert || node->op == Op::shape || node->op == Op::list_get ||
        node->op == Op::grow)
      return true;
    if (node->op != Op::loop && node->op != Op::branch) return false;
  } else if (!value.region()->owner) {
    return true;
  }
  return std::ranges::any_of(value.shape(), [&](const Dim& size) { return module.definer(size.as_atom()) == value; });
}

bool is_pure(Op op) {
  return op == Op::constant || op == Op::scalars || op == Op::map || op == Op::view || op == Op::reshape ||
         op == Op::concat || op == Op::pack || op == Op::matmul || op == Op::convolve || op == Op::attention;
}

std::span<const Dim> narrow_format_of(const Node& convolve) {
  return std::span(convolve.dims).last(convolve.dims.size() % kDimsOfSliding);
}

std::vector<Sliding> window_of(const Node& convolve) {
  const Value input = convolve.operands[0];
  std::vector<Sliding> window;
  for (int64_t axis = 2; axis + 1 < input.rank(); ++axis) {
    const size_t at = window.size() * kDimsOfSliding;
    const Dims& x = convolve.dims;
    window.push_back(x.size() < kDimsOfSliding ? Sliding{input.dim(axis)}
                                               : Sliding{x[at], x[at + 1], x[at + 2], x[at + 3]});
  }
  return window;
}

Dims score_shape(const Node& attention) {
  Dims shape = attention.operands[0].shape();
  attention.operands[0].dim(-1);  // Throws unless it has an axis.
  shape.back() = attention.operands[1].dim(-2);
  return shape;
}

Expr product_in(const Node& attention) { return attention.result()[Dims(attention.result().rank(), 0)]; }

std::optional<int64_t> only_new_axis(const Module& module, Value value) {
  const Dims& shape = value.type().shape;
  const auto is_new = [&](const Dim& size) { return module.definer(size.as_atom()) == value; };
  if (!value.type().is_ranked_tensor() || std::ranges::count_if(shape, is_new) != 1) return std::nullopt;
  return std::ranges::find_if(shape, is_new) - shape.begin();
}

size_t direct_operands(const Node& node) {
  if (node.op == Op::attention) return node.dims.back() == 0 ? 3 : 4;
  return node.op == Op::map || node.op == Op::view ? 0 : node.op == Op::update ? 1 : node.operands.size();
}

void refresh_operands(Node& node) {
  node.operands.resize(direct_operands(node));
  const size_t fixed = node.operands.size();
  for (const Expr& expr : node.body) {
    for_each_node(expr, [&](const Expr& part) {
      if (!is_load(part) || part->tensor.node() == &node) return;
      if (std::find(node.operands.begin() + fixed, node.operands.end(), part->tensor) == node.operands.end())
        node.operands.push_back(part->tensor);
    });
  }
}

bool is_view_body(const Expr& body) {
  const std::optional<Dims> index = is_load(body) ? plain_index_of(body) : std::nullopt;
  return index && std::ranges::all_of(*index, [](const Dim& position) {
           return std::ranges::all_of(position.leaves(), [&](const Atom* leaf) {
             if (leaf->kind != AtomKind::index) return true;
             const std::optional<Dim> step = coefficient_of(position, leaf);
             return step && !step->has_index();
           });
         });
}

bool draws_random_numbers(const Node& node) {
  const LibraryKernel* kernel = node.op == Op::library ? find_library_kernel(node.text) : nullptr;
  return kernel && kernel->is_random;
}

bool can_fail(const Node& node) {
  bool found = node.op == Op::check || node.op == Op::library || node.op == Op::call;
  for (const Expr& expr : node.body)
    for_each_node(expr, [&](const Expr& part) { found |= part->operation == Operation::check_index; });
  return found;
}

void for_each_node(const Region& region, const std::function<void(Node&)>& visit) {
  for (Node* node : region.nodes) {
    ProgressScope::poll();
    visit(*node);
    for (const Region* inner : node->regions) for_each_node(*inner, visit);
  }
}

void for_each_definer(const Module& module, const Dim& dim, const std::function<void(Value)>& visit) {
  for (const Atom* leaf : dim.leaves()) {
    if (leaf->kind == AtomKind::index) {
      for_each_definer(module, leaf->operands[0], visit);
    } else {
      visit(module.definer(leaf));
    }
  }
}

void for_each_use(const Module& module, const Node& node, const std::function<void(Value)>& visit) {
  const std::function<void(Value)> visit_other = [&](Value value) {
    if (!value || value.node() != &node) visit(value);
  };
  for (const Value operand : node.operands) visit(operand);
  for (const Dim& dim : node.dims) for_each_definer(module, dim, visit_other);
  for (const Value result : node.results)
    for (const Dim& size : result.type().shape) for_each_definer(module, size, visit_other);
  for (const Expr& expr : node.body)
    for_each_node(expr, [&](const Expr& part) { for_each_definer(module, part->dim, visit_other); });
}

const Node* loop_around(const Region* region) {
  while (region->owner && region->owner->op != Op::loop) region = region->owner->parent;
  return region->owner;
}

bool is_within(const Region* region, const Region* outer) {
  while (region && region != outer) region = region->owner ? region->owner->parent : nullptr;
  return region != nullptr;
}

size_t SameComputation::operator()(const Node* node) const {
  size_t hash = hash_combine(static_cast<size_t>(node->op), node->number);
  for (const Value operand : node->operands) hash = hash_combine(hash, operand.id());
  for (const Dim& dim : node->dims) hash = hash_combine(hash, dim.hash());
  for (const Dim& size : node->result().type().shape) hash = hash_combine(hash, size.hash());
  for (const Expr& expr : node->body) hash = hash_combine(hash, expr->hash);
  // Large constants nearly always differ early, and hashing all of them would cost more than it finds.
  constexpr int64_t kHashedBytes = 512;
  const std::string_view bytes(static_cast<const char*>(node->tensor.data()),
                               std::min(node->tensor.byte_size(), kHashedBytes));
  return hash_combine(hash, std::hash<std::string_view>()(bytes));
}

bool SameComputation::operator()(const Node* a, const Node* b) const {
  return a->op == b->op && a->operands == b->operands && a->dims == b->dims && a->number == b->number &&
         a->text == b->text && a->result().type() == b->result().type() && a->body == b->body &&
         (a->tensor.size() == 0 || std::memcmp(a->tensor.data(), b->tensor.data(), a->tensor.byte_size()) == 0);
}

}  // namespace pliant
