// Headers that numpy would not write today. tests/python holds these files against numpy itself.
#include "serialize/npy.h"

#include "serialize/npz.h"
#include "tests/serialize/scratch.h"

namespace pliant {
namespace {

using namespace std::string_literals;
using Npy = ScratchTest;

std::string npy(const std::string& dictionary, const std::string& elements = "") {
  return "\x93NUMPY\x01\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary + elements;
}

std::string npy_of(const std::string& descr, const std::string& shape, const std::string& elements = "") {
  return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", elements);
}

TEST_F(Npy, ReadsAnySpellingOfTheDictionary) {
  const Tensor tensor = tensor_from_npy(npy(R"({ "shape":(2L,3L,),"fortran_order" : True,"descr":"u1"})", "adbecf"));
  EXPECT_EQ(describe(tensor), "u8[2, 3]");
  EXPECT_EQ(std::string_view(tensor.elements<char>().data(), 6), "abcdef");
}

TEST_F(Npy, RawBytesAreReadOnlyAsTheNarrowTypeThatIsExpected) {
  const std::string file = npy_of("'<V2'", "()", "\x80\x3F");
  EXPECT_EQ(describe(tensor_from_npy(file, DType::bf16)), "bf16[]");
  EXPECT_THAT([&] { tensor_from_npy(file); }, ThrowsFileError("cannot be read"));
  EXPECT_THAT([&] { tensor_from_npy(file, DType::f16); }, ThrowsFileError("cannot be read as f16"));
}

TEST_F(Npy, AFloatOfOneByteIsNotTakenForAnother) {
  EXPECT_EQ(describe(tensor_from_npy(npy_of("'<f1'", "()", "a"), DType::f8e4m3fn)), "f8e5m2[]");
}

TEST_F(Npy, SaysWhatIsWrong) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"1,2,3\n", "not a .npy file"},
      {"PK\3\4", "an archive such as .npz"},
      {"\x93NUMPY\x04\0"s, "version 4.0"},
      {npy("{'descr': '<f4'}"), "expected the keys"},
      {npy("{'descr': '<f4"), "the end of a string"},
      {npy_of("'<f4'", "(-1,)"), "expected a size"},
      {npy_of("'<c8'", "(0,)"), "\"<c8\" cannot be read"},
      {npy_of("'|O'", "(1,)"), "pickled"},
      {npy_of("[('a', '<f4')]", "(1,)"), "records"},
      {npy_of("'<U1'", "(1,)", "\xFF\xFF\xFF\xFF"), "not valid Unicode"},
      {npy_of("'<U4000000000'", "(1000000, 1000000)", "abcd"), "holds 0 of its 1000000000000 elements"}};
  for (const auto& entry : cases) EXPECT_THAT([&] { tensor_from_npy(entry.first); }, ThrowsFileError(entry.second));
}

TEST_F(Npy, RefusesAFileThatIsCutAnywhere) {
  const std::string file = tensor_to_npy(Tensor::of<float>(DType::f32, {2}, {1, 2}));
  for (size_t size = 1; size < file.size(); ++size)
    EXPECT_THAT([&] { tensor_from_npy(file.substr(0, size)); }, ThrowsFileError("cut short"));
}

TEST_F(Npy, AnArchiveMayBeEmptyButNotDamaged) {
  write_npz(folder_ / "a.npz", {});
  EXPECT_TRUE(read_npz(folder_ / "a.npz").empty());

  const NamedTensor tensors[] = {{"x", Tensor::of<char>(DType::u8, {3}, {'q', 'r', 's'})}};
  write_npz(folder_ / "a.npz", tensors);
  EXPECT_EQ(describe(read_npz(folder_ / "a.npz").at(0).tensor), "u8[3]");
  std::string bytes = read("a.npz");
  EXPECT_THAT([&] { read_npz(write("b.npz", bytes.substr(0, 100))); }, ThrowsFileError("not a whole .npz file"));
  bytes.at(bytes.find("qrs")) = 'z';
  EXPECT_THAT([&] { read_npz(write("b.npz", bytes)); }, ThrowsFileError("b.npz: x.npy: CRC error"));
}

}  // namespace
}  // namespace pliant
