/* Compiles ONNX and PyTorch models from C. These functions are in libpliant_compiler, which is linked in addition to
 * libpliant. Statuses and errors are as in pliant.h, and pliant_compiler.hpp wraps this for C++.
 *
 * Any number of threads may compile at once, with the same options if nothing changes those meanwhile. The child of a
 * fork must not compile if another thread was compiling at the fork. */
#ifndef PLIANT_COMPILER_H_
#define PLIANT_COMPILER_H_

#include <pliant.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pliant_compile_options pliant_compile_options;

/* Compiles a source model (.onnx, .pt2, .pt or .pir) for this CPU, or takes it from the compile cache. An executable is
 * only loaded. `options` may be NULL. Every tensor input needs a rank, from the model or from the options. */
pliant_status pliant_compile(const char* path, const pliant_compile_options* options, pliant_model** model);
/* The same from memory, for any of those but the text IR. An ONNX model with external data needs its path. */
pliant_status pliant_compile_bytes(const void* bytes, size_t size, const pliant_compile_options* options,
                                   pliant_model** model);
/* The same two, and then the imports are bound as by pliant_linker_load. */
pliant_status pliant_linker_compile(const pliant_linker* linker, const char* path, const char* entry,
                                    const pliant_compile_options* options, pliant_model** model);
pliant_status pliant_linker_compile_bytes(const pliant_linker* linker, const void* bytes, size_t size,
                                          const char* entry, const pliant_compile_options* options,
                                          pliant_model** model);
/* Writes what `pliant compile` would: an executable for every CPU of this architecture, whole or not at all. */
pliant_status pliant_compile_to_file(const char* path, const pliant_compile_options* options, const char* output);

enum {
  PLIANT_COMPILE_NO_CACHE = 1,    /* Neither reads the compile cache nor adds to it. */
  PLIANT_COMPILE_NO_OPTIMIZE = 2, /* As --no-optimize. */
  PLIANT_COMPILE_STATEFUL = 4     /* As --stateful. */
};

/* The options keep copies of the strings and arrays that they are given. */
pliant_status pliant_compile_options_create(uint32_t flags, pliant_compile_options** options);
void pliant_compile_options_free(pliant_compile_options* options);

/* A size of an input: fixed, or with -1 free. Free sizes that have the same `name` must agree; it may be NULL. */
typedef struct pliant_size {
  int64_t size;
  const char* name;
} pliant_size;

/* As --shape. `dtype` may be NULL, and is needed only for TorchScript, which declares no element types. */
pliant_status pliant_compile_options_set_shape(pliant_compile_options* options, const char* input,
                                               const DLDataType* dtype, int32_t rank, const pliant_size* sizes);
/* As --state. */
pliant_status pliant_compile_options_add_state(pliant_compile_options* options, const char* output, const char* input);
/* As --weights: "int8", "int4", "f16" or "bf16". With NULL, as at first, the weights stay as the model has them. */
pliant_status pliant_compile_options_set_weights(pliant_compile_options* options, const char* format);
/* As --leave-out. */
pliant_status pliant_compile_options_leave_out(pliant_compile_options* options, const char* layer);
/* As --export. */
pliant_status pliant_compile_options_add_export(pliant_compile_options* options, const char* function);
/* As --link, of a source model or an executable. If `name` is NULL, it is the file's name without its extension. */
pliant_status pliant_compile_options_add_library(pliant_compile_options* options, const char* path, const char* name);

/* Called about ten times a second on the thread that compiles, so never for a quick or a cached compile. `total` is 0
 * for a stage that does not count its work. Returning false stops the compile with PLIANT_ERROR_CANCELLED. */
typedef bool (*pliant_progress_function)(const char* stage, size_t done, size_t total, void* user_data);
/* `function` may be NULL. */
pliant_status pliant_compile_options_set_progress(pliant_compile_options* options, pliant_progress_function function,
                                                  void* user_data);

#ifdef __cplusplus
}
#endif

#endif /* PLIANT_COMPILER_H_ */
