#include "serialize/stream_state.h"

#include <stream_state_generated.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "vm/error.h"

namespace pliant {
namespace {

namespace stored = schema::stream;
using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

constexpr std::array<char, 8> kMagic = {'\x89', 'P', 'L', 'S', 'T', 'A', 'T', '\n'};
constexpr uint64_t kVersion = 1;
constexpr int64_t kMaxBytes = 2'000'000'000;  // A FlatBuffer cannot pass 2 GiB.

struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t checksum;  // Of the FlatBuffer, which follows.
};

// The outputs' types are left out: their formulas may be spelt otherwise by another version of the compiler.
std::vector<std::string> signature_of(const Stream& stream) {
  const Executable& model = *stream.executable();
  std::vector<std::string> lines;
  for (const Port& input : model.inputs())
    lines.push_back(fmt::format("the input {:?} {}", input.name, describe_type(input)));
  for (const StatePair& pair : stream.pairs())
    lines.push_back(
        fmt::format("the state {:?}={:?}", model.outputs()[pair.output].name, model.inputs()[pair.input].name));
  return lines;
}

Offset<stored::Tensor> encode(FlatBufferBuilder& builder, const Tensor& tensor) {
  const bool is_text = tensor.dtype() == DType::string;
  const auto texts = is_text ? tensor.elements<const std::string>() : std::span<const std::string>();
  int64_t size = builder.GetSize() + tensor.byte_size();
  for (const std::string& text : texts) size += std::ssize(text);
  if (size > kMaxBytes) throw Error(ErrorCode::limit, "the state is past the {} bytes that can be saved", kMaxBytes);

  const auto dtype = static_cast<uint8_t>(tensor.dtype());
  const auto shape = builder.CreateVector(tensor.shape().data(), tensor.rank());
  if (is_text)
    return stored::CreateTensor(builder, dtype, shape, 0, builder.CreateVectorOfStrings(texts.begin(), texts.end()));
  return stored::CreateTensor(builder, dtype, shape,
                              builder.CreateVector(static_cast<const uint8_t*>(tensor.data()), tensor.byte_size()));
}

Offset<stored::Part> encode_part(FlatBufferBuilder& builder, const Datum& part) {
  if (const auto* tensor = std::get_if<Tensor>(&part)) return stored::CreatePart(builder, encode(builder, *tensor));
  if (std::holds_alternative<None>(part)) return stored::CreatePart(builder);
  std::vector<Offset<stored::Tensor>> items;
  for (const Tensor& item : std::get<Sequence>(part).items()) items.push_back(encode(builder, item));
  return stored::CreatePart(builder, 0, builder.CreateVector(items));
}

void expect(bool condition, std::string_view problem) {
  if (!condition) throw Error(ErrorCode::file, "the saved state is damaged: {}", problem);
}

Tensor decode(const stored::Tensor& saved) {
  const std::optional<DType> dtype = dtype_numbered(saved.dtype());
  if (!dtype) throw Error(ErrorCode::file, "the saved state has the unknown element type number {}", saved.dtype());
  std::vector<int64_t> shape(saved.shape()->size());
  if (!shape.empty()) std::memcpy(shape.data(), saved.shape()->Data(), shape.size() * sizeof(int64_t));
  const int64_t count = count_elements(shape);
  const bool is_text = *dtype == DType::string;
  expect(is_text ? saved.texts() && saved.texts()->size() == count
                 : saved.bytes() && saved.bytes()->size() == count * size_of(*dtype),
         "a tensor does not fill its shape");
  if (!is_text) return Tensor::borrow(*dtype, shape, saved.bytes()->data()).clone();
  Tensor tensor = Tensor::allocate(*dtype, shape);
  for (int64_t i = 0; i < count; ++i) tensor.elements<std::string>()[i] = saved.texts()->Get(i)->str();
  return tensor;
}

Datum decode_part(const stored::Part& part) {
  if (part.tensor()) return decode(*part.tensor());
  if (!part.sequence()) return None();
  std::vector<Tensor> items;
  for (const stored::Tensor* item : *part.sequence()) items.push_back(decode(*item));
  return Sequence(std::move(items));
}

std::string_view checked_body(std::string_view bytes) {
  Header header{};
  if (bytes.size() >= sizeof(Header)) std::memcpy(&header, bytes.data(), sizeof(Header));
  if (header.magic != kMagic) throw Error(ErrorCode::file, "these {} bytes are not a stream's state", bytes.size());
  if (header.version != kVersion)
    throw Error(ErrorCode::file, "the saved state has format version {}, but this Pliant reads {}", header.version,
                kVersion);
  bytes.remove_prefix(sizeof(Header));
  expect(XXH3_64bits(bytes.data(), bytes.size()) == header.checksum, "its checksum does not match");
  expect(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "it is too long");
  return bytes;
}

void check_signature(const stored::State& state, const Stream& stream) {
  const std::vector<std::string> lines = signature_of(stream);
  for (size_t i = 0; i < std::max<size_t>(lines.size(), state.signature()->size()); ++i) {
    const std::string saved = i < state.signature()->size() ? state.signature()->Get(i)->str() : "nothing more";
    const std::string own = i < lines.size() ? lines[i] : "nothing more";
    if (saved != own)
      throw Error(ErrorCode::input, "the state was saved from another model: that had {}, where this has {}", saved,
                  own);
  }
}

}  // namespace

std::string save_state(const Stream& stream) {
  FlatBufferBuilder builder;
  const auto signature = builder.CreateVectorOfStrings(signature_of(stream));
  std::vector<Offset<stored::Part>> parts;
  for (const Datum& part : stream.state()) parts.push_back(encode_part(builder, part));
  builder.Finish(stored::CreateState(builder, signature, builder.CreateVector(parts)));

  const Header header{kMagic, kVersion, XXH3_64bits(builder.GetBufferPointer(), builder.GetSize())};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof(Header));
  bytes.append(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  return bytes;
}

void restore_state(Stream& stream, std::string_view bytes) {
  const std::string_view body = checked_body(bytes);
  const std::vector<uint8_t> aligned(body.begin(), body.end());
  flatbuffers::Verifier::Options options;
  options.max_tables = aligned.size();
  flatbuffers::Verifier verifier(aligned.data(), aligned.size(), options);
  expect(stored::VerifyStateBuffer(verifier), "it is malformed");

  const stored::State& state = *stored::GetState(aligned.data());
  check_signature(state, stream);
  std::vector<Datum> parts;
  for (const stored::Part* part : *state.parts()) parts.push_back(decode_part(*part));
  stream.set_state(std::move(parts));
}

}  // namespace pliant
