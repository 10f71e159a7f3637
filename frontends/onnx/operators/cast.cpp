#include "compiler/ir/narrow.h"
#include "compiler/operators/arithmetic.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/strings.h"
#include "frontends/onnx/operands.h"

namespace pliant::onnx_import::cast_family {
namespace {

DType target_type(OnnxNode& node) {
  const std::optional<DType> type = node.dtype("to");
  if (!type) throw Error(ErrorCode::model, "the attribute to is required");
  return *type;
}

Outputs cast_to(OnnxNode& node, DType type) {
  const bool saturate = node.flag("saturate", true);
  using enum PowerRounding;
  const auto rounding =
      read_choice<PowerRounding>(node, "round_mode", {{"up", up}, {"down", down}, {"nearest", nearest}});
  Value x = node.input(0);
  if (x.dtype() == type) return x;
  if (x.dtype() == DType::string && is_float(type) && is_narrow(type)) x = cast_strings(node.b, x, DType::f64);
  if (x.dtype() == DType::string || type == DType::string) return cast_strings(node.b, x, type);
  // A float that a small integer type cannot hold wraps around, as in ONNX Runtime and PyTorch.
  if (is_float(x.dtype()) && is_integer(type) && !is_narrow(type) && (size_of(type) < 4 || type == DType::u32))
    x = cast(node.b, x, type == DType::u32 ? DType::i64 : DType::i32);
  return elementwise(node.b, {x}, [&](const Exprs& e) {
    return type == DType::f8e8m0 ? narrow_to_power(widened(e[0]), rounding, saturate) : convert(e[0], type, saturate);
  });
}

Outputs bit_cast(OnnxNode& node) {
  const Value x = node.input(0);
  const DType from = x.dtype(), to = target_type(node);
  if (info(from).bits != info(to).bits || from == DType::string || to == DType::string)
    throw Error(ErrorCode::model, "expected two number types of one width, found {} and {}", from, to);
  return elementwise(node.b, {x}, [&](const Exprs& e) {
    const Expr number = from == DType::boolean ? cast(e[0], DType::u8) : e[0];
    return to == DType::boolean ? cast(bitcast(number, DType::u8), to) : bitcast(number, to);
  });
}

const OperatorFamily kFamily{
    {"Cast", [](OnnxNode& node) { return cast_to(node, target_type(node)); }},
    {"CastLike", [](OnnxNode& node) { return cast_to(node, node.input(1).dtype()); }},
    {"BitCast", bit_cast},
};

}  // namespace
}  // namespace pliant::onnx_import::cast_family
