#include "compiler/operators/strings.h"

#include "compiler/operators/basic.h"

namespace pliant {
namespace {

// The type in which the kernels read and write a number of this type.
DType textual_type(DType dtype) {
  if (is_float(dtype)) return dtype == DType::f64 ? dtype : DType::f32;
  return dtype == DType::u64 ? dtype : DType::i64;
}

}  // namespace

Value cast_strings(Builder& b, Value x, DType to) {
  if (x.dtype() == to) return x;
  const Dims count{product(x.shape())};
  if (to == DType::string) {
    const DType from = textual_type(x.dtype());
    return b.library(fmt::format("format_{}", from), {cast(b, x, from)}, count, {Type::tensor(to, x.shape())})[0];
  }
  const DType parsed = to == DType::boolean ? DType::f64 : textual_type(to);
  return cast(b, b.library(fmt::format("parse_{}", parsed), {x}, count, {Type::tensor(parsed, x.shape())})[0], to);
}

}  // namespace pliant
