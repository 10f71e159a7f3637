#include "serialize/executable_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>

#include "serialize/program_codec.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr std::string_view kMagic = "\x89PLIANT\n";
constexpr uint64_t kPageSize = 4096;

struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t flatbuffer_size;  // It follows the header.
  uint64_t code_size;
  uint64_t weights_size;
  uint64_t program_checksum;  // From the end of the header to the start of the weights.
  uint64_t weights_checksum;
  uint64_t header_checksum;  // Of the fields above.

  uint64_t code_offset() const { return round_up(sizeof(Header) + flatbuffer_size, kPageSize); }
  uint64_t weights_offset() const { return round_up(code_offset() + code_size, kPageSize); }
  uint64_t file_size() const { return weights_offset() + weights_size; }
  uint64_t own_checksum() const { return XXH3_64bits(this, offsetof(Header, header_checksum)); }
};
static_assert(sizeof(Header) == 64 && std::endian::native == std::endian::little);

Header sized_header(const EncodedProgram& encoded) {
  return {.version = kFormatVersion,
          .flatbuffer_size = encoded.flatbuffer.size(),
          .code_size = encoded.code.size,
          .weights_size = encoded.weights.size};
}

using Sink = std::function<void(std::string_view)>;

// Lays out a file, and gives its bytes piece by piece without ever joining them.
class Writer {
 public:
  explicit Writer(const Program& program) : encoded_(encode_program(program)), header_(sized_header(encoded_)) {
    std::ranges::copy(kMagic, header_.magic.begin());
    header_.program_checksum = checksum_of(&Writer::write_program);
    header_.weights_checksum = checksum_of(&Writer::write_weights);
    header_.header_checksum = header_.own_checksum();
  }

  uint64_t size() const { return header_.file_size(); }

  void write(const Sink& sink) const {
    sink({reinterpret_cast<const char*>(&header_), sizeof(Header)});
    write_program(sink);
    write_weights(sink);
  }

 private:
  static void write_padding(uint64_t size, const Sink& sink) {
    static constexpr char kZeros[kPageSize] = {};
    sink({kZeros, size});
  }

  static void write_section(const Section& section, const Sink& sink) {
    uint64_t end = 0;
    for (const Section::Piece& piece : section.pieces) {
      write_padding(piece.offset - end, sink);
      sink(piece.bytes);
      end = piece.offset + piece.bytes.size();
    }
  }

  void write_program(const Sink& sink) const {
    sink(encoded_.flatbuffer);
    write_padding(header_.code_offset() - sizeof(Header) - header_.flatbuffer_size, sink);
    write_section(encoded_.code, sink);
    write_padding(header_.weights_offset() - header_.code_offset() - header_.code_size, sink);
  }

  void write_weights(const Sink& sink) const { write_section(encoded_.weights, sink); }

  uint64_t checksum_of(void (Writer::*write_part)(const Sink&) const) const {
    XXH3_state_t state{};
    XXH3_64bits_reset(&state);
    (this->*write_part)([&](std::string_view bytes) { XXH3_64bits_update(&state, bytes.data(), bytes.size()); });
    return XXH3_64bits_digest(&state);
  }

  EncodedProgram encoded_;
  Header header_;
};

// Also for a file that is cut short inside the magic number.
bool has_magic(std::string_view bytes) { return kMagic.starts_with(bytes.substr(0, kMagic.size())); }

// `bytes` are the start of a file of `size` bytes.
Header read_header(std::string_view bytes, uint64_t size) {
  refuse_placeholder(bytes);
  if (!has_magic(bytes))
    throw Error(ErrorCode::file, "this is not a Pliant executable; `pliant compile` makes one from a source model");
  if (bytes.size() < sizeof(Header)) throw Error(ErrorCode::file, "the file is cut short, inside its header");

  Header header;
  std::memcpy(&header, bytes.data(), sizeof(Header));
  // Every version has this checksum, so a newer file is told from one whose version number is damaged.
  const bool is_intact = header.header_checksum == header.own_checksum();
  if (is_intact && header.version > kFormatVersion)
    throw Error(ErrorCode::file, "the file has format version {}, so it needs a newer Pliant: this one reads up to {}",
                header.version, kFormatVersion);
  constexpr uint64_t kMaxSectionSize = uint64_t{1} << 60;  // Keeps the sums of sizes from overflowing.
  if (!is_intact || header.version == 0 ||
      std::max({header.flatbuffer_size, header.code_size, header.weights_size}) > kMaxSectionSize)
    throw Error(ErrorCode::file, "the file is damaged: its header is not valid");
  if (size != header.file_size())
    throw Error(ErrorCode::file, "the file is {}: it has {} bytes, and should have {}",
                size < header.file_size() ? "cut short" : "damaged", size, header.file_size());
  return header;
}

void check_sum(std::string_view bytes, uint64_t expected, std::string_view part) {
  if (XXH3_64bits(bytes.data(), bytes.size()) != expected)
    throw Error(ErrorCode::file, "the file is damaged: the checksum of its {} does not match", part);
}

Program read_program(const SharedBytes& file, const LoadOptions& options) {
  const std::string_view bytes = file.view;
  const Header header = read_header(bytes, bytes.size());
  const std::string_view weights = bytes.substr(header.weights_offset());
  check_sum(bytes.substr(sizeof(Header), header.weights_offset() - sizeof(Header)), header.program_checksum, "program");
  if (options.check_weights) check_sum(weights, header.weights_checksum, "weights");
  Program program = decode_program(bytes.substr(sizeof(Header), header.flatbuffer_size),
                                   bytes.substr(header.code_offset(), header.code_size), {weights, file.owner});
  // Packed weights depend on the compiler's options, so they tell two models apart only where all else is the same.
  for (Function& function : program.functions)
    if (!function.weights_mark)
      function.weights_mark = {.basis = header.program_checksum, .digest = header.weights_checksum};
  return program;
}

}  // namespace

bool is_executable(std::string_view start) { return !start.empty() && has_magic(start); }

void save_program(const Program& program, const std::filesystem::path& path, const WriteOptions& options) {
  AtomicFile file(path, options);
  Writer(program).write([&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

std::string program_to_bytes(const Program& program) {
  const Writer writer(program);
  std::string result;
  result.reserve(writer.size());
  writer.write([&](std::string_view bytes) { result += bytes; });
  return result;
}

uint64_t saved_size(const Program& program) { return sized_header(encode_program(program)).file_size(); }

Program load_program(const Blob& file, const LoadOptions& options) {
  read_header(file.start(), file.size());  // The wrong file is not worth copying.
  return read_program(file.keep(), options);
}

Program program_from_bytes(std::string_view bytes, const LoadOptions& options) {
  return read_program(copy_bytes(bytes), options);
}

}  // namespace pliant
