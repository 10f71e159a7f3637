#include <gmock/gmock.h>

#include <thread>

#include "tests/vm/programs.h"

namespace pliant {
namespace {

using enum Opcode;
using testing::ElementsAre;
using testing::EndsWith;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min(), kHighest = std::numeric_limits<int64_t>::max();

enum Register { zero, one, a, b, count, result, address };
enum Object { x, y };

// From the vector x to y. The registers a and b are constants.
Program program_with(const Lines& code, int64_t a_value = 0, int64_t b_value = 0) {
  return {.functions = {{.inputs = {{.name = "x", .dtype = DType::i64}},
                         .outputs = {{.name = "y", .dtype = DType::i64}},
                         .integers = {0, 1, a_value, b_value},
                         .register_count = address + 1,
                         .object_count = y + 1,
                         .block_count = 1,
                         .code = words_of(code)}},
          .kernels = {{.name = "kernel", .argument_count = 1}},
          .sites = {{.sources = {0}, .message = "{} is not {}"}},
          .sources = {"node \"guard\""}};
}

Lines returning_result(Lines code) {
  code.insert(
      code.end(),
      {{alloc, y, DType::i64, 0}, {data, address, y}, {Opcode::write, DType::i64, address, 1, result}, {ret, 1, y}});
  return code;
}

Integers run(Context& context, const Integers& input = {}, const RunOptions& options = {}) {
  return integers_in(context.run(std::vector<Datum>{tensor_of(input)}, options).at(0));
}

Integers run(const Program& program, const Integers& input = {}, const RunOptions& options = {}) {
  Context context(executable_of(program));
  return run(context, input, options);
}

int64_t calculate(Opcode opcode, int64_t left, int64_t right) {
  return run(program_with(returning_result({{opcode, result, a, b}}), left, right)).at(0);
}

TEST(Interpreter, Calculates) {
  EXPECT_EQ(calculate(add, 7, -2), 5);
  EXPECT_EQ(calculate(sub, 7, -2), 9);
  EXPECT_EQ(calculate(mul, 7, -2), -14);
  EXPECT_EQ(calculate(floor_div, 7, -2), -4);
  EXPECT_EQ(calculate(floor_div, -7, 2), -4);
  EXPECT_EQ(calculate(floor_div, 7, 0), 0);
  EXPECT_EQ(calculate(min, 7, -2), -2);
  EXPECT_EQ(calculate(max, 7, -2), 7);
  EXPECT_EQ(calculate(equal, 7, -2), 0);
  EXPECT_EQ(calculate(less_equal, 7, 7), 1);
  EXPECT_THAT(run(program_with(returning_result({{mul_add, result, a, b, one}}), 7, -2)), ElementsAre(-13));
  EXPECT_THAT(run(program_with(returning_result({{Opcode::select, result, zero, a, b}}), 7, -2)), ElementsAre(-2));
}

TEST(Interpreter, Saturates) {
  EXPECT_EQ(calculate(add, kHighest, 1), kHighest);
  EXPECT_EQ(calculate(sub, kLowest, 1), kLowest);
  EXPECT_EQ(calculate(mul, kHighest, -2), kLowest);
  EXPECT_EQ(calculate(floor_div, kLowest, -1), kHighest);
}

TEST(Interpreter, ReadsEachIntegerTypeWithItsSign) {
  const auto read_as = [](DType type) {
    return run(program_with(returning_result({{data, address, x}, {Opcode::read, result, type, address}})), {-2}).at(0);
  };
  EXPECT_EQ(read_as(DType::i8), -2);
  EXPECT_EQ(read_as(DType::u8), 254);
  EXPECT_EQ(read_as(DType::i32), -2);
  EXPECT_EQ(read_as(DType::u32), 4294967294);
  EXPECT_EQ(read_as(DType::boolean), 1);
}

TEST(Interpreter, Loops) {
  const Lines sum_below_a = {
      {move, result, zero}, {move, count, zero}, {add, result, result, count}, {loop, count, a, 6}};
  EXPECT_THAT(run(program_with(returning_result(sum_below_a), 100)), ElementsAre(4950));
}

TEST(Interpreter, Branches) {
  const Lines b_if_a = {{move, result, one}, {branch, a, 9}, {move, result, b}};
  EXPECT_THAT(run(program_with(returning_result(b_if_a), 5, 7)), ElementsAre(7));
  EXPECT_THAT(run(program_with(returning_result(b_if_a), 0, 7)), ElementsAre(1));
}

TEST(Interpreter, RecursesDeeperThanAStackWould) {
  const Program drop_one_at_a_time = program_with({{dim, count, x, 0},
                                                   {branch, count, 22},
                                                   {sub, count, count, one},
                                                   {reshape, y, x, 1, count},
                                                   {call, 0, 1, y, 1, x},
                                                   {ret, 1, x}});
  EXPECT_THAT(run(drop_one_at_a_time, Integers(100'000)), ElementsAre());
}

TEST(Interpreter, GrowsATensorAndKeepsItsElements) {
  const Lines code = {{grow, x, 0, a}, {reshape, y, x, 1, b}, {ret, 1, y}};
  EXPECT_THAT(run(program_with(code, 1000, 3), {4, 5, 6}), ElementsAre(4, 5, 6));
}

TEST(Interpreter, EditsSequences) {
  const Lines code = {{list, y, 2, x, x},    {shape, x, x},          {list_insert, y, one, x},
                      {list_erase, y, zero}, {list_get, x, y, zero}, {ret, 1, x}};
  EXPECT_THAT(run(program_with(code), {4, 5, 6}), ElementsAre(3));
}

TEST(Interpreter, CallsAKernelOverItsRangeAndProfilesIt) {
  const KernelFunction squares = [](const Slot* arguments, int64_t begin, int64_t end, const void*, const Stop&) {
    for (int64_t i = begin; i < end; ++i) static_cast<int64_t*>(arguments[0].address)[i] = i * i;
    return 0;
  };
  const Lines code = {{alloc, y, DType::i64, 1, a}, {data, address, y}, {kernel, 0, 0, a, b, 1, address}, {ret, 1, y}};
  Context context(executable_of(program_with(code, 4, 25), squares));
  EXPECT_THAT(run(context), ElementsAre(0, 1, 4, 9));
  Profile profile;
  run(context, {}, {.profile = &profile});
  run(context, {}, {.profile = &profile});
  ASSERT_EQ(profile.calls.size(), 2);
  EXPECT_EQ(profile.calls[1].cost, 25);
}

TEST(Interpreter, NamesTheSourceOfABadIndex) {
  const KernelFunction fails = [](const Slot*, int64_t, int64_t, const void*, const Stop&) -> int32_t {
    throw IndexFailure{.check = 0, .index = 9, .size = 4};
  };
  Context context(executable_of(program_with({{kernel, 0, 0, one, one, 1, zero}, {ret, 1, x}}), fails));
  EXPECT_EQ(failure_of(ErrorCode::run, [&] { run(context); }),
            "node \"guard\": index 9 is out of range for an axis of size 4");
}

TEST(Interpreter, ReportsAFailedCheckAndRunsAgain) {
  const Lines code = {{dim, count, x, 0}, {equal, result, count, a}, {check, result, 0, 2, count, a}, {ret, 1, x}};
  Context context(executable_of(program_with(code, 2)));
  EXPECT_EQ(failure_of(ErrorCode::run, [&] { run(context, {4, 5, 6}); }), "node \"guard\": 3 is not 2");
  EXPECT_THAT(run(context, {4, 5}), ElementsAre(4, 5));
}

// Each element of x asks for `a` bytes of planned memory and `b` elements of output.
Context context_with_limit(int64_t bytes, int64_t planned, int64_t output) {
  const Lines code = {{dim, count, x, 0},      {mul, result, count, a},           {reserve, address, 0, result},
                      {mul, result, count, b}, {alloc, y, DType::i64, 1, result}, {ret, 1, y}};
  return Context(executable_of(program_with(code, planned, output)), {.memory_limit = bytes});
}

TEST(MemoryLimit, CountsPlannedMemoryAndOutputs) {
  Context context = context_with_limit(1000, 420, 10);
  EXPECT_EQ(run(context, {0, 0}).size(), 20);
  Context smaller = context_with_limit(999, 420, 10);
  EXPECT_EQ(failure_of(ErrorCode::limit, [&] { run(smaller, {0, 0}); }),
            "the run needs 160 bytes on top of 840, which is past its memory limit of 999");
  EXPECT_EQ(run(smaller, {0}).size(), 10);
}

TEST(MemoryLimit, DoesNotCountTheOutputsOfEarlierRuns) {
  Context context = context_with_limit(80, 0, 10);
  const std::vector<Datum> inputs = {tensor_of({0})}, held = context.run(inputs);
  EXPECT_EQ(run(context, {0}).size(), 10);
}

TEST(MemoryLimit, DoesNotCountMemoryKeptFromOtherSizes) {
  const Lines code = {{dim, count, x, 0},      {mul, result, count, a},           {reserve, address, 0, result},
                      {sub, result, b, count}, {alloc, y, DType::i64, 1, result}, {ret, 1, y}};
  Context context(executable_of(program_with(code, 8, 100)), {.memory_limit = 800});
  EXPECT_EQ(run(context, Integers(90)).size(), 10);
  EXPECT_EQ(run(context, Integers(10)).size(), 90);
}

TEST(MemoryLimit, ItsSecondTryGetsNoNewTimeLimit) {
  const KernelFunction slow = [](const Slot*, int64_t, int64_t, const void*, const Stop&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return 0;
  };
  const std::vector<Word> long_call = {kernel, 0, 0, one, a, 1, zero};
  const Lines code = {{dim, count, x, 0},      {reserve, address, 0, count},     long_call,  long_call,
                      {sub, result, b, count}, {alloc, y, DType::u8, 1, result}, {ret, 1, y}};
  Context context(executable_of(program_with(code, 1'000'000, 100), slow), {.memory_limit = 100});
  const auto run_on = [&](size_t size, const RunOptions& options) {
    context.run(std::vector<Datum>{tensor_of(Integers(size))}, options);
  };
  run_on(90, {});
  EXPECT_THAT(failure_of(ErrorCode::timeout, [&] { run_on(10, {.timeout = std::chrono::milliseconds(35)}); }),
              EndsWith("0.035 s"));
}

TEST(MemoryLimit, ASizeThatOverflowsIsRefusedWithoutOne) {
  const auto refusal = [](const std::vector<Word>& instruction) {
    return failure_of(ErrorCode::limit, [&] { run(program_with({instruction, {ret, 1, x}}, kHighest, 1LL << 40)); });
  };
  EXPECT_THAT(refusal({reserve, address, 0, a}), testing::HasSubstr("past the limit"));
  EXPECT_THAT(refusal({alloc, y, DType::u8, 2, b, b}), testing::HasSubstr("limit"));
}

const Lines kEndless[] = {
    {{jump, 0}},
    {{branch, zero, 0}, {ret, 1, x}},
    {{move, count, zero}, {loop, count, a, 3}, {ret, 1, x}},
};

TEST(Timeout, StopsEveryKindOfLoop) {
  const RunOptions options{.timeout = std::chrono::milliseconds(1)};
  for (const Lines& code : kEndless)
    EXPECT_EQ(failure_of(ErrorCode::timeout, [&] { run(program_with(code, kHighest), {}, options); }),
              "the run passed its time limit of 0.001 s");
}

TEST(Timeout, LeavesTheContextUsable) {
  Context context(executable_of(program_with({{dim, count, x, 0}, {branch, count, 0}, {ret, 1, x}})));
  EXPECT_THAT(failure_of(ErrorCode::timeout, [&] { run(context, {}, {.timeout = std::chrono::seconds(0)}); }),
              EndsWith("time limit of 0 s"));
  EXPECT_THAT(run(context, {4}), ElementsAre(4));
}

TEST(Cancellation, StopsLoopsAndCalls) {
  const std::atomic<bool> cancel = true;
  for (const Lines& code : {kEndless[0], Lines{{call, 0, 1, x, 1, y}, {ret, 1, y}}})
    EXPECT_EQ(failure_of(ErrorCode::cancelled, [&] { run(program_with(code), {}, {.cancel = &cancel}); }),
              "the run was cancelled");
}

// One call over [0, range) that claims to take some seconds.
Context context_with_long_kernel(int64_t range, KernelFunction function) {
  const Lines code = {{data, address, x}, {kernel, 0, 0, a, b, 1, address}, {ret, 1, x}};
  return Context(executable_of(program_with(code, range, 200'000'000'000), function));
}

TEST(Cancellation, ReachesIntoALongKernel) {
  static std::atomic<bool> cancel;
  const KernelFunction endless = [](const Slot*, int64_t, int64_t, const void*, const Stop& stop) -> int32_t {
    for (cancel = true;;) stop.check();
  };
  for (const int64_t range : {1, 10'000}) {
    Context context = context_with_long_kernel(range, endless);
    cancel = false;
    EXPECT_EQ(failure_of(ErrorCode::cancelled, [&] { run(context, {}, {.cancel = &cancel}); }),
              "the run was cancelled");
  }
}

TEST(Cancellation, ALongKernelThatIsLeftAloneGivesItsResultOrItsError) {
  const std::atomic<bool> cancel = false;
  Context context =
      context_with_long_kernel(3, [](const Slot* slots, int64_t begin, int64_t end, const void*, const Stop&) {
        auto* values = static_cast<int64_t*>(slots[0].address);
        if (values[0] < 0) throw Error(ErrorCode::run, "it is negative");
        for (int64_t i = begin; i < end; ++i) ++values[i];
        return 0;
      });
  EXPECT_THAT(failure_of(ErrorCode::run, [&] { run(context, {-1, 0, 0}, {.cancel = &cancel}); }),
              EndsWith("it is negative"));
  EXPECT_THAT(run(context, {1, 2, 3}, {.cancel = &cancel}), ElementsAre(2, 3, 4));
}

TEST(Heartbeat, StopsAnEndlessRunByThrowing) {
  const RunOptions options{.heartbeat = [] { throw std::range_error("enough"); }};
  for (const Lines& code : kEndless) EXPECT_THROW(run(program_with(code, kHighest), {}, options), std::range_error);
}

}  // namespace
}  // namespace pliant
