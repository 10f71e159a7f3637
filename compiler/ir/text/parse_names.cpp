// The words of expressions: values, symbols, types and elements.
#include "compiler/ir/text/parse_expr.h"
#include "compiler/ir/text/spelling.h"

namespace pliant::text {

using Kind = Token::Kind;

ExprParser::ExprParser(Tokens& tokens, Module& module)
    : tokens_(tokens), module_(module), sources_{{module.sources[0], 0}} {}

void ExprParser::close_scope(size_t start) {
  for (; scoped_.size() > start; scoped_.pop_back()) {
    values_.erase(scoped_.back());
    names_.erase(scoped_.back());
  }
}

bool ExprParser::at_symbol() const {
  return tokens_.at(Kind::string) || tokens_.at(Kind::nameless) ||
         (tokens_.at(Kind::name) && !is_reserved(tokens_.peek().text));
}

// A name's key starts with a quote, so that no name is taken for "$3" or "%3".
std::string ExprParser::key_of_symbol() {
  if (!at_symbol()) tokens_.unexpected("a name");
  if (tokens_.at(Kind::string)) return '"' + tokens_.string();
  const Token& token = tokens_.next();
  return (token.kind == Kind::name ? "\"" : "") + std::string(token.text);
}

bool ExprParser::at_new_symbol() {
  const std::string_view after = tokens_.peek(1).text;
  if (!at_symbol() || (after != "," && after != "]" && after != "in")) return false;
  const size_t start = tokens_.position();
  const bool is_new = !names_.contains(key_of_symbol());
  tokens_.seek(start);
  return is_new;
}

void ExprParser::bind(const Token& token, std::string key, Parsed meaning) {
  if (!names_.emplace(key, std::move(meaning)).second) tokens_.fail(token, "{} is already defined", token.text);
  scoped_.push_back(std::move(key));
}

Dim ExprParser::define_symbol(Range usual, const std::optional<Dim>& limit) {
  const Token& token = tokens_.peek();
  std::string key = key_of_symbol();
  Range range = usual;
  if (!limit && tokens_.accept("in")) {
    tokens_.expect("[");
    range.low = element(DType::i64);
    tokens_.expect(",");
    range.high = element(DType::i64);
    tokens_.expect("]");
    if (range.low > range.high) tokens_.fail(token, "the range of {} is empty", token.text);
  }
  std::string name = token.kind == Kind::nameless ? "" : key.substr(1);
  const Dim symbol =
      limit ? module_.dims.counter(*limit, std::move(name)) : module_.dims.symbol(range, std::move(name));
  bind(token, std::move(key), {.expr = symbol});
  return symbol;
}

void ExprParser::define_value(const Token& name, Value value) {
  if (!values_.emplace(name.text, value).second) tokens_.fail(name, "{} is already defined", name.text);
  scoped_.emplace_back(name.text);
}

void ExprParser::define_let() {
  const Token& token = tokens_.peek();
  std::string key = key_of_symbol();
  tokens_.expect("=");
  bind(token, std::move(key), expression());
}

Value ExprParser::value() {
  if (!tokens_.at(Kind::value)) tokens_.unexpected("a value");
  const Token& name = tokens_.next();
  const auto found = values_.find(std::string(name.text));
  if (found == values_.end()) tokens_.fail(name, "{} is not defined here", name.text);
  return found->second;
}

int64_t ExprParser::element(DType type) {
  if (type == DType::string) return module_.strings.intern(tokens_.string());
  const bool is_negative = tokens_.accept("-");
  const std::optional<int64_t> bits = element_bits(type, is_negative, tokens_.peek().text);
  if (!bits)
    tokens_.unexpected(fmt::format("{} of {}", is_narrow(type) && is_float(type) ? "the bits" : "a value", type));
  tokens_.next();
  return *bits;
}

DType ExprParser::dtype() {
  const std::optional<DType> type = dtype_named(tokens_.peek().text);
  if (!type) tokens_.unexpected("an element type");
  tokens_.next();
  return *type;
}

SourceId ExprParser::source() {
  const auto [entry, is_new] = sources_.try_emplace(tokens_.string());
  if (is_new) entry->second = module_.add_source(entry->first);
  return entry->second;
}

}  // namespace pliant::text
