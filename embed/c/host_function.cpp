#include <deque>

#include "embed/c/boundary.h"
#include "embed/c/value.h"
#include "serialize/dlpack.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_call {
  const Import& import;
  std::span<const Datum> arguments;
  std::vector<DLTensor> views;          // One for each argument.
  std::deque<ExportedTensor> exported;  // What `views` point into.
  std::vector<Datum> results;
  std::vector<size_t> packed_results;  // Those under 8 bits that the function writes as DLPack has them.
  std::string failure;
};

namespace {

// What a DLTensor cannot describe in `argument`, or nothing.
std::string find_obstacle(const Datum& argument) {
  if (std::holds_alternative<Sequence>(argument)) return "a sequence";
  if (const auto* tensor = std::get_if<Tensor>(&argument); tensor && tensor->dtype() == DType::string)
    for (const std::string& text : tensor->elements<std::string>())
      if (text.find('\0') != std::string::npos) return fmt::format("the string {:.100?}, which has a zero byte", text);
  return {};
}

DLTensor view_of(const Datum& argument, pliant_call& call) {
  const auto* tensor = std::get_if<Tensor>(&argument);
  if (!tensor) return {};
  if (tensor->dtype() != DType::string) return call.exported.emplace_back(*tensor).view();

  const Tensor texts = Tensor::allocate(DType::u64, tensor->shape());
  for (size_t i = 0; const std::string& text : tensor->elements<std::string>())
    texts.elements<const char*>()[i++] = text.c_str();
  DLTensor view = call.exported.emplace_back(texts).view();
  view.dtype = to_dlpack(DType::string);
  return view;
}

pliant_status invoke_function(pliant_function function, pliant_call& call, void* user_data) {
  for (const Datum& argument : call.arguments) {
    if (const std::string obstacle = find_obstacle(argument); !obstacle.empty())
      throw Error(ErrorCode::unsupported, "only a function from pliant_linker_add_value_function can take {}",
                  obstacle);
    call.views.push_back(view_of(argument, call));
  }
  return function(&call, call.views.data(), call.import.operand_count(), user_data);
}

pliant_status invoke_function(pliant_value_function function, pliant_call& call, void* user_data) {
  const size_t count = call.import.operand_count();
  std::vector<pliant_value_data> values;
  std::vector<pliant_value*> inputs(count);
  values.reserve(count);
  for (size_t i = 0; i < count; ++i) inputs[i] = &values.emplace_back(borrowed_value_of(call.arguments[i]));
  call.views.resize(call.arguments.size());
  for (size_t i = count; i < call.arguments.size(); ++i)
    if (find_obstacle(call.arguments[i]).empty()) call.views[i] = view_of(call.arguments[i], call);
  return function(&call, inputs.data(), count, user_data);
}

std::vector<Datum> results_of(pliant_call& call, pliant_status status) {
  if (status != PLIANT_OK)
    throw Error(ErrorCode::run, "{}",
                call.failure.empty() ? fmt::format("it returned status {}", status) : call.failure);
  for (const size_t index : call.packed_results) {
    const Tensor& packed = std::get<Tensor>(call.results[index]);
    call.results[index] = ForeignTensor(dense_view(packed, packed.data())).read();
  }
  return std::move(call.results);
}

template <typename CFunction>
HostFunction serve_with(CFunction function, void* user_data) {
  return [=](const Import& import, std::span<const Datum> arguments) {
    pliant_call call{.import = import, .arguments = arguments, .results = std::vector<Datum>(import.outputs.size())};
    return results_of(call, invoke_function(function, call, user_data));
  };
}

std::optional<size_t> find_attribute(const pliant_call& call, std::string_view name) {
  for (size_t i = call.import.operand_count(); i < call.arguments.size(); ++i)
    if (call.import.inputs[i].name == name) return i;
  return std::nullopt;
}

// Replaces an output with what `make` returns. Its failure becomes the message of the call.
template <typename Make>
pliant_status set_result(pliant_call* call, size_t index, bool is_packed, const Make& make) {
  const pliant_status status = guarded([&] {
    if (index >= required(call, "call")->results.size())
      throw Error(ErrorCode::usage, "there is no output {}: the import has {}", index, call->results.size());
    Datum result = make();
    std::erase(call->packed_results, index);
    if (is_packed) call->packed_results.push_back(index);
    call->results[index] = std::move(result);
  });
  if (status != PLIANT_OK && call) pliant_call_fail(call, pliant_last_error());
  return status;
}

}  // namespace

HostFunction c::host_function(pliant_function function, void* user_data) { return serve_with(function, user_data); }

HostFunction c::host_function(pliant_value_function function, void* user_data) {
  return serve_with(function, user_data);
}

const DLTensor* pliant_call_attribute(const pliant_call* call, const char* name) {
  const std::optional<size_t> found = call && name ? find_attribute(*call, name) : std::nullopt;
  return found ? &call->views[*found] : nullptr;
}

pliant_status pliant_call_attribute_value(const pliant_call* call, const char* name, pliant_value** value) {
  return create(value, "value", [&] {
    const std::optional<size_t> found = find_attribute(*required(call, "call"), required(name, "name"));
    return found ? borrowed_value_of(call->arguments[*found]) : pliant_value_data();
  });
}

pliant_status pliant_call_output(pliant_call* call, size_t index, DLDataType dtype, int32_t rank, const int64_t* shape,
                                 void** data) {
  return set_result(call, index, dtype.bits < 8, [&] {
    Tensor tensor = Tensor::allocate(number_type(dtype), checked_shape(rank, shape));
    *required(data, "data") = tensor.data();
    return tensor;
  });
}

pliant_status pliant_call_set_output(pliant_call* call, size_t index, const pliant_value* value) {
  return set_result(call, index, false, [&] { return copy_value(*required(value, "value")); });
}

pliant_status pliant_call_fail(pliant_call* call, const char* message) {
  guarded([&] { required(call, "call")->failure = required(message, "message"); });
  return PLIANT_ERROR_RUN;
}
