#include "session/session.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "session/linking.h"
#include "session/onnx_runtime.h"

namespace pliant {
namespace {

size_t only_match(const std::string& wanted, const std::vector<std::string>& names) {
  const std::vector<size_t> found = find_names(wanted, std::vector<std::string_view>(names.begin(), names.end()));
  if (found.size() != 1)
    throw Error(ErrorCode::usage, "expected the name of one function among {}, found {:?}", names, wanted);
  return found[0];
}

// What every compilation will export, in its order.
std::vector<std::string> foreseen_exports(const Declarations& declared, const SessionOptions& options) {
  const auto graph = declared.about.find("graph_name");
  std::vector<std::string> names{graph == declared.about.end() || graph->second.empty() ? "main" : graph->second};
  for (const std::string& wanted : options.exports) {
    const std::string& name = declared.functions[only_match(wanted, declared.functions)];
    if (std::find(names.begin() + 1, names.end(), name) == names.end()) names.push_back(name);
  }
  if (options.entry) std::swap(names[0], names[only_match(*options.entry, names)]);
  return names;
}

// Holds a lock, unless this thread does already: a compile reports its progress, and the callback may run the model.
class Turn {
 public:
  explicit Turn(Guarded<std::monostate>& guard) : guard_(&guard), outer_(innermost_) {
    const Turn* holder = outer_;
    while (holder && holder->guard_ != guard_) holder = holder->outer_;
    if (!holder) lock_ = guard.lock().lock;
    innermost_ = this;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { innermost_ = outer_; }

 private:
  static inline thread_local const Turn* innermost_ = nullptr;

  const Guarded<std::monostate>* guard_;
  const Turn* outer_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace

Session::Session(ModelSource source, SessionOptions options, const Compiler& compiler)
    : compiler_(compiler),
      context_options_(options.context),
      progress_(options.progress),
      as_onnx_runtime_(options.as_onnx_runtime && !source.is_executable()),
      optimizes_(options.optimize),
      is_from_source_(!source.is_executable()),
      has_links_(!options.links.empty()) {
  const std::map<std::string, int64_t> fixed_sizes = options.fixed_sizes;
  auto loader = std::make_unique<Loader>(std::move(source), std::move(options), compiler);
  as_onnx_runtime_ ? open_as_onnx_runtime(*loader, fixed_sizes) : open(*loader);
  // Otherwise the source model is not worth its memory.
  if (as_declared_ && !(as_onnx_runtime_ && onnx_runtime::can_depart(checked_inputs_))) return;
  loader->hold();
  loader_ = std::move(loader);
}

void Session::open(Loader& loader) {
  try {
    return adopt(loader.executable());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unknown_rank) throw;
  }
  const Declarations& declared = loader.declarations();
  inputs_ = checked_inputs_ = loader.declared_inputs();
  exports_ = loader.source().naming([&] { return foreseen_exports(declared, loader.options()); });
  metadata_ = declared.metadata;
  takes_types_ = loader.source().model().kind == SourceKind::torch;
}

void Session::open_as_onnx_runtime(Loader& loader, const std::map<std::string, int64_t>& fixed_sizes) {
  const std::string name = loader.source().name();
  if (loader.source().model().kind != SourceKind::onnx)
    throw Error(ErrorCode::file, "{}: this is not an ONNX model; `pliant compile` makes an executable of it", name);
  const Declarations& declared = loader.declarations();
  checked_inputs_ = onnx_runtime::with_sizes(declared.inputs, declared, fixed_sizes);
  if (onnx_runtime::has_ranks(checked_inputs_)) {
    adopt(loader.executable(onnx_runtime::shapes_of(checked_inputs_, {})));
    outputs_ = onnx_runtime::reported_outputs(declared, checked_inputs_, *outputs_);
  } else if (declared.untyped_outputs.empty()) {
    outputs_ = declared.outputs;
  } else {
    throw Error(ErrorCode::unsupported, "{}: expected a type for the outputs {}, or a rank for every input", name,
                declared.untyped_outputs);
  }
  inputs_ = onnx_runtime::with_sizes(declared.written_inputs, declared, fixed_sizes);
  metadata_ = declared.metadata;
  about_ = declared.about;
}

void Session::adopt(std::shared_ptr<const Executable> executable) {
  inputs_ = executable->inputs();
  outputs_ = executable->outputs();
  metadata_ = executable->program().metadata;
  for (const Function& function : executable->program().functions)
    if (!function.exported_as.empty()) exports_.push_back(function.exported_as);
  as_declared_ = std::make_shared<Runner>(std::move(executable), context_options_);
}

std::vector<Port> Session::outputs() { return outputs_ ? *outputs_ : latest()->executable()->outputs(); }

Variant Session::variant_for(std::span<const Datum> values) const {
  if (is_fixed()) return {};
  return as_onnx_runtime_ ? onnx_runtime::variant_for(checked_inputs_, values)
                          : with_ranks_of(checked_inputs_, values, takes_types_);
}

// Also adds the names that are apart already to a variant that has any.
std::shared_ptr<Runner> Session::find(Variant& variant) {
  if (as_declared_ && variant.is_empty()) return as_declared_;
  const auto kept = kept_.lock();
  if (!variant.apart.empty()) variant.apart.insert(kept->apart.begin(), kept->apart.end());
  const auto found = std::ranges::find_if(kept->runners, [&](const auto& each) { return each.first == variant; });
  if (found == kept->runners.end()) return nullptr;
  std::rotate(kept->runners.begin(), found, found + 1);
  return kept->runners.front().second;
}

std::shared_ptr<Runner> Session::find(std::span<const Datum> values) {
  Variant variant = variant_for(values);
  return find(variant);
}

std::shared_ptr<Runner> Session::select(std::span<const Datum> values) { return select_variant(variant_for(values)); }

std::optional<Variant> Session::latest_variant() {
  const auto kept = kept_.lock();
  return kept->runners.empty() ? std::nullopt : std::optional(kept->runners.front().first);
}

std::shared_ptr<Runner> Session::select_variant(Variant variant) {
  if (std::shared_ptr<Runner> runner = find(variant)) return runner;
  const Turn turn(compiling_);
  if (std::shared_ptr<Runner> runner = find(variant)) return runner;  // Made while this thread waited.

  const InputShapes shapes = as_onnx_runtime_ ? onnx_runtime::shapes_of(checked_inputs_, variant) : variant.ranks;
  auto runner = std::make_shared<Runner>(loader_->executable(shapes), context_options_);
  const auto kept = kept_.lock();
  kept->apart.insert(variant.apart.begin(), variant.apart.end());
  std::erase_if(kept->runners, [&](const auto& each) { return each.first == variant; });  // Made by the callback.
  kept->runners.emplace(kept->runners.begin(), std::move(variant), runner);
  if (as_onnx_runtime_ && kept->runners.size() > kKeptVariants) kept->runners.pop_back();
  return runner;
}

std::shared_ptr<Runner> Session::latest() {
  if (as_declared_) return as_declared_;
  if (const auto kept = kept_.lock(); !kept->runners.empty()) return kept->runners.front().second;
  std::vector<std::string_view> names;
  for (const Port& input : inputs_)
    if (!input.shape) names.emplace_back(input.name);
  throw Error(ErrorCode::unknown_rank, "{} declares no rank for {:n}: run the model first, or give `shapes` to load it",
              loader_->source().name().string(), names);
}

Program Session::with_code_to_save(Program program, std::span<const std::string> architectures) const {
  const std::vector<Target> targets = targets_to_ship(architectures);
  // Then it needs no compiler.
  const bool is_complete =
      !is_from_source_ && !has_links_ && architectures.empty() && !lacks_code_for(program, host_target());
  if (!optimizes_ || is_complete) return program;
  return with_code_for(std::move(program), targets, is_from_source_, compiler_, progress_);
}

void Session::free_contexts() {
  if (as_declared_) as_declared_->free_contexts();
  const auto kept = kept_.lock();
  for (const auto& [variant, runner] : kept->runners) runner->free_contexts();
}

}  // namespace pliant
