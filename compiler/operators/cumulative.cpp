#include "compiler/operators/cumulative.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/pad.h"

namespace pliant {

Value cumulative(Builder& b, Value x, const Dim& axis, const Accumulation& how) {
  // Each result is rounded once, as in PyTorch, so the error does not grow along the axis.
  if (is_float(x.dtype()) && x.dtype() != DType::f64)
    return b.stored_as(cast(b, cumulative(b, cast(b, x, DType::f64), axis, how), DType::f32), x.dtype());
  // As [outer, length, inner], an axis that is chosen at run time is only a matter of sizes.
  const Dim chosen = checked_axes(b, {axis}, x.rank())[0];
  Dim outer = 1, length = 1, inner = 1;
  for (int64_t other = 0; other < x.rank(); ++other) {
    outer = outer * select(less(other, chosen), x.dim(other), 1);
    length = select(equal(other, chosen), x.dim(other), length);
    inner = inner * select(less(chosen, other), x.dim(other), 1);
  }
  Value terms = b.reshape(x, {outer, length, inner});
  const int64_t direction = how.is_reversed ? -1 : 1;
  if (how.is_exclusive)
    terms = pad_with_value(b, terms, {0, direction, 0}, {0, -direction, 0}, how.operation == Operation::mul ? 1 : 0);
  const Value totals = b.update(terms, {outer, max(length - 1, 0), inner}, [&](const Dims& i, Value current) {
    const Dim position = how.is_reversed ? length - 2 - i[1] : i[1] + 1;
    const Expr total =
        apply(how.operation, {current[{i[0], position - direction, i[2]}], current[{i[0], position, i[2]}]});
    return Builder::Assignment{{i[0], position, i[2]}, cast(total, x.dtype())};
  });
  return b.reshape(totals, x.shape());
}

}  // namespace pliant
