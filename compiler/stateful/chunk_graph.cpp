// Each node stays what it was, with its index along time counted from the first frame that the call computes, and with
// the length so far in place of the whole's. Maps are built anew, and other nodes are changed in place.
#include "compiler/stateful/chunk_graph.h"

#include <algorithm>
#include <utility>

#include "compiler/operators/basic.h"
#include "compiler/passes/replacements.h"
#include "compiler/stateful/stream_clock.h"

namespace pliant::stateful {
namespace {

class ChunkGraph {
 public:
  ChunkGraph(Module& module, Timeline& time, const StreamPlan& plan, StreamState& state)
      : module_(module),
        time_(time),
        plan_(plan),
        state_(state),
        body_(*module.functions.front().body),
        clock_(module, time),
        b_(module, body_) {}

  std::optional<uint32_t> build() && {
    const std::vector<Node*> nodes = std::exchange(body_.nodes, {});
    for (const Timeline::LengthCheck& check : time_.length_checks()) add_length_check(check);
    b_.set_source(0);
    for (const auto& [condition, sizes] : time_.assumptions())
      add_closing_check(condition, "expected the paths that join to have equal lengths, found {} and {}", sizes);
    for (const Value input : body_.parameters)
      if (plan_.timed.contains(input)) chunks_[input] = input;
    for (Node* node : nodes) {
      b_.set_source(node->source);
      reader_ = node;
      moved_.clear();
      add(*node, plan_.steps.at(node));
    }
    reader_ = nullptr;
    b_.set_source(0);
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      if (!plan_.outputs[i]) continue;
      const Value output = body_.yields[i];
      const Span span = clock_.span_of(b_, *plan_.outputs[i]);
      const Value frames = frames_of(output, span, span.count * plan_.timed.at(output).inner);
      body_.yields[i] = frames;
    }
    return clock_.add_ports(state_);
  }

 private:
  using Span = StreamClock::Span;

  // Frames from `origin` on, along `axis`. A time axis that is joined with others is three axes here.
  struct Stretch {
    Value tensor;
    int64_t axis;
    Dim origin;
  };

  void add(Node& node, const Step& step) {
    const Span span = step.frames ? clock_.span_of(b_, *step.frames) : Span{};
    switch (step.kind) {
      case Step::Kind::untimed: return keep(node);
      case Step::Kind::closing_check:
        return add_closing_check(node.dims[0], node.text, {node.dims.begin() + 1, node.dims.end()});
      case Step::Kind::reduction: return add_reduction(node, step, span);
      case Step::Kind::map:
        if (step.frames) chunks_[node.result()] = map_over(node, span);
        return;
      case Step::Kind::rows: return add_rows(node, step, span);
      case Step::Kind::reshape: return add_reshape(node, span);
      case Step::Kind::convolve: return add_convolution(node, span);
      case Step::Kind::cumulative: return add_cumulative(node, step, span);
      case Step::Kind::attention: return add_attention(node, step, span);
      case Step::Kind::loop: return add_loop(node, step, span);
    }
  }

  // Formulas and expressions.

  Dim in_chunk(const Dim& dim) {
    return substitute(time_.simplified(dim), [&](const Atom& leaf) {
      const auto found = moved_.find(&leaf);
      return found != moved_.end()          ? found->second
             : leaf.self == time_.length()  ? clock_.inputs_after()
             : leaf.kind == AtomKind::index ? module_.dims.index(leaf.number, in_chunk(leaf.operands[0]))
                                            : leaf.self;
    });
  }

  // Lets `index` run over `span`.
  void move(const Dim& index, const Span& span) {
    moved_[index.as_atom()] = span.start + module_.dims.index(index.as_atom()->number, span.count);
  }

  using LoadChange = std::function<Expr(const Expr& load, Exprs index, const std::optional<Expr>& guard)>;

  Expr in_chunk(const Expr& body, const LoadChange& timed_load) {
    ExprRewrite changes;
    changes.leaf = [&](const Atom& leaf) { return in_chunk(leaf.self); };
    changes.part = [&](const Expr& part) -> std::optional<Expr> {
      if (part.dim()) return part->dim.is_constant() ? part : Expr(in_chunk(part->dim));
      if (!is_load(part) || !plan_.timed.contains(part->tensor) || part->tensor.node() == reader_) return std::nullopt;
      Exprs index;
      for (const Expr& position : index_of(part)) index.push_back(rewrite(position, changes));
      const bool is_guarded = part->operation == Operation::load_if;
      return timed_load(part, index,
                        is_guarded ? std::optional(rewrite(part->operands.back(), changes)) : std::nullopt);
    };
    return rewrite(body, changes);
  }

  // The stretches that it reads must have been made.
  Expr in_chunk(const Expr& body, bool counts_from_end = false) {
    return in_chunk(body, [&](const Expr& load, Exprs index, const std::optional<Expr>& guard) {
      const Timed& from = plan_.timed.at(load->tensor);
      const Stretch& stretch = stretch_of(load->tensor);
      const Place place = place_in(from, time_.simplified(load->operands[from.axis]->dim), time_);
      index[from.axis] = counts_from_end
                             ? in_chunk(place.frame - from.frames->length) + stretch.tensor.dim(stretch.axis)
                             : in_chunk(place.frame) - stretch.origin;
      if (from.is_joined())
        index = inserted(inserted(index, from.axis + 1, in_chunk(place.row)), from.axis, in_chunk(place.outer));
      return guard ? load_if(*guard, stretch.tensor, index) : stretch.tensor.at(index);
    });
  }

  // The shape of a timed value with `size` along its time axis.
  Dims shape_with(Value value, const Dim& size) {
    Dims shape = value.shape();
    for (Dim& other : shape) other = in_chunk(other);
    return replaced(shape, plan_.timed.at(value).axis, size);
  }

  // The frames of values.

  // What the current node may read of `value`: its new frames, after the older ones if it looks back.
  const Stretch& stretch_of(Value value) {
    const bool looks_back = plan_.looks_back.contains({reader_, value.id()});
    std::unordered_map<Value, Stretch>& made = looks_back ? with_past_ : without_past_;
    if (const auto found = made.find(value); found != made.end()) return found->second;

    const Timed& timed = plan_.timed.at(value);
    const Span span = clock_.span_of(b_, *timed.frames);
    Stretch stretch{chunks_.at(value), timed.axis, span.start};
    if (timed.is_joined()) {
      const Dims shape = replaced(stretch.tensor.shape(), timed.axis, span.count);
      stretch.tensor =
          b_.reshape(stretch.tensor, inserted(inserted(shape, timed.axis + 1, timed.inner), timed.axis, timed.outer));
      ++stretch.axis;
    }
    if (looks_back) {
      const Dims shape = stretch.tensor.shape();
      const Value distinct = without_repeats(stretch.tensor, stretch.axis);
      const Value longer =
          timed.keeps_all ? state_.with_whole_past(b_, distinct, stretch.axis, span.start, timed.frames->settled(0))
                          : state_.with_history(b_, distinct, stretch.axis, timed.history);
      stretch.tensor = broadcast_to(b_, longer, replaced(shape, stretch.axis, longer.dim(stretch.axis)));
      stretch.origin = timed.keeps_all ? 0 : span.start - timed.history;
    }
    return made.emplace(value, stretch).first->second;
  }

  // A view may repeat its operand along an axis, as the keys of grouped heads do.
  Value without_repeats(Value value, int64_t time_axis) {
    if (!is_op(value, Op::view)) return value;
    Dims shape = value.shape();
    for (int64_t axis = 0; axis < value.rank(); ++axis) {
      const Atom* index = module_.dims.index(axis, shape[axis]).as_atom();
      const auto moves = [&](const Expr& position) { return position->dim.mentions(index); };
      if (axis != time_axis && std::ranges::none_of(value.node()->body[0]->operands, moves)) shape[axis] = 1;
    }
    return b_.map(shape, [&](const Dims& i) { return value[i]; });
  }

  // Just these frames, with the value's own axes. They make an axis of `size`.
  Value frames_of(Value value, const Span& span, const Dim& size) {
    const Timed& timed = plan_.timed.at(value);
    if (timed.is_uniform) return map_over(*value.node(), {0, size});
    const Stretch& stretch = stretch_of(value);
    const Value chunk = chunks_.at(value);
    if (span.start == stretch.origin && span.count == stretch.tensor.dim(stretch.axis) && chunk.dim(timed.axis) == size)
      return chunk;
    const Value part = narrow_axis(b_, stretch.tensor, stretch.axis, span.start - stretch.origin, span.count);
    return b_.reshape(part, replaced(chunk.shape(), timed.axis, size));
  }

  // Makes the stretches that the node loads from, since nothing can be built from inside a body.
  void prepare_loads(const Node& node) {
    const auto prepare = [&](const Node& reader) {
      for (const Value operand : std::span(reader.operands).subspan(direct_operands(reader)))
        if (plan_.timed.contains(operand)) stretch_of(operand);
    };
    prepare(node);
    for (const Region* region : node.regions) for_each_node(*region, prepare);
  }

  // Nodes.

  void change_in_place(Node& node, bool counts_from_end) {
    for (Dim& dim : node.dims) dim = in_chunk(dim);
    for (Expr& body : node.body) body = in_chunk(body, counts_from_end);
    if (!node.body.empty()) rewrite_loads(node, [](const Expr&) { return std::nullopt; });
    const auto change_types = [&](const Values& values) {
      for (const Value value : values)
        if (value.type().is_tensor())
          for (Dim& size : value.data().type.shape) size = in_chunk(size);
    };
    change_types(node.results);
    for (Region* region : node.regions) {
      change_types(region->parameters);
      for (Node* inner : region->nodes) change_in_place(*inner, counts_from_end);
      region->proceed = in_chunk(region->proceed);
      std::erase_if(region->nodes, [](const Node* inner) { return always_passes(*inner); });
    }
  }

  static bool always_passes(const Node& node) { return node.op == Op::check && node.dims[0] == 1; }

  void keep(Node& node) {
    prepare_loads(node);
    change_in_place(node, true);
    if (!always_passes(node)) body_.nodes.push_back(&node);
  }

  // For a node that was changed in place, and whose timed results get `size` along time.
  void keep_timed(Node& node, const Dim& size) {
    for (const Value result : node.results) {
      if (!plan_.timed.contains(result)) continue;
      result.data().type.shape = shape_with(result, size);
      chunks_[result] = result;
    }
    refresh_operands(node);
    body_.nodes.push_back(&node);
  }

  void add_length_check(const Timeline::LengthCheck& check) {
    Dims dims;
    for (const Dim& dim : check.condition_and_values) dims.push_back(clock_.so_far(dim));
    b_.set_source(check.source);
    b_.require(either(dims[0], negate(clock_.ends())), check.message, removed(dims, 0));
  }

  // A condition that no longer signal can meet fails at once, since it may guard the end of a table.
  void add_closing_check(const Dim& condition, const std::string& message, Dims values) {
    std::vector<Timeline::Bound> ignored;
    const Dim in_the_end = time_.varies(condition) ? time_.open_ended(time_.simplified(condition), ignored) : 1;
    Dim applies = clock_.ends();
    if (!time_.varies(in_the_end))
      applies = in_the_end == 0 ? less_equal(1, clock_.inputs_after())
                                : either(applies, both(negate(in_the_end), less_equal(1, clock_.inputs_after())));
    for (Dim& value : values) value = in_chunk(value);
    b_.require(either(in_chunk(condition), negate(applies)), message, values);
  }

  Value map_over(const Node& map, const Span& span) {
    const Value result = map.result();
    const int64_t axis = plan_.timed.at(result).axis;
    prepare_loads(map);
    move(module_.dims.index(axis, time_.simplified(result.dim(axis))), span);
    Expr element = in_chunk(map.body[0]);
    return b_.map(shape_with(result, span.count), [&](const Dims&) { return element; });
  }

  void add_reduction(Node& node, const Step& step, const Span& span) {
    prepare_loads(node);
    move(step.index, span);
    const Operation operation = node.body[0]->operation;
    const Expr of_chunk = reduction(operation, module_.dims.index(step.index.as_atom()->number, span.count),
                                    in_chunk(node.body[0]->operands[0]));
    const bool is_sum = operation == Operation::reduce_sum, is_least = operation == Operation::reduce_min;
    const Dims shape = node.result().shape();
    const Expr first = is_sum     ? constant(of_chunk.type(), 0)
                       : is_least ? highest(of_chunk.type())
                                  : lowest(of_chunk.type());
    state_.carry(b_, shape, first, "the result so far of " + module_.sources[node.source], [&](Value before) {
      Dims index;
      for (const Dim& size : shape) index.push_back(module_.dims.index(std::ssize(index), size));
      node.body[0] = is_sum     ? before[index] + of_chunk
                     : is_least ? min(before[index], of_chunk)
                                : max(before[index], of_chunk);
      keep_timed(node, 0);
      return node.result();
    });
  }

  void add_rows(Node& node, const Step& step, const Span& span) {
    const Timed& timed = plan_.timed.at(node.result());
    const Dim size = timed.outer * span.count * timed.inner;
    std::unordered_map<Value, Value> aligned;
    for (const Value operand : node.operands)
      if (plan_.timed.contains(operand)) aligned[operand] = frames_of(operand, span, size);
    for (Value& operand : node.operands)
      if (aligned.contains(operand)) operand = aligned.at(operand);
    moved_.clear();
    if (step.index != 0) move(step.index, {0, size});
    for (Expr& body : node.body)
      body = in_chunk(body, [&](const Expr& load, const Exprs& index, const std::optional<Expr>& guard) {
        return guard ? load_if(*guard, aligned.at(load->tensor), index) : aligned.at(load->tensor).at(index);
      });
    for (Dim& dim : node.dims) {
      const std::optional<Dim> times =
          time_.varies(dim) ? divide_exactly(time_.simplified(dim), timed.size) : std::nullopt;
      ensure(times || !time_.varies(dim), "a count of rows is a multiple of the frames");
      dim = times ? *times * size : in_chunk(dim);
    }
    if (!node.body.empty()) rewrite_loads(node, [](const Expr&) { return std::nullopt; });
    keep_timed(node, size);
  }

  void add_reshape(const Node& node, const Span& span) {
    const Value operand = node.operands[0];
    const Timed &from = plan_.timed.at(operand), &to = plan_.timed.at(node.result());
    const Staircase &before = from.frames->settled.steps, &after = to.frames->settled.steps;
    const int64_t more = after.gain() * before.period(), fewer = before.gain() * after.period();
    const auto in_operand = [&](const Dim& count) {
      return more >= fewer ? floor_div(count, more / fewer) : count * (fewer / more);
    };
    const Span read{in_operand(span.start), in_operand(span.count)};
    const Value frames = frames_of(operand, read, from.outer * read.count * from.inner);
    chunks_[node.result()] = b_.reshape(frames, shape_with(node.result(), to.outer * span.count * to.inner));
  }

  // The history has the zeros before the signal, and the kernel adds those after it.
  void add_convolution(Node& node, const Span& span) {
    const Stretch& stretch = stretch_of(node.operands[0]);
    for (Dim& dim : node.dims) dim = in_chunk(dim);
    const int64_t along = stretch.axis - 2;
    const Sliding window = window_of(node)[along];
    const Dim size = stretch.tensor.dim(stretch.axis);
    const Dim skipped = min(span.start * window.stride - window.before - stretch.origin, size);
    node.operands[0] = narrow_axis(b_, stretch.tensor, stretch.axis, skipped, size - skipped);
    node.dims[(along + 1) * kDimsOfSliding - 1] = 0;
    keep_timed(node, span.count);
  }

  // The total so far goes before the chunk's terms.
  void add_cumulative(Node& node, const Step& step, const Span& span) {
    const Value result = node.result(), terms = frames_of(node.operands[0], span, span.count);
    const int64_t axis = plan_.timed.at(result).axis;
    const Operation operation = node.body[0]->operation;
    const Expr first = constant(result.dtype(), operation == Operation::mul ? 1 : 0);
    const auto is_load_of_result = [&](const Expr& term) { return is_load(term) && term->tensor == result; };
    const bool first_is_neutral = (operation == Operation::add || operation == Operation::mul) &&
                                  std::ranges::all_of(node.body[0]->operands, is_load_of_result);
    state_.carry(
        b_, shape_with(result, 1), first, "the total so far of " + module_.sources[node.source], [&](Value before) {
          node.operands[0] = b_.concat({before, terms}, axis);
          move(step.index, {0, span.count});
          for (Expr& body : node.body) body = in_chunk(body);
          if (!first_is_neutral)
            node.body[0] =
                select(Expr(span.start + in_chunk(step.index)) > 0, node.body[0], result.at(removed(node.body, 0)));
          for (Dim& extent : node.dims) extent = time_.varies(extent) ? span.count : in_chunk(extent);
          keep_timed(node, span.count + 1);
          return narrow_axis(b_, result, axis, span.count, 1);
        });
    chunks_[result] = narrow_axis(b_, result, axis, 1, span.count);
  }

  void add_attention(Node& node, const Step& step, const Span& span) {
    Values& x = node.operands;
    const int64_t rows = x[0].rank() - 2;
    const auto end_of = [&](Value value) { return clock_.span_of(b_, *plan_.timed.at(value).frames).end(); };
    const Dim last = min(span.end() + step.band.ahead, min(end_of(x[1]), end_of(x[2])));
    const Dim first = step.band.behind ? min(max(span.start - *step.band.behind, 0), last) : 0;
    const Span seen{first, max(last - first, 0)};
    const Dim key = module_.dims.index(rows + 1, plan_.timed.at(x[1]).size);
    prepare_loads(node);
    for (const size_t i : {0, 1, 2})
      x[i] = i == 0 ? frames_of(x[i], span, span.count) : frames_of(x[i], seen, seen.count);
    move(step.index, span);
    move(key, seen);
    node.body[0] = in_chunk(node.body[0]);
    keep_timed(node, span.count);
  }

  void add_loop(Node& loop, const Step& step, const Span& span) {
    prepare_loads(loop);
    Region& region = *loop.regions[0];
    const Value counter = module_.add_parameter(region, Type::scalar(module_.dims.counter(span.count)));
    region.parameters.pop_back();
    region.parameters[0] = counter;
    moved_[step.index.as_atom()] = span.start + symbol_of(counter);
    change_in_place(loop, false);
    loop.dims[0] = span.count;
    for (const Value scan : std::span(loop.results).subspan(carried_count(loop))) {
      scan.data().type.shape[0] = span.count;
      chunks_[scan] = scan;
    }
    state_.resume(b_, loop);
    body_.nodes.push_back(&loop);
  }

  Module& module_;
  Timeline& time_;
  const StreamPlan& plan_;
  StreamState& state_;
  Region& body_;
  StreamClock clock_;
  Builder b_;
  std::unordered_map<Value, Value> chunks_;  // The frames of each timed value that a call computes.
  std::unordered_map<Value, Stretch> with_past_, without_past_;
  const Node* reader_ = nullptr;                // The node of the body that is being rewritten.
  std::unordered_map<const Atom*, Dim> moved_;  // What its indices along time become.
};

}  // namespace

std::optional<uint32_t> rewrite_for_chunks(Module& module, Timeline& time, const StreamPlan& plan, StreamState& state) {
  return ChunkGraph(module, time, plan, state).build();
}

}  // namespace pliant::stateful
