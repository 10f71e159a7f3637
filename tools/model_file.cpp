#include "tools/model_file.h"

#include <algorithm>
#include <array>

#include "compiler/codegen/codegen.h"
#include "ops/bind.h"
#include "serialize/executable_file.h"
#include "tools/option_syntax.h"
#include "vm/core/error.h"
#include "vm/program/verifier.h"

namespace pliant::tools {
namespace {

template <typename Work>
auto naming(const std::filesystem::path& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace

ModelFile::ModelFile(const ModelArguments& arguments)
    : path_(arguments.path),
      import_(parse_shapes(arguments.shapes)),
      entry_(arguments.entry),
      optimize_(arguments.optimize),
      stateful_(arguments.stateful),
      states_(parse_states(arguments.states)),
      check_weights_(arguments.check_weights),
      is_source_(!is_executable_file(path_)) {
  if (!is_source_ && !import_.shapes.empty())
    throw Error(ErrorCode::usage, "{} is already compiled, so --shape cannot change it", arguments.path);
  if (!is_source_ && !optimize_)
    throw Error(ErrorCode::usage, "{} is already compiled, so --no-optimize cannot change it", arguments.path);
  if (!is_source_ && !arguments.exports.empty())
    throw Error(ErrorCode::usage, "{} is already compiled, so --export cannot change it", arguments.path);
  if (!is_source_ && stateful_)
    throw Error(ErrorCode::usage, "{} is already compiled, so --stateful cannot change it", arguments.path);
  import_.exports = arguments.exports;

  for (const std::string& argument : arguments.links) {
    std::error_code absent;
    const size_t equals = std::filesystem::exists(argument, absent) ? std::string::npos : argument.find('=');
    const std::filesystem::path path = equals == std::string::npos ? argument : argument.substr(equals + 1);
    const ModelFile library(
        {.path = path, .optimize = optimize_ || is_executable_file(path), .check_weights = check_weights_});
    import_.libraries.push_back({equals == std::string::npos ? path.stem().string() : argument.substr(0, equals),
                                 library.unlinked(std::array{active_target()})});
  }
}

CompileOptions ModelFile::compile_options(std::span<const Target> targets) const {
  if (!optimize_) targets = {};
  return {.import = import_,
          .targets = {targets.begin(), targets.end()},
          .optimize = optimize_,
          .stateful = stateful_,
          .states = states_};
}

Program ModelFile::unlinked(std::span<const Target> targets) const {
  return is_source_ ? compile_model(path_, compile_options(targets))
                    : load_program(path_, {.check_weights = check_weights_});
}

Program ModelFile::linked(std::span<const Target> targets) const {
  Program program = unlinked(targets);
  return naming(path_, [&] {
    program = link(std::move(program), import_.libraries);
    program.functions[0].states = state_pairs(program.functions[0], states_);
    return entry_ ? with_entry(std::move(program), *entry_) : std::move(program);
  });
}

Program ModelFile::program(std::span<const Target> targets) const {
  Program program = linked(targets);
  naming(path_, [&] { verify(program); });
  if (optimize_) generate_code(program.kernels, targets);
  return program;
}

std::shared_ptr<const Executable> ModelFile::executable() const {
  const Target target = active_target();
  Program program = linked(std::array{target});
  return naming(path_, [&] { return make_executable(std::move(program), target); });
}

Explanation ModelFile::explanation(const std::optional<std::string>& value) const {
  if (is_source_) return explain_model(path_, import_, value);
  const Program loaded = program({});
  return naming(path_, [&] { return explain(loaded, value); });
}

std::string ModelFile::dot() const {
  if (!is_source_) throw Error(ErrorCode::usage, "{} keeps no graph to draw; its source model does", path_.string());
  return model_dot(path_, compile_options({}));
}

std::string ModelFile::ir() const { return model_ir(path_, compile_options({})); }

std::vector<Port> ModelFile::declared_inputs() const {
  std::vector<Port> inputs = pliant::declared_inputs(path_);
  for (const auto& [name, given] : import_.shapes) {
    Port& input = inputs[find_input(inputs, name)];
    input.shape = given.shape;
    input.dtype = given.dtype.value_or(input.dtype);
  }
  return inputs;
}

ModelFile ModelFile::with_ranks_of(std::span<const Port> inputs, std::span<const Datum> values) const {
  ModelFile result = *this;
  const bool takes_types = !declares_input_types(path_);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<size_t> rank = rank_of(values[i]);
    if (!rank || inputs[i].shape) continue;
    InputShape& given = result.import_.shapes[inputs[i].name];
    given.shape.resize(*rank);
    const auto* tensor = std::get_if<Tensor>(&values[i]);
    if (takes_types) given.dtype = (tensor ? *tensor : std::get<Sequence>(values[i]).items().front()).dtype();
  }
  return result;
}

std::optional<size_t> rank_of(const Datum& datum) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) return tensor->rank();
  const auto* sequence = std::get_if<Sequence>(&datum);
  if (!sequence || sequence->items().empty()) return std::nullopt;
  const size_t rank = sequence->items().front().rank();
  if (!std::ranges::all_of(sequence->items(), [&](const Tensor& item) { return item.rank() == rank; }))
    return std::nullopt;
  return rank;
}

}  // namespace pliant::tools
