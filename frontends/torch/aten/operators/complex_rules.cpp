// The operators whose complex form follows from their real one, because they are linear in each operand.
#include <algorithm>
#include <bit>

#include "frontends/torch/aten/complex.h"
#include "frontends/torch/aten/result_layouts.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/files/element_types.h"

namespace pliant::torch_import::complex_rules_family {
namespace {

// Tensors that choose among elements, and numbers that become elements.
constexpr std::string_view kSelectors[] = {"index", "indices", "mask", "condition", "repeats"};
constexpr std::string_view kFillers[] = {"value", "fill_value", "padding_value", "data", "s"};

[[noreturn]] void refuse_complex(std::string_view parameter) {
  throw Error(ErrorCode::unsupported, "a complex `{}` is not supported", parameter);
}

// The parts of a Python complex are Python floats, unless only a tensor will do.
Object part_for(Call& c, size_t position, int part) {
  const Object& whole = c.values()[position];
  Object result = complex_part(c.context, whole, part);
  const TensorRef* tensor = whole.get_if<TensorRef>();
  if (!tensor || !tensor->is_complex || !tensor->is_number || c.schema().type_at(position) == "Tensor") return result;
  return c.context.item(c.context.read(*result.get_if<TensorRef>()));
}

// The arguments, with one part in place of each that holds elements.
Objects with_parts(Call& c, int part) {
  Objects values = c.values();
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string_view name = c.schema().name_at(i);
    if (name == "dtype" && c.has(name))
      values[i] = Integer{code_of(scalar_type(c.known(name)).dtype)};
    else if (c.schema().takes_tensors(i) ? std::ranges::count(kSelectors, name) == 0
                                         : std::ranges::count(kFillers, name) > 0)
      values[i] = part_for(c, i, part);
    else if (is_complex(c.context, values[i]))
      refuse_complex(name);
  }
  return values;
}

bool asks_for_real(Call& c) { return c.has("dtype") && !is_complex_code(c.known("dtype")); }

// f(a + bi) = f(a) + f(b)i
Object linear(Call& c, const RealForm& real) {
  if (c.has("reduce")) throw Error(ErrorCode::unsupported, "`reduce` is not supported for complex tensors");
  Object re = real(with_parts(c, 0));
  if (!asks_for_real(c)) return from_parts(c.context, re, real(with_parts(c, 1)));
  if (c.dtype(DType::f32) != DType::boolean) return re;
  return call_operator(c.context, "logical_or", {{re, real(with_parts(c, 1))}});
}

// The elements are real, whatever their type.
Object real_valued(Call& c, const RealForm& real) {
  if (is_complex(c.context, c["start"]) || is_complex(c.context, c["end"])) return linear(c, real);
  Object re = real(with_parts(c, 0));
  return asks_for_real(c) ? re : from_parts(c.context, re, complex_part(c.context, re, 1));
}

// The arguments of a product, each of whose complex factors is replaced by one of its parts.
class Product {
 public:
  Product(Call& call, std::string_view addend) : c_(call), addend_(call.schema().position_of(addend)) {
    for (size_t i = 0; i < c_.values().size(); ++i) {
      if (i == addend_) continue;
      if (c_.schema().takes_tensors(i))
        for (const Object& factor : c_.items(c_.schema().name_at(i))) count_ += is_complex(c_.context, factor) ? 1 : 0;
      else if (is_complex(c_.context, c_.values()[i]))
        refuse_complex(c_.schema().name_at(i));
    }
    if (count_ == 0) {  // Only the addend is complex, and it needs two terms.
      Object& factor = values_[addend_ == 0 ? 1 : 0];
      factor = c_.apply("add", {factor, complex_number(c_.context, 0, 0)});
      count_ = 1;
    }
    if (count_ > kMostFactors)
      throw Error(ErrorCode::limit, "a product of {} complex tensors is past the limit of {}", count_, kMostFactors);
  }

  unsigned terms() const { return 1U << count_; }

  // The bits of `term` say which factors give their imaginary part. The first two terms take the addend's parts.
  Objects arguments(unsigned term) const {
    Objects values = values_;
    unsigned bits = term;
    const auto choose = [&](Object& factor) {
      if (!is_complex(c_.context, factor)) return;
      factor = complex_part(c_.context, factor, static_cast<int>(bits % 2));
      bits /= 2;
    };
    for (size_t i = 0; i < values.size(); ++i) {
      if (i == addend_) {
        values[i] = complex_part(c_.context, values[i], term == 0 ? 0 : 1);
        if (term > 1) values[i] = complex_part(c_.context, values[i], 1);
      } else if (c_.schema().type_at(i) == "Tensor[]") {
        Objects factors = items_of(c_.context, values[i]);
        std::ranges::for_each(factors, choose);
        values[i] = Tuple(std::move(factors));
      } else {
        choose(values[i]);
      }
    }
    return values;
  }

 private:
  static constexpr int kMostFactors = 8;

  Call& c_;
  Objects values_ = c_.values();
  std::optional<size_t> addend_;
  int count_ = 0;
};

// f(a + bi, c + di) = f(a, c) - f(b, d) + (f(b, c) + f(a, d))i, and likewise for more factors.
Object multiplied_out(Call& c, const RealForm& real, std::string_view addend) {
  const Product product(c, addend);
  Objects sums{real(product.arguments(0)), real(product.arguments(1))};
  for (unsigned term = 2; term < product.terms(); ++term) {
    const int power_of_i = std::popcount(term) % 4;
    Object& sum = sums[power_of_i % 2];
    sum = call_operator(c.context, power_of_i < 2 ? "add" : "sub", {{sum, real(product.arguments(term))}});
  }
  return from_parts(c.context, sums[0], sums[1]);
}

Object product(Call& c, const RealForm& real) { return multiplied_out(c, real, "bias"); }
Object self_plus_product(Call& c, const RealForm& real) { return multiplied_out(c, real, "self"); }

Object add_scaled(Call& c, const RealForm& real, std::string_view name) {
  if (!is_complex(c.context, c["alpha"])) return linear(c, real);
  return call_operator(c.context, name, {{c["self"], call_operator(c.context, "mul", {{c["other"], c["alpha"]}})}});
}

Object convert(Call& c, const RealForm&) {
  const TensorRef &x = c.ref(), &like = c.has("other") ? c.ref("other") : x;
  const int64_t code = c.has("dtype") ? c.known("dtype") : code_of(like.dtype, like.is_complex);
  if (code != code_of(x.dtype, x.is_complex) || c.flag("copy"))
    return call_operator(c.context, "_to_copy",
                         {{x}, {{"dtype", Integer{code}}, {"memory_format", c["memory_format"]}}});
  if (!c.has("memory_format") || c.known("memory_format") == kPreserveFormat) return x;
  return call_operator(c.context, "contiguous", {{x}, {{"memory_format", c["memory_format"]}}});
}

const ComplexRules kRules{
    {"size|sym_size|shape|_shape_as_tensor|len|dim|numel|sym_numel|dtype|element_size|layout|is_floating_point|"
     "is_complex|is_cpu|is_cuda|is_xpu|is_mps|is_meta|is_sparse|is_nested|is_quantized|is_mkldnn|requires_grad|"
     "is_contiguous|_assert_tensor_metadata",
     unchanged},
    {"view|_unsafe_view|reshape|view_as|reshape_as|flatten|ravel|unflatten|squeeze|unsqueeze|atleast_1d|atleast_2d|"
     "atleast_3d|permute|transpose|swapaxes|swapdims|mT|t|numpy_T|movedim|moveaxis|expand|broadcast_to|expand_as|"
     "select|__getitem__|slice|narrow|as_strided|unfold|diagonal|detach|alias|data|positive|contiguous|split|"
     "unsafe_split|split_with_sizes|unsafe_split_with_sizes|chunk|unsafe_chunk|tensor_split|vsplit|hsplit|dsplit|"
     "unbind",
     unchanged},
    {"to|type_as|as_tensor|cpu|detach_|lift_fresh|resolve_conj|resolve_neg|requires_grad_",
     [](Call& c, const RealForm& real) { return c.has("self") ? convert(c, real) : linear(c, real); }},

    {"clone|_to_copy|lift_fresh_copy|copy|fill|zero|full|new_full|full_like|tensor|new_tensor|scalar_tensor|rand|rand_"
     "like|cat|"
     "concat|concatenate|stack|hstack|vstack|row_stack|dstack|column_stack|pad_sequence|flip|fliplr|flipud|rot90|roll|"
     "repeat|tile|repeat_interleave|pad|constant_pad_nd|reflection_pad1d|reflection_pad2d|reflection_pad3d|"
     "replication_pad1d|replication_pad2d|replication_pad3d|pixel_shuffle|pixel_unshuffle|channel_shuffle|tril|triu|"
     "diag|diag_embed|fill_diagonal|select_scatter|slice_scatter|diagonal_scatter|index|_unsafe_index|index_put|"
     "_index_put_impl|masked_select|masked_scatter|masked_fill|where|embedding|index_select|gather|take|take_along_dim|"
     "put|scatter|scatter_add|index_add|index_copy|index_fill",
     linear},
    {"rsub|neg|negative|sum|mean|cumsum|diff|trace", linear},
    {"add", [](Call& c, const RealForm& real) { return add_scaled(c, real, "add"); }},
    {"sub|subtract", [](Call& c, const RealForm& real) { return add_scaled(c, real, "sub"); }},
    {"zeros|empty|ones|new_zeros|new_empty|new_ones|zeros_like|empty_like|ones_like|eye|linspace", real_valued},

    {"mul|multiply|matmul|linalg_matmul|mm|bmm|mv|dot|inner|outer|ger|kron|einsum|tensordot|cross|linalg_cross|linear|"
     "bilinear|"
     "conv1d|"
     "conv2d|conv3d|conv_transpose1d|conv_transpose2d|conv_transpose3d|convolution|_convolution",
     product},
    {"addmm|addmv|baddbmm|addcmul", self_plus_product},
};

}  // namespace
}  // namespace pliant::torch_import::complex_rules_family
