// The standard's Attention, and rotary embeddings.
#include "compiler/operators/attention.h"

#include <cmath>

#include "compiler/operators/arithmetic.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/pad.h"
#include "compiler/operators/reduce.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::attention_family {
namespace {

Value with_heads(OnnxNode& node, size_t position, std::string_view heads_attribute) {
  const Value x = node.input(position);
  if (x.rank() == 3) return split_heads(node.b, x, node.get<int64_t>(heads_attribute));
  expect_rank(x, 4, "Q, K and V");
  if (const std::optional<int64_t> heads = node.find<int64_t>(heads_attribute))
    node.b.require_equal(*heads, x.dim(1), "expected {} heads, found {}");
  return x;
}

// A mask that stops short of the last keys hides them.
Value extended_mask(Builder& b, Value mask, const Dim& keys) {
  if (mask.rank() == 0 || mask.dim(-1) == keys) return mask;
  b.require(less_equal(mask.dim(-1), keys), "expected a mask for at most {} keys, found {}", {keys, mask.dim(-1)});
  if (is_integer(mask.dtype())) mask = cast(b, mask, DType::f32);
  const Dims none(mask.rank(), 0);
  return pad_with_value(b, mask, none, replaced(none, mask.rank() - 1, keys - mask.dim(-1)), lowest(mask.dtype()));
}

// Exporters hide a key with the lowest finite number too, and ONNX Runtime takes that for -infinity.
Value with_infinite_penalties(Builder& b, Value mask) {
  if (!mask || !is_float(mask.dtype())) return mask;
  const double limit = -largest_finite(mask.dtype());
  return over_first(b, {in_working_type(b, mask)},
                    [&](const Exprs& e) { return select(e[0] <= limit, -HUGE_VAL, e[0]); });
}

Value masked_scores(OnnxNode& node, Value scores, Value mask, const Dim& past) {
  Builder& b = node.b;
  if (mask) scores = add_attention_bias(b, scores, node.opset >= 24 ? extended_mask(b, mask, scores.dim(3)) : mask);
  const bool is_causal = node.flag("is_causal");
  const Value lengths = node.optional_input(6);
  if (!lengths) return is_causal ? mask_future(b, scores, past) : scores;
  require_shape(b, lengths, {scores.dim(0)}, "nonpad_kv_seqlen");
  // The queries are the last of the keys that a cache holds so far.
  return penalize_scores(b, scores, -HUGE_VAL, [&](const Dims& index) {
    return index[3] + (is_causal ? scores.dim(2) - 1 - index[2] : 0) < lengths[{index[0]}];
  });
}

Outputs attention(OnnxNode& node) {
  Builder& b = node.b;
  const Value queries = with_heads(node, 0, "q_num_heads");
  Value keys = with_heads(node, 1, "kv_num_heads"), values = with_heads(node, 2, "kv_num_heads");
  Dim past = 0;
  if (node.optional_input(4) || node.optional_input(5)) {
    past = node.input(4).dim(2);
    keys = b.concat({node.input(4), keys}, 2);
    values = b.concat({node.input(5), values}, 2);
  }

  const Value scores = attention_scores(b, queries, keys, node.find<float>("scale"));
  const Value capped = with_soft_cap(b, scores, node.real("softcap", 0));
  const Value mask = node.optional_input(3);
  const Value masked = masked_scores(node, capped, with_infinite_penalties(b, mask), past);
  // Narrow types are computed in f32 anyway, so only f64 is more precise than the scores.
  const Value precise = node.dtype("softmax_precision") == DType::f64 ? cast(b, masked, DType::f64) : masked;
  const Value weights = cast(b, safe_softmax(b, precise, -1), scores.dtype());
  const Value y = b.stored_as(weigh_values(b, weights, values), queries.dtype());

  const Values stages{scores, capped, masked_scores(node, capped, mask, past), weights};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    throw Error(ErrorCode::model, "expected qk_matmul_output_mode to be from 0 to 3, found {}", stage);
  return {node.input(0).rank() == 3 ? merge_heads(b, y) : y, keys, values, b.stored_as(stages[stage], queries.dtype())};
}

// `heads` is only used for an input of rank 3.
Value rotate(OnnxNode& node, const Dim& heads, Value cosines, Value sines) {
  Builder& b = node.b;
  const Value input = node.input(0);
  const bool is_merged = input.rank() == 3;
  const Value x = is_merged ? move_axis(b, split_heads(b, input, heads), 1, 2) : input;
  const int64_t width = node.integer("rotary_embedding_dim", 0);
  const Pairing pairing = node.flag("interleaved") ? Pairing::neighbours : Pairing::halves;
  return b.reshape(rotate_pairs(b, x, is_merged ? 2 : 1, cosines, sines, width == 0 ? x.dim(-1) : width, pairing),
                   input.shape());
}

Outputs rotary_embedding(OnnxNode& node) {
  const Value positions = node.optional_input(3);
  const auto table = [&](size_t position) {
    return positions ? gather(node.b, node.input(position), positions, 0) : node.input(position);
  };
  const Value cosines = table(1), sines = table(2);
  return rotate(node, node.integer("num_heads", 0), cosines, sines);
}

Outputs microsoft_rotary_embedding(OnnxNode& node) {
  Builder& b = node.b;
  if (node.real("scale", 1) != 1 || node.flag("is_packed_batching"))
    throw Error(ErrorCode::unsupported, "a scale other than 1 and packed batches are not supported");
  const Value x = node.input(0);
  Value positions = node.input(1);
  if (positions.rank() < 2) {
    const Value first = b.reshape(positions, {});
    positions = b.map({1, x.dim(-2)}, [&](const Dims& index) { return cast(first[{}], DType::i64) + index[1]; });
  }
  b.require_equal(x.dim(-2), positions.dim(1), "expected {} positions in a row, found {}");
  const Value cosines = gather(b, node.input(2), positions, 0), sines = gather(b, node.input(3), positions, 0);
  const int64_t heads = node.integer("num_heads", 0);
  return rotate(node, heads != 0 ? heads : floor_div(x.dim(-1), cosines.dim(-1) * 2), cosines, sines);
}

const OperatorFamily kFamily{
    {"Attention", attention},
    {"RotaryEmbedding", rotary_embedding, kInFloat32},
    {"com.microsoft/RotaryEmbedding", microsoft_rotary_embedding, kInFloat32},
};

}  // namespace
}  // namespace pliant::onnx_import::attention_family
