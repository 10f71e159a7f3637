#pragma once

#include "compiler/ir/ir.h"

// Models compute sizes and positions in floats, as resizing does. As fractions they can be analysed, and they stay
// exact however long a signal gets.
namespace pliant::stateful {

struct Fraction {
  Dim top;
  int64_t bottom = 1;
};

// The value of an expression that loads nothing, if plain arithmetic and rounding give it. Each formula in it passes
// through `prepare` first.
std::optional<Fraction> as_fraction(const Expr& expr, const std::function<Dim(const Dim&)>& prepare);

// The formula that a symbol stands for, if it is read from a number that the model computes from other sizes.
std::optional<Dim> formula_behind(const Module& module, const Atom& symbol);

}  // namespace pliant::stateful
