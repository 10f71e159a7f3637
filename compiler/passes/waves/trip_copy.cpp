#include "compiler/passes/waves/trip_copy.h"

#include "compiler/passes/edit.h"

namespace pliant {

TripCopy::TripCopy(Builder& b, const Region& body, const Dim& trip)
    : b_(b), body_(body), symbols_{{symbol_of(body.parameters[0]).as_atom(), trip}} {}

Value TripCopy::operator()(Value value) {
  if (!is_within(value.region(), &body_)) return value;
  if (const auto found = values_.find(value); found != values_.end()) return found->second;
  copy_checks_before(*value.node());
  const Value copy = copy_result(value);
  return values_[value] = copy;
}

Dim TripCopy::operator()(const Dim& dim) {
  return substitute(dim, [&](const Atom& leaf) { return copy_leaf(leaf); });
}

Dims TripCopy::operator()(const Dims& dims) {
  Dims copies;
  for (const Dim& dim : dims) copies.push_back((*this)(dim));
  return copies;
}

Expr TripCopy::operator()(const Expr& expr) {
  return rewrite(expr, {.leaf = [&](const Atom& leaf) { return copy_leaf(leaf); },
                        .load = [&](const Expr& load) { return load_from((*this)(load->tensor), load); }});
}

Value TripCopy::if_reached(const Node& node, const std::function<Value(TripCopy&)>& build, Value fallback) {
  const auto checked = [&](TripCopy& copy) {
    copy.copy_checks_before(node);
    return build(copy);
  };
  if (node.parent == &body_) return checked(*this);
  const Node& branch = *node.parent->owner;
  const auto in_branch = [&](TripCopy& outside) {
    const Dim condition = outside(branch.dims[0]);
    TripCopy inside = outside;
    return b_.branch(
        node.parent == branch.regions[0] ? condition : negate(condition), [&] { return Values{checked(inside)}; },
        [&] { return Values{fallback}; })[0];
  };
  return if_reached(branch, in_branch, fallback);
}

std::optional<Dim> TripCopy::copy_leaf(const Atom& leaf) {
  if (leaf.kind == AtomKind::index) return b_.module().dims.index(leaf.number, (*this)(leaf.operands[0]));
  if (const auto found = symbols_.find(&leaf); found != symbols_.end()) return found->second;
  const Value definer = b_.module().definer(&leaf);
  if (!is_within(definer.region(), &body_)) return std::nullopt;
  const Node& read = *definer.node();
  copy_checks_before(read);
  const Dim copy = b_.element(b_.scalar((*this)(read.operands[0][read.dims])));
  return symbols_[&leaf] = copy;
}

void TripCopy::copy_checks_before(const Node& node) {
  if (node.parent != &body_) copy_checks_before(*node.parent->owner);
  for (const Node* earlier : node.parent->nodes) {
    if (earlier == &node) break;
    copy_checks_in(*earlier);
  }
}

// A check within a branch also guards what follows the branch.
void TripCopy::copy_checks_in(const Node& node) {
  if (!checks_.insert(&node).second) return;
  bool has_check = node.op == Op::check;
  for (const Region* region : node.regions)
    for_each_node(*region, [&](const Node& inner) { has_check |= inner.op == Op::check; });
  if (!has_check) return;

  const Dims dims = (*this)(node.dims);
  b_.set_source(node.source);
  if (node.op == Op::check) return b_.require(dims[0], node.text, {dims.begin() + 1, dims.end()});
  const auto arm = [&](size_t number) {
    return [&, number] {
      TripCopy inside = *this;
      for (const Node* inner : node.regions[number]->nodes) inside.copy_checks_in(*inner);
      return Values{};
    };
  };
  b_.branch(dims[0], arm(0), arm(1));
}

Value TripCopy::copy_result(Value result) {
  const Node& node = *result.node();
  const Dims dims = (*this)(node.dims), shape = (*this)(result.shape());
  Values operands;
  for (const Value operand : node.operands) operands.push_back((*this)(operand));
  const Exprs body = node.body.empty() ? Exprs() : Exprs{(*this)(node.body[0])};
  const auto arm = [&](size_t number) {
    return [&, number] { return Values{TripCopy(*this)(node.regions[number]->yields[result_number(result)])}; };
  };
  b_.set_source(node.source);
  switch (node.op) {
    case Op::constant: return b_.constant(node.tensor);
    case Op::scalars: return b_.scalars(result.dtype(), shape, dims);
    case Op::reshape: return b_.reshape(operands[0], shape);
    case Op::concat: return b_.concat(operands, node.number);
    case Op::branch: return b_.branch(dims[0], arm(0), arm(1))[0];
    default: return b_.map(shape, [&](const Dims&) { return body[0]; });
  }
}

}  // namespace pliant
