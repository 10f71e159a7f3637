#include "compiler/operators/strings.h"

#include "compiler/operators/basic.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/operands.h"
#include "ops/library/regex.h"

namespace pliant {
namespace {

// The type in which the kernels read and write a number of this type.
DType textual_type(DType dtype) {
  if (is_float(dtype)) return dtype == DType::f64 ? dtype : DType::f32;
  return dtype == DType::u64 ? dtype : DType::i64;
}

Value texts(Value x) {
  if (x.dtype() != DType::string) throw Error(ErrorCode::model, "expected strings, found {}", x.type());
  return x;
}

Value text_constant(Builder& b, const std::string& text) {
  return b.constant(Tensor::of<std::string>(DType::string, {}, {text}));
}

// Calls a kernel that cuts each of `x` into parts: once to count them, and then with room for the most.
Values cut_strings(Builder& b, const char* kernel, Value x, Value marks, const Dims& settings) {
  const auto cut_into = [&](const Dim& width) {
    return b.library(kernel, {texts(x), marks}, joined({product(x.shape()), width}, settings),
                     {Type::tensor(DType::string, joined(x.shape(), {width})), Type::tensor(DType::i64, x.shape())});
  };
  const Value counts = cut_into(0)[1];
  const Value most = b.map({}, [&](const Dims&) {
    return b.reduce(Operation::reduce_max, x.shape(), [&](const Dims& i) { return counts[i]; });
  });
  return cut_into(clamp(b.element(most), 0, kMaxElements));
}

}  // namespace

Value cast_strings(Builder& b, Value x, DType to) {
  if (x.dtype() == to) return x;
  const Dims count{product(x.shape())};
  if (to == DType::string) {
    const DType from = textual_type(x.dtype());
    return b.library(fmt::format("format_{}", from), {cast(b, x, from)}, count, {Type::tensor(to, x.shape())})[0];
  }
  const DType parsed = to == DType::boolean ? DType::f64 : textual_type(to);
  return cast(b, b.library(fmt::format("parse_{}", parsed), {x}, count, {Type::tensor(parsed, x.shape())})[0], to);
}

Value format_with_six_places(Builder& b, Value x) {
  return b.library("format_fixed_f32", {x}, {product(x.shape())}, {Type::tensor(DType::string, x.shape())})[0];
}

Value join_strings(Builder& b, Value first, Value second) {
  const Dims shape = broadcast_shapes(b, first.shape(), second.shape());
  const auto spread = [&](Value x) {
    return b.map(shape, [&](const Dims& i) { return broadcast_element(texts(x), shape, i); });
  };
  return b.library("join_strings", {spread(first), spread(second)}, {product(shape)},
                   {Type::tensor(DType::string, shape)})[0];
}

Values split_strings(Builder& b, Value x, const std::string& delimiter, int64_t most_cuts) {
  return cut_strings(b, "split_strings", x, text_constant(b, delimiter), {most_cuts});
}

Values tokenize_strings(Builder& b, Value x, const std::vector<std::string>& patterns, bool separates,
                        int64_t shortest) {
  for (const std::string& pattern : patterns) library::parse_regex(pattern);  // Refuses now what the kernel would.
  const Value listed = b.constant(Tensor::of(DType::string, {std::ssize(patterns)}, patterns));
  return cut_strings(b, "tokenize_strings", x, listed, {std::ssize(patterns), separates, shortest});
}

Value change_case(Builder& b, Value x, bool to_upper) {
  return b.library("change_case", {texts(x)}, {product(x.shape()), to_upper}, {x.type()})[0];
}

Value without_words(Builder& b, Value x, const std::vector<std::string>& words, bool is_case_sensitive) {
  if (words.empty()) return texts(x);
  const auto comparable = [&](Value all) { return is_case_sensitive ? texts(all) : change_case(b, all, false); };
  const Value given = comparable(x),
              listed = comparable(b.constant(Tensor::of(DType::string, {std::ssize(words)}, words)));
  const Value stays = b.map(x.shape(), [&](const Dims& i) {
    return b.reduce(Operation::reduce_min, listed.shape(),
                    [&](const Dims& k) { return not_equal(given[i], listed[k]); });
  });
  return compress(b, x, stays, 0);
}

Value match_strings(Builder& b, Value x, const std::string& pattern) {
  library::parse_regex(pattern);  // Refuses now what the kernel would.
  return b.library("match_strings", {texts(x), text_constant(b, pattern)}, {product(x.shape())},
                   {Type::tensor(DType::boolean, x.shape())})[0];
}

}  // namespace pliant
