#include "tools/convert.h"

#include <cmath>
#include <cstring>

#include "session/elements.h"
#include "vm/core/error.h"

namespace pliant::tools {
namespace {

bool converts(DType from, DType to) {
  return from != to && !is_narrow(to) &&
         (is_integer(from) ? is_integer(to) || is_float(to) : is_float(from) && is_float(to));
}

// Gives whether the element fits.
bool convert_element(const Tensor& from, const Tensor& to, int64_t i) {
  const long double value = exact_number_at(from, i);
  if (to.dtype() == DType::f32) {
    to.elements<float>()[i] = static_cast<float>(value);
  } else if (to.dtype() == DType::f64) {
    to.elements<double>()[i] = static_cast<double>(value);
  } else {
    const uint64_t bits = value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value)) : static_cast<uint64_t>(value);
    const int64_t size = size_of(to.dtype());
    std::memcpy(static_cast<char*>(to.data()) + i * size, &bits, size);
  }
  const long double result = exact_number_at(to, i);
  return is_float(from.dtype()) ? std::isfinite(result) == std::isfinite(value) : result == value;
}

}  // namespace

void convert_for(const Port& port, Datum& value) {
  const auto* given = std::get_if<Tensor>(&value);
  if (!given || !converts(given->dtype(), port.dtype)) return;
  const Tensor result = Tensor::allocate(port.dtype, given->shape());
  for (int64_t i = 0; i < result.size(); ++i)
    if (!convert_element(*given, result, i))
      throw Error(ErrorCode::input, "input {:?}: expected {}, found {}, whose element {} is {} and does not fit",
                  port.name, describe_type(port), describe(value), i, text_at(*given, i));
  fmt::print("converted input {} from {} to {}\n", port.name, given->dtype(), port.dtype);
  value = result;
}

}  // namespace pliant::tools
