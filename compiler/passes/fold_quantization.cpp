#include <algorithm>
#include <unordered_set>

#include "compiler/operators/basic.h"
#include "compiler/operators/stored_weights.h"
#include "compiler/operators/window.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {
namespace {

using matrix::NarrowFormat, matrix::WeightType;

// These stay in the first-level cache as f32 too, where converting them would only cost time.
constexpr int64_t kFewWeights = 4096;
constexpr int64_t kShallowest = 16;  // With fewer rows, the scales and the padding would outweigh the codes.

struct NarrowWeights {
  Value packed;
  NarrowFormat format;
};

// Flattening copies the panels, which as a view would be copied in every run.
Value packed_halves(Builder& b, Value halves) {
  const Dims shape{ceil_div(halves.dim(1), matrix::kPanelWidth), halves.dim(0), matrix::kPanelWidth};
  const Value panels = b.map(shape, [&](const Dims& i) {
    const Dim column = i[0] * matrix::kPanelWidth + i[2];
    return load_if(Expr(column) < halves.dim(1), halves, {i[1], column});
  });
  const Value flat = b.reshape(panels, {product(shape)});
  return b.map(shape, [&](const Dims& i) { return flat[{flat_position(shape, i)}]; });
}

// The longest block along k, if any, within which neither the scale nor the zero changes.
std::optional<int64_t> block_of(Builder& b, const Dequantized& found, Value weights, int64_t longest) {
  const int64_t k = weights.dim(0).constant_term();
  if (!varies_along(found.scale, weights, 0) && !varies_along(found.zero, weights, 0))
    return matrix::equal_block(k, longest);
  DimTable& table = b.module().dims;
  // Long stored blocks are powers of two.
  for (int64_t block = matrix::kDeepestNarrowMatrix; block > 0;
       block -= block > matrix::kLongestBlock ? block / 2 : matrix::kBlockGranule) {
    // Axis 0 now counts within a block.
    const Dims index{table.index(2, ceil_div(Dim(k), block)) * block + table.index(0, block),
                     table.index(1, weights.dim(1))};
    const auto changes = [&](const Expr& part) { return varies_along(at_index(part, index), weights, 0); };
    if (!changes(found.scale) && !changes(found.zero)) return std::min(block, longest);
  }
  return std::nullopt;
}

// Lays out the matrix of words that ops/matrix/tiles/narrow_format.h describes.
class BlockPacker {
 public:
  BlockPacker(Builder& b, const Dequantized& found, Value weights, int64_t block)
      : b_(b),
        found_(found),
        depth_(weights.dim(0).constant_term()),
        columns_(weights.dim(1)),
        format_{info(found.code.type()).bits <= 4 ? WeightType::int4 : WeightType::int8, block} {
    const bool is_one_zero = !varies_along(found.zero, weights, 0) && !varies_along(found.zero, weights, 1);
    const std::optional<Tensor> zero =
        is_one_zero ? b.constant_value(b.scalar(unsigned_code(found.zero))) : std::nullopt;
    format_.has_zeros = !zero || zero->elements<int32_t>()[0] != format_.middle();
  }

  NarrowWeights pack() const {
    const Value scales = b_.map({format_.blocks(depth_), 1, columns_}, [&](const Dims& i) {
      return bitcast(at_index(found_.scale, {i[0] * format_.block, i[2]}), DType::i32);
    });
    const Value blocks =
        b_.reshape(b_.concat({scales, code_words()}, 1), {format_.blocks(depth_) * format_.block_rows(), columns_});
    return {b_.pack(format_.has_zeros ? b_.concat({zero_words(), blocks}, 0) : blocks), format_};
  }

 private:
  Expr unsigned_code(const Expr& code) const {
    return cast(code, DType::i32) + (is_signed(code.type()) ? format_.middle() : 0);
  }

  // Past k, the last row serves again. What it meets there is 0.
  Expr code_at(const Expr& element, const Dim& row, const Dim& column) const {
    return unsigned_code(at_index(element, {min(row, depth_ - 1), column}));
  }

  Value code_words() const {
    return b_.map({format_.blocks(depth_), format_.block_rows() - 1, columns_}, [&](const Dims& i) {
      const Dim first = i[0] * format_.block + i[1] * format_.codes_in_word();
      Expr word = code_at(found_.code, first, i[2]);
      for (int code = 1; code < format_.codes_in_word(); ++code)
        word = word | (code_at(found_.code, first + code, i[2]) << format_.shift_of(code));
      return word;
    });
  }

  Value zero_words() const {
    return b_.map({format_.zero_rows(depth_), columns_}, [&](const Dims& i) {
      Expr word = constant(DType::i32, 0);
      for (int64_t byte = 0; byte < 4; ++byte)
        word = word | (code_at(found_.zero, (i[0] * 4 + byte) * format_.block, i[1]) << (8 * byte));
      return word;
    });
  }

  Builder& b_;
  const Dequantized& found_;
  int64_t depth_;
  Dim columns_;
  NarrowFormat format_;
};

std::optional<NarrowWeights> narrow_weights(Builder& b, Value weights, int64_t longest_block) {
  if (const std::optional<Expr> half = as_widened_half(b, weights)) {
    const Value halves = b.map(weights.shape(), [&](const Dims& i) { return at_index(*half, i); });
    return NarrowWeights{packed_halves(b, halves), {half->type() == DType::f16 ? WeightType::f16 : WeightType::bf16}};
  }
  const std::optional<Dequantized> found = as_dequantized(b, weights);
  const std::optional<int64_t> block = found ? block_of(b, *found, weights, longest_block) : std::nullopt;
  return block ? std::optional(BlockPacker(b, *found, weights, *block).pack()) : std::nullopt;
}

class QuantizationFolding {
 public:
  void operator()(Node& node, Builder& b, Replacements& replacements) {
    if (node.op == Op::matmul || node.op == Op::convolve) return use_narrow_weights(node, b, replacements);
    const auto is_fixed = [&](Value x) { return fixed_.contains(x); };
    if (!is_pure(node.op) || !std::ranges::all_of(node.operands, is_fixed) || !fixed_shape(node.result().shape()))
      return;
    fixed_.insert(node.result());
    if (node.op != Op::pack || node.result().dtype() != DType::f32) return;
    const Value matrix = node.operands[0];
    const Dim depth = matrix.dim(-2), columns = matrix.dim(-1);
    if (proves_less_equal(depth * columns, kFewWeights) || depth.constant_term() < kShallowest ||
        product(matrix.shape()) != depth * columns || depth.constant_term() > matrix::kDeepestNarrowMatrix)
      return;
    const Value weights = b.reshape(matrix, {depth, columns});
    const std::optional<NarrowWeights> for_floats = narrow_weights(b, weights, matrix::kLongestBlock);
    const std::optional<NarrowWeights> for_bytes =
        for_floats ? narrow_weights(b, weights, matrix::kLongestByteBlock) : std::nullopt;
    if (for_floats && for_bytes) by_pack_.emplace(node.result(), std::pair(*for_floats, *for_bytes));
  }

 private:
  void use_narrow_weights(Node& node, Builder& b, Replacements& replacements) const {
    const auto found = by_pack_.find(node.operands[1]);
    if (found == by_pack_.end()) return;
    const auto& [packed, format] =
        node.op == Op::convolve || node.dims.empty() ? found->second.first : found->second.second;
    Dims numbers{static_cast<int64_t>(format.type), format.block, format.has_zeros};
    if (node.op == Op::convolve) {
      node.operands[1] = unsqueeze(b, packed, 0);
      node.dims = joined(node.dims, numbers);
      return;
    }
    const bool rounds_rows = !node.dims.empty() && !format.is_half();
    const auto as_matrix = [&](Value x) { return b.reshape(x, {x.dim(-2), x.dim(-1)}); };
    const Value rows = as_matrix(node.operands[0]),
                addend = node.operands.size() > 2 ? as_matrix(node.operands[2]) : Value();
    const Value result = b.packed_matmul(rows, packed, node.result().dim(-1), addend, joined(numbers, {rounds_rows}));
    replacements.add(node.result(), b.reshape(result, node.result().shape()));
  }

  std::unordered_set<Value> fixed_;  // Computed from constants alone.
  // For rows of floats, and for rows that may become bytes. What no matmul takes is dead code.
  std::unordered_map<Value, std::pair<NarrowWeights, NarrowWeights>> by_pack_;
};

}  // namespace

void fold_quantization(Module& module) { edit_nodes(module, QuantizationFolding()); }

}  // namespace pliant
