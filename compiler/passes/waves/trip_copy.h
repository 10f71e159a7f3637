#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

// Builds parts of a loop's body again elsewhere, for one trip, with just what they need and the checks before them.
// It copies what trips.cpp allows. A part of a branch's arm may be asked for only where that arm is known to run.
class TripCopy {
 public:
  TripCopy(Builder& b, const Region& body, const Dim& trip);

  void supply(Value original, Value copy) { values_[original] = copy; }
  Value operator()(Value value);
  Dim operator()(const Dim& dim);
  Dims operator()(const Dims& dims);
  Expr operator()(const Expr& expr);

  // What `build` gives, after the checks before `node`, if the trip comes to that node. Otherwise, `fallback`.
  Value if_reached(const Node& node, const std::function<Value(TripCopy&)>& build, Value fallback);

 private:
  std::optional<Dim> copy_leaf(const Atom& leaf);
  void copy_checks_before(const Node& node);
  void copy_checks_in(const Node& node);
  Value copy_result(Value result);

  Builder& b_;
  const Region& body_;
  std::unordered_map<Value, Value> values_;
  std::unordered_map<const Atom*, Dim> symbols_;
  std::unordered_set<const Node*> checks_;
};

}  // namespace pliant
