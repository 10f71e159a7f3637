// The body of an inference request, whose inputs are then written as a response. No socket is opened.
#include "server/protocol/json_request.h"
#include "server/protocol/responses.h"
#include "tests/fuzz/target.h"

using namespace pliant;
using namespace pliant::server;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = as_text(data, size);
  // The JSON ends at the first line break, so that its length follows each mutation.
  const size_t line = text.find('\n');
  accepts([&] {
    IncomingBody body(std::ssize(text), line < size ? std::optional<int64_t>(line + 1) : std::nullopt);
    body.append(text);
    const InferRequest request = parse_json_request(body.split(), "model");
    Answer answer{.model = "model", .id = request.id};
    for (const auto& [name, tensor] : request.inputs) answer.results.push_back({name, tensor, request.wants_binary});
    infer_response(answer);
  });
  return 0;
}
