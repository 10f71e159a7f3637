#include "server/http/http_server.h"

#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <deque>

#include "server/http/connection.h"

namespace pliant::server {
namespace {

namespace asio = boost::asio;
using Acceptor = asio::basic_socket_acceptor<asio::ip::tcp, asio::io_context::executor_type>;

constexpr int64_t kSurplusConnections = 64;  // Past the limit, so that they can be told so.
constexpr int kWorkersPerLoop = 4;
constexpr std::chrono::milliseconds kAcceptPause{50};

asio::ssl::context tls_context(const Identity& identity) {
  asio::ssl::context context(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  // Without this, the library would ask the terminal for the password of an encrypted key.
  context.set_password_callback([](size_t, asio::ssl::context::password_purpose) { return std::string(); });
  boost::system::error_code failure;
  if (context.use_certificate_chain(asio::buffer(identity.certificate), failure))
    throw Error(ErrorCode::file, "--tls-cert: expected certificates in PEM: {}", failure.message());
  if (context.use_private_key(asio::buffer(identity.key), asio::ssl::context::pem, failure) ||
      SSL_CTX_check_private_key(context.native_handle()) != 1)
    throw Error(ErrorCode::file, "--tls-key: expected the certificate's private key in PEM, without a password: {}",
                failure ? failure.message() : "it is another key");
  return context;
}

}  // namespace

struct HttpServer::State {
  explicit State(Service& service) : limit(service.limits.connections) {
    for (int i = 0; i < service.workers; i += kWorkersPerLoop) loops.emplace_back(service, open);
    acceptor = std::make_unique<Acceptor>(loops[0].context());
    pause = std::make_unique<asio::steady_timer>(loops[0].context());
  }

  ~State() {
    for (EventLoop& loop : loops) loop.stop();
  }

  void accept() {
    acceptor->async_wait(Acceptor::wait_read, [this](boost::system::error_code failure) {
      while (!failure) failure = accept_one();
      if (failure == asio::error::would_block) return accept();
      pause->expires_after(kAcceptPause);  // Descriptors may have run out.
      pause->async_wait([this](boost::system::error_code) { accept(); });
    });
  }

  boost::system::error_code accept_one() {
    boost::system::error_code failure;
    EventLoop& loop = loops[accepted % loops.size()];
    Socket socket(loop.context());
    if (acceptor->accept(socket, failure) || open >= limit + kSurplusConnections) return failure;
    try {
      auto connection = std::make_shared<Connection>(loop, std::move(socket), tls ? &*tls : nullptr, open >= limit);
      asio::post(loop.context(), [connection = std::move(connection)] { connection->start(); });
    } catch (const std::exception&) {
      return asio::error::no_memory;
    }
    ++open;
    ++accepted;
    return {};
  }

  const int64_t limit;
  std::atomic<int64_t> open = 0;
  size_t accepted = 0;
  std::optional<asio::ssl::context> tls;
  std::deque<EventLoop> loops;
  std::unique_ptr<Acceptor> acceptor;
  std::unique_ptr<asio::steady_timer> pause;
  int port = 0;
};

HttpServer::HttpServer(Service& service, const Endpoint& endpoint, int port)
    : state_(std::make_unique<State>(service)) {
  if (endpoint.identity) state_->tls = tls_context(*endpoint.identity);
  try {
    const asio::ip::tcp::endpoint address(asio::ip::make_address(endpoint.address), port);
    Acceptor& acceptor = *state_->acceptor;
    acceptor.open(address.protocol());
    acceptor.set_option(Acceptor::reuse_address(true));
    if (address.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
    acceptor.bind(address);
    acceptor.listen();
    acceptor.non_blocking(true);
    state_->port = acceptor.local_endpoint().port();
  } catch (const boost::system::system_error& error) {
    throw Error(ErrorCode::file, "cannot listen on {} port {}: {}", endpoint.address, port,
                error.code() == boost::system::errc::address_not_available ? "it is not an address of this machine"
                                                                           : error.code().message());
  }
  asio::post(state_->loops[0].context(), [state = state_.get()] { state->accept(); });
}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return state_->port; }

}  // namespace pliant::server
