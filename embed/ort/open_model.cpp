#include "embed/ort/open_model.h"

#include <fmt/ranges.h>

#include <ranges>

#include "embed/compiler/driver.h"
#include "embed/ort/entry.h"
#include "embed/ort/memory.h"
#include "embed/ort/options.h"
#include "embed/ort/types.h"

namespace pliant::ort {
namespace {

using Ports = std::vector<Port> OpenModel::*;

const OrtSessionOptions& or_default(const OrtSessionOptions* options) {
  static const OrtSessionOptions defaults;
  return options ? *options : defaults;
}

ModelSource open_file(const std::filesystem::path& path, const ModelSource::ExternalBytes& external_data) {
  try {
    return external_data.empty() ? ModelSource(path) : ModelSource(path, read_file(path), external_data);
  } catch (const Error& error) {
    if (std::error_code failure; std::filesystem::exists(path, failure)) throw;
    throw StatusError(ORT_NO_SUCHFILE, error.what());
  }
}

OrtSession* new_session(ModelSource source, const OrtEnv& environment, const OrtSessionOptions* options) {
  return new OrtSession{
      std::make_shared<OpenModel>(std::move(source), to_session_options(environment, or_default(options)))};
}

constexpr auto kFromPath = [](const OrtEnv& environment, std::string_view path, const OrtSessionOptions* options) {
  return new_session(open_file(path, or_default(options).external_data), environment, options);
};

constexpr auto kFromBytes = [](const OrtEnv& environment, const void* data, size_t size,
                               const OrtSessionOptions* options) {
  const std::span<const char> bytes = array_of(static_cast<const char*>(data), size, "bytes");
  return new_session({"the model's bytes", copy_bytes({bytes.data(), size}), or_default(options).external_data},
                     environment, options);
};

const Port& port_at(const std::vector<Port>& ports, size_t index) {
  return ports[checked_index(index, ports.size(), "names")];
}

template <Ports kPorts>
constexpr auto kCount = [](const OrtSession& session) { return (*session.model.*kPorts).size(); };

template <Ports kPorts>
constexpr auto kNameAt = [](const OrtSession& session, size_t index, OrtAllocator& allocator) {
  return new_text(allocator, port_at(*session.model.*kPorts, index).name);
};

template <Ports kPorts>
constexpr auto kTypeAt = [](const OrtSession& session, size_t index) {
  return new OrtTypeInfo(type_of(port_at(*session.model.*kPorts, index)));
};

constexpr auto kMemoryOfPorts = [](const OrtSession&, const OrtMemoryInfo** places, size_t count) {
  std::ranges::fill(array_of(places, count, "places"), default_allocator().Info(&default_allocator()));
};

}  // namespace

OpenModel::OpenModel(ModelSource source, SessionOptions options)
    : session(std::move(source), std::move(options), linked_compiler()), outputs(session.outputs()) {
  for (const Port& input : session.inputs())
    (input.default_value ? overridable_inputs : required_inputs).push_back(input);
}

size_t OpenModel::find_output(std::string_view name) const {
  const auto found = std::ranges::find(outputs, name, &Port::name);
  if (found == outputs.end())
    throw Error(ErrorCode::usage, "expected the name of an output among {}, found {:?}",
                outputs | std::views::transform(&Port::name), name);
  return found - outputs.begin();
}

void add_session_entries(OrtApi& api) {
  PLIANT_ENTRY(CreateSession) = kFromPath;
  PLIANT_ENTRY(CreateSessionWithPrepackedWeightsContainer) = kFromPath;
  PLIANT_ENTRY(CreateSessionFromArray) = kFromBytes;
  PLIANT_ENTRY(CreateSessionFromArrayWithPrepackedWeightsContainer) = kFromBytes;
  api.ReleaseSession = release;

  PLIANT_ENTRY(SessionGetInputCount) = kCount<&OpenModel::required_inputs>;
  PLIANT_ENTRY(SessionGetInputName) = kNameAt<&OpenModel::required_inputs>;
  PLIANT_ENTRY(SessionGetInputTypeInfo) = kTypeAt<&OpenModel::required_inputs>;
  PLIANT_ENTRY(SessionGetOverridableInitializerCount) = kCount<&OpenModel::overridable_inputs>;
  PLIANT_ENTRY(SessionGetOverridableInitializerName) = kNameAt<&OpenModel::overridable_inputs>;
  PLIANT_ENTRY(SessionGetOverridableInitializerTypeInfo) = kTypeAt<&OpenModel::overridable_inputs>;
  PLIANT_ENTRY(SessionGetOutputCount) = kCount<&OpenModel::outputs>;
  PLIANT_ENTRY(SessionGetOutputName) = kNameAt<&OpenModel::outputs>;
  PLIANT_ENTRY(SessionGetOutputTypeInfo) = kTypeAt<&OpenModel::outputs>;
  PLIANT_ENTRY(SessionGetMemoryInfoForInputs) = kMemoryOfPorts;
  PLIANT_ENTRY(SessionGetMemoryInfoForOutputs) = kMemoryOfPorts;
}

}  // namespace pliant::ort
