#include "compiler/stateful/expose_state.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/verify.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"
#include "compiler/stateful/chunk_graph.h"
#include "compiler/stateful/chunk_proof.h"
#include "compiler/stateful/model_ports.h"
#include "compiler/stateful/plain_indices.h"
#include "compiler/stateful/time_axis.h"

namespace pliant {
namespace {

using stateful::StreamPlan;
using stateful::StreamState;
using stateful::Timeline;

bool relates_steps_in_pairs(const Region& body, Timeline& time) {
  return std::ranges::any_of(body.nodes, [&](const Node* node) {
    return node->op == Op::matmul && time.varying_axes(node->result()).size() > 1;
  });
}

std::vector<int32_t> time_axes_of(const Values& ports, const StreamPlan& plan) {
  std::vector<int32_t> axes;
  for (const Value port : ports)
    axes.push_back(plan.timed.contains(port) ? static_cast<int32_t>(plan.timed.at(port).axis) : -1);
  return axes;
}

void resume_loops(Module& module, const StreamPlan& plan, StreamState& state) {
  Region& body = *module.functions.front().body;
  Builder b(module, body);
  for (Node* node : std::exchange(body.nodes, {})) {
    b.set_source(node->source);
    if (plan.steps.at(node).kind == stateful::Step::Kind::loop) state.resume(b, *node);
    body.nodes.push_back(node);
  }
}

// Names that the model does not have are left for state_pairs to report.
std::vector<StatePair> positions_of(std::span<const StateNames> named, const IrFunction& model) {
  std::vector<StatePair> pairs;
  for (const StateNames& names : named) {
    const size_t output = std::ranges::find(model.output_names, names.output) - model.output_names.begin();
    const size_t input = std::ranges::find(model.input_names, names.input) - model.input_names.begin();
    if (output < model.output_names.size() && input < model.input_names.size())
      pairs.push_back({.output = static_cast<uint32_t>(output), .input = static_cast<uint32_t>(input)});
  }
  return pairs;
}

void hold_inputs(Module& module, const StreamPlan& plan, StreamState& state) {
  if (plan.held_inputs.empty()) return;
  IrFunction& model = module.functions.front();
  const std::vector<Node*> nodes = std::exchange(model.body->nodes, {});
  Builder b(module, *model.body);
  std::vector<std::pair<Value, Value>> held;
  for (const uint32_t position : plan.held_inputs) {
    const Value input = model.body->parameters[position];
    held.emplace_back(input, state.hold(b, input, "the first value of " + model.input_names[position]));
  }
  model.body->nodes.insert(model.body->nodes.end(), nodes.begin(), nodes.end());
  edit_nodes(module, [&](Node& node, Builder&, Replacements& replacements) {
    for (const auto& [input, first] : held)
      if (&node == first.node()) replacements.add(input, first);
  });
}

}  // namespace

ExposedState expose_state(Module& module, std::span<const StateNames> named) {
  remove_dead_code(module);
  if (const Node* call = find_call_of_model(module))
    throw Error(ErrorCode::unsupported, "the model cannot be stateful: {} calls it", module.sources[call->source]);
  const Region& body = *module.functions.front().body;
  Timeline time(module, stateful::find_time(module));
  append_as_scan(module);
  if (relates_steps_in_pairs(body, time)) find_attention(module);
  remove_dead_code(module);
  spell_out_indices(module, time);
  remove_dead_code(module);

  const StreamPlan plan = prove_chunks_equal_whole(module, time, positions_of(named, module.functions.front()));
  Timing timing{time_axes_of(body.parameters, plan), time_axes_of(body.yields, plan), plan.delay};
  StreamState state(module);
  if (plan.is_stepwise) {
    resume_loops(module, plan, state);
  } else {
    timing.end = rewrite_for_chunks(module, time, plan, state);
    hold_inputs(module, plan, state);
  }
  timing.input_axes.resize(body.parameters.size(), -1);
  for (const auto& [input, axis] : state.whole_pasts) timing.input_axes[input] = axis;
  if (state.pairs.empty())
    throw Error(ErrorCode::unsupported, "the model cannot be stateful: it carries nothing through time");
  verify(module);
  return {std::move(state.pairs), std::move(state.parts), std::move(timing)};
}

}  // namespace pliant
