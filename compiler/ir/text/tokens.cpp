#include "compiler/ir/text/tokens.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/text/spelling.h"

namespace pliant::text {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kLongPunctuation[] = {"...", "->", "==", "!=", "<=", "//"};
constexpr std::string_view kPunctuation = "()[]{}<>,:=+-*/&|?@";
constexpr size_t kLongestExcerpt = 40;

size_t name_length(std::string_view text) { return std::ranges::find_if_not(text, is_name_character) - text.begin(); }

size_t number_length(std::string_view text) {
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length], before = text[length - 1];
    const bool signs_exponent = (c == '+' || c == '-') && (before == 'e' || before == 'E') && !text.starts_with("0x");
    if (!is_name_character(c) && c != '.' && !signs_exponent) break;
  }
  return length;
}

}  // namespace

void Tokens::read(std::string_view text) {
  text_ = text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  bool starts_line = true;
  for (std::string_view rest = text_; !rest.empty();) {
    size_t length = 1;
    if (rest[0] == '#') {
      length = std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (rest[0] == '\n' || rest[0] == '\r') {
      starts_line = true;
    } else if (rest[0] != ' ' && rest[0] != '\t') {
      Token& token = tokens_.emplace_back(scan(rest));
      token.starts_line = std::exchange(starts_line, false);
      length = token.text.size();
    }
    rest.remove_prefix(length);
  }
  tokens_.push_back({.starts_line = true, .text = text_.substr(text_.size())});
  blamed_ = tokens_[0];
}

Token Tokens::scan(std::string_view rest) {
  const auto take = [&](Kind kind, size_t length) { return Token{.kind = kind, .text = rest.substr(0, length)}; };
  const char first = rest[0];
  if (first >= '0' && first <= '9') return take(Kind::number, number_length(rest));
  if (is_name_character(first)) return take(Kind::name, name_length(rest));
  if (first == '%' || first == '$') {
    const Token token = take(first == '%' ? Kind::value : Kind::nameless, 1 + name_length(rest.substr(1)));
    if (token.text.size() == 1) fail(token, "expected a name after '{}'", first);
    return token;
  }
  if (first == '"') {
    for (size_t i = 1; i < rest.size() && rest[i] != '\n'; i += rest[i] == '\\' ? 2 : 1)
      if (rest[i] == '"') return take(Kind::string, i + 1);
    fail(take(Kind::string, 1), "this string does not end on its line");
  }
  for (const std::string_view mark : kLongPunctuation)
    if (rest.starts_with(mark)) return take(Kind::punctuation, mark.size());
  const Token token = take(Kind::punctuation, 1);
  if (kPunctuation.find(first) == std::string_view::npos) fail(token, "unexpected character {:?}", token.text);
  return token;
}

const Token& Tokens::next() {
  const Token& token = peek();
  position_ += token.kind != Kind::end;
  blamed_ = token;
  return token;
}

bool Tokens::accept(std::string_view text) {
  if (!at(text)) return false;
  next();
  return true;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) unexpected(fmt::format("'{}'", text));
}

std::string Tokens::string() {
  if (!at(Kind::string)) unexpected("a string");
  const Token& token = next();
  const std::string_view inside = token.text.substr(1, token.text.size() - 2);
  std::string text;
  for (size_t i = 0; i < inside.size(); ++i) {
    if (inside[i] != '\\') {
      text += inside[i];
      continue;
    }
    const char escape = inside[++i];
    std::optional<int64_t> byte;
    if (escape == '"' || escape == '\\') byte = escape;
    if (escape == 'n') byte = '\n';
    if (escape == 'x' && i + 2 < inside.size()) {
      byte = element_bits(DType::u8, false, fmt::format("0{}", inside.substr(i, 3)));
      i += 2;
    }
    if (!byte) fail(token, R"(a string's escapes are \", \\, \n and \x with two digits)");
    text += static_cast<char>(*byte);
  }
  return text;
}

void Tokens::unexpected(std::string_view expected) {
  if (at(Kind::end)) fail(peek(), "expected {}, found the end of the text", expected);
  fail(peek(), "expected {}, found '{}'", expected, peek().text.substr(0, kLongestExcerpt));
}

std::string Tokens::place_of(const Token& token) const {
  const std::string_view before = text_.substr(0, token.text.data() - text_.data());
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char byte) { return (static_cast<uint8_t>(byte) & 0xC0U) != 0x80U; };
  return fmt::format("{}:{}", std::ranges::count(before, '\n') + 1, std::ranges::count_if(line, starts_character) + 1);
}

}  // namespace pliant::text
