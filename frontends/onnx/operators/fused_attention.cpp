// The attention and the matmul that ONNX Runtime's optimizer writes into transformer models.
#include <limits>

#include "compiler/operators/attention.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/slice.h"
#include "frontends/onnx/operands.h"
#include "frontends/onnx/operators/quantized_inputs.h"

namespace pliant::onnx_import::fused_attention_family {
namespace {

// A vector holds each row's end, and may go on with each row's start. Any other mask is 0 for the padding.
Value mask_padding(Builder& b, Value scores, Value mask, double penalty) {
  const Dim batch = scores.dim(0), queries = scores.dim(2), keys = scores.dim(3);
  if (mask.rank() == 1) {
    b.require(either(equal(mask.dim(0), batch), equal(mask.dim(0), batch * 2)),
              "expected one or two mask indices for each of {} rows, found {} in all", {batch, mask.dim(0)});
    const Dim starts = mask.dim(0) - batch;
    return penalize_scores(b, scores, penalty, [&](const Dims& index) {
      const Expr start = select(Expr(starts) > 0, cast(mask[{starts + index[0]}], DType::i64), 0);
      return (start <= index[3]) & (index[3] < cast(mask[{index[0]}], DType::i64));
    });
  }
  if (mask.rank() != 2 && mask.rank() != 3)
    throw Error(ErrorCode::unsupported, "expected a mask of rank 1, 2 or 3, found {}", mask.type());
  const Value spread = broadcast_to(b, mask.rank() == 2 ? unsqueeze(b, mask, 1) : mask, {batch, queries, keys});
  return penalize_scores(b, scores, penalty, [&](const Dims& index) { return spread[removed(index, 1)] > 0; });
}

// In ONNX Runtime, which defines these operators, a later key gets the lowest finite penalty in place of that for
// padding, and the last query sees every key, however many there are.
Value hide_later_keys(Builder& b, Value scores, Value padded_scores, const Dim& past) {
  return b.map(scores.shape(), [&](const Dims& index) {
    const Dim last_seen = select(equal(index[2], scores.dim(2) - 1), scores.dim(3), past + index[2]);
    return select(Expr(index[3]) <= last_seen, padded_scores[index],
                  scores[index] + std::numeric_limits<float>::lowest());
  });
}

struct Heads {
  Value queries;
  Value keys;
  Value values;
  Dim past = 0;

  void follow(Builder& b, Value past_keys, Value past_values) {
    past = past_keys.dim(2);
    keys = b.concat({past_keys, keys}, 2);
    values = b.concat({past_values, values}, 2);
  }
};

Value attend(OnnxNode& node, const Heads& heads, Value mask, Value bias) {
  Builder& b = node.b;
  const double scale = node.real("scale", 0), penalty = node.real("mask_filter_value", -10000);
  Value scores = attention_scores(b, heads.queries, heads.keys, scale == 0 ? std::nullopt : std::optional(scale));
  if (bias) scores = add_attention_bias(b, scores, bias);
  const Value padded = mask ? mask_padding(b, scores, mask, penalty) : scores;
  const Value masked = node.flag("unidirectional") ? hide_later_keys(b, scores, padded, heads.past) : padded;
  return merge_heads(b, weigh_values(b, safe_softmax(b, masked, -1), heads.values));
}

// `projected` holds the queries, the keys and the values side by side.
Outputs attend_to_projection(OnnxNode& node, Value projected, Value mask, Value past, Value bias) {
  Builder& b = node.b;
  node.integer("rotary_embedding_dim", 0);  // Only counts with do_rotary.
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer"))
    throw Error(ErrorCode::unsupported, "do_rotary and past_present_share_buffer are not supported");
  expect_rank(node.input(0), 3, "the input");
  expect_rank(node.input(1), 2, "the weights");
  const std::vector<int64_t> given = node.integers("qkv_hidden_sizes");
  const Dims sizes = given.empty() ? Dims(3, floor_div(projected.dim(2), 3)) : Dims(given.begin(), given.end());
  if (sizes.size() != 3) throw Error(ErrorCode::model, "expected 3 qkv_hidden_sizes, found {}", sizes.size());

  Values parts = split(b, projected, 2, sizes);
  for (Value& part : parts) part = split_heads(b, part, node.get<int64_t>("num_heads"));
  Heads heads{.queries = parts[0], .keys = parts[1], .values = parts[2]};
  if (past) {
    b.require_equal(2, past.dim(0), "expected a past of {} parts, the keys and the values, found {}");
    heads.follow(b, pick(b, past, 0, 0), pick(b, past, 0, 1));
  }
  const Value y = attend(node, heads, mask, bias);
  if (!node.has_output(1)) return y;
  return {y, b.concat({unsqueeze(b, heads.keys, 0), unsqueeze(b, heads.values, 0)}, 0)};
}

Outputs projecting_attention(OnnxNode& node) {
  return attend_to_projection(node, matmul(node.b, node.input(0), node.input(1), node.optional_input(2)),
                              node.optional_input(3), node.optional_input(4), node.optional_input(5));
}

Outputs quantized_attention(OnnxNode& node) {
  Builder& b = node.b;
  const Value scale = scalar_input(node, 3), past = node.optional_input(8);
  if (!is_float(scale.dtype())) throw Error(ErrorCode::model, "expected a float input_scale, found {}", scale.type());
  const Value projected = translate_as(node, "com.microsoft/MatMulIntegerToFloat",
                                       {node.input(0), node.input(1), cast(b, scale, DType::f32), node.input(4),
                                        node.optional_input(6), node.optional_input(7), node.input(2)})[0];
  Outputs outputs =
      attend_to_projection(node, projected, node.optional_input(5), past ? cast(b, past, DType::f32) : past, {});
  for (Value& output : outputs) output = b.stored_as(output, scale.dtype());
  return outputs;
}

// The query, key and value. The last two, or all three, may come as one [batch, length, heads, parts, width].
Values unpacked_inputs(OnnxNode& node, int64_t heads) {
  if (node.optional_input(2)) return {node.input(0), node.input(1), node.input(2)};
  Values inputs = node.optional_input(1) ? Values{node.input(0)} : Values{};
  const Value packed = node.input(inputs.size());
  const int64_t parts = 3 - std::ssize(inputs);
  expect_rank(packed, 5, "a packed input");
  const Dim batch = packed.dim(0), length = packed.dim(1), width = packed.dim(4);
  require_shape(node.b, packed, {batch, length, heads, parts, width}, "a packed input");
  for (int64_t part = 0; part < parts; ++part)
    inputs.push_back(node.b.reshape(pick(node.b, packed, 3, part), {batch, length, width * heads}));
  return inputs;
}

Outputs multi_head_attention(OnnxNode& node) {
  Builder& b = node.b;
  if (node.optional_input(8) || node.optional_input(9) || node.has_output(3))
    throw Error(ErrorCode::unsupported, "shared cache buffers and the qk output are not supported");
  const auto count = node.get<int64_t>("num_heads");
  const Values inputs = unpacked_inputs(node, count);
  const Value bias = node.optional_input(3);
  const Dim hidden = inputs[0].dim(-1);
  if (bias) {
    const Value values = inputs[2];
    require_shape(b, bias, {hidden * 2 + values.dim(-1) * (values.rank() == 4 ? count : 1)}, "the bias");
  }
  // Keys and values that are already split come from a cache, with their bias in them.
  const auto prepared = [&](int64_t position) {
    const Value x = inputs[position];
    if (position > 0 && x.rank() == 4) return x;
    if (position == 1) b.require_equal(hidden, x.dim(-1), "expected keys of size {}, found {}");
    const Value own_bias = bias ? narrow_axis(b, bias, 0, hidden * position, x.dim(-1)) : bias;
    return split_heads(b, scale_and_shift(b, x, {}, own_bias), count);
  };
  Heads heads{.queries = prepared(0), .keys = prepared(1), .values = prepared(2)};
  if (node.optional_input(6) || node.optional_input(7)) heads.follow(b, node.input(6), node.input(7));
  return {attend(node, heads, node.optional_input(4), node.optional_input(5)), heads.keys, heads.values};
}

Outputs fused_matmul(OnnxNode& node) {
  Builder& b = node.b;
  const auto operand = [&](size_t position, std::string_view batch_flag, std::string_view flag) {
    Value x = node.input(position);
    if (node.flag(batch_flag)) x = move_axis(b, x, 0, -2);
    return node.flag(flag) && x.rank() > 1 ? move_axis(b, x, -1, -2) : x;
  };
  const Value left = operand(0, "transBatchA", "transA"), right = operand(1, "transBatchB", "transB");
  const double alpha = node.real("alpha", 1);
  return elementwise(b, {matmul(b, left, right)}, [&](const Exprs& e) { return e[0] * alpha; });
}

const OperatorFamily kFamily{
    {"com.microsoft/Attention", projecting_attention, kInFloat32},
    {"com.microsoft/MultiHeadAttention", multi_head_attention, kInFloat32},
    {"com.microsoft/QAttention", quantized_attention, kPlain, 9},
    {"com.microsoft/FusedMatMul", fused_matmul, kInFloat32},
    {"com.microsoft/TransposeMatMul", fused_matmul, kInFloat32, 2},  // Its former name.
};

}  // namespace
}  // namespace pliant::onnx_import::fused_attention_family
