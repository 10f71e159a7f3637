#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/shape/dim.h"
#include "vm/core/tensor.h"

namespace pliant {

class Expr;
struct Node;
struct Region;

// Bit n is set if the rank may be n.
using RankSet = uint32_t;
inline constexpr RankSet kAnyRank = (1U << (kMaxRank + 1)) - 1;

// In the shape of a sequence's items or an optional's content, which holds no symbols: a size that may be anything.
inline constexpr int64_t kVaries = -1;

struct Type {
  enum class Kind : uint8_t { tensor, sequence, scalar, map };

  Kind kind = Kind::tensor;
  bool is_optional = false;
  DType dtype = DType::f32;
  RankSet ranks = kAnyRank;  // None at all for a sequence or an optional that is known to be empty.
  Dims shape;                // If there is exactly one rank. For a scalar: its symbol.
  // For a map, whose other fields tell of its values: [entries], or [maps, entries] for a sequence of maps.
  DType key_dtype = DType::i64;

  static Type tensor(DType dtype, Dims shape);  // Throws past kMaxRank.
  static Type scalar(const Dim& symbol) { return {.kind = Kind::scalar, .dtype = DType::i64, .shape = {symbol}}; }

  bool is_ranked() const { return kind != Kind::scalar && std::has_single_bit(ranks); }
  bool is_tensor() const { return kind == Kind::tensor && !is_optional; }
  bool is_ranked_tensor() const { return is_tensor() && is_ranked(); }
  // The same, with kVaries for each size that is not a constant.
  Type pattern() const;

  friend bool operator==(const Type&, const Type&) = default;
};

// "f32[batch, 4]", "f32[...]", "sequence<f32[?]>", "map<i64, f32[?]>".
std::string format_as(const Type& type);

// The narrowest type that holds both, with kVaries where their sizes differ. Throws if there is none.
Type join(const Type& a, const Type& b);

struct ValueData {
  Type type;
  Node* node = nullptr;            // Null for a parameter of a region.
  Region* region = nullptr;        // Only for a parameter.
  uint32_t id = 0;                 // Counts up from 0 in its module.
  ValueData* unrounded = nullptr;  // Only while its Builder lives: see Builder::stored_as.
};

// A result of a node or a parameter of a region. It may be null, for an operand that is left out.
class Value {
 public:
  Value() = default;
  explicit Value(ValueData* data) : data_(data) {}

  explicit operator bool() const { return data_ != nullptr; }
  const Type& type() const { return data().type; }
  DType dtype() const { return type().dtype; }
  // These throw a model error unless this is a tensor of known rank.
  const Dims& shape() const;
  int64_t rank() const { return std::ssize(shape()); }
  const Dim& dim(int64_t axis) const;  // A negative axis counts from the end.

  uint32_t id() const { return data().id; }
  Node* node() const { return data().node; }
  Region* region() const;  // Where it is defined.
  ValueData& data() const;
  Value unrounded() const { return Value(data().unrounded); }  // The f32 tensor that this half stands for, or null.

  // The element at an index, for use in a map's body. Nothing checks the bounds: see check_index and load_if.
  Expr operator[](const Dims& index) const;
  Expr at(std::vector<Expr> index) const;

  friend bool operator==(const Value&, const Value&) = default;

 private:
  ValueData* data_ = nullptr;
};

using Values = std::vector<Value>;

}  // namespace pliant

template <>
struct std::hash<pliant::Value> {
  size_t operator()(const pliant::Value& value) const { return value ? value.id() + 1 : 0; }
};
