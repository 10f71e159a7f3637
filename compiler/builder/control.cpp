// The builder's branches and loops, and how the types on their edges are found.
#include <algorithm>
#include <utility>

#include "compiler/builder/builder.h"

namespace pliant {

// Builds into a scope for as long as it lives.
class Builder::Entered {
 public:
  Entered(Builder& builder, Scope& scope)
      : builder_(builder), outer_(std::exchange(builder.scope_, &scope)), source_(builder.source_) {}
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered() {
    builder_.scope_ = outer_;
    builder_.source_ = source_;
  }

 private:
  Builder& builder_;
  Scope* outer_;
  SourceId source_;
};

std::unique_ptr<Builder::Scope> Builder::new_scope() {
  if (scope_->depth >= kMaxRegionDepth)
    throw Error(ErrorCode::limit, "loops and branches are nested past the limit of {}", kMaxRegionDepth);
  return std::make_unique<Scope>(Scope{.region = module_.new_region(), .parent = scope_, .depth = scope_->depth + 1});
}

bool Builder::is_in_loop() const {
  for (const Scope* scope = scope_; scope->parent; scope = scope->parent)
    if (!scope->region->parameters.empty()) return true;
  return false;
}

bool Builder::is_defined_outside(const Dim& dim, const Region& region) const {
  return std::ranges::none_of(dim.leaves(),
                              [&](const Atom* leaf) { return is_within(module_.definer(leaf).region(), &region); });
}

bool Builder::is_defined_outside(const Dim& dim, const BuiltArm& arm) const {
  return is_defined_outside(dim, *arm.scope->region);
}

void Builder::adopt(const Scope& inner) {
  for (Node* node : inner.region->nodes) {
    node->parent = scope_->region;
    scope_->region->nodes.push_back(node);
  }
  scope_->computed.insert(inner.computed.begin(), inner.computed.end());
  scope_->read_elements.insert(inner.read_elements.begin(), inner.read_elements.end());
  scope_->facts.insert(inner.facts.begin(), inner.facts.end());
}

bool Builder::attempt(const std::function<bool()>& build) {
  const std::unique_ptr<Scope> scope = new_scope();
  if (const Entered entered(*this, *scope); !build()) return false;
  adopt(*scope);
  return true;
}

std::array<Builder::BuiltArm, 2> Builder::open_arms(const Dim& condition) {
  std::array<BuiltArm, 2> arms{{{.scope = new_scope()}, {.scope = new_scope()}}};
  arms[0].scope->facts.insert(condition);
  arms[1].scope->facts.insert(negate(condition));
  return arms;
}

void Builder::extend(BuiltArm& arm, const Arm& build) {
  const Entered entered(*this, *arm.scope);
  try {
    arm.results = build();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::model) throw;
    arm.failure = error;
  }
}

Values Builder::branch(const Dim& condition, const Arm& if_true, const Arm& if_false) {
  return branch_or_clone(condition, if_true, if_false, [] { return false; }, nullptr).first;
}

std::pair<Values, bool> Builder::branch_or_clone(const Dim& condition, const Arm& if_true, const Arm& if_false,
                                                 const std::function<bool()>& may_clone, const Continuation& rest) {
  if (const Dim decided = decide(condition); decided.is_constant())
    return {decided != 0 ? if_true() : if_false(), false};

  auto [first, second] = open_arms(condition);
  extend(first, if_true);
  extend(second, if_false);

  const auto same_rank = [](Value a, Value b) { return !a.type().is_tensor() || a.type().ranks == b.type().ranks; };
  const bool clones = !first.failure && !second.failure && first.results.size() == second.results.size() &&
                      !std::ranges::equal(first.results, second.results, same_rank) && may_clone();
  if (clones)
    for (BuiltArm* arm : {&first, &second}) extend(*arm, [&] { return rest(arm->results); });
  return {finish_branch(condition, first, second), clones};
}

Values Builder::finish_branch(const Dim& condition, BuiltArm& first, BuiltArm& second) {
  if (first.failure && second.failure) throw Error(*first.failure);
  if (first.failure || second.failure) {
    const BuiltArm &failed = first.failure ? first : second, &kept = first.failure ? second : first;
    require(first.failure ? negate(condition) : condition,
            std::string("these inputs take a branch that cannot run: ") + failed.failure->what());
    adopt(*kept.scope);
    return kept.results;
  }
  if (first.results.size() != second.results.size())
    throw Error(ErrorCode::model, "one branch gives {} results and the other {}", first.results.size(),
                second.results.size());

  std::vector<Type> types(first.results.size());
  for (size_t i = 0; i < types.size(); ++i) types[i] = join(first.results[i].type(), second.results[i].type());
  Node& node = append({.op = Op::branch, .dims = {condition}, .regions = {first.scope->region, second.scope->region}});
  Values results = first.results;
  const auto merged = [&](Value if_true, Value if_false, const Type& type) {
    node.regions[0]->yields.push_back(if_true);
    node.regions[1]->yields.push_back(if_false);
    return module_.add_result(node, module_.instantiate(type));
  };
  for (size_t i = 0; i < results.size(); ++i) {
    if (first.results[i] == second.results[i]) continue;
    results[i] = merged(first.results[i], second.results[i], types[i]);
    const Value one = first.results[i].unrounded(), other = second.results[i].unrounded();
    if (one && other) set_unrounded_like(results[i], merged(one, other, join(one.type(), other.type())));
  }
  return results;
}

Values Builder::loop(const Dim& trips, const Values& initial, const LoopBody& body, std::vector<Type>* settled) {
  std::vector<Type> types;
  for (size_t i = 0; i < initial.size(); ++i) {
    Type& type = types.emplace_back(initial[i].type());
    if (!settled || settled->size() != initial.size() || (*settled)[i].ranks != type.ranks) continue;
    for (size_t axis = 0; axis < type.shape.size(); ++axis)
      if ((*settled)[i].shape[axis] == kVaries) type.shape[axis] = kVaries;
  }

  for (;;) {
    const std::unique_ptr<Scope> scope = new_scope();
    Region& region = *scope->region;
    const Dim counter = symbol_of(module_.add_parameter(region, Type::scalar(module_.dims.counter(trips))));
    Values carried;
    for (const Type& type : types) carried.push_back(module_.add_parameter(region, module_.instantiate(type)));
    Iteration iteration;
    {
      const Entered entered(*this, *scope);
      iteration = body(counter, carried);
    }
    if (iteration.carried.size() != initial.size())
      throw Error(ErrorCode::model, "the loop takes {} carried values, but its body gives {}", initial.size(),
                  iteration.carried.size());

    bool changed = false;
    for (size_t i = 0; i < types.size(); ++i) {
      const Type joined = join(types[i], iteration.carried[i].type());
      changed |= std::exchange(types[i], joined) != joined;
    }
    if (settled) *settled = types;
    if (changed) continue;

    const auto is_steady = [&](Value scan) {
      return std::ranges::all_of(scan.shape(), [&](const Dim& size) { return is_defined_outside(size, region); });
    };
    if (!std::ranges::all_of(iteration.scans, is_steady))
      return loop_with_changing_scans(trips, initial, body, iteration.scans);
    return finish_loop(trips, initial, types, region, iteration);
  }
}

Values Builder::finish_loop(const Dim& trips, const Values& initial, const std::vector<Type>& types, Region& region,
                            const Iteration& iteration) {
  region.yields = iteration.carried;
  region.yields.insert(region.yields.end(), iteration.scans.begin(), iteration.scans.end());
  region.proceed = iteration.proceed;
  Node& node = append({.op = Op::loop, .operands = initial, .dims = {trips}, .regions = {&region}});
  for (const Type& type : types) module_.add_result(node, module_.instantiate(type));

  // The count comes last among the results, but is made first, so that it is what defines its symbol.
  const Value count =
      has_early_exit(node) ? module_.add_result(node, Type::scalar(module_.dims.size_symbol())) : Value();
  if (count) node.results.pop_back();
  for (const Value scan : iteration.scans) {
    Dims shape = scan.shape();
    shape.insert(shape.begin(), count ? symbol_of(count) : max(trips, 0));
    module_.add_result(node, Type::tensor(scan.dtype(), std::move(shape)));
  }
  Values results = node.results;
  if (count) node.results.push_back(count);
  return results;
}

// A scan whose slices have sizes that are only found inside the loop is a carried value that grows.
Values Builder::loop_with_changing_scans(const Dim& trips, const Values& initial, const LoopBody& body,
                                         const Values& scans) {
  Values all = initial;
  for (const Value scan : scans) {
    Dims shape{0};
    for (const Dim& size : scan.shape()) shape.push_back(size.constant().value_or(0));
    all.push_back(map(shape, [&](const Dims&) { return constant_bits(scan.dtype(), 0); }));
  }
  return loop(trips, all, [&](const Dim& counter, const Values& carried) {
    Iteration iteration = body(counter, Values(carried.begin(), carried.begin() + std::ssize(initial)));
    for (size_t i = 0; i < scans.size(); ++i) {
      const Value earlier = carried[initial.size() + i], slice = iteration.scans[i];
      Dims shape = slice.shape();
      for (int64_t axis = 0; axis < slice.rank(); ++axis)
        require(either(equal(earlier.dim(0), 0), equal(earlier.dim(axis + 1), shape[axis])),
                "a scan output must keep its shape, but axis {} went from size {} to {}",
                {axis, earlier.dim(axis + 1), shape[axis]});
      shape.insert(shape.begin(), earlier.dim(0));
      const Value kept = reshape(earlier, shape);
      shape[0] = 1;
      iteration.carried.push_back(concat({kept, reshape(slice, shape)}, 0));
    }
    iteration.scans.clear();
    return iteration;
  });
}

}  // namespace pliant
