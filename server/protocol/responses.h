#pragma once

#include "serialize/files.h"
#include "server/core/refusal.h"
#include "server/protocol/infer_request.h"

// What the protocol has the server say over HTTP.
namespace pliant::server {

struct HttpResponse {
  template <typename Value>
  void add_header(std::string_view name, const Value& value) {
    fmt::format_to(std::back_inserter(headers), "{}: {}\r\n", name, value);
  }
  size_t size() const {
    size_t bytes = text.size();
    for (const SharedBytes& attachment : attachments) bytes += attachment.view.size();
    return bytes;
  }

  Status status = Status::ok;
  std::string text;
  std::string_view content_type = "application/json";
  std::string headers;                   // Whole lines, none of which holds a client's text.
  std::vector<SharedBytes> attachments;  // Sent after `text`, from where they lie.
};

HttpResponse error_response(Status status, std::string_view message);
// Throws an input error if a result that is not binary has no form in JSON.
HttpResponse infer_response(const Answer& answer);

}  // namespace pliant::server
