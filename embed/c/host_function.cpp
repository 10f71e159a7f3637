#include <deque>

#include "embed/c/boundary.h"
#include "serialize/dlpack.h"

using namespace pliant;
using namespace pliant::c;

struct pliant_call {
  const Import& import;
  std::vector<DLTensor> arguments;
  std::deque<ExportedTensor> exported;  // What `arguments` point into.
  std::vector<Datum> results;
  std::string failure;
};

namespace {

DLTensor view_of(const Datum& argument, pliant_call& call) {
  if (std::holds_alternative<Sequence>(argument))
    throw Error(ErrorCode::unsupported, "a function in C cannot take a sequence");
  const auto* tensor = std::get_if<Tensor>(&argument);
  if (!tensor) return {};
  if (tensor->dtype() != DType::string) return call.exported.emplace_back(*tensor).view();

  const Tensor texts = Tensor::allocate(DType::u64, tensor->shape());
  for (size_t i = 0; const std::string& text : tensor->elements<std::string>()) {
    if (text.find('\0') != std::string::npos)
      throw Error(ErrorCode::unsupported, "a function in C cannot take the string {:.100?}, which has a zero byte",
                  text);
    texts.elements<const char*>()[i++] = text.c_str();
  }
  DLTensor view = call.exported.emplace_back(texts).view();
  view.dtype = to_dlpack(DType::string);
  return view;
}

// The function has written the types under 8 bits as DLPack has them.
void unpack(Datum& result) {
  const auto* tensor = std::get_if<Tensor>(&result);
  if (tensor && info(tensor->dtype()).bits < 8) result = ForeignTensor(dense_view(*tensor, tensor->data())).read();
}

}  // namespace

HostFunction c::host_function(pliant_function function, void* user_data) {
  return [=](const Import& import, std::span<const Datum> arguments) {
    pliant_call call{.import = import, .results = std::vector<Datum>(import.outputs.size())};
    for (const Datum& argument : arguments) call.arguments.push_back(view_of(argument, call));
    const pliant_status status = function(&call, call.arguments.data(), import.operand_count(), user_data);
    if (status != PLIANT_OK)
      throw Error(ErrorCode::run, "{}",
                  call.failure.empty() ? fmt::format("it returned status {}", status) : call.failure);
    for (Datum& result : call.results) unpack(result);
    return std::move(call.results);
  };
}

const DLTensor* pliant_call_attribute(const pliant_call* call, const char* name) {
  for (size_t i = call->import.operand_count(); name && i < call->arguments.size(); ++i)
    if (call->import.inputs[i].name == name) return &call->arguments[i];
  return nullptr;
}

pliant_status pliant_call_output(pliant_call* call, size_t index, DLDataType dtype, int32_t rank, const int64_t* shape,
                                 void** data) {
  const pliant_status status = guarded([&] {
    if (index >= call->results.size())
      throw Error(ErrorCode::usage, "there is no output {}: the import has {}", index, call->results.size());
    const Tensor tensor = Tensor::allocate(number_type(dtype), checked_shape(rank, shape));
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
