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

class Appending {
 public:
  explicit Appending(Module& module) : module_(module) {}

  void visit(Region& region, const std::vector<Prefix>& parameters) {
    const std::vector<Node*> nodes = std::exchange(region.nodes, {});
    Builder b(module_, region);
    for (const Prefix& parameter : parameters) expose(b, region, parameter);
    for (Node* node : nodes) {
      replacements_.apply(*node);
      b.set_source(node->source);
      if (const auto found = appends_.find(node); found != appends_.end()) {
        append(b, region, *node, found->second);
        continue;
      }
      std::vector<Prefix> inside, after;
      for (size_t i = 0, count = node->op == Op::loop ? carried_count(*node) : 0; i < count; ++i)
        if (grows(*node, i)) carry_buffer(b, *node, i, inside.emplace_back(), after.emplace_back());
      for (Region* inner : node->regions) visit(*inner, inside);
      region.nodes.push_back(node);
      for (const Prefix& result : after) expose(b, region, result);
    }
    replacements_.apply(region.yields);
  }

 private:
  // Where a concat's buffer and length are among the carried values.
  struct Carried {
    size_t buffer, length;
  };

  bool grows(const Node& loop, size_t i) const {
    const Value current = carried_parameter(loop, i), next = loop.regions[0]->yields[i];
    return is_op(next, Op::concat) && next.region() == current.region() && next.node()->operands[0] == current &&
           only_new_axis(module_, current) == next.node()->number &&
           only_new_axis(module_, loop.results[i]) == next.node()->number;
  }

  Type with_new_size(Type type, int64_t axis) {
    type.shape[axis] = module_.dims.size_symbol();
    return type;
  }

  // Moves the value that was just added to the end of `values` to `position`.
  static Value move_last(Values& values, size_t position) {
    std::rotate(values.begin() + static_cast<int64_t>(position), values.end() - 1, values.end());
    return values[position];
  }

  void carry_buffer(Builder& b, Node& loop, size_t i, Prefix& inside, Prefix& after) {
    Region& body = *loop.regions[0];
    const int64_t axis = body.yields[i].node()->number;
    const size_t length = carried_count(loop);
    appends_[body.yields[i].node()] = {i, length};
    loop.operands.push_back(b.vector({loop.operands[i].dim(axis)}));
    body.yields.insert(body.yields.begin() + static_cast<int64_t>(length), loop.operands.back());

    const auto replace = [&](Values& values, size_t first, const std::function<Value(Type)>& add) {
      Prefix prefix{.value = values[first + i], .axis = axis};
      prefix.buffer = add(with_new_size(prefix.value.type(), axis));
      values[first + i] = prefix.buffer;
      values.pop_back();
      add(loop.operands.back().type());
      prefix.length = move_last(values, first + length);
      return prefix;
    };
    inside = replace(body.parameters, 1, [&](Type type) { return module_.add_parameter(body, std::move(type)); });
    after = replace(loop.results, 0, [&](Type type) { return module_.add_result(loop, std::move(type)); });
  }

  // Reads the length into the symbol that the value used to define.
  void expose(Builder& b, Region& region, const Prefix& prefix) {
    const Dim size = prefix.value.dim(prefix.axis);
    Node* read = module_.new_node({.op = Op::read, .operands = {prefix.length}, .dims = {0}, .parent = &region});
    module_.redefine(size, *region.nodes.emplace_back(read));
    replacements_.add(prefix.value, narrow_axis(b, prefix.buffer, prefix.axis, 0, size));
  }

  void append(Builder& b, Region& body, const Node& concat, Carried carried) {
    const int64_t axis = concat.number;
    const Dim length = concat.result().dim(axis);
    Value buffer = body.parameters[1 + carried.buffer];
    Node* grow = module_.new_node(
        {.op = Op::grow, .operands = {buffer}, .dims = {length}, .parent = &body, .source = concat.source});
    buffer = module_.add_result(*body.nodes.emplace_back(grow), with_new_size(buffer.type(), axis));
    Dim start = concat.operands[0].dim(axis);
    for (const Value part : std::span(concat.operands).subspan(1)) {
      buffer = b.update(buffer, part.shape(), [&](const Dims& i, Value) {
        return Builder::Assignment{as_exprs(replaced(i, axis, start + i[axis])), part[i]};
      });
      start = start + part.dim(axis);
    }
    body.yields[carried.buffer] = buffer;
    body.yields[carried.length] = b.vector({length});
    replacements_.add(concat.result(), narrow_axis(b, buffer, axis, 0, length));
  }

  Module& module_;
  Replacements replacements_;
  std::unordered_map<const Node*, Carried> appends_;
};

}  // namespace

void append_in_place(Module& module) {
  for (const IrFunction& function : module.functions) Appending(module).visit(*function.body, {});
}

}  // namespace pliant
