#include <gmock/gmock.h>
#include <pliant.h>

#include <memory>

#include "serialize/executable_file.h"
#include "tests/serialize/scratch.h"
#include "tests/vm/programs.h"

namespace pliant {
namespace {

using testing::HasSubstr;

constexpr DLDataType kI64{kDLInt, 64, 1};
const Port kPair{.name = "x", .dtype = DType::i64, .shape = {{{.size = 2}}}};

// Passes its first input to the import, and its second as the attribute "by" if `has_attribute`.
Program caller(bool has_attribute) {
  using enum Opcode;
  Import import{.name = "example.Shift", .inputs = {kPair}, .outputs = {kPair}, .attribute_count = has_attribute};
  if (has_attribute) import.inputs.push_back({.name = "by", .dtype = DType::i64, .shape = kPair.shape});
  const Lines code = has_attribute ? Lines{{call_import, 0, 0, 2, 0, 0, 1, 1}, {ret, 1, 1}}
                                   : Lines{{call_import, 0, 0, 1, 0, 1, 1}, {ret, 1, 1}};
  return {.functions = {{.inputs = {kPair}, .outputs = {kPair}, .object_count = 2, .code = words_of(code)}},
          .sites = {{.sources = {0}}},
          .sources = {"node \"shift\""},
          .imports = {import}};
}

Program identity() {
  return {.functions = {{.inputs = {kPair},
                         .outputs = {kPair},
                         .object_count = 1,
                         .code = words_of({{Opcode::ret, 1, 0}}),
                         .exported_as = "same"}}};
}

class Linker : public ScratchTest {
 protected:
  Linker() { pliant_linker_create(&linker_); }
  ~Linker() override { pliant_linker_free(linker_); }

  std::string saved(const Program& program, const std::string& name) {
    const std::string path = folder_ / name;
    save_program(program, path);
    return path;
  }

  // The result for {3, 4}, or nothing after a failure, whose status is kept.
  Integers run(const Program& program, const char* entry = nullptr) {
    pliant_model* model = nullptr;
    status_ = pliant_linker_load(linker_, saved(program, "model.pliant").c_str(), entry, 0, &model);
    if (status_ != PLIANT_OK) return {};
    pliant_context* context = nullptr;
    pliant_context_create(model, nullptr, 0, &context);
    pliant_model_free(model);
    const std::unique_ptr<pliant_context, void (*)(pliant_context*)> owner(context, pliant_context_free);
    int64_t size = 2, elements[] = {3, 4};
    DLTensor tensor{elements, {kDLCPU, 0}, 1, kI64, &size};
    status_ = pliant_run(context, &tensor, 1, &tensor, 1);
    const auto* result = static_cast<const int64_t*>(tensor.data);
    return status_ == PLIANT_OK ? Integers{result[0], result[1]} : Integers();
  }

  pliant_linker* linker_ = nullptr;
  pliant_status status_ = PLIANT_OK;
};

pliant_status shift(pliant_call* call, const DLTensor* inputs, size_t count, void* extra) {
  const DLTensor* by = pliant_call_attribute(call, "by");
  if (count != 1 || !by || pliant_call_attribute(call, "x")) return pliant_call_fail(call, "expected the attribute by");
  void* data = nullptr;
  if (const pliant_status status = pliant_call_output(call, 0, kI64, 1, inputs[0].shape, &data)) return status;
  for (int i = 0; i < 2; ++i)
    static_cast<int64_t*>(data)[i] = static_cast<const int64_t*>(inputs[0].data)[i] +
                                     static_cast<const int64_t*>(by->data)[i] + *static_cast<int*>(extra);
  return PLIANT_OK;
}

TEST_F(Linker, CallsAFunctionWithItsAttributesAndData) {
  int extra = 100;
  ASSERT_EQ(pliant_linker_add_function(linker_, "Shift", shift, &extra), PLIANT_OK);
  EXPECT_EQ(run(caller(true)), (Integers{106, 108}));
  EXPECT_EQ(pliant_linker_add_function(linker_, "Shift", shift, &extra), PLIANT_ERROR_USAGE);
  EXPECT_EQ(pliant_linker_add_function(linker_, "other", nullptr, nullptr), PLIANT_ERROR_USAGE);

  run(caller(false));
  EXPECT_EQ(status_, PLIANT_ERROR_RUN);
  EXPECT_STREQ(pliant_last_error(), "node \"shift\": example.Shift failed: expected the attribute by");
}

TEST_F(Linker, TurnsEachFaultOfAFunctionIntoTheRunsError) {
  const std::pair<pliant_function, const char*> faults[] = {
      {[](pliant_call*, const DLTensor*, size_t, void*) -> pliant_status { return 42; }, "it returned status 42"},
      {[](pliant_call*, const DLTensor*, size_t, void*) -> pliant_status { return PLIANT_OK; },
       "result 0: expected i64[2], found none"},
      {[](pliant_call* call, const DLTensor*, size_t, void*) {
         void* data = nullptr;
         return pliant_call_output(call, 0, kI64, 0, nullptr, &data);
       },
       "expected i64[2], found i64[]"},
      {[](pliant_call* call, const DLTensor*, size_t, void*) {
         void* data = nullptr;
         return pliant_call_output(call, 1, kI64, 0, nullptr, &data);
       },
       "there is no output 1"},
      {[](pliant_call*, const DLTensor*, size_t, void*) -> pliant_status { throw std::runtime_error("thrown"); },
       "failed: thrown"},
  };
  for (const auto& [function, message] : faults) {
    pliant_linker_free(linker_);
    pliant_linker_create(&linker_);
    pliant_linker_add_function(linker_, "example.Shift", function, nullptr);
    run(caller(false));
    EXPECT_EQ(status_, PLIANT_ERROR_RUN);
    EXPECT_THAT(pliant_last_error(), HasSubstr(message));
  }
}

TEST_F(Linker, RefusesToCutAStringAtAZeroByte) {
  Program program = caller(false);
  const Port text{.name = "text", .dtype = DType::string};
  program.imports[0].inputs = {text};
  program.strings = {"", "a", "b", "c", std::string("d\0e", 3)};  // The input's elements serve as handles.
  pliant_linker_add_function(linker_, "Shift", shift, nullptr);
  run(program);
  EXPECT_THAT(pliant_last_error(), HasSubstr(R"(the string "d\x00e", which has a zero byte)"));
}

TEST_F(Linker, BindsALibraryByTheNameOfItsFile) {
  run(caller(false));
  EXPECT_EQ(status_, PLIANT_ERROR_UNSUPPORTED);
  EXPECT_THAT(pliant_last_error(), HasSubstr("missing:\n  example.Shift(x: i64[2]) -> (x: i64[2])"));

  ASSERT_EQ(pliant_linker_add_library(linker_, saved(identity(), "Shift.pliant").c_str(), nullptr, 0), PLIANT_OK);
  EXPECT_EQ(run(caller(false)), (Integers{3, 4}));
}

TEST_F(Linker, RunsAnExportByName) {
  EXPECT_EQ(run(identity(), "same"), (Integers{3, 4}));
  run(identity(), "other");
  EXPECT_EQ(status_, PLIANT_ERROR_USAGE);
}

TEST_F(Linker, RefusesDamagedImports) {
  const std::function<void(Program&)> damages[] = {
      [](Program& p) { p.imports.clear(); },
      [](Program& p) { p.imports[0].function = 1; },
      [](Program& p) { p.imports[0].attribute_count = 2; },
      [](Program& p) { p.imports[0].outputs.clear(); },
      [](Program& p) { p.functions[0].string_table = 1; },
  };
  for (const auto& damage : damages) {
    Program program = caller(false);
    damage(program);
    run(program);
    EXPECT_EQ(status_, PLIANT_ERROR_FILE) << pliant_last_error();
  }
}

}  // namespace
}  // namespace pliant
