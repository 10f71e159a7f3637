#include "frontends/torch/export/program.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "frontends/torch/files/element_types.h"
#include "frontends/torch/files/user_line.h"

namespace pliant::torch_import {
namespace {

using Json = nlohmann::json;

constexpr int64_t kSchemaMajor = 8, kStridedLayout = 7;
constexpr int kMaxDepth = 100;

void check_depth(int depth) {
  if (depth > kMaxDepth)
    throw Error(ErrorCode::limit, "graphs, lists or tuples are nested past the limit of {}", kMaxDepth);
}

// A union is an object with one member.
std::pair<std::string, const Json&> only_member(const Json& json) {
  if (!json.is_object() || json.size() != 1)
    throw Error(ErrorCode::file, "expected an object with one member, found a JSON {}", json.type_name());
  return {json.begin().key(), json.front()};
}

double real_in(const Json& json) {
  if (!json.is_string()) return json.get<double>();
  if (json == "NaN") return std::nan("");
  return json == "-Infinity" ? -HUGE_VAL : HUGE_VAL;
}

// In the numbering that the operators use.
int64_t memory_format_in(const Json& json) {
  constexpr std::array<int64_t, 5> kFormats{1, 0, 2, 3, 1};
  return kFormats[json.get<size_t>() % kFormats.size()];
}

Object constant_in(const std::string& kind, const Json& value) {
  if (kind == "as_none") return None{};
  if (kind == "as_int") return Integer{value.get<int64_t>()};
  if (kind == "as_bool") return Boolean{value.get<bool>()};
  if (kind == "as_float") return Real::of(real_in(value));
  if (kind == "as_string" || kind == "as_operator") return Text{value.get<std::string>()};
  if (kind == "as_device") return Text{"cpu"};
  if (kind == "as_layout") return Integer{0};
  if (kind == "as_memory_format") return Integer{memory_format_in(value)};
  try {
    if (kind == "as_scalar_type") {
      const auto [dtype, is_complex] = type_in_export(value.get<int64_t>());
      return Integer{code_of(dtype, is_complex)};
    }
  } catch (const Error& error) {
    return Unusable{error.what()};
  }
  return Unusable{fmt::format("an argument of the kind {:?} is not supported", kind)};
}

Graph graph_in(const Json& json, int depth);
Argument argument_in(const Json& json, int depth);

Argument argument_of_kind(const std::string& kind, const Json& value, int depth) {
  check_depth(depth);
  if (kind == "as_tensor" || kind == "as_name")
    return {.kind = Argument::Kind::named, .name = (kind == "as_name" ? value : value.at("name")).get<std::string>()};
  if (kind == "as_complex")
    return {.kind = Argument::Kind::complex,
            .constant = Unusable{"a complex number is not supported as an input"},
            .items = {{.constant = Real::of(real_in(value.at("real")))},
                      {.constant = Real::of(real_in(value.at("imag")))}}};
  if (kind == "as_graph")
    return {.kind = Argument::Kind::graph,
            .graph = std::make_shared<const Graph>(graph_in(value.at("graph"), depth + 1))};
  if (value.is_array() && kind.ends_with('s')) {
    Argument list{.kind = Argument::Kind::list};
    for (const Json& item : value)
      list.items.push_back(argument_of_kind(kind.substr(0, kind.size() - 1), item, depth + 1));
    return list;
  }
  if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") return argument_in(value, depth + 1);
  return {.constant = constant_in(kind, value)};
}

Argument argument_in(const Json& json, int depth) {
  const auto [kind, value] = only_member(json);
  return argument_of_kind(kind, value, depth);
}

std::vector<Argument> arguments_in(const Json& json, int depth) {
  std::vector<Argument> all;
  for (const Json& item : json) all.push_back(argument_in(item, depth));
  return all;
}

// run_decompositions orders the calls that have effects by passing a token along. Nodes keep their order here anyway.
void unwrap_effect(GraphNode& node) {
  if (node.target != "torch.ops.higher_order.with_effects" || node.positional.size() < 2 || node.outputs.empty())
    return;
  node.target = node.positional[1].constant.as<Text>("an operator").text;
  node.positional.erase(node.positional.begin(), node.positional.begin() + 2);
  node.outputs.erase(node.outputs.begin());
}

Graph graph_in(const Json& json, int depth) {
  constexpr int kKeyword = 2;
  Graph graph{.inputs = arguments_in(json.at("inputs"), depth), .outputs = arguments_in(json.at("outputs"), depth)};
  for (const Json& entry : json.at("nodes")) {
    GraphNode& node = graph.nodes.emplace_back(entry.at("target").get<std::string>(),
                                               user_line_in_traceback(entry.at("metadata").value("stack_trace", "")));
    for (const Json& input : entry.at("inputs")) {
      Argument argument = argument_in(input.at("arg"), depth);
      if (input.at("kind") == kKeyword)
        node.keywords.emplace_back(input.at("name").get<std::string>(), std::move(argument));
      else
        node.positional.push_back(std::move(argument));
    }
    node.outputs = arguments_in(entry.at("outputs"), depth);
    unwrap_effect(node);
  }
  return graph;
}

// A leaf of a tree of tuples, lists and dicts. Its name has positions where its path has the names of fields.
struct Leaf {
  std::string name;
  std::vector<std::string> path;
};

class TreeReader {
 public:
  explicit TreeReader(const Json& module) : fields_(module.value("treespec_namedtuple_fields", Json::object())) {}

  void add(const Json& tree, const std::string& name) { add(tree, {name, {name}}, 0); }

  std::vector<Leaf> leaves;

 private:
  static std::optional<std::string> key_at(const Json& keys, size_t position, size_t count) {
    if (!keys.is_array() || keys.size() != count || !keys[position].is_primitive()) return std::nullopt;
    return keys[position].is_string() ? keys[position].get<std::string>() : keys[position].dump();
  }

  void add(const Json& tree, const Leaf& place, int depth) {
    check_depth(depth);
    if (tree.at("type").is_null()) return leaves.push_back(place);
    const Json& children = tree.at("children_spec");
    const std::string context = tree.at("context").is_string() ? tree.at("context").get<std::string>() : "";
    const Json keys = Json::parse(context, nullptr, false);
    // A named tuple has its type there, and a dataclass has the lists of its fields that are and are not None.
    Json fields = keys.is_array() && !keys.empty() && keys[0].is_array() ? keys[0] : keys;
    if (fields_.contains(context)) fields = fields_.at(context).at("field_names");
    for (size_t i = 0; i < children.size(); ++i) {
      const std::string key = key_at(keys, i, children.size()).value_or(std::to_string(i));
      Leaf inner{fmt::format("{}.{}", place.name, key), place.path};
      inner.path.push_back(key_at(fields, i, children.size()).value_or(key));
      add(children.at(i), inner, depth + 1);
    }
  }

  Json fields_;
};

const Json& call_signature(const Json& module) { return module.at("module_call_graph").at(0).at("signature"); }

std::vector<Leaf> user_input_leaves(const Json& module) {
  const Json tree = Json::parse(call_signature(module).at("in_spec").get<std::string>());
  TreeReader reader(module);
  size_t position = 0;
  for (const Json& group : tree.at(1).at("children_spec"))
    for (const Json& parameter : group.at("children_spec"))
      reader.add(parameter, call_signature(module).at("forward_arg_names").at(position++).get<std::string>());
  return reader.leaves;
}

Expression size_in(const Json& json) {
  const auto [kind, value] = only_member(json);
  if (kind == "as_int") return {.kind = Expression::Kind::integer, .integer = value.get<int64_t>()};
  return parse_expression(value.at("expr_str").get<std::string>());
}

class WeightIndex {
 public:
  explicit WeightIndex(const Archive& archive)
      : configs_{Json::parse(archive.description("data/weights/model_weights_config.json")),
                 Json::parse(archive.description("data/constants/model_constants_config.json"))} {}

  ProgramInput find(const std::string& name) const {
    const bool is_weight = configs_[0].at("config").contains(name);
    const Json& entry = configs_[is_weight ? 0 : 1].at("config").at(name);
    if (entry.at("use_pickle").get<bool>())
      throw Error(ErrorCode::unsupported,
                  "{:?} is saved with `use_pickle`, as tensor subclasses are; only plain tensors are read", name);
    const Json& meta = entry.at("tensor_meta");
    if (meta.at("layout") != kStridedLayout) throw Error(ErrorCode::unsupported, "{:?} is a sparse tensor", name);
    ProgramInput weight{.name = (is_weight ? "data/weights/" : "data/constants/") +
                                entry.at("path_name").get<std::string>()};
    weight.layout.type = type_in_export(meta.at("dtype").get<int64_t>());
    weight.layout.offset = meta.at("storage_offset").at("as_int").get<int64_t>();
    for (const Json& size : meta.at("sizes")) weight.layout.sizes.push_back(size.at("as_int").get<int64_t>());
    for (const Json& stride : meta.at("strides")) weight.layout.strides.push_back(stride.at("as_int").get<int64_t>());
    return weight;
  }

 private:
  std::array<Json, 2> configs_;
};

ProgramInput user_input_in(const Json& graph, const Argument& argument, const Leaf& leaf) {
  ProgramInput input{
      .kind = ProgramInput::Kind::constant, .name = leaf.name, .path = leaf.path, .constant = argument.constant};
  if (argument.kind == Argument::Kind::complex) argument.constant.refuse("an input");
  if (argument.kind == Argument::Kind::constant) return input;
  if (!graph.at("tensor_values").contains(argument.name)) {
    const Expression value = size_in(graph.at("sym_int_values").at(argument.name));
    if (value.kind == Expression::Kind::integer) {
      input.constant = Integer{value.integer};
    } else {
      input.kind = ProgramInput::Kind::integer;
      input.sizes.push_back(value);
    }
    return input;
  }
  const Json& meta = graph.at("tensor_values").at(argument.name);
  input.kind = ProgramInput::Kind::tensor;
  input.type = type_in_export(meta.at("dtype").get<int64_t>());
  for (const Json& size : meta.at("sizes")) input.sizes.push_back(size_in(size));
  return input;
}

void read_inputs(const Archive& archive, const Json& module, ExportedProgram& program) {
  const WeightIndex weights(archive);
  const std::vector<Leaf> leaves = user_input_leaves(module);
  auto leaf = leaves.begin();
  for (const Argument& argument : program.graph.inputs) {
    const auto [kind, spec] = only_member(module.at("signature").at("input_specs").at(program.inputs.size()));
    if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant")
      program.inputs.push_back(weights.find(spec.at(kind + "_name").get<std::string>()));
    else if (kind == "token")
      program.inputs.push_back({.kind = ProgramInput::Kind::constant, .constant = Unusable{"a token has no value"}});
    else if ((kind == "user_input" || kind == "constant_input") && leaf != leaves.end())
      program.inputs.push_back(user_input_in(module.at("graph"), argument, *leaf++));
    else
      throw Error(ErrorCode::unsupported, "an input of the kind {:?} is not supported", kind);
  }
}

// A program from run_decompositions has no writes. It gives the new value of an input as a further result.
void note_changed_input(ExportedProgram& program, const std::string& placeholder, const std::string& value) {
  const auto is_returned = [&](const Argument& output) {
    return output.name == value && program.output_names[&output - program.graph.outputs.data()];
  };
  if (std::ranges::any_of(program.graph.outputs, is_returned)) return;
  const auto input = std::ranges::find(program.graph.inputs, placeholder, &Argument::name);
  program.changed_inputs.push_back(
      input == program.graph.inputs.end() ? placeholder : program.inputs[input - program.graph.inputs.begin()].name);
}

void read_outputs(const Json& module, ExportedProgram& program) {
  TreeReader reader(module);
  reader.add(Json::parse(call_signature(module).at("out_spec").get<std::string>()).at(1), "output");
  auto leaf = reader.leaves.begin();
  Json specs = module.at("signature").at("output_specs");
  while (!program.graph.outputs.empty() && specs.at(0).contains("token")) {
    specs.erase(0);
    program.graph.outputs.erase(program.graph.outputs.begin());
  }
  for (size_t i = 0; i < program.graph.outputs.size(); ++i) {
    const std::string kind = only_member(specs.at(i)).first;
    if (kind != "user_input_mutation" && (kind != "user_output" || leaf == reader.leaves.end()))
      throw Error(ErrorCode::unsupported,
                  "an output of the kind {:?} is not supported: a compiled model keeps no state", kind);
    program.output_names.push_back(kind == "user_output" ? std::optional(leaf++->name) : std::nullopt);
  }
  for (size_t i = 0; i < program.graph.outputs.size(); ++i)
    if (!program.output_names[i])
      note_changed_input(program, specs.at(i).front().at("user_input_name").get<std::string>(),
                         program.graph.outputs[i].name);
}

ExportedProgram program_in(const Archive& archive, const Json& model) {
  if (const auto major = model.at("schema_version").at("major").get<int64_t>(); major != kSchemaMajor)
    throw Error(ErrorCode::unsupported, "expected version {} of the torch.export schema, found {}", kSchemaMajor,
                major);
  const Json& module = model.at("graph_module");
  ExportedProgram program{.graph = graph_in(module.at("graph"), 0)};
  read_inputs(archive, module, program);
  read_outputs(module, program);
  for (const auto& [symbol, bounds] : model.at("range_constraints").items()) {
    Range& range = program.ranges[symbol];
    if (bounds.at("min_val").is_number()) range.low = bounds.at("min_val").get<int64_t>();
    if (bounds.at("max_val").is_number()) range.high = bounds.at("max_val").get<int64_t>();
  }
  if (model.contains("guards_code")) model.at("guards_code").get_to(program.guards);
  return program;
}

}  // namespace

ExportedProgram read_program(const Archive& archive) {
  try {
    return program_in(archive, Json::parse(archive.description("models/model.json")));
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::file, "the exported program is damaged: {}", error.what());
  }
}

}  // namespace pliant::torch_import
