#pragma once

#include "server/protocol/body.h"
#include "server/protocol/infer_request.h"

// The bodies of HTTP requests. Each throws an input error for anything that the server would not honour.
namespace pliant::server {

// Tensors may borrow from `body`.
InferRequest parse_json_request(const Body& body, std::string_view model);
// Gives whether it asks only for the models that are ready.
bool parse_json_index_request(std::string_view text);
// A request to load or unload a model.
void check_json_control_request(std::string_view text);

}  // namespace pliant::server
