#include "tools/test_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "compiler/codegen/codegen.h"
#include "frontends/onnx/tensor_file.h"
#include "ops/bind.h"
#include "serialize/executable_file.h"
#include "tools/compare.h"
#include "tools/model_file.h"
#include "vm/core/error.h"
#include "vm/run/context.h"

namespace pliant::tools {
namespace {

namespace fs = std::filesystem;

// A model that is compiled once; or, if it declares no rank for some inputs, once for each set of ranks that it gets.
class ModelUnderTest {
 public:
  explicit ModelUnderTest(const ModelArguments& model) : file_(model) {
    try {
      current_ = as_saved(file_);
      inputs_ = current_->executable->inputs();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unknown_rank) throw;
      inputs_ = file_.declared_inputs();
      takes_ranks_from_data_ = true;
    }
  }

  std::span<const Port> inputs() const { return inputs_; }
  // Those of the latest run.
  std::span<const Port> outputs() const { return current_->executable->outputs(); }

  std::vector<Datum> run(std::span<const Datum> values) {
    if (takes_ranks_from_data_) {
      std::vector<std::optional<size_t>> ranks(values.size());
      std::ranges::transform(values, ranks.begin(), rank_of);
      std::shared_ptr<Loaded>& loaded = by_ranks_[ranks];
      if (!loaded) loaded = as_saved(file_.with_ranks_of(inputs_, values));
      current_ = loaded;
    }
    return current_->context.run(values);
  }

 private:
  struct Loaded {
    std::shared_ptr<const Executable> executable;
    Context context{executable};
  };

  static std::shared_ptr<Loaded> as_saved(const ModelFile& model) {
    return std::make_shared<Loaded>(
        make_executable(program_from_bytes(program_to_bytes(model.program(shipped_targets())))));
  }

  ModelFile file_;
  std::vector<Port> inputs_;
  bool takes_ranks_from_data_ = false;
  std::map<std::vector<std::optional<size_t>>, std::shared_ptr<Loaded>> by_ranks_;
  std::shared_ptr<Loaded> current_;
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

void check_data_set(ModelUnderTest& model, const fs::path& data_set, const Tolerance& tolerance) {
  const std::vector<Datum> results = model.run(read_inputs(data_set, model.inputs()));
  const std::vector<fs::path> expected = numbered_files(data_set, "output_");
  if (expected.size() != results.size())
    throw Error(ErrorCode::run, "expected {} outputs, found {}", expected.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Port& port = model.outputs()[i];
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
  ModelUnderTest model({.path = *path, .optimize = optimize});
  for (const fs::path& data_set : data_sets) {
    try {
      check_data_set(model, data_set, tolerance);
    } catch (const Error& error) {
      throw error.within(data_set.filename().string());
    }
  }
}

}  // namespace pliant::tools
