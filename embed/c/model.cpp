#include "embed/c/boundary.h"
#include "ops/bind.h"
#include "serialize/dlpack.h"
#include "serialize/executable_file.h"
#include "vm/link/link.h"
#include "vm/program/find_output.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_linker {
  std::vector<Library> libraries;
  HostFunctions functions;
};

namespace {

LoadOptions load_options(uint32_t flags) {
  if (flags & ~uint32_t{PLIANT_LOAD_UNCHECKED_WEIGHTS}) throw Error(ErrorCode::usage, "unknown flags {:#x}", flags);
  return {.check_weights = !(flags & PLIANT_LOAD_UNCHECKED_WEIGHTS)};
}

Program program_in(const void* bytes, size_t size, uint32_t flags) {
  return program_from_bytes({static_cast<const char*>(required(bytes, "bytes")), size}, load_options(flags));
}

pliant_model bound(const pliant_linker& linker, Program program, const char* entry) {
  program = link(std::move(program), linker.libraries);
  if (entry) program = with_entry(std::move(program), entry);
  return {make_executable(std::move(program), active_target(), linker.functions)};
}

const Port& port_of(const pliant_port* handle) { return *reinterpret_cast<const Port*>(handle); }

const Extent kUnknownExtent;

const Extent& extent_of(const pliant_port* port, int32_t axis) {
  return axis >= 0 && axis < pliant_port_rank(port) ? (*port_of(port).shape)[axis] : kUnknownExtent;
}

}  // namespace

const char* pliant_dtype_name(DLDataType dtype) {
  const std::optional<DType> known = from_dlpack(dtype);
  return known ? info(*known).name.data() : nullptr;  // The names are literals, so they end in a zero.
}

pliant_status pliant_linker_create(pliant_linker** linker) {
  return create(linker, "linker", [] { return pliant_linker(); });
}

void pliant_linker_free(pliant_linker* linker) { delete linker; }

pliant_status pliant_linker_add_library(pliant_linker* linker, const char* path, const char* name, uint32_t flags) {
  return guarded([&] {
    const std::filesystem::path file = required(path, "path");
    required(linker, "linker")
        ->libraries.push_back({name ? name : file.stem().string(), load_program(file, load_options(flags))});
  });
}

pliant_status pliant_linker_add_library_bytes(pliant_linker* linker, const void* bytes, size_t size, const char* name,
                                              uint32_t flags) {
  return guarded([&] {
    Library library{required(name, "name")};
    library.program = program_in(bytes, size, flags);
    required(linker, "linker")->libraries.push_back(std::move(library));
  });
}

pliant_status pliant_linker_add_function(pliant_linker* linker, const char* name, pliant_function function,
                                         void* user_data) {
  return guarded([&] {
    const HostFunction added = host_function(required(function, "function"), user_data);
    if (!required(linker, "linker")->functions.emplace(required(name, "name"), added).second)
      throw Error(ErrorCode::usage, "the linker has a function named {:?} already", std::string_view(name));
  });
}

pliant_status pliant_model_load(const char* path, uint32_t flags, pliant_model** model) {
  const pliant_linker empty;
  return pliant_linker_load(&empty, path, nullptr, flags, model);
}

pliant_status pliant_linker_load(const pliant_linker* linker, const char* path, const char* entry, uint32_t flags,
                                 pliant_model** model) {
  return create(model, "model", [&] {
    required(linker, "linker");
    Program program = load_program(required(path, "path"), load_options(flags));
    try {
      return bound(*linker, std::move(program), entry);
    } catch (const Error& error) {
      throw error.within(path);
    }
  });
}

pliant_status pliant_model_load_bytes(const void* bytes, size_t size, uint32_t flags, pliant_model** model) {
  const pliant_linker empty;
  return pliant_linker_load_bytes(&empty, bytes, size, nullptr, flags, model);
}

pliant_status pliant_linker_load_bytes(const pliant_linker* linker, const void* bytes, size_t size, const char* entry,
                                       uint32_t flags, pliant_model** model) {
  return create(model, "model",
                [&] { return bound(*required(linker, "linker"), program_in(bytes, size, flags), entry); });
}

void pliant_model_free(pliant_model* model) { delete model; }

size_t pliant_model_input_count(const pliant_model* model) { return model ? model->executable->inputs().size() : 0; }

size_t pliant_model_output_count(const pliant_model* model) { return model ? model->executable->outputs().size() : 0; }

const pliant_port* pliant_model_input(const pliant_model* model, size_t index) {
  return model ? handle_of(model->executable->inputs(), index) : nullptr;
}

const pliant_port* pliant_model_output(const pliant_model* model, size_t index) {
  return model ? handle_of(model->executable->outputs(), index) : nullptr;
}

pliant_status pliant_model_find_input(const pliant_model* model, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") = find_input(required(model, "model")->executable->inputs(), required(name, "name"));
  });
}

pliant_status pliant_model_find_output(const pliant_model* model, const char* name, size_t* index) {
  return guarded([&] {
    *required(index, "index") = find_output(required(model, "model")->executable->outputs(), required(name, "name"));
  });
}

const char* pliant_model_metadata(const pliant_model* model, const char* key) {
  if (!model || !key) return nullptr;
  // The map's own search would allocate a string, and this function cannot fail.
  for (const auto& [known, value] : model->executable->program().metadata)
    if (known == key) return value.c_str();
  return nullptr;
}

const char* pliant_port_name(const pliant_port* port) { return port_of(port).name.c_str(); }

DLDataType pliant_port_dtype(const pliant_port* port) { return to_dlpack(port_of(port).dtype); }

int32_t pliant_port_rank(const pliant_port* port) {
  const auto& shape = port_of(port).shape;
  return shape ? static_cast<int32_t>(shape->size()) : -1;
}

int64_t pliant_port_size(const pliant_port* port, int32_t axis) { return extent_of(port, axis).size; }

const char* pliant_port_size_name(const pliant_port* port, int32_t axis) { return extent_of(port, axis).name.c_str(); }

bool pliant_port_is_sequence(const pliant_port* port) { return port_of(port).is_sequence; }

bool pliant_port_is_optional(const pliant_port* port) { return port_of(port).is_optional; }

bool pliant_port_has_default(const pliant_port* port) { return port_of(port).default_value.has_value(); }

pliant_status pliant_linker_add_value_function(pliant_linker* linker, const char* name, pliant_value_function function,
                                               void* user_data) {
  return guarded([&] {
    const HostFunction added = host_function(required(function, "function"), user_data);
    if (!required(linker, "linker")->functions.emplace(required(name, "name"), added).second)
      throw Error(ErrorCode::usage, "the linker has a function named {:?} already", std::string_view(name));
  });
}
