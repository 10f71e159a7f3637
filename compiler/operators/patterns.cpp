#include "compiler/operators/patterns.h"

#include <bit>
#include <cmath>

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"

namespace pliant {
namespace {

constexpr double kLargestExactFloat = 1 << 24;

// A float that is known to be a whole number, such as a size that was cast.
std::optional<Dim> whole_number(const Expr& x) {
  if (x->operation == Operation::cast) return as_dim(x->operands[0]);
  if (x->operation != Operation::constant) return std::nullopt;
  const double value =
      x.type() == DType::f64 ? std::bit_cast<double>(x->bits) : std::bit_cast<float>(static_cast<uint32_t>(x->bits));
  if (std::abs(value) > kLargestExactFloat || std::floor(value) != value) return std::nullopt;
  return static_cast<int64_t>(value);
}

Dim count_steps(Builder& b, const Dim& start, const Dim& limit, const Dim& step) {
  b.require(not_equal(step, 0), "expected a step other than 0");
  const Dim distance = limit - start;
  if (distance.range().low == saturating::kMin || !is_modest(distance))
    b.require(both(less(saturating::kMin / 2, distance), less(distance, saturating::kMax / 2)),
              "expected a range that spans less than 2^62, found one from {} to {}", {start, limit});
  return max(ceil_div(distance, step), 0);
}

Dim count_steps(Builder& b, const Expr& start, const Expr& limit, const Expr& step) {
  if (!is_float(start.type())) return count_steps(b, computed(b, start), computed(b, limit), computed(b, step));
  const auto from = whole_number(start), to = whole_number(limit), by = whole_number(step);
  if (from && to && by) return count_steps(b, *from, *to, *by);
  const Expr steps = ceil(cast(limit - start, DType::f64) / cast(step, DType::f64));
  b.require(computed(b, not_equal(step, 0) & (steps <= kMaxElements)),
            "expected a range of at most 2^48 elements, with a step other than 0 and no NaN");
  return clamp(computed(b, cast(steps, DType::i64)), 0, kMaxElements);
}

// How far to the right of the diagonal with this offset an element is.
Expr past_diagonal(const Dims& index, const Dim& offset) {
  return index.back() - index[index.size() - 2] - clamp(offset, -kMaxElements, kMaxElements);
}

}  // namespace

Value arithmetic_range(Builder& b, const Expr& start, const Expr& limit, const Expr& step) {
  const DType dtype = start.type();
  if (limit.type() != dtype || step.type() != dtype || !(is_float(dtype) || is_integer(dtype)))
    throw Error(ErrorCode::model, "expected numbers of one type, found {}, {} and {}", dtype, limit.type(),
                step.type());
  return b.map({count_steps(b, start, limit, step)}, [&](const Dims& i) { return start + cast(i[0], dtype) * step; });
}

Value eye(Builder& b, const Dim& rows, const Dim& columns, const Dim& offset, DType dtype) {
  return b.map({rows, columns}, [&](const Dims& index) {
    return select(equal(past_diagonal(index, offset), 0), constant(dtype, 1), constant(dtype, 0));
  });
}

Value triangle(Builder& b, Value x, Triangle kept, const Dim& offset) {
  if (x.rank() < 2) throw Error(ErrorCode::model, "expected at least two axes, found {}", x.type());
  return b.map(x.shape(), [&](const Dims& index) {
    const Expr distance = past_diagonal(index, offset);
    return select(kept == Triangle::upper ? distance >= 0 : distance <= 0, x[index], constant_bits(x.dtype(), 0));
  });
}

Value one_hot(Builder& b, Value indices, const Dim& depth, int64_t axis, const Expr& off, const Expr& on) {
  axis = normalize_axis(axis, indices.rank() + 1);
  require_sizes(b, {depth}, "the depth");
  return b.map(inserted(indices.shape(), axis, depth), [&](const Dims& index) {
    return select(equal(cast(indices[removed(index, axis)], DType::i64), index[axis]), on, off);
  });
}

}  // namespace pliant
