#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "ops/isa.h"
#include "ops/matrix/matrix_kernels.h"
#include "tools/call.h"

namespace pliant::tools {
namespace {

constexpr double kWarmUpSeconds = 0.1, kMeasuredSeconds = 1;
constexpr size_t kMinRuns = 5, kSourcesShown = 3;

std::string duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

// The seconds of each run, sorted.
std::vector<double> time_runs(Context& context, const Call& call, double seconds, size_t min_runs,
                              Profile* profile = nullptr) {
  std::vector<double> times;
  for (double total = 0; total < seconds || times.size() < min_runs; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    context.run(call.inputs, {.profile = profile});
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

std::string source_nodes(const Program& program, const Site& site) {
  std::set<uint32_t> seen;
  std::string text;
  for (const uint32_t source : site.sources)
    if (seen.insert(source).second && seen.size() <= kSourcesShown)
      text.append(seen.size() > 1 ? ", " : "").append(program.sources[source]);
  return seen.size() > kSourcesShown ? fmt::format("{} and {} more", text, seen.size() - kSourcesShown) : text;
}

void print_profile(const Program& program, const Profile& profile, double runs) {
  std::vector<std::pair<std::pair<uint32_t, uint32_t>, Profile::Entry>> rows(profile.by_kernel_and_site.begin(),
                                                                             profile.by_kernel_and_site.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.seconds; });
  double total = 0;
  for (const auto& row : rows) total += row.second.seconds;

  constexpr std::string_view kRow = "{:>6}  {:>10}  {:>7}  {:>7}  {:<20}  {}\n";
  fmt::print("\n");
  fmt::print(kRow, "share", "per run", "calls", "GFLOP/s", "kernel", "source");
  for (const auto& [place, entry] : rows) {
    const std::string& name = program.kernels[place.first].name;
    const bool is_product = name == matrix::kMatmul || name == matrix::kBatchedMatmul;
    fmt::print(kRow, fmt::format("{:.1f}%", 100 * entry.seconds / total), duration(entry.seconds / runs),
               fmt::format("{:g}", static_cast<double>(entry.calls) / runs),
               is_product ? fmt::format("{:.1f}", entry.cost / entry.seconds / 1e9) : "",
               name.empty() ? fmt::format("generated {}", place.first) : name,
               source_nodes(program, program.sites[place.second]));
  }
}

}  // namespace

void bench_command(const CallArguments& arguments, bool profile) {
  const Call call = prepare_call(arguments);
  Context context(call.executable, call.options);
  time_runs(context, call, kWarmUpSeconds, 1);

  const std::vector<double> times = time_runs(context, call, kMeasuredSeconds, kMinRuns);
  const auto percentile = [&](size_t percent) { return duration(times[times.size() * percent / 100]); };
  fmt::print("median {}  (fastest {}, 10% {}, 90% {}; {} runs on {} thread{}, {})\n", percentile(50), percentile(0),
             percentile(10), percentile(90), times.size(), call.threads, call.threads == 1 ? "" : "s", active_isa());
  if (!profile) return;

  // Reading the clock around each kernel slows a run, so these runs are kept apart from those above.
  Profile kernels;
  const size_t runs = time_runs(context, call, kMeasuredSeconds / 2, 1, &kernels).size();
  print_profile(call.executable->program(), kernels, static_cast<double>(runs));
}

}  // namespace pliant::tools
