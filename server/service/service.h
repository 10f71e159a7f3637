#pragma once

#include "server/models/repository.h"
#include "server/scheduling/admission.h"
#include "server/scheduling/chores.h"
#include "server/scheduling/scheduler.h"
#include "server/service/metrics.h"

namespace pliant::server {

// All that the two ports share. Any thread may use it, and none of its methods waits for a model.
class Service {
 public:
  enum class Control : uint8_t { load, unload };
  using Done = std::function<void(const std::exception_ptr& failure)>;

  // Loads the models, or throws.
  Service(const Options& options, const Catalog& catalog, Tokens tokens);

  // Throws a refusal unless clients may load and unload models.
  void expect_model_control() const;
  // Calls `done` on another thread.
  void control(Control action, std::string model, Done done);
  // Has the models read again, and reports on each.
  void reload();
  // Closes idle streams, drops late requests and gives idle memory back.
  void tidy();
  // Ends its threads, once admission has drained.
  void stop();

  std::string metrics_text() const;

  const Limits limits;
  const int workers;
  const Tokens tokens;
  const bool allows_model_control;
  Repository models;
  Admission admission;
  StreamTable streams;
  Metrics metrics;
  Scheduler scheduler;
  Chores decoders;  // For bodies that take long to inflate or to parse.

 private:
  void load(const std::string& model);
  void reload_now();

  std::atomic<bool> is_reload_waiting_ = false;
  Chores loader_{1};
};

}  // namespace pliant::server
