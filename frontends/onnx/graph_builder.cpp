#include "frontends/onnx/graph_builder.h"

#include <algorithm>
#include <list>
#include <utility>

#include "compiler/ir/notes.h"
#include "compiler/ir/progress.h"
#include "frontends/onnx/ports.h"
#include "frontends/onnx/proto_node.h"
#include "frontends/onnx/translate.h"
#include "frontends/parameters.h"

namespace pliant::onnx_import {
namespace {

constexpr int kMaxCallDepth = 64;
constexpr int kMaxNesting = 200;  // Of subgraphs, calls and clones together.
// Calls, loops and clones build a node more than once.
constexpr int64_t kMaxNodesBuilt = 2'000'000;
constexpr int64_t kCloneAllowance = 20'000;
constexpr int64_t kCloneGrowth = 4;
constexpr int kMaxCloneDepth = 24;

class Deeper {
 public:
  explicit Deeper(int& depth) : depth_(++depth) {}
  Deeper(const Deeper&) = delete;
  Deeper& operator=(const Deeper&) = delete;
  ~Deeper() { --depth_; }

 private:
  int& depth_;
};

void limit_nodes(int64_t count) {
  if (count > kMaxNodesBuilt)
    throw Error(ErrorCode::limit, "with its functions built in, the model is past the limit of {} nodes",
                kMaxNodesBuilt);
}

void bind_outputs(const onnx::NodeProto& node, const Values& outputs, Scope& scope) {
  for (int i = 0; i < node.output_size(); ++i) {
    if (node.output(i).empty()) continue;
    if (i >= std::ssize(outputs) || !outputs[i]) throw Error(ErrorCode::model, "nothing gives output {}", i);
    scope.values[node.output(i)] = outputs[i];
  }
}

void refuse_undeclared(const Attributes& attributes, const onnx::FunctionProto& function) {
  for (const auto& [name, attribute] : attributes)
    if (std::ranges::count(function.attribute(), name) == 0 &&
        std::ranges::count(function.attribute_proto(), name, [](const auto& a) { return a.name(); }) == 0)
      throw Error(ErrorCode::model, "the function has no attribute {}", name);
}

}  // namespace

class GraphBuilder::BoundGraph final : public Subgraph {
 public:
  BoundGraph(GraphBuilder& graphs, const Attribute& attribute)
      : graphs_(graphs), graph_(attribute.proto->g()), outer_(*attribute.scope) {}

  size_t input_count() const override { return graph_.input_size(); }

  bool declares_vector(size_t input) const override {
    return input < input_count() && graph_.input(static_cast<int>(input)).type().tensor_type().shape().dim_size() == 1;
  }

  std::optional<Type> declared_output(size_t output) const override {
    if (std::cmp_greater_equal(output, graph_.output_size())) return std::nullopt;
    const onnx::TypeProto& type = graph_.output(static_cast<int>(output)).type();
    return type.has_tensor_type() ? std::optional(pattern_of(port_from_proto(type))) : std::nullopt;
  }

  Values build(const Values& arguments) const override {
    Scope scope{.frame = outer_.frame, .parent = &outer_};
    const auto has_default = [&](const onnx::ValueInfoProto& input) {
      return std::ranges::count(graph_.initializer(), input.name(), [](const auto& t) { return t.name(); }) != 0;
    };
    if (arguments.size() > input_count() ||
        !std::all_of(graph_.input().begin() + std::ssize(arguments), graph_.input().end(), has_default))
      throw Error(ErrorCode::model, "expected a subgraph with {} inputs, found {}", arguments.size(), input_count());
    for (int i = 0; i < std::ssize(arguments); ++i) scope.define(graph_.input(i).name(), arguments[i]);
    const SourceId source = graphs_.builder_->source();
    Values outputs = graphs_.build_graph(graph_, scope);
    graphs_.builder_->set_source(source);
    return outputs;
  }

 private:
  GraphBuilder& graphs_;
  const onnx::GraphProto& graph_;
  const Scope& outer_;
};

// A node as its translation sees it.
class GraphBuilder::Translated final : public ProtoNode {
 public:
  Translated(GraphBuilder& graphs, const onnx::NodeProto& proto, const Attributes& attributes, Rest rest,
             const Scope& scope)
      : ProtoNode(*graphs.builder_, proto, attributes, graphs.tensors_),
        graphs_(graphs),
        proto_(proto),
        rest_(rest),
        scope_(scope),
        source_(b.source()) {}

  std::optional<Values> graph_outputs;  // If `branch` has built the rest of the graph.

  bool has_standard_meaning(size_t position) const override {
    return !graphs_.options_.as_onnx_runtime && graphs_.callers_inputs_.contains(optional_input(position));
  }

  const Subgraph& graph(std::string_view name) override {
    const Attribute* found = attribute(name, onnx::AttributeProto::GRAPH);
    if (!found) throw Error(ErrorCode::model, "the attribute {} is required", name);
    return subgraphs_.emplace_back(graphs_, *found);
  }

  Values branch(const Dim& condition, const Builder::Arm& if_true, const Builder::Arm& if_false) override {
    const auto build_rest = [&](const Values& results) {
      Scope clone{.frame = scope_.frame, .parent = &scope_};
      bind_outputs(proto_, results, clone);
      const Deeper deeper(graphs_.clone_depth_);
      return graphs_.build_rest(rest_, clone);
    };
    auto [results, has_cloned] =
        b.branch_or_clone(condition, if_true, if_false, [&] { return graphs_.may_clone(rest_); }, build_rest);
    if (!has_cloned) return results;
    graph_outputs = results;
    return Values(output_count(), b.vector({}));  // Nothing is left that could use them.
  }

  std::vector<Type>& settled_types() override { return graphs_.settled_types_[source_]; }

 private:
  GraphBuilder& graphs_;
  const onnx::NodeProto& proto_;
  Rest rest_;
  const Scope& scope_;
  SourceId source_;
  std::list<BoundGraph> subgraphs_;
};

Values GraphBuilder::build_model(Builder& builder, const std::vector<std::string>& input_names, const Values& inputs) {
  builder_ = &builder;
  limit_nodes(definitions_.expanded_count(model_.graph().node(), kMaxNesting));
  const Frame frame{.opsets = read_opsets(model_.opset_import())};
  Scope scope{.frame = &frame};
  for (size_t i = 0; i < inputs.size(); ++i) scope.values[input_names[i]] = inputs[i];
  const auto& defaults = builder.module().functions.front().defaults;
  for (size_t i = 0; i < inputs.size(); ++i)
    if (!defaults.contains(i)) callers_inputs_.insert(inputs[i]);
  if (SourceNotes* notes = builder.module().notes)
    for (size_t i = 0; i < inputs.size(); ++i) notes->add({input_names[i], inputs[i]}, 0, {}, notes->size());
  Values outputs = build_graph(model_.graph(), scope);
  builder.set_source(0);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const onnx::TypeProto& declared = model_.graph().output(i).type();
    if (declared.has_tensor_type() || declared.has_sequence_type()) outputs[i] = builder.unwrap(outputs[i]);
  }
  return outputs;
}

Values GraphBuilder::build_graph(const onnx::GraphProto& graph, Scope& scope) {
  const auto inputs = scope.values;
  const auto add_initializer = [&](const std::string& name, const auto& proto) {
    if (!inputs.contains(name)) scope.define(name, builder_->constant(tensors_.read(proto)));
  };
  for (const auto& dense : graph.initializer()) add_initializer(dense.name(), dense);
  for (const auto& sparse : graph.sparse_initializer()) add_initializer(sparse.values().name(), sparse);
  if (definitions_.has_imports() || builder_->module().notes) declared_.add(graph, *scope.frame);

  std::vector<std::string_view> names;
  for (const auto& output : graph.output()) names.push_back(output.name());
  scope.refuse_redefinition(graph.node());
  Values outputs = build_rest({order_.of(graph.node()), names}, scope);
  if (const auto absent = std::ranges::find(outputs, Value()); absent != outputs.end())
    throw Error(ErrorCode::model, "the output {:?} is an input that the call leaves out",
                names[absent - outputs.begin()]);
  return outputs;
}

Values GraphBuilder::build_rest(Rest rest, Scope& scope) {
  const Deeper deeper(nesting_);
  if (nesting_ > kMaxNesting)
    throw Error(ErrorCode::limit, "subgraphs and calls are nested past the limit of {}", kMaxNesting);
  for (const size_t total = rest.nodes.size(); !rest.nodes.empty();) {
    const onnx::NodeProto& node = *rest.nodes.front();
    rest.nodes = rest.nodes.subspan(1);
    limit_nodes(++nodes_built_);
    if (!scope.parent && scope.frame->depth == 0)
      ProgressScope::report("reading nodes", total - rest.nodes.size(), total);
    const auto [source, is_new] = sources_.try_emplace(scope.frame->caller + describe_node(node));
    if (is_new) source->second = builder_->module().add_source(source->first);
    builder_->set_source(source->second);
    const SourceId own_source = builder_->source();
    const SourceNotes* notes = builder_->module().notes;
    const size_t first_note = notes ? notes->size() : 0;
    try {
      if (std::optional<Values> outputs = build_node(node, rest, scope)) return *std::move(outputs);
      if (notes) note_outputs(node, scope, own_source, first_note);
    } catch (const Error& error) {
      throw error.within(describe_node(node));
    }
  }
  Values outputs;
  for (const std::string_view name : rest.outputs) outputs.push_back(scope.find(name));
  return outputs;
}

std::optional<Values> GraphBuilder::build_node(const onnx::NodeProto& proto, Rest rest, Scope& scope) {
  const Frame& frame = *scope.frame;
  const Definition definition = definitions_.find(proto, frame.opsets);
  if (!definition.is_supported()) throw Error(ErrorCode::unsupported, "this operator is not supported");
  definition.check_counts(proto);
  const Attributes attributes = attributes_of(proto, scope);
  Values inputs;
  for (const std::string& name : proto.input()) inputs.push_back(name.empty() ? Value() : scope.find(name));

  definition.check_inputs(inputs);
  if (definition.is_import) {
    std::vector<std::optional<Port>> declared;
    for (const std::string& name : proto.output()) declared.push_back(declared_.find(name, frame));
    bind_outputs(proto, imports_.call(*builder_, proto, std::move(inputs), attributes, declared), scope);
    return std::nullopt;
  }
  if (definition.translation) {
    Translated node(*this, proto, attributes, rest, scope);
    node.opset = definition.opset;
    node.inputs = std::move(inputs);
    const Values outputs = translate(*definition.translation, node);
    node.refuse_unread_attributes();
    if (!node.graph_outputs) bind_outputs(proto, outputs, scope);
    return node.graph_outputs;
  }
  const onnx::FunctionProto& function =
      definition.function ? *definition.function : standard_body(definition, proto, attributes, inputs);
  refuse_undeclared(attributes, function);
  if (definition.function) first_arguments_.try_emplace(&function, inputs);
  Frame called{read_opsets(function.opset_import(), frame.opsets), attributes,
               frame.caller + describe_node(proto) + ": ", frame.depth + 1};
  bind_outputs(proto, call(function, inputs, std::move(called), proto), scope);
  return std::nullopt;
}

Values GraphBuilder::call(const onnx::FunctionProto& function, const Values& inputs, Frame frame,
                          const onnx::NodeProto& caller) {
  if (frame.depth > kMaxCallDepth)
    throw Error(ErrorCode::limit, "function {:?} calls itself, or calls are nested past the limit of {}",
                function.name(), kMaxCallDepth);
  Scope scope{.frame = &frame};
  declared_.add(function.value_info(), frame);
  for (const onnx::AttributeProto& fallback : function.attribute_proto())
    frame.attributes.try_emplace(fallback.name(), &fallback, &scope);
  for (int i = 0; i < function.input_size(); ++i)
    scope.define(function.input(i), i < std::ssize(inputs) ? inputs[i] : Value());
  scope.refuse_redefinition(function.node());

  std::vector<int> wanted;
  std::vector<std::string_view> names;
  for (int i = 0; i < std::min(caller.output_size(), function.output_size()); ++i) {
    if (caller.output(i).empty()) continue;
    wanted.push_back(i);
    names.push_back(function.output(i));
  }
  const Values results = build_rest({order_.of(function.node()), names}, scope);
  Values outputs(caller.output_size());
  for (size_t i = 0; i < wanted.size(); ++i) outputs[wanted[i]] = results[i];
  return outputs;
}

const onnx::FunctionProto& GraphBuilder::standard_body(const Definition& definition, onnx::NodeProto node,
                                                       const Attributes& attributes, const Values& inputs) {
  node.clear_attribute();
  for (const auto& [name, attribute] : attributes) (*node.add_attribute() = *attribute.proto).set_name(name);
  for (int i = 0; i < node.input_size(); ++i)
    if (!inputs[i]) node.set_input(i, "");
  return standard_bodies_.emplace_back(definition.standard_body(node, inputs));
}

void GraphBuilder::note_outputs(const onnx::NodeProto& node, const Scope& scope, SourceId source,
                                size_t first_note) const {
  std::vector<SourceNotes::Named> operands;
  for (const std::string& name : node.input())
    if (!name.empty()) operands.push_back({name, scope.find(name)});
  for (const std::string& name : node.output())
    if (!name.empty())
      builder_->module().notes->add({name, scope.find(name)}, source, operands, first_note,
                                    declared_.find(name, *scope.frame));
}

bool GraphBuilder::may_clone(Rest rest) const {
  return !rest.nodes.empty() && clone_depth_ < kMaxCloneDepth &&
         nodes_built_ + 2 * std::ssize(rest.nodes) < kCloneAllowance + kCloneGrowth * definitions_.node_count();
}

}  // namespace pliant::onnx_import
