#include <algorithm>

#include "frontends/torch/aten/autocast.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/control_flow.h"
#include "frontends/torch/objects/lists.h"
#include "frontends/torch/script/encoder_padding.h"
#include "frontends/torch/script/interpreter.h"

namespace pliant::torch_import {
namespace {

using StatementKind = Statement::Kind;
using Names = std::vector<std::string_view>;

void collect_names(const Expression& target, Names& names) {
  if (target.kind == Expression::Kind::name) names.push_back(target.text);
  if (target.kind == Expression::Kind::tuple)
    for (const Expression& part : target.parts) collect_names(part, names);
}

void collect_assigned(std::span<const Statement> block, Names& names) {
  for (const Statement& statement : block) {
    if (statement.target) collect_names(*statement.target, names);
    collect_assigned(statement.body, names);
    collect_assigned(statement.otherwise, names);
  }
}

Names assigned_in(std::span<const Statement> block) {
  Names names;
  collect_assigned(block, names);
  return names;
}

// The saved methods of torch.autocast only keep its arguments. TorchScript's own compiler gives it its effect.
std::optional<AutocastRegion> autocast_region(Context& context, const Instance& manager) {
  if (!manager.type.starts_with("__torch__.torch.") || !manager.type.ends_with(".autocast")) return std::nullopt;
  const auto field = [&](std::string_view name) {
    const auto cell = manager.attributes->find(name);
    if (cell == manager.attributes->end())
      throw Error(ErrorCode::model, "{} has no attribute {:?}", manager.type, name);
    return context.heap[cell->second];
  };
  return std::make_optional<AutocastRegion>(context, field("device"), field("fast_dtype"), field("_enabled"));
}

}  // namespace

Interpreter::Deeper::Deeper(Interpreter& interpreter, Frame* frame)
    : interpreter_(interpreter), outer_(interpreter.frame_) {
  interpreter.context_.count_step();
  if (interpreter.depth_ >= kMaxDepth)
    throw Error(ErrorCode::limit, "calls and blocks are nested past the limit of {}", kMaxDepth);
  ++interpreter.depth_;
  if (frame) interpreter.frame_ = frame;
}

Interpreter::Deeper::~Deeper() {
  --interpreter_.depth_;
  interpreter_.frame_ = outer_;
}

Object Interpreter::call_method(const Instance& self, std::string_view name, Arguments arguments) {
  const ScriptFunction method = code_.find_method(self.type, name);
  if (!method) throw Error(ErrorCode::model, "{} has no method {:?}", self.type, name);
  arguments.positional.insert(arguments.positional.begin(), self);
  Object result = call_function(method, arguments);
  if (!has_fast_path(context_, self, *method.definition)) return result;
  return with_fast_path_padding(context_, *this, arguments, result);
}

Object Interpreter::call_function(const ScriptFunction& function, const Arguments& arguments) {
  const auto& [parameters, body] = *function.definition;
  if (arguments.positional.size() > parameters.size())
    throw Error(ErrorCode::model, "expected at most {} arguments, found {}", parameters.size(),
                arguments.positional.size());
  Frame frame{function.file, line_at(call_offset_)};
  const Deeper deeper(*this, &frame);
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    const auto keyword = std::ranges::find(arguments.keywords, parameter.name, &std::pair<std::string, Object>::first);
    Object value;
    if (i < arguments.positional.size())
      value = arguments.positional[i];
    else if (keyword != arguments.keywords.end())
      value = keyword->second;
    else if (parameter.default_value)
      value = evaluate(*parameter.default_value);
    else
      throw Error(ErrorCode::model, "the argument {:?} is missing", parameter.name);
    frame.variables[parameter.name] = context_.heap.add(std::move(value));
  }
  // Every variable has its cell before any branch or loop begins, so that those see what changes.
  for (const std::string_view name : assigned_in(body))
    if (!frame.variables.contains(name)) frame.variables[name] = context_.heap.add(Unset{});
  const bool returns = !body.empty() && body.back().kind == StatementKind::finish;
  execute(std::span(body).first(body.size() - (returns ? 1 : 0)));
  return returns ? evaluate(body.back().value) : Object();
}

void Interpreter::execute(std::span<const Statement> block) {
  const Deeper deeper(*this);
  for (const Statement& statement : block) {
    switch (statement.kind) {
      case StatementKind::assign:
      case StatementKind::evaluate: {
        const Object value = evaluate(statement.value);
        if (statement.target) assign(*statement.target, value);
        break;
      }
      case StatementKind::branch:
        branch(
            context_, condition(statement.value, "if"), [&] { return execute(statement.body), Object(); },
            [&] { return execute(statement.otherwise), Object(); });
        break;
      case StatementKind::for_loop:
      case StatementKind::while_loop: execute_loop(statement); break;
      case StatementKind::with: {
        const Instance manager = evaluate(statement.value).as<Instance>("a context manager");
        const Object entered = call_method(manager, "__enter__", {});
        if (statement.target) assign(*statement.target, entered);
        const std::optional<AutocastRegion> region = autocast_region(context_, manager);
        execute(statement.body);
        call_method(manager, "__exit__", {Objects(3)});
        break;
      }
      case StatementKind::finish:
        throw Error(ErrorCode::file, "expected `return` only at the end of a function, as TorchScript saves it");
    }
  }
}

Dim Interpreter::condition(const Expression& expression, std::string_view keyword) {
  const Object value = evaluate(expression);
  context_.move_to(describe_place(keyword, line_at(expression.offset)));
  return value.is<Boolean>() ? value.integer() : call_operator(context_, "Bool", {{value}}).integer();
}

void Interpreter::execute_loop(const Statement& loop) {
  std::vector<Address> locals;
  for (const std::string_view name : assigned_in({&loop, 1}))
    if (const Address cell = frame_->variables.at(name); context_.heap[cell].is<Unset>()) locals.push_back(cell);
  Loop plan{.body = [&](const Dim& counter) {
    if (loop.target) assign(*loop.target, Integer{counter});
    execute(loop.body);
    // Otherwise the next trip would find them set, and carry them through its own loops and branches.
    for (const Address cell : locals) context_.heap.put(cell, Unset{});
  }};
  const Expression& range = loop.value;
  if (loop.kind == StatementKind::while_loop)
    plan.condition = [&] { return condition(loop.value, "while"); };
  else if (range.kind == Expression::Kind::call && range.parts.size() == 2 && range.parts[0].is_name("range"))
    plan.trips = evaluate(range.parts[1]).integer();
  else
    throw Error(ErrorCode::file, "expected `for` to run over range(n), as TorchScript saves it");
  context_.move_to(describe_place(loop.kind == StatementKind::while_loop ? "while" : "for", line_at(range.offset)));
  run_loop(context_, plan);
}

void Interpreter::assign(const Expression& target, const Object& value) {
  if (target.kind == Expression::Kind::name) return context_.heap.put(frame_->variables.at(target.text), value);
  if (target.kind == Expression::Kind::tuple) {
    const bool is_void = value.is<Undefined, Unusable>();
    const Objects items = is_void ? Objects(target.parts.size(), value) : unpack(context_, value, target.parts.size());
    for (size_t i = 0; i < items.size(); ++i) assign(target.parts[i], items[i]);
    return;
  }
  if (target.kind != Expression::Kind::attribute)
    throw Error(ErrorCode::file, "expected a name or an attribute to assign to");
  const Instance owner = evaluate(target.parts[0]).as<Instance>("an object");
  const auto cell = owner.attributes->find(target.text);
  if (cell == owner.attributes->end())
    throw Error(ErrorCode::model, "{} has no attribute {:?}", owner.type, target.text);
  context_.move_to(describe_place("an assignment", line_at(target.offset)));
  context_.heap.assign_attribute(cell->second, value);
}

}  // namespace pliant::torch_import
