/* Pliant's C API: loads executables (.pliant files) and runs them. pliant.hpp wraps it for C++.
 *
 * A function that can fail returns a status, and then pliant_last_error() says why. Handles may be freed in any
 * order, and freeing NULL does nothing. Threads may share a model, a value, a pool and a cancellation; a context or a
 * stream serves one call at a time.
 *
 * A tensor of numbers is a DLTensor in the CPU's memory. One that Pliant is given may have any strides, or NULL for
 * dense ones. One that Pliant allocates is dense and row-major, with strides and no byte offset. Types under 8 bits are
 * packed. A DLTensor of all zeros is no tensor: an empty optional, or an input that is left to its default.
 *
 * A pliant_value holds such a tensor, or what a DLTensor cannot: a tensor of strings, or a sequence. */
#ifndef PLIANT_H_
#define PLIANT_H_

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The version of this header. Later libraries only add to it, so they run what was built against it. */
#define PLIANT_VERSION_MAJOR 0
#define PLIANT_VERSION_MINOR 2
#define PLIANT_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions may add statuses, but never change a number. */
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
  PLIANT_ERROR_INTERNAL = 11,   /* A bug in Pliant. */
  PLIANT_ERROR_BUFFER = 64,     /* A buffer has the wrong element type, or is no valid tensor. Nothing has run. */
  PLIANT_ERROR_BUFFER_SIZE = 65 /* The model has run, but an output does not fit its buffer. */
};

typedef struct pliant_model pliant_model;     /* A loaded executable. */
typedef struct pliant_port pliant_port;       /* An input or output. It lives as long as the handle that gave it. */
typedef struct pliant_pool pliant_pool;       /* Threads that large kernels are split over. */
typedef struct pliant_context pliant_context; /* The memory for running a model. */
typedef struct pliant_stream pliant_stream;   /* State that passes from each run to the next. */
typedef struct pliant_linker pliant_linker;   /* Libraries and host functions, to bind a model's imports to. */
typedef struct pliant_call pliant_call;       /* One call of a host function, until that returns. */
typedef struct pliant_cancellation pliant_cancellation; /* A flag that stops runs. */
/* An input or output of any kind. It is const, so that C accepts an array of outputs as an array of inputs. */
typedef const struct pliant_value_data pliant_value;

/* That of the library, such as "0.2.0". */
const char* pliant_version(void);
/* The message of this thread's latest failure, valid until its next one. Never NULL. */
const char* pliant_last_error(void);
/* For libraries that build on this one: makes a copy of `message` this thread's last error, and gives `status`. */
pliant_status pliant_fail(pliant_status status, const char* message);
/* Such as "f32", or NULL for a type that Pliant lacks. Strings are 64-bit opaque handles. */
const char* pliant_dtype_name(DLDataType dtype);

typedef int32_t pliant_kind;
enum {
  PLIANT_KIND_INVALID = 0, /* The kind of NULL, which is not a value. */
  PLIANT_KIND_NONE = 1,    /* An empty optional, or an input left to its default. A full optional is its content. */
  PLIANT_KIND_TENSOR = 2,  /* A tensor of numbers or bools. */
  PLIANT_KIND_STRINGS = 3, /* A tensor of strings. */
  PLIANT_KIND_SEQUENCE = 4 /* A list of tensors, of numbers or of strings. */
};

/* `size` bytes, which may include zeros. Text is UTF-8. */
typedef struct pliant_string {
  const char* data;
  size_t size;
} pliant_string;

/* Each value that a function stores through a `pliant_value**` is the caller's to free, on any thread, and may outlive
 * every other handle. A function that makes one value stores NULL if it fails. */

/* Copies the description but not the elements, which must stay valid while the value, or a sequence or item made from
 * it, is in use. They may change between runs: each run reads them anew, and copies them only if pliant_run would. */
pliant_status pliant_value_borrow_tensor(const DLTensor* tensor, pliant_value** value);
/* Copies the elements too. */
pliant_status pliant_value_copy_tensor(const DLTensor* tensor, pliant_value** value);
/* Copies `count` strings, in row-major order. `count` must be the product of `shape`. */
pliant_status pliant_value_create_strings(const pliant_string* strings, size_t count, int32_t rank,
                                          const int64_t* shape, pliant_value** value);
/* Shares the elements of `items`, which must be tensors. The caller still frees the items, and may do so at once. */
pliant_status pliant_value_create_sequence(const pliant_value* const* items, size_t count, pliant_value** value);
pliant_status pliant_value_create_none(pliant_value** value);
/* An equal value that borrows nothing. */
pliant_status pliant_value_copy(const pliant_value* value, pliant_value** copy);
void pliant_value_free(pliant_value* value);

pliant_kind pliant_value_kind(const pliant_value* value);
/* These give PLIANT_ERROR_USAGE for a value of the wrong kind or an index out of range. The pointers that they give to
 * shapes, numbers and strings are valid until `value` is freed. */

/* The number of elements of a tensor, or of items of a sequence. */
pliant_status pliant_value_count(const pliant_value* value, size_t* count);
/* The shape of a tensor, of numbers or of strings. */
pliant_status pliant_value_shape(const pliant_value* value, int32_t* rank, const int64_t** shape);
/* Describes a tensor of numbers, without a copy. It is dense, unless it borrows elements that are not. */
pliant_status pliant_value_tensor(const pliant_value* value, DLTensor* tensor);
/* An element of a tensor of strings, counted in row-major order. A zero byte follows its `size` bytes. */
pliant_status pliant_value_string(const pliant_value* value, size_t index, pliant_string* string);
/* An item of a sequence, as a new value that shares its elements. */
pliant_status pliant_value_item(const pliant_value* value, size_t index, pliant_value** item);

/* Flags for loading. */
enum { PLIANT_LOAD_UNCHECKED_WEIGHTS = 1 /* Skips their checksum, so damage to the weights goes unnoticed. */ };

/* An executable holds machine code: trust it as you would a shared library. The model keeps a copy of the
 * file, so nothing that happens to that changes it. Processes of one user share the copy of a large file. */
pliant_status pliant_model_load(const char* path, uint32_t flags, pliant_model** model);
/* The same from memory, which is copied. */
pliant_status pliant_model_load_bytes(const void* bytes, size_t size, uint32_t flags, pliant_model** model);
void pliant_model_free(pliant_model* model);

/* A host function, which serves an import. It reads `inputs`, makes each output with pliant_call_output and returns
 * PLIANT_OK; any other status fails the run. It is called on the thread that runs the model. A tensor of strings comes
 * as `const char*` elements. A sequence or a string with a zero byte fails the run. */
typedef pliant_status (*pliant_function)(pliant_call* call, const DLTensor* inputs, size_t input_count,
                                         void* user_data);
/* A host function that takes inputs of every kind. It must not free them, and they borrow from the run: whatever it
 * keeps after it returns must come from pliant_value_copy. The pliant_call functions serve both types of function. */
typedef pliant_status (*pliant_value_function)(pliant_call* call, const pliant_value* const* inputs, size_t input_count,
                                               void* user_data);
/* NULL if the node has no such attribute. A number or a string has rank 0, and a list rank 1. In a
 * pliant_value_function, it is no tensor if it is a sequence or has a string with a zero byte. */
const DLTensor* pliant_call_attribute(const pliant_call* call, const char* name);
/* The same as a new value, which borrows from the run. It is none if the node has no such attribute. */
pliant_status pliant_call_attribute_value(const pliant_call* call, const char* name, pliant_value** value);
/* Allocates an output, whose elements the function then writes to `*data`. */
pliant_status pliant_call_output(pliant_call* call, size_t index, DLDataType dtype, int32_t rank, const int64_t* shape,
                                 void** data);
/* Sets an output to a copy of `value`, which stays the caller's. An output that is never made or set is none. */
pliant_status pliant_call_set_output(pliant_call* call, size_t index, const pliant_value* value);
/* Keeps a copy of `message` for the run's error, and gives a status to return. */
pliant_status pliant_call_fail(pliant_call* call, const char* message);

pliant_status pliant_linker_create(pliant_linker** linker);
void pliant_linker_free(pliant_linker* linker);
/* Offers the exports of an executable, and its model as `name`: if NULL, the file's name without its extension. */
pliant_status pliant_linker_add_library(pliant_linker* linker, const char* path, const char* name, uint32_t flags);
/* The same from memory, which is copied. `name` must not be NULL. */
pliant_status pliant_linker_add_library_bytes(pliant_linker* linker, const void* bytes, size_t size, const char* name,
                                              uint32_t flags);
/* `user_data` must outlive the models that are loaded with it, and their contexts and streams. */
pliant_status pliant_linker_add_function(pliant_linker* linker, const char* name, pliant_function function,
                                         void* user_data);
pliant_status pliant_linker_add_value_function(pliant_linker* linker, const char* name, pliant_value_function function,
                                               void* user_data);
/* pliant_model_load, with imports bound. Unless `entry` is NULL, that export of the file is what runs. */
pliant_status pliant_linker_load(const pliant_linker* linker, const char* path, const char* entry, uint32_t flags,
                                 pliant_model** model);
pliant_status pliant_linker_load_bytes(const pliant_linker* linker, const void* bytes, size_t size, const char* entry,
                                       uint32_t flags, pliant_model** model);

size_t pliant_model_input_count(const pliant_model* model);
size_t pliant_model_output_count(const pliant_model* model);
/* NULL past the last one. */
const pliant_port* pliant_model_input(const pliant_model* model, size_t index);
const pliant_port* pliant_model_output(const pliant_model* model, size_t index);
pliant_status pliant_model_find_input(const pliant_model* model, const char* name, size_t* index);
pliant_status pliant_model_find_output(const pliant_model* model, const char* name, size_t* index);
/* What the source model's metadata has under `key`, or NULL. It lives as long as `model`. */
const char* pliant_model_metadata(const pliant_model* model, const char* key);

/* `port` must not be NULL. For a sequence, the element type and the shape are those of each item. */
const char* pliant_port_name(const pliant_port* port);
DLDataType pliant_port_dtype(const pliant_port* port);
/* -1 if it varies. */
int32_t pliant_port_rank(const pliant_port* port);
/* -1 if it varies, or if there is no such axis. */
int64_t pliant_port_size(const pliant_port* port, int32_t axis);
/* Such as "batch", or "" for a size without a name. Inputs that share a name must agree on the size. */
const char* pliant_port_size_name(const pliant_port* port, int32_t axis);
bool pliant_port_is_sequence(const pliant_port* port);
/* Whether it is a map, or a sequence of maps. Either is passed as a sequence of two tensors: the keys [entries], and
 * the values [entries] or [maps, entries]. The port's element type is that of the values, and its shape [entries]. */
bool pliant_port_is_map(const pliant_port* port);
/* All zeros unless it is a map. */
DLDataType pliant_port_key_dtype(const pliant_port* port);
bool pliant_port_is_optional(const pliant_port* port);
bool pliant_port_has_default(const pliant_port* port);

/* `threads` counts the caller; 0 takes every CPU that the process may use. Contexts of any models may share a pool. */
pliant_status pliant_pool_create(int32_t threads, pliant_pool** pool);
void pliant_pool_free(pliant_pool* pool);

pliant_status pliant_cancellation_create(pliant_cancellation** cancellation);
void pliant_cancellation_free(pliant_cancellation* cancellation);
/* While it is set, runs that watch it stop with PLIANT_ERROR_CANCELLED. Any thread or signal handler may call this. */
void pliant_cancellation_set(pliant_cancellation* cancellation, bool is_cancelled);

/* With a NULL `pool`, kernels run on the calling thread. `memory_limit` is the bytes that a run may hold, or 0. */
pliant_status pliant_context_create(const pliant_model* model, pliant_pool* pool, int64_t memory_limit,
                                    pliant_context** context);
void pliant_context_free(pliant_context* context);
/* Limits each later run. With 0 no time is left, and INFINITY lifts the limit. */
pliant_status pliant_context_set_timeout(pliant_context* context, double seconds);
/* Makes each later run watch `cancellation`, or none if it is NULL. */
pliant_status pliant_context_set_cancellation(pliant_context* context, const pliant_cancellation* cancellation);
/* Frees the context's outputs and the memory that it keeps for the next run, and returns them to the system. */
pliant_status pliant_context_release_memory(pliant_context* context);

/* Runs the model on tensors of numbers; strings and sequences need pliant_run_values. A failure leaves the context
 * usable and `outputs` untouched.
 *
 * `inputs` go by position and are only read; dense ones are not copied. Leaving off the last ones is giving no tensor
 * for them. `output_count` is the model's. The outputs belong to the context until its next run has given others, so
 * they may be inputs to that run. */
pliant_status pliant_run(pliant_context* context, const DLTensor* inputs, size_t input_count, DLTensor* outputs,
                         size_t output_count);
/* The same, and then copies each output into its one of `buffers`, unless that is no tensor or `buffers` is NULL.
 * `outputs` then points into the buffer, with a shape that belongs to the context. A dense buffer may have any shape
 * with enough elements; another must have the output's. A buffer may be an input too, but not an output that
 * the context owns.
 *
 * After a failure no buffer has changed. After PLIANT_ERROR_BUFFER_SIZE, `outputs` are as pliant_run gives them. */
pliant_status pliant_run_into(pliant_context* context, const DLTensor* inputs, size_t input_count,
                              const DLTensor* buffers, DLTensor* outputs, size_t output_count);
/* Takes over an output of the latest run, without a copy; NULL if it is an empty optional. It may outlive every handle,
 * and any thread may call its deleter. */
pliant_status pliant_context_take_output(pliant_context* context, size_t index, DLManagedTensorVersioned** tensor);
/* Runs the model on values of any kind. A failure leaves the context usable and `outputs` untouched.
 *
 * `inputs` go by position, are only read and stay the caller's. None of them may be NULL, but leaving off the last
 * ones is giving none for them. Each output is a new value that borrows nothing, and may be an input to any run, which
 * copies no more of it than pliant_run would, besides strings. The outputs that the context holds from pliant_run stay
 * as they are. */
pliant_status pliant_run_values(pliant_context* context, const pliant_value* const* inputs, size_t input_count,
                                pliant_value** outputs, size_t output_count);

/* The output of this name is the input of that name in a stream's next run. */
typedef struct pliant_state_pair {
  const char* output;
  const char* input;
} pliant_state_pair;

/* The state is `pairs`, and that of a model compiled with --stateful. */
pliant_status pliant_stream_create(const pliant_model* model, const pliant_state_pair* pairs, size_t pair_count,
                                   pliant_stream** stream);
/* An independent stream with the same state. No element is copied. */
pliant_status pliant_stream_fork(const pliant_stream* stream, pliant_stream** copy);
void pliant_stream_free(pliant_stream* stream);

/* The model's inputs and outputs that are not state, which have positions of their own. */
size_t pliant_stream_input_count(const pliant_stream* stream);
size_t pliant_stream_output_count(const pliant_stream* stream);
const pliant_port* pliant_stream_input(const pliant_stream* stream, size_t index);
const pliant_port* pliant_stream_output(const pliant_stream* stream, size_t index);
pliant_status pliant_stream_find_input(const pliant_stream* stream, const char* name, size_t* index);
pliant_status pliant_stream_find_output(const pliant_stream* stream, const char* name, size_t* index);

/* pliant_run, pliant_run_into and pliant_run_values with the stream's inputs and outputs, in any context of its model.
 * The state advances only with PLIANT_OK. */
pliant_status pliant_stream_run(pliant_stream* stream, pliant_context* context, const DLTensor* inputs,
                                size_t input_count, DLTensor* outputs, size_t output_count);
pliant_status pliant_stream_run_into(pliant_stream* stream, pliant_context* context, const DLTensor* inputs,
                                     size_t input_count, const DLTensor* buffers, DLTensor* outputs,
                                     size_t output_count);
pliant_status pliant_stream_run_values(pliant_stream* stream, pliant_context* context,
                                       const pliant_value* const* inputs, size_t input_count, pliant_value** outputs,
                                       size_t output_count);
/* The most input frames by which an output lags. It is 0 unless the model looks ahead. */
int64_t pliant_stream_delay(const pliant_stream* stream);
/* Ends the signal: gives the frames that were held back, as pliant_stream_run_into would, and resets the stream. An
 * output is no tensor if the stream has not run since a reset, or if the model was not compiled with --stateful. */
pliant_status pliant_stream_flush(pliant_stream* stream, pliant_context* context, const DLTensor* buffers,
                                  DLTensor* outputs, size_t output_count);

/* One run of pliant_run_many. */
typedef struct pliant_item {
  pliant_stream* stream; /* If it is not NULL, this is a run of that stream. No two items may have the same one. */
  const pliant_value* const* inputs;
  size_t input_count;
  pliant_value** outputs;
  size_t output_count;
  /* The call sets these. The message is empty after a success, and lasts until the context's next pliant_run_many. */
  pliant_status status;
  const char* message;
} pliant_item;

/* Does what pliant_run_values or pliant_stream_run_values would do for each item, with the same bits, but reads the
 * weights once for many of them. An item that fails does not disturb the others, and the call gives the status of the
 * first that did. The context's limits apply to each item, whose time leaves out that in which it waits for others. */
pliant_status pliant_run_many(pliant_context* context, pliant_item* items, size_t count);

/* Readies the stream for an audio thread, or fails with PLIANT_ERROR_UNSUPPORTED and says why its model cannot be.
 * `longest` are inputs that the model accepts, with the largest shapes that it will be given. The state stays as it is.
 *
 * From then on, pliant_stream_run, _run_into, _flush and _reset allocate nothing, take no lock and make no system call,
 * on any thread, unless they fail. They take subnormal numbers for zero. Their `context` must be NULL: the stream has
 * memory of its own, and the outputs belong to it as they would to a context. Forks are not prepared.
 *
 * A run works, but may allocate, if an input is larger than in `longest`, or if an input of a single integer or bool,
 * such as a sample rate, has another value. */
pliant_status pliant_stream_prepare(pliant_stream* stream, const DLTensor* longest, size_t input_count);
/* How often such runs have had to allocate since the stream was prepared. Another thread may ask while one runs. */
int64_t pliant_stream_late_allocations(const pliant_stream* stream);

/* Sets the state of that input to a copy of `value`, now and after each reset, in place of its default or zeros. */
pliant_status pliant_stream_start_from(pliant_stream* stream, const char* input, const DLTensor* value);
pliant_status pliant_stream_start_from_value(pliant_stream* stream, const char* input, const pliant_value* value);
pliant_status pliant_stream_reset(pliant_stream* stream);
/* The state as bytes, for a stream of the same model and pairs in any process: a model with other weights refuses
 * them. pliant_bytes_free frees them. */
pliant_status pliant_stream_save(const pliant_stream* stream, void** bytes, size_t* size);
pliant_status pliant_stream_restore(pliant_stream* stream, const void* bytes, size_t size);
void pliant_bytes_free(void* bytes);

#ifdef __cplusplus
}
#endif

#endif /* PLIANT_H_ */
