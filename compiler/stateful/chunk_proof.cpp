// Every value of the model's body is one of three kinds, by induction over its nodes:
//   steady    the same in every chunk;
//   stepwise  it has a time axis, along which it holds this chunk's part of the whole's value;
//   final     the whole's value, had the whole ended with this chunk.
#include "compiler/stateful/chunk_proof.h"

#include <algorithm>
#include <utility>

#include "compiler/stateful/timeline.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr std::string_view kMixesSteps = "mixes the steps of time, as convolution, pooling and attention over time do";
constexpr std::string_view kReshapesTime = "changes the number of steps or joins them, as convolution over time does";
constexpr std::string_view kUsesPosition =
    "uses the step's number or the length as a value, as sequence lengths, padding and position embeddings do";
constexpr std::string_view kLooksAhead = "gives each step something from the last step, which is still to come";

struct Stepwise {
  size_t axis = 0;
  Dim inner = 1;            // See Timeline::is_in_step.
  bool is_uniform = false;  // It only repeats a steady value along the axis, so any `inner` would do.
};

// What a node turned out to read.
struct Reads {
  bool steps = false;
  bool finals = false;
};

class ChunkProof {
 public:
  ChunkProof(Module& module, const Atom* length) : module_(module), time_(module.dims, length), length_(length->self) {}

  std::unordered_set<const Node*> run() && {
    const IrFunction& model = module_.functions.front();
    for (size_t i = 0; i < model.input_names.size(); ++i) {
      place_ = fmt::format("input {:?}", model.input_names[i]);
      const Value input = model.body->parameters[i];
      if (const auto axis = time_axis(input))
        stepwise_[input] = {.axis = *axis, .inner = *time_.rows_per_step(input.dim(*axis))};
      if (stepwise_.contains(input) && model.defaults.contains(i)) refuse("runs over time, but has a default");
    }
    // A check that fails this proof is mostly a symptom, and the node that it guards gives a better reason.
    for (const bool checks : {false, true})
      for (const Node* node : model.body->nodes)
        if ((node->op == Op::check) == checks) classify(*node);
    for (size_t i = 0; i < model.output_names.size(); ++i) {
      place_ = fmt::format("output {:?}", model.output_names[i]);
      const Value output = model.body->yields[i];
      if (const Stepwise* steps = find(output); steps && steps->inner != time_.rows_per_step(output.dim(steps->axis)))
        refuse("joins time to an axis before it, so its chunks cannot be put end to end");
    }
    return std::move(recurrences_);
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    throw Error(ErrorCode::unsupported,
                "the model cannot be stateful, for chunks of {} would not equal the whole:\n  {} {}", length_, place_,
                reason);
  }

  const Stepwise* find(Value value) const {
    const auto found = stepwise_.find(value);
    return found == stepwise_.end() ? nullptr : &found->second;
  }

  std::optional<size_t> time_axis(Value value) const {
    if (value.type().kind == Type::Kind::scalar) return std::nullopt;
    std::optional<size_t> found;
    for (size_t axis = 0; axis < value.type().shape.size(); ++axis) {
      const Dim& size = value.type().shape[axis];
      if (!time_.varies(size)) continue;
      if (found) refuse("relates each step to the others, as attention does");
      if (!time_.rows_per_step(size)) refuse(is_op(value, Op::pack) ? kMixesSteps : kReshapesTime);
      found = axis;
    }
    return found;
  }

  bool uses_final(const Node& node) const {
    bool found = false;
    for_each_use(module_, node, [&](Value value) { found |= finals_.contains(value); });
    return found;
  }

  void classify(const Node& node) {
    place_ = module_.sources[node.source];
    if (node.op == Op::loop && time_.varies(node.dims[0])) return classify_recurrence(node);
    const std::optional<size_t> axis = is_pure(node.op) ? time_axis(node.result()) : std::nullopt;
    if (!axis) {
      Reads reads;
      expect_one_step(node, time_.length() - 1, reads);
      if (reads.steps || reads.finals) finals_.insert(node.results.begin(), node.results.end());
      return;
    }
    if (uses_final(node)) refuse(kLooksAhead);
    const bool is_map = node.op == Op::map || node.op == Op::view;
    stepwise_[node.result()] = is_map                   ? through_map(node, *axis)
                               : node.op == Op::reshape ? through_reshape(node, *axis)
                                                        : through_rows(node, *axis);
  }

  void classify_recurrence(const Node& loop) {
    if (time_.simplified(loop.dims[0]) != time_.length()) refuse("does not take exactly one trip for each step");
    if (has_early_exit(loop)) refuse("may stop before the last step");
    for (size_t i = 0; i < carried_count(loop); ++i) {
      const Value first = loop.operands[i];
      if (!first.type().is_ranked_tensor() || loop.results[i].type() != first.type() || find(first))
        refuse("carries a value that is not a tensor of one shape throughout");
      if (finals_.contains(first)) refuse("starts from a state that depends on the steps, as a decoder does");
    }
    const Region& body = *loop.regions[0];
    Reads reads{.finals = uses_final(loop)};
    expect_one_step(body, symbol_of(body.parameters[0]), reads);
    if (reads.finals) refuse(kLooksAhead);
    for (size_t i = 0; i < loop.results.size(); ++i) {
      if (i < carried_count(loop)) {
        finals_.insert(loop.results[i]);
      } else {
        stepwise_[loop.results[i]] = {};
      }
    }
    recurrences_.insert(&loop);
  }

  // Of stepwise values these may read only `step`, and they may not know which one that is.
  void expect_one_step(const Region& region, const Dim& step, Reads& reads) {
    const std::string owner = place_;
    for (const Node* node : region.nodes) {
      place_ = module_.sources[node->source];
      expect_one_step(*node, step, reads);
    }
    place_ = owner;
    if (time_.varies(region.proceed)) refuse(kUsesPosition);
    for_each_definer(module_, region.proceed, [&](Value value) { reads.finals |= finals_.contains(value); });
    for (const Value value : region.yields) {
      if (find(value)) refuse("passes all the steps through a branch or a loop");
      reads.finals |= finals_.contains(value);
    }
  }

  void expect_one_step(const Node& node, const Dim& step, Reads& reads) {
    const auto varies = [&](const Dim& dim) { return time_.varies(dim); };
    if (node.op == Op::check) {
      if (varies(node.dims[0]) && !node.guards_overflow)
        refuse("makes a check that depends on the step's number or the length");
      return;
    }
    const bool is_map = node.op == Op::map || node.op == Op::view;
    if (!is_map && std::ranges::any_of(node.operands, [&](Value value) { return find(value); }))
      refuse("takes all the steps at once");
    if (std::ranges::any_of(node.dims, varies))
      refuse(node.op == Op::loop ? "loops over time inside a branch or another loop" : kUsesPosition);
    if (draws_random_numbers(node)) refuse("draws other numbers for each chunk");
    for (const Value result : node.results)
      if (time_axis(result)) refuse("works on all the steps inside a branch, a loop or a call");
    reads.finals |= uses_final(node);
    for (const Expr& body : node.body)
      expect_independent(body, [&](Value, const Stepwise& steps, const Dim& position) {
        expect_in_step(position, steps, step);
        reads.steps = true;
      });
    for (const Region* region : node.regions) expect_one_step(*region, step, reads);
  }

  void expect_in_step(const Dim& position, const Stepwise& steps, const Dim& step) const {
    if (time_.is_in_step(position, steps.inner, step)) return;
    if (time_.is_in_step(position, steps.inner, time_.length() - 1 - step) && !step.mentions(time_.length().as_atom()))
      refuse("runs backward in time, as reverse and bidirectional layers do");
    if (time_.is_in_step(position, steps.inner, time_.length() - 1)) refuse(kLooksAhead);
    refuse(time_.varies(position) ? kMixesSteps : "picks a step by its number, and only the last can be picked");
  }

  using LoadCheck = std::function<void(Value tensor, const Stepwise& steps, const Dim& position)>;

  // Time may occur in `body` only as the position of a load from a stepwise value, which `check` is to judge.
  void expect_independent(const Expr& body, const LoadCheck& check) const {
    std::vector<Expr> pending{body};
    std::unordered_set<const ExprNode*> seen;
    while (!pending.empty()) {
      const Expr part = pending.back();
      pending.pop_back();
      if (!seen.insert(part.get()).second) continue;
      if (time_.varies(part->dim)) refuse(is_reduction(part->operation) ? "reduces over time" : kUsesPosition);
      const Stepwise* steps = is_load(part) ? find(part->tensor) : nullptr;
      for (size_t i = 0; i < part->operands.size(); ++i) {
        const Expr& operand = part->operands[i];
        if (!steps || i != steps->axis) {
          pending.push_back(operand);
        } else if (!operand.dim()) {
          refuse("picks steps by numbers that come from data");
        } else if (!steps->is_uniform) {
          check(part->tensor, *steps, operand->dim);
        }
      }
    }
  }

  Stepwise through_map(const Node& map, size_t axis) {
    const Dim size = time_.simplified(map.result().dim(axis)), index = module_.dims.index(axis, size);
    const Dim rows = *time_.rows_per_step(size);
    Stepwise result{.axis = axis, .inner = rows, .is_uniform = true};
    expect_independent(map.body[0], [&](Value tensor, const Stepwise& steps, const Dim& position) {
      if (rows == 1) {
        expect_in_step(position, steps, index);
      } else if (time_.simplified(position) == index && time_.simplified(tensor.dim(steps.axis)) == size &&
                 (result.is_uniform || result.inner == steps.inner)) {
        result.inner = steps.inner;
      } else {
        refuse(kReshapesTime);
      }
      result.is_uniform = false;
    });
    return result;
  }

  // The number of elements from one step to the next stays the same.
  Stepwise through_reshape(const Node& reshape, size_t axis) const {
    const Value from = reshape.operands[0], to = reshape.result();
    const Stepwise* steps = find(from);
    if (!steps) refuse(kReshapesTime);
    const auto after = [&](Value value, size_t first) {
      return time_.simplified(product(std::span(value.shape()).subspan(first)));
    };
    const std::optional<Dim> inner = divide_exactly(steps->inner * after(from, steps->axis + 1), after(to, axis + 1));
    if (!inner || after(from, 0) != after(to, 0) || !divide_exactly(*time_.rows_per_step(to.dim(axis)), *inner))
      refuse("reshapes time into another axis");
    return {.axis = axis, .inner = *inner};
  }

  // How many leading axes of an operand reach the result unmixed.
  static int64_t free_axes(const Node& node, size_t operand) {
    const int64_t rank = node.result().rank();
    if (node.op == Op::concat) return rank;
    if (node.op == Op::pack) return rank - 3;
    if (node.op == Op::convolve) return operand == 0 ? 1 : 0;
    if (node.op == Op::attention) return 0;
    return operand == 1 ? rank - 2 : rank - 1;
  }

  // For concat, pack, matmul, convolve and attention.
  Stepwise through_rows(const Node& node, size_t axis) const {
    if (node.op == Op::concat && std::cmp_equal(axis, node.number)) refuse(kReshapesTime);
    std::optional<Dim> inner;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Stepwise* steps = find(node.operands[i]);
      if (!steps) continue;
      if (steps->axis != axis || std::cmp_greater_equal(axis, free_axes(node, i))) refuse(kMixesSteps);
      if (steps->is_uniform) continue;
      if (inner && inner != steps->inner) refuse(kMixesSteps);
      inner = steps->inner;
    }
    if (std::cmp_greater_equal(axis, free_axes(node, 0))) refuse(kMixesSteps);
    return {.axis = axis, .inner = inner.value_or(*time_.rows_per_step(node.result().dim(axis))), .is_uniform = !inner};
  }

  Module& module_;
  Timeline time_;
  Dim length_;
  std::string place_;  // What a refusal names.
  std::unordered_map<Value, Stepwise> stepwise_;
  std::unordered_set<Value> finals_;
  std::unordered_set<const Node*> recurrences_;
};

}  // namespace

std::unordered_set<const Node*> prove_chunks_equal_whole(Module& module, const Atom* length) {
  return ChunkProof(module, length).run();
}

}  // namespace pliant
