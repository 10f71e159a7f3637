// The tables of functions, and the few symbols that the library exports.
#include <array>
#include <cstdio>

#include "embed/ort/binding.h"
#include "embed/ort/containers.h"
#include "embed/ort/entry.h"
#include "embed/ort/key_values.h"
#include "embed/ort/metadata.h"
#include "embed/ort/options.h"
#include "embed/ort/run.h"
#include "embed/ort/string_tensors.h"
#include "entries_generated.h"

namespace pliant::ort {
namespace {

// An entry that returns no status cannot refuse. Each such entry that is left to this takes an object that only a
// refused entry makes, so it does nothing and gives zero. GetTrainingApi gives null, as in a build without training.
template <EntryName kName, typename Result, typename... Arguments>
void refuse(Result (*&slot)(Arguments...) noexcept) {
  slot = [](Arguments...) noexcept -> Result {
    if constexpr (std::is_same_v<Result, OrtStatus*>) return not_implemented(kName.text);
    return Result();
  };
}

template <EntryName kName, typename Result, typename... Arguments>
void refuse(Result (*&slot)(Arguments...)) {
  Result (*refusal)(Arguments...) noexcept = nullptr;
  refuse<kName>(refusal);
  slot = refusal;
}

#define PLIANT_REFUSE(name) refuse<#name>(table.name);
#define PLIANT_LIST(name) #name,
// A table of the given type in which every entry is refused.
#define PLIANT_REFUSALS(Table)                                                 \
  [] {                                                                         \
    constexpr const char* kNames[] = {PLIANT_ENTRIES_##Table(PLIANT_LIST)};    \
    static_assert(sizeof(kNames) == sizeof(Table), "an entry was not listed"); \
    Table table{};                                                             \
    PLIANT_ENTRIES_##Table(PLIANT_REFUSE) return table;                        \
  }()

// Each release appends entries. A program that was built with a later header than this library finds these in their
// place, and they know only their distance from the last entry that has a name.
constexpr size_t kLaterEntries = 256;

OrtStatus* refuse_later_entry(size_t number) noexcept {
  std::array<char, 80> name{};
  std::snprintf(name.data(), name.size(), "entry %zu of those that are newer than API version %d", number,
                ORT_API_VERSION);
  return not_implemented(name.data());
}

template <size_t kNumber>
OrtStatus* later_entry() noexcept {
  return refuse_later_entry(kNumber + 1);
}

template <size_t... kNumbers>
constexpr auto later_entries(std::index_sequence<kNumbers...>) {
  return std::array{later_entry<kNumbers>...};
}

template <typename Table>
struct Extended {
  Table table;
  std::array<OrtStatus* (*)() noexcept, kLaterEntries> later = later_entries(std::make_index_sequence<kLaterEntries>());
};

void add_sub_apis(OrtApi& api) {
  static const Extended<OrtModelEditorApi> editor{PLIANT_REFUSALS(OrtModelEditorApi)};
  static const Extended<OrtCompileApi> compile{PLIANT_REFUSALS(OrtCompileApi)};
  static const Extended<OrtEpApi> providers{PLIANT_REFUSALS(OrtEpApi)};
  static const Extended<OrtInteropApi> interop{PLIANT_REFUSALS(OrtInteropApi)};
  api.GetModelEditorApi = [] { return &editor.table; };
  api.GetCompileApi = [] { return &compile.table; };
  api.GetEpApi = [] { return &providers.table; };
  api.GetInteropApi = [] { return &interop.table; };
}

OrtApi make_api() {
  OrtApi api = PLIANT_REFUSALS(OrtApi);
  for (const auto add :
       {add_sub_apis, add_status_entries, add_key_value_entries, add_memory_entries, add_option_entries,
        add_type_entries, add_value_entries, add_string_entries, add_container_entries, add_session_entries,
        add_metadata_entries, add_run_entries, add_binding_entries})
    add(api);
  api.GetBuildInfoString = []() -> const char* { return "Pliant " PLIANT_VERSION ", standing in for ONNX Runtime"; };
  return api;
}

constexpr OrtApiBase kApiBase{.GetApi = [](uint32_t version) noexcept -> const OrtApi* {
                                static const Extended<OrtApi> api{make_api()};
                                return version >= 1 && version <= PLIANT_LAST_RELEASE ? &api.table : nullptr;
                              },
                              .GetVersionString = []() noexcept -> const char* { return PLIANT_CLAIMED_RELEASE; }};

}  // namespace
}  // namespace pliant::ort

extern "C" {

const OrtApiBase* OrtGetApiBase() noexcept { return &pliant::ort::kApiBase; }

OrtStatus* OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions*, int) noexcept { return nullptr; }

// A program that was linked with a build for a GPU needs these to start, even if it goes on to use the CPU.
#define PLIANT_REFUSE_PROVIDER(name)                                                               \
  OrtStatusPtr OrtSessionOptionsAppendExecutionProvider_##name(OrtSessionOptions*, int) noexcept { \
    return pliant::ort::not_implemented(__func__);                                                 \
  }
PLIANT_REFUSE_PROVIDER(CUDA)
PLIANT_REFUSE_PROVIDER(Dnnl)
PLIANT_REFUSE_PROVIDER(MIGraphX)
PLIANT_REFUSE_PROVIDER(ROCM)
PLIANT_REFUSE_PROVIDER(Tensorrt)
}
