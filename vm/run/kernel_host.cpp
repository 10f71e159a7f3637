#include "vm/run/kernel_host.h"

#include <utility>

#include "vm/core/arithmetic.h"
#include "vm/run/executable.h"
#include "vm/run/memory.h"

namespace pliant {
namespace {

thread_local const KernelHost* current_host = nullptr;  // Null while a kernel is called outside any run.

}  // namespace

KernelHost::Entered::Entered(const KernelHost& host) : outer_(std::exchange(current_host, &host)) {}

KernelHost::Entered::~Entered() { current_host = outer_; }

void KernelHost::require_scratch(int64_t count, int64_t item_bytes) {
  if (current_host) Memory::Claim(current_host->memory).check_room(saturating::mul(count, item_bytes));
}

int64_t KernelHost::count_call() { return current_host ? current_host->executable.count_call(current_host->site) : 0; }

int64_t KernelHost::thread_count() { return current_host ? current_host->threads : 1; }

}  // namespace pliant
