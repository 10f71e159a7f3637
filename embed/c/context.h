#pragma once

#include <pliant.h>

#include <optional>
#include <vector>

#include "serialize/dlpack.h"
#include "session/runner.h"
#include "vm/run/occupancy.h"

namespace pliant::c {

// All that a run changes.
struct Workspace {
  using Outputs = std::vector<std::optional<ExportedTensor>>;

  Context context;
  Runner for_many;
  std::vector<std::string> messages;  // Of the items of the latest pliant_run_many.
  Outputs outputs;                    // Of the latest run that gave any.
  // These are kept only for their capacity.
  std::vector<Datum> inputs;
  std::vector<std::optional<ForeignTensor>> buffers;
  Outputs next_outputs;
};

std::unique_ptr<Workspace> new_workspace(const std::shared_ptr<const Executable>& executable,
                                         const ContextOptions& options);

}  // namespace pliant::c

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
