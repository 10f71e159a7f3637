#include "tools/test_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "embed/compiler/driver.h"
#include "frontends/onnx/tensor_file.h"
#include "serialize/executable_file.h"
#include "session/session.h"
#include "tools/compare.h"
#include "tools/model_arguments.h"
#include "vm/core/error.h"

namespace pliant::tools {
namespace {

namespace fs = std::filesystem;

// Compiles for every CPU and passes the result through the file format, so that a test covers what users ship.
class SavingCompiler final : public Compiler {
 public:
  Declarations declarations(const SourceModel& model) const override { return linked_compiler().declarations(model); }

  Program compile(const SourceModel& model, const CompileOptions& options,
                  const ProgressCallback& progress) const override {
    Program program = linked_compiler().compile(model, options, progress);
    if (options.optimize) program = with_machine_code(std::move(program), shipped_targets(), progress);
    return program_from_bytes(program_to_bytes(program));
  }

  Program with_machine_code(Program program, std::span<const Target> targets,
                            const ProgressCallback& progress) const override {
    return linked_compiler().with_machine_code(std::move(program), targets, progress);
  }
};

std::vector<fs::path> entries_starting_with(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    if (entry.path().filename().string().starts_with(prefix)) paths.push_back(entry.path());
  std::ranges::sort(paths);
  return paths;
}

// input_0.pb, input_1.pb, ...: as many as there are such files, so a gap shows as a file that cannot be read.
std::vector<fs::path> numbered_files(const fs::path& data_set, const std::string& prefix) {
  std::vector<fs::path> paths = entries_starting_with(data_set, prefix);
  std::erase_if(paths, [](const fs::path& path) { return path.extension() != ".pb"; });
  for (size_t i = 0; i < paths.size(); ++i) paths[i] = data_set / fmt::format("{}{}.pb", prefix, i);
  return paths;
}

// The input whose name the file carries. A file does not say what kind of message it is, so it is read as each kind
// that the model takes, and one that is of another kind may well be unreadable so.
std::optional<std::pair<size_t, Datum>> read_by_name(const fs::path& path, std::span<const Port> ports) {
  std::map<std::pair<bool, bool>, std::optional<NamedDatum>> by_kind;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto [reading, is_new] = by_kind.try_emplace({ports[i].is_sequence, ports[i].is_optional});
    try {
      if (is_new) reading->second = read_onnx_datum(path, ports[i]);
    } catch (const Error&) {
      continue;
    }
    if (reading->second && reading->second->name == ports[i].name) return {{i, reading->second->datum}};
  }
  return std::nullopt;
}

std::vector<Datum> read_inputs(const fs::path& data_set, std::span<const Port> ports) {
  std::vector<Datum> values(ports.size());
  std::vector<bool> given(ports.size());
  std::vector<fs::path> unnamed;
  for (const fs::path& path : numbered_files(data_set, "input_")) {
    if (auto named = read_by_name(path, ports); named && !given[named->first]) {
      given[named->first] = true;
      values[named->first] = std::move(named->second);
    } else {
      unnamed.push_back(path);
    }
  }
  for (size_t next = 0; const fs::path& path : unnamed) {
    while (next < ports.size() && (given[next] || ports[next].default_value)) ++next;
    if (next == ports.size()) throw Error(ErrorCode::input, "no input is left for {}", path.filename().string());
    values[next] = read_onnx_datum(path, ports[next]).datum;
    given[next] = true;
  }
  return values;
}

void check_data_set(Session& model, const fs::path& data_set, const Tolerance& tolerance) {
  const std::vector<Datum> inputs = read_inputs(data_set, model.inputs());
  const std::shared_ptr<Runner> runner = model.select(inputs);
  const std::vector<Datum> results = runner->run(inputs);
  const std::vector<fs::path> expected = numbered_files(data_set, "output_");
  if (expected.size() != results.size())
    throw Error(ErrorCode::run, "expected {} outputs, found {}", expected.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Port& port = runner->executable()->outputs()[i];
    if (const auto cause = difference(results[i], read_onnx_datum(expected[i], port).datum, tolerance))
      throw Error(ErrorCode::run, "output {:?}: {}", port.name, *cause);
  }
}

}  // namespace

std::optional<fs::path> model_in(const fs::path& folder) {
  for (const char* name : {"model.onnx", "model.pir", "model.pliant"})
    if (fs::exists(fs::symlink_status(folder / name))) return folder / name;
  return std::nullopt;
}

void run_test_case(const fs::path& folder, bool optimize) {
  const std::vector<fs::path> data_sets = entries_starting_with(folder, "test_data_set");
  if (data_sets.empty()) throw Error(ErrorCode::file, "it has no test_data_set folder");
  const std::optional<fs::path> path = model_in(folder);
  if (!path) throw Error(ErrorCode::file, "it has no model.onnx");
  const Tolerance tolerance = tolerance_for(folder);
  const SavingCompiler compiler;
  Session model(ModelSource(*path), session_options({.optimize = optimize, .use_cache = false}), compiler);
  for (const fs::path& data_set : data_sets) {
    try {
      check_data_set(model, data_set, tolerance);
    } catch (const Error& error) {
      throw error.within(data_set.filename().string());
    }
  }
}

}  // namespace pliant::tools
