#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/ir.h"

namespace pliant {

// What the source model calls its values, and which it made from which. The IR forgets that: it folds away most of
// the nodes that sizes come through. A front end fills this in if Module::notes points to it.
class SourceNotes {
 public:
  struct Named {
    std::string name;
    Value value;
  };
  struct Note {
    std::string name;
    Value value;
    SourceId source = 0;           // 0 for an input of the model.
    std::vector<size_t> operands;  // Earlier notes.
    size_t first_inner = 0;        // The notes from here up to this one were made inside its node.
    std::optional<Port> declared;
  };

  // `first_inner` is what size() was before the node was built.
  void add(Named result, SourceId source, const std::vector<Named>& operands, size_t first_inner,
           std::optional<Port> declared = std::nullopt);

  const std::vector<Note>& all() const { return notes_; }
  size_t size() const { return notes_.size(); }

 private:
  std::vector<Note> notes_;
  std::unordered_map<Value, std::vector<size_t>> by_value_;
};

}  // namespace pliant
