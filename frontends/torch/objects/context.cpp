#include "frontends/torch/objects/context.h"

#include <algorithm>

#include "compiler/ir/notes.h"
#include "compiler/operators/basic.h"
#include "frontends/torch/objects/write_back.h"

namespace pliant::torch_import {
namespace {

constexpr int64_t kMaxSteps = 4'000'000;
constexpr size_t kMaxViewSteps = 64;

std::span<const ViewStep> steps_of(const TensorRef& tensor) {
  return tensor.steps ? std::span(*tensor.steps) : std::span<const ViewStep>();
}

// The same step, for a tensor that has pairs for elements.
ViewStep over_pairs(ViewStep step) {
  if (step.source)
    step.source = [source = std::move(step.source)](const Dims& index) {
      return joined(source({index.begin(), index.end() - 1}), {index.back()});
    };
  step.shape.emplace_back(2);
  return step;
}

}  // namespace

void Context::move_to(const std::string& place) {
  const auto [entry, is_new] = sources_.try_emplace(place);
  if (is_new) entry->second = b.module().add_source(place);
  move_to(entry->second);
}

void Context::move_to(SourceId source) {
  place_ = source;
  b.set_source(source);
}

void Context::count_step() {
  if (++steps_ > kMaxSteps)
    throw Error(ErrorCode::limit, "compiling the model's code is past the limit of {} steps", kMaxSteps);
}

size_t Context::note_count() const { return b.module().notes ? b.module().notes->size() : 0; }

void Context::note(const std::string& name, const Object& result, const Objects& operands, size_t first_inner) {
  if (!b.module().notes) return;
  const auto value_of = [&](const Object& object) {
    const TensorRef* tensor = object.get_if<TensorRef>();
    return tensor && heap[tensor->storage].is<Storage>() ? read_any_rank(tensor->as_real()) : Value();
  };
  std::vector<SourceNotes::Named> used;
  for (const Object& operand : operands)
    if (const Value value = value_of(operand)) used.push_back({"", value});
  if (const Value value = value_of(result)) b.module().notes->add({name, value}, place_, used, first_inner);
}

bool Context::decide(const Dim& condition) const {
  const Dim decided = b.decide(condition);
  if (!decided.is_constant()) throw Undecided{condition};
  return decided != 0;
}

const Object& Context::resolved(const Object& object) const {
  static const Object kNone;
  const Maybe* maybe = object.get_if<Maybe>();
  if (!maybe) return object;  // NOLINT(bugprone-return-const-ref-from-parameter): callers point into their argument.
  return decide(maybe->present) ? *maybe->value : kNone;
}

TensorRef Context::tensor(Value elements, Layout layout) {
  const Address storage = heap.add(Storage{b.shortened(elements)});
  if (layout != Layout::dense()) layouts_[storage] = std::move(layout);
  return {.storage = storage, .dtype = elements.dtype()};
}

TensorRef Context::perhaps_copy(const TensorRef& original, Value elements, Layout layout) {
  TensorRef result = tensor(elements, std::move(layout));
  heap.may_share(result.storage, original.storage);
  return result;
}

TensorRef Context::copy_unless(const Dim& shares, const TensorRef& view, Layout layout) {
  const Dim decided = b.decide(shares);
  if (decided == 1) return view;
  TensorRef result = tensor(read(view), std::move(layout));
  if (decided != 0) heap.link({result.storage, view, decided});
  return result;
}

TensorRef Context::view(TensorRef base, ViewStep step) {
  if (base.is_complex) return view(base.as_real(), over_pairs(std::move(step))).as_complex();
  if (steps_of(base).size() >= kMaxViewSteps) base = perhaps_copy(base, read(base), layout(base));
  const Dims old_shape = shape(base);
  step.layout = step.source ? after_indexing(layout(base), old_shape, step.shape, step.source)
                            : after_reshape(layout(base), old_shape, step.shape);
  std::vector<ViewStep> steps(steps_of(base).begin(), steps_of(base).end());
  steps.push_back(std::move(step));
  return {base.storage, base.dtype, std::make_shared<const std::vector<ViewStep>>(std::move(steps))};
}

Layout Context::layout(const TensorRef& tensor) const {
  if (tensor.is_complex) return layout_without_pairs(layout(tensor.as_real()));
  if (tensor.steps) return tensor.steps->back().layout;
  const auto found = layouts_.find(tensor.storage);
  return found == layouts_.end() ? Layout::dense() : found->second;
}

Value Context::stored(const TensorRef& tensor) const {
  if (tensor.is_complex) throw Error(ErrorCode::unsupported, "a complex tensor is not supported here");
  return heap[tensor.storage].as<Storage>("a tensor").elements;
}

Value Context::ranked_storage(const TensorRef& tensor) {
  Value elements = stored(tensor);
  for (RankSet ranks = elements.type().ranks; !elements.type().is_ranked(); ranks &= ranks - 1) {
    const int rank = std::countr_zero(ranks);
    if (!std::has_single_bit(ranks) && !decide(equal(b.rank_of(elements), rank))) continue;
    elements = b.with_rank(elements, rank);
    heap.put(tensor.storage, Storage{elements});
  }
  return elements;
}

Value Context::apply(Value elements, std::span<const ViewStep> steps) {
  for (const ViewStep& step : steps)
    elements = step.source ? b.map(step.shape, [&](const Dims& index) { return elements[step.source(index)]; })
                           : b.reshape(elements, step.shape);
  return elements;
}

Value Context::read(const TensorRef& tensor) { return apply(ranked_storage(tensor), steps_of(tensor)); }
Value Context::read_any_rank(const TensorRef& tensor) { return tensor.steps ? read(tensor) : stored(tensor); }

Dims Context::shape(const TensorRef& tensor) {
  if (tensor.is_complex) {
    Dims sizes = shape(tensor.as_real());
    sizes.pop_back();
    return sizes;
  }
  return tensor.steps ? tensor.steps->back().shape : ranked_storage(tensor).shape();
}

// Works back from the view to the storage: each run of strided steps is one update, and a reshape is undone.
Value Context::with_assigned(Value storage, const TensorRef& view, Value elements) {
  for (std::span<const ViewStep> steps = steps_of(view); !steps.empty();) {
    size_t kept = steps.size() - 1;
    while (steps.back().source && kept > 0 && steps[kept - 1].source) --kept;
    const Value viewed = apply(storage, steps.first(kept));
    const auto assign = [&](const Dims& index, Value) {
      Dims target = index;
      for (size_t step = steps.size(); step > kept; --step) target = steps[step - 1].source(target);
      return Builder::Assignment{{target.begin(), target.end()}, elements[index]};
    };
    elements = steps.back().source ? b.update(viewed, elements.shape(), assign) : b.reshape(elements, viewed.shape());
    steps = steps.first(kept);
  }
  return elements;
}

// The write spreads along the links: up to the storage that all are made from, and down to the others.
void Context::write(const TensorRef& tensor, Value elements) {
  struct Reached {
    Address storage;
    Value elements;
    Dim condition;
  };
  std::vector<Reached> reached{{tensor.storage, with_assigned(ranked_storage(tensor), tensor, elements), 1}};
  std::unordered_set<Address> settled{tensor.storage};
  size_t root = 0;
  for (size_t next = 0; next < reached.size(); ++next)
    for (const Heap::Link& link : heap.links()) {
      const Reached from = reached[next];
      const bool goes_up = link.copy == from.storage;
      const Address other = goes_up ? link.view.storage : link.copy;
      if ((!goes_up && link.view.storage != from.storage) || !heap[other].is<Storage>()) continue;
      if (!settled.insert(other).second) continue;
      const Value old = ranked_storage({other, tensor.dtype});
      const auto shared = [&] {
        return Values{goes_up ? with_assigned(old, link.view, from.elements)
                              : apply(from.elements, steps_of(link.view))};
      };
      if (goes_up) root = reached.size();
      reached.push_back(
          {other, b.branch(link.shares, shared, [&] { return Values{old}; })[0], both(from.condition, link.shares)});
    }
  note_write(reached[root].storage, reached[root].condition);
  change_cell(*this, tensor.storage, Storage{reached[0].elements}, settled);
  for (const Reached& each : std::span(reached).subspan(1))
    if (!heap.is_frozen(each.storage)) heap.put(each.storage, Storage{each.elements});
}

// Refuses a write that would be lost. Whether one to an input is lost is known only once the results are.
void Context::note_write(Address storage, const Dim& condition) {
  if (const std::optional<Address> watcher = heap.watcher_of(storage)) {
    const bool is_sure = b.decide(condition) == 1 || heap[*watcher].is<Unusable>();
    return heap.put(*watcher, is_sure ? Object(Unusable{}) : Boolean{either(heap[*watcher].integer(), condition)});
  }
  const Dim is_lost = b.decide(both(condition, heap.borrowed(storage)));
  if (is_lost == 0) return;
  const std::string message = heap.is_frozen(storage) ? fmt::format("this changes {}", kOwnState)
                                                      : "this writes to a tensor that may be an input or the module's "
                                                        "own state, which a compiled model only reads; "
                                                        "clone() it before the write";
  if (is_lost == 1) throw Error(ErrorCode::unsupported, "{}", message);
  b.require(negate(is_lost), message);
}

Object Context::item(Value tensor) {
  b.require(equal(product(tensor.shape()), 1), "expected a tensor of one element, found one of {}",
            {product(tensor.shape())});
  const Value single = b.map({}, [&](const Dims&) { return tensor[Dims(tensor.rank(), 0)]; });
  if (is_float(single.dtype())) return real(single[{}]);
  if (single.dtype() == DType::boolean) return Boolean{b.element(single)};
  return Integer{b.element(single)};
}

Real Context::real(const Expr& value) {
  const Value computed = b.scalar(cast(value, DType::f64));
  const std::optional<Tensor> known = b.constant_value(computed);
  return known ? Real::of(known->elements<double>()[0]) : Real{computed[{}]};
}

Dim Context::truth(const Object& object) {
  if (const TensorRef* tensor = object.get_if<TensorRef>()) return truth(item(read(*tensor)));
  if (object.is<Real>()) return b.element(b.scalar(not_equal(object.number(), 0)));
  return object.is<Boolean>() ? object.integer() : not_equal(object.integer(), 0);
}

}  // namespace pliant::torch_import
