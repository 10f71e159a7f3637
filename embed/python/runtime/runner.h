#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "embed/python/text.h"
#include "vm/context.h"

namespace pliant::python {

// Runs one executable for any number of Python threads. The GIL guards its members, and is released while it runs.
class Runner {
 public:
  Runner(std::shared_ptr<const Executable> executable, ContextOptions options);
  Runner(const Runner&) = delete;
  ~Runner();

  const Executable& executable() const { return *executable_; }

  // `inputs` is a mapping by name, or a list or tuple by position.
  nb::object run(nb::handle inputs, std::optional<double> timeout);

 private:
  struct Call;
  struct Recycle {
    Runner* runner;
    void operator()(Call* call) const noexcept;
  };

  std::unique_ptr<Call, Recycle> begin_call();
  void take_by_name(nb::handle inputs, Call& call) const;
  void take_by_position(nb::handle inputs, Call& call) const;

  std::shared_ptr<const Executable> executable_;
  ContextOptions options_;
  std::vector<nb::object> input_names_;
  std::unique_ptr<Call> idle_;  // A stack: one for each thread that has been running at once.
};

}  // namespace pliant::python
