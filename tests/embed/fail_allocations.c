/* Loads and runs a model again and again, and makes another of its allocations fail each time.
 *
 *   fail_allocations MODEL.pliant SIZE... < input > output
 *   fail_allocations --values MODEL.pliant > output
 *
 * In the first form, the model's first input and output are f32. In the second, it takes `list`, a sequence of strings,
 * a vector of strings and an optional, imports Echo, and gives `longer` and one more sequence of strings, which is
 * printed. Prints to standard error how many allocations were made to fail. */
#include <pliant.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxElements = 1 << 18, kMaxPorts = 8, kMaxRank = 8 };

static atomic_long allocations_left = -1;
static float input_elements[kMaxElements], expected[kMaxElements];
static size_t expected_bytes;
/* Running out of memory in a host function is that function's failure. */
static bool calls_host;

void* __libc_malloc(size_t size); /* NOLINT(bugprone-reserved-identifier): it is glibc's name. */

void* malloc(size_t size) { return allocations_left-- == 0 ? NULL : __libc_malloc(size); }

static void require(bool condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "expected %s; the last error: %s\n", what, pliant_last_error());
  exit(1);
}

static bool is_out_of_memory(pliant_status status) {
  const bool names_memory = strstr(pliant_last_error(), "out of memory") || strstr(pliant_last_error(), "bad_alloc");
  return status == PLIANT_ERROR_LIMIT || (calls_host && status == PLIANT_ERROR_RUN && names_memory);
}

/* Only one allocation fails, so the same call must work the second time. */
#define RETRY(call)                                                    \
  do {                                                                 \
    const pliant_status status = (call);                               \
    if (status == PLIANT_OK) break;                                    \
    require(is_out_of_memory(status), "a lack of memory from " #call); \
    require((call) == PLIANT_OK, "a second try to work for " #call);   \
  } while (0)

static void compare_bytes(const void* data, size_t bytes) {
  require(bytes > 0 && bytes <= sizeof(expected), "an output of a moderate size");
  if (expected_bytes == 0) memcpy(expected, data, expected_bytes = bytes);
  require(bytes == expected_bytes && memcmp(expected, data, bytes) == 0, "the result of the first run");
}

static void compare(const DLTensor* output) {
  size_t bytes = sizeof(float);
  for (int32_t axis = 0; axis < output->ndim; ++axis) bytes *= output->shape[axis];
  compare_bytes(output->data, bytes);
}

/* Spells a sequence of strings as one line for each item, with a comma after each string. */
static void compare_strings(const pliant_value* sequence) {
  char text[1000];
  size_t length = 0, items, strings;
  RETRY(pliant_value_count(sequence, &items));
  for (size_t i = 0; i < items; ++i) {
    pliant_value* item;
    RETRY(pliant_value_item(sequence, i, &item));
    RETRY(pliant_value_count(item, &strings));
    for (size_t j = 0; j < strings; ++j) {
      pliant_string string;
      RETRY(pliant_value_string(item, j, &string));
      require(length + string.size + 2 <= sizeof(text), "shorter strings");
      memcpy(text + length, string.data, string.size);
      length += string.size;
      text[length++] = ',';
    }
    if (strings > 0) text[length++] = '\n';
    pliant_value_free(item);
  }
  compare_bytes(text, length);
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

static pliant_status echo(pliant_call* call, const pliant_value* const* inputs, size_t count, void* user_data) {
  (void)count, (void)user_data;
  pliant_value* label;
  RETRY(pliant_call_attribute_value(call, "label", &label));
  require(pliant_value_kind(label) == PLIANT_KIND_STRINGS, "a label");
  pliant_value_free(label);
  return pliant_call_set_output(call, 0, inputs[0]);
}

/* Appends to a list twice: in a plain run, and then in a stream that starts from its result. */
static void load_and_run_values(const char* path, const DLTensor* numbers) {
  pliant_linker* linker;
  pliant_model* model;
  pliant_context* context;
  pliant_stream* stream;
  const pliant_state_pair pair = {"longer", "list"};
  RETRY(pliant_linker_create(&linker));
  RETRY(pliant_linker_add_value_function(linker, "Echo", echo, NULL));
  RETRY(pliant_linker_load(linker, path, NULL, 0, &model));
  RETRY(pliant_context_create(model, NULL, 1 << 26, &context));
  RETRY(pliant_stream_create(model, &pair, 1, &stream));

  const pliant_string words[] = {{"a\0b", 3}, {"too long to lie inside a std::string", 36}};
  const int64_t size = 2;
  pliant_value *inputs[3], *outputs[2], *borrowed, *copied, *last;
  RETRY(pliant_value_create_strings(words, 2, 1, &size, &inputs[1]));
  RETRY(pliant_value_create_sequence(&inputs[1], 1, &inputs[0]));
  RETRY(pliant_value_create_none(&inputs[2]));
  RETRY(pliant_run_values(context, inputs, 3, outputs, 2));
  RETRY(pliant_stream_start_from_value(stream, "list", outputs[0]));
  pliant_value_free(inputs[2]);
  RETRY(pliant_value_borrow_tensor(numbers, &borrowed));
  RETRY(pliant_value_copy_tensor(numbers, &copied));
  RETRY(pliant_value_copy(borrowed, &inputs[2]));
  RETRY(pliant_stream_run_values(stream, context, inputs + 1, 2, &last, 1));

  pliant_stream_free(stream);
  pliant_context_free(context);
  pliant_model_free(model);
  pliant_linker_free(linker);
  compare_strings(last);
  pliant_value* const values[] = {inputs[0], inputs[1], inputs[2], outputs[0], outputs[1], borrowed, copied, last};
  for (size_t i = 0; i < sizeof(values) / sizeof(values[0]); ++i) pliant_value_free(values[i]);
}

static void fail_each_allocation(void (*scenario)(const char*, const DLTensor*), const char* path,
                                 const DLTensor* input) {
  scenario(path, input);
  long failures = 0;
  for (;; ++failures) {
    allocations_left = failures;
    scenario(path, input);
    if (atomic_exchange(&allocations_left, -1) >= 0) break;
  }
  fprintf(stderr, "%ld\n", failures);
  fwrite(expected, 1, expected_bytes, stdout);
}

int main(int argc, char** argv) {
  if (argc == 3 && strcmp(argv[1], "--values") == 0) {
    calls_host = true;
    const DLTensor scalar = {input_elements, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}};
    fail_each_allocation(load_and_run_values, argv[2], &scalar);
    return 0;
  }
  require(argc >= 2 && argc <= 2 + kMaxRank, "a model, and the sizes of its input");
  int64_t shape[kMaxRank];
  for (int i = 2; i < argc; ++i) shape[i - 2] = strtoll(argv[i], NULL, 10);
  require(fread(input_elements, sizeof(float), kMaxElements, stdin) > 0, "an input");
  const DLTensor input = {input_elements, {kDLCPU, 0}, argc - 2, {kDLFloat, 32, 1}, shape};
  fail_each_allocation(load_and_run, argv[1], &input);
  return 0;
}
