#include "compiler/explain/symbols.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "compiler/emit/placement.h"

namespace pliant {
namespace {

constexpr int kDeepestLoad = 4;

// What a count or a sum of counts cannot pass.
std::optional<Dim> upper_bound(const Expr& expr, int depth) {
  if (expr.type() == DType::boolean) return 1;
  if (const std::optional<Dim> dim = expr.dim()) return dim->has_index() ? std::nullopt : dim;
  if (is_load(expr)) {
    const Node* map = expr->tensor.node();
    return map && map->op == Op::map && depth < kDeepestLoad ? upper_bound(map->body[0], depth + 1) : std::nullopt;
  }
  const Operation operation = expr->operation;
  const bool is_count = operation == Operation::cast && expr->operands[0].type() == DType::boolean;
  if (is_count || operation == Operation::reduce_max) return upper_bound(expr->operands[0], depth);
  if (operation != Operation::reduce_sum) return std::nullopt;
  const std::optional<Dim> term = upper_bound(expr->operands[0], depth);
  const Atom* index = expr->dim.as_atom();
  return term && index ? *term * index->operands[0] : term;
}

size_t position_in(const Values& values, Value value) { return std::ranges::find(values, value) - values.begin(); }

size_t axis_of(Value value, const Atom* symbol) {
  return std::ranges::find(value.type().shape, symbol->self) - value.type().shape.begin();
}

// The symbol that a size is, perhaps after the clamp that makes it a valid one.
const Atom* symbol_in(const Dim& size) {
  const Atom* symbol = size.leaves().size() == 1 ? size.leaves()[0] : nullptr;
  return symbol && (size == symbol->self || size == clamp(symbol->self, 0, kMaxElements)) ? symbol : nullptr;
}

}  // namespace

bool is_condition(const Dim& dim) { return dim.range().low >= 0 && dim.range().high <= 1; }

Dims conjuncts_of(const Dim& condition) {
  Dims parts, pending{condition};
  while (!pending.empty()) {
    const Dim part = pending.back();
    pending.pop_back();
    const Atom* atom = part.as_atom();
    if (atom && atom->kind == AtomKind::min && is_modest(part) && std::ranges::all_of(atom->operands, is_condition)) {
      pending.insert(pending.end(), atom->operands.rbegin(), atom->operands.rend());
    } else {
      parts.push_back(part);
    }
  }
  return parts;
}

Symbols::Symbols(Module& module) : module_(module) {
  const IrFunction& model = module.functions.front();
  for (size_t i = 0; const Value input : model.body->parameters) {
    for (size_t axis = 0; const Dim& size : input.type().shape) {
      if (const Atom* symbol = size.as_atom(); symbol && symbol->kind == AtomKind::symbol)
        inputs_.try_emplace(symbol,
                            symbol->name.empty() ? fmt::format("{}:{}", model.input_names[i], axis) : symbol->name);
      ++axis;
    }
    ++i;
  }
  for (const IrFunction& function : module.functions)
    for_each_node(*function.body, [&](const Node& node) { find_bounds(node); });
}

void Symbols::add_bound(const Dim& size, const Dim& bound, const Node& where) {
  const Atom* symbol = symbol_in(size);
  if (symbol && !bound.mentions(symbol) && module_.definer(symbol).region() == where.parent)
    bounds_.try_emplace(symbol, bound);
}

void Symbols::find_bounds(const Node& node) {
  for (const Value result : node.results) {
    for (const Dim& size : result.type().shape) {
      const Atom* symbol = symbol_in(size);
      if (!symbol || size == symbol->self || counts_.contains(symbol)) continue;
      counted_[(counts_[symbol] = module_.dims.size_symbol()).as_atom()] = symbol;
    }
  }
  if (node.op == Op::check) {
    for (const Dim& part : conjuncts_of(node.dims[0]))
      if (const Atom* atom = part.as_atom(); atom && atom->kind == AtomKind::less_equal)
        add_bound(atom->operands[0], atom->operands[1], node);
  } else if (node.op == Op::read) {
    if (const std::optional<Dim> bound = upper_bound(node.operands[0][node.dims], 0))
      add_bound(symbol_of(node.result()), *bound, node);
  } else if (node.op == Op::view) {
    // A view stays inside what it loads.
    for (size_t axis = 0; const Dim& position : plain_index_of(node.body[0]).value_or(Dims())) {
      if (const Atom* index = position.as_atom(); index && index->kind == AtomKind::index)
        add_bound(index->operands[0], node.operands[0].shape()[axis], node);
      ++axis;
    }
  }
}

bool Symbols::has_only_inputs(const Dim& dim) const {
  return std::ranges::all_of(dim.leaves(), [&](const Atom* leaf) { return is_input(leaf); });
}

const std::string& Symbols::name_of(const Atom* symbol) {
  if (is_input(symbol)) return inputs_.at(symbol);
  if (const auto original = counted_.find(symbol); original != counted_.end()) symbol = original->second;
  const auto [entry, is_new] = names_.try_emplace(symbol, symbol->name);
  if (is_new) written_.push_back(symbol);
  if (entry->second.empty()) entry->second = fmt::format("?{}", written_.size());
  return entry->second;
}

Dim Symbols::without_clamps(const Dim& size) {
  return substitute(size, [&](const Atom& leaf) {
    const auto found = counts_.find(&leaf);
    return found == counts_.end() ? std::nullopt : std::optional(found->second);
  });
}

std::string Symbols::text(const Dim& dim) {
  return to_string(dim, [&](const Atom& symbol) { return name_of(&symbol); });
}

std::string Symbols::text(const Type& type) {
  if (!type.is_ranked_tensor()) return format_as(type);
  std::vector<std::string> sizes;
  sizes.reserve(type.shape.size());
  for (const Dim& size : type.shape) sizes.push_back(size_text(size));
  return fmt::format("{}[{}]", type.dtype, fmt::join(sizes, ", "));
}

// Nothing if the symbol depends on the elements of an input, or on something that is never folded.
const std::optional<std::set<const Atom*>>& Symbols::deciding_inputs(const Atom* symbol) {
  const auto [entry, is_new] = deciders_.try_emplace(symbol);
  if (!is_new) return entry->second;
  std::set<const Atom*> inputs;
  std::unordered_set<const Atom*> seen_symbols;
  std::unordered_set<const Node*> seen_nodes;
  Dims sizes{symbol->self};
  Values values;
  while (!sizes.empty() || !values.empty()) {
    if (sizes.empty()) {
      const Node* node = values.back().node();
      values.pop_back();
      if (!node || !(is_pure(node->op) || node->op == Op::read)) return entry->second;
      if (!seen_nodes.insert(node).second) continue;
      values.insert(values.end(), node->operands.begin(), node->operands.end());
      sizes = node->dims;
      if (node->op != Op::read) std::ranges::copy(node->result().shape(), std::back_inserter(sizes));
      for (const Expr& expr : node->body) for_each_node(expr, [&](const Expr& part) { sizes.push_back(part->dim); });
      continue;
    }
    const Dim size = sizes.back();
    sizes.pop_back();
    for (const Atom* leaf : size.leaves()) {
      if (!seen_symbols.insert(leaf).second) continue;
      const Value definer = module_.definer(leaf);
      if (leaf->kind == AtomKind::index) {
        sizes.push_back(leaf->operands[0]);
      } else if (is_input(leaf)) {
        inputs.insert(leaf);
      } else if (is_op(definer, Op::branch)) {
        const Node& branch = *definer.node();
        sizes.push_back(branch.dims[0]);
        for (const Region* arm : branch.regions)
          sizes.push_back(arm->yields[position_in(branch.results, definer)].shape()[axis_of(definer, leaf)]);
      } else {
        values.push_back(definer);
      }
    }
  }
  return entry->second = std::move(inputs);
}

Symbols::Dependence Symbols::dependence_of(const Dims& sizes) {
  Dependence dependence;
  std::unordered_set<const Atom*> seen;
  for (const Dim& size : sizes) {
    for (const Atom* leaf : size.leaves()) {
      if (!seen.insert(leaf).second) continue;
      if (const auto& inputs = deciding_inputs(leaf)) {
        dependence.inputs.insert(inputs->begin(), inputs->end());
      } else {
        dependence.open.push_back(leaf);
      }
    }
  }
  return dependence;
}

void Symbols::describe_carried(const Node& loop, size_t position, size_t axis, Explanation::Unknown& unknown) {
  const Dim first = loop.operands[position].shape()[axis], current = carried_parameter(loop, position).shape()[axis];
  const Dim growth = loop.regions[0]->yields[position].shape()[axis] - current;
  const bool is_steady = std::ranges::none_of(
      growth.leaves(), [&](const Atom* leaf) { return is_within(module_.definer(leaf).region(), loop.regions[0]); });
  unknown.cause = fmt::format("a size that the loop carries: it starts as {} and changes {}", size_text(first),
                              is_steady ? "by " + size_text(growth) + " on each trip" : "from trip to trip");
  if (is_steady) unknown.bound = size_text(first + max(growth, 0) * max(loop.dims[0], 0));
}

std::string Symbols::input_read_by(const Node& read) const {
  const IrFunction& model = module_.functions.front();
  const size_t position = position_in(model.body->parameters, root_of(read.operands[0]));
  return position < model.input_names.size() ? fmt::format(" in input {:?}", model.input_names[position]) : "";
}

Explanation::Unknown Symbols::describe(const Atom* symbol) {
  const Value definer = module_.definer(symbol);
  const Node* node = definer.node() ? definer.node() : definer.region()->owner;
  Explanation::Unknown unknown{.name = name_of(symbol), .source = module_.sources[node ? node->source : 0]};
  const bool is_scalar = definer.type().kind == Type::Kind::scalar;
  const size_t axis = axis_of(definer, symbol);
  if (!node) {
    unknown.cause = "a size that a function is called with";
  } else if (node->op == Op::loop && is_scalar) {
    unknown.cause = definer.node() ? "the number of trips of a loop that may end early" : "the counter of a loop";
    if (node->dims[0].range().low <= kMaxElements)
      unknown.bound = text(max(node->dims[0], 0) - (definer.node() ? 0 : 1));
  } else if (node->op == Op::loop) {
    const size_t position =
        definer.node() ? position_in(node->results, definer) : position_in(definer.region()->parameters, definer) - 1;
    describe_carried(*node, position, axis, unknown);
  } else if (node->op == Op::branch) {
    const size_t position = position_in(node->results, definer);
    const Dim first = node->regions[0]->yields[position].shape()[axis],
              second = node->regions[1]->yields[position].shape()[axis];
    const std::string first_text = size_text(first);
    unknown.cause = fmt::format("{} or {}, by the branch taken", first_text, size_text(second));
    unknown.bound = size_text(max(first, second));
  } else if (node->op == Op::call) {
    unknown.cause = "a size that a called function chooses";
  } else if (node->op == Op::read) {
    unknown.cause = deciding_inputs(symbol) ? "computed from the sizes of inputs, by more than integer arithmetic"
                                            : "depends on the data" + input_read_by(*node);
  } else {
    unknown.cause = node->op == Op::list_size ? "the length of a sequence"
                    : node->op == Op::present ? "whether an optional holds a value"
                    : node->op == Op::rank    ? "the rank of a tensor"
                                              : "a size of a sequence's item, an optional or a tensor of varying rank";
  }
  if (const auto bound = bounds_.find(symbol); bound != bounds_.end()) unknown.bound = size_text(bound->second);
  return unknown;
}

std::vector<Explanation::Unknown> Symbols::unknowns() {
  std::vector<Explanation::Unknown> all;
  while (all.size() < written_.size()) all.push_back(describe(written_[all.size()]));
  return all;
}

}  // namespace pliant
