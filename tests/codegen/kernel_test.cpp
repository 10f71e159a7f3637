#include "tests/codegen/kernel_test.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <numeric>

#include "compiler/codegen/compile_kernel.h"
#include "ops/bind.h"
#include "ops/evaluator/evaluator.h"
#include "vm/core/error.h"

namespace pliant::testing {
namespace {

enum class Guard : uint8_t { before, after };

// A copy of some bytes that touches a page which cannot be read or written.
class GuardedCopy {
 public:
  GuardedCopy(const std::vector<uint8_t>& bytes, Guard guard) {
    size_t page = getpagesize();
    size_t usable = (bytes.size() + page - 1) / page * page;
    length_ = usable + 2 * page;
    mapping_ = mmap(nullptr, length_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ensure(mapping_ != MAP_FAILED, "test memory can be mapped");
    data_ = static_cast<uint8_t*>(mapping_) + page;
    ensure(mprotect(data_, usable, PROT_READ | PROT_WRITE) == 0, "test memory can be written");
    if (guard == Guard::after) data_ += usable - bytes.size();
    std::ranges::copy(bytes, data_);
  }
  GuardedCopy(const GuardedCopy&) = delete;
  ~GuardedCopy() { munmap(mapping_, length_); }

  uint8_t* data() const { return data_; }

 private:
  void* mapping_;
  size_t length_;
  uint8_t* data_;
};

Outcome run_guarded(KernelFunction function, const void* state, const Call& call, Guard guard) {
  std::list<GuardedCopy> copies;
  std::vector<Slot> slots;
  Outcome outcome;
  for (const auto& argument : call.arguments) {
    const Array* array = std::get_if<Array>(&argument);
    outcome.arrays.push_back(array ? *array : Array::blank(DType::u8, 0));
    slots.push_back(array ? Slot{.address = copies.emplace_back(array->bytes, guard).data()}
                          : Slot{.integer = std::get<int64_t>(argument)});
  }
  try {
    outcome.status = function(slots.data(), call.begin, call.end, state, kNeverStop);
  } catch (const IndexFailure& failure) {
    outcome.status = static_cast<int32_t>(1 + failure.check);
  }
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    std::vector<uint8_t>& bytes = outcome.arrays[slot].bytes;
    std::copy_n(static_cast<const uint8_t*>(slots[slot].address), bytes.size(), bytes.begin());
  }
  return outcome;
}

}  // namespace

TestKernel::TestKernel(const DescriptionBuilder& builder, const TestTarget& target)
    : kernel_(new Kernel{.argument_count = kMaxKernelArguments, .description = builder.description()}) {
  verify(kernel_->description, kernel_->argument_count);
  kernel_->code.push_back(codegen::compile_kernel(kernel_->description, target.code, target.style));
  bound_ = bind_kernels({kernel_.get(), 1}, host_target());
  EXPECT_EQ(bound_.kernels[0].target, host_target().runs(target.code) ? target.code : kPortable);
}

Outcome TestKernel::run(const Call& call) const {
  const BoundKernel& kernel = bound_.kernels[0];
  Outcome first = run_guarded(kernel.function, kernel.state, call, Guard::before);
  Outcome second = run_guarded(kernel.function, kernel.state, call, Guard::after);
  EXPECT_EQ(first.status, second.status);
  for (size_t slot = 0; slot < first.arrays.size(); ++slot)
    EXPECT_EQ(difference(first.arrays[slot], second.arrays[slot]), "") << "the result depends on alignment";
  return second;
}

Outcome TestKernel::evaluate(const Call& call) const {
  return run_guarded(pliant::evaluate, &kernel_->description, call, Guard::after);
}

void TestKernel::expect(const Call& call, int slot, const Array& expected) const {
  Outcome generated = run(call);
  EXPECT_EQ(generated.status, 0);
  EXPECT_EQ(difference(generated.arrays[slot], expected), "") << "from generated code";
  Outcome evaluated = evaluate(call);
  EXPECT_EQ(evaluated.status, 0);
  EXPECT_EQ(difference(evaluated.arrays[slot], expected), "") << "from the evaluator";
}

void KernelTest::TearDown() {
  if (!host_target().runs(GetParam().code) && !HasFailure())
    GTEST_SKIP() << "the code was generated and linked, but this CPU cannot run it";
}

std::vector<int64_t> KernelTest::extents() const {
  std::vector<int64_t> all(2 * lanes() + 2);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace pliant::testing
