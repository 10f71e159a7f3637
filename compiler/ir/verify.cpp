// The structure of a module: who owns what, and what is defined where.
#include "compiler/ir/verify.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/verify_node.h"

namespace pliant {
namespace {

using verification::require;

void verify_type(const Type& type) {
  if (type.kind == Type::Kind::scalar) {
    const Atom* symbol = type.shape.size() == 1 ? type.shape[0].as_atom() : nullptr;
    require(symbol && symbol->kind == AtomKind::symbol && !type.is_optional, "a scalar must be one symbol");
    return;
  }
  require(type.ranks <= kAnyRank && (type.ranks != 0 || !type.is_tensor()), "{} has no possible rank", type);
  const size_t rank = type.is_ranked() ? std::countr_zero(type.ranks) : 0;
  require(type.shape.size() == rank, "expected {} sizes, found {}", rank, type.shape.size());
  require(type.kind != Type::Kind::map || rank == 1 || rank == 2, "the values of {} must have rank 1 or 2", type);
  for (const Dim& size : type.shape) {
    require(!size.has_index(), "the size {} depends on an index", size);
    require(type.is_tensor() || size.is_constant(), "the sizes in {} must be numbers or ?", type);
    require(size.constant().value_or(0) >= (type.is_tensor() ? 0 : kVaries), "{} has a negative size", type);
  }
}

class Verifier {
 public:
  Verifier(const Module& module, const PlaceNamer& place)
      : module_(module), place_(place), states_(module.value_count(), State::unseen) {}

  void run() {
    require(!module_.functions.empty(), "the module has no function");
    for (const auto* list : {&module_.functions, &module_.imports}) {
      for (const IrFunction& function : *list) {
        require(function.body && !function.body->owner, "@{} has no body of its own", function.name);
        require(functions_.emplace(function.name, &function).second, "there are two functions named @{}",
                function.name);
      }
    }
    try {
      for (const IrFunction& import : module_.imports) verify_import(import);
      for (const IrFunction& function : module_.functions) verify_signature(function);
      for (const IrFunction& function : module_.functions) verify_region(*function.body, 0);
    } catch (const Error& error) {
      throw error.within(place_(*region_, node_));
    }
  }

 private:
  enum class State : uint8_t { unseen, visible, ended };

  void at(const Region& region, const Node* node = nullptr) {
    region_ = &region;
    node_ = node;
  }

  void verify_signature(const IrFunction& function) {
    const Region& body = *function.body;
    at(body);
    const auto verify_ports = [&](const Values& values, size_t names, std::string_view what) {
      const bool may_be_nameless = &function != &module_.functions.front();
      require(names == values.size() || (names == 0 && may_be_nameless), "@{} has {} {} but names {}", function.name,
              values.size(), what, names);
      for (const Value value : values) {
        verify_type(value.type());
        require(value.type().kind != Type::Kind::scalar, "the {} of a function cannot be scalars", what);
      }
    };
    verify_ports(body.parameters, function.input_names.size(), "inputs");
    verify_ports(body.yields, function.output_names.size(), "outputs");
    for (const auto& [position, tensor] : function.defaults) {
      require(position < body.parameters.size(), "input {} has a default but does not exist", position);
      const Type& type = body.parameters[position].type();
      bool fits = type.kind == Type::Kind::tensor && storage_type(type.dtype) == storage_type(tensor.dtype()) &&
                  (type.ranks >> tensor.rank() & 1U) != 0;
      for (size_t axis = 0; fits && axis < type.shape.size(); ++axis)
        fits = type.shape[axis].constant() < 0 || type.shape[axis] == tensor.shape()[axis];
      require(fits, "input {} is {}, but its default is {}", position, type, describe(tensor));
    }
  }

  void verify_import(const IrFunction& import) {
    verify_signature(import);
    require(import.attribute_count <= import.body->parameters.size() && import.defaults.empty(),
            "the inputs of an import cannot have defaults");
    for (const Value output : import.body->yields)
      require(output.type().is_ranked() || output.type().ranks == kAnyRank,
              "an output of an import has one rank, or any");
  }

  void define(Value value) {
    require(value.id() < states_.size() && states_[value.id()] == State::unseen, "a value is defined twice");
    verify_type(value.type());
    require(value.type().kind != Type::Kind::scalar || module_.definer(symbol_of(value).as_atom()) == value,
            "a scalar must have a symbol of its own");
    states_[value.id()] = State::visible;
  }

  void use(Value value) const {
    require(static_cast<bool>(value), "it uses a symbol or an operand that nothing defines");
    require(value.id() < states_.size() && states_[value.id()] != State::unseen, "it uses {} before its definition",
            value.type());
    require(states_[value.id()] == State::visible, "it uses {} outside the region that defines it", value.type());
  }

  void use_symbols(const Dim& dim) const {
    require(!dim.has_index(), "{} depends on an index, outside a body", dim);
    for_each_definer(module_, dim, [&](Value definer) { use(definer); });
  }

  void verify_region(const Region& region, int depth) {
    require(depth <= kMaxRegionDepth, "regions are nested past the limit of {}", kMaxRegionDepth);
    at(region);
    for (const Value parameter : region.parameters) {
      require(!parameter.node() && parameter.region() == &region, "a parameter belongs to another region");
      define(parameter);
      for (const Dim& size : parameter.type().shape) use_symbols(size);
    }
    const Node* previous = nullptr;
    for (const Node* node : region.nodes) {
      at(region);
      require(node && node->parent == &region, "a node belongs to another region");
      at(region, node);
      require(!node->native || node->op == Op::loop, "only a loop can be native");
      require(!node->fused || (node->op == Op::map && previous &&
                               (previous->op == Op::map || previous->op == Op::matmul || previous->op == Op::convolve)),
              "only a map that follows a map, a matmul or a convolution can be fused");
      verify_node(*node, depth);
      previous = node;
    }

    at(region);
    for (const Value value : region.yields) use(value);
    use_symbols(region.proceed);
    require(region.proceed == 1 || (region.owner && region.owner->op == Op::loop), "only a loop can end early");
    for (const Value parameter : region.parameters) states_[parameter.id()] = State::ended;
    for (const Node* node : region.nodes)
      for (const Value result : node->results) states_[result.id()] = State::ended;
  }

  void verify_node(const Node& node, int depth) {
    const auto is_source = [&](SourceId source) { return source < module_.sources.size(); };
    require(is_source(node.source) && std::ranges::all_of(node.absorbed, is_source), "its source does not exist");
    for (const Value result : node.results) require(result.node() == &node, "a result belongs to another node");
    for (const Dim& dim : node.dims) use_symbols(dim);
    for_each_use(module_, node, [&](Value value) { use(value); });
    for (const Region* region : node.regions) {
      require(region && region->owner == &node, "a region belongs to another node");
      verify_region(*region, depth + 1);
      at(*node.parent, &node);
    }
    for (const Value result : node.results) define(result);

    verification::verify_types(module_, node);
    if (node.op != Op::call) return;
    const auto callee = functions_.find(node.text);
    require(callee != functions_.end(), "there is no function named @{}", node.text);
    verification::verify_call(module_, node, *callee->second);
  }

  const Module& module_;
  const PlaceNamer& place_;
  std::vector<State> states_;  // By value.
  std::unordered_map<std::string_view, const IrFunction*> functions_;
  const Region* region_ = nullptr;
  const Node* node_ = nullptr;
};

}  // namespace

void verify(const Module& module, const PlaceNamer& place) { Verifier(module, place).run(); }

void verify(const Module& module) {
  verify(module, [&](const Region& region, const Node* node) {
    if (!node) node = region.owner;
    if (!node) return module.sources[0];
    return fmt::format("{}: {}", module.sources[node->source < module.sources.size() ? node->source : 0], node->op);
  });
}

}  // namespace pliant
