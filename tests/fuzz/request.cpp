// The body of an inference request, whose inputs are then written as a response. No socket is opened.
#include "server/protocol/infer_request.h"
#include "server/protocol/responses.h"
#include "tests/fuzz/target.h"

using namespace pliant;
using namespace pliant::server;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view body = as_text(data, size);
  HttpRequest http;
  http.read_body = [&](const auto& take) { return take(body); };
  // The JSON ends at the first line break, so that its length follows each mutation.
  http.header = [&](std::string_view name) -> std::optional<std::string> {
    if (name == "Content-Length") return std::to_string(size);
    if (name == kJsonLengthHeader && body.find('\n') < size) return std::to_string(body.find('\n') + 1);
    return std::nullopt;
  };

  accepts([&] {
    const InferRequest request =
        parse_infer_request(IncomingBody(http, int64_t{1} << 20).read(Clock::time_point::max()), "model");
    std::vector<Result> results;
    results.reserve(request.inputs.size());
    for (const auto& [name, tensor] : request.inputs) results.push_back({name, tensor, request.wants_binary});
    infer_response("model", request.id, results);
  });
  return 0;
}
