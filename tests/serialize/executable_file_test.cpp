#include "serialize/executable_file.h"

#include <cstring>
#include <functional>

#include "serialize/digest.h"
#include "serialize/program_codec.h"
#include "tests/serialize/scratch.h"
#include "vm/platform/x64_features.h"

namespace pliant {
namespace {

using ExecutableFile = ScratchTest;

// Gives every field a value of its own. It need not make sense as a program.
Program sample_program() {
  Program program;
  program.functions = {
      {.name = "main",
       .inputs = {{.name = "x", .shape = {{{.name = "batch"}, {}, {.size = 0}, {.size = 14}}}},
                  {.name = "scalar", .dtype = DType::i64, .shape = std::vector<Extent>(), .default_value = 0},
                  {.name = "list", .dtype = DType::string, .is_sequence = true}},
       .outputs = {{.name = "maybe", .dtype = DType::bf16, .is_optional = true}},
       .integers = {INT64_MIN, 0, INT64_MAX},
       .addresses = {2, 1},
       .register_count = 9,
       .object_count = 4,
       .block_count = 2,
       .code = {20, 1, UINT32_MAX},
       .weights_mark = WeightsMark{0, UINT64_MAX}},
      {.name = "helper", .weights_mark = WeightsMark{3, 4}}};
  program.kernels = {
      {.name = "matmul_f32", .argument_count = 10},
      {.argument_count = 3,
       .description = {{{Operation::constant, DType::f64, {}, INT64_MIN}, {Operation::select, DType::u8, {1, 2, 3}}}},
       .code = {{x64::kAvx2, 1, {0xC3}}, {x64::kAvx512, 7, {0x90, 0xC3}}}}};
  program.constants = {Tensor::of<int64_t>(DType::i64, {}, {-5}), Tensor::of<float>(DType::f32, {2, 0}, {}),
                       Tensor::of<uint8_t>(DType::i4, {3, 1}, {1, 2, 15})};
  program.strings = {"", std::string("a\0\xFF", 3)};
  program.sites = {{.sources = {1, 0}, .message = "size {}"}, {}};
  program.sources = {"node \"a\" (Add)", "node \"é\" (Mul)"};
  program.metadata = {{"producer", "a test"}, {"", ""}};
  return program;
}

std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.byte_size())};
}

auto fields(const Function& f) {
  return std::tie(f.name, f.inputs, f.outputs, f.integers, f.addresses, f.register_count, f.object_count, f.block_count,
                  f.code, f.weights_mark);
}
auto fields(const Kernel& kernel) {
  std::vector<std::tuple<Target, uint32_t, std::vector<uint8_t>>> code;
  code.reserve(kernel.code.size());
  for (const MachineCode& entry : kernel.code) code.emplace_back(entry.target, entry.convention, entry.bytes);
  return std::tuple(kernel.name, kernel.argument_count, kernel.description, code);
}
auto fields(const Tensor& tensor) { return std::tuple(describe(tensor), bytes_of(tensor)); }
auto fields(const Site& site) { return std::tie(site.sources, site.message); }

template <typename T>
void expect_same_items(const std::vector<T>& actual, const std::vector<T>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(fields(actual[i]) == fields(expected[i])) << "item " << i;
}

void expect_sample(const Program& actual) {
  const Program expected = sample_program();
  expect_same_items(actual.functions, expected.functions);
  expect_same_items(actual.kernels, expected.kernels);
  expect_same_items(actual.constants, expected.constants);
  expect_same_items(actual.sites, expected.sites);
  EXPECT_EQ(actual.strings, expected.strings);
  EXPECT_EQ(actual.sources, expected.sources);
  EXPECT_EQ(actual.metadata, expected.metadata);
  for (const Tensor& constant : actual.constants) EXPECT_EQ(reinterpret_cast<uintptr_t>(constant.data()) % 64, 0);
}

TEST_F(ExecutableFile, KeepsEveryField) {
  save_program(sample_program(), folder_ / "a");
  expect_sample(load_program(Blob(folder_ / "a")));
  expect_sample(program_from_bytes(program_to_bytes(sample_program())));
}

TEST_F(ExecutableFile, TheSameProgramGivesTheSameBytes) {
  save_program(sample_program(), folder_ / "a");
  EXPECT_EQ(read("a"), program_to_bytes(sample_program()));
  EXPECT_EQ(read("a"), program_to_bytes(load_program(Blob(folder_ / "a"))));
}

TEST_F(ExecutableFile, HasTheDocumentedLayout) {
  const std::string bytes = program_to_bytes(sample_program());
  uint64_t header[8];
  std::memcpy(header, bytes.data(), sizeof(header));
  EXPECT_EQ(bytes.substr(0, 8), "\x89PLIANT\n");
  EXPECT_EQ(header[1], 1);
  EXPECT_EQ(header[3], 64 + 2);
  EXPECT_EQ(header[4], 64 + 3);
  EXPECT_EQ(bytes.substr(4096 + 64, 2), "\x90\xC3");
  EXPECT_EQ(bytes.substr(8192 + 64), "\x01\x02\x0F");
}

TEST_F(ExecutableFile, WithoutAMarkItsWeightsCountOnlyBesideTheSameProgram) {
  const auto mark_of = [](int64_t weight, const char* producer) {
    Program program = sample_program();
    program.functions[0].weights_mark.reset();
    program.constants[0].elements<int64_t>()[0] = weight;
    program.metadata["producer"] = producer;
    return program_from_bytes(program_to_bytes(program)).functions[0].weights_mark.value();
  };
  EXPECT_EQ(mark_of(1, "a").basis, mark_of(2, "a").basis);
  EXPECT_NE(mark_of(1, "a").digest, mark_of(2, "a").digest);
  EXPECT_NE(mark_of(1, "a").basis, mark_of(1, "b").basis);
}

TEST_F(ExecutableFile, RefusesAChangeToAnyByte) {
  std::string bytes = program_to_bytes(sample_program());
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char flip = static_cast<char>(1 << i % 8);
    bytes[i] ^= flip;
    ASSERT_THAT([&] { program_from_bytes(bytes); }, ThrowsFileError("")) << "byte " << i;
    bytes[i] ^= flip;
  }
}

TEST_F(ExecutableFile, RefusesAnyOtherLength) {
  const std::string bytes = program_to_bytes(sample_program());
  for (size_t size = 1; size < bytes.size(); ++size)
    ASSERT_THAT([&] { program_from_bytes(bytes.substr(0, size), {.check_weights = false}); },
                ThrowsFileError("cut short"));
  EXPECT_THAT([&] { program_from_bytes(bytes + '\0'); }, ThrowsFileError("damaged"));
}

TEST_F(ExecutableFile, OnlyTheCheckOfTheWeightsCanBeWaived) {
  std::string bytes = program_to_bytes(sample_program());
  bytes.back() = 7;
  EXPECT_THAT([&] { program_from_bytes(bytes); }, ThrowsFileError("checksum of its weights"));
  EXPECT_EQ(program_from_bytes(bytes, {.check_weights = false}).constants[2].elements<uint8_t>()[2], 7);
  bytes[4096] = 7;
  EXPECT_THAT([&] { program_from_bytes(bytes, {.check_weights = false}); }, ThrowsFileError("checksum of its program"));
}

TEST_F(ExecutableFile, NamesTheFileAndWhatItIsInstead) {
  std::string newer = program_to_bytes(sample_program());
  newer[8] = 2;
  const std::string damaged = newer;
  const uint64_t checksum = Digest().add(newer.substr(0, 56)).value();
  std::memcpy(&newer[56], &checksum, sizeof(checksum));
  const std::pair<std::string, std::string> cases[] = {
      {"", "the file is empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "this is a Git LFS pointer"},
      {"\n<!DOCTYPE html><html></html>", "this is an HTML page"},
      {"\x08\x08\x12\x07pytorch", "this is not a Pliant executable"},
      {damaged, "the file is damaged: its header"},
      {newer, "the file has format version 2, so it needs a newer Pliant"}};
  for (const auto& entry : cases)
    EXPECT_THAT([&] { load_program(Blob(write("a.pliant", entry.first))); }, ThrowsFileError(entry.second));
}

TEST_F(ExecutableFile, RefusesValuesThatAProgramCannotHold) {
  const auto expect_refusal = [](const std::string& cause, const std::function<void(Program&)>& spoil) {
    Program program = sample_program();
    spoil(program);
    EXPECT_THAT([&] { program_from_bytes(program_to_bytes(program)); }, ThrowsFileError(cause));
  };
  expect_refusal("no function", [](Program& p) { p.functions.clear(); });
  expect_refusal("element type number 14", [](Program& p) { p.functions[0].inputs[0].dtype = DType{14}; });
  expect_refusal("rank 17", [](Program& p) { p.functions[0].inputs[0].shape->resize(17); });
  expect_refusal("size -2", [](Program& p) { p.functions[0].inputs[0].shape->front().size = -2; });
  expect_refusal("operation number 250",
                 [](Program& p) { p.kernels[1].description.steps[0].operation = Operation{250}; });
  expect_refusal("element type number 0", [](Program& p) { p.kernels[1].description.steps[0].type = DType{0}; });
  expect_refusal("machine code is empty", [](Program& p) { p.kernels[1].code[0].bytes.clear(); });
  expect_refusal("holds strings", [](Program& p) { p.constants[0] = Tensor::of<std::string>(DType::string, {0}, {}); });
}

TEST_F(ExecutableFile, SkipsCodeForATargetThatItDoesNotKnow) {
  Program program = sample_program();
  EncodedProgram encoded = encode_program(program);
  program.kernels[1].code[0].target = x64::kAvx512;
  const std::string other = encode_program(program).flatbuffer;
  char& number = *std::ranges::mismatch(encoded.flatbuffer, other).in1;
  ASSERT_EQ(number, 1);
  number = 9;
  const std::string code(encoded.code.size, 0), weights(encoded.weights.size, 0);
  const Program loaded = decode_program(encoded.flatbuffer, code, {weights});
  ASSERT_EQ(loaded.kernels[1].code.size(), 1);
  EXPECT_EQ(loaded.kernels[1].code[0].target, x64::kAvx512);
}

// As if the checksums had been made to match.
TEST_F(ExecutableFile, TheDecoderKeepsEverythingInsideItsSection) {
  const Program program = sample_program();
  const EncodedProgram encoded = encode_program(program);
  const std::string code(encoded.code.size, 0), weights(encoded.weights.size, 0);
  EXPECT_THAT([&] { decode_program(encoded.flatbuffer, code.substr(1), {weights}); }, ThrowsFileError("code lies out"));
  EXPECT_THAT([&] { decode_program(encoded.flatbuffer, code, {weights.substr(1)}); }, ThrowsFileError("constant lies"));

  int refused = 0;
  for (size_t i = 0; i < encoded.flatbuffer.size() * 8; ++i) {
    std::string changed = encoded.flatbuffer;
    changed[i / 8] ^= static_cast<char>(1 << i % 8);
    try {
      for (const Tensor& constant : decode_program(changed, code, {weights}).constants) {
        ASSERT_GE(bytes_of(constant).begin(), std::string_view(weights).begin());
        ASSERT_LE(bytes_of(constant).end(), std::string_view(weights).end());
      }
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), ErrorCode::file) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace pliant
