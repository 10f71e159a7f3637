// Convolutions of 8-bit integers, whose zero points are taken out of the sums afterwards.
#include "compiler/operators/basic.h"
#include "compiler/operators/byte_codes.h"
#include "compiler/operators/convolution.h"
#include "compiler/operators/stored_weights.h"
#include "ops/matrix/matrix_kernels.h"

namespace pliant {
namespace {

bool is_depthwise(Value weights, int64_t groups) { return groups > 1 && weights.dim(1) == 1; }

// The others are sums in a map, which need no kernel of their own.
bool suits_byte_kernel(Value weights, int64_t groups) {
  return weights.rank() >= 3 && weights.rank() - 2 <= matrix::kWindowAxes && fixed_shape(weights.shape()) &&
         product(weights.shape()) != 0 && groups >= 1 && mod(weights.dim(0), groups) == 0;
}

// A single value, or one for each output channel, as a tensor that broadcasts to the weights.
Value by_output(Builder& b, Value zero_point, Value weights) {
  if (!zero_point) return zero_point;
  const Dim count = product(zero_point.shape());
  b.require(either(equal(count, 1), equal(count, weights.dim(0))), "expected 1 or {} zero points, found {}",
            {weights.dim(0), count});
  return b.reshape(zero_point, replaced(Dims(weights.rank(), 1), 0, count));
}

Value centred(Builder& b, const ByteCodes& x) {
  if (!x.zero) return cast(b, x.codes, DType::i32);
  return elementwise(b, {x.codes, x.zero}, [](const Exprs& e) { return cast(e[0], DType::i32) - e[1]; });
}

// Each group's channels as whole words. The added ones meet weights of 0.
Value channel_words(Builder& b, Value x, const Dim& channels, int64_t groups) {
  const Dims places = inserted(spatial_shape(x), 0, x.dim(0));
  const Value words = b.words_of(b.reshape(channels_last(b, x), joined(places, {groups, channels})), x.rank());
  return channels_first(b, b.reshape(words, joined(places, {words.dim(-1) * groups})));
}

// Gives each group one more output, whose weights are all 1.
Value with_patch_sums(Builder& b, Value weights, int64_t groups) {
  const Dim outputs = floor_div(weights.dim(0), groups);
  return b.map(replaced(weights.shape(), 0, (outputs + 1) * groups), [&](Dims i) {
    const Dim output = mod(i[0], outputs + 1);
    const Expr is_output = Expr(output) < outputs;
    i[0] = floor_div(i[0], outputs + 1) * outputs + output;
    return select(is_output, load_if(is_output, weights, as_exprs(i)), 1);
  });
}

// The sums of the codes' own products. The kernel reads the channels of a group as whole words.
Value convolve_codes(Builder& b, const ByteCodes& input, Value weights, const Window& window, int64_t groups) {
  const Expr filler = input.zero ? input.zero[{}] : constant(DType::i32, 0);
  if (is_depthwise(weights, groups) || mod(weights.dim(1), matrix::kBytesInWord) == 0)
    return byte_convolution(b, input.codes, cast(filler, DType::u8), weights, window, groups);
  return byte_convolution(b, channel_words(b, input.codes, weights.dim(1), groups),
                          cast(filler, DType::u32) * 0x01010101, b.words_of(weights, 1), window, groups);
}

}  // namespace

Value integer_convolution(Builder& b, Value x, Value x_zero, Value weights, Value weight_zero, const Window& window,
                          int64_t groups) {
  expect_rank(weights, std::ssize(spatial_shape(x)) + 2, "the weights");
  const ByteCodes input = byte_codes(b, x, x_zero ? b.reshape(x_zero, {}) : x_zero, DType::u8);
  ByteCodes filters = byte_codes(b, weights, by_output(b, weight_zero, weights), DType::i8);
  if (!suits_byte_kernel(weights, groups))
    return convolution(b, centred(b, input), centred(b, filters), {}, window, groups);
  // This is a map, which can take wider weights, and then needs no sums of its patches.
  if (filters.zero && is_depthwise(weights, groups)) filters = {.codes = cast(b, centred(b, filters), DType::i16)};

  b.require_equal(weights.dim(1) * groups, x.dim(1), "expected {} input channels for these weights, found {}");
  const Dims taps = part_of(weights.shape(), 1, weights.rank());
  const Value codes = filters.zero ? with_patch_sums(b, filters.codes, groups) : filters.codes;
  const Value products = channels_last(b, convolve_codes(b, input, codes, window, groups));
  const Value weight_sums = b.map({weights.dim(0)}, [&](const Dims& i) {
    return b.sum(taps, [&](const Dims& tap) { return cast(filters.codes[joined(i, tap)], DType::i32); });
  });

  const int64_t last = x.rank() - 1;
  const Dim outputs = floor_div(weights.dim(0), groups);
  const Value sums = b.map(replaced(products.shape(), last, weights.dim(0)), [&](const Dims& i) {
    const Dim group = filters.zero ? floor_div(i[last], outputs) : 0;
    const Dims filter = replaced(Dims(x.rank(), 0), 0, i[last]);
    return centred_sum(
        products[replaced(i, last, i[last] + group)], product(taps),
        input.zero ? std::optional(input.zero[{}]) : std::nullopt,
        [&] { return products[replaced(i, last, group * (outputs + 1) + outputs)]; },
        filters.zero ? std::optional(broadcast_element(filters.zero, weights.shape(), filter)) : std::nullopt,
        [&] { return weight_sums[{i[last]}]; });
  });
  return channels_first(b, sums);
}

Value convolution_of_dequantized(Builder& b, Value x, Value weights, const Window& window, int64_t groups) {
  if (!suits_byte_kernel(weights, groups) ||
      !proves_less_equal(product(part_of(weights.shape(), 1, weights.rank())), kLongestExactSum))
    return {};
  const std::optional<Dequantized> filters = as_dequantized(b, weights);
  if (!is_byte_tensor(filters, weights, 0)) return {};
  const std::optional<Dequantized> input = as_dequantized(b, x);
  if (!is_byte_tensor(input, x, std::nullopt)) return {};

  const Value input_codes = b.map(x.shape(), [&](const Dims& i) { return at_index(input->code, i); });
  const Value codes = b.map(weights.shape(), [&](const Dims& i) { return at_index(filters->code, i); });
  const Value input_zero = b.scalar(input->zero), weight_zero = distinct_elements(b, filters->zero, weights);
  const Value sums = integer_convolution(b, input_codes, input_zero, codes, weight_zero, window, groups);
  const Value scales =
      b.map({weights.dim(0)}, [&](const Dims& i) { return input->scale * at_index(filters->scale, i); });
  return b.map(sums.shape(), [&](const Dims& i) { return cast(sums[i], DType::f32) * scales[{i[1]}]; });
}

}  // namespace pliant
