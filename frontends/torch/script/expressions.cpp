#include <algorithm>
#include <charconv>
#include <cmath>

#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/lists.h"
#include "frontends/torch/script/interpreter.h"

namespace pliant::torch_import {
namespace {

using Kind = Expression::Kind;

// TorchScript has checked that it is not None where this is used.
Object content_of(const Object& object) { return object.is<Maybe>() ? *object.get_if<Maybe>()->value : object; }

// "List" for List[int].
std::string head_of(const Expression& type) {
  return (type.kind == Kind::subscript ? type.parts[0] : type).dotted_name();
}

void add_missing(const Expression& expression, const CodeFile& file, MissingOperators& missing) {
  const std::string name = expression.kind == Kind::call ? operator_called(expression.parts[0].dotted_name()) : "";
  if (!name.empty() && !has_operator(name)) missing.add(name, file.user_line_at(expression.offset));
  for (const Expression& part : expression.parts) add_missing(part, file, missing);
}

void add_missing(const std::vector<Statement>& block, const CodeFile& file, MissingOperators& missing) {
  for (const Statement& statement : block) {
    add_missing(statement.value, file, missing);
    add_missing(statement.body, file, missing);
    add_missing(statement.otherwise, file, missing);
  }
}

void add_missing(const Code& code, MissingOperators& missing) {
  for (const auto& [path, file] : code.files()) {
    for (const auto& [name, function] : file.source().functions) add_missing(function.body, file, missing);
    for (const auto& [class_name, definition] : file.source().classes)
      for (const auto& [name, method] : definition.methods) add_missing(method.body, file, missing);
  }
}

}  // namespace

const std::string& Interpreter::line_at(size_t offset) const {
  if (!frame_->file || frame_->file->user_line_at(offset).empty()) return frame_->caller_line;
  return frame_->file->user_line_at(offset);
}

Objects Interpreter::evaluate_all(std::span<const Expression> expressions) {
  Objects values;
  for (const Expression& expression : expressions) values.push_back(evaluate(expression));
  return values;
}

Object Interpreter::evaluate(const Expression& expression) {
  const Deeper deeper(*this);
  switch (expression.kind) {
    case Kind::name: return variable(expression.text);
    case Kind::integer: return Integer{expression.integer};
    case Kind::real: return Real::of(expression.real);
    case Kind::imaginary:
      return apply_operator("Complex", {{Integer{0}, Real::of(expression.real)}}, expression.offset);
    case Kind::text: return Text{expression.text};
    case Kind::attribute: return attribute(content_of(evaluate(expression.parts[0])), expression.text);
    case Kind::call: return call(expression);
    case Kind::subscript: return apply_operator("__getitem__", {evaluate_all(expression.parts)}, expression.offset);
    case Kind::tuple: return Tuple(evaluate_all(expression.parts));
    case Kind::list: return make_list(context_, evaluate_all(expression.parts));
    case Kind::dict: return DictRef{context_.heap.add(Tuple(evaluate_all(expression.parts), DictRef::kType))};
    default:
      if (expression.text == "-" && expression.parts.size() == 1)
        return apply_operator("neg", {evaluate_all(expression.parts)}, expression.offset);
      if ((expression.text == "+" || expression.text == "-") && expression.parts.back().kind == Kind::imaginary)
        return apply_operator(expression.text == "+" ? "add" : "sub", {evaluate_all(expression.parts)},
                              expression.offset);
      throw Error(ErrorCode::file, "TorchScript does not save code with {:?}", expression.text);
  }
}

Object Interpreter::variable(const std::string& name) const {
  // A variable may hide a global name, but only once it is assigned.
  if (const auto found = frame_->variables.find(name);
      found != frame_->variables.end() && !context_.heap[found->second].is<Unset>())
    return context_.heap[found->second];
  if (name == "None") return None{};
  if (name == "True" || name == "False") return Boolean{name == "True"};
  if (name == "inf" || name == "nan") return Real::of(name == "inf" ? HUGE_VAL : std::nan(""));
  return Name{name};
}

Object Interpreter::attribute(const Object& owner, const std::string& name) {
  if (owner.is<Undefined, Unusable>()) return owner;
  const Name* global = owner.get_if<Name>();
  const Instance* instance = owner.get_if<Instance>();
  const Tuple* tuple = owner.get_if<Tuple>();
  if (global && global->path == "CONSTANTS") {
    size_t number = constants_.size();
    std::from_chars(name.data() + 1, name.data() + name.size(), number);
    if (number >= constants_.size()) throw Error(ErrorCode::file, "the file lacks the constant {}", name);
    return constants_[number];
  }
  if (instance && instance->attributes->contains(name)) return context_.heap.attribute(instance->attributes->at(name));
  if (!global && !instance && !tuple)
    return name == "value" ? owner : Unusable{fmt::format("a {} has no attribute {:?}", type_name(owner), name)};

  const std::string& type = global ? global->path : (instance ? instance->type : tuple->type);
  if (const ClassDefinition* definition = code_.find_class(type)) {
    const auto field = std::ranges::find(definition->fields, name, &Parameter::name);
    const size_t position = field - definition->fields.begin();
    if (tuple && field != definition->fields.end() && position < tuple->items->size()) return (*tuple->items)[position];
    if (field != definition->fields.end() && field->default_value) return evaluate(*field->default_value);
  }
  if (!global) throw Error(ErrorCode::model, "{} has no attribute {:?}", type, name);
  return Name{type + "." + name};
}

Object Interpreter::call(const Expression& expression) {
  const Expression& callee = expression.parts[0];
  const std::span<const Expression> parts = std::span(expression.parts).subspan(1);
  if (callee.kind == Kind::name) {
    call_offset_ = expression.offset;
    if (std::optional<Object> result = special_form(callee.text, parts)) return *std::move(result);
  }
  const bool has_owner = callee.kind == Kind::attribute;
  const Object owner = content_of(evaluate(has_owner ? callee.parts[0] : callee));
  Arguments arguments;
  for (const Expression& part : parts) {
    if (part.kind == Kind::keyword)
      arguments.keywords.emplace_back(part.text, evaluate(part.parts[0]));
    else
      arguments.positional.push_back(evaluate(part));
  }
  call_offset_ = expression.offset;
  if (const Name* global = owner.get_if<Name>())
    return call_named(has_owner ? global->path + "." + callee.text : global->path, arguments, expression.offset);
  if (owner.is<TensorRef>() && callee.text == "tolist") return apply_operator("tolist", {{owner}}, expression.offset);
  return call_method(owner.as<Instance>("a module"), callee.text, std::move(arguments));
}

// Those that take a type, or that Python has built in.
std::optional<Object> Interpreter::special_form(const std::string& name, std::span<const Expression> parts) {
  const size_t offset = call_offset_;
  if (name == "uninitialized") return Undefined{};
  constexpr std::pair<std::string_view, const char*> kConversions[] = {
      {"int", "Int"}, {"float", "Float"}, {"bool", "Bool"},    {"number", "item"},
      {"str", "str"}, {"print", "Print"}, {"sorted", "sorted"}};
  const bool is_annotation = name == "annotate" && parts.size() == 2;
  const auto* conversion = std::ranges::find(kConversions, is_annotation ? head_of(parts[0]) : name,
                                             &std::pair<std::string_view, const char*>::first);
  if (conversion != std::end(kConversions))
    return apply_operator(conversion->second, {evaluate_all(parts.subspan(is_annotation ? 1 : 0))}, offset);
  if (parts.size() != 2) return std::nullopt;
  if (is_annotation) return evaluate(parts[1]);
  if (name == "unchecked_cast")
    return head_of(parts[0]) == "Optional" ? evaluate(parts[1]) : content_of(evaluate(parts[1]));
  if (name == "isinstance") return Boolean{is_instance(evaluate(parts[0]), parts[1])};
  if (name == "getattr") return attribute(content_of(evaluate(parts[0])), parts[1].text);
  return std::nullopt;
}

Dim Interpreter::is_instance(const Object& object, const Expression& type) {
  if (object.is<Unusable>()) object.refuse("a value");
  if (const Maybe* maybe = object.get_if<Maybe>())
    return select(maybe->present, is_instance(*maybe->value, type), is_instance(None{}, type));
  std::string head = head_of(type);
  const std::span<const Expression> inner = std::span(type.parts).subspan(type.kind == Kind::subscript ? 1 : 0);
  if (type.kind == Kind::tuple || head == "Union" || head == "Optional") {
    Dim matches = head == "Optional" && object.is<None>();
    for (const Expression& each : inner) matches = either(matches, is_instance(object, each));
    return matches;
  }
  if (const Instance* instance = object.get_if<Instance>()) return instance->type == head;
  if (object.is<Tuple>() && object.get_if<Tuple>()->type == head) return 1;
  if (head == "number") return object.is<Integer, Real>();
  if (head == "NoneType") return object.is<None>();
  if (head == "List" || head == "Tuple" || head == "Dict") head[0] = static_cast<char>(std::tolower(head[0]));
  if (head != type_name(object)) return 0;
  const bool shows_item =
      object.is<ListRef>() && !inner.empty() && context_.b.decide(less(0, length_of(context_, object))) == 1;
  return shows_item ? is_instance(item_at(context_, object, 0), inner[0]) : 1;
}

Object Interpreter::call_named(const std::string& path, const Arguments& arguments, size_t offset) {
  if (const std::string name = operator_called(path); !name.empty()) return apply_operator(name, arguments, offset);
  // PyTorch's fused attention would need nested tensors, so the plain path is built: see encoder_padding.h.
  if (path == "__torch__.torch.backends.mha.get_fastpath_enabled") return Boolean{0};
  if (const ScriptFunction function = code_.find_function(path)) return call_function(function, arguments);
  constexpr std::string_view kNew = ".__new__";
  const std::string type = path.ends_with(kNew) ? path.substr(0, path.size() - kNew.size()) : path;
  const ClassDefinition* definition = code_.find_class(type);
  if (!definition) throw Error(ErrorCode::unsupported, "the function {} is not supported", path);
  if (type == path) return Tuple(arguments.positional, type);
  Instance instance{type, std::make_shared<std::map<std::string, Address, std::less<>>>()};
  for (const Parameter& field : definition->fields) (*instance.attributes)[field.name] = context_.heap.add(Undefined{});
  return instance;
}

Object Interpreter::apply_operator(const std::string& name, const Arguments& arguments, size_t offset) {
  if (!has_operator(name)) {
    MissingOperators missing;
    missing.add(name, line_at(offset));
    add_missing(code_, missing);
    missing.refuse_if_any(context_);
  }
  if (name == "__getitem__" && arguments.positional[0].is<Undefined, Unusable>()) return arguments.positional[0];
  return call_operator_at(context_, name, arguments, line_at(offset));
}

}  // namespace pliant::torch_import
