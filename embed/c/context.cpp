#include "vm/context.h"

#include <cmath>

#include "embed/c/boundary.h"
#include "embed/c/tensors.h"
#include "vm/thread_pool.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_pool {
  std::shared_ptr<ThreadPool> threads;
};

struct pliant_context {
  std::shared_ptr<const Executable> executable;
  Context context;
  RunOptions options;
  std::vector<Datum> inputs;  // Kept only for its capacity.
  std::vector<Datum> outputs;
};

namespace {

Datum borrow(const pliant_tensor& view) {
  if (view.dtype == PLIANT_NONE) return None();
  const DType dtype = number_type(view.dtype);
  Tensor tensor = Tensor::borrow(dtype, shape_of(view.rank, view.shape), view.data);
  if (tensor.size() > 0) required(view.data, "data");
  if (reinterpret_cast<uintptr_t>(view.data) % size_of(dtype) != 0)
    throw Error(ErrorCode::input, "its elements are not aligned to {} bytes", size_of(dtype));
  return tensor;
}

void check_counts_and_outputs(const Executable& executable, size_t input_count, size_t output_count) {
  if (input_count > executable.inputs().size())
    throw Error(ErrorCode::input, "the model has {} inputs, but was given {}", executable.inputs().size(), input_count);
  if (output_count != executable.outputs().size())
    throw Error(ErrorCode::usage, "the model has {} outputs, but `output_count` is {}", executable.outputs().size(),
                output_count);
  for (const Port& port : executable.outputs())
    if (port.is_sequence || port.dtype == DType::string)
      throw Error(ErrorCode::unsupported, "output \"{}\" is {}, but pliant_run gives only tensors of numbers",
                  port.name, describe_type(port));
}

}  // namespace

pliant_status pliant_pool_create(int32_t threads, pliant_pool** pool) {
  return create(pool, "pool", [&] {
    return pliant_pool{std::make_shared<ThreadPool>(threads == 0 ? default_thread_count() : threads)};
  });
}

void pliant_pool_free(pliant_pool* pool) { delete pool; }

pliant_status pliant_context_create(const pliant_model* model, pliant_pool* pool, int64_t memory_limit,
                                    pliant_context** context) {
  return create(context, "context", [&] {
    if (memory_limit < 0) throw Error(ErrorCode::usage, "the memory limit {} is negative", memory_limit);
    ContextOptions options;
    if (pool) options.pool = pool->threads;
    if (memory_limit > 0) options.memory_limit = memory_limit;
    const auto& executable = required(model, "model")->executable;
    return pliant_context{.executable = executable, .context = Context(executable, options)};
  });
}

void pliant_context_free(pliant_context* context) { delete context; }

pliant_status pliant_context_set_timeout(pliant_context* context, double seconds) {
  return guarded([&] {
    if (std::isnan(seconds) || seconds < 0) throw Error(ErrorCode::usage, "{} seconds is no time limit", seconds);
    auto& timeout = required(context, "context")->options.timeout;
    timeout.reset();
    if (seconds > 0) timeout.emplace(seconds);
  });
}

pliant_status pliant_run(pliant_context* context, const pliant_tensor* inputs, size_t input_count,
                         pliant_tensor* outputs, size_t output_count) {
  return guarded([&] {
    const Executable& executable = *required(context, "context")->executable;
    if (input_count > 0) required(inputs, "inputs");
    if (output_count > 0) required(outputs, "outputs");
    check_counts_and_outputs(executable, input_count, output_count);

    context->inputs.clear();
    for (size_t i = 0; i < input_count; ++i) {
      try {
        context->inputs.push_back(borrow(inputs[i]));
      } catch (const Error& error) {
        throw error.within("input \"" + executable.inputs()[i].name + "\"");
      }
    }
    context->outputs = context->context.run(context->inputs, context->options);
    for (size_t i = 0; i < output_count; ++i) outputs[i] = view_of(context->outputs[i]);
  });
}
