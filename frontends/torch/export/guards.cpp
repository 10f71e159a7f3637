// The language of guards is what PythonPrinter in torch/utils/_sympy/printers.py writes.
#include "frontends/torch/export/guards.h"

#include <algorithm>
#include <cmath>

#include "compiler/operators/basic.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/objects/control_flow.h"
#include "frontends/torch/objects/lists.h"

namespace pliant::torch_import {
namespace {

using Path = std::vector<std::string>;

constexpr std::string_view kFlatArguments = "flat_args";

// The operator of the table for each of Python's, and for each function whose name is not its own.
constexpr std::pair<std::string_view, std::string_view> kGuardOperators[] = {
    {"==", "eq"},
    {"!=", "ne"},
    {"<", "lt"},
    {"<=", "le"},
    {">", "gt"},
    {">=", "ge"},
    {"+", "add"},
    {"-", "sub"},
    {"*", "mul"},
    {"/", "div"},
    {"//", "floordiv"},
    {"%", "remainder"},
    {"**", "pow"},
    {"&", "__and__"},
    {"|", "__or__"},
    {"^", "__xor__"},
    {"not", "__not__"},
    {"abs", "abs"},
    {"min", "min"},
    {"max", "max"},
    {"round", "round"},
    {"float", "Float"},
    {"torch.sym_float", "Float"},
    {"torch._sym_sqrt", "sqrt"},
};

// {"state", "0"} for L['state'][0], and nothing for what is not of that kind.
std::optional<Path> path_in(const Expression& source) {
  if (source.is_name("L")) return Path();
  const bool is_item = source.kind == Expression::Kind::subscript && source.parts.size() == 2;
  if (!is_item && source.kind != Expression::Kind::attribute) return std::nullopt;
  std::optional<Path> path = path_in(source.parts[0]);
  const Expression& key = is_item ? source.parts[1] : source;
  if (path) path->push_back(key.kind == Expression::Kind::integer ? std::to_string(key.integer) : key.text);
  return path;
}

class GuardReader {
 public:
  GuardReader(Context& context, const ExportedProgram& program, const Objects& inputs) : context_(context) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (program.inputs[i].kind == ProgramInput::Kind::weight) continue;
      by_path_.emplace(program.inputs[i].path, inputs[i]);
      in_order_.emplace_back(program.inputs[i].name, inputs[i]);
    }
  }

  void require(const std::string& guard) {
    Dim holds;
    try {
      holds = truth(parse_expression(guard));
    } catch (const Error& error) {
      throw Error(error.code() == ErrorCode::limit ? error.code() : ErrorCode::unsupported,
                  "cannot check the program's guard {}: {}", with_names(guard), error.what());
    }
    context_.b.require(holds, "it was exported for inputs with " + with_names(guard));
  }

 private:
  std::string with_names(std::string guard) const {
    for (size_t i = 0; i < in_order_.size(); ++i) {
      const std::string numbered = fmt::format("L['{}'][{}]", kFlatArguments, i), &name = in_order_[i].first;
      for (size_t at = 0; (at = guard.find(numbered, at)) != std::string::npos; at += name.size())
        guard.replace(at, numbered.size(), name);
    }
    return guard;
  }

  Object input_at(Path path) const {
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
    if (std::ranges::count(path, "_base") > 0)
      throw Error(ErrorCode::unsupported, "the example was a view of another tensor; export with a clone() of it");
    if (path.size() > 1) {
      // A strict export numbers the inputs.
      for (size_t i = 0; i < in_order_.size(); ++i)
        if (path == Path{std::string(kFlatArguments), std::to_string(i)}) return in_order_[i].second;
      // The program has the input "args_0" for L['args'][0] of *args, and "mask" for L['kwargs']['mask'] of **kwargs.
      const std::string gatherer = path[0];
      path.erase(path.begin());
      for (const std::string& name : {gatherer + "_" + path[0], path[0]})
        if (const auto found = by_path_.find(replaced(path, 0, name)); found != by_path_.end()) return found->second;
    }
    throw Error(ErrorCode::unsupported, "it names something that is not an input");
  }

  Dim truth(const Expression& condition) { return context_.truth(evaluate(condition)); }

  Object evaluate(const Expression& expression) {
    context_.count_step();
    if (expression.kind == Expression::Kind::integer) return Integer{expression.integer};
    if (expression.kind == Expression::Kind::real) return Real::of(expression.real);
    if (const std::optional<Path> path = path_in(expression)) return input_at(*path);
    if (expression.kind == Expression::Kind::call) return call(expression);
    if (expression.kind == Expression::Kind::operation) return operate(expression.text, expression.parts);
    if (expression.kind == Expression::Kind::subscript && expression.parts.size() == 2) {
      const Object sizes = evaluate(expression.parts[0]);
      return item_at(context_, sizes, evaluate(expression.parts[1]).integer());
    }
    const std::string name = expression.dotted_name();
    if (name == "True" || name == "False") return Boolean{name == "True"};
    if (name == "inf" || name == "math.inf") return Real::of(HUGE_VAL);
    if (name == "nan" || name == "math.nan") return Real::of(std::nan(""));
    throw Error(ErrorCode::unsupported, "expected a number or a size, found {:?}", expression.text);
  }

  // A model's inputs count as contiguous.
  Object call(const Expression& expression) {
    const Expression& callee = expression.parts[0];
    const bool is_method = callee.kind == Expression::Kind::attribute && path_in(callee.parts[0]);
    if (!is_method) return apply_named(callee.dotted_name(), std::span(expression.parts).subspan(1));
    const Dims shape = context_.shape(evaluate(callee.parts[0]).as<TensorRef>("a tensor"));
    if (expression.parts.size() == 1) {
      if (callee.text == "size") return make_list(context_, shape);
      if (callee.text == "stride") return make_list(context_, packed_strides(shape, {}));
      if (callee.text == "storage_offset") return Integer{0};
    }
    throw Error(ErrorCode::unsupported, "this call of {:?} is not supported", callee.text);
  }

  Object operate(const std::string& name, const std::vector<Expression>& parts) {
    const auto value = [&](size_t part) -> Block { return [&, part] { return evaluate(parts[part]); }; };
    const Block second = [&] { return Boolean{truth(parts[1])}; };
    if (name == "if") return branch(context_, truth(parts[1]), value(0), value(2));
    if (name == "and") return branch(context_, truth(parts[0]), second, [] { return Boolean{0}; });
    if (name == "or") return branch(context_, truth(parts[0]), [] { return Boolean{1}; }, second);
    if (name == "-" && parts.size() == 1) return call_operator(context_, "neg", {{evaluate(parts[0])}});
    return apply_named(name, parts);
  }

  Object apply_named(std::string_view python, std::span<const Expression> parts) {
    constexpr std::string_view kMath = "math.";
    const auto* listed = std::ranges::find(kGuardOperators, python, [](const auto& entry) { return entry.first; });
    std::string_view name = python.starts_with(kMath) ? python.substr(kMath.size()) : "";
    if (listed != std::end(kGuardOperators)) name = listed->second;
    if (!has_operator(name)) throw Error(ErrorCode::unsupported, "the function {:?} is not supported", python);
    Objects operands;
    for (const Expression& part : parts) {
      operands.push_back(evaluate(part));
      if (!operands.back().is_number()) operands.back().refuse("a number");
      if (operands.size() == 2 && (name == "min" || name == "max"))
        operands = {call_operator(context_, name, {operands})};
    }
    if (operands.size() == 1 && (name == "min" || name == "max")) return operands[0];
    const Object result = call_operator(context_, name, {operands});
    return name == "round" && parts.size() == 1 ? call_operator(context_, "Int", {{result}}) : result;
  }

  Context& context_;
  std::map<Path, Object> by_path_;
  std::vector<std::pair<std::string, Object>> in_order_;
};

}  // namespace

void require_guards(Context& context, const ExportedProgram& program, const Objects& inputs) {
  GuardReader reader(context, program, inputs);
  for (const std::string& guard : program.guards) reader.require(guard);
}

}  // namespace pliant::torch_import
