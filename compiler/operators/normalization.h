#pragma once

#include "compiler/operators/reduce.h"

// Normalizations. They take any float types and compute in f32, or in f64 if `x` is one. Their results stay in that
// type. A scale or a bias may be null.
namespace pliant {

// The statistics keep the axes that they run over, with size 1.
struct Normalized {
  Value y;
  Value mean;
  Value variance;
  Value inverse_deviation;
};

Value in_working_type(Builder& b, Value x);

// Zero mean and unit variance over `axes`.
Normalized standardize(Builder& b, Value x, const AxisSet& axes, double epsilon);
// Unit mean square over `axes`: the same, with the mean taken to be 0.
Normalized divide_by_rms(Builder& b, Value x, const AxisSet& axes, double epsilon);
// x * scale + bias, where those broadcast to `x`.
Value scale_and_shift(Builder& b, Value x, Value scale, Value bias);

// For an `x` of [N, C, ...]: a `parameter` of [C], shaped to broadcast to it.
Value per_channel(Builder& b, Value parameter, Value x, std::string_view name);

// With statistics that are given. All four parameters broadcast to `x`.
Value batch_norm(Builder& b, Value x, Value scale, Value bias, Value mean, Value variance, double epsilon);
Value instance_norm(Builder& b, Value x, Value scale, Value bias, double epsilon);

enum class ParameterPer : uint8_t { channel, group };
Value group_norm(Builder& b, Value x, int64_t groups, Value scale, Value bias, ParameterPer per, double epsilon);

// x / (bias + alpha * the mean square of `size` neighbouring channels) ^ beta.
Value local_response_norm(Builder& b, Value x, int64_t size, double alpha, double beta, double bias);

}  // namespace pliant
