#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pliant::torch_import {

struct Token {
  enum class Kind : uint8_t { name, number, text, symbol, newline, indent, dedent, end };

  Kind kind = Kind::end;
  std::string text;  // A string's has its escapes undone.
  size_t offset = 0;
};

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  Token next();
  [[noreturn]] void fail(size_t offset, std::string_view expected, std::string_view found) const;

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0'; }
  void skip_blanks(bool crosses_lines);
  void begin_line();
  Token taken(Token::Kind kind, size_t begin) const;
  Token number();
  Token quoted();
  char escaped();
  Token symbol();

  std::string_view source_;
  size_t at_ = 0;
  int open_brackets_ = 0;
  bool is_in_line_ = false;
  std::vector<size_t> indents_{0};
  std::vector<Token::Kind> pending_;
};

}  // namespace pliant::torch_import
