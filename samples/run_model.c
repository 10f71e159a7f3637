/* Runs an executable from C, with libpliant alone.
 *
 *   pliant compile model.onnx -o model.pliant
 *   run_model model.pliant 5
 *
 * Every input is f32 and filled with a ramp, and every size that the model leaves open is the second argument. */
#include <inttypes.h>
#include <pliant.h>
#include <stdio.h>
#include <stdlib.h>

static void check(pliant_status status) {
  if (status == PLIANT_OK) return;
  fprintf(stderr, "error: %s\n", pliant_last_error());
  exit(1);
}

static void* allocate(size_t count, size_t size) {
  void* memory = calloc(count > 0 ? count : 1, size);
  if (memory) return memory;
  perror("calloc");
  exit(1);
}

static DLTensor make_input(const pliant_port* port, int64_t open_size) {
  const int32_t rank = pliant_port_rank(port) < 0 ? 1 : pliant_port_rank(port);
  int64_t* shape = allocate(rank, sizeof(int64_t));
  int64_t count = 1;
  for (int32_t axis = 0; axis < rank; ++axis) {
    shape[axis] = pliant_port_size(port, axis) < 0 ? open_size : pliant_port_size(port, axis);
    count *= shape[axis];
  }
  float* elements = allocate(count, sizeof(float));
  for (int64_t i = 0; i < count; ++i) elements[i] = (float)(i % 8) / 8;
  return (DLTensor){.data = elements, .device = {kDLCPU, 0}, .ndim = rank, .dtype = {kDLFloat, 32, 1}, .shape = shape};
}

static void print_output(const pliant_port* port, const DLTensor* tensor) {
  int64_t count = 1;
  printf("%s  %s[", pliant_port_name(port), pliant_dtype_name(pliant_port_dtype(port)));
  for (int32_t axis = 0; axis < tensor->ndim; ++axis) {
    printf("%s%" PRId64, axis > 0 ? ", " : "", tensor->shape[axis]);
    count *= tensor->shape[axis];
  }
  printf("]");
  if (tensor->dtype.code == kDLFloat && tensor->dtype.bits == 32)
    for (int64_t i = 0; i < count && i < 8; ++i) printf(" %g", ((const float*)tensor->data)[i]);
  printf("\n");
}

int main(int argc, char** argv) {
  const int64_t open_size = argc == 3 ? strtoll(argv[2], NULL, 10) : 0;
  if (open_size < 1) {
    fprintf(stderr, "usage: %s MODEL.pliant SIZE\n", argv[0]);
    return 2;
  }

  pliant_model* model;
  pliant_pool* pool;
  pliant_context* context;
  check(pliant_model_load(argv[1], 0, &model));
  check(pliant_pool_create(0, &pool));
  check(pliant_context_create(model, pool, 0, &context));

  const size_t input_count = pliant_model_input_count(model), output_count = pliant_model_output_count(model);
  DLTensor* inputs = allocate(input_count, sizeof(DLTensor));
  DLTensor* outputs = allocate(output_count, sizeof(DLTensor));
  for (size_t i = 0; i < input_count; ++i) inputs[i] = make_input(pliant_model_input(model, i), open_size);

  check(pliant_run(context, inputs, input_count, outputs, output_count));
  for (size_t i = 0; i < output_count; ++i) print_output(pliant_model_output(model, i), &outputs[i]);

  for (size_t i = 0; i < input_count; ++i) {
    free(inputs[i].shape);
    free(inputs[i].data);
  }
  free(inputs);
  free(outputs);
  pliant_context_free(context);
  pliant_pool_free(pool);
  pliant_model_free(model);
  return 0;
}
