#include "compiler/ir/notes.h"

#include <algorithm>

namespace pliant {

void SourceNotes::add(Named result, SourceId source, const std::vector<Named>& operands, size_t first_inner,
                      std::optional<Port> declared) {
  Note note{.name = std::move(result.name),
            .value = result.value,
            .source = source,
            .first_inner = first_inner,
            .declared = std::move(declared)};
  for (const Named& operand : operands) {
    const auto found = by_value_.find(operand.value);
    if (found == by_value_.end()) continue;
    // Names share a value where a node changes nothing, and a function has its own names for its inputs.
    const std::vector<size_t>& sharing = found->second;
    const auto same =
        std::find_if(sharing.rbegin(), sharing.rend(), [&](size_t i) { return notes_[i].name == operand.name; });
    note.operands.push_back(same == sharing.rend() ? sharing.front() : *same);
  }
  by_value_[note.value].push_back(notes_.size());
  notes_.push_back(std::move(note));
}

}  // namespace pliant
