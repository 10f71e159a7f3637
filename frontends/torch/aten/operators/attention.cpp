#include "compiler/operators/attention.h"

#include <cmath>

#include "compiler/operators/activations.h"
#include "compiler/operators/matmul.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/call.h"

namespace pliant::torch_import::attention_family {
namespace {

Result scaled_dot_product(Call& c) {
  if (c.number("dropout_p") > 0) refuse_training();
  Values operands{c.tensor("query"), c.tensor("key"), c.tensor("value")};
  // Grouped heads are left apart, and all the axes before them become one.
  const int64_t own_rank = c.flag("enable_gqa") ? 3 : 2;
  Dims shared;
  for (const Value x : operands) shared = broadcast_shapes(c.b, shared, part_of(x.shape(), 0, x.rank() - own_rank));
  const Dims outer = own_rank == 3 ? joined(shared, {operands[0].dim(-3)}) : shared;
  for (Value& x : operands) {
    x = broadcast_to(c.b, x, joined(shared, part_of(x.shape(), x.rank() - own_rank, x.rank())));
    while (x.rank() < 4) x = unsqueeze(c.b, x, 0);
    x = c.b.reshape(x, {product(part_of(x.shape(), 0, x.rank() - 3)), x.dim(-3), x.dim(-2), x.dim(-1)});
  }
  Value scores =
      attention_scores(c.b, operands[0], operands[1],
                       c.has("scale") ? std::optional(c.number_if_known("scale").value_or(1)) : std::nullopt);
  if (c.has("scale") && !c.number_if_known("scale"))
    scores = scale_and_shift(c.b, scores, c.operand("scale", scores.dtype()), {});
  if (c.flag("is_causal")) scores = mask_future(c.b, scores, 0);
  if (const Value mask = c.tensor("attn_mask"))
    scores =
        c.b.reshape(add_attention_bias(c.b, c.b.reshape(scores, joined(outer, {scores.dim(2), scores.dim(3)})), mask),
                    scores.shape());
  const Value weights = safe_softmax(c.b, scores, 3);
  const Value y = weigh_values(c.b, weights, operands[2]);
  return c.b.reshape(y, joined(outer, {y.dim(2), y.dim(3)}));
}

Value linear(Builder& b, Value x, Value weight, Value bias) { return matmul(b, x, transpose(b, weight, {1, 0}), bias); }

// Gives the result, and the weights of each head.
Values multi_head(Call& c, const Values& sources) {
  const Value weight = c.tensor("qkv_weight"), bias = c.tensor("qkv_bias");
  const Dim width = c.integer("embed_dim");
  require_shape(c.b, weight, {3 * width, width}, "the weights");
  require_shape(c.b, bias, {3 * width}, "the bias");
  Values heads;
  for (const Value x : sources) {
    const Dim first = width * std::ssize(heads);
    const Value projected =
        linear(c.b, x, narrow_axis(c.b, weight, 0, first, width), narrow_axis(c.b, bias, 0, first, width));
    heads.push_back(split_heads(c.b, projected, c.integer("num_heads")));
  }
  Value scores = attention_scores(c.b, heads[0], heads[1], std::nullopt);
  if (Value mask = c.tensor("mask")) {
    const bool is_padding = mask.rank() == 2 && (!c.has("mask_type") || c.known("mask_type") == 1);
    if (is_padding) mask = c.b.reshape(mask, {mask.dim(0), 1, 1, mask.dim(1)});
    scores = add_attention_bias(c.b, scores,
                                over_first(c.b, {mask}, [](const Exprs& e) { return ~cast(e[0], DType::boolean); }));
  }
  const Value weights = safe_softmax(c.b, scores, 3);
  return {linear(c.b, merge_heads(c.b, weigh_values(c.b, weights, heads[2])), c.tensor("proj_weight"),
                 c.tensor("proj_bias")),
          weights};
}

Result native_attention(Call& c) {
  Values results = multi_head(c, {c.tensor("query"), c.tensor("key"), c.tensor("value")});
  if (c.flag("average_attn_weights")) results[1] = pick(c.b, mean(c.b, results[1], one_axis(4, 1)), 1, 0);
  if (!c.flag("need_weights")) results[1] = {};
  return results;
}

Result encoder_layer(Call& c) {
  const bool is_norm_first = c.flag("norm_first"), uses_gelu = c.flag("use_gelu");
  const auto with_residual = [&](Value x, int number, const std::function<Value(Value)>& block) {
    const auto normalized = [&](Value y) {
      return scale_and_shift(c.b, standardize(c.b, y, one_axis(y.rank(), -1), c.number("eps")).y,
                             c.tensor(fmt::format("norm_weight_{}", number)),
                             c.tensor(fmt::format("norm_bias_{}", number)));
    };
    const Value total = scale_and_shift(c.b, block(is_norm_first ? normalized(x) : x), {}, x);
    return is_norm_first ? total : normalized(total);
  };
  const Value attended = with_residual(c.tensor("src"), 1, [&](Value x) { return multi_head(c, {x, x, x})[0]; });
  return with_residual(attended, 2, [&](Value x) {
    const Value hidden = linear(c.b, x, c.tensor("ffn_weight_1"), c.tensor("ffn_bias_1"));
    const Value activated =
        over_first(c.b, {hidden}, [&](const Exprs& e) { return uses_gelu ? gelu(e[0]) : relu(e[0]); });
    return linear(c.b, activated, c.tensor("ffn_weight_2"), c.tensor("ffn_bias_2"));
  });
}

const OperatorFamily kFamily{
    {"scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float dropout_p=0, "
     "bool is_causal=False, *, float? scale=None, bool enable_gqa=False)",
     scaled_dot_product, kInFloat32},
    {"_safe_softmax(Tensor self, int dim)",
     [](Call& c) -> Result { return safe_softmax(c.b, c.tensor(), c.known("dim")); }, kInFloat32},
    {"_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, int num_heads, Tensor "
     "qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, Tensor? mask=None, bool need_weights=True, "
     "bool average_attn_weights=True, int? mask_type=None)",
     native_attention, kInFloat32},
    {"_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor qkv_weight, Tensor qkv_bias, "
     "Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, Tensor "
     "norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor "
     "ffn_weight_2, Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None)",
     encoder_layer, kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::attention_family
