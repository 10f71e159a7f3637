#include "embed/c/boundary.h"
#include "session/linking.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_linker {
  std::vector<Library> libraries;
  HostFunctions functions;
};

namespace {

ModelSource source_in(const void* bytes, size_t size) {
  return {"", copy_bytes({static_cast<const char*>(required(bytes, "bytes")), size})};
}

bool checks_weights(uint32_t flags) {
  if (flags & ~uint32_t{PLIANT_LOAD_UNCHECKED_WEIGHTS}) throw Error(ErrorCode::usage, "unknown flags {:#x}", flags);
  return !(flags & PLIANT_LOAD_UNCHECKED_WEIGHTS);
}

pliant_model bound(const pliant_linker& linker, const ModelSource& source, const char* entry, bool check_weights) {
  Program program = link_model(source, load_executable(source, check_weights), linker.libraries, {},
                               entry ? std::optional<std::string>(entry) : std::nullopt);
  return {bind_model(source, std::move(program), linker.libraries, linker.functions)};
}

template <typename Callback>
pliant_status add_host_function(pliant_linker* linker, const char* name, Callback function, void* user_data) {
  return guarded([&] {
    const HostFunction added = host_function(required(function, "function"), user_data);
    if (!required(linker, "linker")->functions.emplace(required(name, "name"), added).second)
      throw Error(ErrorCode::usage, "the linker has a function named {:?} already", std::string_view(name));
  });
}

}  // namespace

pliant_status pliant_linker_create(pliant_linker** linker) {
  return create(linker, "linker", [] { return pliant_linker(); });
}

void pliant_linker_free(pliant_linker* linker) { delete linker; }

pliant_status pliant_linker_add_library(pliant_linker* linker, const char* path, const char* name, uint32_t flags) {
  return guarded([&] {
    const bool check_weights = checks_weights(flags);
    const ModelSource file(required(path, "path"));
    required(linker, "linker")
        ->libraries.push_back({name ? name : file.name().stem().string(), load_executable(file, check_weights)});
  });
}

pliant_status pliant_linker_add_library_bytes(pliant_linker* linker, const void* bytes, size_t size, const char* name,
                                              uint32_t flags) {
  return guarded([&] {
    Library library{required(name, "name")};
    library.program = load_executable(source_in(bytes, size), checks_weights(flags));
    required(linker, "linker")->libraries.push_back(std::move(library));
  });
}

pliant_status pliant_linker_add_function(pliant_linker* linker, const char* name, pliant_function function,
                                         void* user_data) {
  return add_host_function(linker, name, function, user_data);
}

pliant_status pliant_linker_add_value_function(pliant_linker* linker, const char* name, pliant_value_function function,
                                               void* user_data) {
  return add_host_function(linker, name, function, user_data);
}

pliant_status pliant_model_load(const char* path, uint32_t flags, pliant_model** model) {
  const pliant_linker empty;
  return pliant_linker_load(&empty, path, nullptr, flags, model);
}

pliant_status pliant_linker_load(const pliant_linker* linker, const char* path, const char* entry, uint32_t flags,
                                 pliant_model** model) {
  return create(model, "model", [&] {
    const bool check_weights = checks_weights(flags);
    return bound(*required(linker, "linker"), ModelSource(required(path, "path")), entry, check_weights);
  });
}

pliant_status pliant_model_load_bytes(const void* bytes, size_t size, uint32_t flags, pliant_model** model) {
  const pliant_linker empty;
  return pliant_linker_load_bytes(&empty, bytes, size, nullptr, flags, model);
}

pliant_status pliant_linker_load_bytes(const pliant_linker* linker, const void* bytes, size_t size, const char* entry,
                                       uint32_t flags, pliant_model** model) {
  return create(model, "model", [&] {
    return bound(*required(linker, "linker"), source_in(bytes, size), entry, checks_weights(flags));
  });
}
