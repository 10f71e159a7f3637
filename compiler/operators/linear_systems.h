#pragma once

#include "compiler/operators/patterns.h"

// Square systems of f32 or f64. Matrices are the last two axes, and the axes before those broadcast.
namespace pliant {

// The shape of `x` without its last two axes. Throws a model error unless it holds matrices of floats.
Dims batch_of(Value x);
Dim square_size(Builder& b, Value x);  // Checks that they are square.
Value transposed(Builder& b, Value x);
Value diagonal_of(Builder& b, Value x);
Value identity_like(Builder& b, Value x);

struct LuFactors {
  Value factors;  // L below the diagonal, without its ones, and U.
  Value pivots;   // i32, as LAPACK's: in turn, row i was swapped with row pivots[i] - 1.
  Value order;    // The row of the matrix that each row of the factors comes from.
};
// With partial pivoting.
LuFactors lu_factor(Builder& b, Value x);
// i32: 0 for a matrix that has an inverse, and otherwise the place of the first zero on U's diagonal, counted from 1.
Value first_zero_pivot(Builder& b, const LuFactors& lu);
Value lu_solve(Builder& b, const LuFactors& lu, Value sides);

struct Determinant {
  Value value;
  Value sign;
  Value log_magnitude;
};
Determinant determinant_of(Builder& b, const LuFactors& lu);

struct CholeskyFactor {
  Value factor;
  Value failure;  // i32: 0, or the order of the first leading minor that is not positive definite.
};
// These read only the given triangle.
CholeskyFactor cholesky_factor(Builder& b, Value x, Triangle stored);
Value cholesky_solve(Builder& b, Value factor, Triangle stored, Value sides);

enum class Diagonal : uint8_t { stored, ones };
Value triangular_solve(Builder& b, Value x, Triangle stored, Diagonal diagonal, Value sides);

}  // namespace pliant
