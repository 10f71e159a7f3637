/* Pliant's C API: loads executables (.pliant files) and runs them. Link with -lpliant.
 *
 * A function that can fail returns a status, and then pliant_last_error() says why. Handles may be freed in any
 * order, and freeing NULL does nothing. Threads may share a model and a pool; a context serves one at a time. */
#ifndef PLIANT_H_
#define PLIANT_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions may add statuses and element types, but never change a number. */
typedef int32_t pliant_status;
enum {
  PLIANT_OK = 0,
  PLIANT_ERROR_USAGE = 1,        /* An argument makes no sense. */
  PLIANT_ERROR_FILE = 2,         /* A file cannot be read, or is damaged. */
  PLIANT_ERROR_MODEL = 3,        /* The model is invalid. */
  PLIANT_ERROR_UNSUPPORTED = 4,  /* The model uses something that Pliant, or this function, lacks. */
  PLIANT_ERROR_UNKNOWN_RANK = 5, /* An input has no declared rank, and none was given. */
  PLIANT_ERROR_INPUT = 6,        /* An input does not match the signature. */
  PLIANT_ERROR_RUN = 7,          /* A check inside the model failed on these inputs. */
  PLIANT_ERROR_LIMIT = 8,        /* A limit on size, memory or depth was passed. */
  PLIANT_ERROR_TIMEOUT = 9,
  PLIANT_ERROR_CANCELLED = 10,
  PLIANT_ERROR_INTERNAL = 11 /* A bug in Pliant. */
};

/* The numbers are ONNX's. A type under 8 bits takes a byte for each element: its low bits, with the rest zero. */
typedef int32_t pliant_dtype;
enum {
  PLIANT_NONE = 0, /* No tensor: an empty optional, or an input that is left to its default. */
  PLIANT_F32 = 1,
  PLIANT_U8 = 2,
  PLIANT_I8 = 3,
  PLIANT_U16 = 4,
  PLIANT_I16 = 5,
  PLIANT_I32 = 6,
  PLIANT_I64 = 7,
  PLIANT_STRING = 8,
  PLIANT_BOOL = 9,
  PLIANT_F16 = 10,
  PLIANT_F64 = 11,
  PLIANT_U32 = 12,
  PLIANT_U64 = 13,
  PLIANT_BF16 = 16,
  PLIANT_F8E4M3FN = 17,
  PLIANT_F8E4M3FNUZ = 18,
  PLIANT_F8E5M2 = 19,
  PLIANT_F8E5M2FNUZ = 20,
  PLIANT_U4 = 21,
  PLIANT_I4 = 22,
  PLIANT_F4E2M1 = 23,
  PLIANT_F8E8M0 = 24,
  PLIANT_U2 = 25,
  PLIANT_I2 = 26
};

typedef struct pliant_model pliant_model;     /* A loaded executable. */
typedef struct pliant_port pliant_port;       /* An input or output. It lives as long as its model's handle. */
typedef struct pliant_pool pliant_pool;       /* Threads that large kernels are split over. */
typedef struct pliant_context pliant_context; /* The memory for running a model. */
typedef struct pliant_linker pliant_linker;   /* Libraries and host functions, to bind a model's imports to. */
typedef struct pliant_call pliant_call;       /* One call of a host function, until that returns. */

/* A view of a dense row-major array, whose elements are aligned to their own size. */
typedef struct pliant_tensor {
  pliant_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const void* data;
} pliant_tensor;

/* Such as "0.1.0". */
const char* pliant_version(void);
/* The message of this thread's latest failure, valid until its next one. Never NULL. */
const char* pliant_last_error(void);
/* Such as "f32", or NULL for a number that is no element type. */
const char* pliant_dtype_name(pliant_dtype dtype);

/* Flags for loading. */
enum { PLIANT_LOAD_UNCHECKED_WEIGHTS = 1 /* Skips their checksum, so damage to the weights goes unnoticed. */ };

/* An executable holds machine code: trust it as you would a shared library. The file is mapped, not read. */
pliant_status pliant_model_load(const char* path, uint32_t flags, pliant_model** model);
/* The same from memory, which is copied. */
pliant_status pliant_model_load_bytes(const void* bytes, size_t size, uint32_t flags, pliant_model** model);
void pliant_model_free(pliant_model* model);

/* A host function, which serves an import. It reads `inputs`, makes each output with pliant_call_output and returns
 * PLIANT_OK; any other status fails the run. It is called on the thread that runs the model. A tensor of strings comes
 * as `const char*` elements. It can take no sequence, and give neither sequences nor strings. */
typedef pliant_status (*pliant_function)(pliant_call* call, const pliant_tensor* inputs, size_t input_count,
                                         void* user_data);
/* NULL if the node has no such attribute. A number or a string has rank 0, and a list rank 1. */
const pliant_tensor* pliant_call_attribute(const pliant_call* call, const char* name);
/* Allocates an output, whose elements the function then writes to `*data`. */
pliant_status pliant_call_output(pliant_call* call, size_t index, pliant_dtype dtype, int32_t rank,
                                 const int64_t* shape, void** data);
/* Keeps a copy of `message` for the run's error, and gives a status to return. */
pliant_status pliant_call_fail(pliant_call* call, const char* message);

pliant_status pliant_linker_create(pliant_linker** linker);
void pliant_linker_free(pliant_linker* linker);
/* Offers the exports of an executable, and its model as `name`: if NULL, the file's name without its extension. */
pliant_status pliant_linker_add_library(pliant_linker* linker, const char* path, const char* name, uint32_t flags);
/* `user_data` must outlive the models that are loaded with it, and their contexts. */
pliant_status pliant_linker_add_function(pliant_linker* linker, const char* name, pliant_function function,
                                         void* user_data);
/* pliant_model_load, with imports bound. Unless `function` is NULL, that export of the file is what runs. */
pliant_status pliant_linker_load(const pliant_linker* linker, const char* path, const char* function, uint32_t flags,
                                 pliant_model** model);

size_t pliant_model_input_count(const pliant_model* model);
size_t pliant_model_output_count(const pliant_model* model);
/* NULL past the last one. */
const pliant_port* pliant_model_input(const pliant_model* model, size_t index);
const pliant_port* pliant_model_output(const pliant_model* model, size_t index);
pliant_status pliant_model_find_input(const pliant_model* model, const char* name, size_t* index);

/* `port` must not be NULL. For a sequence, the element type and the shape are those of each item. */
const char* pliant_port_name(const pliant_port* port);
pliant_dtype pliant_port_dtype(const pliant_port* port);
/* -1 if it varies. */
int32_t pliant_port_rank(const pliant_port* port);
/* -1 if it varies, or if there is no such axis. */
int64_t pliant_port_size(const pliant_port* port, int32_t axis);
/* Such as "batch", or "" for a size without a name. Inputs that share a name must agree on the size. */
const char* pliant_port_size_name(const pliant_port* port, int32_t axis);
bool pliant_port_is_sequence(const pliant_port* port);
bool pliant_port_is_optional(const pliant_port* port);
bool pliant_port_has_default(const pliant_port* port);

/* `threads` counts the caller; 0 takes every CPU that the process may use. */
pliant_status pliant_pool_create(int32_t threads, pliant_pool** pool);
void pliant_pool_free(pliant_pool* pool);

/* With a NULL `pool`, kernels run on the calling thread. `memory_limit` is the bytes that a run may hold, or 0. */
pliant_status pliant_context_create(const pliant_model* model, pliant_pool* pool, int64_t memory_limit,
                                    pliant_context** context);
void pliant_context_free(pliant_context* context);
/* Limits each later run; 0 lifts the limit. */
pliant_status pliant_context_set_timeout(pliant_context* context, double seconds);

/* Runs the model on tensors of numbers; strings and sequences are refused. A failure leaves the context usable and
 * `outputs` untouched.
 *
 * `inputs` go by position and are only read. PLIANT_NONE, or leaving off the last ones, takes an input's default or
 * leaves an optional empty. `output_count` is the model's. The outputs belong to the context, until it is freed or
 * its next run has succeeded, so they may be inputs to that run. */
pliant_status pliant_run(pliant_context* context, const pliant_tensor* inputs, size_t input_count,
                         pliant_tensor* outputs, size_t output_count);

#ifdef __cplusplus
}
#endif

#endif /* PLIANT_H_ */
