#include <gmock/gmock.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <pliant_compiler.hpp>

namespace {

namespace fs = std::filesystem;
using pliant::api::Compiler, pliant::api::Context, pliant::api::Error, pliant::api::Linker, pliant::api::Model;
using testing::ElementsAre, testing::HasSubstr;

// A field of a Protocol Buffers message, of under 128 bytes.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

// An ONNX model of one node from x to y, both floats with no declared rank.
std::string one_node(const std::string& type) {
  const std::string floats = field(2, field(1, "\x08\x01"));
  const std::string node = field(1, "x") + field(2, "y") + field(4, type);
  const std::string graph = field(1, node) + field(11, field(1, "x") + floats) + field(12, field(1, "y") + floats);
  return "\x08\x0a" + field(7, graph) + field(8, "\x10\x15");
}

std::vector<float> result_of(const Model& model) {
  const float x[] = {1, -2};
  const auto y = Context(model).run({{x, {2}}}).at(0);
  return {y.data<float>(), y.data<float>() + y.size()};
}

auto Fails(pliant_status status, const std::string& text) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::status, status), testing::Property(&Error::what, HasSubstr(text))));
}

class Compile : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "pliant-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
    setenv("PLIANT_CACHE_DIR", (folder_ / "cache").c_str(), 1);
    vector_.set_shape("x", {"n"});
  }
  void TearDown() override { fs::remove_all(folder_); }

  std::string write(const char* name, const std::string& bytes) const {
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
    return folder_ / name;
  }

  fs::path folder_;
  Compiler vector_;
};

TEST_F(Compile, GivesAModelFromAFileOrFromBytes) {
  EXPECT_THAT(result_of(vector_.compile(write("neg.onnx", one_node("Neg")))), ElementsAre(-1, 2));
  const Model model = vector_.compile_bytes(one_node("Abs"));
  EXPECT_THAT(result_of(model), ElementsAre(1, 2));
  EXPECT_STREQ(pliant_port_size_name(pliant_model_input(model.get(), 0), 0), "n");
}

TEST_F(Compile, FillsTheCacheUnlessItIsToldNotTo) {
  Compiler uncached(PLIANT_COMPILE_NO_CACHE | PLIANT_COMPILE_NO_OPTIMIZE);
  uncached.set_shape("x", {2}, pliant::dtype_of<float>());
  EXPECT_THAT(result_of(uncached.compile_bytes(one_node("Neg"))), ElementsAre(-1, 2));
  EXPECT_FALSE(fs::exists(folder_ / "cache"));
  std::array<std::future<Model>, 3> threads;
  for (auto& thread : threads)
    thread = std::async(std::launch::async, [&] { return vector_.compile_bytes(one_node("Neg")); });
  for (auto& thread : threads) EXPECT_THAT(result_of(thread.get()), ElementsAre(-1, 2));
  EXPECT_FALSE(fs::is_empty(folder_ / "cache"));
}

TEST_F(Compile, WritesAnExecutableThatTheRuntimeLoads) {
  const std::string source = write("neg.onnx", one_node("Neg")), output = folder_ / "neg.pliant";
  vector_.compile_to_file(source, output);
  EXPECT_THAT(result_of(Model(output)), ElementsAre(-1, 2));
  EXPECT_THAT(result_of(Compiler().compile(output)), ElementsAre(-1, 2));
  EXPECT_THAT([&] { vector_.compile(output); }, Fails(PLIANT_ERROR_USAGE, "already compiled"));
  EXPECT_THAT([&] { vector_.compile_to_file(source, source); }, Fails(PLIANT_ERROR_USAGE, "would overwrite"));
}

TEST_F(Compile, BindsImportsToLibrariesAndToHostFunctions) {
  const std::string caller = write("caller.pir", R"(
    import @flip(%x: f32[n]) -> (%y: f32[n]) as "Flip"
    func @main(%x: f32[n]) -> ("y") {
      %y: f32[n] = call @flip(%x)
      return %y
    })");
  EXPECT_THAT([&] { Compiler().compile(caller); }, Fails(PLIANT_ERROR_UNSUPPORTED, "caller.pir: "));

  Linker linker;
  linker.add_function("Flip", [](pliant::Call& call) {
    const float* x = call.inputs()[0].data<float>();
    std::reverse_copy(x, x + 2, call.output<float>(0, {2}));
  });
  EXPECT_THAT(result_of(Compiler().compile(caller, linker)), ElementsAre(-2, 1));

  const std::string library = folder_ / "neg.pliant";
  vector_.compile_to_file(write("neg.onnx", one_node("Neg")), library);
  Compiler linking;
  linking.add_library(library, "Flip");
  EXPECT_THAT(result_of(linking.compile(caller)), ElementsAre(-1, 2));
}

TEST_F(Compile, RecordsStateForStreams) {
  vector_.add_state("y", "x");
  const Model model = vector_.compile_bytes(one_node("Neg"));
  pliant_stream* stream = nullptr;
  ASSERT_EQ(pliant_stream_create(model.get(), nullptr, 0, &stream), PLIANT_OK);
  EXPECT_EQ(pliant_stream_input_count(stream), 0);
  pliant_stream_free(stream);
}

TEST_F(Compile, StopsWhenTheProgressFunctionSaysSo) {
  std::string chain = "func @main(%x0: f32[n]) -> (\"y\") {\n";
  constexpr int kLength = 100'000;  // Far more than a tenth of a second's work.
  for (int i = 0; i < kLength; ++i)
    chain += "%x" + std::to_string(i + 1) + ": f32[n] = map sin(%x" + std::to_string(i) + "[i0])\n";
  const std::string path = write("chain.pir", chain + "return %x" + std::to_string(kLength) + "\n}");
  std::vector<std::string> stages;
  Compiler compiler;
  compiler.set_progress([&](std::string_view stage, size_t, size_t) { return stages.emplace_back(stage).empty(); });
  EXPECT_THAT([&] { compiler.compile(path); }, Fails(PLIANT_ERROR_CANCELLED, "cancelled"));
  EXPECT_EQ(stages.size(), 1);
}

TEST_F(Compile, TakesAFormatForTheWeightsAndLayersToLeaveOut) {
  EXPECT_THAT([&] { vector_.set_weights("int3"); }, Fails(PLIANT_ERROR_USAGE, "found \"int3\""));
  vector_.set_weights("int8");
  EXPECT_EQ(result_of(vector_.compile_bytes(one_node("Neg"))), (std::vector<float>{-1, 2}));
  vector_.leave_out("head");
  EXPECT_THAT([&] { vector_.compile_bytes(one_node("Neg")); }, Fails(PLIANT_ERROR_USAGE, "no layer named \"head\""));
  vector_.set_weights(nullptr);
  EXPECT_THAT([&] { vector_.compile_bytes(one_node("Neg")); }, Fails(PLIANT_ERROR_USAGE, "no format is given"));
}

TEST_F(Compile, FailuresReachTheRuntimesLastError) {
  pliant_model* model = nullptr;
  EXPECT_EQ(pliant_compile(write("neg.onnx", one_node("Neg")).c_str(), nullptr, &model), PLIANT_ERROR_UNKNOWN_RANK);
  EXPECT_THAT(pliant_last_error(), HasSubstr("neg.onnx: input \"x\" declares no rank"));
  EXPECT_EQ(pliant_compile(nullptr, nullptr, &model), PLIANT_ERROR_USAGE);
  EXPECT_EQ(pliant_linker_compile(nullptr, "a", nullptr, nullptr, &model), PLIANT_ERROR_USAGE);
  EXPECT_EQ(pliant_compile_bytes("junk", 4, nullptr, &model), PLIANT_ERROR_FILE);
  EXPECT_EQ(model, nullptr);
  EXPECT_THAT([&] { vector_.compile("absent.onnx"); }, Fails(PLIANT_ERROR_FILE, "cannot read absent.onnx"));
  EXPECT_THAT([&] { vector_.set_shape("x", {-2}); }, Fails(PLIANT_ERROR_USAGE, "found -2"));
  EXPECT_THAT([] { Compiler(8); }, Fails(PLIANT_ERROR_USAGE, "unknown flags"));
  vector_.add_export("absent");
  EXPECT_THAT([&] { vector_.compile_bytes(one_node("Neg")); }, Fails(PLIANT_ERROR_USAGE, "absent"));
}

}  // namespace
