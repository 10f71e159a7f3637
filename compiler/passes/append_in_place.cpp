#include "compiler/passes/append_in_place.h"

#include <algorithm>
#include <utility>

#include "compiler/operators/basic.h"
#include "compiler/operators/sequence.h"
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

Type with_size(Type type, int64_t axis, const Dim& size) {
  type.shape[axis] = size;
  return type;
}

bool reads_own_result(const Node& update) {
  bool found = false;
  for (const Expr& expr : update.body)
    for_each_node(expr, [&](const Expr& part) { found |= is_load(part) && part->tensor == update.result(); });
  return found;
}

// The values from a loop's parameter to what its body yields, each of which only appends to the one before, drops its
// end or assigns to it.
struct Chain {
  Module& module;
  int64_t axis;
  Values links;

  // Follows `value` back through `region`. Gives what it starts from, or null.
  Value origin_of(Value value, const Region& region) {
    while (value && value.node() && value.region() == &region) value = previous(links.emplace_back(value));
    return value;
  }

  bool fits(Value value) const {
    return value.type().is_ranked_tensor() && value.rank() == links[0].rank() &&
           value.type() == with_size(links[0].type(), axis, value.dim(axis));
  }

  bool goes_through(const Node& loop, size_t i) {
    const Value current = links.emplace_back(carried_parameter(loop, i));
    return fits(current) && origin_of(loop.regions[0]->yields[i], *loop.regions[0]) == current;
  }

  Value previous(Value value) {
    const Node& node = *value.node();
    const size_t i = result_number(value);
    if (!fits(value)) return {};
    switch (node.op) {
      case Op::concat: return node.number == axis ? node.operands[0] : Value();
      case Op::view: return is_prefix(module, node, axis) ? node.operands[0] : Value();
      case Op::update: return reads_own_result(node) ? Value() : node.operands[0];
      case Op::loop: return i < carried_count(node) && goes_through(node, i) ? node.operands[i] : Value();
      case Op::branch: {
        const Value origin = origin_of(node.regions[0]->yields[i], *node.regions[0]);
        return origin == origin_of(node.regions[1]->yields[i], *node.regions[1]) ? origin : Value();
      }
      default: return {};
    }
  }
};

// Whether the loop makes at most as many trips as some tensor is long.
bool runs_along_a_tensor(const Module& module, const Node& loop) {
  return std::ranges::any_of(loop.dims[0].leaves(), [&](const Atom* size) {
    return module.definer(size).type().is_tensor() && proves_less_equal(loop.dims[0], size->self);
  });
}

// The most that the loop can append to a vector of 64-bit numbers, if that is little enough to set aside beforehand.
std::optional<Dim> most_appended(const Module& module, const Node& loop, const Values& links) {
  if (has_early_exit(loop) || links[0].rank() != 1 || size_of(links[0].dtype()) != sizeof(int64_t)) return std::nullopt;
  Dim each_trip = 0;
  for (const Value link : links) {
    if (is_op(link, Op::concat)) each_trip = each_trip + link.dim(0) - link.node()->operands[0].dim(0);
    if (is_op(link, Op::loop)) return std::nullopt;
  }
  if (!each_trip.is_constant() || !runs_along_a_tensor(module, loop)) return std::nullopt;
  return each_trip * max(loop.dims[0], 0);
}

Value write_at(Builder& b, Value buffer, int64_t axis, const Dim& start, Value part) {
  return b.update(buffer, part.shape(), [&](const Dims& i, Value) {
    return Builder::Assignment{as_exprs(replaced(i, axis, start + i[axis])), part[i]};
  });
}

// An append may overwrite what was dropped. After an update, even of no element, placement lets nothing else read that.
Value claimed(Builder& b, Value buffer) {
  return b.update(buffer, {0}, [&](const Dims&, Value) {
    return Builder::Assignment{as_exprs(Dims(buffer.rank(), 0)), constant_bits(buffer.dtype(), 0)};
  });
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
      if (node->regions.empty() && !node->results.empty() && rooms_.contains(node->result())) {
        change_buffer(b, region, *node);
      } else {
        keep(b, region, *node);
      }
    }
    for (const auto& [buffer, length, axis] : yielded) {
      const auto unchanged = lengths_.find(region.yields[buffer]);
      region.yields[length] =
          unchanged != lengths_.end() ? unchanged->second : b.vector({region.yields[buffer].dim(axis)});
      region.yields[buffer] = buffers_.at(region.yields[buffer]);
    }
    replacements_.apply(region.yields);
  }

 private:
  // How the values of one chain lie in their buffer.
  struct Room {
    int64_t axis = 0;
    std::optional<Dim> capacity;  // Without one, the buffer grows.
    bool shrinks = false;
  };

  void keep(Builder& b, Region& region, Node& node) {
    const Values operands = node.op == Op::loop ? node.operands : Values();
    replacements_.apply(node);
    std::vector<Prefix> inside, after;
    std::vector<Yielded> yielded;
    const size_t count = node.op == Op::branch ? node.results.size() : operands.size();
    for (size_t i = 0; i < count; ++i) {
      const bool continues = rooms_.contains(node.results[i]);
      if (!continues && (node.op == Op::branch || !start_chain(b, node, i))) continue;
      const Room room = rooms_.at(continues ? node.results[i] : carried_parameter(node, i));
      const Yielded& place = yielded.emplace_back(Yielded{i, count + yielded.size(), room.axis});
      for (Region* inner : node.regions) inner->yields.insert(inner->yields.begin() + place.length, Value());
      after.push_back(
          split(node.results, 0, place, room, [&](Type type) { return module_.add_result(node, std::move(type)); }));
      if (node.op != Op::loop) continue;
      Region& body = *node.regions[0];
      if (continues) node.operands[i] = buffers_.at(operands[i]);
      node.operands.push_back(b.vector({operands[i].dim(place.axis)}));
      inside.push_back(split(body.parameters, 1, place, room,
                             [&](Type type) { return module_.add_parameter(body, std::move(type)); }));
    }
    for (Region* inner : node.regions) visit(*inner, inside, yielded);
    region.nodes.push_back(&node);
    for (const Prefix& result : after) expose(b, region, result);
  }

  // Gives whether carried value `i` of the loop is to lie in a buffer.
  bool start_chain(Builder& b, Node& loop, size_t i) {
    const std::optional<int64_t> axis = only_new_axis(module_, carried_parameter(loop, i));
    if (!axis || only_new_axis(module_, loop.results[i]) != axis) return false;
    Chain chain{module_, *axis};
    if (!chain.goes_through(loop, i)) return false;
    Room room{*axis};
    if (const std::optional<Dim> spare = most_appended(module_, loop, chain.links)) {
      Value& first = loop.operands[i];
      first = b.concat({first, fill(b, {*spare}, constant_bits(first.dtype(), 0))}, 0);
      room.capacity = first.dim(0);
    }
    room.shrinks = std::ranges::any_of(chain.links, [&](Value link) {
      return is_op(link, Op::view) && size_after_loop(module_, link.node()->operands[0], *axis) != link.dim(*axis);
    });
    for (const Value link : chain.links) rooms_[link] = room;
    return true;
  }

  // Turns one of `values`, counted from `first`, into a buffer and a length. `add` appends a new one to them.
  Prefix split(Values& values, size_t first, const Yielded& place, const Room& room,
               const std::function<Value(Type)>& add) {
    Prefix prefix{.value = values[first + place.buffer], .axis = place.axis};
    const Dim capacity = room.capacity ? *room.capacity : module_.dims.size_symbol();
    prefix.buffer = add(with_size(prefix.value.type(), place.axis, capacity));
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
    lengths_[prefix.value] = prefix.length;
    hold(b, prefix.value, prefix.buffer, prefix.axis);
  }

  void hold(Builder& b, Value value, Value buffer, int64_t axis) {
    buffers_[value] = buffer;
    replacements_.add(value, narrow_axis(b, buffer, axis, 0, value.dim(axis)));
  }

  void change_buffer(Builder& b, Region& region, Node& node) {
    const Value result = node.result();
    const auto [axis, capacity, shrinks] = rooms_.at(result);
    Value buffer = buffers_.at(node.operands[0]);
    if (node.op == Op::view) return hold(b, result, buffer, axis);
    replacements_.apply(node);
    if (node.op == Op::update) {
      buffer = b.update(buffer, node.dims, [&](const Dims&, Value) {
        return Builder::Assignment{{node.body.begin() + 1, node.body.end()}, node.body[0]};
      });
    } else if (capacity) {
      Dim start = node.operands[0].dim(axis);
      for (const Value part : std::span(node.operands).subspan(1))
        buffer = write_at(b, buffer, axis, std::exchange(start, start + part.dim(axis)), part);
    } else {
      buffer = append_to_buffer(b, region, shrinks ? claimed(b, buffer) : buffer, node);
    }
    hold(b, result, buffer, axis);
  }

  Module& module_;
  Replacements replacements_;
  std::unordered_map<Value, Room> rooms_;  // Of the values that will lie in buffers.
  std::unordered_map<Value, Value> buffers_;
  std::unordered_map<Value, Value> lengths_;  // Of those that come from a loop or a branch.
};

}  // namespace

bool is_prefix(Module& module, const Node& view, int64_t axis) {
  const Dims& shape = view.result().shape();
  const Value whole = view.operands[0];
  if (whole.rank() != std::ssize(shape) || replaced(whole.shape(), axis, shape[axis]) != shape) return false;
  Dims index;
  for (const Dim& size : shape) index.push_back(module.dims.index(std::ssize(index), size));
  return plain_index_of(view.body[0]) == index;
}

Value append_to_buffer(Builder& b, Region& region, Value buffer, const Node& concat) {
  Module& module = b.module();
  const int64_t axis = concat.number;
  Dim start = concat.operands[0].dim(axis);
  for (const Value part : std::span(concat.operands).subspan(1)) {
    Node* grow = module.new_node({.op = Op::grow,
                                  .operands = {buffer},
                                  .dims = {concat.result().dim(axis)},
                                  .parent = &region,
                                  .source = concat.source});
    buffer =
        module.add_result(*region.nodes.emplace_back(grow), with_size(buffer.type(), axis, module.dims.size_symbol()));
    buffer = write_at(b, buffer, axis, std::exchange(start, start + part.dim(axis)), part);
  }
  return buffer;
}

void append_in_place(Module& module) {
  for (const IrFunction& function : module.functions) Appending(module).visit(*function.body, {}, {});
}

}  // namespace pliant
