#include "compiler/ir/text/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace pliant::text {
namespace {

constexpr std::string_view kReserved[] = {"axis", "check", "do",   "else",   "false", "from",  "in",   "inf",
                                          "let",  "nan",   "true", "return", "while", "yield", "func", "metadata"};

template <typename T, typename... Base>
std::optional<T> whole_number(std::string_view digits, Base... base) {
  T value{};
  const char* const last = std::to_address(digits.end());
  const auto [end, error] = std::from_chars(std::to_address(digits.begin()), last, value, base...);
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

template <typename Float, typename Bits>
std::string float_text(int64_t bits) {
  const auto value = std::bit_cast<Float>(static_cast<Bits>(bits));
  if (std::isnan(value) && static_cast<Bits>(bits) != std::bit_cast<Bits>(std::numeric_limits<Float>::quiet_NaN()))
    return fmt::format("{:#x}", static_cast<Bits>(bits));
  const std::string text = fmt::to_string(value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

template <typename Float, typename Bits>
std::optional<int64_t> float_bits(bool is_negative, std::string_view digits) {
  const std::optional<Float> value = whole_number<Float>(digits);
  if (!value) return std::nullopt;
  return static_cast<int64_t>(std::bit_cast<Bits>(is_negative ? -*value : *value));
}

uint64_t mask_of(DType type) { return ~uint64_t{0} >> (64 - info(type).bits); }

}  // namespace

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool is_identifier(std::string_view name) {
  return !name.empty() && name[0] > '9' && std::ranges::all_of(name, is_name_character);
}

std::optional<int64_t> index_number(std::string_view name) {
  return name.starts_with('i') ? whole_number<uint32_t>(name.substr(1)) : std::nullopt;
}

bool is_reserved(std::string_view name) {
  return index_number(name) || std::ranges::find(kReserved, name) != std::end(kReserved);
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (c == '\n') {
      quoted += "\\n";
    } else if (static_cast<uint8_t>(c) < ' ' || c == '\x7f') {
      quoted += fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

Range usual_range(const Node& node) {
  if (node.op == Op::rank) return {0, kMaxRank};
  if (node.op == Op::present) return {0, 1};
  if (node.op != Op::read || node.operands.empty() || !node.operands[0]) return kSizeRange;
  const DType type = node.operands[0].dtype();
  return size_of(type) == 8 || is_float(type) ? Range{} : Range{lowest(type)->bits, highest(type)->bits};
}

std::string element_text(const Module& module, DType type, int64_t bits) {
  if (type == DType::string) return quote(module.strings.text(bits));
  if (type == DType::boolean) return bits != 0 ? "true" : "false";
  if (type == DType::f32) return float_text<float, uint32_t>(bits);
  if (type == DType::f64) return float_text<double, uint64_t>(bits);
  const uint64_t low = bits & mask_of(type);
  if (is_float(type)) return fmt::format("{:#x}", low);
  const int unused = 64 - info(type).bits;
  return is_signed(type) ? fmt::to_string(static_cast<int64_t>(low << unused) >> unused) : fmt::to_string(low);
}

std::optional<int64_t> element_bits(DType type, bool is_negative, std::string_view digits) {
  if (type == DType::boolean)
    return !is_negative && (digits == "true" || digits == "false") ? std::optional<int64_t>(digits == "true")
                                                                   : std::nullopt;
  const bool is_bits = digits.starts_with("0x");
  if (!is_bits && type == DType::f32) return float_bits<float, uint32_t>(is_negative, digits);
  if (!is_bits && type == DType::f64) return float_bits<double, uint64_t>(is_negative, digits);
  if (is_bits ? is_negative : !is_integer(type)) return std::nullopt;

  const std::optional<uint64_t> magnitude = whole_number<uint64_t>(digits.substr(is_bits ? 2 : 0), is_bits ? 16 : 10);
  uint64_t limit = is_negative ? 0 : mask_of(type);
  if (is_signed(type) && !is_bits) limit = mask_of(type) / 2 + is_negative;
  if (!magnitude || *magnitude > limit) return std::nullopt;
  return static_cast<int64_t>((is_negative ? -*magnitude : *magnitude) & mask_of(type));
}

}  // namespace pliant::text
