#include "vm/run/memory.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "vm/core/arithmetic.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr int64_t kMaxBlockBytes = kMaxElements * 8;
constexpr int64_t kFirstGrowthBytes = 256;

// The deleter of memory that counts against a limit.
struct Charge {
  std::shared_ptr<void> memory;
  std::shared_ptr<int64_t> held;
  int64_t bytes;

  void refund() {
    if (held) *held -= bytes;
    held.reset();
  }
  void operator()(void*) {
    refund();
    memory.reset();
  }
};

}  // namespace

Memory::Memory(std::optional<int64_t> limit) : limit_(limit.value_or(saturating::kMax)) {
  if (limit_ < 0) throw Error(ErrorCode::usage, "the memory limit must not be negative, but is {}", limit_);
  if (limit) held_ = std::make_shared<int64_t>(0);
}

void Memory::check_room(int64_t bytes) const {
  if (bytes > limit_ - *held_)
    throw Error(ErrorCode::limit, "the run needs {} bytes on top of {}, which is past its memory limit of {}", bytes,
                *held_, limit_);
}

void Memory::Claim::add(int64_t bytes) {
  if (!memory_.held_) return;
  memory_.check_room(bytes);
  *memory_.held_ += bytes;
  bytes_ += bytes;
}

void Memory::Claim::release() {
  if (bytes_ > 0) *memory_.held_ -= std::exchange(bytes_, 0);
}

std::shared_ptr<void> Memory::allocate(int64_t bytes) {
  if (!held_) return allocate_bytes(bytes);
  check_room(bytes);
  std::shared_ptr<void> memory = allocate_bytes(bytes);
  void* data = memory.get();
  *held_ += bytes;
  return {data, Charge{std::move(memory), held_, bytes}};
}

void Memory::hand_over(const Tensor& tensor) {
  if (auto* charge = std::get_deleter<Charge>(tensor.owner())) charge->refund();
}

int64_t Memory::affordable(int64_t needed, int64_t wanted, int64_t unit_bytes) const {
  // Near the limit there must still be spare units, or each step of a loop would copy the whole tensor.
  if (held_) wanted = std::min(wanted, std::midpoint(needed, (limit_ - *held_) / std::max<int64_t>(unit_bytes, 1)));
  return std::max(needed, wanted);
}

void Memory::enlarge(Block& block, int64_t bytes) {
  if (bytes > kMaxBlockBytes)
    throw Error(ErrorCode::limit, "these sizes need over 2^51 bytes, which is past the limit");
  // Sizes that creep up, in a loop or from run to run, then cost few allocations.
  const int64_t capacity = is_limited() ? bytes : std::max(bytes, block.capacity + block.capacity / 4);
  block = {};
  block = {allocate(capacity), capacity};
}

Tensor Memory::allocate(DType dtype, std::span<const int64_t> shape) {
  const int64_t bytes = count_elements(shape) * size_of(dtype);
  std::shared_ptr<void> memory = held_ ? allocate(bytes) : recycler_.allocate(bytes);
  const void* data = memory.get();
  return Tensor::borrow(dtype, shape, data, std::move(memory));
}

Tensor Memory::clone(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) return tensor.clone();
  Tensor copy = allocate(tensor.dtype(), tensor.shape());
  if (tensor.size() > 0) std::memcpy(copy.data(), tensor.data(), tensor.byte_size());
  return copy;
}

void Memory::grow(Tensor& tensor, size_t axis, int64_t size) {
  std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  const int64_t old_size = shape[axis];
  const int64_t rows = count_elements(std::span(shape).first(axis));
  const int64_t step_bytes = count_elements(std::span(shape).subspan(axis + 1)) * size_of(tensor.dtype());
  const int64_t first_size = kFirstGrowthBytes / std::max<int64_t>(rows * step_bytes, 1);
  shape[axis] = affordable(size, std::max(2 * old_size, first_size), rows * step_bytes);

  Tensor larger = allocate(tensor.dtype(), shape);
  for (int64_t row = 0; row < rows && tensor.size() > 0; ++row)
    std::memcpy(static_cast<char*>(larger.data()) + row * shape[axis] * step_bytes,
                static_cast<const char*>(tensor.data()) + row * old_size * step_bytes, old_size * step_bytes);
  tensor = std::move(larger);
}

}  // namespace pliant
