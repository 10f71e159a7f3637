#include "serialize/npy_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>

#include "serialize/files.h"
#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads the Python dictionary in a header.
class DictionaryReader {
 public:
  explicit DictionaryReader(std::string_view text) : rest_(text) {}

  NpyHeader read() {
    NpyHeader header;
    std::set<std::string_view> keys;
    read_list("{", "}", [&] {
      const std::string_view key = read_string();
      keys.insert(key);
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw Error(ErrorCode::file, "arrays of records cannot be read");
        header.descr = read_string();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape.clear();
        read_list("(", ")", [&] { header.shape.push_back(read_size()); });
      } else {
        throw malformed("no other keys than descr, fortran_order and shape");
      }
    });
    if (keys.size() != 3) throw malformed("the keys descr, fortran_order and shape");
    return header;
  }

 private:
  static Error malformed(std::string_view expected) {
    return {ErrorCode::file, "the .npy header is malformed: expected {}", expected};
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw malformed(token);
  }

  template <typename ReadItem>
  void read_list(std::string_view open, std::string_view close, ReadItem read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view read_string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) throw malformed("the end of a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  int64_t read_size() {
    skip_space();
    int64_t size = 0;
    const auto [end, status] = std::from_chars(rest_.begin(), rest_.end(), size);
    if (status != std::errc() || size < 0) throw malformed("a size");
    rest_.remove_prefix(end - rest_.begin());
    accept("L");  // As Python 2 wrote its long integers.
    return size;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) throw Error(ErrorCode::file, "the file is cut short, inside its header");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

}  // namespace

NpyHeader take_npy_header(std::string_view& bytes) {
  refuse_placeholder(bytes);
  if (bytes.starts_with("PK")) throw Error(ErrorCode::file, "this is not a .npy file, but an archive such as .npz");
  if (!kNpyMagic.starts_with(bytes.substr(0, kNpyMagic.size())))
    throw Error(ErrorCode::file, "this is not a .npy file");
  take(bytes, kNpyMagic.size());
  const std::string_view version = take(bytes, 2);
  const int major = static_cast<uint8_t>(version[0]), minor = static_cast<uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0)
    throw Error(ErrorCode::file, "this is .npy version {}.{}; only 1.0, 2.0 and 3.0 can be read", major, minor);
  const std::string_view length_field = take(bytes, major == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  return DictionaryReader(take(bytes, length)).read();
}

std::string npy_header_bytes(const NpyHeader& header) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}", header.descr,
                                 header.fortran_order ? "True" : "False", fmt::join(header.shape, ", "),
                                 header.shape.size() == 1 ? "," : "");
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  const size_t unpadded = kNpyMagic.size() + 4 + text.size() + 1;
  text.append((64 - unpadded % 64) % 64, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(text.size() % 256), static_cast<char>(text.size() / 256)};
  return std::string(kNpyMagic).append(version_and_length, sizeof(version_and_length)).append(text);
}

}  // namespace pliant
