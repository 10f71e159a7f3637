#pragma once

#include "server/protocol/management.pb.h"
#include "server/service/service.h"

// What the server says of itself and its models, on either port. An empty version is the highest. They throw refusals.
namespace pliant::server {

wire::ServerMetadata server_metadata();
wire::ModelMetadata model_metadata(const Repository& models, std::string_view name, std::string_view version);
// An empty name or version stands for all of them.
wire::Statistics model_statistics(const Repository& models, std::string_view name, std::string_view version);
wire::Index repository_index(const Repository& models, bool only_ready);

// With the fields' own names, and with integers as numbers. The library's own JSON has strings for those of 64 bits.
std::string message_as_json(const google::protobuf::Message& message);

}  // namespace pliant::server
