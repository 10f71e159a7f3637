/* Loads and runs a model again and again, and makes another of its allocations fail each time.
 *
 *   fail_allocations MODEL.pliant SIZE... < input > output
 *
 * The model's first input and output are f32. Prints to standard error how many allocations were made to fail. */
#include <pliant.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxElements = 1 << 18, kMaxPorts = 8, kMaxRank = 8 };

static atomic_long allocations_left = -1;
static float input_elements[kMaxElements], expected[kMaxElements];
static size_t expected_bytes;

void* __libc_malloc(size_t size); /* NOLINT(bugprone-reserved-identifier): it is glibc's name. */

void* malloc(size_t size) { return allocations_left-- == 0 ? NULL : __libc_malloc(size); }

static void require(bool condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "expected %s; the last error: %s\n", what, pliant_last_error());
  exit(1);
}

/* Only one allocation fails, so the same call must work the second time. */
#define RETRY(call)                                                          \
  do {                                                                       \
    const pliant_status status = (call);                                     \
    if (status == PLIANT_OK) break;                                          \
    require(status == PLIANT_ERROR_LIMIT, "PLIANT_ERROR_LIMIT from " #call); \
    require((call) == PLIANT_OK, "a second try to work for " #call);         \
  } while (0)

static void compare(const DLTensor* output) {
  size_t bytes = sizeof(float);
  for (int32_t axis = 0; axis < output->ndim; ++axis) bytes *= output->shape[axis];
  require(bytes > 0 && bytes <= sizeof(expected), "an output of a moderate size");
  if (expected_bytes == 0) memcpy(expected, output->data, expected_bytes = bytes);
  require(bytes == expected_bytes && memcmp(expected, output->data, bytes) == 0, "the result of the first run");
}

static void load_and_run(const char* path, const DLTensor* input) {
  pliant_model* model;
  pliant_pool* pool;
  pliant_context* context;
  DLTensor outputs[kMaxPorts];
  DLManagedTensorVersioned* taken;
  RETRY(pliant_model_load(path, 0, &model));
  RETRY(pliant_pool_create(2, &pool));
  RETRY(pliant_context_create(model, pool, 1 << 26, &context));
  const size_t count = pliant_model_output_count(model);
  require(count <= kMaxPorts, "fewer outputs");
  for (int run = 0; run < 2; ++run) {
    RETRY(pliant_run(context, input, 1, outputs, count));
    compare(&outputs[0]);
  }
  RETRY(pliant_context_take_output(context, 0, &taken));
  RETRY(pliant_context_release_memory(context));
  compare(&taken->dl_tensor);
  taken->deleter(taken);
  pliant_context_free(context);
  pliant_pool_free(pool);
  pliant_model_free(model);
}

int main(int argc, char** argv) {
  require(argc >= 2 && argc <= 2 + kMaxRank, "a model, and the sizes of its input");
  int64_t shape[kMaxRank];
  for (int i = 2; i < argc; ++i) shape[i - 2] = strtoll(argv[i], NULL, 10);
  require(fread(input_elements, sizeof(float), kMaxElements, stdin) > 0, "an input");
  const DLTensor input = {input_elements, {kDLCPU, 0}, argc - 2, {kDLFloat, 32, 1}, shape};

  load_and_run(argv[1], &input);
  long failures = 0;
  for (;; ++failures) {
    allocations_left = failures;
    load_and_run(argv[1], &input);
    if (atomic_exchange(&allocations_left, -1) >= 0) break;
  }
  fprintf(stderr, "%ld\n", failures);
  fwrite(expected, 1, expected_bytes, stdout);
  return 0;
}
