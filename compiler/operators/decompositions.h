#pragma once

#include "compiler/operators/patterns.h"

// Orthogonal decompositions of the matrices in the last two axes. They take f32 or f64, and give f64.
namespace pliant {

// Whether an orthogonal factor is square, or has only the vectors that the product needs.
enum class Basis : uint8_t { reduced, complete };

struct QrFactors {
  Value q;
  Value r;
};
QrFactors qr_factor(Builder& b, Value x, Basis basis);

// x = left * diag(values) * right, with the largest value first. Fails the run unless `x` is finite.
struct SingularFactors {
  Value left;
  Value values;
  Value right;
};
SingularFactors singular_factors(Builder& b, Value x, Basis basis);
Value singular_values(Builder& b, Value x);

// Of a symmetric matrix, with the lowest value first. The vectors are columns.
struct Eigenpairs {
  Value values;
  Value vectors;
};
Eigenpairs symmetric_eigenpairs(Builder& b, Value x, Triangle stored);

}  // namespace pliant
