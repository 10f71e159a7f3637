#pragma once

#include "server/protocol/responses.h"

namespace pliant::server {

enum class Coding : uint8_t { identity, gzip, deflate };

// Nothing for a coding that the server lacks.
std::optional<Coding> coding_named(std::string_view name);

// Undoes either coding. Throws a refusal for damaged data, and as soon as there are more than `limit` bytes.
std::string inflated(std::string_view bytes, int64_t limit);

// Compresses it if that is worth the time, and the request's Accept-Encoding allows it.
void compress_if_wanted(HttpResponse& response, std::string_view accepted);

}  // namespace pliant::server
