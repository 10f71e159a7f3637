#include "ops/evaluator/lane_functions.h"

#include <cmath>
#include <cstring>
#include <type_traits>

#include "vm/core/element_type.h"
#include "vm/core/error.h"
#include "vm/core/half.h"

namespace pliant {
namespace {

template <typename T>
constexpr bool kIsFloat = std::is_floating_point_v<T>;
template <typename T>
constexpr bool kIsBool = std::is_same_v<T, bool>;

// The type in which T's arithmetic wraps around, where C++ would promote it to int or leave overflow undefined.
template <typename T>
using Wrapping = std::conditional_t<kIsFloat<T>, T, std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;

template <typename Result, typename T, typename Function>
LaneFunction unary(Function) {
  return [](void* result, const void* a, const void*, const void*, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): i8 is a number, and keeps its sign.
      static_cast<Result*>(result)[i] = static_cast<Result>(Function{}(static_cast<const T*>(a)[i]));
    }
  };
}

template <typename Result, typename T, typename Function>
LaneFunction binary(Function) {
  return [](void* result, const void* a, const void* b, const void*, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      static_cast<Result*>(result)[i] =
          static_cast<Result>(Function{}(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]));
    }
  };
}

template <typename T>
void* element_at(uint64_t address, int64_t index) {
  return reinterpret_cast<void*>(address + static_cast<uint64_t>(index) * sizeof(T));  // NOLINT(*-no-int-to-ptr)
}

template <typename T, bool kConditional>
void load(void* result, const void* a, const void* b, const void* c, int64_t count) {
  const auto address = *static_cast<const uint64_t*>(a);
  for (int64_t i = 0; i < count; ++i) {
    std::conditional_t<kIsBool<T>, uint8_t, T> value{};
    if (!kConditional || static_cast<const bool*>(c)[i]) {
      std::memcpy(&value, element_at<T>(address, static_cast<const int64_t*>(b)[i]), sizeof(T));
    }
    static_cast<T*>(result)[i] = static_cast<T>(value);
  }
}

template <typename T>
void store(void*, const void* a, const void* b, const void* c, int64_t count) {
  const auto address = *static_cast<const uint64_t*>(a);
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(element_at<T>(address, static_cast<const int64_t*>(b)[i]), static_cast<const T*>(c) + i, sizeof(T));
  }
}

template <typename T>
void select(void* result, const void* a, const void* b, const void* c, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(result)[i] = static_cast<const T*>(static_cast<const bool*>(a)[i] ? b : c)[i];
  }
}

template <typename T>
void copy_bits(void* result, const void* a, const void*, const void*, int64_t count) {
  std::memmove(result, a, count * sizeof(T));
}

template <typename To, typename From>
LaneFunction cast() {
  if constexpr (kIsFloat<From> && !kIsFloat<To> && !kIsBool<To>) {
    return unary<To, From>([](From a) { return saturating_integer<To>(a); });
  } else {
    return unary<To, From>([](From a) { return a; });
  }
}

template <typename T>
T quotient(T a, T b) {
  if (b == 0) return 0;
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(-static_cast<Wrapping<T>>(a));
  return static_cast<T>(a / b);
}

template <typename T>
T remainder(T a, T b) {
  if (b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1))) return 0;
  return static_cast<T>(a % b);
}

template <typename T>
T floor_quotient(T a, T b) {
  if constexpr (std::is_signed_v<T>) {
    if (remainder(a, b) != 0 && (a < 0) != (b < 0)) return static_cast<T>(quotient(a, b) - 1);
  }
  return quotient(a, b);
}

template <typename T>
bool shifts_all_out(T amount) {
  return static_cast<std::make_unsigned_t<T>>(amount) >= 8 * sizeof(T);
}

template <typename T>
T shifted_right(T a, T b) {
  if (!shifts_all_out(b)) return static_cast<T>(a >> b);
  return std::is_signed_v<T> ? static_cast<T>(a >> (8 * sizeof(T) - 1)) : 0;
}

template <typename T>
LaneFunction integer_function(Operation operation) {
  using W = Wrapping<T>;
  switch (operation) {
    case Operation::div: return binary<T, T>([](T a, T b) { return quotient(a, b); });
    case Operation::floor_div: return binary<T, T>([](T a, T b) { return floor_quotient(a, b); });
    case Operation::rem: return binary<T, T>([](T a, T b) { return remainder(a, b); });
    case Operation::abs: return unary<T, T>([](T a) { return a > 0 || std::is_unsigned_v<T> ? W(a) : -W(a); });
    case Operation::bit_and: return binary<T, T>([](T a, T b) { return a & b; });
    case Operation::bit_or: return binary<T, T>([](T a, T b) { return a | b; });
    case Operation::bit_xor: return binary<T, T>([](T a, T b) { return a ^ b; });
    case Operation::bit_not: return unary<T, T>([](T a) { return ~a; });
    case Operation::shift_left: return binary<T, T>([](T a, T b) { return shifts_all_out(b) ? 0 : W(a) << b; });
    case Operation::shift_right: return binary<T, T>([](T a, T b) { return shifted_right(a, b); });
    default: return nullptr;
  }
}

LaneFunction bool_function(Operation operation) {
  switch (operation) {
    case Operation::bit_and: return binary<bool, bool>([](bool a, bool b) { return a && b; });
    case Operation::bit_or: return binary<bool, bool>([](bool a, bool b) { return a || b; });
    case Operation::bit_xor: return binary<bool, bool>([](bool a, bool b) { return a != b; });
    case Operation::bit_not: return unary<bool, bool>([](bool a) { return !a; });
    default: return nullptr;
  }
}

// Never forms an infinite exponential, which would lose the subnormal results.
double sigmoid(double a) {
  const double small = std::exp(-std::abs(a));
  return (a < 0 ? small : 1) / (1 + small);
}

template <typename T>
LaneFunction float_function(Operation operation) {
  switch (operation) {
    case Operation::div: return binary<T, T>([](T a, T b) { return a / b; });
    case Operation::rem: return binary<T, T>([](T a, T b) { return std::fmod(a, b); });
    case Operation::abs: return unary<T, T>([](T a) { return std::abs(a); });
    case Operation::round: return unary<T, T>([](T a) { return std::nearbyint(a); });
    case Operation::pow: return binary<T, T>([](double a, double b) { return std::pow(a, b); });
    case Operation::sigmoid: return unary<T, T>([](double a) { return sigmoid(a); });
#define AS_IN_C(name) \
  case Operation::name: return unary<T, T>([](double a) { return std::name(a); })
      AS_IN_C(floor);
      AS_IN_C(ceil);
      AS_IN_C(sqrt);
      AS_IN_C(exp);
      AS_IN_C(expm1);
      AS_IN_C(log);
      AS_IN_C(log1p);
      AS_IN_C(tanh);
      AS_IN_C(erf);
      AS_IN_C(erfc);
      AS_IN_C(asin);
      AS_IN_C(acos);
      AS_IN_C(atan);
      AS_IN_C(sinh);
      AS_IN_C(cosh);
      AS_IN_C(asinh);
      AS_IN_C(acosh);
      AS_IN_C(atanh);
#undef AS_IN_C
// glibc's f64 functions lose a few bits at huge angles that are very near a multiple of pi / 2.
#define PERIODIC(name)                                                                                          \
  case Operation::name:                                                                                         \
    return unary<T, T>([](double a) {                                                                           \
      return std::abs(a) < 0x1p26 ? std::name(a) : static_cast<double>(std::name(static_cast<long double>(a))); \
    })
      PERIODIC(sin);
      PERIODIC(cos);
      PERIODIC(tan);
#undef PERIODIC
    default: return nullptr;
  }
}

template <typename T>
LaneFunction number_function(Operation operation) {
  using W = Wrapping<T>;
  switch (operation) {
    case Operation::bitcast: return copy_bits<T>;
    case Operation::reduce_sum:
    case Operation::add: return binary<T, T>([](T a, T b) { return W(a) + W(b); });
    case Operation::sub: return binary<T, T>([](T a, T b) { return W(a) - W(b); });
    case Operation::reduce_product:
    case Operation::mul: return binary<T, T>([](T a, T b) { return W(a) * W(b); });
    case Operation::neg: return unary<T, T>([](T a) { return -W(a); });
    default:
      if constexpr (kIsFloat<T>) {
        return float_function<T>(operation);
      } else {
        return integer_function<T>(operation);
      }
  }
}

template <typename T>
LaneFunction typed_function(Operation operation, DType operand_type) {
  switch (operation) {
    case Operation::load: return load<T, false>;
    case Operation::load_if: return load<T, true>;
    case Operation::store: return store<T>;
    case Operation::select: return select<T>;
    case Operation::cast: return with_type(operand_type, []<typename From>(From) { return cast<T, From>(); });
    case Operation::equal: return binary<bool, T>([](T a, T b) { return a == b; });
    case Operation::not_equal: return binary<bool, T>([](T a, T b) { return a != b; });
    case Operation::less: return binary<bool, T>([](T a, T b) { return a < b; });
    case Operation::less_equal: return binary<bool, T>([](T a, T b) { return a <= b; });
    case Operation::reduce_min:
    case Operation::min: return binary<T, T>([](T a, T b) { return a < b || std::isnan(a) ? a : b; });
    case Operation::reduce_max:
    case Operation::max: return binary<T, T>([](T a, T b) { return a > b || std::isnan(a) ? a : b; });
    default:
      if constexpr (kIsBool<T>) {
        return bool_function(operation);
      } else {
        return number_function<T>(operation);
      }
  }
}

}  // namespace

LaneFunction lane_function(Operation operation, DType type, DType operand_type) {
  if (operation == Operation::from_half) return unary<float, uint16_t>([](uint16_t a) { return half::to_float(a); });
  if (operation == Operation::to_half) return unary<uint16_t, float>([](float a) { return half::from_float(a); });
  return with_type(is_comparison(operation) ? operand_type : type,
                   [&]<typename T>(T) { return typed_function<T>(operation, operand_type); });
}

void write_identity(Operation reduction, DType type, void* result) {
  with_type(type, [&]<typename T>(T identity) {
    using Limits = std::numeric_limits<T>;
    if (reduction == Operation::reduce_product) identity = 1;
    if (reduction == Operation::reduce_min) identity = kIsFloat<T> ? Limits::infinity() : Limits::max();
    if (reduction == Operation::reduce_max) identity = kIsFloat<T> ? -Limits::infinity() : Limits::min();
    *static_cast<T*>(result) = identity;
  });
}

}  // namespace pliant
