#pragma once

#include <pliant.h>

#include <optional>
#include <vector>

#include "serialize/dlpack.h"
#include "vm/run/context.h"
#include "vm/run/occupancy.h"

namespace pliant {

class Stream;

namespace c {

// All that a run changes.
struct Workspace {
  using Outputs = std::vector<std::optional<ExportedTensor>>;

  Context context;
  Outputs outputs;  // Of the latest run that gave any.
  // These are kept only for their capacity.
  std::vector<Datum> inputs;
  std::vector<std::optional<ForeignTensor>> buffers;
  Outputs next_outputs;
};

// The arguments of pliant_run_into.
struct RunArguments {
  const DLTensor* inputs;
  size_t input_count;
  const DLTensor* buffers;
  DLTensor* outputs;
  size_t output_count;
};

// Runs the context's model, through `stream` unless that is null.
void run(pliant_context& context, Stream* stream, const RunArguments& arguments);

// None for a tensor of all zeros. Errors name the port.
Datum read_input(const DLTensor& tensor, std::string_view name);

}  // namespace c
}  // namespace pliant

struct pliant_context {
  // Also replaces a workspace that a fork has left in the middle of a run.
  pliant::Occupancy::Turn enter();

  std::shared_ptr<const pliant::Executable> executable;
  pliant::ContextOptions options;
  std::unique_ptr<pliant::c::Workspace> workspace;
  pliant::RunOptions limits;
  std::shared_ptr<const std::atomic<bool>> cancellation;
  pliant::Occupancy occupancy{"context"};
};
