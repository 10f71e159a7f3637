#include "embed/ort/options.h"

#include <cstring>
#include <utility>

#include "embed/ort/entry.h"
#include "embed/ort/memory.h"
#include "session/onnx_runtime.h"

struct OrtThreadingOptions {
  int threads = 0;
};

// Sessions share no weights through this, which changes no result.
struct OrtPrepackedWeightsContainer {};

namespace pliant::ort {
namespace {

ContextOptions with_threads(int count) {
  return context_options(count > 0 ? std::optional(count) : std::nullopt, std::nullopt);
}

OrtEnv* new_environment(const OrtThreadingOptions* threading) {
  return threading ? new OrtEnv{with_threads(threading->threads)} : new OrtEnv;
}

void add_environment_entries(OrtApi& api) {
  using Threading = const OrtThreadingOptions&;
  PLIANT_ENTRY(CreateEnv) = [] { return new OrtEnv; };
  PLIANT_ENTRY(CreateEnvWithCustomLogger) = [] { return new OrtEnv; };
  PLIANT_ENTRY(CreateEnvWithGlobalThreadPools) = [](OrtLoggingLevel, const char*, Threading threading) {
    return new_environment(&threading);
  };
  PLIANT_ENTRY(CreateEnvWithCustomLoggerAndGlobalThreadPools) = [](OrtLoggingFunction, void*, OrtLoggingLevel,
                                                                   const char*, Threading threading) {
    return new_environment(&threading);
  };
  PLIANT_ENTRY(CreateEnvWithOptions) = [](const OrtEnvCreationOptions& options) {
    return new_environment(options.threading_options);
  };
  api.ReleaseEnv = release;

  PLIANT_ENTRY(CreateThreadingOptions) = [] { return new OrtThreadingOptions; };
  PLIANT_ENTRY(SetGlobalIntraOpNumThreads) = [](OrtThreadingOptions& options, int count) { options.threads = count; };
  api.ReleaseThreadingOptions = release;
  PLIANT_ENTRY(CreatePrepackedWeightsContainer) = [] { return new OrtPrepackedWeightsContainer; };
  api.ReleasePrepackedWeightsContainer = release;

  PLIANT_ENTRY(GetAvailableProviders) = [](char**& names, int& count) {
    names = new_texts(default_allocator(), {{"CPUExecutionProvider"}});
    count = 1;
  };
  PLIANT_ENTRY(ReleaseAvailableProviders) = [](char** names, int count) {
    if (!names) return;
    const GiveBack give_back{&default_allocator()};
    std::for_each_n(names, count, give_back);
    give_back(static_cast<void*>(names));
  };
}

void fix_size(OrtSessionOptions& options, std::string_view name, int64_t size) {
  if (size < -1 || size > kMaxElements)
    throw Error(ErrorCode::usage, "expected a size for the dimension {:?}, found {}", name, size);
  if (size == -1)
    options.fixed_sizes.erase(std::string(name));
  else
    options.fixed_sizes[std::string(name)] = size;
}

// With no buffer, only tells the size that one needs.
void copy_config_entry(const OrtSessionOptions& options, std::string_view key, char* buffer, size_t& size) {
  const char* value = value_of(options.entries, key);
  if (!value) throw Error(ErrorCode::usage, "no entry {:?} was added", key);
  const size_t room = std::exchange(size, std::strlen(value) + 1);
  if (!buffer) return;
  if (room < size) throw Error(ErrorCode::usage, "expected a buffer of {} bytes, found one of {}", size, room);
  std::copy_n(value, size, buffer);
}

void add_session_option_entries(OrtApi& api) {
  using Options = OrtSessionOptions&;
  using Fixed = const OrtSessionOptions&;
  PLIANT_ENTRY(CreateSessionOptions) = [] { return new OrtSessionOptions; };
  PLIANT_ENTRY(CloneSessionOptions) = [](Fixed options) { return new OrtSessionOptions(options); };
  api.ReleaseSessionOptions = release;
  PLIANT_ENTRY(SetIntraOpNumThreads) = [](Options options, int count) { options.threads = count; };
  PLIANT_ENTRY(DisablePerSessionThreads) = [](Options options) { options.has_own_threads = false; };
  PLIANT_ENTRY(AddFreeDimensionOverrideByName) = [](Options options, std::string_view name, int64_t size) {
    fix_size(options, name, size);
  };
  PLIANT_ENTRY(AddExternalInitializersFromFilesInMemory) =
      [](Options options, const char* const* names, char* const* contents, const size_t* sizes, size_t count) {
        full_array_of(names, count, "names");
        full_array_of(contents, count, "buffers");
        array_of(sizes, count, "lengths");
        for (size_t i = 0; i < count; ++i) options.external_data[names[i]] = copy_bytes({contents[i], sizes[i]});
      };
  PLIANT_ENTRY(SetOptimizedModelFilePath) = [](Options, std::string_view path) {
    onnx_runtime::check_config_entry("session.optimized_model_filepath", path);
  };

  PLIANT_ENTRY(AddSessionConfigEntry) = [](Options options, std::string_view key, std::string_view value) {
    options.entries[std::string(key)] = value;
  };
  PLIANT_ENTRY(HasSessionConfigEntry) = [](Fixed options, std::string_view key) {
    return options.entries.contains(key);
  };
  PLIANT_ENTRY(GetSessionConfigEntry) = [](Fixed options, std::string_view key, char* buffer, size_t& size) {
    copy_config_entry(options, key, buffer, size);
  };
  PLIANT_ENTRY(GetSessionOptionsConfigEntries) = [](Fixed options) { return new_key_values(options.entries); };
}

void add_run_option_entries(OrtApi& api) {
  using Options = OrtRunOptions&;
  using Fixed = const OrtRunOptions&;
  PLIANT_ENTRY(CreateRunOptions) = [] { return new OrtRunOptions; };
  api.ReleaseRunOptions = release;
  PLIANT_ENTRY(RunOptionsSetTerminate) = [](Options options) { options.terminate = true; };
  PLIANT_ENTRY(RunOptionsUnsetTerminate) = [](Options options) { options.terminate = false; };
  PLIANT_ENTRY(RunOptionsSetRunLogVerbosityLevel) = [](Options options, int level) { options.log_verbosity = level; };
  PLIANT_ENTRY(RunOptionsSetRunLogSeverityLevel) = [](Options options, int level) { options.log_severity = level; };
  PLIANT_ENTRY(RunOptionsSetRunTag) = [](Options options, const char* tag) { options.tag = tag ? tag : ""; };
  PLIANT_ENTRY(RunOptionsGetRunLogVerbosityLevel) = [](Fixed options) { return options.log_verbosity; };
  PLIANT_ENTRY(RunOptionsGetRunLogSeverityLevel) = [](Fixed options) { return options.log_severity; };
  PLIANT_ENTRY(RunOptionsGetRunTag) = [](Fixed options) { return options.tag.c_str(); };
  PLIANT_ENTRY(AddRunConfigEntry) = [](Options options, std::string_view key, std::string_view value) {
    options.entries[std::string(key)] = value;
  };
  api.GetRunConfigEntry = [](const OrtRunOptions* options, const char* key) noexcept {
    return options && key ? value_of(options->entries, key) : nullptr;
  };
}

// These tune ONNX Runtime, its log or its telemetry, and change no result.
void add_entries_without_effect(OrtApi& api) {
  PLIANT_ENTRY(EnableTelemetryEvents) = [] {};
  PLIANT_ENTRY(DisableTelemetryEvents) = [] {};
  PLIANT_ENTRY(SetLanguageProjection) = [] {};
  PLIANT_ENTRY(UpdateEnvWithCustomLogLevel) = [] {};
  PLIANT_ENTRY(SetGlobalInterOpNumThreads) = [] {};
  PLIANT_ENTRY(SetGlobalSpinControl) = [] {};
  PLIANT_ENTRY(SetGlobalIntraOpThreadAffinity) = [] {};
  PLIANT_ENTRY(SetSessionExecutionMode) = [] {};
  PLIANT_ENTRY(SetSessionGraphOptimizationLevel) = [] {};
  PLIANT_ENTRY(SetInterOpNumThreads) = [] {};
  PLIANT_ENTRY(SetDeterministicCompute) = [] {};
  PLIANT_ENTRY(SessionOptionsSetEpSelectionPolicy) = [] {};
  PLIANT_ENTRY(DisableProfiling) = [] {};
  PLIANT_ENTRY(EnableMemPattern) = [] {};
  PLIANT_ENTRY(DisableMemPattern) = [] {};
  PLIANT_ENTRY(EnableCpuMemArena) = [] {};
  PLIANT_ENTRY(DisableCpuMemArena) = [] {};
  PLIANT_ENTRY(SetSessionLogId) = [] {};
  PLIANT_ENTRY(SetSessionLogVerbosityLevel) = [] {};
  PLIANT_ENTRY(SetSessionLogSeverityLevel) = [] {};
  PLIANT_ENTRY(SetUserLoggingFunction) = [] {};
}

}  // namespace

SessionOptions to_session_options(const OrtEnv& environment, const OrtSessionOptions& options) {
  for (const auto& [key, value] : options.entries) onnx_runtime::check_config_entry(key, value);
  // ONNX Runtime has one environment, so the shared threads may be those of another handle. Then the default pool,
  // which is shared too, stands for them.
  return {.fixed_sizes = options.fixed_sizes,
          .as_onnx_runtime = true,
          .context = options.has_own_threads      ? with_threads(options.threads)
                     : environment.shared_threads ? *environment.shared_threads
                                                  : with_threads(0)};
}

void add_option_entries(OrtApi& api) {
  add_environment_entries(api);
  add_session_option_entries(api);
  add_run_option_entries(api);
  add_entries_without_effect(api);
}

}  // namespace pliant::ort
