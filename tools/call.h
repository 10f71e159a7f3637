#pragma once

#include "session/options.h"
#include "session/runner.h"
#include "tools/commands.h"

namespace pliant::tools {

// A model with all that it needs to run.
struct Call {
  std::shared_ptr<Runner> runner;
  std::vector<Datum> inputs;
  RunOptions limits;
  int threads = 1;
};

// Loads or compiles the model, reads the inputs that are given and makes up the others.
Call prepare_call(const CallArguments& arguments);
// The same, with other options than the arguments ask for.
Call prepare_call(const CallArguments& arguments, SessionOptions options);

}  // namespace pliant::tools
