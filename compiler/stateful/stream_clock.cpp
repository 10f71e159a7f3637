#include "compiler/stateful/stream_clock.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/passes/passes.h"
#include "compiler/stateful/model_ports.h"

namespace pliant::stateful {
namespace {

// Decades of audio, and still far from any overflow of positions.
constexpr int64_t kLongestSignal = int64_t{1} << 46;

}  // namespace

StreamClock::StreamClock(Module& module, const Timeline& time)
    : module_(module),
      time_(time),
      body_(*module.functions.front().body),
      counter_(placeholder({0, kLongestSignal})),
      ending_(placeholder({0, 1})) {}

// The result of a `read` that has no operand yet, and is not among the body's nodes.
Value StreamClock::placeholder(Range range) {
  return module_.add_result(*module_.new_node({.op = Op::read, .parent = &body_}),
                            Type::scalar(module_.dims.symbol(range)));
}

Dim StreamClock::so_far(const Dim& formula) const {
  return substitute(formula, [&](const Atom& leaf) {
    return leaf.self == time_.length() || leaf.self == time_.input_size() ? inputs_after() : leaf.self;
  });
}

// A symbol of its own keeps the sizes that are made from a formula short enough to compare.
Dim StreamClock::in_register(Builder& b, const Dim& formula) {
  const auto is_plain = [](const Term& term) { return term.factors[0]->kind == AtomKind::symbol; };
  if (std::ranges::all_of(formula.terms(), is_plain)) return formula;
  const auto [entry, is_new] = registers_.try_emplace(formula);
  if (!is_new) return entry->second;
  const Value holder = b.scalars(DType::i64, {}, {max(formula, 0)});
  Node* read = module_.new_node({.op = Op::read, .operands = {holder}, .parent = &body_, .source = b.source()});
  const Type type = Type::scalar(module_.dims.symbol({0, std::max(formula.range().high, kMaxElements)}));
  return entry->second = symbol_of(module_.add_result(*body_.nodes.emplace_back(read), type));
}

StreamClock::Span StreamClock::span_of(Builder& b, const Frames& frames) {
  // Without their common factor, the frames of a value and the elements in them share one formula.
  int64_t factor = frames.settled.steps.common_factor();
  if (frames.flushes) {
    factor = std::gcd(factor, frames.length.constant_term());
    for (const Term& term : frames.length.terms()) factor = std::gcd(factor, term.coefficient);
  }
  const FrameCount settled = frames.settled.scaled(1, factor);
  const Dim start = settled.formula(symbol_of(counter_));
  Dim end = settled.formula(inputs_after());
  if (frames.flushes) end = select(ends(), so_far(*divide_exactly(frames.length, factor)), end);
  return {in_register(b, start) * factor, in_register(b, end - start) * factor};
}

bool StreamClock::is_used(Value symbol) const {
  bool found = false;
  for_each_node(body_, [&](const Node& node) {
    const auto note = [&](Value value) { found |= value == symbol; };
    for_each_use(module_, node, note);
    for (const Region* region : node.regions) for_each_definer(module_, region->proceed, note);
  });
  return found;
}

std::optional<uint32_t> StreamClock::add_ports(StreamState& state) {
  remove_dead_code(module_);
  const bool counts = is_used(counter_), has_end = is_used(ending_);
  const std::vector<Node*> nodes = std::exchange(body_.nodes, {});
  Builder b(module_, body_);
  const auto define = [&](Value symbol, Value holder) {
    symbol.node()->operands = {holder};
    body_.nodes.push_back(symbol.node());
  };
  if (counts)
    state.count_frames(b, [&](Value before) {
      const Dim given = b.element(before);
      b.require(both(less_equal(0, given), less_equal(given, kLongestSignal - time_.input_size())),
                "a signal may have up to 2^46 frames, but the state counts {} already", {given});
      define(counter_, before);
      return inputs_after();
    });
  std::optional<uint32_t> end;
  if (has_end) {
    end = module_.functions.front().input_names.size();
    define(ending_, add_input_that_is_zero(module_, "state.end", DType::boolean));
  }
  body_.nodes.insert(body_.nodes.end(), nodes.begin(), nodes.end());
  return end;
}

}  // namespace pliant::stateful
