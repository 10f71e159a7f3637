#include "session/options.h"

#include "vm/core/error.h"
#include "vm/core/made_once.h"
#include "vm/platform/cpu_count.h"
#include "vm/platform/guarded.h"
#include "vm/run/thread_pool.h"

namespace pliant {
namespace {

// By the number of threads, since the CPUs that a process may use can change.
auto new_shared_pools() { return std::make_shared<Guarded<std::map<int, std::weak_ptr<ThreadPool>>>>(); }

std::shared_ptr<ThreadPool> shared_pool(int threads) {
  const auto pools = made_once<new_shared_pools>()->lock();
  std::shared_ptr<ThreadPool> pool = (*pools)[threads].lock();
  if (!pool) (*pools)[threads] = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

}  // namespace

DType weight_type(std::string_view format) {
  constexpr std::pair<std::string_view, DType> kFormats[] = {
      {"int8", DType::i8}, {"int4", DType::i4}, {"f16", DType::f16}, {"bf16", DType::bf16}};
  for (const auto& [name, type] : kFormats)
    if (name == format) return type;
  throw Error(ErrorCode::usage, "expected int8, int4, f16 or bf16 as the format of the weights, found {:?}", format);
}

ContextOptions context_options(std::optional<int> threads, std::optional<int64_t> memory_limit) {
  if (memory_limit && *memory_limit < 0)
    throw Error(ErrorCode::usage, "the memory limit {} is negative", *memory_limit);
  ContextOptions options{.memory_limit = memory_limit};
  const int count = threads ? *threads : default_thread_count();
  if (count != 1) options.pool = threads ? std::make_shared<ThreadPool>(count) : shared_pool(count);
  return options;
}

}  // namespace pliant
