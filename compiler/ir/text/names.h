#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/ir.h"

namespace pliant::text {

// Names the values and symbols of one function in order of appearance, and writes its Dims. Terms are ordered by how
// they are spelled, so the text does not depend on the order in which the module was built.
class Names {
 public:
  const std::string& of(Value value);
  void prefer(Value value, const std::string& name);  // Has no effect if the name is taken or needs quotes.
  std::string of(const Dim& dim);
  std::string fresh() { return "$" + std::to_string(next_number_++); }

  // The `let` lines for the long formulas written since the last call. They go before the line that uses them.
  std::vector<std::string> take_lets();

  // Names of symbols and formulas end with their region.
  size_t open_scope() const { return scoped_.size(); }
  void close_scope(size_t start);

 private:
  using Speller = const std::string& (Names::*)(const Atom&);

  const std::string& name(const Atom& atom);
  const std::string& key(const Atom& atom);
  std::string spell(const Dim& dim, Speller speller);
  std::string spell(const Atom& atom, Speller speller);
  std::vector<Term> sorted_terms(const Dim& dim);
  Dims sorted_operands(const Atom& atom);

  std::unordered_map<Value, std::string> values_;
  std::unordered_map<const Atom*, std::string> names_, keys_;
  std::unordered_set<std::string> taken_;
  std::vector<const Atom*> scoped_;
  std::unordered_set<const Atom*> new_symbols_;  // Those that the current line defines.
  std::vector<std::string> lets_;
  int64_t next_number_ = 0, next_value_ = 0;
};

}  // namespace pliant::text
