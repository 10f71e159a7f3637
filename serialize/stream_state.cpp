#include "serialize/stream_state.h"

#include <stream_state_generated.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "serialize/digest.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

namespace stored = schema::stream;
using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

constexpr std::array<char, 8> kStateMagic = {'\x89', 'P', 'L', 'S', 'T', 'A', 'T', '\n'};
constexpr uint64_t kVersion = 1;
constexpr int64_t kMaxBytes = 2'000'000'000;  // A FlatBuffer cannot pass 2 GiB.

struct StateHeader {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t checksum;  // Of the FlatBuffer, which follows.
};

// What a state must fit. The names of sizes are left out: another export or compiler may spell them otherwise.
struct Signature {
  std::vector<Port> inputs;
  std::vector<std::pair<std::string, std::string>> pairs;

  std::vector<std::string> lines() const {
    std::vector<std::string> lines;
    lines.reserve(inputs.size() + pairs.size());
    for (const Port& input : inputs)
      lines.push_back(fmt::format("the input {:?} {}", input.name, describe_type(input)));
    for (const auto& [output, input] : pairs) lines.push_back(fmt::format("the state {:?}={:?}", output, input));
    return lines;
  }
};

Signature signature_of(const Stream& stream) {
  const Executable& model = *stream.executable();
  Signature signature;
  for (uint32_t i = 0; i < model.inputs().size(); ++i) {
    if (std::ranges::any_of(stream.pairs(),
                            [&](const StatePair& pair) { return pair.cache && pair.cache->buffer == i; }))
      continue;
    Port& input = signature.inputs.emplace_back(model.inputs()[i]);
    input.default_value.reset();
    if (input.shape)
      for (Extent& extent : *input.shape) extent.name.clear();
  }
  for (const StatePair& pair : stream.pairs())
    signature.pairs.emplace_back(model.outputs()[pair.output].name, model.inputs()[pair.input].name);
  return signature;
}

// Of the model and of what serves each import, so it does not matter when or in which order they were linked.
std::optional<stored::WeightsMark> weights_mark_of(const Stream& stream) {
  const Program& program = stream.executable()->program();
  const std::optional<WeightsMark>& model = program.functions[0].weights_mark;
  if (!model) return std::nullopt;
  std::set<std::tuple<std::string_view, uint64_t, uint64_t>> libraries;
  for (const Import& import : program.imports) {
    if (!import.function) continue;
    const std::optional<WeightsMark>& library = program.functions[*import.function].weights_mark;
    if (!library) return std::nullopt;
    libraries.emplace(import.name, library->basis, library->digest);
  }
  uint64_t basis = model->basis;
  Digest digest = Digest().add(model->digest);
  for (const auto& [name, library_basis, library_digest] : libraries) {
    if (library_basis != 0) basis = Digest().add(basis).add(name).add(library_basis).value();
    digest.add(name).add(library_digest);
  }
  return stored::WeightsMark(basis, digest.value());
}

Offset<stored::Input> encode(FlatBufferBuilder& builder, const Port& input) {
  const auto name = builder.CreateString(input.name);
  Offset<flatbuffers::Vector<int64_t>> shape;
  if (const auto& extents = input.shape)
    shape = builder.CreateVector<int64_t>(extents->size(), [&](size_t axis) { return (*extents)[axis].size; });
  return stored::CreateInput(builder, name, static_cast<uint8_t>(input.dtype), shape, input.is_sequence,
                             input.is_optional);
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

DType saved_dtype(int number) {
  if (const std::optional<DType> dtype = dtype_numbered(number)) return *dtype;
  throw Error(ErrorCode::file, "the saved state has the unknown element type number {}", number);
}

// The FlatBuffers verifier does not check that these are aligned.
std::vector<int64_t> decode(const flatbuffers::Vector<int64_t>& saved) {
  std::vector<int64_t> sizes(saved.size());
  if (!sizes.empty()) std::memcpy(sizes.data(), saved.Data(), sizes.size() * sizeof(int64_t));
  return sizes;
}

Signature decode_signature(const stored::State& state) {
  Signature signature;
  for (const stored::Input* saved : *state.inputs()) {
    Port input{.name = saved->name()->str(),
               .dtype = saved_dtype(saved->dtype()),
               .is_sequence = saved->is_sequence(),
               .is_optional = saved->is_optional()};
    if (saved->shape()) {
      std::vector<Extent>& shape = input.shape.emplace();
      for (const int64_t size : decode(*saved->shape())) shape.push_back({.size = size});
    }
    signature.inputs.push_back(std::move(input));
  }
  for (const stored::Pair* pair : *state.pairs())
    signature.pairs.emplace_back(pair->output()->str(), pair->input()->str());
  return signature;
}

Tensor decode(const stored::Tensor& saved) {
  const DType dtype = saved_dtype(saved.dtype());
  const std::vector<int64_t> shape = decode(*saved.shape());
  const int64_t count = count_elements(shape);
  const bool is_text = dtype == DType::string;
  expect(is_text ? saved.texts() && saved.texts()->size() == count
                 : saved.bytes() && saved.bytes()->size() == count * size_of(dtype),
         "a tensor does not fill its shape");
  if (!is_text) return Tensor::borrow(dtype, shape, saved.bytes()->data()).clone();
  Tensor tensor = Tensor::allocate(dtype, shape);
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

std::vector<Datum> decode_parts(const flatbuffers::Vector<Offset<stored::Part>>* saved) {
  std::vector<Datum> parts(saved ? saved->size() : 0);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = decode_part(*saved->Get(i));
  return parts;
}

std::string_view checked_body(std::string_view bytes) {
  StateHeader header{};
  if (bytes.size() >= sizeof(StateHeader)) std::memcpy(&header, bytes.data(), sizeof(StateHeader));
  if (header.magic != kStateMagic)
    throw Error(ErrorCode::file, "these {} bytes are not a stream's state", bytes.size());
  if (header.version != kVersion)
    throw Error(ErrorCode::file,
                "the saved state is damaged, or is from a newer Pliant: expected format version {}, found {}", kVersion,
                header.version);
  bytes.remove_prefix(sizeof(StateHeader));
  expect(XXH3_64bits(bytes.data(), bytes.size()) == header.checksum, "its checksum does not match");
  expect(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "it is too long");
  return bytes;
}

void check_signature(const stored::State& state, const Stream& stream) {
  const std::vector<std::string> saved_lines = decode_signature(state).lines(), lines = signature_of(stream).lines();
  for (size_t i = 0; i < std::max(lines.size(), saved_lines.size()); ++i) {
    const std::string saved = i < saved_lines.size() ? saved_lines[i] : "nothing more";
    const std::string own = i < lines.size() ? lines[i] : "nothing more";
    if (saved != own)
      throw Error(ErrorCode::input, "the state was saved from another model: that had {}, where this has {}", saved,
                  own);
  }
}

void check_weights(const stored::State& state, const Stream& stream) {
  const stored::WeightsMark* saved = state.weights_mark();
  const std::optional<stored::WeightsMark> own = weights_mark_of(stream);
  if (saved && own && saved->basis() == own->basis() && saved->digest() != own->digest())
    throw Error(ErrorCode::input,
                "the state was saved from a model with other weights: expected the mark {:016x}, found {:016x}",
                own->digest(), saved->digest());
}

}  // namespace

std::string save_state(const Stream& stream) {
  FlatBufferBuilder builder;
  const Signature signature = signature_of(stream);
  std::vector<Offset<stored::Input>> inputs;
  inputs.reserve(signature.inputs.size());
  for (const Port& input : signature.inputs) inputs.push_back(encode(builder, input));
  std::vector<Offset<stored::Pair>> pairs;
  pairs.reserve(signature.pairs.size());
  for (const auto& [output, input] : signature.pairs)
    pairs.push_back(stored::CreatePairDirect(builder, output.c_str(), input.c_str()));
  std::vector<Offset<stored::Part>> parts;
  for (const Datum& part : stream.state()) parts.push_back(encode_part(builder, part));
  std::vector<Offset<stored::Part>> kept;
  for (const Datum& part : stream.kept_for_flush()) kept.push_back(encode_part(builder, part));
  const std::optional<stored::WeightsMark> mark = weights_mark_of(stream);
  builder.Finish(stored::CreateStateDirect(builder, &inputs, &pairs, &parts, mark ? &*mark : nullptr,
                                           kept.empty() ? nullptr : &kept));

  const StateHeader header{kStateMagic, kVersion, XXH3_64bits(builder.GetBufferPointer(), builder.GetSize())};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof(StateHeader));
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
  check_weights(state, stream);
  stream.set_state(decode_parts(state.parts()), decode_parts(state.kept_for_flush()));
}

}  // namespace pliant
