#pragma once

#include <string>
#include <vector>

namespace pliant::server {

// A request's line and header lines, without their ends, as the text of an equal request that cpp-httplib understands.
// The library knows one spelling of each thing that RFC 9110 and 9112 let a client spell in several, and refuses
// headers that a server is to ignore. Throws a refusal for a request that cannot be served, or whose end is in doubt.
std::string plain_request_head(const std::vector<std::string>& lines);

}  // namespace pliant::server
