#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "embed/compiler/compile_model.h"
#include "tools/commands.h"
#include "vm/run/executable.h"

namespace pliant::tools {

// A MODEL argument: a source model or an executable. Errors name the file.
class ModelFile {
 public:
  explicit ModelFile(const ModelArguments& arguments);

  bool is_source() const { return is_source_; }

  // Loaded or compiled, and linked, with machine code for at least `targets`; but with none under --no-optimize.
  Program program(std::span<const Target> targets) const;
  // Ready to run on this CPU.
  std::shared_ptr<const Executable> executable() const;
  // Only for a source model.
  std::string ir() const;
  std::string dot() const;

  Explanation explanation(const std::optional<std::string>& value) const;

  // For a source model that cannot be compiled as it stands: its inputs, with the shapes that are known.
  std::vector<Port> declared_inputs() const;
  // The same model, where those of `inputs` without a rank take the one of their `values`, and its type if the
  // model declares none.
  ModelFile with_ranks_of(std::span<const Port> inputs, std::span<const Datum> values) const;

 private:
  CompileOptions compile_options(std::span<const Target> targets) const;
  // A source model gets machine code for `targets`.
  Program unlinked(std::span<const Target> targets) const;
  Program linked(std::span<const Target> targets) const;

  std::filesystem::path path_;
  ImportOptions import_;
  std::optional<std::string> entry_;
  bool optimize_;
  bool stateful_;
  std::vector<StateNames> states_;
  bool check_weights_;
  bool is_source_;
};

// The rank of a tensor, or the one that all items of a sequence share.
std::optional<size_t> rank_of(const Datum& datum);

}  // namespace pliant::tools
