#include "session/cache/entries.h"

namespace pliant {

Program as_entry(const Declarations& declarations) {
  const auto& [inputs, written_inputs, outputs, untyped_outputs, functions, external_locations, metadata, about] =
      declarations;
  Program entry{.functions = {{.inputs = inputs}, {.inputs = written_inputs, .outputs = outputs}},
                .metadata = metadata,
                .linked_strings = {untyped_outputs, functions, external_locations}};
  for (const auto& [key, value] : about) entry.strings.insert(entry.strings.end(), {key, value});
  return entry;
}

Declarations declarations_in(Program entry) {
  Declarations declarations{.inputs = std::move(entry.functions.at(0).inputs),
                            .written_inputs = std::move(entry.functions.at(1).inputs),
                            .outputs = std::move(entry.functions.at(1).outputs),
                            .untyped_outputs = std::move(entry.linked_strings.at(0)),
                            .functions = std::move(entry.linked_strings.at(1)),
                            .external_locations = std::move(entry.linked_strings.at(2)),
                            .metadata = std::move(entry.metadata)};
  for (size_t i = 0; i + 1 < entry.strings.size(); i += 2) declarations.about[entry.strings[i]] = entry.strings[i + 1];
  return declarations;
}

Program as_entry(const Error& unknown_rank) { return {.functions = {{}}, .strings = {unknown_rank.what()}}; }

Program compiled_in(Program entry) {
  if (entry.functions.at(0).code.empty()) throw Error(ErrorCode::unknown_rank, "{}", entry.strings.at(0));
  return entry;
}

}  // namespace pliant
