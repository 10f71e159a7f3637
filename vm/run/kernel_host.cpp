#include "vm/run/kernel_host.h"

#include <utility>

#include "vm/core/arithmetic.h"
#include "vm/run/executable.h"
#include "vm/run/memory.h"
#include "vm/run/thread_state.h"

namespace pliant {

KernelHost::Entered::Entered(const KernelHost& host) : outer_(std::exchange(thread_state().host, &host)) {}

KernelHost::Entered::~Entered() { thread_state().host = outer_; }

void KernelHost::require_scratch(int64_t count, int64_t item_bytes) {
  if (const KernelHost* host = thread_state().host)
    Memory::Claim(host->memory).check_room(saturating::mul(count, item_bytes));
}

int64_t KernelHost::count_call() {
  const RealTimeState* real_time = RealTimeState::current();
  const bool is_rehearsal = real_time && !real_time->stock.is_settled();
  const KernelHost* host = thread_state().host;
  return host && !is_rehearsal ? host->executable.count_call(host->site) : 0;
}

int64_t KernelHost::thread_count() {
  const KernelHost* host = thread_state().host;
  return host ? host->threads : 1;
}

}  // namespace pliant
