#include "serialize/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "serialize/files.h"
#include "serialize/npy_header.h"
#include "vm/core/error.h"
#include "vm/core/transcode.h"

namespace pliant {
namespace {

constexpr char kRaw = 'V', kUnicode = 'U', kBytes = 'S';

// numpy's letter for a type that is not text.
char kind_of(DType dtype) {
  if (is_narrow(dtype) && dtype != DType::f16) return kRaw;
  if (dtype == DType::boolean) return 'b';
  return is_float(dtype) ? 'f' : is_signed(dtype) ? 'i' : 'u';
}

struct ElementFormat {
  DType dtype;
  char kind;
  bool big_endian;
  int64_t size;  // In bytes.

  int64_t word_size() const { return kind == kUnicode ? 4 : kind == kBytes ? 1 : size; }
};

// A header may spell a type in any way that numpy.dtype takes. This gives numpy's own spelling, such as "f4". C's long
// is left out, since its width is that of the machine which wrote the file.
std::string kind_and_width(std::string_view spelling) {
  constexpr std::string_view kLetters = "?bBhHiIqQefd", kMeanings = "b1i1u1i2u2i4u4i8u8f2f4f8";
  if (const size_t letter = kLetters.find(spelling); spelling.size() == 1 && letter != std::string_view::npos)
    return std::string(kMeanings.substr(2 * letter, 2));
  for (const DTypeInfo& type : kDTypes)
    if (type.numpy_name == spelling && type.dtype != DType::string && kind_of(type.dtype) != kRaw)
      return fmt::format("{}{}", kind_of(type.dtype), size_of(type.dtype));
  return std::string(spelling);
}

ElementFormat parse_descr(std::string_view descr, std::optional<DType> expected) {
  const bool big_endian = descr.starts_with('>');
  const std::string usual = kind_and_width(descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0));
  const std::string_view rest = usual;
  if (rest.starts_with('O'))
    throw Error(ErrorCode::file, "it holds pickled Python objects; save numbers, or text with dtype=str");

  uint32_t width = 0;
  if (rest.size() >= 2 && std::from_chars(rest.begin() + 1, rest.end(), width).ptr == rest.end() && width > 0) {
    // ml_dtypes gives float8_e5m2, and no other type, the letter of a float.
    if (rest == "f1") return {DType::f8e5m2, kRaw, big_endian, width};
    const char kind = rest[0];
    if (kind == kUnicode) return {DType::string, kind, big_endian, int64_t{width} * 4};
    if (kind == kBytes) return {DType::string, kind, big_endian, width};
    for (const DTypeInfo& type : kDTypes)
      if (type.dtype != DType::string && kind_of(type.dtype) == kind && size_of(type.dtype) == width &&
          (kind != kRaw || type.dtype == expected))
        return {type.dtype, kind, big_endian, width};
  }
  throw Error(ErrorCode::file, "elements of type {:?} cannot be read{}", descr,
              expected ? fmt::format(" as {}", *expected) : "");
}

// Copies the elements into row-major order, each little-endian.
void normalize(const char* from, char* to, const NpyHeader& header, const ElementFormat& format, int64_t count) {
  if (header.fortran_order) {
    const std::vector<int64_t>& shape = header.shape;
    for (int64_t stored = 0; stored < count; ++stored) {
      int64_t position = 0;
      for (int64_t rest = stored; const int64_t size : shape) {
        position = position * size + rest % size;
        rest /= size;
      }
      std::memcpy(to + position * format.size, from + stored * format.size, format.size);
    }
  } else {
    std::copy_n(from, count * format.size, to);
  }
  if (format.big_endian)
    for (char* word = to; word != to + count * format.size; word += format.word_size())
      std::reverse(word, word + format.word_size());
}

template <typename To, typename From>
std::basic_string<To> recoded(const std::basic_string<From>& text) {
  if (std::optional<std::basic_string<To>> result = transcode<To>(text)) return *std::move(result);
  throw Error(ErrorCode::file, "a string is not valid Unicode");
}

std::string decode_string(std::string_view padded, char kind) {
  std::string text(padded);
  if (kind == kUnicode) {
    std::u32string points(padded.size() / sizeof(char32_t), 0);
    std::memcpy(points.data(), padded.data(), padded.size());
    text = recoded<char>(points);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

std::string strings_to_npy(const Tensor& tensor, NpyHeader header) {
  std::vector<std::u32string> strings;
  size_t width = 1;
  for (const std::string& text : tensor.elements<std::string>())
    width = std::max(width, strings.emplace_back(recoded<char32_t>(text)).size());
  header.descr = fmt::format("<{}{}", kUnicode, width);
  std::string bytes = npy_header_bytes(header);
  for (std::u32string& points : strings) {
    points.resize(width);
    bytes.append(reinterpret_cast<const char*>(points.data()), width * sizeof(char32_t));
  }
  return bytes;
}

}  // namespace

Tensor tensor_from_npy(std::string_view bytes, std::optional<DType> expected) {
  const NpyHeader header = take_npy_header(bytes);
  const ElementFormat format = parse_descr(header.descr, expected);
  const int64_t count = count_elements(header.shape);
  if (std::ssize(bytes) / format.size < count)
    throw Error(ErrorCode::file, "the file is cut short: it holds {} of its {} elements",
                std::ssize(bytes) / format.size, count);

  Tensor tensor = Tensor::allocate(format.dtype, header.shape);
  if (format.dtype != DType::string) {
    normalize(bytes.begin(), static_cast<char*>(tensor.data()), header, format, count);
    return tensor;
  }
  std::string padded(count * format.size, 0);
  normalize(bytes.begin(), padded.data(), header, format, count);
  for (int64_t i = 0; i < count; ++i)
    tensor.elements<std::string>()[i] =
        decode_string(std::string_view(padded).substr(i * format.size, format.size), format.kind);
  return tensor;
}

Tensor read_npy(const std::filesystem::path& path, std::optional<DType> expected) {
  const SharedBytes file = read_file(path);
  try {
    return tensor_from_npy(file.view, expected);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

std::string tensor_to_npy(const Tensor& tensor) {
  NpyHeader header{.shape = {tensor.shape().begin(), tensor.shape().end()}};
  if (tensor.dtype() == DType::string) return strings_to_npy(tensor, std::move(header));
  const char kind = kind_of(tensor.dtype());
  const int64_t width = size_of(tensor.dtype());
  header.descr = fmt::format("{}{}{}", width == 1 || kind == kRaw ? '|' : '<', kind, width);
  return npy_header_bytes(header).append(std::string_view(static_cast<const char*>(tensor.data()), tensor.byte_size()));
}

}  // namespace pliant
