// Every value of the model's body is one of four kinds, by induction over its nodes:
//   steady   the same in every chunk;
//   timed    it has a time axis, and each call computes the frames that its chunk settles;
//   final    it follows from the last frames, so it is the whole's value once the signal has ended;
//   closing  it follows from the length or from all frames, and only a check at the signal's end may use it, or the
//            output of a state pair that the user has named.
#include "compiler/stateful/chunk_proof.h"

#include <algorithm>
#include <array>

#include "compiler/operators/basic.h"
#include "compiler/stateful/frame_flow.h"

namespace pliant::stateful {
namespace {

using StepKind = Step::Kind;

constexpr int64_t kTapIndex = 1 << 20;  // A number that no index of a body has.

// The library kernels that treat each of their leading rows alone, and which of their scalars counts those.
constexpr std::array<std::pair<std::string_view, size_t>, 9> kRowKernels{{{"fourier_f32", 0},
                                                                          {"fourier_f64", 0},
                                                                          {"top_k", 1},
                                                                          {"determinant", 0},
                                                                          {"lu_factor", 0},
                                                                          {"cholesky_factor", 0},
                                                                          {"triangular_solve", 0},
                                                                          {"orthogonalize_rows", 0},
                                                                          {"qr_factor", 0}}};

class ChunkProof {
 public:
  ChunkProof(Module& module, Timeline& time) : module_(module), time_(time), flow_(time, plan_) {}

  StreamPlan run(std::span<const StatePair> named) && try {
    const IrFunction& model = module_.functions.front();
    for (size_t i = 0; i < model.input_names.size(); ++i) {
      place_ = fmt::format("input {:?}", model.input_names[i]);
      const Value input = model.body->parameters[i];
      if (const std::optional<int64_t> axis = time_axis(input)) add_input(input, *axis, model.defaults.contains(i));
    }
    for (const Node* node : model.body->nodes) {
      place_ = module_.sources[node->source];
      plan_.steps[node] = classify(*node);
    }
    for (size_t i = 0; i < model.output_names.size(); ++i) {
      place_ = fmt::format("output {:?}", model.output_names[i]);
      const Value output = model.body->yields[i];
      bool is_held = false;
      for (const StatePair& pair : named)
        if (pair.output == i && hold(pair.input, output)) is_held = true;
      plan_.outputs.push_back(is_held ? std::nullopt : frames_of_output(output));
    }
    flow_.find_flushes(*model.body);
    plan_.is_stepwise &= time_.assumptions().empty() && time_.length_checks().empty();
    return std::move(plan_);
  } catch (const Obstacle& obstacle) {
    throw Error(ErrorCode::unsupported,
                "the model cannot be stateful, for chunks of {} would not equal the whole:\n  {} {}",
                time_.input_size(), obstacle.source ? module_.sources[*obstacle.source] : place_, obstacle.reason);
  }

 private:
  const Timed* find(Value value) const {
    const auto found = plan_.timed.find(value);
    return found == plan_.timed.end() ? nullptr : &found->second;
  }

  std::optional<int64_t> time_axis(Value value) {
    const std::vector<size_t> axes = time_.varying_axes(value);
    if (axes.size() > 1) throw Obstacle{"relates each step to all the others, as attention without a causal mask does"};
    return axes.empty() ? std::nullopt : std::optional<int64_t>(axes[0]);
  }

  Dim size_of_axis(Value value, int64_t axis) { return time_.simplified(value.dim(axis)); }
  Dim index_along(Value value, int64_t axis) { return module_.dims.index(axis, size_of_axis(value, axis)); }
  Dim taps(const Dim& count) { return module_.dims.index(kTapIndex, count); }

  // The axis may hold a steady number of rows for each frame.
  Timed alone(Value value, int64_t axis) {
    const Dim size = size_of_axis(value, axis);
    const Dim rows = size.leaves().size() > 1 ? divide_exactly(size, time_.length()).value_or(1) : 1;
    const bool is_joined = rows != 1 && !time_.varies(rows);
    return {axis, size, 1, is_joined ? rows : 1, flow_.all_of(is_joined ? time_.length() : size)};
  }

  void add_input(Value input, int64_t axis, bool has_default) {
    if (has_default) throw Obstacle{"runs over time, but has a default"};
    const Timed& timed = plan_.timed[input] = alone(input, axis);
    if (!divide_exactly(timed.size, time_.length())) throw Obstacle{"has a length that is no multiple of the others'"};
  }

  // Such a pair does by hand what the added state does too, so the frames must not reach its input a second time.
  bool hold(uint32_t input, Value output) {
    const Value first = module_.functions.front().body->parameters[input];
    if ((!finals_.contains(output) && !closing_.contains(output)) || !first.type().is_ranked_tensor() || find(first))
      return false;
    plan_.held_inputs.insert(input);
    plan_.is_stepwise &= !closing_.contains(output);
    return true;
  }

  std::optional<Frames> frames_of_output(Value output) {
    if (const auto found = closing_.find(output); found != closing_.end()) throw Obstacle(found->second);
    if (!find(output)) return std::nullopt;
    Timed& timed = plan_.timed.at(output);
    if (!timed.frames) timed = alone(output, timed.axis), timed.is_uniform = true;
    if (timed.outer != 1) throw Obstacle{"joins time to an axis before it, so its chunks cannot be put end to end"};
    FrameReads reads(time_, plan_);
    if (!timed.is_uniform) reads.reads.push_back({output, time_.frame()});
    return flow_.settle(nullptr, timed.frames->length, reads);
  }

  // What a node uses, in its regions too, of the final and the closing values.
  struct Uses {
    bool finals = false;
    std::optional<Obstacle> closing;
  };
  Uses uses_of(const Node& node) {
    Uses uses;
    const auto note = [&](Value value) {
      uses.finals |= finals_.contains(value);
      if (const auto found = closing_.find(value); found != closing_.end()) uses.closing = found->second;
    };
    for_each_use(module_, node, note);
    for (const Region* region : node.regions) {
      for_each_node(*region, [&](const Node& inner) {
        for_each_use(module_, inner, note);
        for (const Region* deeper : inner.regions) {
          std::ranges::for_each(deeper->yields, note);
          for_each_definer(module_, deeper->proceed, note);
        }
      });
      std::ranges::for_each(region->yields, note);
      for_each_definer(module_, region->proceed, note);
    }
    return uses;
  }

  Step classify(const Node& node) {
    const Uses uses = uses_of(node);
    if (node.op == Op::check) {
      const bool closes = uses.closing || (time_.varies(node.dims[0]) && !node.guards_overflow);
      plan_.is_stepwise &= !closes;
      return {closes ? StepKind::closing_check : StepKind::untimed};
    }
    const bool is_recurrence = node.op == Op::loop && time_.varies(node.dims[0]);
    const bool may_have_frames = is_pure(node.op) || node.op == Op::update || node.op == Op::library;
    const std::optional<int64_t> axis = may_have_frames ? time_axis(node.result()) : std::nullopt;
    if (!is_recurrence && !axis) return without_frames(node, uses);
    if (uses.closing) throw Obstacle(*uses.closing);
    if (is_recurrence) return through_loop(node, uses);
    if (uses.finals) throw Obstacle{kLooksAhead};
    if (draws_random_numbers(node)) throw Obstacle{"draws other numbers for each chunk"};
    switch (node.op) {
      case Op::map:
      case Op::view: return through_map(node, *axis);
      case Op::reshape: return through_reshape(node, *axis);
      case Op::update: return through_update(node, *axis);
      case Op::attention: return through_attention(node, *axis);
      case Op::convolve: return *axis == 0 ? through_rows(node, 0, 0) : through_convolution(node, *axis);
      default: return through_rows(node, *axis, *axis);
    }
  }

  Step without_frames(const Node& node, const Uses& uses) {
    const auto close = [&](const Obstacle& obstacle) {
      for (const Value result : node.results) closing_[result] = obstacle;
    };
    // The formula behind such a symbol takes its place.
    if (node.op == Op::read && time_.simplified(symbol_of(node.result())) != symbol_of(node.result())) return {};
    if (node.op == Op::map && is_reduction_over_time(node.body[0])) {
      const Dim index = time_.simplified(node.body[0]->dim), length = index.as_atom()->operands[0];
      FrameReads reads(time_, plan_, index, length);
      reads.add(node.body[0]->operands[0]);
      close({"reduces over time", node.source});
      if (uses.closing || uses.finals) throw Obstacle{"reduces over time"};
      plan_.is_stepwise = false;
      return {StepKind::reduction, flow_.settle(&node, length, reads), index};
    }
    FrameReads reads(time_, plan_);
    reads.add(node);
    if (reads.uses_length || uses.closing) {
      const Obstacle obstacle = uses.closing.value_or(Obstacle{kUsesLength, node.source});
      if (!is_harmless_too_early(node)) throw Obstacle(obstacle);
      close(obstacle);
    }
    flow_.keep_last_frames(node, reads);
    if (uses.finals || !reads.last_frames.empty()) finals_.insert(node.results.begin(), node.results.end());
    return {};
  }

  bool is_reduction_over_time(const Expr& body) {
    return (body->operation == Operation::reduce_min || body->operation == Operation::reduce_max ||
            body->operation == Operation::reduce_sum) &&
           time_.varies(body->dim.as_atom()->operands[0]);
  }

  // Closing values are computed in every call, from what has come so far.
  bool is_harmless_too_early(const Node& node) {
    bool is_harmless = (is_pure(node.op) || node.op == Op::read) && !can_fail(node);
    const auto is_own_index = [](const Atom* leaf) { return leaf->kind == AtomKind::index; };
    for (const Expr& body : node.body)
      for_each_node(body, [&](const Expr& part) {
        if (!is_load(part) || closing_.contains(part->tensor)) return;
        for (const Expr& position : index_of(part))
          is_harmless &=
              !find(part->tensor) && position.dim() && std::ranges::all_of(position->dim.leaves(), is_own_index);
      });
    return is_harmless;
  }

  Step timed_step(const Node& node, int64_t axis, Step step) {
    plan_.timed[node.result()] = {axis, size_of_axis(node.result(), axis), 1, 1, step.frames};
    return step;
  }

  Step through_loop(const Node& loop, const Uses& uses) {
    if (has_early_exit(loop)) throw Obstacle{"may stop before the last step"};
    for (size_t i = 0; i < carried_count(loop); ++i) {
      const Value first = loop.operands[i];
      if (!first.type().is_ranked_tensor() || loop.results[i].type() != first.type() || find(first))
        throw Obstacle{"carries a value that is not a tensor of one shape throughout"};
      if (finals_.contains(first)) throw Obstacle{"starts from a state that depends on the steps, as a decoder does"};
    }
    const Dim counter = symbol_of(loop.regions[0]->parameters[0]), length = time_.simplified(max(loop.dims[0], 0));
    FrameReads reads(time_, plan_, counter, length);
    reads.add(*loop.regions[0]);
    if (uses.finals) throw Obstacle{kLooksAhead};
    const Frames frames = flow_.settle(&loop, length, reads);
    for (size_t i = 0; i < loop.results.size(); ++i) {
      if (i < carried_count(loop)) {
        finals_.insert(loop.results[i]);
      } else {
        plan_.timed[loop.results[i]] = {0, length, 1, 1, frames};
      }
    }
    return {StepKind::loop, frames, counter};
  }

  Step through_map(const Node& map, int64_t axis) {
    const Value result = map.result();
    const Dim size = size_of_axis(result, axis), index = index_along(result, axis);
    bool is_uniform = true, reads_joined_rows = false;
    for_each_node(map.body[0], [&](const Expr& part) {
      const Timed* from = is_load(part) ? find(part->tensor) : nullptr;
      is_uniform &= !from && !time_.varies(part->dim) && !time_.simplified(part->dim).mentions(index.as_atom()) &&
                    !(is_reduction(part->operation) && time_.varies(part->dim.as_atom()->operands[0]));
      reads_joined_rows |= from && from->is_joined() && from->size == size;
    });
    if (reads_joined_rows && (!time_.grows(size) || is_in_step(map, index))) return through_rows(map, axis, -1, index);
    if (is_uniform && !time_.grows(size)) {
      plan_.timed[result] = {.axis = axis, .size = size, .is_uniform = true};
      return {StepKind::map};
    }
    FrameReads reads(time_, plan_, index, size);
    reads.add(map.body[0]);
    const bool only_moves_frames = is_load(map.body[0]) && find(map.body[0]->tensor);
    const bool was_stepwise = plan_.is_stepwise;
    const Step step = timed_step(map, axis, {StepKind::map, flow_.settle(&map, size, reads, only_moves_frames), index});
    if (is_uniform) plan_.timed[result].is_uniform = true, plan_.is_stepwise = was_stepwise;
    return step;
  }

  // Whether the body has `index` as the position of each timed value that it loads or assigns to, and nowhere else.
  bool is_in_step(const Node& node, const Dim& index) {
    const auto axis_of = [&](Value tensor) {
      return find(tensor)                                       ? find(tensor)->axis
             : tensor == node.result() && node.op == Op::update ? *time_axis(tensor)
                                                                : -1;
    };
    const auto is_index = [&](const Expr& position) {
      return position.dim() && time_.simplified(position->dim) == index;
    };
    bool holds = true;
    ExprRewrite without_positions;
    without_positions.part = [&](const Expr& part) -> std::optional<Expr> {
      const Dim own = time_.simplified(part->dim);
      holds &= !time_.varies(own) && !own.mentions(index.as_atom()) &&
               !(is_reduction(part->operation) && time_.varies(part->dim.as_atom()->operands[0]));
      const int64_t axis = is_load(part) ? axis_of(part->tensor) : -1;
      if (axis < 0) return std::nullopt;
      holds &= is_index(part->operands[axis]);
      for (const Expr& other : removed(part->operands, axis)) rewrite(other, without_positions);
      return part;
    };
    for (int64_t i = 0; i < std::ssize(node.body); ++i) {
      if (i > 0 && i == axis_of(node.result()) + 1) {
        holds &= is_index(node.body[i]);
      } else {
        rewrite(node.body[i], without_positions);
      }
    }
    return holds;
  }

  // Whether the time axis of a direct operand reaches the result unmixed.
  bool is_free_axis(const Node& node, size_t operand, int64_t axis) {
    const int64_t rank = node.result().rank();
    switch (node.op) {
      case Op::concat: return axis != node.number;
      case Op::pack: return axis < rank - 3;
      case Op::matmul: return axis < (operand == 1 ? rank - 2 : rank - 1);
      case Op::convolve: return operand == 0;
      case Op::library: return has_independent_rows(node, axis);
      default: return true;
    }
  }

  bool has_independent_rows(const Node& node, int64_t axis) {
    const auto* kernel = std::ranges::find(kRowKernels, node.text, &decltype(kRowKernels)::value_type::first);
    if (kernel == kRowKernels.end() || !std::ranges::all_of(node.operands, [&](Value x) { return find(x); }))
      return false;
    const auto varies = [&](const Dim& dim) { return time_.varies(dim); };
    return std::ranges::none_of(removed(node.dims, static_cast<int64_t>(kernel->second)), varies) &&
           std::ranges::all_of(node.results, [&](Value x) { return time_axis(x) == axis; });
  }

  // `operand_axis` is where the direct operands have time, and `index` runs along it in the body.
  Step through_rows(const Node& node, int64_t axis, int64_t operand_axis, const Dim& index = 0) {
    const Dim size = size_of_axis(node.result(), axis);
    const std::string_view reason = node.op == Op::library ? "takes all the steps at once"
                                    : node.op == Op::pack
                                        ? "multiplies by all the steps at once, as attention without a causal mask does"
                                        : kMixesSteps;
    if (!is_free_axis(node, 0, operand_axis) || (!node.body.empty() && !is_in_step(node, index)))
      throw Obstacle{reason};
    std::optional<Timed> like;
    FrameReads reads(time_, plan_);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Timed* from = find(node.operands[i]);
      if (!from) continue;
      if (i < direct_operands(node) && (from->axis != operand_axis || !is_free_axis(node, i, operand_axis)))
        throw Obstacle{reason};
      if (from->is_uniform) continue;
      if (from->size != size || (like && (like->outer != from->outer || like->inner != from->inner)))
        throw Obstacle{reason};
      like = *from;
      reads.reads.push_back({node.operands[i], time_.frame()});
    }
    if (!like) like = alone(node.result(), axis);
    const Frames frames = flow_.settle(&node, like->frames->length, reads);
    for (const Value result : node.results) plan_.timed[result] = {axis, size, like->outer, like->inner, frames};
    return {StepKind::rows, frames, index};
  }

  // The elements keep their order, so what comes before time stays before it. Frames are split or joined by a fixed
  // number, and a steady size that is no number stays as `inner`.
  Step through_reshape(const Node& reshape, int64_t axis) {
    constexpr std::string_view kReason = "reshapes time into another axis";
    const Value from = reshape.operands[0], to = reshape.result();
    const Timed* timed = find(from);
    if (!timed || !timed->frames) throw Obstacle{kReason};
    const auto elements = [&](Value value, int64_t first, int64_t end) {
      return time_.simplified(product(part_of(value.shape(), first, end)));
    };
    const Dim size = size_of_axis(to, axis), frame = timed->inner * elements(from, timed->axis + 1, from.rank());
    const Dim row = elements(to, axis + 1, to.rank());
    const std::optional<Dim> outer =
        divide_exactly(elements(from, 0, timed->axis) * timed->outer, elements(to, 0, axis));
    const std::optional<Dim> inner = divide_exactly(frame, row), joined = divide_exactly(row, frame);
    if (!outer || (!inner && !(joined && joined->is_constant()))) throw Obstacle{kReason};

    Frames frames = *timed->frames;
    if (inner) {
      const int64_t pieces = inner->constant().value_or(1);
      if (size != *outer * frames.length * *inner || pieces < 1) throw Obstacle{kReason};
      frames = {frames.length * pieces, frames.settled.scaled(pieces)};
      flow_.follow(&reshape, from);
    } else {
      const std::optional<Dim> length = divide_exactly(size, *outer);
      if (!length) throw Obstacle{kReason};
      FrameReads reads(time_, plan_);
      reads.reads.push_back({from, time_.frame() * *joined + taps(*joined)});
      frames = flow_.settle(&reshape, *length, reads);
    }
    plan_.timed[to] = {axis, size, *outer, inner && !inner->is_constant() ? *inner : 1, frames};
    return {StepKind::reshape, frames};
  }

  Step through_convolution(const Node& node, int64_t axis) {
    const Timed* from = find(node.operands[0]);
    if (!from || !from->frames || from->axis != axis + 1 || from->is_joined() || axis + 2 >= node.result().rank() ||
        std::ranges::count_if(node.operands, [&](Value x) { return find(x); }) > 1)
      throw Obstacle{kMixesSteps};
    if (std::ranges::any_of(node.dims, [&](const Dim& dim) { return time_.varies(dim); }))
      throw Obstacle{kPadsByLength};
    const Sliding along = window_of(node)[axis - 1];
    FrameReads reads(time_, plan_);
    reads.reads.push_back({node.operands[0], time_.simplified(time_.frame() * along.stride - along.before +
                                                              taps(along.taps) * along.dilation)});
    return timed_step(node, axis, {StepKind::convolve, flow_.settle(&node, size_of_axis(node.result(), axis), reads)});
  }

  // Whether `body` loads nothing but `terms`, and has neither `index` nor the length as a value.
  bool depends_only_on(const Expr& body, const Exprs& terms, const Dim& index) {
    bool holds = true;
    rewrite(body, {.part = [&](const Expr& part) -> std::optional<Expr> {
              if (std::ranges::count(terms, part) > 0) return part;
              holds &=
                  !is_load(part) && !time_.varies(part->dim) && !time_.simplified(part->dim).mentions(index.as_atom());
              return std::nullopt;
            }});
    return holds;
  }

  Step through_update(const Node& update, int64_t axis) {
    const Value result = update.result();
    const auto extent = std::ranges::find_if(update.dims, [&](const Dim& dim) { return time_.varies(dim); });
    if (extent == update.dims.end() || !find(update.operands[0])) throw Obstacle{"assigns to some of the steps"};
    const Dim index = module_.dims.index(extent - update.dims.begin(), time_.simplified(*extent));
    if (time_.simplified(*extent) == size_of_axis(result, axis)) return through_rows(update, axis, axis, index);

    // Each element is to take in the one before it.
    const Exprs target(update.body.begin() + 1, update.body.end());

    const Dim position = target[axis].dim().value_or(0);
    const Exprs terms{result.at(replaced(target, axis, position - 1)), result.at(target)};
    const Timed& from = *find(update.operands[0]);
    if (time_.varies(position)) throw Obstacle{"runs backward in time, as reverse and bidirectional layers do"};
    if (!depends_only_on(update.body[0], terms, index) || time_.simplified(position) != index + 1 || from.is_joined() ||
        !from.frames || time_.simplified(*extent) != time_.simplified(max(result.dim(axis) - 1, 0)))
      throw Obstacle{"assigns to some of the steps"};
    FrameReads reads(time_, plan_);
    reads.reads.push_back({update.operands[0], time_.frame()});
    plan_.is_stepwise = false;
    return timed_step(update, axis, {StepKind::cumulative, flow_.settle(&update, from.size, reads), index});
  }

  Step through_attention(const Node& node, int64_t axis) {
    const Value queries = node.operands[0], keys = node.operands[1], values = node.operands[2];
    const int64_t rows = queries.rank() - 2, query_axis = node.dims[0].constant_term();
    if (axis != query_axis) {
      const int64_t batch_axis = axis > query_axis ? axis - 1 : axis;
      if (batch_axis >= rows) throw Obstacle{kMixesSteps};
      return through_rows(node, axis, batch_axis, index_along(queries, batch_axis));
    }
    const Dim index = index_along(queries, rows);
    if (!find(keys) && is_in_step(node, index)) return through_rows(node, axis, rows, index);
    const std::optional<Band> band = band_of(module_, node);
    if (!band) throw Obstacle{"relates each step to all the others, as attention without a causal mask does"};

    const Dim length = size_of_axis(queries, rows);
    const Dim seen = band->behind ? time_.frame() - *band->behind + taps(*band->behind + band->ahead + 1)
                                  : time_.frame() + band->ahead;
    FrameReads reads(time_, plan_, index, length);
    reads.set_key(module_.dims.index(rows + 1, size_of_axis(keys, rows)), seen, !band->behind);
    reads.add(node.body[0]);
    reads.reads.push_back({queries, time_.frame()});
    for (const Value past : {keys, values})
      reads.reads.push_back({.tensor = past, .position = seen, .keeps_all = !band->behind});
    for (const Value operand : {queries, keys, values})
      if (const Timed* from = find(operand); !from || !from->frames || from->axis != rows || from->is_joined())
        throw Obstacle{kMixesSteps};
    plan_.is_stepwise = false;
    return timed_step(node, axis, {StepKind::attention, flow_.settle(&node, length, reads), index, *band});
  }

  Module& module_;
  Timeline& time_;
  StreamPlan plan_;
  FrameFlow flow_;
  std::string place_;  // What a refusal names.
  std::unordered_set<Value> finals_;
  std::unordered_map<Value, Obstacle> closing_;  // With what stands in the way of any other use.
};

}  // namespace

StreamPlan prove_chunks_equal_whole(Module& module, Timeline& time, std::span<const StatePair> named) {
  return ChunkProof(module, time).run(named);
}

}  // namespace pliant::stateful
