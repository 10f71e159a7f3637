#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "vm/core/error.h"

namespace pliant::text {

struct Token {
  // `value` is "%x", `nameless` is "$3", and a `string` keeps its quotes.
  enum class Kind : uint8_t { name, number, string, value, nameless, punctuation, end };

  Kind kind = Kind::end;
  bool starts_line = false;
  std::string_view text;
};

// The tokens of a text, and a position in them. Errors carry no place: whoever catches one asks for `blamed`.
class Tokens {
 public:
  void read(std::string_view text);

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(position_ + ahead, tokens_.size() - 1)]; }
  const Token& next();
  bool at(std::string_view text) const { return peek().text == text; }
  bool at(Token::Kind kind) const { return peek().kind == kind; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string string();  // Without its quotes and escapes.

  // Items with commas between, up to and including `close`.
  template <typename Item>
  void list(std::string_view close, const Item& item) {
    if (accept(close)) return;
    do item();
    while (accept(","));
    if (!accept(close)) unexpected(fmt::format("',' or '{}'", close));
  }

  size_t position() const { return position_; }
  void seek(size_t position) { position_ = position; }

  [[noreturn]] void unexpected(std::string_view expected);
  template <typename... Args>
  [[noreturn]] void fail(const Token& token, fmt::format_string<Args...> message, Args&&... args) {
    blamed_ = token;
    throw Error(ErrorCode::model, message, std::forward<Args>(args)...);
  }
  const Token& blamed() const { return blamed_; }  // The last one taken, unless `fail` named another.
  std::string place_of(const Token& token) const;  // "line:column".

 private:
  Token scan(std::string_view rest);

  std::string_view text_;
  std::vector<Token> tokens_;
  size_t position_ = 0;
  Token blamed_;
};

}  // namespace pliant::text
