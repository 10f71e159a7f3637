#pragma once

#include "session/loader.h"
#include "session/runner.h"
#include "session/variant.h"

namespace pliant {

// A model that is ready to run, from any source. Any number of threads may use it at once.
//
// Most models have one compilation, which serves every run. One that declares no rank for an input, or that is given
// inputs under ONNX Runtime's rules, is compiled again for the values that need it.
class Session {
 public:
  // Under ONNX Runtime's rules, and besides the model as it is declared. Each has its own weights.
  static constexpr size_t kKeptVariants = 8;

  // `compiler` must outlive the session, which does not depend on the model's files. Errors name the model.
  Session(ModelSource source, SessionOptions options, const Compiler& compiler);

  const std::vector<Port>& inputs() const { return inputs_; }
  // Unless they are known beforehand, those of `latest()`.
  std::vector<Port> outputs();
  const std::vector<std::string>& exports() const { return exports_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  // As in Declarations. Only ONNX Runtime's rules fill it in.
  const std::map<std::string, std::string>& about() const { return about_; }

  // Whether one compilation serves every run, and then `latest()` is that one.
  bool is_fixed() const { return !loader_; }
  // Whether every compilation has the inputs of `inputs()`. Otherwise, options such as `stateful` may add to them.
  bool has_exact_inputs() const { return is_fixed() || as_onnx_runtime_; }
  // Whether the values give the inputs without a rank their element type too, as in TorchScript.
  bool takes_types() const { return takes_types_; }
  // Only if it is not fixed: what another session for the same model can be made from.
  const Loader& loader() const { return *loader_; }

  // The compilation that takes `values`, which go by the positions of `inputs()`. It may be made now.
  std::shared_ptr<Runner> select(std::span<const Datum> values);
  // The same, but null if it would have to be made.
  std::shared_ptr<Runner> find(std::span<const Datum> values);
  // What was selected last, if anything, which another session for the same model can select too.
  std::optional<Variant> latest_variant();
  std::shared_ptr<Runner> select_variant(Variant variant);
  // The model as it is declared, or if that lacks ranks, what was selected last. Throws an unknown-rank error if
  // nothing was.
  std::shared_ptr<Runner> latest();

  // Gives a program of this session, or a library of it, machine code for every CPU that a saved executable serves.
  Program with_code_to_save(Program program, std::span<const std::string> architectures = {}) const;

  // Frees the memory that is kept for later runs.
  void free_contexts();

 private:
  struct Kept {
    std::vector<std::pair<Variant, std::shared_ptr<Runner>>> runners;  // The one that was selected last is first.
    // Only grows, so that however the clashes vary, there is at most one compilation for each name.
    std::set<std::string> apart;
  };

  void open(Loader& loader);
  void open_as_onnx_runtime(Loader& loader, const std::map<std::string, int64_t>& fixed_sizes);
  void adopt(std::shared_ptr<const Executable> executable);
  Variant variant_for(std::span<const Datum> values) const;
  std::shared_ptr<Runner> find(Variant& variant);

  const Compiler& compiler_;
  ContextOptions context_options_;
  ProgressCallback progress_;
  bool as_onnx_runtime_;
  bool optimizes_, is_from_source_, has_links_;
  bool takes_types_ = false;

  std::vector<Port> inputs_;
  std::vector<Port> checked_inputs_;  // What values are compared with, to choose a variant.
  std::optional<std::vector<Port>> outputs_;
  std::vector<std::string> exports_;
  std::map<std::string, std::string> metadata_, about_;

  std::shared_ptr<Runner> as_declared_;  // Null if ranks are missing.
  std::unique_ptr<Loader> loader_;
  Guarded<Kept> kept_;
  Guarded<std::monostate> compiling_;  // Guards the loader. Runs of what is compiled do not wait for it.
};

}  // namespace pliant
