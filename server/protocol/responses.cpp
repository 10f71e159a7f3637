#include "server/protocol/responses.h"

#include <fmt/ranges.h>

#include "server/core/json_text.h"
#include "server/protocol/binary_tensors.h"
#include "server/protocol/body.h"
#include "server/protocol/datatypes.h"
#include "server/protocol/json_tensors.h"

namespace pliant::server {
namespace {

void append_result(const Result& result, HttpResponse& response) {
  const auto end = std::back_inserter(response.text);
  fmt::format_to(end, R"({{"name":{},"datatype":"{}","shape":[{}])", json_string(result.name),
                 datatype_of(result.tensor.dtype()), fmt::join(result.tensor.shape(), ","));
  if (result.is_binary) {
    const SharedBytes& bytes = response.attachments.emplace_back(tensor_to_binary(result.tensor));
    fmt::format_to(end, R"(,"parameters":{{"binary_data_size":{}}})", bytes.view.size());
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
  return {.status = status, .text = fmt::format(R"({{"error":{}}})", json_string(message))};
}

HttpResponse infer_response(const Answer& answer) {
  HttpResponse response{
      .text = fmt::format(R"({{"model_name":{},"model_version":"{}",)", json_string(answer.model), answer.version)};
  if (answer.id) response.text += fmt::format(R"("id":{},)", json_string(*answer.id));
  response.text += R"("outputs":[)";
  for (const Result& result : answer.results) {
    if (&result != answer.results.data()) response.text += ',';
    append_result(result, response);
  }
  response.text += "]}";
  if (!response.attachments.empty()) {
    response.content_type = "application/octet-stream";
    response.add_header(kJsonLengthHeader, response.text.size());
  }
  return response;
}

}  // namespace pliant::server
