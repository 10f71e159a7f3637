// The suite OrtApi also passes on ONNX Runtime itself, as `./dev test onnxruntime` shows. StandIn has the differences.
#include <gmock/gmock.h>
#include <onnxruntime_cxx_api.h>

#include <fstream>
#include <future>
#include <sstream>

#include "entries_generated.h"

namespace {

using Ort::Value;
using testing::ElementsAre, testing::HasSubstr, testing::IsEmpty, testing::StrEq;
using Floats = std::vector<float>;
using Names = std::vector<const char*>;
using Shape = std::vector<int64_t>;

const OrtApi& api() { return Ort::GetApi(); }
OrtAllocator* heap() { return Ort::AllocatorWithDefaultOptions(); }
Ort::MemoryInfo cpu() { return Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault); }

Ort::Env& environment() {
  static Ort::Env env(ORT_LOGGING_LEVEL_FATAL);
  env.DisableTelemetryEvents();
  return env;
}

Ort::Session open(const std::string& name, const Ort::SessionOptions& options = {}) {
  return {environment(), (name + ".onnx").c_str(), options};
}

std::string content_of(const char* path) { return (std::stringstream() << std::ifstream(path).rdbuf()).str(); }

template <typename T = float>
Value tensor(const Shape& shape, const std::vector<T>& elements) {
  Value value = Value::CreateTensor<T>(heap(), shape.data(), shape.size());
  std::ranges::copy(elements, value.GetTensorMutableData<T>());
  return value;
}

Value around(Floats& elements, const Shape& shape) {
  return Value::CreateTensor(cpu(), elements.data(), elements.size(), shape.data(), shape.size());
}

Value strings(const Names& texts) {
  const int64_t count = std::ssize(texts);
  Value value = Value::CreateTensor(heap(), &count, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  value.FillStringTensor(texts.data(), texts.size());
  return value;
}

template <typename T = float>
std::vector<T> elements(const Value& value) {
  const T* data = value.GetTensorData<T>();
  return {data, data + value.GetTensorTypeAndShapeInfo().GetElementCount()};
}

template <typename... Values>
std::vector<Value> list(Values... values) {
  std::vector<Value> result;
  (result.push_back(std::move(values)), ...);
  return result;
}

std::vector<Value> run(Ort::Session& session, const Names& names, const std::vector<Value>& inputs,
                       const Names& wanted = {"y"}, const Ort::RunOptions& options = {}) {
  return session.Run(options, names.data(), inputs.data(), inputs.size(), wanted.data(), wanted.size());
}

auto Fails(OrtErrorCode code, const std::string& text = "") {
  return testing::Throws<Ort::Exception>(testing::AllOf(testing::Property(&Ort::Exception::GetOrtErrorCode, code),
                                                        testing::Property(&Ort::Exception::what, HasSubstr(text))));
}

const auto kFails = testing::Throws<Ort::Exception>();

TEST(OrtApi, DescribesPorts) {
  const Ort::Session session = open("affine");
  EXPECT_THAT(session.GetInputNames(), ElementsAre("x"));
  EXPECT_THAT(session.GetOverridableInitializerNames(), ElementsAre("bias"));
  EXPECT_THAT(session.GetOutputNames(), ElementsAre("y", "size"));
  const Ort::TypeInfo x = session.GetInputTypeInfo(0), size = session.GetOutputTypeInfo(1);
  EXPECT_EQ(x.GetONNXType(), ONNX_TYPE_TENSOR);
  EXPECT_THAT(x.GetTensorTypeAndShapeInfo().GetShape(), ElementsAre(-1, 2));
  EXPECT_THAT(x.GetTensorTypeAndShapeInfo().GetSymbolicDimensions(), ElementsAre(StrEq("batch"), StrEq("")));
  EXPECT_EQ(size.GetTensorTypeAndShapeInfo().GetElementType(), ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
  EXPECT_THAT(session.GetOverridableInitializerTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape(), ElementsAre(2));
  EXPECT_THAT([&] { session.GetInputTypeInfo(1); }, kFails);
}

TEST(OrtApi, GivesMetadataThatOutlivesTheSession) {
  const Ort::ModelMetadata about = open("affine").GetModelMetadata();
  EXPECT_STREQ(about.GetProducerNameAllocated(heap()).get(), "a producer");
  EXPECT_STREQ(about.GetGraphNameAllocated(heap()).get(), "affine");
  EXPECT_STREQ(about.GetDomainAllocated(heap()).get(), "org.example");
  EXPECT_STREQ(about.GetDescriptionAllocated(heap()).get(), "About the model");
  EXPECT_STREQ(about.GetGraphDescriptionAllocated(heap()).get(), "About the graph");
  EXPECT_EQ(about.GetVersion(), 7);
  EXPECT_STREQ(about.LookupCustomMetadataMapAllocated("rate", heap()).get(), "16000");
  EXPECT_EQ(about.LookupCustomMetadataMapAllocated("absent", heap()), nullptr);
  std::vector<std::string> keys;
  for (const auto& key : about.GetCustomMetadataMapKeysAllocated(heap())) keys.emplace_back(key.get());
  EXPECT_THAT(keys, testing::UnorderedElementsAre("language", "rate"));
  EXPECT_THAT(open("sum").GetModelMetadata().GetCustomMetadataMapKeysAllocated(heap()), IsEmpty());
}

TEST(OrtApi, RunsByNameWithAnyOutputsAndOverrides) {
  Ort::Session session = open("affine");
  const auto both = run(session, {"x"}, list(tensor({2, 2}, {1, 2, 3, 4})), {"size", "y"});
  EXPECT_THAT(elements<int64_t>(both[0]), ElementsAre(2, 2));
  EXPECT_THAT(elements(both[1]), ElementsAre(11, 22, 13, 24));
  EXPECT_THAT(elements(run(session, {"bias", "x"}, list(tensor({2}, {5, 6}), tensor({1, 2}, {1, 2})))[0]),
              ElementsAre(6, 8));
  EXPECT_THAT(run(session, {"x"}, list(tensor({0, 2}, {})))[0].GetTensorTypeAndShapeInfo().GetShape(),
              ElementsAre(0, 2));
}

TEST(OrtApi, TakesSizesAndRanksThatWereNotDeclared) {
  Ort::Session sum = open("sum"), negate = open("unranked");
  EXPECT_THAT(elements(run(sum, {"a", "b"}, list(tensor({2}, {1, 2}), tensor({1}, {5})))[0]), ElementsAre(6, 7));
  for (const Shape& shape : {Shape{}, Shape{1, 1, 1}}) {
    const auto y = run(negate, {"x"}, list(tensor(shape, {3})));
    EXPECT_EQ(y[0].GetTensorTypeAndShapeInfo().GetShape(), shape);
    EXPECT_THAT(elements(y[0]), ElementsAre(-3));
  }
}

TEST(OrtApi, OpensBytesAndExternalData) {
  std::string bytes = content_of("external.onnx"), weights = content_of("weights");
  Ort::SessionOptions options;
  options.AddExternalInitializersFromFilesInMemory({"weights"}, {weights.data()}, {weights.size()});
  Ort::Session from_file = open("external"), from_memory(environment(), bytes.data(), bytes.size(), options);
  std::ranges::fill(bytes, 0);
  for (Ort::Session* session : {&from_file, &from_memory})
    EXPECT_THAT(elements(run(*session, {"x"}, list(tensor({2}, {1, 10})))[0]), ElementsAre(2, 30));
}

TEST(OrtApi, HonoursOptions) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2).SetGraphOptimizationLevel(ORT_ENABLE_BASIC).DisableMemPattern();
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  Ort::ThrowOnError(api().AddFreeDimensionOverrideByName(options, "batch", 1));
  EXPECT_EQ(options.Clone().GetConfigEntry("session.intra_op.allow_spinning"), "0");
  EXPECT_FALSE(options.HasConfigEntry("absent"));
  Ort::Session session = open("affine", options);
  EXPECT_THAT(session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape(), ElementsAre(1, 2));
  EXPECT_THAT([&] { run(session, {"x"}, list(tensor({2, 2}, {1, 2, 3, 4}))); }, Fails(ORT_INVALID_ARGUMENT, "x"));
  EXPECT_THAT(Ort::GetAvailableProviders(), testing::Contains("CPUExecutionProvider"));
}

TEST(OrtApi, ReportsFailuresAndGoesOn) {
  EXPECT_THAT([] { open("absent"); }, Fails(ORT_NO_SUCHFILE, "absent.onnx"));
  EXPECT_THAT([] { Ort::Session(environment(), "no model", 8, Ort::SessionOptions()); }, Fails(ORT_INVALID_PROTOBUF));
  EXPECT_THAT([] { open("invalid"); }, testing::ThrowsMessage<Ort::Exception>(HasSubstr("absent")));

  Ort::Session session = open("gather");
  const auto inputs = [](int64_t at) { return list(tensor({2}, {5, 6}), tensor<int64_t>({}, {at})); };
  EXPECT_THAT([&] { run(session, {"x", "where"}, inputs(0)); }, Fails(ORT_INVALID_ARGUMENT, "where"));
  EXPECT_THAT([&] { run(session, {"x", "at"}, inputs(0), {"why"}); }, Fails(ORT_INVALID_ARGUMENT, "why"));
  EXPECT_THAT([&] { run(session, {"x", "at"}, inputs(0), {}); }, Fails(ORT_INVALID_ARGUMENT));
  EXPECT_THAT([&] { run(session, {"at", "x"}, inputs(0)); }, Fails(ORT_INVALID_ARGUMENT));
  EXPECT_THAT([&] { run(session, {"x"}, list(tensor({1}, {5}))); }, kFails);
  EXPECT_THAT([&] { run(session, {"x", "at"}, inputs(2)); }, kFails);
  EXPECT_THAT(elements(run(session, {"x", "at"}, inputs(1))[0]), ElementsAre(6));
}

TEST(OrtApi, ChecksTensors) {
  Floats data{1, 2, 3, 4, 5, 6};
  Value value = around(data, {2, 3});
  EXPECT_EQ(&value.At<float>({1, 1}), &data[4]);
  EXPECT_EQ(value.GetTensorSizeInBytes(), 24);
  EXPECT_EQ(value.GetTensorMemoryInfo().GetAllocatorName(), "Cpu");
  EXPECT_THAT(([&] { value.At<float>({2, 0}); }), Fails(ORT_INVALID_ARGUMENT));
  EXPECT_THAT([&] { around(data, {7}); }, Fails(ORT_INVALID_ARGUMENT));
  EXPECT_THAT([&] { around(data, {-1}); }, Fails(ORT_INVALID_ARGUMENT));
  EXPECT_THAT([&] { value.GetCount(); }, kFails);
  EXPECT_THAT([&] { value.GetStringTensorDataLength(); }, kFails);
}

struct CountingAllocator : OrtAllocator {
  CountingAllocator() : OrtAllocator{.version = 1} {
    Alloc = [](OrtAllocator* self, size_t size) {
      ++static_cast<CountingAllocator*>(self)->live;
      return std::malloc(size);
    };
    Free = [](OrtAllocator* self, void* memory) {
      --static_cast<CountingAllocator*>(self)->live;
      std::free(memory);
    };
    Info = [](const OrtAllocator*) { return heap()->Info(heap()); };
  }

  int live = 0;
};

TEST(OrtApi, UsesTheCallersAllocator) {
  CountingAllocator allocator;
  {
    const int64_t size = 2;
    const auto name = open("sum").GetInputNameAllocated(1, &allocator);
    const Value made = Value::CreateTensor<float>(&allocator, &size, 1);
    const Value adopted = Value::CreateTensor(&allocator, allocator.Alloc(&allocator, 8), 8, &size, 1,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
    EXPECT_STREQ(name.get(), "b");
    EXPECT_EQ(allocator.live, 3);
  }
  EXPECT_EQ(allocator.live, 0);
}

TEST(OrtApi, PassesStrings) {
  Ort::Session session = open("words");
  auto inputs = list(strings({"a", "", "x"}), strings({"b", "", "x"}));
  inputs[0].FillStringTensorElement("é", 2);
  std::copy_n("c\0d", 3, inputs[1].GetResizedStringTensorElementBuffer(2, 3));
  const Value y = std::move(run(session, {"a", "b"}, inputs)[0]);
  EXPECT_EQ(y.GetStringTensorElement(2), std::string("éc\0d", 5));
  std::string joined(y.GetStringTensorDataLength(), '?');
  size_t offsets[3];
  y.GetStringTensorContent(joined.data(), joined.size(), offsets, 3);
  EXPECT_EQ(joined, std::string("abéc\0d", 7));
  EXPECT_THAT(offsets, ElementsAre(0, 2, 2));
  EXPECT_THAT([&] { y.GetStringTensorContent(joined.data(), 6, offsets, 3); }, kFails);
  EXPECT_THAT([&] { y.GetStringTensorElement(3); }, kFails);
}

TEST(OrtApi, PassesSequences) {
  Ort::Session session = open("append");
  const Ort::TypeInfo type = session.GetOutputTypeInfo(0), item = type.GetSequenceTypeInfo().GetSequenceElementType();
  EXPECT_EQ(item.GetTensorTypeAndShapeInfo().GetElementType(), ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  const auto y = run(session, {"list", "x"}, list(Value::CreateSequence(list(tensor({1}, {1}))), tensor({2}, {2, 3})));
  EXPECT_EQ(y[0].GetTypeInfo().GetONNXType(), ONNX_TYPE_SEQUENCE);
  EXPECT_EQ(y[0].GetCount(), 2);
  EXPECT_THAT(elements(y[0].GetValue(0, heap())), ElementsAre(1));
  EXPECT_THAT(elements(y[0].GetValue(1, heap())), ElementsAre(2, 3));
  EXPECT_THAT([&] { y[0].GetValue(2, heap()); }, kFails);
  EXPECT_THAT([] { Value::CreateSequence(list(tensor({}, {1}), strings({"a"}))); }, kFails);
}

TEST(OrtApi, PassesOptionals) {
  Ort::Session session = open("optional");
  EXPECT_EQ(session.GetInputTypeInfo(0).GetOptionalTypeInfo().GetOptionalElementType().GetONNXType(), ONNX_TYPE_TENSOR);
  const auto full = run(session, {"x"}, list(tensor({1}, {4})), {"has", "y"});
  EXPECT_TRUE(*full[0].GetTensorData<bool>());
  EXPECT_THAT(elements(full[1]), ElementsAre(4));
  const auto empty = run(session, {}, {}, {"has", "y"});
  EXPECT_FALSE(*empty[0].GetTensorData<bool>());
  EXPECT_FALSE(empty[1].HasValue());
}

TEST(OrtApi, GivesMapsByAscendingKeys) {
  Ort::Session session = open("zip");
  const Ort::TypeInfo item = session.GetOutputTypeInfo(0).GetSequenceTypeInfo().GetSequenceElementType();
  EXPECT_EQ(item.GetMapTypeInfo().GetMapKeyType(), ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  EXPECT_EQ(item.GetMapTypeInfo().GetMapValueType().GetTensorTypeAndShapeInfo().GetElementType(),
            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  const auto y = run(session, {"x"}, list(tensor({2, 3}, {1, 2, 3, 4, 5, 6})));
  ASSERT_EQ(y[0].GetCount(), 2);
  const Value second = y[0].GetValue(1, heap());
  EXPECT_EQ(second.GetTypeInfo().GetONNXType(), ONNX_TYPE_MAP);
  EXPECT_EQ(second.GetValue(0, heap()).GetStringTensorElement(0), "apple");
  EXPECT_THAT(elements(second.GetValue(1, heap())), ElementsAre(5, 6, 4));
}

TEST(OrtApi, TakesMaps) {
  Ort::Session session = open("vectorize");
  const auto x = list(Value::CreateMap(tensor<int64_t>({3}, {9, 7, 9}), tensor({3}, {1, 2, 3})));
  EXPECT_THAT(elements<int64_t>(x[0].GetValue(0, heap())), ElementsAre(7, 9));
  EXPECT_THAT(elements(run(session, {"x"}, x)[0]), ElementsAre(2, 0, 1));
  EXPECT_THAT([&] { run(session, {"x"}, list(tensor({1}, {1}))); }, Fails(ORT_INVALID_ARGUMENT));
}

TEST(OrtApi, WritesIntoTheCallersOutput) {
  Ort::Session session = open("affine");
  const char *input = "x", *output = "y";
  const Value x = tensor({1, 2}, {1, 2});
  Floats memory(4);
  Value fitting = around(memory, {1, 2}), larger = around(memory, {2, 2});
  session.Run({}, &input, &x, 1, &output, &fitting, 1);
  EXPECT_THAT(memory, ElementsAre(11, 22, 0, 0));
  EXPECT_THAT([&] { session.Run({}, &input, &x, 1, &output, &larger, 1); }, kFails);
}

TEST(OrtApi, BindsInputsAndOutputs) {
  Ort::Session session = open("affine");
  Floats x{1, 2}, y(2);
  Ort::IoBinding binding(session);
  binding.BindInput("x", around(x, {1, 2}));
  binding.BindOutput("size", cpu());
  binding.BindOutput("y", around(y, {1, 2}));
  session.Run({}, binding);
  EXPECT_THAT(y, ElementsAre(11, 22));
  x[0] = 5;
  session.Run({}, binding);
  EXPECT_THAT(y, ElementsAre(15, 22));
  EXPECT_THAT(binding.GetOutputNames(), ElementsAre("size", "y"));
  const std::vector<Value> outputs = binding.GetOutputValues();
  EXPECT_THAT(elements<int64_t>(outputs[0]), ElementsAre(1, 2));
  EXPECT_EQ(outputs[1].GetTensorData<float>(), y.data());
  binding.ClearBoundInputs();
  EXPECT_THAT([&] { session.Run({}, binding); }, kFails);
  binding.ClearBoundOutputs();
  EXPECT_THAT(binding.GetOutputNames(), IsEmpty());
}

TEST(OrtApi, TerminatesRunsUntilThatIsUnset) {
  Ort::Session session = open("count");
  Ort::RunOptions options;
  const auto count = [&](int64_t steps) {
    return elements(run(session, {"steps"}, list(tensor<int64_t>({}, {steps})), {"total"}, options)[0]);
  };
  auto endless = std::async(std::launch::async, count, INT64_MAX);
  EXPECT_EQ(endless.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  options.SetTerminate();
  EXPECT_THAT([&] { endless.get(); }, Fails(ORT_FAIL));
  EXPECT_THAT([&] { count(1); }, Fails(ORT_FAIL));
  options.UnsetTerminate();
  EXPECT_THAT(count(1), ElementsAre(1));
}

TEST(OrtApi, RunsOneSessionOnManyThreads) {
  Ort::Session session = open("unranked");
  std::vector<std::future<void>> threads;
  threads.reserve(6);
  for (int thread = 0; thread < 6; ++thread)
    threads.push_back(std::async(std::launch::async, [&session, thread] {
      for (int i = 0; i < 200; ++i) {
        const float x = thread * 1000 + i;
        ASSERT_THAT(elements(run(session, {"x"}, list(tensor(Shape(i % 3, 1), {x})))[0]), ElementsAre(-x));
      }
    }));
  for (std::future<void>& thread : threads) thread.get();
}

TEST(OrtApi, RunsAsynchronously) {
  Ort::SessionOptions two_threads;
  two_threads.SetIntraOpNumThreads(2);
  Ort::Session session = open("gather", two_threads);
  const char *names[] = {"x", "at"}, *output = "y";
  for (const int64_t at : {1, 2}) {
    const auto inputs = list(tensor({2}, {5, 6}), tensor<int64_t>({}, {at}));
    const Ort::RunOptions options;
    Value y{nullptr};
    std::promise<bool> succeeded;
    const auto report = [](void* promise, OrtValue**, size_t, OrtStatus* status) {
      static_cast<std::promise<bool>*>(promise)->set_value(Ort::Status(status).IsOK());
    };
    session.RunAsync(options, names, inputs.data(), 2, &output, &y, 1, report, &succeeded);
    ASSERT_EQ(succeeded.get_future().get(), at == 1);
    EXPECT_EQ(y ? elements(y) : Floats(), at == 1 ? Floats{6} : Floats());
  }
}

TEST(StandIn, HasNoNullEntry) {
#define LIST_ENTRY(name) entries.push_back(reinterpret_cast<const void*>(table->name));
#define LIST_ENTRIES(Table, source)    \
  if (const Table* table = (source)) { \
    PLIANT_ENTRIES_##Table(LIST_ENTRY) \
  }
  std::vector<const void*> entries;
  LIST_ENTRIES(OrtApi, &api())
  LIST_ENTRIES(OrtCompileApi, api().GetCompileApi())
  LIST_ENTRIES(OrtEpApi, api().GetEpApi())
  LIST_ENTRIES(OrtInteropApi, api().GetInteropApi())
  LIST_ENTRIES(OrtModelEditorApi, api().GetModelEditorApi())
  EXPECT_EQ(entries.size() * sizeof(void*), sizeof(OrtApi) + sizeof(OrtCompileApi) + sizeof(OrtEpApi) +
                                                sizeof(OrtInteropApi) + sizeof(OrtModelEditorApi));
  EXPECT_EQ(std::ranges::count(entries, nullptr), 0);
}

TEST(StandIn, RefusesByName) {
  Ort::SessionOptions options;
  EXPECT_THAT([&] { options.EnableProfiling("profile"); }, Fails(ORT_NOT_IMPLEMENTED, "EnableProfiling"));
  EXPECT_THAT([&] { options.AddInitializer("w", tensor({}, {1})); }, Fails(ORT_NOT_IMPLEMENTED, "AddInitializer"));
  EXPECT_THAT([&] { options.AppendExecutionProvider_CUDA({}); }, Fails(ORT_NOT_IMPLEMENTED, "Provider_CUDA"));
  EXPECT_THAT([] { Ort::Graph(); }, Fails(ORT_NOT_IMPLEMENTED, "CreateGraph"));
  options.AddConfigEntry("session.set_denormal_as_zero", "1");
  EXPECT_THAT([&] { open("sum", options); }, Fails(ORT_NOT_IMPLEMENTED, "set_denormal_as_zero"));
  EXPECT_THAT([] { Value::CreateTensor(heap(), nullptr, 0, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4); },
              Fails(ORT_NOT_IMPLEMENTED, "i4"));
}

TEST(StandIn, ServesProgramsBuiltWithLaterHeaders) {
  const OrtApi* later = OrtGetApiBase()->GetApi(ORT_API_VERSION + 8);
  ASSERT_NE(later, nullptr);
  const auto* appended = reinterpret_cast<OrtStatus* (*const*)()>(later + 1);
  EXPECT_THAT([&] { Ort::ThrowOnError(appended[2]()); }, Fails(ORT_NOT_IMPLEMENTED, "entry 3 "));
  EXPECT_EQ(OrtGetApiBase()->GetApi(1000), nullptr);
}

TEST(StandIn, RefusesNull) {
  Ort::Session session = open("affine");
  size_t count = 0;
  EXPECT_THAT([&] { Ort::ThrowOnError(api().SessionGetInputCount(nullptr, &count)); },
              Fails(ORT_INVALID_ARGUMENT, "SessionGetInputCount: argument 1"));
  EXPECT_THAT([&] { Ort::ThrowOnError(api().SessionGetInputCount(session, nullptr)); },
              Fails(ORT_INVALID_ARGUMENT, "argument 2"));
  EXPECT_THAT([&] { run(session, {"x"}, list(Value{nullptr})); }, Fails(ORT_INVALID_ARGUMENT, "NULL at index 0"));
}

TEST(StandIn, TakesMisalignedInputs) {
  Ort::Session session = open("unranked");
  const float x[] = {1, 2};
  alignas(float) char bytes[sizeof x + 1];
  std::copy_n(reinterpret_cast<const char*>(x), sizeof x, bytes + 1);
  const int64_t size = 2;
  const auto inputs = list(Value::CreateTensor(cpu(), bytes + 1, 8, &size, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT));
  EXPECT_THAT(elements(run(session, {"x"}, inputs)[0]), ElementsAre(-1, -2));
}

}  // namespace
