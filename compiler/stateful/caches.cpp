#include "compiler/stateful/caches.h"

#include <algorithm>
#include <utility>

#include "compiler/operators/basic.h"
#include "compiler/passes/append_in_place.h"
#include "compiler/passes/edit.h"
#include "compiler/stateful/model_ports.h"

namespace pliant {
namespace {

struct Cache {
  StatePair* pair;
  Value past;    // In a stream, only its shape means anything.
  Node* concat;  // Gives the output.
  Dim is_streaming;
  Value buffer;
  Value content;  // The part of `buffer` that is filled.
};

Node* appending_node(Module& module, const IrFunction& model, const StatePair& pair) {
  const Value past = model.body->parameters[pair.input], present = model.body->yields[pair.output];
  if (!is_op(present, Op::concat) || past.type().is_optional || past.dtype() == DType::string ||
      model.defaults.contains(pair.input))
    return nullptr;
  const Value first = present.node()->operands[0];
  const int64_t axis = present.node()->number;
  const bool continues = first == past || (is_op(first, Op::view) && first.node()->operands[0] == past &&
                                           is_prefix(module, *first.node(), axis));
  return continues && !past.dim(axis).is_constant() ? present.node() : nullptr;
}

Value prefix_of(Builder& b, Value buffer, const Dims& shape) {
  return b.map(shape, [&](const Dims& index) { return buffer[index]; });
}

// Without a buffer, the input serves as one. It is full, so it is copied before anything is appended.
void take_buffer(Builder& b, IrFunction& model, Cache& cache) {
  const int64_t axis = cache.concat->number;
  cache.pair->cache = {.axis = static_cast<uint32_t>(axis), .buffer = static_cast<uint32_t>(model.input_names.size())};
  Type type = cache.past.type().pattern();
  type.is_optional = true;
  const Value given = add_input(b.module(), model.input_names[cache.pair->input] + ".buffer", type);
  cache.is_streaming = b.present(given);
  const Value buffer =
      b.branch(cache.is_streaming, [&] { return Values{b.unwrap(given)}; }, [&] { return Values{cache.past}; })[0];
  for (int64_t i = 0; i < buffer.rank(); ++i)
    b.require(i == axis ? less_equal(cache.past.dim(i), buffer.dim(i)) : equal(cache.past.dim(i), buffer.dim(i)),
              "the buffer does not fit its cache");
  cache.buffer = buffer;
  cache.content = prefix_of(b, buffer, cache.past.shape());
}

void give_buffer(Builder& b, IrFunction& model, const Cache& cache) {
  const Value present = model.body->yields[cache.pair->output];
  const Value either =
      b.branch(cache.is_streaming, [&] { return Values{cache.buffer}; }, [&] { return Values{present}; })[0];
  model.body->yields[cache.pair->output] = either;
  cache.pair->cache->length = model.output_names.size();
  add_output(b.module(), model.output_names[cache.pair->output] + ".length",
             b.scalars(DType::i64, {}, {present.dim(cache.concat->number)}));
}

}  // namespace

void keep_caches_in_place(Module& module, std::span<StatePair> pairs) {
  IrFunction& model = module.functions.front();
  std::vector<Cache> caches;
  for (StatePair& pair : pairs)
    if (Node* concat = appending_node(module, model, pair);
        concat && std::ranges::count(pairs, pair.output, &StatePair::output) == 1)
      caches.push_back({.pair = &pair, .past = model.body->parameters[pair.input], .concat = concat});
  if (caches.empty() || find_call_of_model(module)) return;

  const std::vector<Node*> nodes = std::exchange(model.body->nodes, {});
  Builder before(module, *model.body);
  for (Cache& cache : caches) take_buffer(before, model, cache);
  model.body->nodes.insert(model.body->nodes.end(), nodes.begin(), nodes.end());

  edit_nodes(module, [&](Node& node, Builder& b, Replacements& replacements) {
    for (Cache& cache : caches) {
      if (&node == cache.content.node()) replacements.add(cache.past, cache.content);
      if (&node != cache.concat) continue;
      // A step that drops the end of the cache writes to a copy, so that the stream is as it was if the step fails.
      const int64_t axis = node.number;
      const auto copy = [&]() -> Values {
        const Dims spare = replaced(cache.past.shape(), axis, max(node.result().dim(axis) - cache.past.dim(axis), 0));
        return {b.concat({cache.content, fill(b, spare, constant_bits(cache.past.dtype(), 0))}, axis)};
      };
      cache.buffer = b.branch(
          equal(node.operands[0].dim(axis), cache.past.dim(axis)), [&] { return Values{cache.buffer}; }, copy)[0];
      cache.buffer = append_to_buffer(b, *model.body, cache.buffer, node);
      replacements.add(node.result(), prefix_of(b, cache.buffer, node.result().shape()));
    }
  });

  Builder after(module, *model.body);
  for (const Cache& cache : caches) give_buffer(after, model, cache);
}

}  // namespace pliant
