#include "compiler/stateful/expose_state.h"

#include <utility>

#include "compiler/builder/builder.h"
#include "compiler/passes/passes.h"
#include "compiler/stateful/chunk_proof.h"
#include "compiler/stateful/model_ports.h"

namespace pliant {
namespace {

// The size of an input that the model's loops run over.
const Atom* find_length(const Module& module) {
  const Region& body = *module.functions.front().body;
  const Atom* length = nullptr;
  for_each_node(body, [&](const Node& node) {
    if (node.op != Op::loop || carried_count(node) == 0) return;
    for (const Atom* leaf : node.dims[0].leaves()) {
      const Value definer = module.definer(leaf);
      if (definer.node() || definer.region() != &body) continue;
      if (length && length != leaf)
        throw Error(ErrorCode::unsupported,
                    "the model cannot be stateful: {} loops over {}, but time is taken to be {}\n  if those are one "
                    "size, give the inputs shapes in which they have one name",
                    module.sources[node.source], node.dims[0], length->self);
      length = leaf;
    }
  });
  if (!length)
    throw Error(ErrorCode::unsupported,
                "the model cannot be stateful: it has no recurrent layer that runs over a size of its input\n  if the "
                "number of steps is declared as fixed, give the input a shape that leaves it free");
  return length;
}

// `given`, checked to have the shape of `first`, or `first` if it is empty.
Value given_or(Builder& b, Value given, Value first, const std::string& name) {
  const auto resume = [&] {
    const Value state = b.unwrap(given);
    for (int64_t axis = 0; axis < first.rank(); ++axis)
      b.require_equal(state.dim(axis), first.dim(axis),
                      fmt::format("the state {} has size {{}} on axis {}, but this input needs {{}}", name, axis));
    return Values{b.map(first.shape(), [&](const Dims& index) { return state[index]; })};
  };
  return b.branch(b.present(given), resume, [&] { return Values{first}; })[0];
}

void expose(Builder& b, Node& loop, std::vector<StatePair>& pairs) {
  const IrFunction& model = b.module().functions.front();
  b.set_source(loop.source);
  for (size_t i = 0; i < carried_count(loop); ++i) {
    const std::string name = fmt::format("state.{}", pairs.size());
    pairs.push_back({.output = static_cast<uint32_t>(model.output_names.size()),
                     .input = static_cast<uint32_t>(model.input_names.size())});
    Type type = loop.operands[i].type().pattern();
    type.is_optional = true;
    const Value given = add_input(b.module(), name, type);
    loop.operands[i] = given_or(b, given, loop.operands[i], name);
    add_output(b.module(), "next_" + name, loop.results[i]);
  }
}

}  // namespace

std::vector<StatePair> expose_state(Module& module) {
  remove_dead_code(module);
  const IrFunction& model = module.functions.front();
  if (const Node* call = find_call_of_model(module))
    throw Error(ErrorCode::unsupported, "the model cannot be stateful: {} calls it", module.sources[call->source]);
  const std::unordered_set<const Node*> recurrences = prove_chunks_equal_whole(module, find_length(module));

  std::vector<StatePair> pairs;
  Builder b(module, *model.body);
  for (Node* node : std::exchange(model.body->nodes, {})) {
    if (recurrences.contains(node)) expose(b, *node, pairs);
    model.body->nodes.push_back(node);
  }
  if (pairs.empty())
    throw Error(ErrorCode::unsupported, "the model cannot be stateful: it carries nothing through time");
  return pairs;
}

}  // namespace pliant
