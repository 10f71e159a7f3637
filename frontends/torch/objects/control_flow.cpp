#include "frontends/torch/objects/control_flow.h"

#include <algorithm>
#include <utility>

#include "frontends/torch/objects/form.h"
#include "vm/program/message_holes.h"

namespace pliant::torch_import {
namespace {

constexpr int64_t kFewTrips = 16, kMostUnrolledTrips = 4096;
constexpr int64_t kHeaviestChoice = 64;  // A larger formula is passed through the branch.

using Forms = std::map<Address, Form>;

std::string spelled_out(const Text& message) {
  return fill_holes(message.text, message.values.size(), [&](size_t n) { return to_string(message.values[n]); });
}

Values flatten_cells(Context& context, const Forms& forms) {
  Values leaves;
  for (const auto& [address, form] : forms) flatten(context, form, context.heap[address], leaves);
  return leaves;
}

void rebuild_cells(Context& context, const Forms& forms, std::span<const Value> leaves) {
  for (const auto& [address, form] : forms) {
    context.heap.put(address, rebuild(context, form, leaves));
    if (form.kind == Form::Kind::columns && !form.fixed) hold_items(context, address, form);
  }
}

class Fork {
 public:
  Fork(Context& context, const Dim& condition)
      : context_(context),
        b_(context.b),
        heap_(context.heap),
        condition_(condition),
        source_(b_.source()),
        result_(heap_.add(Undefined{})),
        mark_(heap_.mark()),
        arms_(b_.open_arms(condition)) {}

  Object run(const Block& if_true, const Block& if_false, const LateResult& late_result) {
    build(0, if_true);
    build(1, if_false);
    if (late_result && !arms_[0].failure && !arms_[1].failure) {
      for (const int arm : {0, 1}) build(arm, [&] { return heap_.redo(outcomes_[arm].changes), late_result(arm); });
    }
    if (arms_[0].failure && arms_[1].failure) {
      context_.move_to(outcomes_[0].place);
      throw Raised(outcomes_[0].message);
    }
    if (arms_[0].failure || arms_[1].failure)
      keep_one(arms_[0].failure ? 1 : 0);
    else
      merge();
    context_.move_to(source_);
    return heap_[result_];
  }

 private:
  struct Outcome {
    Heap::Changes changes;
    Text message;        // Of a failure,
    SourceId place = 0;  // and where it was.
  };

  void build(int arm, const Block& block) {
    Outcome& outcome = outcomes_[arm];
    const Heap::Mark start = heap_.mark();
    b_.extend(arms_[arm], [&] {
      try {
        heap_.put(result_, block());
      } catch (const Raised& raised) {
        const bool is_whole = std::ranges::all_of(
            raised.message().values, [&](const Dim& value) { return b_.is_defined_outside(value, arms_[arm]); });
        outcome.message = is_whole ? raised.message() : Text{raised.what()};
        throw;
      } catch (const Error& error) {
        outcome.message = {error.what()};
        throw;
      }
      return Values{};
    });
    outcome.place = context_.place();
    outcome.changes = heap_.undo(start);
    // The second arm's writes make cells of the first unusable, which do not exist on its path.
    outcome.changes.erase(outcome.changes.lower_bound(mark_.cells), outcome.changes.end());
  }

  void keep_one(int kept) {
    const Outcome& failed = outcomes_[1 - kept];
    context_.move_to(failed.place);
    b_.require(kept == 0 ? condition_ : negate(condition_), failed.message.text, failed.message.values);
    b_.finish_branch(condition_, arms_[0], arms_[1]);
    heap_.redo(outcomes_[kept].changes);
  }

  std::optional<Object> choose(const Object& first, const Object& second) const {
    if (!first.is<Integer, Boolean>() || first.index() != second.index()) return std::nullopt;
    const Dim a = first.integer(), b = second.integer();
    if (!b_.is_defined_outside(a, arms_[0]) || !b_.is_defined_outside(b, arms_[1]) || !is_modest(a) || !is_modest(b) ||
        a.weight() + b.weight() + condition_.weight() > kHeaviestChoice)
      return std::nullopt;
    if (first.is<Integer>()) return Integer{select(condition_, a, b)};
    return Boolean{either(both(condition_, a), both(negate(condition_), b))};
  }

  void merge() {
    Forms forms;
    // A variable that only one arm defines is that arm's own.
    for (const int arm : {0, 1})
      for (const auto& [address, object] : outcomes_[arm].changes)
        if (!heap_[address].is<Unset>() || outcomes_[1 - arm].changes.contains(address)) forms[address];
    for (const int arm : {0, 1}) {
      heap_.redo(outcomes_[arm].changes);
      for (auto& [address, form] : forms) {
        Form own = describe(context_, heap_[address]);
        form = arm == 0 ? std::move(own) : join(form, own, std::bind_front(&Fork::choose, this));
      }
      heap_.undo(mark_);
    }
    context_.move_to(source_);
    for (const int arm : {0, 1}) {
      heap_.redo(outcomes_[arm].changes);
      b_.extend(arms_[arm], [&] { return flatten_cells(context_, forms); });
      heap_.undo(mark_);
    }
    rebuild_cells(context_, forms, b_.finish_branch(condition_, arms_[0], arms_[1]));
  }

  Context& context_;
  Builder& b_;
  Heap& heap_;
  Dim condition_;
  SourceId source_;
  Address result_;
  Heap::Mark mark_;
  std::array<Builder::BuiltArm, 2> arms_;
  std::array<Outcome, 2> outcomes_;
};

Dim goes_on(Context& context, const Loop& loop, int64_t trip) {
  const Dim has_room = loop.trips ? less(trip, *loop.trips) : 1;
  return context.b.decide(loop.condition && has_room != 0 ? both(has_room, loop.condition()) : has_room);
}

// Widens `forms` to cover what the body has done since `mark`, and says whether they did already.
bool is_covered(Context& context, const Heap::Mark& mark, Forms& forms) {
  Heap& heap = context.heap;
  const Heap::Changes changes = heap.undo(mark);
  for (const auto& [address, object] : changes)
    if (!heap[address].is<Unset>() && !forms.contains(address)) forms[address] = describe(context, heap[address]);
  heap.redo(changes);
  bool covers = true;
  for (auto& [address, form] : forms) {
    Form wider = join(form, describe(context, heap[address]));
    covers &= is_equivalent(form, wider, mark.cells);
    form = std::move(wider);
  }
  return covers;
}

// Whether the loop is known to end within `limit` trips, which are then built.
bool unroll(Context& context, const Loop& loop, int64_t limit) {
  for (int64_t trip = 0;; ++trip) {
    const Dim condition = goes_on(context, loop, trip);
    if (condition != 1 || trip == limit) return condition == 0;
    loop.body(trip);
  }
}

// Keeps what `build` does only if it gives true.
bool attempt(Context& context, const std::function<bool()>& build) {
  const Heap::Mark mark = context.heap.mark();
  const SourceId source = context.b.source();
  const int64_t allowance = context.unroll_allowance;
  bool is_kept = false;
  try {
    is_kept = context.b.attempt(build);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::model && error.code() != ErrorCode::unsupported) throw;
  }
  if (!is_kept) context.heap.undo(mark);
  context.unroll_allowance = allowance;
  context.move_to(source);
  return is_kept;
}

}  // namespace

Raised::Raised(const Text& message)
    : Error(ErrorCode::model, "{}", spelled_out(message)), message_(std::make_shared<const Text>(message)) {}

Object branch(Context& context, const Dim& condition, const Block& if_true, const Block& if_false,
              const LateResult& late_result) {
  const Dim decided = context.b.decide(condition);
  if (decided.is_constant()) return decided != 0 ? if_true() : if_false();
  return std::make_unique<Fork>(context, condition)->run(if_true, if_false, late_result);
}

Object deciding(Context& context, const Block& work) {
  Dim condition;
  try {
    return work();
  } catch (const Undecided& undecided) {
    condition = undecided.condition;
  }
  const Block again = [&] { return deciding(context, work); };
  return branch(context, condition, again, again);
}

void build_loop(Context& context, const Loop& loop, int64_t first) {
  struct Widened {};
  const SourceId source = context.b.source();
  Dim trips = loop.trips ? *loop.trips - first : kMaxElements;
  if (loop.condition) trips = select(context.b.decide(loop.condition()), trips, 0);
  const Heap::Mark mark = context.heap.mark();
  Forms forms;
  for (const Address cell : loop.changed) {
    const Form initial = describe(context, context.heap[cell]);
    forms[cell] = join(initial, generalized(initial));
  }
  const auto body = [&](const Dim& counter, const Values& carried) {
    context.heap.undo(mark);
    rebuild_cells(context, forms, carried);
    loop.body(counter + first);
    const Dim proceed = loop.condition ? loop.condition() : 1;
    context.move_to(source);
    if (!is_covered(context, mark, forms)) throw Widened{};
    return Builder::Iteration{.carried = flatten_cells(context, forms), .proceed = proceed};
  };
  for (;;) {
    try {
      const Values results = context.b.loop(trips, flatten_cells(context, forms), body);
      context.heap.undo(mark);
      return rebuild_cells(context, forms, results);
    } catch (const Widened&) {
      context.heap.undo(mark);
    }
  }
}

void run_loop(Context& context, const Loop& loop) {
  const int64_t few = std::min(kFewTrips, context.unroll_allowance);
  const int64_t trips = loop.trips ? loop.trips->constant().value_or(kMaxElements) : few;
  const auto unroll_few = [&] {
    context.unroll_allowance /= std::max<int64_t>(trips, 1);
    return unroll(context, loop, few);
  };
  if (trips <= few && attempt(context, unroll_few)) return;

  const auto as_loop = [&] { return build_loop(context, loop, 0), true; };
  const auto unroll_all = [&] { return unroll(context, loop, kMostUnrolledTrips); };
  // The first trip may change a type for good, as adding floats to an integer 0 does.
  const auto after_first_trip = [&] {
    context.b.require(goes_on(context, loop, 0),
                      "this loop changes the type of a value, and so must run at least once");
    loop.body(0);
    return build_loop(context, loop, 1), true;
  };
  if (attempt(context, as_loop) || attempt(context, unroll_all) || attempt(context, after_first_trip)) return;
  build_loop(context, loop, 0);  // For its error.
}

}  // namespace pliant::torch_import
