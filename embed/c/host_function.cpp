#include <deque>

#include "embed/c/boundary.h"
#include "embed/c/tensors.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_call {
  const Import& import;
  std::vector<pliant_tensor> arguments;
  std::deque<std::vector<const char*>> texts;
  std::vector<Datum> results;
  std::string failure;
};

HostFunction c::host_function(pliant_function function, void* user_data) {
  return [=](const Import& import, std::span<const Datum> arguments) {
    pliant_call call{.import = import, .results = std::vector<Datum>(import.outputs.size())};
    for (const Datum& argument : arguments) {
      if (std::holds_alternative<Sequence>(argument))
        throw Error(ErrorCode::unsupported, "a function in C cannot take a sequence");
      pliant_tensor& view = call.arguments.emplace_back(view_of(argument));
      if (view.dtype != PLIANT_STRING) continue;
      std::vector<const char*>& texts = call.texts.emplace_back();
      for (const std::string& text : std::get<Tensor>(argument).elements<std::string>()) texts.push_back(text.c_str());
      view.data = static_cast<const void*>(texts.data());
    }
    const pliant_status status = function(&call, call.arguments.data(), import.operand_count(), user_data);
    if (status == PLIANT_OK) return std::move(call.results);
    throw Error(ErrorCode::run, "{}",
                call.failure.empty() ? fmt::format("it returned status {}", status) : call.failure);
  };
}

const pliant_tensor* pliant_call_attribute(const pliant_call* call, const char* name) {
  for (size_t i = call->import.operand_count(); name && i < call->arguments.size(); ++i)
    if (call->import.inputs[i].name == name) return &call->arguments[i];
  return nullptr;
}

pliant_status pliant_call_output(pliant_call* call, size_t index, pliant_dtype dtype, int32_t rank,
                                 const int64_t* shape, void** data) {
  const pliant_status status = guarded([&] {
    if (index >= call->results.size())
      throw Error(ErrorCode::usage, "there is no output {}: the import has {}", index, call->results.size());
    const Tensor tensor = Tensor::allocate(number_type(dtype), shape_of(rank, shape));
    *required(data, "data") = tensor.data();
    call->results[index] = tensor;
  });
  if (status != PLIANT_OK) pliant_call_fail(call, pliant_last_error());
  return status;
}

pliant_status pliant_call_fail(pliant_call* call, const char* message) {
  guarded([&] { call->failure = required(message, "message"); });
  return PLIANT_ERROR_RUN;
}
