#include "server/grpc/unary_call.h"

#include "server/service/descriptions.h"

namespace pliant::server {
namespace {

void expect_unnamed_repository(const std::string& name) {
  if (!name.empty()) throw Error(ErrorCode::input, "repository_name: expected none, found {:.100?}", name);
}

}  // namespace

void UnaryCall::begin() {
  static constexpr std::pair<std::string_view, Method> kMethods[] = {
      {"ModelInfer", &UnaryCall::model_infer},           {"ServerLive", &UnaryCall::server_live},
      {"ServerReady", &UnaryCall::server_ready},         {"ServerMetadata", &UnaryCall::server_metadata},
      {"ModelReady", &UnaryCall::model_ready},           {"ModelMetadata", &UnaryCall::model_metadata},
      {"ModelConfig", &UnaryCall::model_config},         {"ModelStatistics", &UnaryCall::model_statistics},
      {"RepositoryIndex", &UnaryCall::repository_index}, {"RepositoryModelLoad", &UnaryCall::load},
      {"RepositoryModelUnload", &UnaryCall::unload},
  };
  for (const auto& [name, method] : kMethods)
    if (name == name_) method_ = method;
  // These need no token, so their messages, which hold nothing, are not read.
  if (method_ == &UnaryCall::server_live || method_ == &UnaryCall::server_ready) return (this->*method_)();
  try {
    authenticate();
  } catch (const Refusal& refusal) {
    if (method_ == &UnaryCall::model_infer) service_.metrics.count_request("", refusal.status(), {});
    throw;
  }
  if (!method_) throw Refusal(Status::not_implemented, "the method {:.200?} is not supported", name_);
  wait_for_client();
  StartRead(&bytes_);
}

void UnaryCall::OnReadDone(bool has_message) {
  stop_waiting();
  try {
    if (!has_message) throw Error(ErrorCode::input, "expected a message, found none");
    (this->*method_)();
  } catch (const std::exception&) {
    Finish(grpc_status(Failure(std::current_exception())));
  }
}

void UnaryCall::OnCancel() {
  const std::scoped_lock lock(mutex_);
  is_cancelled_ = true;
  if (inference_) inference_->is_cancelled = true;
}

void UnaryCall::reply(const google::protobuf::Message& message) {
  bytes_ = serialized(message);
  send(bytes_);
}

// With whether `check` refuses nothing.
void UnaryCall::reply_whether(const std::function<void()>& check) {
  wire::Verdict verdict;
  try {
    check();
    verdict.set_holds(true);
  } catch (const Refusal&) {
    verdict.set_holds(false);
  }
  reply(verdict);
}

void UnaryCall::send(const grpc::ByteBuffer& response) {
  wait_for_client();
  StartWriteAndFinish(&response, {}, grpc::Status::OK);
}

void UnaryCall::server_live() {
  reply_whether([] {});
}

void UnaryCall::server_ready() {
  reply_whether([&] { service_.admission.expect_open(); });
}

void UnaryCall::server_metadata() { reply(server::server_metadata()); }

void UnaryCall::model_ready() {
  const auto model = request<wire::ModelChoice>();
  reply_whether([&] {
    service_.models.find(model.name(), model.version());
    service_.admission.expect_open();
  });
}

void UnaryCall::model_metadata() {
  const auto model = request<wire::ModelChoice>();
  reply(server::model_metadata(service_.models, model.name(), model.version()));
}

void UnaryCall::model_config() {
  const auto model = request<wire::ModelChoice>();
  wire::ConfigResponse response;
  *response.mutable_config() = service_.models.find(model.name(), model.version())->config();
  reply(response);
}

void UnaryCall::model_statistics() {
  const auto model = request<wire::ModelChoice>();
  reply(server::model_statistics(service_.models, model.name(), model.version()));
}

void UnaryCall::model_infer() {
  const auto self = std::static_pointer_cast<UnaryCall>(shared_from_this());
  const auto inference =
      std::make_shared<GrpcInference>(service_, false, [self](GrpcInference& done, const Failure* failure) {
        failure ? self->Finish(grpc_status(*failure)) : self->send(done.response);
      });
  {
    const std::scoped_lock lock(mutex_);
    inference_ = inference;
    inference->is_cancelled = is_cancelled_;
  }
  if (inference->read(bytes_)) inference->submit(owner_);
}

void UnaryCall::repository_index() {
  const auto index = request<wire::IndexRequest>();
  expect_unnamed_repository(index.repository_name());
  reply(server::repository_index(service_.models, index.ready()));
}

void UnaryCall::control(Service::Control action) {
  service_.expect_model_control();
  const auto control = request<wire::ControlRequest>();
  expect_unnamed_repository(control.repository_name());
  for (const auto& parameter : control.parameters()) check_control_parameter(parameter.first);
  place_.emplace(service_.admission, std::ssize(control.model_name()));
  service_.control(action, control.model_name(), [this, self = shared_from_this()](const std::exception_ptr& failure) {
    failure ? Finish(grpc_status(Failure(failure))) : reply(wire::Verdict());  // Which has no bytes.
  });
}

}  // namespace pliant::server
