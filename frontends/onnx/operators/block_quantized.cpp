// Operators on weights of a few bits, which have a scale for each block and are packed several to a byte.
#include <algorithm>
#include <numeric>

#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/quantize.h"
#include "compiler/operators/reduce.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::block_quantized_family {
namespace {

// Codes of `bits` bits along the last axis of a u8 tensor. A byte's first code is in its lowest bits.
struct Packing {
  int64_t bits;

  int64_t per_byte() const { return 8 / bits; }
  int64_t middle_code() const { return int64_t{1} << (bits - 1); }
  Dims packed_shape(const Dims& shape) const {
    return replaced(shape, std::ssize(shape) - 1, ceil_div(shape.back(), per_byte()));
  }
  Exprs byte_index(Exprs index) const {
    index.back() = floor_div(index.back(), per_byte());
    return index;
  }
  // The u8 code at `index`, given the byte that holds it.
  Expr code(const Expr& byte, const Exprs& index) const {
    if (bits == 8) return byte;
    const Expr place = index.back() - floor_div(index.back(), per_byte()) * per_byte();
    return cast((cast(byte, DType::i32) >> cast(place * bits, DType::i32)) & ((1 << bits) - 1), DType::u8);
  }
};

Packing read_packing(OnnxNode& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    throw Error(ErrorCode::unsupported, "expected bits to be 2, 4 or 8, found {}", bits);
  return {bits};
}

int64_t checked_block_size(int64_t size) {
  if (size < 16 || size > INT32_MAX || (size & (size - 1)) != 0)
    throw Error(ErrorCode::model, "expected a block_size that is a power of 2 from 16 to 2^30, found {}", size);
  return size;
}

void expect_type(Value x, DType dtype, std::string_view name) {
  if (x.dtype() != dtype) throw Error(ErrorCode::model, "expected {} to have type {}, found {}", name, dtype, x.type());
}

// Older quantizers wrote the scales and the zero points as vectors.
Value as_matrix(Builder& b, Value x, const Dims& shape, std::string_view name) {
  require_shape(b, x, x.rank() == 1 ? Dims{product(shape)} : shape, name);
  return b.reshape(x, shape);
}

// The first `count` codes of each row of `bytes`, less `offset`.
Value unpacked(Builder& b, Value bytes, const Packing& packing, const Dim& count, DType type, int64_t offset = 0) {
  return b.map({bytes.dim(0), count}, [&](const Dims& i) {
    const Exprs index = as_exprs(i);
    return cast(cast(packing.code(bytes.at(packing.byte_index(index)), index), DType::i32) - offset, type);
  });
}

// The order of the inner axis that makes each group a block, if `groups` is known now and there is such an order.
Value order_of_groups(Builder& b, Value groups, int64_t depth, int64_t block_size) {
  const std::optional<Tensor> known = b.constant_value(groups);
  if (!known) return {};
  const auto group_of = [numbers = known->elements<int32_t>()](int64_t k) { return numbers[k]; };
  std::vector<int64_t> order(depth);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, group_of);
  for (int64_t k = 0; k < depth; ++k)
    if (group_of(order[k]) != k / block_size) return {};
  return b.constant(Tensor::of(DType::i64, {depth}, std::move(order)));
}

// A matmul by weights [columns, depth] that have a scale for each block of their last axis.
struct BlockMatmul {
  Value x;
  Value codes;
  Value scales;
  Value zero_points;  // Of the codes' type, or f32, or null.
  int64_t block_size;

  // `groups` names the block whose scale and zero point each position of the inner axis takes.
  void regroup(Builder& b, Value groups) {
    const int64_t depth = codes.dim(1).constant_term();
    expect_type(groups, DType::i32, "g_idx");
    expect_rank(groups, 1, "g_idx");
    b.require(either(equal(groups.dim(0), depth), equal(groups.dim(0), scales.dim(1) * block_size)),
              "expected g_idx to have {} elements, found {}", {depth, groups.dim(0)});
    if (const Value order = order_of_groups(b, groups, depth, block_size)) {
      x = gather(b, x, order, -1);
      codes = gather(b, codes, order, 1);
      return;
    }
    groups = narrow_axis(b, groups, 0, 0, depth);
    require_between(b, groups, 0, scales.dim(1) - 1, "g_idx");
    scales = gather(b, scales, groups, 1);
    if (zero_points) zero_points = gather(b, zero_points, groups, 1);
    block_size = 1;
  }

  // What f32 zero points add to the result, plus `bias`. It is a small matmul by the sums of the blocks of `x`, which
  // leaves the codes as they are.
  Value share_of_zero_points(Builder& b, int64_t subtracted, Value bias) const {
    const int64_t last = x.rank() - 1;
    const Value sums = b.map(replaced(x.shape(), last, scales.dim(1)), [&](const Dims& i) {
      return b.sum({block_size}, [&](const Dims& k) {
        const Dim position = i[last] * block_size + k[0];
        return load_if(Expr(position) < Expr(x.dim(last)), x, as_exprs(replaced(i, last, position)));
      });
    });
    const Value shifts =
        over_first(b, {scales, zero_points}, [&](const Exprs& e) { return e[0] * (subtracted - e[1]); });
    return matmul(b, sums, transpose(b, shifts, {1, 0}), bias);
  }
};

int64_t read_size(OnnxNode& node, std::string_view name) {
  const auto size = node.get<int64_t>(name);
  if (size < 0 || size > INT32_MAX)
    throw Error(ErrorCode::model, "expected {} to be from 0 to {}, found {}", name, INT32_MAX, size);
  return size;
}

Rows read_accuracy(OnnxNode& node) {
  constexpr int64_t kBytes = 4;  // The levels below allow f16 or bf16, but f32 is no slower than those.
  const int64_t level = node.integer("accuracy_level", 0);
  if (level < 0 || level > kBytes)
    throw Error(ErrorCode::model, "expected an accuracy_level from 0 to {}, found {}", kBytes, level);
  return level == kBytes ? Rows::may_be_bytes : Rows::exact;
}

Outputs matmul_n_bits(OnnxNode& node) {
  Builder& b = node.b;
  const int64_t depth = read_size(node, "K"), columns = read_size(node, "N");
  const int64_t block_size = checked_block_size(node.get<int64_t>("block_size"));
  const Packing packing = read_packing(node);
  const Rows rows = read_accuracy(node);
  if (node.flag("weight_prepacked")) throw Error(ErrorCode::unsupported, "weight_prepacked is not supported");
  const Value x = node.input(0), bytes = node.input(1), zero_points = node.optional_input(3);
  Value addend = node.optional_input(5);
  expect_type(x, DType::f32, "A");
  expect_type(bytes, DType::u8, "B");
  b.require_equal(depth, x.dim(-1), "expected the last axis of A to have the size K, which is {}, found {}");
  if (addend) require_shape(b, addend, {columns}, "the bias");
  if (product(bytes.shape()) == 0) {  // Stands for weights of zero.
    const Dims shape = replaced(x.shape(), x.rank() - 1, columns);
    return addend ? broadcast_to(b, addend, shape) : fill(b, shape, 0.0);
  }

  const Dim blocks = ceil_div(Dim(depth), block_size), block_bytes = block_size / packing.per_byte();
  require_shape(b, bytes, {columns, blocks, block_bytes}, "B");
  expect_type(node.input(2), DType::f32, "the scales");
  // Without packed zero points the codes become signed, so that they need none.
  const bool has_packed_zeros = zero_points && zero_points.dtype() == DType::u8;
  const DType unsigned_type = packing.bits == 8 ? DType::u8 : DType::u4;
  const DType signed_type = packing.bits == 8 ? DType::i8 : DType::i4;
  const int64_t subtracted = has_packed_zeros ? 0 : packing.middle_code();
  BlockMatmul parts{.x = x,
                    .codes = unpacked(b, b.reshape(bytes, {columns, blocks * block_bytes}), packing, depth,
                                      has_packed_zeros ? unsigned_type : signed_type, subtracted),
                    .scales = as_matrix(b, node.input(2), {columns, blocks}, "the scales"),
                    .block_size = block_size};
  if (has_packed_zeros) {
    const Value matrix = as_matrix(b, zero_points, packing.packed_shape({columns, blocks}), "the zero points");
    parts.zero_points = unpacked(b, matrix, packing, blocks, unsigned_type);
  } else if (zero_points) {
    expect_type(zero_points, DType::f32, "zero points that are not u8");
    parts.zero_points = as_matrix(b, zero_points, {columns, blocks}, "the zero points");
  }
  if (const Value groups = node.optional_input(4)) parts.regroup(b, groups);
  if (zero_points && !has_packed_zeros) addend = parts.share_of_zero_points(b, subtracted, addend);

  const Quantization how{.scale = parts.scales,
                         .zero_point = has_packed_zeros ? parts.zero_points : Value(),
                         .axis = 1,
                         .block_size = parts.block_size};
  return matmul(b, parts.x, transpose(b, dequantize(b, parts.codes, how, DType::f32), {1, 0}), addend, rows);
}

// Codes that are read where they lie.
class Table {
 public:
  // u8 `stored` is packed already. A constant of a narrower type takes a byte for each code, and so is packed here.
  Table(Builder& b, Value stored, const Packing& packing) : stored_(stored), type_(stored.dtype()), packing_(packing) {
    if (type_ == DType::u8) return;
    packing_ = {is_op(stored, Op::constant) ? info(type_).bits : 8};
    if (packing_.bits == 8) return;
    const int64_t last = stored.rank() - 1;
    stored_ = b.map(packing_.packed_shape(stored.shape()), [&](const Dims& i) {
      Expr byte = constant(DType::u8, 0);
      for (int64_t place = 0; place < packing_.per_byte(); ++place) {
        const Dim position = min(i[last] * packing_.per_byte() + place, stored.dim(last) - 1);
        byte = byte | (bitcast(stored[replaced(i, last, position)], DType::u8) << (place * packing_.bits));
      }
      return byte;
    });
  }

  // As an f32, which means nothing unless `guard` holds.
  Expr element(const Expr& guard, const Exprs& index) const {
    const Expr code = packing_.code(load_if(guard, stored_, packing_.byte_index(index)), index);
    return cast(code.type() == type_ ? code : bitcast(code, type_), DType::f32);
  }

 private:
  Value stored_;
  DType type_;
  Packing packing_;
};

// The shape of the codes that `data` holds.
Dims shape_of_codes(Value data, const Packing& packing) {
  const DType type = data.dtype();
  if (type == DType::u8) return replaced(data.shape(), data.rank() - 1, data.dim(-1) * packing.per_byte());
  const bool is_small_float = is_float(type) && info(type).bits <= 8;
  if (!is_small_float && info(type).bits != 4)
    throw Error(ErrorCode::model, "expected data of type u8, u4 or i4, or floats of 4 or 8 bits, found {}",
                data.type());
  if (!is_small_float && packing.bits != 4)
    throw Error(ErrorCode::model, "expected bits to be 4 for {} data, found {}", type, packing.bits);
  return data.shape();
}

Outputs gather_block_quantized(OnnxNode& node) {
  Builder& b = node.b;
  const Value data = node.input(0), indices = node.input(1), zero_points = node.optional_input(3);
  const int64_t axis = normalize_axis(node.integer("gather_axis", 0), data.rank());
  const int64_t block_axis = normalize_axis(node.integer("quantize_axis", 1), data.rank());
  const Packing packing = read_packing(node);
  const Dims shape = shape_of_codes(data, packing);
  const bool holds_floats = is_float(data.dtype()), holds_bytes = data.dtype() == DType::u8;
  if (!is_integer(indices.dtype())) throw Error(ErrorCode::model, "expected integer indices, found {}", indices.type());

  // Floats may have one block for the whole axis, and one scale along any other axis.
  const int64_t stated = node.integer("block_size", 128);
  const Dim block_size = holds_floats && stated == 0 ? max(shape[block_axis], 1) : Dim(checked_block_size(stated));
  Value scales = node.input(2);
  if (!is_float(scales.dtype())) throw Error(ErrorCode::model, "expected float scales, found {}", scales.type());
  expect_rank(scales, data.rank(), "the scales");
  const Dims blocks = replaced(shape, block_axis, ceil_div(shape[block_axis], block_size));
  if (holds_floats) scales = broadcast_to(b, scales, replaced(blocks, block_axis, scales.dim(block_axis)));
  require_shape(b, scales, blocks, "the scales");

  std::optional<Table> zeros;
  if (zero_points) {
    if (holds_floats) throw Error(ErrorCode::model, "expected no zero points for {}, found some", data.type());
    expect_type(zero_points, data.dtype(), "the zero points");
    require_shape(b, zero_points, holds_bytes ? packing.packed_shape(blocks) : blocks, "the zero points");
    zeros.emplace(b, zero_points, packing);
  }
  const Table codes(b, data, packing);
  const int64_t end = axis + indices.rank();
  const Dims result = joined(joined(part_of(shape, 0, axis), indices.shape()), part_of(shape, axis + 1, data.rank()));
  const Value y = b.map(result, [&](const Dims& i) {
    // Unlike in Gather, an index that is out of range gives zeros.
    const Expr given = cast(indices[part_of(i, axis, end)], DType::i64), size = shape[axis];
    const Expr is_inside = (-size <= given) & (given < size);
    const Exprs others = as_exprs(joined(part_of(i, 0, axis), part_of(i, end, std::ssize(i))));
    const Exprs index = inserted(others, axis, select(given < 0, given + size, given));
    const Exprs block = replaced(index, block_axis, floor_div(index[block_axis], block_size));
    const Expr zero = zeros ? zeros->element(is_inside, block) : Expr(holds_bytes ? packing.middle_code() : 0);
    const Expr scale = cast(load_if(is_inside, scales, block), DType::f32);
    return select(is_inside, (codes.element(is_inside, index) - zero) * scale, 0);
  });
  return b.stored_as(y, scales.dtype());
}

const OperatorFamily kFamily{
    {"com.microsoft/MatMulNBits", matmul_n_bits, kInFloat32, 6},
    {"com.microsoft/GatherBlockQuantized", gather_block_quantized, kPlain, 4},
};

}  // namespace
}  // namespace pliant::onnx_import::block_quantized_family
