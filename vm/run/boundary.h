#pragma once

#include <algorithm>
#include <deque>
#include <span>

#include "vm/run/executable.h"
#include "vm/run/memory.h"
#include "vm/run/string_table.h"

namespace pliant {

template <typename Change>
void for_each_tensor(Datum& datum, Change change) {
  if (auto* tensor = std::get_if<Tensor>(&datum)) change(*tensor);
  if (auto* sequence = std::get_if<Sequence>(&datum)) std::ranges::for_each(sequence->edit(), change);
}

// Where values pass between code that was not compiled together: the host, the model and its libraries. Each side
// trusts its own signature, so values are checked against it here, and each has its own handles for strings.
class Boundary {
 public:
  Boundary(const Executable& executable, Memory& memory);

  StringTable& strings_of(const Function& function) { return tables_[function.string_table]; }
  // Forgets the strings that a run has added.
  void reset();

  // Fills in defaults, checks the arguments of `function` and takes in their strings.
  void enter(uint32_t function, std::span<Datum> arguments, bool lends_caches = false);
  // Gives values of `function` with real strings in place of its handles.
  void leave(const Function& function, std::span<const Port> ports, std::span<Datum> values);
  // Checks what an import gave, and takes its strings into `caller`.
  void receive(const Function& caller, const Import& import, std::span<Datum> results);
  // Runs a host function. Whatever it throws becomes a run error, with the original nested in it.
  std::vector<Datum> call_host(uint32_t import, std::span<const Datum> arguments, std::string_view source) const;

 private:
  void take_in(const Function& function, std::span<const Port> ports, std::span<Datum> values);

  const Executable& executable_;
  Memory& memory_;
  std::deque<StringTable> tables_;
};

}  // namespace pliant
