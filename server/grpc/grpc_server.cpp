#include "server/grpc/grpc_server.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <climits>

#include "server/grpc/stream_call.h"
#include "server/grpc/unary_call.h"

// Under ThreadSanitizer, Abseil's header leaves this to a library that was built with it. The prebuilt one was not.
#ifdef ABSL_HAVE_THREAD_SANITIZER
void absl::Mutex::Dtor() {}
#endif

namespace pliant::server {
namespace {

constexpr std::string_view kServicePrefix = "/inference.GRPCInferenceService/";
constexpr int kIdleMilliseconds = 75'000, kHandshakeMilliseconds = 10'000, kCallsPerConnection = 1024;
constexpr int64_t kLibraryBytes = 256 << 20;  // What the library may hold besides the bodies.
constexpr std::chrono::milliseconds kGoodbyeTime{200};

std::shared_ptr<grpc::ServerCredentials> credentials_for(const std::optional<Identity>& identity) {
  if (!identity) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({identity->key, identity->certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

struct GrpcServer::State : grpc::CallbackGenericService {
  explicit State(Service& service) : service(service) {}

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* context) override {
    std::string_view method = context->method();
    if (method.starts_with(kServicePrefix)) method.remove_prefix(kServicePrefix.size());
    std::shared_ptr<Call> call;
    if (method == "ModelStreamInfer")
      call = std::make_shared<StreamCall>(service, calls, *context);
    else
      call = std::make_shared<UnaryCall>(service, calls, *context, method);
    call->start();
    return call.get();
  }

  Service& service;
  Calls calls;
  int port = 0;
  std::unique_ptr<grpc::Server> server;
};

GrpcServer::GrpcServer(Service& service, const Endpoint& endpoint, int port)
    : state_(std::make_unique<State>(service)) {
  const Limits& limits = service.limits;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(authority(endpoint.address, port), credentials_for(endpoint.identity), &state_->port);
  builder.RegisterCallbackGenericService(state_.get());
  builder.SetMaxReceiveMessageSize(static_cast<int>(std::min<int64_t>(limits.body, INT_MAX)));
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(limits.buffered + kLibraryBytes));
  // By default, a second server could take half of the first one's requests.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, static_cast<int>(limits.connections));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kCallsPerConnection);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeMilliseconds);
  state_->server = builder.BuildAndStart();
  if (!state_->server || state_->port == 0)
    throw Error(ErrorCode::file, "cannot listen on {} port {} for gRPC: it is already in use, or not allowed",
                endpoint.address, port);
}

GrpcServer::~GrpcServer() { state_->server->Shutdown(std::chrono::system_clock::now() + kGoodbyeTime); }

int GrpcServer::port() const { return state_->port; }
void GrpcServer::tidy() { state_->calls.cancel_stalled(); }

}  // namespace pliant::server
