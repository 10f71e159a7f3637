#include "vm/run/interpreter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <utility>

#include "vm/core/arithmetic.h"
#include "vm/core/error.h"
#include "vm/program/message_holes.h"
#include "vm/program/opcodes.h"
#include "vm/run/costs.h"
#include "vm/run/thread_pool.h"

namespace pliant {
namespace {

using Clock = std::chrono::steady_clock;

// The next few kernels over the rows of one that was split are split sooner, as those rows lie in other cores' caches.
constexpr int64_t kSpreadCalls = 4, kCostPerSpreadPart = 10'000;

// Not every kernel has an estimate of its cost, so steps are trusted to be short only while the last ones were.
constexpr int64_t kMaxStepsPerPoll = 64;
constexpr std::chrono::milliseconds kLongPollPeriod{1};
constexpr std::chrono::milliseconds kWaitingPollPeriod{10};

// A list holds its entries twice while it moves to more room.
constexpr int64_t kBytesPerListItem = 2 * sizeof(Tensor) + Memory::kOverhead;

int64_t frame_bytes(const Function& function) {
  return Memory::kOverhead + function.register_count * sizeof(Slot) +
         function.object_count * (sizeof(Datum) + Memory::kOverhead) +
         function.block_count * (sizeof(Block) + Memory::kOverhead);
}

template <typename T>
T& as(Datum& object) {
  T* content = std::get_if<T>(&object);
  ensure(content != nullptr, "an object is of the kind that its instruction takes");
  return *content;
}

size_t below(int64_t position, size_t limit) {
  ensure(position >= 0 && std::cmp_less(position, limit), "an axis or a position was checked before its use");
  return position;
}

// Calls `visit` with a value of the C++ type of an integer or bool.
template <typename Visit>
auto with_integer_type(uint32_t dtype, Visit visit) {
  switch (static_cast<DType>(dtype)) {
    case DType::boolean:
    case DType::u8: return visit(uint8_t{});
    case DType::i8: return visit(int8_t{});
    case DType::u16: return visit(uint16_t{});
    case DType::i16: return visit(int16_t{});
    case DType::u32: return visit(uint32_t{});
    case DType::i32: return visit(int32_t{});
    default: return visit(int64_t{});
  }
}

// A list field: its length, then its items.
std::span<const uint32_t> list_at(const uint32_t* field) { return {field + 1, field[0]}; }
const uint32_t* after_list(const uint32_t* field) { return field + 1 + field[0]; }

// These take no reference to the interpreter's variables, which could then not stay in the CPU's registers.
inline int64_t read_integer(uint32_t dtype, const void* address) {
  if (static_cast<DType>(dtype) == DType::i64) return *static_cast<const int64_t*>(address);
  const int64_t value =
      with_integer_type(dtype, [address]<typename T>(T) -> int64_t { return *static_cast<const T*>(address); });
  return static_cast<DType>(dtype) == DType::boolean ? value != 0 : value;
}

inline void write_integers(uint32_t dtype, void* address, std::span<const uint32_t> values, const Slot* registers) {
  const auto write = [=]<typename T>(T) {
    T* element = static_cast<T*>(address);
    for (const uint32_t value : values) *element++ = static_cast<T>(registers[value].integer);
  };
  if (static_cast<DType>(dtype) == DType::i64) return write(int64_t{});
  with_integer_type(dtype, write);
}

class ShapeOperand {
 public:
  ShapeOperand(const uint32_t* field, const Slot* registers) : rank_(field[0]) {
    for (size_t axis = 0; axis < rank_; ++axis) sizes_[axis] = registers[field[1 + axis]].integer;
  }
  operator std::span<const int64_t>() const { return {sizes_.data(), rank_}; }

 private:
  std::array<int64_t, kMaxRank> sizes_;
  size_t rank_;
};

}  // namespace

Interpreter::Interpreter(const Executable& executable, ThreadPool* pool, Memory& memory, Boundary& boundary)
    : executable_(executable),
      kernels_(executable.kernels().data()),
      pool_(pool),
      memory_(memory),
      boundary_(boundary) {
  if (pool) host_.threads = pool->threads();
  prepare_frame(0, 0);
}

std::span<Datum> Interpreter::arguments() { return std::span(frames_[0]->objects).first(executable_.inputs().size()); }

Interpreter::Frame& Interpreter::prepare_frame(size_t depth, uint32_t function) {
  if (depth >= kMaxCallDepth) throw Error(ErrorCode::limit, "calls are nested past the limit of {}", kMaxCallDepth);
  if (depth == frames_.size()) frames_.push_back(std::unique_ptr<Frame>(new Frame{Memory::Claim(memory_)}));
  Frame& frame = *frames_[depth];
  const Function& wanted = executable_.program().functions[function];
  if (frame.function != &wanted) {
    frame.function = nullptr;
    if (depth > 0) frame.claim.raise_to(frame_bytes(wanted));
    frame.registers.resize(wanted.register_count);
    frame.objects.resize(wanted.object_count);
    frame.blocks.resize(std::max<size_t>(frame.blocks.size(), wanted.block_count));
    std::ranges::copy(executable_.constant_registers(function), frame.registers.begin());
    frame.function = &wanted;
  }
  return frame;
}

void Interpreter::release_objects() {
  for (size_t depth = 0; depth <= depth_; ++depth)
    for (Datum& object : frames_[depth]->objects) object = None{};
  in_transit_.clear();
  longest_list_.release();
  depth_ = 0;
}

bool Interpreter::release_blocks() {
  bool any = frames_.size() > 1;
  for (const auto& frame : frames_)
    for (Block& block : frame->blocks) any |= std::exchange(block, {}).memory != nullptr;
  frames_.resize(1);
  frames_.shrink_to_fit();
  memory_.release_spare();
  return any;
}

void Interpreter::start(const RunOptions& options, Pauses pauses) {
  options_ = options;
  pauses_ = pauses;
  pause_ = {.place = frames_[0]->function->code.data()};
  const bool is_watched = options.timeout || options.cancel || options.profile;
  steps_to_poll_ = steps_per_poll_ = is_watched ? 0 : kMaxStepsPerPoll;
}

void Interpreter::poll() {
  steps_to_poll_ = options_.profile ? 0 : kMaxStepsPerPoll;
  if (!can_be_stopped()) return;
  if (options_.cancel && options_.cancel->load(std::memory_order_relaxed))
    throw Error(ErrorCode::cancelled, "the run was cancelled");

  const Clock::time_point now = Clock::now();
  if (!std::exchange(has_polled_, true)) first_poll_ = last_poll_ = last_heartbeat_ = now;
  if (options_.timeout && now - first_poll_ >= *options_.timeout)
    throw Error(ErrorCode::timeout, "the run passed its time limit of {} s", options_.timeout->count());
  const bool steps_were_long = now - std::exchange(last_poll_, now) > kLongPollPeriod;
  steps_to_poll_ = steps_per_poll_ = steps_were_long ? 0 : std::min(steps_to_poll_, 8 * steps_per_poll_ + 2);

  if (options_.heartbeat && now - last_heartbeat_ >= kHeartbeatPeriod) {
    options_.heartbeat();
    last_heartbeat_ = Clock::now();
  }
}

Error Interpreter::within_import(const Error& error, const uint32_t* fields) const {
  // The model's inputs were right, so this is no input error.
  return {error.code() == ErrorCode::input ? ErrorCode::run : error.code(), "{}: {}: {}", source_of(fields[1], 0),
          executable_.program().imports[fields[0]].name, error.what()};
}

Interpreter::Frame* Interpreter::call_import(Frame& caller, const uint32_t* fields) {
  const Import& import = executable_.program().imports[fields[0]];
  caller.import_call = fields;
  caller.results = after_list(fields + 2);
  for (const uint32_t argument : list_at(fields + 2)) in_transit_.push_back(caller.objects[argument]);
  boundary_.leave(*caller.function, import.inputs, in_transit_);
  if (!import.function) {
    in_transit_ = boundary_.call_host(fields[0], in_transit_, source_of(fields[1], 0));
    finish_import(caller);
    return nullptr;
  }

  Frame& callee = prepare_frame(depth_ + 1, *import.function);
  in_transit_.resize(callee.function->inputs.size());
  try {
    boundary_.enter(*import.function, in_transit_);
  } catch (const Error& error) {
    throw within_import(error, fields);
  }
  std::ranges::move(in_transit_, callee.objects.begin());
  in_transit_.clear();
  return &callee;
}

void Interpreter::finish_import(Frame& caller) {
  try {
    boundary_.receive(*caller.function, executable_.program().imports[caller.import_call[0]], in_transit_);
  } catch (const Error& error) {
    throw within_import(error, caller.import_call);
  }
  for (size_t i = 0; const uint32_t result : list_at(caller.results))
    caller.objects[result] = std::move(in_transit_[i++]);
  in_transit_.clear();
}

void Interpreter::return_from_import(Frame& caller, Frame& callee, std::span<const uint32_t> returned) {
  for (const uint32_t result : returned) in_transit_.push_back(callee.objects[result]);
  for (Datum& held : callee.objects) held = None{};
  boundary_.leave(*callee.function, callee.function->outputs, in_transit_);
  finish_import(caller);
}

int32_t Interpreter::launch_on_pool(const BoundKernel& kernel, const KernelCall& call) {
  int64_t parts = call.cost / kCostPerPart;
  const bool is_fused = kernel.reference != nullptr;
  if (is_fused && parts > 1) {
    last_split_ = {call.range, parts, kSpreadCalls};
  } else if (is_fused && call.range == last_split_.range && last_split_.calls_left-- > 0) {
    parts = std::min(last_split_.parts, call.cost / kCostPerSpreadPart);
  }
  if (parts > 1 && !engagement_) engagement_.emplace(*pool_);
  return pool_->run(kernel, call.arguments, call.range, parts, *call.stop);
}

inline void Interpreter::launch(const KernelCall& call) {
  const BoundKernel& kernel = kernels_[call.kernel];
  host_.site = call.site;
  int32_t status = 0;
  try {
    status = call.cost >= 2 * kCostPerSpreadPart && pool_ && call.range > 1
                 ? launch_on_pool(kernel, call)
                 : kernel.function(call.arguments, 0, call.range, kernel.state, *call.stop);
  } catch (const IndexFailure&) {
    status = 1;
  } catch (const Error& error) {
    throw error.within(source_of(call.site, 0));
  }
  if (status != 0) [[unlikely]]
    report_kernel_failure(call);
}

const Pause* Interpreter::proceed(const Resumption& resumption, std::vector<Datum>& outputs) {
  const KernelHost::Entered entered(host_);
  first_poll_ += resumption.waited;
  last_poll_ += resumption.waited;
  try {
    if (pause_.kernel && !resumption.call_is_made)
      launch(
          {static_cast<uint32_t>(pause_.kernel - kernels_), paused_site_, pause_.range, pause_.cost, pause_.arguments});
    outputs = execute(std::exchange(pause_.place, nullptr));
    if (pause_.place) return &pause_;
    engagement_.reset();
    release_objects();
    return nullptr;
  } catch (...) {
    engagement_.reset();
    release_objects();
    throw;
  }
}

// Another thread makes the call, so that this one can go on polling.
void Interpreter::launch_stoppably(KernelCall call) {
  Stop stop;
  call.stop = &stop;
  std::future<void> done = std::async([&] {
    const KernelHost::Entered entered(host_);
    launch(call);
  });
  try {
    while (done.wait_for(kWaitingPollPeriod) == std::future_status::timeout) poll();
  } catch (...) {
    stop.is_set = true;
    done.wait();
    throw;
  }
  done.get();
}

std::optional<size_t> Interpreter::begin_profiled(const KernelCall& call) const {
  if (!options_.profile) return std::nullopt;
  std::vector<Profile::Call>& calls = options_.profile->calls;
  if (calls.size() == Profile::kMaxCalls) {
    ++options_.profile->left_out;
    return std::nullopt;
  }
  calls.push_back({call.kernel, call.site, call.cost});
  calls.back().start = Clock::now();
  return calls.size() - 1;
}

void Interpreter::end_profiled(std::optional<size_t> place) const {
  if (place) options_.profile->calls[*place].time = Clock::now() - options_.profile->calls[*place].start;
}

void Interpreter::launch_watched(const KernelCall& call) {
  poll();
  const std::optional<size_t> profiled = begin_profiled(call);
  if (call.cost >= kCostWorthAThread && can_be_stopped()) {
    launch_stoppably(call);
  } else {
    launch(call);
  }
  end_profiled(profiled);
}

std::string Interpreter::source_of(uint32_t site, size_t position) const {
  const Program& program = executable_.program();
  const std::vector<uint32_t>& sources = program.sites[site].sources;
  return position < sources.size() ? program.sources[sources[position]] : "the model";
}

void Interpreter::report_kernel_failure(const KernelCall& call) const {
  const BoundKernel& kernel = kernels_[call.kernel];
  try {
    (kernel.reference ? kernel.reference : kernel.function)(call.arguments, 0, call.range, kernel.state, *call.stop);
  } catch (const IndexFailure& failure) {
    throw Error(ErrorCode::run, "{}: index {} is out of range for an axis of size {}",
                source_of(call.site, failure.check), failure.index, failure.size);
  }
  throw Error(ErrorCode::run, "{}: an index is out of range", source_of(call.site, 0));
}

void Interpreter::report_failed_check(const uint32_t* fields, const Slot* registers) const {
  const std::span<const uint32_t> values = list_at(fields + 2);
  const std::string message = fill_holes(executable_.program().sites[fields[1]].message, values.size(),
                                         [&](size_t n) { return fmt::to_string(registers[values[n]].integer); });
  throw Error(ErrorCode::run, "{}: {}", source_of(fields[1], 0), message);
}

// The lambdas must be inlined, or else the variables that they capture live in memory.
std::vector<Datum> Interpreter::execute(const uint32_t* pc, bool alone) {
  Frame* frame = nullptr;
  const uint32_t* code = nullptr;
  Slot* registers = nullptr;
  const auto switch_to = [&](size_t depth) __attribute__((always_inline)) {
    depth_ = depth;
    frame = frames_[depth].get();
    code = frame->function->code.data();
    registers = frame->registers.data();
  };
  switch_to(depth_);

  const auto r = [&](size_t field) __attribute__((always_inline)) -> int64_t& { return registers[pc[field]].integer; };
  const auto address = [&](size_t field)
                           __attribute__((always_inline)) -> void*& { return registers[pc[field]].address; };
  const auto object = [&](size_t field) __attribute__((always_inline)) -> Datum& { return frame->objects[pc[field]]; };
  Slot arguments[kMaxKernelArguments];

  // Each handler ends in its own indirect jump, which the CPU predicts apart from the others.
#define X(number, name, ...) &&op_##name,
  static const void* const kHandlers[] = {PLIANT_OPCODES(X)};
#undef X
#define X(...) &&finished,
  static const void* const kExits[] = {PLIANT_OPCODES(X)};
#undef X
  const void* const* const handlers = alone ? kExits : kHandlers;
#define DISPATCH() goto* handlers[*pc++]  // NOLINT(bugprone-macro-parentheses): it is a statement.
#define NEXT(fields) \
  pc += (fields);    \
  DISPATCH()
#define NEXT_AFTER_LIST(field)   \
  pc = after_list(pc + (field)); \
  DISPATCH()
#define GO_TO(place)                     \
  pc = (place);                          \
  if (--steps_to_poll_ < 0) [[unlikely]] \
    goto polling;                        \
  DISPATCH()

  // clang-format off
  goto* kHandlers[*pc++];
finished:      return {};
op_move:       r(0) = r(1);                                             NEXT(2);
op_local:      r(0) = r(1);                                             NEXT(3);
op_copy:       std::memcpy(address(0), address(1), r(2));               NEXT(3);
op_add:        r(0) = saturating::add(r(1), r(2));                      NEXT(3);
op_sub:        r(0) = saturating::sub(r(1), r(2));                      NEXT(3);
op_mul:        r(0) = saturating::mul(r(1), r(2));                      NEXT(3);
op_mul_add:    r(0) = saturating::add(saturating::mul(r(1), r(2)), r(3)); NEXT(4);
op_floor_div:  r(0) = saturating::floor_div(r(1), r(2));                NEXT(3);
op_min:        r(0) = std::min(r(1), r(2));                             NEXT(3);
op_max:        r(0) = std::max(r(1), r(2));                             NEXT(3);
op_equal:      r(0) = r(1) == r(2);                                     NEXT(3);
op_less_equal: r(0) = r(1) <= r(2);                                     NEXT(3);
op_select:     r(0) = r(1) ? r(2) : r(3);                               NEXT(4);
op_swap:       std::swap(r(0), r(1));                                   NEXT(2);
op_jump:                                                                GO_TO(code + pc[0]);
op_branch:     if (r(0)) { NEXT(2); }                                   GO_TO(code + pc[1]);
op_loop:       if (++r(0) >= r(1)) { NEXT(3); }                         GO_TO(code + pc[2]);
op_check:      if (!r(0)) report_failed_check(pc, registers);           NEXT_AFTER_LIST(2);
op_reserve:    address(0) = memory_.reserve(frame->blocks[pc[1]], r(2)); NEXT(3);
op_share:      object(0) = object(1);                                   NEXT(2);
op_take:       object(0) = std::exchange(object(1), None{});            NEXT(2);
op_release:    object(0) = None{};                                      NEXT(1);
op_data:       address(0) = as<Tensor>(object(1)).data();               NEXT(2);
op_rank:       r(0) = std::ssize(as<Tensor>(object(1)).shape());        NEXT(2);
op_present:    r(0) = !std::holds_alternative<None>(object(1));         NEXT(2);
op_list_size:  r(0) = std::ssize(as<Sequence>(object(1)).items());      NEXT(2);
  // clang-format on

polling:
  poll();
polled:
  if (pauses_ == Pauses::often) {
    pause_at(pc);
    return {};
  }
  DISPATCH();

op_kernel: {
  const uint32_t count = pc[4];
  for (uint32_t i = 0; i < count; ++i) arguments[i] = registers[pc[5 + i]];
  const KernelCall call{pc[0], pc[1], r(2), r(3), arguments};
  if (pauses_ != Pauses::never && kernels_[call.kernel].sharing && pauses_to_share(call, pc)) [[unlikely]]
    return {};
  if (--steps_to_poll_ < 0 || call.cost >= kCostWorthAPoll) [[unlikely]] {
    launch_watched(call);
    pc = after_list(pc + 4);
    goto polled;
  }
  launch(call);
}
  NEXT_AFTER_LIST(4);

op_native:
  if (kernels_[pc[0]].function == nullptr || (pauses_ != Pauses::never && loop_has_calls_to_share(pc))) {
    NEXT(3);
  }
  if (!run_native(pc[0], pc[1], registers)) {
    pause_at(pc - 1);
    return {};
  }
  pc = code + pc[2];
  DISPATCH();

op_kernel_address:
  address(0) = const_cast<BoundKernel*>(kernels_ + pc[1]);
  NEXT(2);

op_strings:
  address(0) = &boundary_.strings_of(*frame->function);
  NEXT(1);

op_read:
  r(0) = read_integer(pc[1], address(2));
  NEXT(3);

op_write:
  write_integers(pc[0], address(1), list_at(pc + 2), registers);
  NEXT_AFTER_LIST(2);

op_alloc:
  object(0) = memory_.allocate(static_cast<DType>(pc[1]), ShapeOperand(pc + 2, registers));
  NEXT_AFTER_LIST(2);

op_grow: {
  Tensor& tensor = as<Tensor>(object(0));
  if (tensor.shape()[below(pc[1], tensor.rank())] < r(2)) memory_.grow(tensor, pc[1], r(2));
}
  NEXT(3);

op_reshape:
  object(0) = as<Tensor>(object(1)).reshaped(ShapeOperand(pc + 2, registers));
  NEXT_AFTER_LIST(2);

op_dim: {
  const Tensor& tensor = as<Tensor>(object(1));
  r(0) = tensor.shape()[below(pc[2], tensor.rank())];
}
  NEXT(3);

op_shape: {
  const std::span<const int64_t> sizes = as<Tensor>(object(1)).shape();
  object(0) = Tensor::of(DType::i64, {std::ssize(sizes)}, std::vector(sizes.begin(), sizes.end()));
}
  NEXT(2);

op_list: {
  std::vector<Tensor> items;
  for (const uint32_t item : list_at(pc + 1)) items.push_back(as<Tensor>(frame->objects[item]));
  object(0) = Sequence(std::move(items));
}
  NEXT_AFTER_LIST(1);

op_list_get: {
  const std::vector<Tensor>& items = as<Sequence>(object(1)).items();
  object(0) = Tensor(items[below(r(2), items.size())]);
}
  NEXT(3);

op_list_insert: {
  std::vector<Tensor>& items = as<Sequence>(object(0)).edit();
  longest_list_.raise_to((std::ssize(items) + 1) * kBytesPerListItem);
  items.insert(items.begin() + below(r(1), items.size() + 1), as<Tensor>(object(2)));
}
  NEXT(3);

op_list_erase: {
  std::vector<Tensor>& items = as<Sequence>(object(0)).edit();
  items.erase(items.begin() + below(r(1), items.size()));
}
  NEXT(2);

op_call: {
  Frame& callee = prepare_frame(depth_ + 1, pc[0]);
  for (size_t i = 0; const uint32_t argument : list_at(pc + 1)) callee.objects[i++] = frame->objects[argument];
  frame->results = after_list(pc + 1);
  frame->import_call = nullptr;
  switch_to(depth_ + 1);
}
  GO_TO(code);

op_call_import:
  poll();
  if (call_import(*frame, pc)) {
    switch_to(depth_ + 1);
    pc = code;
  } else {
    pc = after_list(frame->results);
  }
  DISPATCH();

op_ret:
  if (depth_ == 0) {
    std::vector<Datum> outputs;
    outputs.reserve(pc[0]);
    for (const uint32_t result : list_at(pc)) outputs.push_back(frame->objects[result]);
    return outputs;
  }
  {
    Frame& callee = *frame;
    switch_to(depth_ - 1);
    if (frame->import_call) {
      return_from_import(*frame, callee, list_at(pc));
    } else {
      for (size_t i = 0; i < pc[0]; ++i) frame->objects[list_at(frame->results)[i]] = callee.objects[list_at(pc)[i]];
      for (Datum& held : callee.objects) held = None{};
    }
    pc = after_list(frame->results);
  }
  DISPATCH();

#undef GO_TO
#undef NEXT_AFTER_LIST
#undef NEXT
#undef DISPATCH
}

}  // namespace pliant
