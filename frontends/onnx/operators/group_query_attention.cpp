// The attention of ONNX Runtime's generative models. Each row of the batch fills its own length of a cache.
#include <cmath>

#include "compiler/operators/attention.h"
#include "compiler/operators/basic.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/slice.h"
#include "frontends/onnx/operator.h"

namespace pliant::onnx_import::group_query_family {
namespace {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kHeadSink,
  kFirstUnsupported,
};

void refuse_unsupported(OnnxNode& node) {
  for (size_t position = kFirstUnsupported; position < node.inputs.size(); ++position)
    if (node.inputs[position])
      throw Error(ErrorCode::unsupported,
                  "cache scales, norm weights and query_seqlens are not supported, but input {} is given", position);
  for (const char* name : {"qk_output", "sliding_window_cache", "kv_cache_bit_width"})
    if (node.flag(name)) throw Error(ErrorCode::unsupported, "{} is not supported", name);
  if (node.has_output(3)) throw Error(ErrorCode::unsupported, "output_qk is not supported");
  for (const char* name : {"k_quant_type", "v_quant_type"}) node.choice(name, {"NONE"});
  // These only count with norm weights.
  for (const char* name : {"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"}) node.real(name, 0);
}

// The queries, and the new keys and values.
Values projected_heads(OnnxNode& node) {
  Builder& b = node.b;
  const auto heads = node.get<int64_t>("num_heads"), shared = node.get<int64_t>("kv_num_heads");
  if (shared < 1 || heads < 1 || heads > INT32_MAX || heads % shared != 0)
    throw Error(ErrorCode::model, "expected num_heads to be a positive multiple of kv_num_heads, found {} and {}",
                heads, shared);
  const Value query = node.input(kQuery);
  if (!is_float(query.dtype())) throw Error(ErrorCode::model, "expected a float query, found {}", query.type());
  if (!node.optional_input(kKey) && !node.optional_input(kValue))
    return split(b, split_heads(b, query, heads + 2 * shared), 1, {heads, shared, shared});
  Values parts{split_heads(b, query, heads)};
  const Dims shape{query.dim(0), query.dim(1), parts[0].dim(3) * shared};
  for (const Input input : {kKey, kValue}) {
    const Value x = node.input(input);
    parts.push_back(split_heads(b, with_shape(b, x, shape, input == kKey ? "key" : "value"), shared));
  }
  return parts;
}

// Where the new tokens go in the cache.
struct Lengths {
  Dim total;      // Of the longest row, with the new tokens.
  Dim is_prompt;  // Then every row starts at 0, and a shorter one is padded on the right.
  Value lasts;    // The position of each row's last token.
  Value starts;   // The position of each row's first new token.
  Dim earliest;   // The least of those.
};

Lengths checked_lengths(OnnxNode& node, const Dim& batch, const Dim& count) {
  Builder& b = node.b;
  const Value past = node.optional_input(kPastKey), given = node.input(kLastPositions);
  if (past) expect_rank(past, 4, "past_key");
  const Dim total = b.element(node.input(kTotalLength)), most = count + (past ? past.dim(2) : 0);
  b.require(both(less_equal(count, total), less_equal(total, most)),
            "expected total_sequence_length to be from {} to {}, found {}", {count, most, total});
  b.require_equal(batch, product(given.shape()), "expected {} elements in seqlens_k, found {}");
  const Dim is_prompt = equal(total, count);
  require_between(b, given, select(is_prompt, 0, count - 1), total - 1, "seqlens_k");
  const Value lasts = cast(b, b.reshape(given, {batch}), DType::i64);
  const Value starts = b.map({batch}, [&](const Dims& row) { return max(lasts[row] + (1 - count), 0); });
  const Dim earliest = clamp(b.element(reduce(b, Operation::reduce_min, starts, one_axis(1, 0))), 0, total);
  return {.total = total, .is_prompt = is_prompt, .lasts = lasts, .starts = starts, .earliest = earliest};
}

// [batch, count]. Of the position_ids of a prompt, only the very first counts.
Value rotary_positions(OnnxNode& node, const Lengths& lengths, const Dims& shape) {
  Builder& b = node.b;
  const Value given = node.optional_input(kPositions);
  if (!given) return b.map(shape, [&](const Dims& index) { return lengths.starts[{index[0]}] + index[1]; });
  const Value all = cast(b, b.reshape(given, {product(given.shape())}), DType::i64);
  b.require(select(lengths.is_prompt, less(0, all.dim(0)), equal(all.dim(0), product(shape))),
            "expected {} position_ids, found {}", {product(shape), all.dim(0)});
  const Dim stride = select(lengths.is_prompt, 0, 1);
  return b.map(shape, [&](const Dims& index) {
    return all[{stride * (index[0] * shape[1] + index[1])}] + (1 - stride) * index[1];
  });
}

Value rotated(OnnxNode& node, Value x, Value positions, Pairing pairing) {
  Builder& b = node.b;
  const Value cosines = node.input(kCosines), sines = node.input(kSines);
  expect_rank(cosines, 2, "cos_cache");
  require_shape(b, sines, cosines.shape(), "sin_cache");
  require_between(b, positions, 0, cosines.dim(0) - 1, "the positions in cos_cache");
  const auto rows = [&](Value table) {
    return b.map(joined(positions.shape(), {cosines.dim(1)}), [&](const Dims& index) {
      return widened(table.at({b.checked(positions[{index[0], index[1]}], table.dim(0)), index[2]}));
    });
  };
  return rotate_pairs(b, in_working_type(b, x), 1, rows(cosines), rows(sines), cosines.dim(1) * 2, pairing);
}

// What `past` holds before each row's start, then `added`, then zeros. A buffer with room to spare keeps its size.
Value present_cache(OnnxNode& node, Input input, Value added, const Lengths& lengths) {
  Builder& b = node.b;
  const DType dtype = node.input(kQuery).dtype();
  added = cast(b, added, dtype);
  if (!node.optional_input(kPastKey) && !node.optional_input(kPastValue)) return added;
  Value past = node.input(input);
  const Dim room = node.input(kPastKey).dim(2);
  const std::string_view name = input == kPastKey ? "past_key" : "past_value";
  if (past.dtype() != dtype)
    throw Error(ErrorCode::unsupported, "expected {} to have the type of the query, found {}", name, past.type());
  past = with_shape(b, past, replaced(added.shape(), 2, room), name);
  // As a concat, it is appended to in place in a loop or a stream.
  const Dim kept = min(lengths.earliest, room);
  const Value rest = b.map(replaced(added.shape(), 2, max(room, lengths.total) - kept), [&](const Dims& index) {
    const Exprs at = as_exprs(replaced(index, 2, kept + index[2]));
    const Expr offset = at[2] - lengths.starts[{index[0]}];
    const Expr is_old = offset < 0, is_new = (offset >= 0) & (offset < added.dim(2));
    return cast(select(is_old, load_if(is_old, past, at), load_if(is_new, added, replaced(at, 2, offset))), dtype);
  });
  return b.concat({narrow_axis(b, past, 2, 0, kept), rest}, 2);
}

// A softmax over the scores and one more for each row, whose weight goes to no value.
Value softmax_with_sinks(Builder& b, Value scores, Value sinks) {
  const AxisSet keys = one_axis(4, 3);
  const Value largest = over_first(b, {reduce(b, Operation::reduce_max, scores, keys), sinks},
                                   [](const Exprs& e) { return max(e[0], e[1]); });
  const Value powers = over_first(b, {scores, largest}, [](const Exprs& e) { return exp(e[0] - e[1]); });
  const Value factors = over_first(b, {sum(b, powers, keys), sinks, largest},
                                   [](const Exprs& e) { return 1 / (e[0] + exp(e[1] - e[2])); });
  return over_first(b, {powers, factors}, [](const Exprs& e) { return e[0] * e[1]; });
}

struct Scoring {
  std::optional<double> scale;
  double cap = 0;
  bool is_causal = true;
  int64_t window = -1;  // How many keys a query sees, counting its own.
  Value bias;
  Value sinks;
};

Scoring scoring_of(OnnxNode& node, Value queries, const Dim& total) {
  Builder& b = node.b;
  const double scale = node.real("scale", 0);
  Scoring scoring{.scale = scale == 0 ? std::nullopt : std::optional(scale),
                  .cap = node.real("softcap", 0),
                  .is_causal = node.flag("causal", true),
                  .window = std::min<int64_t>(node.integer("local_window_size", -1), INT32_MAX),
                  .bias = node.optional_input(kBias),
                  .sinks = node.optional_input(kHeadSink)};
  if (scoring.window != -1 && (scoring.window < 1 || !scoring.is_causal))
    throw Error(ErrorCode::model, "expected local_window_size to be -1, or positive in causal attention, found {}",
                scoring.window);
  if (scoring.bias) {
    expect_rank(scoring.bias, 4, "attention_bias");
    b.require(less_equal(total, scoring.bias.dim(3)), "expected an attention_bias for {} keys, found {}",
              {total, scoring.bias.dim(3)});
    scoring.bias = broadcast_to(b, scoring.bias, replaced(queries.shape(), 3, scoring.bias.dim(3)));
  }
  if (scoring.sinks) require_shape(b, scoring.sinks, {queries.dim(1)}, "head_sink");
  if (node.integer("smooth_softmax", 0) == 1 && !scoring.sinks)
    scoring.sinks = fill(b, {queries.dim(1)}, constant(DType::f32, 0));
  return scoring;
}

Value attend(Builder& b, Value queries, Value keys, Value values, const Lengths& lengths, const Scoring& scoring) {
  // The keys before the window of every query are not even looked at.
  const Dim first = scoring.window < 0 ? 0 : max(lengths.earliest - (scoring.window - 1), 0),
            count = lengths.total - first;
  const Value scores =
      with_soft_cap(b, attention_scores(b, queries, narrow_axis(b, keys, 2, first, count), scoring.scale), scoring.cap);
  const Value masked = b.map(scores.shape(), [&](const Dims& index) {
    const Dim key = first + index[3];
    const Expr own = lengths.starts[{index[0]}] + index[2], last = lengths.lasts[{index[0]}];
    Expr score = scores[index];
    if (scoring.bias) score = score + cast(scoring.bias[replaced(index, 3, key)], scores.dtype());
    if (scoring.window > 0) score = select(own - scoring.window < key, score, -HUGE_VAL);
    return select(Expr(key) <= (scoring.is_causal ? min(own, last) : last), score, -HUGE_VAL);
  });
  const auto sink = [&](const Dims& index) { return cast(scoring.sinks[{index[1]}], scores.dtype()); };
  const Value weights = scoring.sinks ? softmax_with_sinks(b, masked, b.map({1, scores.dim(1), 1, 1}, sink))
                                      : safe_softmax(b, masked, -1);
  return merge_heads(b, weigh_values(b, weights, narrow_axis(b, values, 2, first, count)));
}

Outputs group_query_attention(OnnxNode& node) {
  Builder& b = node.b;
  refuse_unsupported(node);
  Values heads = projected_heads(node);
  const Dim batch = heads[0].dim(0), count = heads[0].dim(2);
  const Lengths lengths = checked_lengths(node, batch, count);
  const Pairing pairing = node.flag("rotary_interleaved") ? Pairing::neighbours : Pairing::halves;
  if (node.flag("do_rotary")) {
    const Value positions = rotary_positions(node, lengths, {batch, count});
    for (const Input input : {kQuery, kKey}) heads[input] = rotated(node, heads[input], positions, pairing);
  }
  const Value keys = present_cache(node, kPastKey, heads[kKey], lengths);
  const Value values = present_cache(node, kPastValue, heads[kValue], lengths);
  const Scoring scoring = scoring_of(node, heads[kQuery], lengths.total);
  const Value y = attend(b, heads[kQuery], keys, values, lengths, scoring);
  return {b.stored_as(y, node.input(kQuery).dtype()), keys, values};
}

const OperatorFamily kFamily{
    {"com.microsoft/GroupQueryAttention", group_query_attention},
};

}  // namespace
}  // namespace pliant::onnx_import::group_query_family
