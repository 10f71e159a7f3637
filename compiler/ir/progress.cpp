#include "compiler/ir/progress.h"

#include <utility>

namespace pliant {
namespace {

constexpr std::chrono::milliseconds kReportPeriod{100};

thread_local ProgressScope* current_scope = nullptr;

}  // namespace

ProgressScope::ProgressScope(const ProgressCallback& callback)
    : callback_(callback),
      outer_(std::exchange(current_scope, callback ? this : nullptr)),
      start_(std::chrono::steady_clock::now()),
      next_(start_ + kReportPeriod) {}

ProgressScope::~ProgressScope() {
  current_scope = outer_;
  try {
    finish();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the compile's own failure is the one to report.
  }
}

void ProgressScope::report(std::string_view stage, size_t done, size_t total) {
  if (!current_scope) return;
  current_scope->latest_ = {stage, done, total};
  poll();
}

void ProgressScope::poll() {
  ProgressScope* scope = current_scope;
  if (!scope || std::chrono::steady_clock::now() < scope->next_) return;
  scope->has_reported_ = true;
  scope->latest_.elapsed = std::chrono::steady_clock::now() - scope->start_;
  scope->callback_(scope->latest_);
  scope->next_ = std::chrono::steady_clock::now() + kReportPeriod;
}

void ProgressScope::finish() {
  if (!std::exchange(has_reported_, false)) return;
  latest_.elapsed = std::chrono::steady_clock::now() - start_;
  latest_.is_over = true;
  callback_(latest_);
}

}  // namespace pliant
