#pragma once

#include "server/models/stream_table.h"

namespace pliant::server {

// Runs `request` on the model called `name`, whose latest version is `latest`. If it throws, no stream has moved on.
HttpResponse infer(std::string_view name, const std::shared_ptr<ServedModel>& latest, const InferRequest& request,
                   StreamTable& streams, Clock::time_point deadline);

}  // namespace pliant::server
