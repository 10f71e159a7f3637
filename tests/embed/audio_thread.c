/* Takes a stream through some steps, the last of them on a thread that is watched.
 *
 *   audio_thread MODEL.pliant SHAPE STEP... < chunks > outputs
 *
 * SHAPE is that of the first input, which is f32, such as 1,2,t where t is the length of a chunk. The steps are:
 *
 *   pair=OUTPUT=INPUT  names the state, and must come first     setting=N  passes N as a second input from now on
 *   prepare=N          prepares for chunks of up to N           watch      goes on on the watched thread
 *   N                  runs the next chunk, of that length      into       has later runs write to a buffer
 *   reset, flush       as their names say                       strided    has later runs take every other element
 *   fork, restore      the first thread keeps a fork, or saves the state and restores it
 *   lock               locks a mutex
 *
 * The first output of each run and flush is written as an f32 count and that many f32. Standard error gets the
 * offences as JSON, or the message of a failure. */
#include <dlfcn.h>
#include <fenv.h>
#include <float.h>
#include <pliant.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/embed/watched_thread.h"

enum { kMaxElements = 1 << 20, kMaxOutputs = 8, kMaxRank = 8 };

/* clang-format off */
#define FUNCTIONS(X)                                                                                              \
  X(last_error) X(model_load) X(context_create) X(stream_create) X(stream_output_count) X(stream_prepare)         \
  X(stream_run_into) X(stream_flush) X(stream_reset) X(stream_fork) X(stream_save) X(stream_restore) X(bytes_free) \
  X(stream_late_allocations)
/* clang-format on */
#define DECLARE(name) __typeof__(pliant_##name)* name; /* NOLINT(bugprone-macro-parentheses): it is a name. */
#define LOOK_UP(name) api.name = (__typeof__(api.name))dlsym(library, "pliant_" #name);
static struct {
  FUNCTIONS(DECLARE)
} api;

static pliant_context* context; /* NULL once the stream is prepared. */
static pliant_stream* stream;
static char** steps;
static _Atomic(const char*) errand; /* A step that the watched thread waits for the first to do. */
static const char* failure;

static float chunks[kMaxElements], results[kMaxElements], *next_chunk = chunks, *next_result = results;
static int64_t shape[kMaxRank], strides[kMaxRank], *length, setting;
static DLTensor inputs[2] = {{NULL, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, shape, strides, 0},
                             {&setting, {kDLCPU, 0}, 0, {kDLInt, 64, 1}, NULL, NULL, 0}};
static size_t input_count = 1;
static int64_t spacing = 1;
static bool has_buffer;

static bool succeeds(pliant_status status) {
  if (status != PLIANT_OK) failure = api.last_error();
  return status == PLIANT_OK;
}

/* Gives the number of floats that the chunk spans. */
static int64_t aim_at_chunk(const char* frames) {
  *length = strtoll(frames, NULL, 10);
  inputs[0].data = next_chunk;
  int64_t span = spacing;
  for (int axis = inputs[0].ndim; axis-- > 0; span *= shape[axis]) strides[axis] = span;
  return span;
}

static void run_or_flush(const char* step) {
  int64_t room = results + kMaxElements - next_result - 1, count = 0;
  const DLTensor buffers[kMaxOutputs] = {{next_result + 1, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &room, NULL, 0}};
  const DLTensor* given = has_buffer ? buffers : NULL;
  DLTensor outputs[kMaxOutputs];
  const size_t output_count = api.stream_output_count(stream);
  if (strcmp(step, "flush") == 0) {
    if (!succeeds(api.stream_flush(stream, context, given, outputs, output_count))) return;
  } else {
    next_chunk += aim_at_chunk(step);
    if (!succeeds(api.stream_run_into(stream, context, inputs, input_count, given, outputs, output_count))) return;
  }
  if (outputs[0].dtype.bits != 0) count = 1;
  for (int axis = 0; axis < outputs[0].ndim; ++axis) count *= outputs[0].shape[axis];
  if (count > 0 && !has_buffer) memcpy(next_result + 1, outputs[0].data, count * sizeof(float));
  *next_result = (float)count;
  next_result += 1 + count;
}

static void run_errand(void) {
  const char* step = errand;
  if (!step) return;
  pliant_stream* kept;
  void* bytes;
  size_t size;
  if (strcmp(step, "fork") == 0) {
    succeeds(api.stream_fork(stream, &kept));
  } else if (succeeds(api.stream_save(stream, &bytes, &size))) {
    succeeds(api.stream_restore(stream, bytes, size));
    api.bytes_free(bytes);
  }
  errand = NULL;
}

static const char* after(const char* prefix, const char* step) {
  return strncmp(step, prefix, strlen(prefix)) == 0 ? step + strlen(prefix) : NULL;
}

static void take_step(const char* step, bool is_first_thread) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  if (after("prepare=", step)) {
    aim_at_chunk(after("prepare=", step));
    if (succeeds(api.stream_prepare(stream, inputs, input_count))) context = NULL;
  } else if (after("setting=", step)) {
    setting = strtoll(after("setting=", step), NULL, 10);
    input_count = 2;
  } else if (after("fork", step) || after("restore", step)) {
    errand = step;
    if (is_first_thread) run_errand();
    while (errand) continue;
  } else if (after("reset", step)) {
    succeeds(api.stream_reset(stream));
  } else if (after("into", step)) {
    has_buffer = true;
  } else if (after("strided", step)) {
    spacing = 2;
  } else if (after("lock", step)) {
    pthread_mutex_lock(&mutex);
  } else {
    run_or_flush(step);
  }
}

static void take_watched_steps(void) {
  fesetround(FE_UPWARD);
  for (; *steps && !failure; ++steps) take_step(*steps, false);
  volatile float least = FLT_MIN, one = 1;
  if (least / 2 == 0 || one + least == 1) failure = "the thread has not got its float mode back";
}

static void read_shape(char* text) {
  for (const char* size = strtok(text, ","); size && inputs[0].ndim < kMaxRank; size = strtok(NULL, ",")) {
    if (*size == 't') length = &shape[inputs[0].ndim];
    shape[inputs[0].ndim++] = strtoll(size, NULL, 10);
  }
}

static bool open_stream(const char* path) {
  pliant_state_pair pair = {0};
  if (after("pair=", *steps)) {
    pair.output = strtok(strchr(*steps++, '='), "=");
    pair.input = strtok(NULL, "=");
  }
  pliant_model* model;
  return succeeds(api.model_load(path, 0, &model)) && succeeds(api.context_create(model, NULL, 0, &context)) &&
         succeeds(api.stream_create(model, &pair, pair.output ? 1 : 0, &stream));
}

int main(int argc, char** argv) {
  void* library = dlopen(LIBPLIANT, RTLD_LAZY);
  if (argc < 4 || !library || fread(chunks, sizeof(float), kMaxElements, stdin) == kMaxElements) return 2;
  FUNCTIONS(LOOK_UP)
  read_shape(argv[2]);
  if (!length) return 2;
  steps = argv + 3;
  open_stream(argv[1]);
  for (; *steps && !failure && !after("watch", *steps); ++steps) take_step(*steps, true);
  Offences found = {.system_call = -1};
  if (*steps && !failure) {
    ++steps;
    found = watch(take_watched_steps, run_errand);
  }

  fwrite(results, sizeof(float), next_result - results, stdout);
  fflush(stdout);
  if (failure) {
    fputs(failure, stderr);
  } else {
    fprintf(stderr, "{\"allocations\": %ld, \"locks\": %ld, \"clocks\": %ld, \"system call\": %ld, \"late\": %ld}",
            found.allocations, found.locks, found.clocks, found.system_call, api.stream_late_allocations(stream));
  }
  _exit(failure ? 1 : 0); /* The watched thread may have stopped with a lock in its hands. */
}
