#include "vm/context.h"

#include <algorithm>
#include <utility>

#include "vm/error.h"
#include "vm/interpreter.h"

namespace pliant {
namespace {

template <typename Change>
void for_each_tensor(Datum& datum, Change change) {
  if (auto* tensor = std::get_if<Tensor>(&datum)) change(*tensor);
  if (auto* sequence = std::get_if<Sequence>(&datum)) std::ranges::for_each(sequence->edit(), change);
}

}  // namespace

struct Context::State {
  State(std::shared_ptr<const Executable> model, ContextOptions options)
      : executable(std::move(model)),
        pool(std::move(options.pool)),
        memory(options.memory_limit),
        strings(executable->program().strings),
        own_strings(strings.size()),
        interpreter(*executable, pool.get(), memory, strings) {}

  std::vector<Datum> run(std::span<const Datum> inputs, const RunOptions& options) {
    strings.forget_from(own_strings);
    try {
      pass_arguments(inputs);
    } catch (...) {
      interpreter.release_objects();
      throw;
    }
    std::vector<Datum> outputs = interpreter.run(options);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool is_text = executable->outputs()[i].dtype == DType::string;
      for_each_tensor(outputs[i], [&](Tensor& tensor) {
        if (is_text) {
          tensor = strings.to_strings(tensor);
        } else if (tensor.owner().use_count() != 1) {
          tensor = tensor.clone();  // It is also an input, a constant or another output.
        } else if (memory.is_limited()) {
          Memory::hand_over(tensor);
        }
      });
    }
    return outputs;
  }

  void pass_arguments(std::span<const Datum> inputs) {
    const std::vector<Port>& ports = executable->inputs();
    if (inputs.size() > ports.size()) executable->input_checker().check(inputs);

    const std::span<Datum> arguments = interpreter.arguments();
    std::ranges::copy(inputs, arguments.begin());
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!ports[i].default_value || !std::holds_alternative<None>(arguments[i])) continue;
      const Tensor& value = executable->program().constants[*ports[i].default_value];
      arguments[i] = ports[i].dtype == DType::string ? strings.to_strings(value) : value;
    }
    executable->input_checker().check(arguments);
    for (size_t i = 0; i < ports.size(); ++i)
      if (ports[i].dtype == DType::string)
        for_each_tensor(arguments[i], [&](Tensor& tensor) { tensor = strings.to_handles(tensor); });
  }

  std::shared_ptr<const Executable> executable;
  std::shared_ptr<ThreadPool> pool;
  Memory memory;
  StringTable strings;
  int64_t own_strings;
  Interpreter interpreter;
  bool is_warm = false;
};

Context::Context(std::shared_ptr<const Executable> executable, ContextOptions options)
    : state_(std::make_unique<State>(std::move(executable), std::move(options))) {}

Context::~Context() = default;

std::vector<Datum> Context::run(std::span<const Datum> inputs, const RunOptions& options) {
  const bool was_warm = std::exchange(state_->is_warm, true);
  try {
    return state_->run(inputs, options);
  } catch (const Error& error) {
    // Memory kept from a run of other sizes must not be what passes the limit, so that case gets a clean second try.
    if (error.code() != ErrorCode::limit) throw;
    state_->is_warm = false;
    if (!state_->interpreter.release_blocks() || !was_warm || !state_->memory.is_limited()) throw;
    return run(inputs, options);
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::limit, "out of memory");
  }
}

}  // namespace pliant
