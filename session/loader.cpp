#include "session/loader.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "serialize/executable_file.h"
#include "session/linking.h"
#include "vm/program/verifier.h"

namespace pliant {
namespace {

void refuse_changes_to_executable(const ModelSource& source, const SessionOptions& options) {
  const std::pair<bool, const char*> changes[] = {
      {!options.shapes.empty() || !options.fixed_sizes.empty(), "its shapes cannot be changed"},
      {!options.exports.empty(), "its exports cannot be changed"},
      {!options.optimize, "its optimization cannot be turned off"},
      {options.weights.type.has_value(), "its weights cannot be quantized"},
      {options.stateful, "it is stateful only if it was compiled with the option `stateful`"}};
  for (const auto& [is_asked_for, consequence] : changes)
    if (is_asked_for)
      throw Error(ErrorCode::usage, "{} is already compiled, so {}", source.name().string(), consequence);
}

CachedSource with_cache(ModelSource source, const SessionOptions& options, const Compiler& compiler) {
  if (!options.weights.type && !options.weights.left_out.empty())
    throw Error(ErrorCode::usage, "layers are named to be left out, but no format is given for the weights");
  if (source.is_executable()) refuse_changes_to_executable(source, options);
  const bool is_cached = options.use_cache && !source.is_executable() && !options.weights.is_switchable &&
                         source.model().kind != SourceKind::live;
  return {std::move(source), compiler, is_cached ? Cache::open(cache_settings()) : std::nullopt};
}

std::vector<std::string> skipped_passes() {
  const char* setting = std::getenv("PLIANT_SKIP_PASSES");
  std::vector<std::string> names;
  for (const auto name : std::views::split(std::string_view(setting ? setting : ""), ','))
    names.emplace_back(name.begin(), name.end());
  return names;
}

}  // namespace

Loader::Loader(ModelSource source, SessionOptions options, const Compiler& compiler)
    : options_(std::move(options)), compiler_(compiler), source_(with_cache(std::move(source), options_, compiler)) {
  for (LinkedModel& link : std::exchange(options_.links, {})) libraries_.push_back(open_library(std::move(link)));
}

// A library may have imports of its own, which are bound together with the model's.
Library Loader::open_library(LinkedModel link) const {
  if (auto* program = std::get_if<Program>(&link.model)) return {std::move(link.name), std::move(*program)};
  const ModelSource file(std::get<std::filesystem::path>(link.model));
  Loader loader(file,
                {.optimize = options_.optimize || file.is_executable(),
                 .check_weights = options_.check_weights,
                 .use_cache = options_.use_cache,
                 .progress = options_.progress},
                compiler_);
  return {link.name.empty() ? file.name().stem().string() : std::move(link.name),
          loader.unlinked(std::array{code_target(active_target())}, {})};
}

SessionOptions Loader::options() const {
  SessionOptions options = options_;
  for (const auto& [name, program] : libraries_) options.links.push_back({name, program});
  return options;
}

CompileOptions Loader::compile_options(std::span<const Target> targets, const InputShapes& shapes) const {
  if (!options_.optimize) targets = {};
  CompileOptions options{.import = {.shapes = shapes,
                                    .libraries = libraries_,
                                    .exports = options_.exports,
                                    .as_onnx_runtime = options_.as_onnx_runtime},
                         .targets = {targets.begin(), targets.end()},
                         .optimize = options_.optimize,
                         .skipped_passes = skipped_passes(),
                         .stateful = options_.stateful,
                         .states = options_.states,
                         .weights = options_.weights};
  options.import.shapes.insert(options_.shapes.begin(), options_.shapes.end());
  return options;
}

Program Loader::unlinked(std::span<const Target> targets, const InputShapes& shapes) {
  if (source().is_executable()) return load_executable(source(), options_.check_weights);
  return source_.compile(compile_options(targets, shapes), options_.progress);
}

Program Loader::program(std::span<const Target> targets, const InputShapes& shapes) {
  return link_model(source(), unlinked(targets, shapes), libraries_, options_.states, options_.entry);
}

std::shared_ptr<const Executable> Loader::executable(const InputShapes& shapes) {
  return bind_model(source(), program(std::array{code_target(active_target())}, shapes), libraries_,
                    options_.functions);
}

Program Loader::program_to_save() {
  const std::vector<Target> targets = targets_to_ship(options_.targets);
  Program whole = program(targets);
  source().naming([&] { verify(whole); });
  if (!options_.optimize) return whole;
  return with_code_for(std::move(whole), targets, !source().is_executable(), compiler_, options_.progress);
}

std::vector<Port> Loader::declared_inputs() {
  std::vector<Port> inputs = declarations().inputs;
  for (const auto& [name, given] : options_.shapes) {
    Port& input = inputs[find_input(inputs, name)];
    input.shape = given.shape;
    input.dtype = given.dtype.value_or(input.dtype);
  }
  return inputs;
}

Program with_code_for(Program program, std::span<const Target> targets, bool is_from_source, const Compiler& compiler,
                      const ProgressCallback& progress) {
  const auto is_unwanted = [&](const MachineCode& code) { return std::ranges::count(targets, code.target) == 0; };
  if (is_from_source)
    for (Kernel& kernel : program.kernels) std::erase_if(kernel.code, is_unwanted);
  return compiler.with_machine_code(std::move(program), targets, progress);
}

Program compile_to_file(const ModelSource& source, SessionOptions options, const Compiler& compiler,
                        const std::filesystem::path& output) {
  if (std::error_code absent; !source.is_executable() && std::filesystem::equivalent(source.name(), output, absent))
    throw Error(ErrorCode::usage, "saving to {} would overwrite the source model", output.string());
  options.use_cache = false;
  Program program = Loader(source, std::move(options), compiler).program_to_save();
  save_program(program, output);
  return program;
}

}  // namespace pliant
