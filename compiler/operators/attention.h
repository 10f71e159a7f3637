#pragma once

#include "compiler/builder/builder.h"

// The steps of attention. Queries, keys and values are [batch, heads, length, width], and scores are
// [batch, heads, queries, keys]. Several neighbouring heads of the queries may share one of the keys and values.
namespace pliant {

// From and to [batch, length, heads * width].
Value split_heads(Builder& b, Value x, const Dim& heads);
Value merge_heads(Builder& b, Value x);

// In f32, or in f64 for such queries. Without a scale, it is 1 / sqrt(width).
Value attention_scores(Builder& b, Value queries, Value keys, std::optional<double> scale);
// Squeezes the scores into (-cap, cap), if that is positive.
Value with_soft_cap(Builder& b, Value scores, double cap);
// `bias` broadcasts to the scores. A bool one takes out the keys where it is false.
Value add_attention_bias(Builder& b, Value scores, Value bias);
// Adds `penalty` where `is_visible` does not hold.
Value penalize_scores(Builder& b, Value scores, double penalty, const Builder::Body& is_visible);
// Query i sees the keys up to `past` + i.
Value mask_future(Builder& b, Value scores, const Dim& past);
// The sums of `values` under `weights`, in the type of the weights.
Value weigh_values(Builder& b, Value weights, Value values);

enum class Pairing : uint8_t { halves, neighbours };
// Rotary position embedding: turns pairs among the first `width` elements of the last axis. `cosines` and `sines` are
// [batch, length, width / 2], and `x` has its heads on `head_axis`, 1 or 2.
Value rotate_pairs(Builder& b, Value x, int64_t head_axis, Value cosines, Value sines, const Dim& width,
                   Pairing pairing);

}  // namespace pliant
