#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>

#include "tools/call.h"
#include "tools/profile.h"
#include "vm/platform/target.h"

namespace pliant::tools {
namespace {

constexpr double kWarmUpSeconds = 0.1, kMeasuredSeconds = 1;
constexpr size_t kMinRuns = 5;

// The seconds of each run, sorted.
std::vector<double> time_runs(double seconds, size_t min_runs, const std::function<void()>& run) {
  std::vector<double> times;
  double total = 0;
  while (total < seconds || times.size() < min_runs) {
    const auto start = std::chrono::steady_clock::now();
    run();
    total += times.emplace_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

void bench_command(const CallArguments& arguments, bool profile, const std::optional<std::string>& trace) {
  const Call call = prepare_call(arguments);
  const auto run = [&] { call.runner->run(call.inputs, call.limits); };
  time_runs(kWarmUpSeconds, 1, run);

  const std::vector<double> times = time_runs(kMeasuredSeconds, kMinRuns, run);
  const auto percentile = [&](size_t percent) { return duration(times[times.size() * percent / 100]); };
  fmt::print("median {}  (fastest {}, 10% {}, 90% {}; {} runs on {} thread{}, {})\n", percentile(50), percentile(0),
             percentile(10), percentile(90), times.size(), call.threads, call.threads == 1 ? "" : "s", active_target());
  if (!profile && !trace) return;

  // Reading the clock around each kernel slows a run, so these runs are kept apart from those above.
  Profile latest;
  KernelTimes kernels;
  time_runs(kMeasuredSeconds / 2, kMinRuns, [&] {
    latest.calls.clear();
    latest.left_out = 0;
    call.runner->run(call.inputs, {.timeout = call.limits.timeout, .profile = &latest});
    kernels.add_run(latest);
  });
  if (profile) kernels.print(call.runner->executable()->program());
  if (trace) write_trace(call.runner->executable()->program(), latest, *trace);
}

}  // namespace pliant::tools
