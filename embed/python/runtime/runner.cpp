#include "embed/python/runtime/runner.h"

#include "embed/python/gil.h"
#include "embed/python/runtime/arrays.h"

namespace pliant::python {

// What one run needs. It is used again, so that a warm call allocates only its outputs.
struct Runner::Call {
  Context context;
  Inputs inputs;
  std::unique_ptr<Call> next_idle;
};

Runner::Runner(std::shared_ptr<const Executable> executable, ModelOptions options, nb::dict functions)
    : executable_(std::move(executable)),
      options_(std::move(options)),
      functions_(std::move(functions)),
      reader_(executable_->inputs()) {}

Runner::~Runner() = default;

std::unique_ptr<Runner::Call, Runner::Recycle> Runner::begin_call() {
  if (!idle_) return {new Call{Context(executable_, options_.context)}, {this}};
  Call* call = idle_.release();
  idle_ = std::move(call->next_idle);
  return {call, {this}};
}

void Runner::Recycle::operator()(Call* call) const noexcept {
  call->inputs.values.clear();
  call->inputs.borrowed.clear();
  call->next_idle = std::move(runner->idle_);
  runner->idle_.reset(call);
}

nb::object Runner::run(const InputReader& reader, Stream* stream, nb::handle inputs, const RunOptions& options) {
  const auto call = begin_call();
  reader.read(inputs, call->inputs);

  std::vector<Datum> outputs;
  {
    const WithoutGil unlocked;
    const std::vector<Datum>& values = call->inputs.values;
    outputs = stream ? stream->run(call->context, values, options) : call->context.run(values, options);
  }

  nb::object result = checked(PyList_New(std::ssize(outputs)));
  for (Py_ssize_t i = 0; i < std::ssize(outputs); ++i)
    PyList_SET_ITEM(result.ptr(), i, from_datum(outputs[i]).release().ptr());
  return result;
}

void Runner::release_memory() {
  idle_.reset();
  const WithoutGil unlocked;
  trim_heap();
}

}  // namespace pliant::python
