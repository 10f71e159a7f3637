// libpliant has a private copy of the C++ library, so nothing but its C API passes between the two: a model goes over
// as the bytes of an executable.
#include <pliant_compiler.h>

#include "embed/c/errors.h"
#include "embed/compiler/driver.h"
#include "serialize/dlpack.h"
#include "serialize/executable_file.h"
#include "session/loader.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_compile_options {
  SessionOptions session;
};

namespace {

SessionOptions options_in(const pliant_compile_options* options) {
  return options ? options->session : SessionOptions();
}

// Turns a failure of libpliant into one of this library.
void pass_on(pliant_status status) {
  if (status != PLIANT_OK) throw Error(static_cast<ErrorCode>(status), "{}", std::string_view(pliant_last_error()));
}

std::string executable_bytes(const ModelSource& source, const pliant_compile_options* options) {
  Loader loader(source, options_in(options), linked_compiler());
  return program_to_bytes(loader.program(std::array{code_target(active_target())}));
}

template <typename Open>
pliant_status compile_and_load(const Open& open, const pliant_linker* linker, const char* entry,
                               const pliant_compile_options* options, pliant_model** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    const ModelSource source = open();
    const std::string bytes = executable_bytes(source, options);
    constexpr uint32_t kFlags = PLIANT_LOAD_UNCHECKED_WEIGHTS;  // They have not left this process.
    source.naming([&] {
      pass_on(linker ? pliant_linker_load_bytes(linker, bytes.data(), bytes.size(), entry, kFlags, model)
                     : pliant_model_load_bytes(bytes.data(), bytes.size(), kFlags, model));
    });
  });
}

ModelSource source_at(const char* path) { return ModelSource(required(path, "path")); }

ModelSource source_in(const void* bytes, size_t size) {
  return {"", copy_bytes({static_cast<const char*>(required(bytes, "bytes")), size})};
}

Extent extent_of(const pliant_size& given) {
  if (given.size < -1 || given.size > kMaxElements)
    throw Error(ErrorCode::usage, "expected a size from 0 to 2^48, or -1, found {}", given.size);
  const std::string_view name = given.name ? given.name : "";
  if (given.size >= 0 && !name.empty())
    throw Error(ErrorCode::usage, "the size {:?} is fixed at {}, and only a free one has a name", name, given.size);
  return {given.size, std::string(name == "?" ? "" : name)};
}

}  // namespace

pliant_status pliant_compile(const char* path, const pliant_compile_options* options, pliant_model** model) {
  return compile_and_load([&] { return source_at(path); }, nullptr, nullptr, options, model);
}

pliant_status pliant_compile_bytes(const void* bytes, size_t size, const pliant_compile_options* options,
                                   pliant_model** model) {
  return compile_and_load([&] { return source_in(bytes, size); }, nullptr, nullptr, options, model);
}

pliant_status pliant_linker_compile(const pliant_linker* linker, const char* path, const char* entry,
                                    const pliant_compile_options* options, pliant_model** model) {
  const auto open = [&] {
    required(linker, "linker");
    return source_at(path);
  };
  return compile_and_load(open, linker, entry, options, model);
}

pliant_status pliant_linker_compile_bytes(const pliant_linker* linker, const void* bytes, size_t size,
                                          const char* entry, const pliant_compile_options* options,
                                          pliant_model** model) {
  const auto open = [&] {
    required(linker, "linker");
    return source_in(bytes, size);
  };
  return compile_and_load(open, linker, entry, options, model);
}

pliant_status pliant_compile_to_file(const char* path, const pliant_compile_options* options, const char* output) {
  return guarded(
      [&] { compile_to_file(source_at(path), options_in(options), linked_compiler(), required(output, "output")); });
}

pliant_status pliant_compile_options_create(uint32_t flags, pliant_compile_options** options) {
  return create(options, "options", [&] {
    if (flags & ~uint32_t{PLIANT_COMPILE_NO_CACHE | PLIANT_COMPILE_NO_OPTIMIZE | PLIANT_COMPILE_STATEFUL})
      throw Error(ErrorCode::usage, "unknown flags {:#x}", flags);
    return pliant_compile_options{{.optimize = !(flags & PLIANT_COMPILE_NO_OPTIMIZE),
                                   .stateful = (flags & PLIANT_COMPILE_STATEFUL) != 0,
                                   .use_cache = !(flags & PLIANT_COMPILE_NO_CACHE)}};
  });
}

void pliant_compile_options_free(pliant_compile_options* options) { delete options; }

pliant_status pliant_compile_options_set_shape(pliant_compile_options* options, const char* input,
                                               const DLDataType* dtype, int32_t rank, const pliant_size* sizes) {
  return guarded([&] {
    if (rank < 0 || std::cmp_greater(rank, kMaxRank))
      throw Error(ErrorCode::usage, "expected a rank from 0 to {}, found {}", kMaxRank, rank);
    InputShape given{.dtype = dtype ? from_dlpack(*dtype) : std::nullopt};
    if (dtype && !given.dtype) throw Error(ErrorCode::usage, "`dtype` is no element type of Pliant's");
    for (int32_t axis = 0; axis < rank; ++axis) given.shape.push_back(extent_of(required(sizes, "sizes")[axis]));
    required(options, "options")->session.shapes[required(input, "input")] = std::move(given);
  });
}

pliant_status pliant_compile_options_add_state(pliant_compile_options* options, const char* output, const char* input) {
  return guarded([&] {
    required(options, "options")->session.states.emplace_back(required(output, "output"), required(input, "input"));
  });
}

pliant_status pliant_compile_options_set_weights(pliant_compile_options* options, const char* format) {
  return guarded([&] {
    required(options, "options")->session.weights.type = format ? std::optional(weight_type(format)) : std::nullopt;
  });
}

pliant_status pliant_compile_options_leave_out(pliant_compile_options* options, const char* layer) {
  return guarded(
      [&] { required(options, "options")->session.weights.left_out.emplace_back(required(layer, "layer")); });
}

pliant_status pliant_compile_options_add_export(pliant_compile_options* options, const char* function) {
  return guarded([&] { required(options, "options")->session.exports.emplace_back(required(function, "function")); });
}

pliant_status pliant_compile_options_add_library(pliant_compile_options* options, const char* path, const char* name) {
  return guarded([&] {
    const std::filesystem::path file = required(path, "path");
    required(options, "options")->session.links.emplace_back(name ? name : "", file);
  });
}

pliant_status pliant_compile_options_set_progress(pliant_compile_options* options, pliant_progress_function function,
                                                  void* user_data) {
  return guarded([&] {
    required(options, "options")->session.progress = [=](const Progress& progress) {
      if (function && !progress.is_over &&
          !function(std::string(progress.stage).c_str(), progress.done, progress.total, user_data))
        throw StatusError(PLIANT_ERROR_CANCELLED, "the compile was cancelled");
    };
  });
}
