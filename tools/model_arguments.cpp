#include "tools/model_arguments.h"

#include <unistd.h>

#include <cstdio>

#include "embed/compiler/driver.h"
#include "session/progress_bar.h"
#include "tools/option_syntax.h"
#include "vm/program/verifier.h"

namespace pliant::tools {
namespace {

// FILE, or NAME=FILE.
LinkedModel parse_link(const std::string& argument) {
  std::error_code absent;
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || std::filesystem::exists(argument, absent))
    return {.model = std::filesystem::path(argument)};
  return {argument.substr(0, equals), std::filesystem::path(argument.substr(equals + 1))};
}

}  // namespace

SessionOptions session_options(const ModelArguments& arguments) {
  SessionOptions options{.shapes = parse_shapes(arguments.shapes),
                         .exports = arguments.exports,
                         .optimize = arguments.optimize,
                         .stateful = arguments.stateful,
                         .weights = {.left_out = arguments.left_out},
                         .targets = arguments.targets,
                         .states = parse_states(arguments.states),
                         .entry = arguments.entry,
                         .check_weights = arguments.check_weights,
                         .use_cache = arguments.use_cache,
                         .progress = show_progress};
  if (arguments.weights) options.weights.type = weight_type(*arguments.weights);
  for (const std::string& argument : arguments.links) options.links.push_back(parse_link(argument));
  return options;
}

Loader uncached_loader(const ModelArguments& arguments) {
  SessionOptions options = session_options(arguments);
  options.use_cache = false;
  return {ModelSource(arguments.path), std::move(options), linked_compiler()};
}

Program program_to_show(Loader& loader) {
  Program program = loader.program({});
  loader.source().naming([&] { verify(program); });
  return program;
}

void show_progress(const Progress& progress) {
  const std::optional<std::string> bar = progress_bar(progress);
  if (bar && isatty(STDERR_FILENO)) std::fputs(redrawing(*bar).c_str(), stderr);
}

}  // namespace pliant::tools
