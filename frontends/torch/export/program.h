#pragma once

#include "frontends/torch/files/archive.h"
#include "frontends/torch/files/stored_tensor.h"
#include "frontends/torch/objects/object.h"
#include "frontends/torch/python/syntax.h"

// What torch.export.save writes, out of its JSON.
namespace pliant::torch_import {

struct Graph;

struct Argument {
  enum class Kind : uint8_t { constant, complex, named, list, graph };

  Kind kind = Kind::constant;
  Object constant;
  std::string name;
  std::vector<Argument> items;  // Of a list, or the two parts of a complex number.
  std::shared_ptr<const Graph> graph;
};

struct GraphNode {
  std::string target;
  std::string user_line;
  std::vector<Argument> positional;
  std::vector<std::pair<std::string, Argument>> keywords;
  std::vector<Argument> outputs;
};

struct Graph {
  std::vector<Argument> inputs;
  std::vector<GraphNode> nodes;
  std::vector<Argument> outputs;
};

struct ProgramInput {
  enum class Kind : uint8_t { weight, tensor, integer, constant };

  Kind kind = Kind::weight;
  std::string name;               // A weight's entry in the archive, or the user's name for the others: "x", "state.0".
  std::vector<std::string> path;  // The argument's name and the keys or fields within it, as guards have them.
  Object constant;
  ScalarType type;
  std::vector<Expression> sizes;  // As SymPy writes them. An integer has its value here.
  StoredTensor layout;            // Of a weight, without its storage.
};

struct ExportedProgram {
  Graph graph;
  std::vector<ProgramInput> inputs;                      // One for each of the graph's.
  std::vector<std::optional<std::string>> output_names;  // Likewise. Those that are not the user's have none.
  std::vector<std::string> changed_inputs;  // Those that are written to and not returned, if the graph has no writes.
  std::map<std::string, Range, std::less<>> ranges;  // Of the symbols in sizes.
  std::vector<std::string> guards;                   // Conditions on the inputs' sizes, in Python.
};

ExportedProgram read_program(const Archive& archive);

}  // namespace pliant::torch_import
