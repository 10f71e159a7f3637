#include "compiler/operators/quantize.h"

#include "compiler/operators/arithmetic.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/reduce.h"

namespace pliant {
namespace {

// A scale or a zero point as a tensor that broadcasts to `shape`. Null gives zero.
Value spread_parameter(Builder& b, Value parameter, const Dims& shape, int64_t axis, int64_t block_size) {
  if (!parameter) return fill(b, {}, 0);
  if (block_size < 0) throw Error(ErrorCode::model, "expected a block size of 0 or more, found {}", block_size);
  if (product(parameter.shape()) == 1) return b.reshape(parameter, {});

  const int64_t rank = std::ssize(shape);
  axis = normalize_axis(axis, rank);
  if (block_size == 0) {
    expect_rank(parameter, 1, "a scale or zero point without a block size");
    const Value along_axis = b.reshape(parameter, replaced(Dims(rank - axis, 1), 0, parameter.dim(0)));
    broadcast_to(b, along_axis, shape);  // For its check.
    return along_axis;
  }
  require_shape(b, parameter, replaced(shape, axis, floor_div(shape[axis] - 1, block_size) + 1),
                "a scale or zero point for blocks");
  return b.map(shape,
               [&](const Dims& index) { return parameter[replaced(index, axis, floor_div(index[axis], block_size))]; });
}

}  // namespace

Expr quantized(const Expr& scaled, const Expr& zero_point, DType type, bool saturate) {
  const Expr offset = cast(zero_point, scaled.type());
  if (is_float(type)) return convert(scaled + offset, type, saturate);
  if (!is_integer(type) || info(type).bits > 16) throw Error(ErrorCode::model, "cannot quantize to {}", type);
  if (info(type).bits >= 8) return cast(round(scaled) + offset, type);  // The cast saturates.
  const int64_t levels = int64_t{1} << info(type).bits, low = is_signed(type) ? -levels / 2 : 0;
  return cast(clamp(round(scaled) + offset, low, low + levels - 1), type);
}

Value quantize(Builder& b, Value x, const Quantization& how, DType type, DType precision, bool saturate) {
  if (!is_float(precision)) throw Error(ErrorCode::model, "expected a float type to divide in, found {}", precision);
  const Value scale = spread_parameter(b, how.scale, x.shape(), how.axis, how.block_size);
  const Value zero_point = spread_parameter(b, how.zero_point, x.shape(), how.axis, how.block_size);
  return over_first(b, {x, scale, zero_point}, [&](const Exprs& e) {
    return quantized(widened(cast(cast(e[0], precision) / cast(e[1], precision), precision)), e[2], type, saturate);
  });
}

Value dequantize(Builder& b, Value x, const Quantization& how, DType type) {
  const Value scale = spread_parameter(b, how.scale, x.shape(), how.axis, how.block_size);
  const Value zero_point = spread_parameter(b, how.zero_point, x.shape(), how.axis, how.block_size);
  const Value real = over_first(b, {x, scale, zero_point}, [&](const Exprs& e) {
    return (cast(e[0], DType::f32) - cast(e[2], DType::f32)) * cast(e[1], DType::f32);
  });
  return b.stored_as(real, type);
}

Quantization covering_quantization(Builder& b, Value x) {
  constexpr int kSteps = 255;
  // Row by row first, which fuses with the kernel that computes the rows. Images lie with their channels last.
  const auto by_row = [&](Operation operation) {
    return x.rank() > 1 ? reduce(b, operation, x, one_axis(x.rank(), x.rank() > 3 ? 1 : x.rank() - 1)) : x;
  };
  const auto extreme = [&](Operation operation, Value rows) {
    const Value flat = b.reshape(rows, {product(rows.shape())});
    return reduce(b, operation, flat, one_axis(1, 0))[{0}];
  };
  const Value lows = by_row(Operation::reduce_min), highs = by_row(Operation::reduce_max);
  const Expr low = min(extreme(Operation::reduce_min, lows), 0), high = max(extreme(Operation::reduce_max, highs), 0);
  const Value scale = b.scalar(select(equal(low, high), 1, (high - low) / kSteps));
  return {.scale = scale, .zero_point = b.scalar(quantized(-low / scale[{}], 0, DType::u8))};
}

Value per_row(Builder& b, Value parameter) {
  if (!parameter || parameter.rank() != 1) return parameter;
  return parameter.dim(0) == 1 ? b.reshape(parameter, {}) : unsqueeze(b, parameter, 1);
}

}  // namespace pliant
