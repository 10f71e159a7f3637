#include "compiler/lowering/body_lowering.h"

#include <algorithm>

#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr int64_t kShortLoop = 8;

size_t position_in(auto& items, const auto& item) {
  const size_t position = std::ranges::find(items, item) - items.begin();
  if (position == items.size()) items.push_back(item);
  return position;
}

}  // namespace

void BodyLowering::open_loop(const Dim& extent, StepTree::LoopKind kind) {
  kind.may_be_empty = !proves_less_equal(1, extent);
  kind.is_short = extent.range().high < kShortLoop;
  loops_.push_back({.index = tree_.open_loop(lower(extent), kind), .may_be_empty = kind.may_be_empty});
}

void BodyLowering::close_loop() {
  tree_.close_loop();
  leave_loop();
}

// What moved out of a loop that may be empty is computed only if the loop runs, so nothing after it may use that.
void BodyLowering::leave_loop() {
  const OpenLoop loop = std::move(loops_.back());
  loops_.pop_back();
  for (const ExprNode* expr : loop.lowered) {
    if (loop.may_be_empty) {
      lowered_.erase(expr);
    } else if (!loops_.empty()) {
      loops_.back().lowered.push_back(expr);
    }
  }
}

void BodyLowering::bind(OpenLoop& loop, const MergedIndices& indices) {
  for (const Atom* index : indices) indices_[index] = std::nullopt;
  loop.innermost = indices.back();
  indices_[loop.innermost] = loop.index;
}

void BodyLowering::begin(const Node& node, const std::vector<MergedIndices>& indices) {
  node_ = &node;
  indices_.clear();
  lowered_.clear();
  for (size_t loop = 0; loop < loops_.size(); ++loop) bind(loops_[loop], indices[loop]);
}

BodyLowering::Id BodyLowering::argument(const Dim& value) {
  return tree_.add(Operation::argument, DType::i64, {}, position_in(arguments_, value));
}

// Outer terms are added first, so that their sum leaves the inner loops.
BodyLowering::Id BodyLowering::sum(std::vector<Id> terms) {
  if (terms.empty()) return tree_.integer(0);
  std::ranges::stable_sort(terms, {}, [&](Id term) { return tree_.depth_of(term); });
  Id total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = tree_.add(Operation::add, DType::i64, {total, terms[i]});
  return total;
}

BodyLowering::Id BodyLowering::lower(const Dim& dim) {
  if (!dim.has_index()) return dim.is_constant() ? tree_.integer(dim.constant_term()) : argument(dim);

  // All that multiplies the same indices is one argument, computed before the call.
  std::vector<std::vector<const Atom*>> products;
  Dims scales;
  for (const Term& term : dim.terms()) {
    Term scale{term.coefficient, {}};
    std::vector<const Atom*> varying;
    for (const Atom* factor : term.factors) (factor->self.has_index() ? varying : scale.factors).push_back(factor);
    const auto is_covered = [&](const Atom* factor) { return factor->kind == AtomKind::index && !indices_.at(factor); };
    if (varying.empty() || std::ranges::any_of(varying, is_covered)) continue;
    const size_t position = position_in(products, varying);
    scales.resize(products.size());
    scales[position] = scales[position] + to_dim(scale);
  }

  std::vector<Id> terms;
  if (const Dim fixed = without_indices(dim); fixed != 0) terms.push_back(lower(fixed));
  for (size_t i = 0; i < products.size(); ++i) {
    std::optional<Id> term = scales[i] == 1 ? std::nullopt : std::optional(lower(scales[i]));
    for (const Atom* factor : products[i])
      term = term ? tree_.add(Operation::mul, DType::i64, {lower(*factor), *term}) : lower(*factor);
    terms.push_back(*term);
  }
  return sum(std::move(terms));
}

BodyLowering::Id BodyLowering::lower(const Atom& atom) {
  if (atom.kind == AtomKind::index) return *indices_.at(&atom);
  std::vector<Id> x;
  for (const Dim& operand : atom.operands) x.push_back(lower(operand));
  const auto compare = [&](Operation operation, Id a, Id b) { return tree_.add(operation, DType::boolean, {a, b}); };
  const auto choose = [&](Id test, Id a, Id b) { return tree_.add(Operation::select, DType::i64, {test, a, b}); };
  const auto as_integer = [&](Id test) { return tree_.add(Operation::cast, DType::i64, {test}); };
  switch (atom.kind) {
    case AtomKind::floor_div: return tree_.add(Operation::floor_div, DType::i64, {x[0], x[1]});
    case AtomKind::min: return tree_.add(Operation::min, DType::i64, {x[0], x[1]});
    case AtomKind::max: return tree_.add(Operation::max, DType::i64, {x[0], x[1]});
    case AtomKind::less_equal: return as_integer(compare(Operation::less_equal, x[0], x[1]));
    case AtomKind::equal: return as_integer(compare(Operation::equal, x[0], x[1]));
    case AtomKind::select: return choose(compare(Operation::not_equal, x[0], tree_.integer(0)), x[1], x[2]);
    default: return choose(compare(Operation::equal, x[0], tree_.integer(1)), x[1], x[0]);
  }
}

BodyLowering::Id BodyLowering::lower(const Expr& expr) {
  if (const auto found = lowered_.find(expr.get()); found != lowered_.end() && tree_.is_visible(found->second))
    return found->second;
  const Id id = lower_new(expr);
  if (!loops_.empty()) loops_.back().lowered.push_back(expr.get());
  return lowered_[expr.get()] = id;
}

BodyLowering::Id BodyLowering::lower_new(const Expr& expr) {
  if (is_load(expr)) return lower_load(expr);
  if (is_reduction(expr->operation)) return lower_reduction(expr);
  if (expr.dim()) return lower(expr->dim);

  const DType type = storage_type(expr.type());
  Id x[3]{};
  for (size_t i = 0; i < expr->operands.size(); ++i) x[i] = lower(expr->operands[i]);
  if (expr->operation == Operation::bitcast && tree_.type_of(x[0]) == type) return x[0];
  if (expr->operation == Operation::check_index)
    return tree_.add_access(
        {expr->operation, type, {x[0], x[1]}, static_cast<int64_t>(position_in(checks_, expr->bits))});
  return tree_.add(expr->operation, type, {x[0], x[1], x[2]}, expr->bits);
}

// The part of a load's offset that does not come from data.
Dim BodyLowering::plain_offset(const Expr& load) const {
  Dims index;
  for (const Expr& position : index_of(load)) index.push_back(position.dim().value_or(0));
  return layout_of_(load->tensor).offset_of(index);
}

std::pair<BodyLowering::Id, BodyLowering::Id> BodyLowering::address_and_offset(const Expr& load) {
  const Layout layout = layout_of_(load->tensor);
  const Dim offset = plain_offset(load), start = without_indices(offset);
  // Where a tensor starts is an argument, so that copies of a kernel are equal. Other places in it are counted from
  // there if the distance is fixed.
  auto base = std::ranges::find_if(
      bases_, [&](const Base& known) { return known.tensor == load->tensor && (start - known.offset).is_constant(); });
  if (base == bases_.end())
    base = bases_.insert(base, {load->tensor, start, argument(layout.address + start * size_of(load.type()))});
  const Id address = base->address;

  const Dim rest = offset - base->offset;
  std::vector<Id> terms;
  if (rest != 0) terms.push_back(lower(rest));
  size_t data_depth = 0;
  for (size_t axis = 0; axis < layout.strides.size(); ++axis) {
    if (load->operands[axis].dim()) continue;
    const Id position = lower(load->operands[axis]);
    data_depth = std::max(data_depth, tree_.depth_of(position));
    terms.push_back(layout.strides[axis] == 1
                        ? position
                        : tree_.add(Operation::mul, DType::i64, {position, lower(layout.strides[axis])}));
  }
  for (size_t depth = 1; depth <= loops_.size(); ++depth) {
    const std::optional<Dim> stride = coefficient_of(offset, loops_[depth - 1].innermost);
    const bool is_adjacent = stride && stride->range().low >= -1 && stride->range().high <= 1;
    if (stride != 0 || depth == data_depth) tree_.count_access(depth, !is_adjacent || depth == data_depth);
  }
  return {address, sum(std::move(terms))};
}

BodyLowering::Id BodyLowering::lower_load(const Expr& load) {
  const DType type = storage_type(load.type());
  const bool is_guarded = load->operation == Operation::load_if;
  const Id guard = is_guarded ? lower(load->operands.back()) : 0;
  if (group_ && group_->forwards(*node_, load)) {
    const Id value = forwarded_.at(load->tensor);
    return is_guarded ? tree_.add(Operation::select, type, {guard, value, tree_.add(Operation::constant, type)})
                      : value;
  }
  const auto [address, offset] = address_and_offset(load);
  const Step step{load->operation, type, {address, offset, guard}};
  if (node_->op == Op::update && load->tensor.node() == node_) return tree_.add_in_place(step);
  return tree_.add_access(step, group_ && group_->reread.contains(load->tensor) ? shared_depth_ : 0);
}

void BodyLowering::store(const Expr& target, Id value) {
  const auto [address, offset] = address_and_offset(target);
  tree_.add_in_place({Operation::store, tree_.type_of(value), {address, offset, value}});
}

BodyLowering::Id BodyLowering::lower_reduction(const Expr& expr) {
  MergedIndices indices{expr->dim.as_atom()};
  Dim extent = indices[0]->operands[0];
  Expr element = expr->operands[0];
  while (element->operation == expr->operation &&
         can_merge(node_, element->operands[0], indices.back(), element->dim.as_atom())) {
    extent = extent * indices.emplace_back(element->dim.as_atom())->operands[0];
    element = Expr(element->operands[0]);
  }
  open_loop(extent, {.is_reduction = true});
  bind(loops_.back(), indices);
  const Id result = tree_.close_reduction(expr->operation, lower(element));
  leave_loop();
  return result;
}

bool BodyLowering::can_merge(const Node* node, const Expr& expr, const Atom* outer, const Atom* inner) const {
  const auto advances_evenly = [&](const Dim& dim) {
    const std::optional<Dim> long_step = coefficient_of(dim, outer), short_step = coefficient_of(dim, inner);
    return long_step && short_step && !short_step->mentions(outer) && *long_step == *short_step * inner->operands[0];
  };
  bool even = !expr.dim() || advances_evenly(expr->dim);
  for_each_node(expr, [&](const Expr& part) {
    if (!is_load(part)) {
      for (const Expr& operand : part->operands) even = even && (!operand.dim() || advances_evenly(operand->dim));
    } else if (!node || !group_ || !group_->forwards(*node, part)) {
      even = even && advances_evenly(plain_offset(part));
    }
  });
  return even;
}

void BodyLowering::finish(KernelCall& call) {
  call.kernel.description = tree_.finish();
  call.arguments = std::move(arguments_);
  call.sources = std::move(checks_);
  if (call.arguments.size() > kMaxKernelArguments || call.kernel.description.steps.size() > kMaxKernelSteps)
    throw Error(ErrorCode::limit, "a kernel with {} arguments and {} steps is past the limits of {} and {}",
                call.arguments.size(), call.kernel.description.steps.size(), kMaxKernelArguments, kMaxKernelSteps);
}

}  // namespace pliant
