#include "frontends/torch/python/lexer.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "vm/core/error.h"

namespace pliant::torch_import {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_name(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return byte >= 0x80 || std::isalnum(byte) || letter == '_';
}

}  // namespace

void Lexer::fail(size_t offset, std::string_view expected, std::string_view found) const {
  throw Error(ErrorCode::file, "line {}: expected {}, found {}",
              1 + std::ranges::count(source_.substr(0, offset), '\n'), expected, found);
}

void Lexer::skip_blanks(bool crosses_lines) {
  for (bool is_comment = false; at_ < source_.size(); ++at_) {
    is_comment = peek() != '\n' && (is_comment || peek() == '#');
    if (!is_comment && peek() != ' ' && peek() != '\r' && !(crosses_lines && peek() == '\n')) return;
  }
}

void Lexer::begin_line() {
  skip_blanks(true);
  is_in_line_ = at_ < source_.size();
  const size_t column = is_in_line_ ? at_ - (source_.rfind('\n', at_) + 1) : 0;
  if (column > indents_.back()) {
    indents_.push_back(column);
    pending_.push_back(Token::Kind::indent);
  }
  for (; column < indents_.back(); indents_.pop_back()) pending_.push_back(Token::Kind::dedent);
  if (column != indents_.back()) fail(at_, "the indentation of an enclosing block", "another");
}

Token Lexer::next() {
  if (!is_in_line_) begin_line();
  if (!pending_.empty()) {
    const Token::Kind kind = pending_.back();
    pending_.pop_back();
    return taken(kind, at_);
  }
  if (!is_in_line_) return taken(Token::Kind::end, at_);
  skip_blanks(open_brackets_ > 0);
  if (at_ == source_.size() || peek() == '\n') {
    is_in_line_ = false;
    return taken(Token::Kind::newline, at_);
  }
  if (is_digit(peek())) return number();
  if (peek() == '"' || peek() == '\'') return quoted();
  if (!is_in_name(peek())) return symbol();
  const size_t begin = at_;
  while (is_in_name(peek())) ++at_;
  return taken(Token::Kind::name, begin);
}

Token Lexer::taken(Token::Kind kind, size_t begin) const {
  return {kind, std::string(source_.substr(begin, at_ - begin)), begin};
}

Token Lexer::number() {
  const size_t begin = at_;
  while (is_in_name(peek()) || peek() == '.' || ((peek() == '-' || peek() == '+') && source_[at_ - 1] == 'e')) ++at_;
  return taken(Token::Kind::number, begin);
}

Token Lexer::quoted() {
  Token token{.kind = Token::Kind::text, .offset = at_};
  for (const char quote = source_[at_++]; peek() != quote;) {
    if (at_ >= source_.size() || peek() == '\n') fail(token.offset, "the end of a string", "the end of the line");
    const char letter = source_[at_++];
    token.text += letter == '\\' ? escaped() : letter;
  }
  ++at_;
  return token;
}

char Lexer::escaped() {
  constexpr std::string_view kLetters = "abfnrtv\\'\"", kMeanings = "\a\b\f\n\r\t\v\\'\"";
  if (const size_t which = kLetters.find(peek()); which != kLetters.npos) {
    ++at_;
    return kMeanings[which];
  }
  const std::string_view digits = source_.substr(at_, 3);
  uint8_t byte = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 8);
  if (error != std::errc()) fail(at_, "an escape such as \\n or \\177", fmt::format("{:?}", digits));
  at_ += end - digits.data();
  return static_cast<char>(byte);
}

Token Lexer::symbol() {
  constexpr std::string_view kPairs[] = {"->", "==", "!=", "<=", ">=", "//", "**"};
  const size_t begin = at_;
  at_ += std::ranges::count(kPairs, source_.substr(at_, 2)) + 1;
  const char first = source_[begin];
  if (first == '(' || first == '[' || first == '{') ++open_brackets_;
  if (first == ')' || first == ']' || first == '}') --open_brackets_;
  return taken(Token::Kind::symbol, begin);
}

}  // namespace pliant::torch_import
