#pragma once

#include <map>
#include <unordered_map>

#include "compiler/ir/ir.h"
#include "compiler/ir/text/tokens.h"

namespace pliant::text {

// Parses expressions, of which Dims are a special case, and knows what the names in scope stand for.
class ExprParser {
 public:
  ExprParser(Tokens& tokens, Module& module);

  size_t open_scope() const { return scoped_.size(); }
  void close_scope(size_t start);

  // A symbol is written as a name, a string or "$3".
  bool at_symbol() const;
  bool at_new_symbol();
  // Takes a symbol and its range, if one follows. With a `limit` it is a loop's counter.
  Dim define_symbol(Range usual, const std::optional<Dim>& limit = {});
  void define_value(const Token& name, Value value);
  void define_let();  // "name = expression".

  Value value();
  Dim dim();
  int64_t element(DType type);  // Its bits.
  DType dtype();
  SourceId source();
  // The body of a map or a view, or of an update, over `extents`.
  Exprs body(const Dims& extents, DType type, bool is_update);

 private:
  struct Parsed {
    Expr expr;
    int depth = 1;
    // Of a bare number, which takes the type of what it meets.
    std::string_view digits;
    bool is_negative = false;
  };
  using Operands = std::vector<Parsed>;

  std::string key_of_symbol();
  void bind(const Token& token, std::string key, Parsed meaning);
  void lets();

  Parsed expression(int level = 0);
  Parsed prefixed();
  Parsed primary();
  Parsed number(bool is_negative);
  Parsed load();
  Parsed call();
  Parsed reduction(Operation operation);
  Parsed special_call(const Token& name, Operation operation);
  Operands operands(const Token& name, size_t count);

  Parsed infix(Operation operation, Operands x);
  Parsed size_function(const Token& name, const Operands& x);
  Parsed arithmetic(Operation operation, Operands x);
  Parsed make(ExprNode node, const Operands& x);
  Parsed deeper(const Expr& expr, const Operands& x);
  Parsed as_type(Parsed x, DType type);
  Dim to_size(const Token& start, const Expr& expr);

  Tokens& tokens_;
  Module& module_;
  std::unordered_map<std::string, Value> values_;
  std::unordered_map<std::string, Parsed> names_;
  std::vector<std::string> scoped_;
  std::map<int64_t, Dim> indices_;
  std::unordered_map<std::string, SourceId> sources_;
  int nesting_ = 0;
};

}  // namespace pliant::text
