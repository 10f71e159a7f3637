#pragma once

#include "frontends/torch/aten/schema.h"
#include "frontends/torch/script/code.h"

namespace pliant::torch_import {

// Runs TorchScript on symbolic values, which builds its IR. Calls are inlined; branches and loops stay what they are.
class Interpreter {
 public:
  Interpreter(Context& context, const Code& code, Objects constants)
      : context_(context), code_(code), constants_(std::move(constants)) {}

  Object call_method(const Instance& self, std::string_view name, Arguments arguments);
  Object evaluate(const Expression& expression);

 private:
  static constexpr int kMaxDepth = 600;  // Of calls, blocks and expressions together.

  struct Frame {
    const CodeFile* file = nullptr;
    std::string caller_line;
    std::unordered_map<std::string_view, Address> variables;
  };
  class Deeper;

  // statements.cpp
  Object call_function(const ScriptFunction& function, const Arguments& arguments);
  void execute(std::span<const Statement> block);
  void execute_loop(const Statement& loop);
  void assign(const Expression& target, const Object& value);
  Dim condition(const Expression& expression, std::string_view keyword);

  // expressions.cpp
  Object variable(const std::string& name) const;
  Object attribute(const Object& owner, const std::string& name);
  Object call(const Expression& expression);
  std::optional<Object> special_form(const std::string& name, std::span<const Expression> parts);
  Object call_named(const std::string& path, const Arguments& arguments, size_t offset);
  Object apply_operator(const std::string& name, const Arguments& arguments, size_t offset);
  Objects evaluate_all(std::span<const Expression> expressions);
  Dim is_instance(const Object& object, const Expression& type);
  const std::string& line_at(size_t offset) const;

  Context& context_;
  const Code& code_;
  Objects constants_;
  Frame outermost_;
  Frame* frame_ = &outermost_;
  size_t call_offset_ = 0;
  int depth_ = 0;
};

// One level of nesting, perhaps in a frame of its own, for as long as it lives.
class Interpreter::Deeper {
 public:
  explicit Deeper(Interpreter& interpreter, Frame* frame = nullptr);
  Deeper(const Deeper&) = delete;
  Deeper& operator=(const Deeper&) = delete;
  ~Deeper();

 private:
  Interpreter& interpreter_;
  Frame* outer_;
};

}  // namespace pliant::torch_import
