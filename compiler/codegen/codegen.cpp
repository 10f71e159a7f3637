#include "compiler/codegen/codegen.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "compiler/codegen/compile_kernel.h"
#include "vm/platform/cpu_count.h"
#include "vm/run/thread_pool.h"

namespace pliant {
namespace {

struct Job {
  Kernel* kernel;
  Target target;
  MachineCode result;
};

std::vector<Job> missing_code(std::span<Kernel> kernels, std::span<const Target> targets) {
  std::vector<Job> jobs;
  for (Kernel& kernel : kernels) {
    if (!kernel.name.empty()) continue;
    verify(kernel.description, kernel.argument_count);
    for (Target target : shipped_targets())
      if (std::ranges::count(targets, target, code_target) > 0 &&
          std::ranges::count(kernel.code, target, &MachineCode::target) == 0)
        jobs.push_back({&kernel, target});
  }
  return jobs;
}

// Kernels differ much in size, so each thread takes the next job when it is free.
void run(std::span<Job> jobs, KernelProgress report) {
  std::atomic<size_t> next = 0;
  auto work = [&](KernelProgress between_jobs) {
    for (size_t i = next++; i < jobs.size(); i = next++) {
      if (between_jobs) between_jobs(i, jobs.size());
      Job& job = jobs[i];
      job.result = codegen::compile_kernel(job.kernel->description, job.target, codegen::style_for(job.target));
    }
  };
  size_t threads = std::min<size_t>(default_thread_count(), jobs.size());
  std::vector<std::future<void>> others;
  // With both policies, a thread that cannot be started is no failure.
  for (size_t i = 1; i < threads; ++i)
    others.push_back(std::async(std::launch::async | std::launch::deferred, work, nullptr));
  try {
    work(report);
  } catch (...) {
    next = jobs.size();
    throw;
  }
  for (std::future<void>& other : others) other.get();
}

}  // namespace

void generate_code(std::span<Kernel> kernels, std::span<const Target> targets, KernelProgress report) {
  std::vector<Job> jobs = missing_code(kernels, targets);
  run(jobs, report);
  for (Job& job : jobs) {
    std::vector<MachineCode>& code = job.kernel->code;
    code.push_back(std::move(job.result));
    std::ranges::sort(code, {}, &MachineCode::target);
  }
}

}  // namespace pliant
