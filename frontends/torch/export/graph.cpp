#include "frontends/torch/export/graph.h"

#include <algorithm>

#include "compiler/operators/basic.h"
#include "frontends/torch/aten/autocast.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/export/targets.h"
#include "frontends/torch/objects/control_flow.h"
#include "frontends/torch/objects/lists.h"

namespace pliant::torch_import {
namespace {

Objects joined(Objects first, const Objects& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A node that has graphs among its arguments.
struct HigherOrder {
  Context& context;
  const GraphNode& node;
  Objects values;

  const Object& value(size_t position) const {
    if (position >= values.size()) throw Error(ErrorCode::model, "expected more than {} arguments", values.size());
    return values[position];
  }
  Objects list(size_t position) const { return items_of(context, value(position)); }
  Objects run(size_t position, const Objects& inputs) const {
    if (position >= values.size() || !node.positional[position].graph)
      throw Error(ErrorCode::model, "expected argument {} to be a graph", position);
    return build_graph(context, *node.positional[position].graph, inputs);
  }
  Dim truth(const Object& condition) const { return call_operator(context, "Bool", {{condition}}).integer(); }
};

Object cond(const HigherOrder& call) {
  return branch(
      call.context, call.truth(call.value(0)), [&] { return Tuple(call.run(1, call.list(3))); },
      [&] { return Tuple(call.run(2, call.list(3))); });
}

Object while_loop(const HigherOrder& call) {
  Heap& heap = call.context.heap;
  const Address carried = heap.add(Tuple(call.list(2)));
  const auto run = [&](size_t graph) {
    return Tuple(call.run(graph, joined(items_of(call.context, heap[carried]), call.list(3))));
  };
  run_loop(call.context, {.condition = [&] { return call.truth(item_at(call.context, run(0), 0)); },
                          .body = [&](const Dim&) { heap.put(carried, run(1)); }});
  return heap[carried];
}

Object scan_with(const HigherOrder& call, const Objects& initial, const Objects& scanned, const Objects& extra) {
  Context& context = call.context;
  const auto read = [&](const Objects& tensors) {
    Values all;
    for (const Object& tensor : tensors)
      all.push_back(context.read_any_rank(tensor.as<TensorRef>("a tensor").as_real()));
    return all;
  };
  const auto wrap = [&](const Values& all, const Objects& models) {
    Objects tensors;
    for (size_t i = 0; i < all.size(); ++i) {
      const TensorRef tensor = context.tensor(all[i]);
      tensors.emplace_back(models[i].as<TensorRef>("a tensor").is_complex ? tensor.as_complex() : tensor);
    }
    return tensors;
  };
  const Values sequences = read(scanned);
  if (sequences.empty()) throw Error(ErrorCode::model, "expected at least one tensor to scan");
  for (const Value sequence : sequences)
    context.b.require_equal(sequences[0].dim(0), sequence.dim(0), "expected {} steps to scan, found {}");
  const Heap::Mark mark = context.heap.mark();
  Objects yielded;
  const Values results =
      context.b.loop(sequences[0].dim(0), read(initial), [&](const Dim& step, const Values& carried) {
        Values inputs = carried;
        for (const Value sequence : sequences) inputs.push_back(pick(context.b, sequence, 0, step));
        yielded = call.run(0, joined(wrap(inputs, joined(initial, scanned)), extra));
        const Values outputs = read(yielded);
        if (outputs.size() < carried.size())
          throw Error(ErrorCode::model, "expected at least {} results", carried.size());
        context.heap.undo(mark);
        const auto first_scan = outputs.begin() + std::ssize(carried);
        return Builder::Iteration{{outputs.begin(), first_scan}, {first_scan, outputs.end()}};
      });
  return Tuple(wrap(results, yielded));
}

Object scan(const HigherOrder& call) { return scan_with(call, call.list(1), call.list(2), call.list(3)); }
Object map(const HigherOrder& call) { return scan_with(call, {}, call.list(1), call.list(2)); }

// The graph at `position`, on the arguments after it.
Object inlined(const HigherOrder& call, size_t position) {
  call.value(position);
  return Tuple(call.run(position, {call.values.begin() + static_cast<ptrdiff_t>(position) + 1, call.values.end()}));
}

Object with_autocast(const HigherOrder& call) {
  const AutocastRegion region(call.context, call.value(0), call.value(1), call.value(2));
  return inlined(call, 4);
}

using Translation = Object (*)(const HigherOrder&);

Translation higher_order(std::string_view name) {
  constexpr std::pair<std::string_view, Translation> kAll[] = {
      {"cond", cond},
      {"while_loop", while_loop},
      {"scan", scan},
      {"map_impl", map},
      {"wrap_with_set_grad_enabled", [](const HigherOrder& call) { return inlined(call, 1); }},
      {"wrap_with_autocast", with_autocast},
  };
  for (const auto& [known, translate] : kAll)
    if (name.starts_with(kHigherOrder) && name.substr(kHigherOrder.size()) == known) return translate;
  return nullptr;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(Context& context) : context_(context) {}

  Objects build(const Graph& graph, const Objects& inputs) {
    bind_all(graph.inputs, Tuple(inputs));
    for (const GraphNode& node : graph.nodes) add(node);
    return values_of(graph.outputs);
  }

 private:
  void add(const GraphNode& node) {
    const std::string name = operator_for(node.target);
    Arguments arguments{values_of(node.positional)};
    for (const auto& [keyword, argument] : node.keywords) arguments.keywords.emplace_back(keyword, value_of(argument));
    Object result;
    if (const Translation translate = higher_order(name)) {
      context_.move_to(describe_place(name.substr(kHigherOrder.size()), node.user_line));
      result = translate({context_, node, arguments.positional});
    } else {
      result = call_operator_at(context_, name, arguments, node.user_line);
    }
    if (node.outputs.size() == 1 && (node.outputs[0].kind == Argument::Kind::list || !result.is<Tuple>()))
      return bind(node.outputs[0], result);
    if (!node.outputs.empty()) bind_all(node.outputs, result);
  }

  void bind(const Argument& target, const Object& value) {
    if (target.kind == Argument::Kind::named) named_[target.name] = value;
    if (target.kind == Argument::Kind::list) bind_all(target.items, value);
  }

  void bind_all(const std::vector<Argument>& targets, const Object& list) {
    const Objects values = unpack(context_, list, targets.size());
    for (size_t i = 0; i < targets.size(); ++i) bind(targets[i], values[i]);
  }

  Object value_of(const Argument& argument) const {
    if (argument.kind == Argument::Kind::list) return Tuple(values_of(argument.items));
    if (argument.kind == Argument::Kind::complex)
      return call_operator(context_, "Complex", {values_of(argument.items)});
    if (argument.kind != Argument::Kind::named) return argument.constant;
    const auto found = named_.find(argument.name);
    if (found == named_.end()) throw Error(ErrorCode::model, "{:?} is used before it is defined", argument.name);
    return found->second;
  }

  Objects values_of(const std::vector<Argument>& arguments) const {
    Objects values;
    for (const Argument& argument : arguments) values.push_back(value_of(argument));
    return values;
  }

  Context& context_;
  std::unordered_map<std::string, Object> named_;
};

void add_missing(const Graph& graph, MissingOperators& missing) {
  for (const GraphNode& node : graph.nodes) {
    if (const std::string name = operator_for(node.target); !has_operator(name) && !higher_order(name))
      missing.add(name, node.user_line);
    for (const Argument& argument : node.positional)
      if (argument.graph) add_missing(*argument.graph, missing);
  }
}

}  // namespace

void check_operators(Context& context, const Graph& graph) {
  MissingOperators missing;
  add_missing(graph, missing);
  missing.refuse_if_any(context);
}

Objects build_graph(Context& context, const Graph& graph, const Objects& inputs) {
  return GraphBuilder(context).build(graph, inputs);
}

}  // namespace pliant::torch_import
