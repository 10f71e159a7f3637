#pragma once

#include <set>
#include <unordered_map>

#include "compiler/explain/explain.h"
#include "compiler/ir/ir.h"

namespace pliant {

// Names the symbols of a module for people, and knows where each comes from.
class Symbols {
 public:
  explicit Symbols(Module& module);

  bool is_input(const Atom* symbol) const { return inputs_.contains(symbol); }
  bool has_only_inputs(const Dim& dim) const;

  // A symbol without a name gets one when it is first written: "x:0" for axis 0 of the input x, else "?1", "?2", ...
  std::string text(const Dim& dim);
  std::string size_text(const Dim& size) { return text(without_clamps(size)); }
  std::string text(const Type& type);

  // The input sizes that decide some symbols, and those of the symbols that they do not decide.
  struct Dependence {
    std::set<const Atom*> inputs;
    std::vector<const Atom*> open;
  };
  Dependence dependence_of(const Dims& sizes);

  // Every symbol written so far that is not an input's size, and those that their descriptions mention.
  std::vector<Explanation::Unknown> unknowns();

 private:
  const std::string& name_of(const Atom* symbol);
  Dim without_clamps(const Dim& size);
  void find_bounds(const Node& node);
  void add_bound(const Dim& size, const Dim& bound, const Node& where);
  const std::optional<std::set<const Atom*>>& deciding_inputs(const Atom* symbol);
  std::string input_read_by(const Node& read) const;
  Explanation::Unknown describe(const Atom* symbol);
  void describe_carried(const Node& loop, size_t position, size_t axis, Explanation::Unknown& unknown);

  Module& module_;
  std::unordered_map<const Atom*, std::string> inputs_, names_;
  std::vector<const Atom*> written_;
  std::unordered_map<const Atom*, Dim> counts_;  // For a symbol that is a size once clamped: one that needs no clamp.
  std::unordered_map<const Atom*, const Atom*> counted_;  // The reverse.
  std::unordered_map<const Atom*, Dim> bounds_;
  std::unordered_map<const Atom*, std::optional<std::set<const Atom*>>> deciders_;
};

// The conditions that `condition` is the conjunction of.
Dims conjuncts_of(const Dim& condition);
bool is_condition(const Dim& dim);

}  // namespace pliant
