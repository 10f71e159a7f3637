#include "embed/ort/metadata.h"

#include "embed/ort/entry.h"
#include "embed/ort/key_values.h"
#include "embed/ort/memory.h"
#include "embed/ort/open_model.h"

struct OrtModelMetadata {
  pliant::ort::TextMap about, custom;
};

namespace pliant::ort {
namespace {

template <EntryName kField>
constexpr auto kAbout = [](const OrtModelMetadata& metadata, OrtAllocator& allocator) {
  const char* text = value_of(metadata.about, kField.text);
  return new_text(allocator, text ? text : "");
};

}  // namespace

void add_metadata_entries(OrtApi& api) {
  using Metadata = const OrtModelMetadata&;
  PLIANT_ENTRY(SessionGetModelMetadata) = [](const OrtSession& handle) {
    const auto &about = handle.model->session.about(), &custom = handle.model->session.metadata();
    return new OrtModelMetadata{{about.begin(), about.end()}, {custom.begin(), custom.end()}};
  };
  api.ReleaseModelMetadata = release;
  PLIANT_ENTRY(ModelMetadataGetProducerName) = kAbout<"producer_name">;
  PLIANT_ENTRY(ModelMetadataGetGraphName) = kAbout<"graph_name">;
  PLIANT_ENTRY(ModelMetadataGetDomain) = kAbout<"domain">;
  PLIANT_ENTRY(ModelMetadataGetDescription) = kAbout<"description">;
  PLIANT_ENTRY(ModelMetadataGetGraphDescription) = kAbout<"graph_description">;
  PLIANT_ENTRY(ModelMetadataGetVersion) = [](Metadata metadata) -> int64_t {
    const char* version = value_of(metadata.about, "version");
    return version ? std::stoll(version) : INT64_MAX;  // ONNX Runtime's number for a model that has none.
  };
  PLIANT_ENTRY(ModelMetadataLookupCustomMetadataMap) = [](Metadata metadata, OrtAllocator& allocator,
                                                          std::string_view key) {
    const char* text = value_of(metadata.custom, key);
    return text ? new_text(allocator, text) : nullptr;
  };
  PLIANT_ENTRY(ModelMetadataGetCustomMetadataMapKeys) = [](Metadata metadata, OrtAllocator& allocator, char**& keys) {
    std::vector<std::string> names;
    for (const auto& [name, text] : metadata.custom) names.push_back(name);
    keys = new_texts(allocator, names);
    return std::ssize(names);
  };
}

}  // namespace pliant::ort
