#include <gmock/gmock.h>

#include <cstdio>
#include <fstream>
#include <pliant.hpp>

#include "tests/embed/models.h"

namespace {

using pliant::Context;
using pliant::Model;
using pliant::Tensor;
using pliant::Value;
using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;

constexpr float kValues[] = {1, 2, 3};

std::vector<float> elements(const Tensor& tensor) {
  return {tensor.data<float>(), tensor.data<float>() + tensor.size()};
}

auto fails(pliant_status status, const std::string& cause) {
  return testing::Throws<pliant::Error>(
      AllOf(Property(&pliant::Error::status, status), Property(&pliant::Error::what, HasSubstr(cause))));
}

TEST(CppApi, DescribesPorts) {
  const Model model = Model::load_bytes(example::add_step());
  const std::vector<pliant::Port> inputs = model.inputs();
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_EQ(inputs[0].shape->at(0).name, "n");
  EXPECT_EQ(inputs[1].shape->at(0).size, 1);
  EXPECT_TRUE(inputs[1].has_default);
  EXPECT_EQ(model.find_input("step"), 1);
  EXPECT_EQ(model.find_output("before"), 1);
  EXPECT_THAT([&] { model.find_output("y"); }, fails(PLIANT_ERROR_USAGE, "its outputs: sum, before"));
  EXPECT_EQ(model.metadata("author"), "Ada");
  EXPECT_EQ(model.metadata("title"), std::nullopt);
  EXPECT_FALSE(Model::load_bytes(example::identity(pliant::dtype_of<bool>())).outputs().at(0).shape);
}

TEST(CppApi, RunsManyItems) {
  Context context(Model::load_bytes(example::add_step()));
  const std::vector<pliant::Outcome> outcomes = context.run_many({{Value(Tensor(kValues, {2}))}, {}});
  EXPECT_THAT(elements(outcomes.at(0).outputs().at(0).tensor()), ElementsAre(11, 12));
  EXPECT_FALSE(outcomes.at(1));
  EXPECT_THAT([&] { outcomes[1].outputs(); }, fails(PLIANT_ERROR_INPUT, "\"x\" is missing"));
}

TEST(CppApi, ATensorAlwaysHasStrides) {
  const Tensor tensor(kValues, {1, 3, 1});
  DLTensor view = tensor.dlpack();
  EXPECT_THAT(std::vector(view.strides, view.strides + view.ndim), ElementsAre(3, 1, 1));
  view.strides = nullptr;
  EXPECT_THAT(Tensor(view).strides(), ElementsAre(3, 1, 1));
}

TEST(CppApi, OutputsOutliveLaterRunsAndEveryHandle) {
  Tensor first, second;
  {
    Context context(Model::load_bytes(example::add_step()), pliant::Pool(2));
    first = context.run({{kValues, {3}}})[0];
    second = context.run({first, {kValues, {1}}})[0];
    context.release_memory();
  }
  EXPECT_THAT(elements(first), ElementsAre(11, 12, 13));
  EXPECT_THAT(elements(second), ElementsAre(12, 13, 14));
  EXPECT_THAT([&] { first.data<int32_t>(); }, fails(PLIANT_ERROR_USAGE, "holds f32, not i32"));
}

TEST(CppApi, WritesIntoBuffers) {
  Context context(Model::load_bytes(example::add_step()));
  float room[4] = {};
  const Context::Tensors outputs = context.run({{kValues, {3}}}, {{}, {room, {4}}});
  EXPECT_THAT(room, ElementsAre(1, 2, 3, 0));
  EXPECT_THAT(outputs[1].shape(), ElementsAre(3));
  EXPECT_THAT(elements(context.run({{kValues + 1, {2}}}, {outputs[0]})[0]), ElementsAre(12, 13));
  EXPECT_THAT([&] { context.run({{kValues, {3}}}, {{room, {2}}}); }, fails(PLIANT_ERROR_BUFFER_SIZE, "room for 2"));
}

TEST(CppApi, ThrowsEachLimitsStatus) {
  Context context(Model::load_bytes(example::endless())), small(Model::load_bytes(example::add_step()), {}, 8);
  const Context::Tensors inputs = {{kValues, {3}}};
  EXPECT_THAT([&] { small.run(inputs); }, fails(PLIANT_ERROR_LIMIT, "memory limit of 8"));
  pliant::Cancellation cancellation;
  context.set_cancellation(cancellation);
  cancellation.cancel();
  EXPECT_THAT([&] { context.run(inputs); }, fails(PLIANT_ERROR_CANCELLED, "cancelled"));
  cancellation.reset();
  context.set_timeout(std::chrono::milliseconds(1));
  EXPECT_THAT([&] { context.run(inputs); }, fails(PLIANT_ERROR_TIMEOUT, "0.001 s"));
}

TEST(CppApi, ATimeoutOfZeroLeavesNoTime) {
  Context context(Model::load_bytes(example::add_step()));
  const Context::Tensors inputs = {{kValues, {3}}};
  context.set_timeout(std::chrono::seconds(0));
  EXPECT_THAT([&] { context.run(inputs); }, fails(PLIANT_ERROR_TIMEOUT, "0 s"));
  context.set_timeout(std::nullopt);
  EXPECT_THAT(elements(context.run(inputs)[0]), ElementsAre(11, 12, 13));
}

TEST(CppApi, StreamsForkSaveAndReset) {
  const Model model = Model::load_bytes(example::add_step());
  Context context(model);
  pliant::Stream stream(model, {{"sum", "x"}});
  EXPECT_EQ(stream.find_input("step"), 0);
  EXPECT_EQ(stream.find_output("before"), 0);
  stream.start_from("x", {kValues, {2}});
  context.run(stream, {});
  pliant::Stream copy = stream.fork();
  const std::string saved = stream.save();
  stream.reset();
  EXPECT_THAT(elements(context.run(stream, {{kValues, {1}}})[0]), ElementsAre(1, 2));
  EXPECT_THAT(elements(context.run(stream, {})[0]), ElementsAre(2, 3));
  EXPECT_THAT(elements(context.run(copy, {})[0]), ElementsAre(11, 12));
  stream.restore(saved);
  EXPECT_THAT(elements(context.run(stream, {})[0]), ElementsAre(11, 12));
}

TEST(CppApi, AFlushResetsAStreamWhetherOrNotItIsPrepared) {
  const Model model = Model::load_bytes(example::add_step());
  Context context(model);
  pliant::Stream stream(model, {{"sum", "x"}});
  stream.start_from("x", {kValues, {2}});
  EXPECT_EQ(stream.delay(), 0);
  context.run(stream, {});
  EXPECT_FALSE(context.flush(stream).at(0));

  stream.prepare({{kValues, {1}}});
  const auto next = [&] {
    const pliant::TensorView before = stream.run({{kValues + 2, {1}}}).at(0);
    return std::vector(before.data<float>(), before.data<float>() + before.size());
  };
  EXPECT_THAT(next(), ElementsAre(1, 2));
  EXPECT_THAT(next(), ElementsAre(4, 5));
  EXPECT_FALSE(stream.flush().at(0));
  EXPECT_THAT(next(), ElementsAre(1, 2));
  EXPECT_EQ(stream.late_allocations(), 0);
}

TEST(CppApi, AStreamThatCallsItsHostIsNotPreparedAndStillRuns) {
  pliant::Linker linker;
  linker.add_function("example.Change", [](pliant::Call& call) { *call.output<float>(0, {1}) = 7; });
  const Model model = linker.load_bytes(example::calls_host());
  pliant::Stream stream(model, {{"y", "x"}});
  EXPECT_THAT([&] { stream.prepare({}); }, fails(PLIANT_ERROR_UNSUPPORTED, "the host function \"example.Change\""));
  EXPECT_THAT(Context(model).run(stream, {}), testing::IsEmpty());
}

TEST(CppApi, AHostFunctionOutlivesItsLinkerAndSeesTheCallersElements) {
  std::optional<pliant::Linker> linker(std::in_place);
  linker->add_function("example.Change", [factor = std::make_shared<float>(3)](pliant::Call& call) {
    const Tensor& x = call.inputs()[0];
    if (x.data<float>() != kValues) throw std::invalid_argument("these are other elements");
    auto* y = call.output<float>(0, x.shape());
    for (int64_t i = 0; i < x.size(); ++i) y[i] = *factor * x.data<float>()[i];
  });
  Context context(linker->load_bytes(example::calls_host()));
  linker.reset();
  EXPECT_THAT(elements(context.run({{kValues, {3}}})[0]), ElementsAre(3, 6, 9));
  EXPECT_THAT([&] { context.run({{kValues + 1, {2}}}); }, fails(PLIANT_ERROR_RUN, "these are other elements"));
}

TEST(CppApi, ValuesKeepAliveTheOutputsThatTheyShare) {
  Tensor item;
  {
    Context adder(Model::load_bytes(example::add_step()));
    const Value list = Value::from_items({Tensor(kValues, {1}), adder.run({{kValues, {3}}})[0]});
    EXPECT_EQ(list.count(), 2);
    item = list.item(1).tensor();
    EXPECT_THAT(elements(adder.run_values({list.item(0), {}})[0].tensor()), ElementsAre(11));
    EXPECT_THAT([&] { list.shape(); }, fails(PLIANT_ERROR_USAGE, "must be a tensor, but is a sequence"));
  }
  EXPECT_THAT(elements(item), ElementsAre(11, 12, 13));
  EXPECT_FALSE(Value());
  EXPECT_EQ(Value(Tensor()).kind(), PLIANT_KIND_NONE);
}

TEST(CppApi, AStreamCarriesASequenceOfStrings) {
  const Model model = Model::load_bytes(example::append(example::kString));
  Context context(model);
  pliant::Stream stream(model, {{"longer", "list"}});
  stream.start_from_value("list", Value::from_items({Value::from_strings({"a", "b"})}));
  context.run_values(stream, {Value::from_strings(std::vector{"c\0d"s}, {})});
  const Value before = context.run_values(stream, {Value::from_strings({})})[0];
  ASSERT_EQ(before.count(), 2);
  EXPECT_THAT(before.item(0).shape(), ElementsAre(2));
  EXPECT_EQ(before.item(0).string(1), "b");
  EXPECT_THAT(before.item(1).shape(), ElementsAre());
  EXPECT_EQ(before.item(1).string(0), "c\0d"s);
}

TEST(CppApi, AHostFunctionTakesAndGivesValues) {
  Value kept;
  pliant::Linker linker;
  linker.add_value_function("Relay", [&](pliant::ValueCall& call) {
    EXPECT_FALSE(call.attribute("absent"));
    kept = call.inputs()[0].copy();
    call.set_output(0, Value::from_items({call.attribute("label"), call.inputs()[0].item(0)}));
  });
  Context context(linker.load_bytes(example::relay(example::kString, true)));
  const Value label = Value::from_strings({"label"});
  const Value y = context.run_values({Value::from_items({Value::from_strings({"item"})}), label})[0];
  EXPECT_EQ(y.item(0).string(0), "label");
  EXPECT_EQ(y.item(1).string(0), "item");
  EXPECT_EQ(kept.item(0).string(0), "item");
  EXPECT_THAT([&] { context.run_values({Value::from_items({}), label}); }, fails(PLIANT_ERROR_RUN, "no item 0"));
}

TEST(CppApi, LinksALibraryInMemoryToAFile) {
  const std::string path = testing::TempDir() + "calls_host_" + std::to_string(getpid()) + ".pliant";
  std::ofstream(path, std::ios::binary) << example::calls_host();
  pliant::Linker linker;
  linker.add_library_bytes(example::identity(pliant::dtype_of<float>()), "Change");
  Context context(linker.load(path));
  std::remove(path.c_str());
  EXPECT_THAT(elements(context.run({{kValues, {3}}})[0]), ElementsAre(1, 2, 3));
}

}  // namespace
