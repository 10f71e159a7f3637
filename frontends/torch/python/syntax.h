#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// The part of Python that TorchScript saves code in, and that torch.export writes conditions on sizes in.
namespace pliant::torch_import {

struct Expression {
  enum class Kind : uint8_t {
    name,
    integer,
    real,
    imaginary,  // `real` times i
    text,
    attribute,  // parts[0].text
    call,       // parts[0](the other parts)
    keyword,    // text=parts[0], among the arguments of a call
    subscript,  // parts[0][the other parts]
    tuple,
    list,
    dict,       // Keys and values in turn.
    operation,  // The operator `text` on one or two parts, or "parts[0] if parts[1] else parts[2]".
  };

  Kind kind = Kind::name;
  std::string text;
  int64_t integer = 0;
  double real = 0;
  std::vector<Expression> parts;
  size_t offset = 0;  // Of its first byte in the file.

  bool is_name(std::string_view name) const { return kind == Kind::name && text == name; }
  // "a.b.c", or nothing if it is not made of names alone.
  std::string dotted_name() const;
};

struct Statement {
  enum class Kind : uint8_t { assign, evaluate, branch, for_loop, while_loop, with, finish };

  Kind kind = Kind::evaluate;
  std::optional<Expression> target;
  Expression value;  // Or the condition, what a loop runs over, or the context.
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

struct Parameter {
  std::string name;
  std::optional<Expression> type;
  std::optional<Expression> default_value;
};

struct FunctionDefinition {
  std::vector<Parameter> parameters;
  std::vector<Statement> body;
};

struct ClassDefinition {
  std::string base;
  std::vector<Parameter> fields;             // Those with a value are constants.
  std::vector<std::string> stateful_fields;  // The names of a module's buffers and parameters.
  std::map<std::string, FunctionDefinition, std::less<>> methods;
};

struct SourceFile {
  std::map<std::string, FunctionDefinition, std::less<>> functions;
  std::map<std::string, ClassDefinition, std::less<>> classes;
};

// Errors give the line.
SourceFile parse_file(std::string_view text);
Expression parse_expression(std::string_view text);

}  // namespace pliant::torch_import
