#include "server/grpc/call.h"

#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <climits>

namespace pliant::server {
namespace {

constexpr double kLeastWaitingSeconds = 10;
constexpr int kMostFields = 65536;

// Each input of two bytes would become an object of a hundred, so they are counted before they are parsed.
void check_field_count(grpc::ByteBuffer& bytes) {
  if (bytes.Length() <= kMostFields) return;
  grpc::ProtoBufferReader reader(&bytes);
  google::protobuf::io::CodedInputStream input(&reader);
  for (int count = 0; const uint32_t tag = input.ReadTag();) {
    if (++count > kMostFields)
      throw Error(ErrorCode::limit, "the message is past the limit of {} tensors and parameters", kMostFields);
    if (!google::protobuf::internal::WireFormatLite::SkipField(&input, tag)) return;
  }
}

grpc::StatusCode code_of(Status status) {
  switch (status) {
    case Status::unauthorized: return grpc::UNAUTHENTICATED;
    case Status::forbidden: return grpc::PERMISSION_DENIED;
    case Status::not_found: return grpc::NOT_FOUND;
    case Status::conflict: return grpc::ABORTED;
    case Status::too_large: return grpc::RESOURCE_EXHAUSTED;
    case Status::abandoned: return grpc::CANCELLED;
    case Status::bug: return grpc::INTERNAL;
    case Status::not_implemented: return grpc::UNIMPLEMENTED;
    case Status::unavailable: return grpc::UNAVAILABLE;
    default: return grpc::INVALID_ARGUMENT;
  }
}

}  // namespace

void Calls::add(const std::shared_ptr<Call>& call) {
  const std::scoped_lock lock(mutex_);
  all_.emplace(call.get(), call);
}

void Calls::remove(const Call* call) {
  std::unique_lock lock(mutex_);
  const auto removed = all_.extract(call);
  lock.unlock();
}

// A call's context lasts until it has been removed, which the lock holds off.
void Calls::cancel_stalled() {
  const Clock::time_point now = Clock::now();
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, call] : all_)
    if (call->deadline_.load() < now) call->context_.TryCancel();
}

void Call::start() {
  calls_.add(shared_from_this());
  try {
    begin();
  } catch (const std::exception&) {
    Finish(grpc_status(Failure(std::current_exception())));
  }
}

void Call::authenticate() {
  const auto& metadata = context_.client_metadata();
  const auto found = metadata.find("authorization");
  owner_ = service_.tokens.owner_of(
      found == metadata.end() ? std::string_view() : std::string_view(found->second.data(), found->second.size()));
}

void Call::wait_for_client() {
  deadline_ = later(Clock::now(), std::max(service_.limits.timeout, kLeastWaitingSeconds));
}

grpc::Status grpc_status(const Failure& failure) {
  return {failure.is_timeout ? grpc::DEADLINE_EXCEEDED : code_of(failure.status), failure.message};
}

void parse_message(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  check_field_count(bytes);
  bool is_right = false;
  {
    grpc::ProtoBufferReader reader(&bytes);
    is_right = reader.status().ok() && message.ParseFromZeroCopyStream(&reader);
  }
  bytes.Clear();
  if (!is_right) throw Error(ErrorCode::input, "the bytes are not the message that this method takes");
}

grpc::ByteBuffer serialized(const google::protobuf::Message& message) {
  const size_t size = message.ByteSizeLong();
  if (size > INT_MAX) throw Error(ErrorCode::limit, "the response has {} bytes, which is past gRPC's 2 GiB", size);
  const grpc::Slice slice(size);
  // A short slice holds its bytes itself, so they must be written before it is copied.
  std::ignore = message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return {&slice, 1};
}

}  // namespace pliant::server
