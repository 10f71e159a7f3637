#include "frontends/onnx/definitions.h"

#include <fmt/ranges.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <locale>
#include <set>

#include "frontends/onnx/model_proto.h"
#include "frontends/onnx/ports.h"

namespace pliant::onnx_import {
namespace {

std::string full_name(const onnx::NodeProto& node) {
  return plain_domain(node.domain()).empty() ? node.op_type() : node.domain() + "/" + node.op_type();
}

bool is_known_domain(std::string_view domain) {
  static const auto kDomains = [] {
    std::set<std::string, std::less<>> domains;
    for (const auto& [name, range] : onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map())
      domains.insert(name);
    for (const std::string_view name : operator_names())
      if (const size_t slash = name.find('/'); slash != std::string_view::npos) domains.emplace(name.substr(0, slash));
    return domains;
  }();
  return kDomains.contains(domain);
}

using Parameter = onnx::OpSchema::FormalParameter;

bool takes(const Parameter& parameter, DType dtype) {
  static const auto kTensorTypes = [] {
    std::map<DType, std::string> types;
    for (const DTypeInfo& element : kDTypes) {
      std::string name = onnx::TensorProto::DataType_Name(static_cast<int>(element.dtype));
      std::ranges::transform(name, name.begin(), [](char c) { return std::tolower(c, std::locale::classic()); });
      types[element.dtype] = "tensor(" + name + ")";
    }
    return types;
  }();
  const std::string& name = kTensorTypes.at(dtype);
  return std::ranges::any_of(parameter.GetTypes(), [&](onnx::DataType type) { return *type == name; });
}

void expect_between(int count, int least, int most, std::string_view what) {
  if (count < least) throw Error(ErrorCode::model, "expected at least {} {}, found {}", least, what, count);
  if (count > most) throw Error(ErrorCode::model, "expected at most {} {}, found {}", most, what, count);
}

}  // namespace

Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports, Opsets inherited) {
  const auto& known = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  for (const auto& opset : imports) inherited.erase(std::string(plain_domain(opset.domain())));
  for (const auto& opset : imports) {
    const std::string domain(plain_domain(opset.domain()));
    if (const auto range = known.find(domain); range != known.end() && opset.version() > range->second.second)
      throw Error(ErrorCode::unsupported, "the model uses opset {} of {}, and the newest that Pliant knows is {}",
                  opset.version(), domain.empty() ? "ai.onnx" : domain, range->second.second);
    if (opset.version() < 1 && domain.empty())
      throw Error(ErrorCode::model, "expected an opset of ai.onnx from 1 on, found {}", opset.version());
    inherited[domain] = std::max(inherited[domain], opset.version());  // Of several, the highest counts.
  }
  return inherited;
}

bool Definition::is_supported() const {
  return translation || function || is_import ||
         (schema && (schema->HasFunction() || schema->HasContextDependentFunction()));
}

void Definition::check_counts(const onnx::NodeProto& node) const {
  if (!function && !schema) return;
  expect_between(node.input_size(), function ? 0 : schema->min_input(),
                 function ? function->input_size() : schema->max_input(), "inputs");
  expect_between(node.output_size(), 0, function ? function->output_size() : schema->max_output(), "outputs");
}

void Definition::check_inputs(const Values& inputs) const {
  if (!schema) return;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Parameter& parameter = schema->inputs()[std::min(i, schema->inputs().size() - 1)];
    if (!inputs[i] && parameter.GetOption() == onnx::OpSchema::Variadic)
      throw Error(ErrorCode::model, "input {} is required", i);
    if (!inputs[i] || !inputs[i].type().is_tensor()) continue;
    const DType dtype = inputs[i].dtype();
    if (takes(parameter, dtype)) continue;
    const auto& newest = onnx::OpSchemaRegistry::Schema(schema->Name(), schema->domain())->inputs();
    const auto same = std::ranges::find(newest, parameter.GetName(), &Parameter::GetName);
    const Parameter& widest = same == newest.end() ? parameter : *same;
    if (takes(widest, dtype)) continue;
    std::vector<DType> allowed;
    for (const DTypeInfo& candidate : kDTypes)
      if (takes(widest, candidate.dtype)) allowed.push_back(candidate.dtype);
    throw Error(ErrorCode::model, "expected input {} ({}) to be {}, found {}", i, parameter.GetName(),
                allowed.empty() ? "a sequence or an optional" : fmt::format("of type {}", fmt::join(allowed, ", ")),
                inputs[i].type());
  }
}

onnx::FunctionProto Definition::standard_body(const onnx::NodeProto& node, const Values& inputs) const {
  onnx::FunctionProto body;
  try {
    schema->Verify(node);
    if (schema->HasContextDependentFunction()) {
      std::vector<onnx::TypeProto> types;
      for (const Value input : inputs) types.push_back(input ? type_to_proto(input.type()) : onnx::TypeProto());
      if (!schema->BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types), body,
                                                 schema->context_dependent_function_opset_versions().back()))
        throw std::runtime_error("the standard defines no result for these attributes and input types");
    } else {
      body = *schema->GetFunction();
    }
  } catch (const std::exception& error) {
    throw Error(ErrorCode::model, "{}", error.what());
  }
  for (const auto& [name, attribute] : schema->attributes()) {
    body.add_attribute(name);
    if (attribute.default_value.has_type()) *body.add_attribute_proto() = attribute.default_value;
  }
  return body;
}

Definitions::Definitions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& function : model.functions()) {
    const auto [first, is_new] =
        functions_.try_emplace({plain_domain(function.domain()), function.name(), function.overload()}, &function);
    if (!is_new && first->second->SerializeAsString() != function.SerializeAsString())
      throw Error(ErrorCode::model, "two functions of the domain {:?} are named {:?}", function.domain(),
                  function.name());
  }

  struct Uses {
    int64_t count = 0;
    std::string first;
  };
  std::map<std::string, Uses> unsupported;
  std::set<const onnx::FunctionProto*> reached;
  std::vector<std::pair<const NodeProtos*, Opsets>> pending{{&model.graph().node(), read_opsets(model.opset_import())}};
  while (!pending.empty()) {
    const auto [nodes, opsets] = std::move(pending.back());
    pending.pop_back();
    node_count_ += nodes->size();
    for (const onnx::NodeProto& node : *nodes) {
      const Definition definition = find(node, opsets);
      has_imports_ |= definition.is_import;
      if (!definition.is_supported() && unsupported[full_name(node)].count++ == 0)
        unsupported[full_name(node)].first = describe_node(node);
      if (definition.function && reached.insert(definition.function).second)
        pending.emplace_back(&definition.function->node(), read_opsets(definition.function->opset_import(), opsets));
      for (const onnx::AttributeProto& attribute : node.attribute())
        if (attribute.has_g()) pending.emplace_back(&attribute.g().node(), opsets);
    }
  }
  if (unsupported.empty()) return;
  std::string list;
  for (const auto& [name, uses] : unsupported)
    list += fmt::format("\n  {}, in {}{}", name, uses.first,
                        uses.count > 1 ? fmt::format(" and {} more", uses.count - 1) : "");
  throw Error(ErrorCode::unsupported, "these operators are not supported:{}", list);
}

int64_t Definitions::expanded_count(const NodeProtos& nodes, int levels) {
  // A function that calls itself finds the 0 that it starts with.
  const auto [entry, is_new] = expanded_counts_.try_emplace(&nodes);
  if (!is_new || levels == 0) return entry->second;
  int64_t count = nodes.size();
  const auto add = [&](const NodeProtos& inner) { count = saturating::add(count, expanded_count(inner, levels - 1)); };
  for (const onnx::NodeProto& node : nodes) {
    if (const onnx::FunctionProto* function = function_for(node)) add(function->node());
    for (const onnx::AttributeProto& attribute : node.attribute())
      if (attribute.has_g()) add(attribute.g().node());
  }
  return entry->second = count;
}

const onnx::FunctionProto* Definitions::function_for(const onnx::NodeProto& node) const {
  const auto found = functions_.find({plain_domain(node.domain()), node.op_type(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

Definition Definitions::find(const onnx::NodeProto& node, const Opsets& opsets) const {
  if (const onnx::FunctionProto* function = function_for(node)) return {.function = function};
  const std::string_view domain = plain_domain(node.domain());
  if (domain == "com.microsoft.nchwc" || domain == "com.ms.internal.nhwc")
    throw Error(ErrorCode::unsupported,
                "{} is in the domain {:?}, whose layouts ONNX Runtime chose for one machine: use the original model, "
                "or save the optimized one at the extended level (ORT_ENABLE_EXTENDED)",
                describe_node(node), domain);
  if (!domain.empty() && !is_known_domain(domain)) return {.is_import = true};
  Definition definition{.translation = find_operator(full_name(node))};
  const auto opset = opsets.find(domain);
  if (opset == opsets.end() && definition.translation)
    throw Error(ErrorCode::model, "{} is in the domain {:?}, for which the model names no opset", describe_node(node),
                domain);
  if (opset == opsets.end()) return {};
  definition.opset = opset->second;
  definition.schema =
      onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(opset->second), std::string(domain));
  return definition;
}

}  // namespace pliant::onnx_import
