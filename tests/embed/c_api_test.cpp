#include <gmock/gmock.h>
#include <pliant.h>

#include <thread>
#include <utility>

#include "serialize/executable_file.h"
#include "vm/error.h"
#include "vm/opcodes.h"

namespace pliant {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint32_t op(Opcode opcode) { return static_cast<uint32_t>(opcode); }

// sum[i] = x[i] + step, where step is 10 by default.
Program add_step() {
  using enum Operation;
  constexpr DType i64 = DType::i64, f32 = DType::f32;
  const std::vector<Step> steps = {{argument, i64, {}, 0}, {argument, i64, {}, 1}, {argument, i64, {}, 2},
                                   {constant, i64},        {load, f32, {2, 3}},    {range_loop, i64},
                                   {load, f32, {1, 5}},    {add, f32, {6, 4}},     {store, f32, {0, 5, 7}},
                                   {end_loop, i64}};
  const std::vector<Extent> n = {{.name = "n"}};
  Function main{.inputs = {{.name = "x", .shape = n}, {.name = "step", .shape = {{{.size = 1}}}, .default_value = 0}},
                .outputs = {{.name = "sum", .shape = n}},
                .register_count = 4,
                .object_count = 3};
  const std::vector<uint32_t> instructions[] = {
      {op(Opcode::dim), 0, 0, 0}, {op(Opcode::alloc), 2, PLIANT_F32, 1, 0},
      {op(Opcode::data), 1, 2},   {op(Opcode::data), 2, 0},
      {op(Opcode::data), 3, 1},   {op(Opcode::kernel), 0, 0, 0, 0, 3, 1, 2, 3},
      {op(Opcode::ret), 1, 2}};
  for (const auto& words : instructions) main.code.insert(main.code.end(), words.begin(), words.end());
  return {.functions = {main},
          .kernels = {{.argument_count = 3, .description = {steps}}},
          .constants = {Tensor::of<float>(f32, {1}, {10})},
          .sites = {{}}};
}

std::vector<float> elements(const pliant_tensor& tensor) {
  const auto* first = static_cast<const float*>(tensor.data);
  return {first, first + tensor.shape[0]};
}

class CApi : public testing::Test {
 protected:
  void SetUp() override { open(add_step()); }
  void TearDown() override {
    pliant_model_free(model_);
    pliant_context_free(context_);
  }

  void open(const Program& program, int64_t memory_limit = 0) {
    TearDown();
    const std::string bytes = program_to_bytes(program);
    ASSERT_EQ(pliant_model_load_bytes(bytes.data(), bytes.size(), 0, &model_), PLIANT_OK) << pliant_last_error();
    ASSERT_EQ(pliant_context_create(model_, nullptr, memory_limit, &context_), PLIANT_OK);
  }

  pliant_status run(const std::vector<pliant_tensor>& inputs) {
    return pliant_run(context_, inputs.data(), inputs.size(), &output_, 1);
  }

  void expect_refusal(const pliant_tensor& input, pliant_status status, const std::string& cause) {
    EXPECT_EQ(run({input}), status);
    EXPECT_THAT(pliant_last_error(), HasSubstr(cause));
  }

  pliant_model* model_ = nullptr;
  pliant_context* context_ = nullptr;
  pliant_tensor output_{};
  const int64_t three_ = 3, one_ = 1;
  const float values_[3] = {1, 2, 3};
  const pliant_tensor x_{PLIANT_F32, 1, &three_, values_};
};

TEST_F(CApi, DescribesTheSignature) {
  EXPECT_EQ(pliant_model_input_count(model_), 2);
  EXPECT_EQ(pliant_model_output_count(model_), 1);
  EXPECT_EQ(pliant_model_input(model_, 2), nullptr);
  const pliant_port *x = pliant_model_input(model_, 0), *step = pliant_model_input(model_, 1);
  EXPECT_STREQ(pliant_port_name(pliant_model_output(model_, 0)), "sum");
  EXPECT_STREQ(pliant_dtype_name(pliant_port_dtype(x)), "f32");
  EXPECT_EQ(pliant_port_rank(x), 1);
  EXPECT_EQ(pliant_port_size(x, 0), -1);
  EXPECT_STREQ(pliant_port_size_name(x, 0), "n");
  EXPECT_EQ(pliant_port_size(step, 0), 1);
  EXPECT_EQ(pliant_port_size(step, 1), -1);
  EXPECT_FALSE(pliant_port_has_default(x) || pliant_port_is_optional(x) || pliant_port_is_sequence(x));
  EXPECT_TRUE(pliant_port_has_default(step));

  size_t index = 0;
  EXPECT_EQ(pliant_model_find_input(model_, "step", &index), PLIANT_OK);
  EXPECT_EQ(index, 1);
  EXPECT_EQ(pliant_model_find_input(model_, "y", &index), PLIANT_ERROR_INPUT);
  EXPECT_THAT(pliant_last_error(), HasSubstr("x  f32[n]"));
}

TEST_F(CApi, TakesDefaultsAndItsOwnOutputs) {
  ASSERT_EQ(run({x_}), PLIANT_OK);
  EXPECT_THAT(elements(output_), ElementsAre(11, 12, 13));
  ASSERT_EQ(run({output_, {PLIANT_NONE}}), PLIANT_OK);
  EXPECT_THAT(elements(output_), ElementsAre(21, 22, 23));
  ASSERT_EQ(run({output_, {PLIANT_F32, 1, &one_, values_}}), PLIANT_OK);
  EXPECT_THAT(elements(output_), ElementsAre(22, 23, 24));
}

TEST_F(CApi, RefusesBadTensorsAndKeepsTheEarlierOutputs) {
  ASSERT_EQ(run({x_}), PLIANT_OK);
  const int64_t negative = -1;
  expect_refusal({PLIANT_I32, 1, &three_, values_}, PLIANT_ERROR_INPUT, "expected f32[n], found i32[3]");
  expect_refusal({99, 1, &three_, values_}, PLIANT_ERROR_INPUT, "input \"x\": 99 is not");
  expect_refusal({PLIANT_F32, -1, &three_, values_}, PLIANT_ERROR_INPUT, "rank -1");
  expect_refusal({PLIANT_F32, 1, &negative, values_}, PLIANT_ERROR_INPUT, "negative size");
  expect_refusal({PLIANT_F32, 1, &one_, reinterpret_cast<const char*>(values_) + 1}, PLIANT_ERROR_INPUT, "aligned");
  expect_refusal({PLIANT_F32, 1, &three_, nullptr}, PLIANT_ERROR_USAGE, "`data` must not be NULL");
  expect_refusal({PLIANT_STRING, 1, &three_, values_}, PLIANT_ERROR_UNSUPPORTED, "strings");
  expect_refusal({PLIANT_NONE}, PLIANT_ERROR_INPUT, "\"x\" is missing");
  EXPECT_EQ(run({x_, x_, x_}), PLIANT_ERROR_INPUT);
  EXPECT_EQ(pliant_run(context_, &x_, 1, &output_, 2), PLIANT_ERROR_USAGE);
  EXPECT_EQ(pliant_run(nullptr, &x_, 1, &output_, 1), PLIANT_ERROR_USAGE);
  EXPECT_THAT(elements(output_), ElementsAre(11, 12, 13));
  EXPECT_EQ(run({x_}), PLIANT_OK);
}

TEST_F(CApi, AFailedLoadGivesNoHandle) {
  pliant_model* model = model_;
  EXPECT_EQ(pliant_model_load("absent.pliant", 0, &model), PLIANT_ERROR_FILE);
  EXPECT_THAT(pliant_last_error(), HasSubstr("absent.pliant"));
  EXPECT_EQ(model, nullptr);
  EXPECT_EQ(pliant_model_load(nullptr, 0, &model), PLIANT_ERROR_USAGE);
  EXPECT_EQ(pliant_model_load("absent.pliant", 2, &model), PLIANT_ERROR_USAGE);

  Program unverifiable = add_step();
  unverifiable.functions[0].register_count = 1;
  const std::string bytes = program_to_bytes(unverifiable);
  EXPECT_EQ(pliant_model_load_bytes(bytes.data(), bytes.size(), 0, &model), PLIANT_ERROR_FILE);
}

TEST_F(CApi, TheCheckOfTheWeightsCanBeWaived) {
  std::string bytes = program_to_bytes(add_step());
  bytes.back() = 0;
  pliant_model* model = nullptr;
  EXPECT_EQ(pliant_model_load_bytes(bytes.data(), bytes.size(), 0, &model), PLIANT_ERROR_FILE);
  EXPECT_EQ(pliant_model_load_bytes(bytes.data(), bytes.size(), PLIANT_LOAD_UNCHECKED_WEIGHTS, &model), PLIANT_OK);
  pliant_model_free(model);
}

TEST_F(CApi, LimitsHaveTheirOwnStatus) {
  open(add_step(), 1000);
  const std::vector<float> many(1000);
  const int64_t size = std::ssize(many);
  EXPECT_EQ(run({{PLIANT_F32, 1, &size, many.data()}}), PLIANT_ERROR_LIMIT);
  EXPECT_EQ(run({x_}), PLIANT_OK);

  Program endless = add_step();
  endless.functions[0].code = {op(Opcode::jump), 0};
  open(endless);
  EXPECT_EQ(pliant_context_set_timeout(context_, -1), PLIANT_ERROR_USAGE);
  ASSERT_EQ(pliant_context_set_timeout(context_, 0.001), PLIANT_OK);
  EXPECT_EQ(run({x_}), PLIANT_ERROR_TIMEOUT);
}

TEST_F(CApi, ContextsOutliveTheModelAndThePoolThatTheyShare) {
  pliant_pool* pool = nullptr;
  EXPECT_EQ(pliant_pool_create(-1, &pool), PLIANT_ERROR_USAGE);
  ASSERT_EQ(pliant_pool_create(2, &pool), PLIANT_OK);
  std::vector<pliant_context*> contexts(4);
  for (pliant_context*& context : contexts) ASSERT_EQ(pliant_context_create(model_, pool, 0, &context), PLIANT_OK);
  pliant_pool_free(pool);
  pliant_model_free(std::exchange(model_, nullptr));
  pliant_context_free(std::exchange(context_, nullptr));

  std::vector<std::jthread> threads;
  threads.reserve(contexts.size());
  for (pliant_context* context : contexts)
    threads.emplace_back([context, value = static_cast<float>(threads.size())] {
      EXPECT_STREQ(pliant_last_error(), "");
      const std::vector<float> values(200'000, value);
      const int64_t size = std::ssize(values);
      pliant_tensor input{PLIANT_F32, 1, &size, values.data()}, output;
      ASSERT_EQ(pliant_run(context, &input, 1, &output, 1), PLIANT_OK);
      EXPECT_TRUE(elements(output) == std::vector<float>(size, value + 10));
      pliant_context_free(context);
    });
}

TEST_F(CApi, ItsNumbersAreThoseOfTheRuntime) {
  const std::vector<pliant_dtype> dtypes = {
      PLIANT_F32, PLIANT_U8,     PLIANT_I8,       PLIANT_U16,        PLIANT_I16,    PLIANT_I32,
      PLIANT_I64, PLIANT_STRING, PLIANT_BOOL,     PLIANT_F16,        PLIANT_F64,    PLIANT_U32,
      PLIANT_U64, PLIANT_BF16,   PLIANT_F8E4M3FN, PLIANT_F8E4M3FNUZ, PLIANT_F8E5M2, PLIANT_F8E5M2FNUZ,
      PLIANT_U4,  PLIANT_I4,     PLIANT_F4E2M1,   PLIANT_F8E8M0,     PLIANT_U2,     PLIANT_I2};
  ASSERT_EQ(dtypes.size(), std::size(kDTypes));
  for (size_t i = 0; i < dtypes.size(); ++i) EXPECT_EQ(pliant_dtype_name(dtypes[i]), kDTypes[i].name);
  EXPECT_EQ(pliant_dtype_name(PLIANT_NONE), nullptr);

  using enum ErrorCode;
  const std::pair<pliant_status, ErrorCode> statuses[] = {{PLIANT_ERROR_USAGE, usage},
                                                          {PLIANT_ERROR_FILE, file},
                                                          {PLIANT_ERROR_MODEL, model},
                                                          {PLIANT_ERROR_UNSUPPORTED, unsupported},
                                                          {PLIANT_ERROR_UNKNOWN_RANK, unknown_rank},
                                                          {PLIANT_ERROR_INPUT, input},
                                                          {PLIANT_ERROR_RUN, ErrorCode::run},
                                                          {PLIANT_ERROR_LIMIT, limit},
                                                          {PLIANT_ERROR_TIMEOUT, timeout},
                                                          {PLIANT_ERROR_CANCELLED, cancelled},
                                                          {PLIANT_ERROR_INTERNAL, internal}};
  for (const auto& [status, code] : statuses) EXPECT_EQ(status, static_cast<int>(code));
}

}  // namespace
}  // namespace pliant
