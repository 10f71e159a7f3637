#pragma once

#include "compiler/builder/builder.h"

// Checks on the axes, sizes and positions that an operator is given, which may be known only at run time.
namespace pliant {

// Distinct axes, counted from 0.
Dims checked_axes(Builder& b, const Dims& axes, int64_t rank);
// One value for each of `rank` axes: values[i] on axes[i], which are checked already, and `otherwise` on the rest.
Dims spread_over_axes(const Dims& axes, const Dims& values, Dims otherwise);
// The first `count` axes.
Dims leading_axes(int64_t count);

// Requires each of `sizes` to be one that an axis can have.
void require_sizes(Builder& b, const Dims& sizes, std::string_view name);
// Throws a model error unless there are `count` of `items`.
void expect_count(const Dims& items, int64_t count, std::string_view name);
// The elements of `list`, which must be `count` integers, even if its length is known only at run time.
Dims counted_elements(Builder& b, Value list, int64_t count, std::string_view name);
// Requires every element of an integer tensor to be in [low, high].
void require_between(Builder& b, Value x, const Dim& low, const Dim& high, std::string_view name);
// Has a kernel compute an integer or a bool, unless it is known now, and reads it into a register.
inline Dim computed(Builder& b, const Expr& value) { return b.element(b.scalar(value)); }
// `position`, which may count from the end, in [0, size).
Dim checked_position(Builder& b, const Dim& position, const Dim& size);

}  // namespace pliant
