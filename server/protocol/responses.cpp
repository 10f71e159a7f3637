#include "server/protocol/responses.h"

#include <fmt/ranges.h>

#include <ranges>

#include "server/core/json_text.h"
#include "server/protocol/binary_tensors.h"
#include "server/protocol/body.h"
#include "server/protocol/datatypes.h"
#include "server/protocol/json_tensors.h"

namespace pliant::server {
namespace {

constexpr size_t kLongestMessage = 4000;  // A message may quote the request.

// The fields that every description of a tensor starts with.
std::string tensor_fields(std::string_view name, DType dtype, std::span<const int64_t> shape) {
  return fmt::format(R"("name":{},"datatype":"{}","shape":[{}])", json_string(name), datatype_of(dtype),
                     fmt::join(shape, ","));
}

std::string port_metadata(const Port& port) {
  std::vector<int64_t> shape;
  // The protocol cannot say that a rank varies.
  for (const Extent& extent : port.shape.value_or(std::vector<Extent>(1))) shape.push_back(extent.size);
  return '{' + tensor_fields(port.name, port.dtype, shape) + '}';
}

void append_result(const Result& result, HttpResponse& response) {
  response.text += '{' + tensor_fields(result.name, result.tensor.dtype(), result.tensor.shape());
  if (result.is_binary) {
    const SharedBytes& bytes = response.attachments.emplace_back(tensor_to_binary(result.tensor));
    response.text += fmt::format(R"(,"parameters":{{"binary_data_size":{}}})", bytes.view.size());
  } else {
    response.text += R"(,"data":)";
    try {
      tensor_to_json(result.tensor, response.text);
    } catch (const Error& error) {
      throw error.within(fmt::format("output {:?}", result.name));
    }
  }
  response.text += '}';
}

}  // namespace

HttpResponse error_response(Status status, std::string_view message) {
  return {.status = status, .text = fmt::format(R"({{"error":{}}})", json_string(message.substr(0, kLongestMessage)))};
}

HttpResponse server_metadata() {
  return {
      .text = fmt::format(
          R"json({{"name":"pliant","version":{},"extensions":["binary_tensor_data","sequence","sequence(string_id)"]}})json",
          json_string(PLIANT_VERSION))};
}

HttpResponse model_metadata(std::string_view name, std::span<const Port> inputs, std::span<const Port> outputs) {
  const auto described = std::views::transform(port_metadata);
  return {.text = fmt::format(
              R"({{"name":{},"versions":["{}"],"platform":"pliant_executable","inputs":[{}],"outputs":[{}]}})",
              json_string(name), kModelVersion, fmt::join(inputs | described, ","),
              fmt::join(outputs | described, ","))};
}

HttpResponse infer_response(std::string_view model, const std::optional<std::string>& id,
                            std::span<const Result> results) {
  HttpResponse response{
      .text = fmt::format(R"({{"model_name":{},"model_version":"{}",)", json_string(model), kModelVersion)};
  if (id) response.text += fmt::format(R"("id":{},)", json_string(*id));
  response.text += R"("outputs":[)";
  for (const Result& result : results) {
    if (&result != results.data()) response.text += ',';
    append_result(result, response);
  }
  response.text += "]}";
  if (!response.attachments.empty()) {
    response.content_type = "application/octet-stream";
    response.headers.emplace_back(kJsonLengthHeader, fmt::to_string(response.text.size()));
  }
  return response;
}

}  // namespace pliant::server
