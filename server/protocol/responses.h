#pragma once

#include <span>

#include "server/protocol/http.h"
#include "vm/program/signature.h"

// What the protocol has the server say.
namespace pliant::server {

// A server has one version of each model.
inline constexpr std::string_view kModelVersion = "1";

struct Result {
  std::string_view name;
  Tensor tensor;
  bool is_binary = false;
};

HttpResponse error_response(Status status, std::string_view message);
HttpResponse server_metadata();
HttpResponse model_metadata(std::string_view name, std::span<const Port> inputs, std::span<const Port> outputs);
// Throws an input error if a result that is not binary has no form in JSON.
HttpResponse infer_response(std::string_view model, const std::optional<std::string>& id,
                            std::span<const Result> results);

}  // namespace pliant::server
