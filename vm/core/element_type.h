#pragma once

#include "vm/core/dtype.h"
#include "vm/core/error.h"

namespace pliant {

// Calls `visit` with a value of the C++ type for `type`, which is neither narrow nor a string.
template <typename Visit>
auto with_type(DType type, Visit visit) {
  switch (type) {
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    case DType::boolean: return visit(bool{});
    case DType::i8: return visit(int8_t{});
    case DType::i16: return visit(int16_t{});
    case DType::i32: return visit(int32_t{});
    case DType::i64: return visit(int64_t{});
    case DType::u8: return visit(uint8_t{});
    case DType::u16: return visit(uint16_t{});
    case DType::u32: return visit(uint32_t{});
    default: ensure(type == DType::u64, "the type is one that C++ has"); return visit(uint64_t{});
  }
}

}  // namespace pliant
