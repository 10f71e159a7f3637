#include "tools/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ops/matrix/matrix_kernels.h"
#include "serialize/atomic_file.h"
#include "server/core/json_text.h"
#include "vm/program/disassembler.h"

namespace pliant::tools {
namespace {

constexpr size_t kSourcesShown = 3;

std::string source_nodes(const Program& program, const Site& site) {
  std::set<uint32_t> seen;
  std::string text;
  for (const uint32_t source : site.sources)
    if (seen.insert(source).second && seen.size() <= kSourcesShown)
      text.append(seen.size() > 1 ? ", " : "").append(program.sources[source]);
  return seen.size() > kSourcesShown ? fmt::format("{} and {} more", text, seen.size() - kSourcesShown) : text;
}

std::string kernel_name(const Program& program, uint32_t kernel) {
  return kernel_label(program.kernels[kernel], kernel);
}

bool is_matmul(std::string_view name) {
  return name == matrix::kMatmul || name == matrix::kMatmulThen || name == matrix::kBatchedMatmul ||
         name == matrix::kConvolve || name == matrix::kAttention;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void note_left_out(int64_t calls) {
  if (calls > 0)
    fmt::print("Only the first {} kernel calls of a run are recorded; {} are left out.\n", Profile::kMaxCalls, calls);
}

}  // namespace

std::string duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

void KernelTimes::add_run(const Profile& profile) {
  for (auto& [key, place] : by_kernel_and_site_) place = {.seconds = std::move(place.seconds)};
  const Profile::Call* loop = nullptr;
  for (const Profile::Call& call : profile.calls) {
    // A loop's own time is without that of the kernels which it calls.
    if (loop != nullptr && call.start < loop->start + loop->time) {
      by_kernel_and_site_[{loop->kernel, loop->site}].seconds.back() -= call.time.count();
    } else {
      loop = &call;
    }
    Place& place = by_kernel_and_site_[{call.kernel, call.site}];
    if (place.calls++ == 0) place.seconds.push_back(0);
    place.cost += static_cast<double>(call.cost);
    place.seconds.back() += call.time.count();
  }
  left_out_ = profile.left_out;
}

void KernelTimes::print(const Program& program) const {
  std::multimap<double, std::pair<uint32_t, uint32_t>, std::greater<>> by_time;
  double total = 0;
  for (const auto& [key, place] : by_kernel_and_site_) total += by_time.emplace(median(place.seconds), key)->first;

  constexpr std::string_view kRow = "{:>6}  {:>10}  {:>7}  {:>7}  {:<20}  {}\n";
  fmt::print("\n");
  fmt::print(kRow, "share", "per run", "calls", "GFLOP/s", "kernel", "source");
  for (const auto& [seconds, key] : by_time) {
    const Place& place = by_kernel_and_site_.at(key);
    const std::string name = kernel_name(program, key.first);
    fmt::print(kRow, fmt::format("{:.1f}%", 100 * seconds / total), duration(seconds), place.calls,
               is_matmul(name) ? fmt::format("{:.1f}", place.cost / seconds / 1e9) : "", name,
               source_nodes(program, program.sites[key.second]));
  }
  note_left_out(left_out_);
}

void write_trace(const Program& program, const Profile& profile, const std::filesystem::path& path) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  std::string text = R"({"displayTimeUnit": "ns", "traceEvents": [)";
  for (const Profile::Call& call : profile.calls)
    fmt::format_to(
        std::back_inserter(text),
        R"({}{{"name": {}, "ph": "X", "pid": 1, "tid": 1, "ts": {:.3f}, "dur": {:.3f}, "args": {{"source": {}}}}})",
        &call == profile.calls.data() ? "\n" : ",\n", server::json_string(kernel_name(program, call.kernel)),
        Microseconds(call.start - profile.calls[0].start).count(), Microseconds(call.time).count(),
        server::json_string(source_nodes(program, program.sites[call.site])));
  AtomicFile file(path);
  file.write(text + "\n]}\n");
  file.commit();
  note_left_out(profile.left_out);
}

}  // namespace pliant::tools
