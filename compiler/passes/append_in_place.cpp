#include "compiler/passes/append_in_place.h"

#include <algorithm>
#include <utility>

#include "compiler/operators/basic.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// A value that is now the first `length` elements of `buffer` along an axis.
struct Prefix {
  Value value;
  Value buffer;
  Value length;
  int64_t axis;
};

// Where a loop's or a branch's regions yield a buffer, in place of a value, and its length.
struct Yielded {
  size_t buffer, length;
  int64_t axis;
};

// Follows `value` back through the concats and branches of `region` that only append to it. Gives what they start
// from, or null, and adds their results to `links`.
Value origin_of(Value value, const Region& region, int64_t axis, Values& links) {
  while (value && value.node() && value.region() == &region) {
    const Node& node = *links.emplace_back(value).node();
    if (node.op == Op::branch) {
      const size_t i = std::ranges::find(node.results, value) - node.results.begin();
      value = origin_of(node.regions[0]->yields[i], *node.regions[0], axis, links);
      if (value != origin_of(node.regions[1]->yields[i], *node.regions[1], axis, links)) return {};
    } else {
      value = node.op == Op::concat && node.number == axis ? node.operands[0] : Value();
    }
  }
  return value;
}

Type with_new_size(Module& module, Type type, int64_t axis) {
  type.shape[axis] = module.dims.size_symbol();
  return type;
}

class Appending {
 public:
  explicit Appending(Module& module) : module_(module) {}

  void visit(Region& region, const std::vector<Prefix>& parameters, const std::vector<Yielded>& yielded) {
    const std::vector<Node*> nodes = std::exchange(region.nodes, {});
    Builder b(module_, region);
    for (const Prefix& parameter : parameters) expose(b, region, parameter);
    for (Node* node : nodes) {
      b.set_source(node->source);
      if (node->op == Op::concat && axes_.contains(node->result())) {
        append(b, region, *node);
      } else {
        replacements_.apply(*node);
        keep(b, region, *node);
      }
    }
    for (const auto& [buffer, length, axis] : yielded) {
      region.yields[length] = b.vector({region.yields[buffer].dim(axis)});
      region.yields[buffer] = buffers_.at(region.yields[buffer]);
    }
    replacements_.apply(region.yields);
  }

 private:
  void keep(Builder& b, Region& region, Node& node) {
    std::vector<Prefix> inside, after;
    std::vector<Yielded> yielded;
    const size_t count = node.op == Op::branch ? node.results.size() : node.op == Op::loop ? carried_count(node) : 0;
    for (size_t i = 0; i < count; ++i) {
      if (node.op == Op::loop) find_appends(node, i);
      const auto found = axes_.find(node.op == Op::loop ? carried_parameter(node, i) : node.results[i]);
      if (found == axes_.end()) continue;
      const Yielded& place = yielded.emplace_back(Yielded{i, count + yielded.size(), found->second});
      for (Region* inner : node.regions) inner->yields.insert(inner->yields.begin() + place.length, Value());
      after.push_back(
          split(node.results, 0, place, [&](Type type) { return module_.add_result(node, std::move(type)); }));
      if (node.op != Op::loop) continue;
      Region& body = *node.regions[0];
      node.operands.push_back(b.vector({node.operands[i].dim(place.axis)}));
      inside.push_back(
          split(body.parameters, 1, place, [&](Type type) { return module_.add_parameter(body, std::move(type)); }));
    }
    for (Region* inner : node.regions) visit(*inner, inside, yielded);
    region.nodes.push_back(&node);
    for (const Prefix& result : after) expose(b, region, result);
  }

  void find_appends(const Node& loop, size_t i) {
    const Region& body = *loop.regions[0];
    const Value current = carried_parameter(loop, i);
    const std::optional<int64_t> axis = only_new_axis(module_, current);
    Values links{current};
    if (!axis || only_new_axis(module_, loop.results[i]) != axis ||
        origin_of(body.yields[i], body, *axis, links) != current)
      return;
    for (const Value link : links) axes_[link] = *axis;
  }

  // Turns one of `values`, counted from `first`, into a buffer and a length. `add` appends a new one to them.
  Prefix split(Values& values, size_t first, const Yielded& place, const std::function<Value(Type)>& add) {
    Prefix prefix{.value = values[first + place.buffer], .axis = place.axis};
    prefix.buffer = add(with_new_size(module_, prefix.value.type(), place.axis));
    prefix.length = add(Type::tensor(DType::i64, {1}));
    values.resize(values.size() - 2);
    values[first + place.buffer] = prefix.buffer;
    values.insert(values.begin() + first + place.length, prefix.length);
    return prefix;
  }

  // Reads the length into the symbol that the value used to define, if it did.
  void expose(Builder& b, Region& region, const Prefix& prefix) {
    const Dim size = prefix.value.dim(prefix.axis);
    if (module_.definer(size.as_atom()) == prefix.value) {
      Node* read = module_.new_node({.op = Op::read, .operands = {prefix.length}, .dims = {0}, .parent = &region});
      module_.redefine(size, *region.nodes.emplace_back(read));
    }
    hold(b, prefix.value, prefix.buffer, prefix.axis);
  }

  void hold(Builder& b, Value value, Value buffer, int64_t axis) {
    buffers_[value] = buffer;
    replacements_.add(value, narrow_axis(b, buffer, axis, 0, value.dim(axis)));
  }

  void append(Builder& b, Region& region, Node& concat) {
    const Value buffer = buffers_.at(concat.operands[0]);
    replacements_.apply(concat);
    hold(b, concat.result(), append_to_buffer(b, region, buffer, concat), concat.number);
  }

  Module& module_;
  Replacements replacements_;
  std::unordered_map<Value, int64_t> axes_;  // Of the values that will lie in buffers.
  std::unordered_map<Value, Value> buffers_;
};

}  // namespace

Value append_to_buffer(Builder& b, Region& region, Value buffer, const Node& concat) {
  Module& module = b.module();
  const int64_t axis = concat.number;
  Node* grow = module.new_node({.op = Op::grow,
                                .operands = {buffer},
                                .dims = {concat.result().dim(axis)},
                                .parent = &region,
                                .source = concat.source});
  buffer = module.add_result(*region.nodes.emplace_back(grow), with_new_size(module, buffer.type(), axis));
  Dim start = concat.operands[0].dim(axis);
  for (const Value part : std::span(concat.operands).subspan(1)) {
    buffer = b.update(buffer, part.shape(), [&](const Dims& i, Value) {
      return Builder::Assignment{as_exprs(replaced(i, axis, start + i[axis])), part[i]};
    });
    start = start + part.dim(axis);
  }
  return buffer;
}

void append_in_place(Module& module) {
  for (const IrFunction& function : module.functions) Appending(module).visit(*function.body, {}, {});
}

}  // namespace pliant
