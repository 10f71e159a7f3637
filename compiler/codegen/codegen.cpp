#include "compiler/codegen/codegen.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <set>
#include <vector>

#include "compiler/codegen/compile_kernel.h"
#include "compiler/codegen/loops/loop_code.h"
#include "vm/platform/cpu_count.h"
#include "vm/run/thread_pool.h"

namespace pliant {
namespace {

struct Job {
  Kernel* kernel;
  const codegen::LoopCode* loop;  // If it is one.
  Target target;
  MachineCode result;
};

void add_jobs(std::vector<Job>& jobs, Kernel& kernel, const codegen::LoopCode* loop, std::span<const Target> targets) {
  std::set<Target> covered{kPortable};
  for (const MachineCode& code : kernel.code) covered.insert(code.target);
  for (const Target cpu : targets)
    if (covered.insert(code_target(cpu)).second) jobs.push_back({&kernel, loop, code_target(cpu)});
}

void add_jobs(std::vector<Job>& jobs, std::span<Kernel> kernels, std::span<const Target> targets) {
  for (Kernel& kernel : kernels) {
    if (!kernel.name.empty()) continue;
    verify(kernel.description, kernel.argument_count);
    add_jobs(jobs, kernel, nullptr, targets);
  }
}

// Kernels differ much in size, so each thread takes the next job when it is free.
void run(std::span<Job> jobs, KernelProgress report) {
  std::atomic<size_t> next = 0;
  auto work = [&](KernelProgress between_jobs) {
    for (size_t i = next++; i < jobs.size(); i = next++) {
      if (between_jobs) between_jobs(i, jobs.size());
      Job& job = jobs[i];
      const codegen::VectorStyle style = codegen::style_for(job.target);
      job.result = job.loop ? codegen::compile_loop(*job.loop, job.target, style)
                            : codegen::compile_kernel(job.kernel->description, job.target, style);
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
  for (Job& job : jobs) {
    std::vector<MachineCode>& code = job.kernel->code;
    code.push_back(std::move(job.result));
    std::ranges::sort(code, {}, &MachineCode::target);
  }
}

}  // namespace

void generate_code(std::span<Kernel> kernels, std::span<const Target> targets, KernelProgress report) {
  std::vector<Job> jobs;
  add_jobs(jobs, kernels, targets);
  run(jobs, report);
}

void generate_code(Program& program, std::span<const Target> targets, KernelProgress report) {
  std::vector<Job> jobs;
  std::deque<codegen::LoopCode> loops;
  std::vector<std::vector<codegen::RegisterFacts>> registers(program.functions.size());
  // Loops take longest, so they go first.
  for (size_t i = 0; i < program.functions.size(); ++i) {
    const Function& function = program.functions[i];
    for_each_instruction(function.code, [&](size_t, const Instruction& instruction) {
      if (instruction.opcode != Opcode::native) return;
      if (registers[i].empty()) registers[i] = codegen::analyze_registers(function);
      add_jobs(jobs, program.kernels[codegen::word(instruction, 0)],
               &loops.emplace_back(program, function, registers[i], instruction), targets);
    });
  }
  add_jobs(jobs, program.kernels, targets);
  run(jobs, report);
}

}  // namespace pliant
