#include "server/grpc/proto_tensors.h"

#include <utility>

#include "server/protocol/binary_tensors.h"
#include "server/protocol/datatypes.h"
#include "vm/core/element_type.h"

namespace pliant::server {
namespace {

Parameter value_of(std::string_view name, const wire::Parameter& parameter) {
  switch (parameter.value_case()) {
    case wire::Parameter::kFlag: return parameter.flag();
    case wire::Parameter::kInteger: return parameter.integer();
    case wire::Parameter::kText: return std::string_view(parameter.text());
    case wire::Parameter::kReal: return parameter.real();
    case wire::Parameter::kCount: return parameter.count();
    default: throw Error(ErrorCode::input, "the parameter {:.100?} has no value", name);
  }
}

// The list of `all` that holds elements of type T.
template <typename T>
const auto& list_for(const wire::Elements& all) {
  if constexpr (std::same_as<T, std::string>)
    return all.bytes_contents();
  else if constexpr (std::same_as<T, bool>)
    return all.bool_contents();
  else if constexpr (std::same_as<T, float>)
    return all.fp32_contents();
  else if constexpr (std::same_as<T, double>)
    return all.fp64_contents();
  else if constexpr (std::same_as<T, int64_t>)
    return all.int64_contents();
  else if constexpr (std::same_as<T, uint64_t>)
    return all.uint64_contents();
  else if constexpr (std::signed_integral<T>)
    return all.int_contents();
  else
    return all.uint_contents();
}

Tensor tensor_from_elements(DType dtype, std::span<const int64_t> shape, const wire::Elements& all) {
  if (is_narrow(dtype))
    throw Error(ErrorCode::input, "{} has no form in contents: use raw_input_contents", datatype_of(dtype));
  const auto read = [&]<typename T>(const T&) {
    const auto& list = list_for<T>(all);
    if (list.size() != count_elements(shape))
      throw Error(ErrorCode::input, "the shape {} has {} elements, but the contents have {} of {}", shape,
                  count_elements(shape), list.size(), datatype_of(dtype));
    Tensor tensor = Tensor::allocate(dtype, shape);
    for (int i = 0; i < list.size(); ++i) {
      if constexpr (sizeof(T) < sizeof(list[i]))
        if (!std::in_range<T>(list[i]))
          throw Error(ErrorCode::input, "element {}: expected {}, found {}", i, datatype_of(dtype), list[i]);
      tensor.elements<T>()[i] = static_cast<T>(list[i]);
    }
    return tensor;
  };
  return dtype == DType::string ? read(std::string()) : with_type(dtype, read);
}

Tensor read_tensor(const std::shared_ptr<const wire::InferRequest>& message, int position) {
  const wire::Tensor& input = message->inputs(position);
  for (const auto& [name, value] : input.parameters()) check_input_parameter(name, value_of(name, value));
  const DType dtype = dtype_of(input.datatype());
  const std::span<const int64_t> shape(input.shape().data(), input.shape().size());
  for (const int64_t size : shape)
    if (size < 0 || size > kMaxElements)
      throw Error(ErrorCode::input, "\"shape\": expected integers from 0 to 2^48, found {}", size);
  if (message->raw_input_contents().empty()) return tensor_from_elements(dtype, shape, input.contents());
  if (input.contents().ByteSizeLong() > 0)
    throw Error(ErrorCode::input, "expected contents or raw_input_contents, found both");
  return tensor_from_binary(dtype, shape, {message->raw_input_contents(position), message});
}

}  // namespace

InferRequest read_proto_request(const std::shared_ptr<const wire::InferRequest>& message) {
  InferRequest request{.id = message->id()};
  for (const auto& [name, value] : message->parameters()) request.set(name, value_of(name, value));
  if (const int raw = message->raw_input_contents_size(); raw > 0 && raw != message->inputs_size())
    throw Error(ErrorCode::input, "expected raw_input_contents for each of the {} inputs, found {}",
                message->inputs_size(), raw);
  for (int i = 0; i < message->inputs_size(); ++i) {
    try {
      request.inputs.push_back({message->inputs(i).name(), read_tensor(message, i)});
    } catch (const Error& error) {
      throw error.within(fmt::format("input {:.100?}", message->inputs(i).name()));
    }
  }
  for (const wire::RequestedOutput& given : message->outputs()) {
    RequestedOutput& output = request.outputs.emplace_back(given.name());
    for (const auto& [name, value] : given.parameters()) output.set(name, value_of(name, value));
  }
  return request;
}

void write_proto_answer(const Answer& answer, wire::InferResponse& message) {
  message.set_model_name(answer.model);
  message.set_model_version(fmt::to_string(answer.version));
  message.set_id(answer.id.value_or(""));
  for (const Result& result : answer.results) {
    wire::Tensor& output = *message.add_outputs();
    output.set_name(result.name);
    output.set_datatype(datatype_of(result.tensor.dtype()));
    output.mutable_shape()->Add(result.tensor.shape().begin(), result.tensor.shape().end());
    message.add_raw_output_contents(tensor_to_binary(result.tensor).view);
  }
}

}  // namespace pliant::server
