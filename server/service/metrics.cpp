#include "server/service/metrics.h"

#include <unistd.h>

#include <fstream>

namespace pliant::server {
namespace {

std::string model_label(std::string_view name) {
  std::string text = "model=\"";
  for (const char letter : name) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

std::string single(std::string_view name, std::string_view type, std::string_view help, int64_t value) {
  return fmt::format("{}{} {}\n", heading(name, type, help), name, value);
}

int64_t resident_bytes() {
  int64_t total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace

void Metrics::add_model(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  OfModel& counts = models_[name];
  counts.requests.insert({{Status::ok, 0}, {Status::bad_request, 0}, {Status::bug, 0}, {Status::unavailable, 0}});
  counts.reloads.insert({{false, 0}, {true, 0}});
}

void Metrics::count_request(std::string_view model, Status status, Seconds time) {
  const std::scoped_lock lock(mutex_);
  const auto found = models_.find(model);
  OfModel& counts = found == models_.end() ? models_[""] : found->second;
  ++counts.requests[status];
  if (status != Status::ok) return;
  ++counts.successes;
  counts.seconds += time.count();
  for (size_t i = 0; i < kBounds.size(); ++i) counts.within[i] += time.count() <= kBounds[i];
}

void Metrics::count_reload(const std::string& model, bool succeeded) {
  const std::scoped_lock lock(mutex_);
  ++models_[model].reloads[succeeded];
}

std::string Metrics::text(const Requests& requests, const StreamTable::Load& streams) const {
  std::string counts = heading("pliant_requests_total", "counter", "Inference requests, by HTTP status.");
  std::string times =
      heading("pliant_request_duration_seconds", "histogram", "From a successful request's headers to its response.");
  std::string reloads = heading("pliant_reloads_total", "counter", "Attempts to reload a model.");
  for (const std::scoped_lock lock(mutex_); const auto& [name, model] : models_) {
    const std::string label = model_label(name);
    for (const auto& [status, count] : model.requests)
      counts += fmt::format("pliant_requests_total{{{},status=\"{}\"}} {}\n", label, static_cast<int>(status), count);
    for (const auto& [succeeded, count] : model.reloads)
      reloads +=
          fmt::format("pliant_reloads_total{{{},result=\"{}\"}} {}\n", label, succeeded ? "ok" : "failed", count);
    if (name.empty()) continue;
    for (size_t i = 0; i < kBounds.size(); ++i)
      times += fmt::format("pliant_request_duration_seconds_bucket{{{},le=\"{}\"}} {}\n", label, kBounds[i],
                           model.within[i]);
    times += fmt::format(
        "pliant_request_duration_seconds_bucket{{{0},le=\"+Inf\"}} {1}\npliant_request_duration_seconds_sum{{{0}}} "
        "{2}\n"
        "pliant_request_duration_seconds_count{{{0}}} {1}\n",
        label, model.successes, model.seconds);
  }
  return counts + times + reloads +
         single("pliant_requests_in_flight", "gauge", "Requests that are admitted and not yet answered.",
                requests.held) +
         single("pliant_requests_running", "gauge", "Requests that have a worker.", requests.running) +
         single("pliant_requests_waiting", "gauge", "Requests that wait for a worker.", requests.waiting) +
         single("pliant_streams", "gauge", "Open streams.", streams.open) +
         single("pliant_stream_state_bytes", "gauge", "The state of the open streams.", streams.bytes) +
         single("pliant_streams_expired_total", "counter", "Streams that were closed for being idle.",
                streams.expired) +
         single("process_resident_memory_bytes", "gauge", "The memory that the process holds.", resident_bytes());
}

}  // namespace pliant::server
