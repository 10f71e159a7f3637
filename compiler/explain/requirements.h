#pragma once

#include "compiler/explain/symbols.h"
#include "compiler/ir/notes.h"

namespace pliant {

// What a module's checks and indices ask of a run.
class Requirements {
 public:
  Requirements(const Module& module, Symbols& symbols);

  // Each condition once, with the first node that asks for it. With `about`, only those on the symbols of these sizes.
  std::vector<Explanation::Requirement> list(const std::optional<Dims>& about);

  // How the note's declared type is wrong, if it is for some inputs that the model accepts.
  std::optional<Explanation::Contradiction> contradiction_of(const SourceNotes::Note& note);

 private:
  struct Check {
    Dim condition;     // For an index: the size that it must stay within.
    const Node* node;  // Null for an index.
    SourceId source;
    bool is_conditional;
  };

  std::string counterexample(const Dim& declared, const Dim& inferred);
  std::string disagreement(const Port& declared, const Type& inferred);

  const Module& module_;
  Symbols& symbols_;
  std::vector<Check> checks_;
  std::vector<const Atom*> input_sizes_;
  std::vector<std::unordered_map<const Atom*, int64_t>> examples_;  // Input sizes that pass the checks.
};

// Those that follow from inputs that share the name of a size.
std::vector<Explanation::Requirement> signature_requirements(std::span<const Port> inputs);

}  // namespace pliant
