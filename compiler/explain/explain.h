#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vm/program/program.h"

// Why a model's sizes are what they are, as plain data. docs/explain.md describes each part.
namespace pliant {

class Module;
class SourceNotes;

struct Explanation {
  // One source node that a size came through, or the input that it starts at.
  struct Step {
    std::string source;
    std::string value;
    std::string formula;
  };
  struct Size {
    std::string formula;
    std::vector<Step> chain;  // In the model's order. Empty for a fixed size.
  };
  // What fixing the sizes of inputs would do.
  struct Advice {
    std::vector<std::string> shapes;   // Values for --shape, with <name> where a number belongs.
    std::vector<std::string> remains;  // The sizes that are dynamic even then.
  };
  struct Described {
    std::string name;
    std::string type;
    std::string source;
    std::vector<Size> sizes;
    Advice advice;
  };
  // A size that only a run can tell.
  struct Unknown {
    std::string name;
    std::string source;
    std::string cause;
    std::string bound;  // Empty if none is known.
  };
  struct Requirement {
    std::string condition;
    std::string meaning;  // In words, where there are simple ones.
    std::string source;
    std::string message;
    bool is_conditional = false;  // It lies in a branch, a loop or a function, so not every run meets it.
  };
  struct Contradiction {
    std::string value;
    std::string source;
    std::string declared;
    std::string inferred;
    std::string reason;
  };
  // A loop inside one that is machine code is part of that, and is not listed.
  struct Loop {
    std::string source;
    bool is_machine_code = false;
    std::string reason;  // Why it is not.
  };
  // What a stream of the model holds, and how its outputs keep up with its inputs.
  struct Stream {
    struct State {
      std::string name;
      std::string type;
      std::string meaning;
    };
    struct TimeAxis {
      std::string port;
      int32_t axis = 0;
    };

    std::vector<State> state;  // Empty if the model has none.
    std::vector<TimeAxis> time;
    int64_t delay = 0;
  };

  std::vector<Described> inputs;
  std::vector<Described> values;  // The outputs, or what was asked for.
  std::vector<Unknown> unknowns;
  std::vector<Requirement> requirements;
  std::vector<Contradiction> contradictions;
  Advice advice;  // For the whole model.
  std::vector<Loop> loops;
  Stream stream;
};

// For a module as its front end left it. Empty `notes` are filled in from the IR. Throws a usage error if there is
// no such `value`.
Explanation explain(Module& module, SourceNotes& notes, const std::optional<std::string>& value);

// What the signature tells, which is all but the meaning of the state that the compiler added.
Explanation::Stream explain_stream(const Function& model);

// For a module after its passes. An executable knows only the loops that are machine code.
std::vector<Explanation::Loop> explain_loops(const Module& module);
std::vector<Explanation::Loop> explain_loops(const Program& program);

// What an executable still knows: its signature and the messages of its checks.
Explanation explain(const Program& program, const std::optional<std::string>& value);

}  // namespace pliant
