#include "server/service/service.h"

#include <cstdio>

#include "vm/platform/cpu_count.h"

namespace pliant::server {
namespace {

constexpr std::chrono::seconds kContextIdleTime{30};

}  // namespace

Service::Service(const Options& options, const Catalog& catalog, Tokens tokens)
    : limits(options.limits),
      workers(options.workers.value_or(default_thread_count())),
      tokens(std::move(tokens)),
      allows_model_control(options.allows_model_control),
      models(catalog, context_options(options.threads, limits.run_memory)),
      admission(workers, limits),
      streams(limits),
      scheduler(workers, limits.batch),
      decoders(workers) {
  for (const std::shared_ptr<ServedModel>& model : models.all()) metrics.add_model(model->name());
}

void Service::expect_model_control() const {
  if (!allows_model_control)
    throw Refusal(Status::forbidden, "models can be loaded and unloaded only if the server has --model-control");
}

void Service::control(Control action, std::string model, Done done) {
  expect_model_control();
  loader_.add([this, action, model = std::move(model), done = std::move(done)] {
    std::exception_ptr failure;
    try {
      models.expect_in_folder(model);
      if (action == Control::load) {
        load(model);
      } else {
        models.unload(model);
        streams.close_all_of(model);
      }
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    trim_heap();
    done(failure);
  });
}

void Service::load(const std::string& model) {
  metrics.add_model(model);
  try {
    models.load(model);
  } catch (const std::exception&) {
    metrics.count_reload(model, false);
    throw;
  }
  metrics.count_reload(model, true);
}

void Service::reload() {
  if (!is_reload_waiting_.exchange(true)) loader_.add([this] { reload_now(); });
}

void Service::reload_now() {
  is_reload_waiting_ = false;
  // Only names are kept, so that each old model is freed as soon as it is replaced.
  std::vector<std::pair<std::string, bool>> wanted;
  for (const auto& [name, entry] : models.entries())
    if (!entry.was_unloaded) wanted.emplace_back(name, !entry.versions.empty());
  for (const auto& [name, is_served] : wanted) {
    try {
      load(name);
      std::fprintf(stderr, "%s %s\n", is_served ? "reloaded" : "loaded", name.c_str());
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s %s: %s\n", is_served ? "kept the old" : "did not load", name.c_str(), error.what());
    }
  }
  trim_heap();
}

void Service::tidy() {
  scheduler.drop_unwanted();
  bool has_freed = streams.expire();
  for (const std::shared_ptr<ServedModel>& model : models.all())
    has_freed |= model->runner().free_idle_contexts(kContextIdleTime);
  if (has_freed) trim_heap();
}

void Service::stop() {
  loader_.stop();
  decoders.stop();
  scheduler.stop();
}

std::string Service::metrics_text() const {
  return metrics.text({admission.held(), scheduler.running(), scheduler.waiting()}, streams.load());
}

}  // namespace pliant::server
