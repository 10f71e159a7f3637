// Reading and writing along one axis, at positions that are data.
#include "compiler/operators/gather.h"

#include "compiler/operators/cumulative.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/patterns.h"
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/call.h"

namespace pliant::torch_import::gather_family {
namespace {

Value with_an_axis(Builder& b, Value x) { return x.rank() == 0 ? unsqueeze(b, x, 0) : x; }

// Unlike x[indices], these operators do not count from the end.
Value positions_below(Builder& b, Value indices, const Dim& size) {
  if (product(indices.shape()) == 1 && is_integer(indices.dtype())) {
    const Dim only = b.element(indices);
    b.require(both(less_equal(0, only), less(only, size)), "index {} is out of range for an axis of size {}",
              {only, size});
  } else {
    require_between(b, indices, 0, size - 1, "the indices");
  }
  return indices;
}

Result embedding(Call& c) {
  const Value table = c.tensor("weight");
  return gather(c.b, table, positions_below(c.b, c.tensor("indices"), table.dim(0)), 0);
}

Result index_select(Call& c) {
  const Value x = with_an_axis(c.b, c.tensor());
  const int64_t axis = c.axis(x.rank());
  const Value result = gather(c.b, x, positions_below(c.b, with_an_axis(c.b, c.tensor("index")), x.dim(axis)), axis);
  return c.shape().empty() ? c.b.reshape(result, {}) : result;
}

Result gather_along(Call& c) {
  const Value x = with_an_axis(c.b, c.tensor());
  const int64_t axis = c.axis(x.rank());
  const Value indices = positions_below(c.b, with_an_axis(c.b, c.tensor("index")), x.dim(axis));
  return c.b.reshape(gather_elements(c.b, x, indices, axis), c.shape("index"));
}

Result take(Call& c) { return gather(c.b, flat(c.b, c.tensor()), c.tensor("indices"), 0); }

Result take_along(Call& c) {
  const Value x = c.tensor(), indices = c.tensor("indices");
  if (!c.has("dim")) return gather(c.b, flat(c.b, x), flat(c.b, indices), 0);
  const int64_t axis = normalize_axis(c.known("dim"), x.rank());
  expect_rank(indices, x.rank(), "the indices");
  const Dims shape = broadcast_shapes(c.b, replaced(x.shape(), axis, 1), indices.shape());
  return gather_elements(c.b, broadcast_to(c.b, x, replaced(shape, axis, x.dim(axis))),
                         broadcast_to(c.b, indices, shape), axis);
}

Result put(Call& c) {
  const Combine combine = c.flag("accumulate") ? Combine::add : Combine::replace;
  return c.b.reshape(scatter_elements(c.b, flat(c.b, c.tensor()), flat(c.b, c.tensor("index")),
                                      flat(c.b, c.tensor("source")), 0, combine),
                     c.shape());
}

struct Reduction {
  Combine combine = Combine::replace;
  bool averages = false;
};

Reduction reduction_in(Call& c, Combine otherwise) {
  if (!c.has("reduce")) return {otherwise};
  using enum Combine;
  constexpr Reduction kReductions[] = {{add}, {add}, {multiply}, {multiply}, {min}, {max}, {add, true}};
  return kReductions[c.choice("reduce", {"add", "sum", "multiply", "prod", "amin", "amax", "mean"})];
}

Expr neutral(Combine combine, DType dtype) {
  if (combine == Combine::min || combine == Combine::max)
    return combine == Combine::min ? highest(dtype) : lowest(dtype);
  return constant(dtype, combine == Combine::multiply ? 1 : 0);
}

Value scatter_reducing(Builder& b, Value x, Value indices, Value updates, int64_t axis, Reduction how,
                       bool includes_self) {
  const auto write = [&](Value base, const Expr& value, Combine combine) {
    return scatter_elements(b, base, indices, fill(b, indices.shape(), value), axis, combine);
  };
  if (!includes_self) x = write(x, neutral(how.combine, x.dtype()), Combine::replace);
  x = scatter_elements(b, x, indices, updates, axis, how.combine);
  if (!how.averages) return x;
  const Value counts = write(fill(b, x.shape(), Dim(includes_self ? 1 : 0)), Dim(1), Combine::add);
  return over_first(b, {x, counts}, [](const Exprs& e) {
    const Expr count = cast(max(e[1], 1), e[0].type());
    return is_float(e[0].type()) ? e[0] / count : floor_div(e[0], count);
  });
}

Value scatter_as_asked(Call& c, Combine otherwise, Value x, Value indices, Value updates, int64_t axis) {
  const bool includes_self = !c.has("include_self") || c.flag("include_self");
  return c.b.reshape(scatter_reducing(c.b, x, indices, updates, axis, reduction_in(c, otherwise), includes_self),
                     c.shape());
}

// `combine` holds unless the call names a reduction.
Result scatter(Call& c, Combine combine) {
  const Value x = with_an_axis(c.b, c.tensor());
  const int64_t axis = c.axis(x.rank());
  const Value indices = positions_below(c.b, with_an_axis(c.b, c.tensor("index")), x.dim(axis));
  if (c["src"].is_number())
    return scatter_as_asked(c, combine, x, indices, fill(c.b, indices.shape(), c.scalar("src", x.dtype())), axis);
  const Value source = with_an_axis(c.b, c.tensor("src"));
  expect_rank(source, indices.rank(), "the source");
  for (int64_t i = 0; i < source.rank(); ++i)
    c.b.require(less_equal(indices.dim(i), source.dim(i)),
                "expected axis {} of the source to have at least size {}, found {}",
                {i, indices.dim(i), source.dim(i)});
  return scatter_as_asked(c, combine, x, indices, c.b.map(indices.shape(), [&](const Dims& i) { return source[i]; }),
                          axis);
}

Result scatter_slices(Call& c, Combine combine) {
  const Value x = with_an_axis(c.b, c.tensor()), positions = flat(c.b, c.tensor("index"));
  const int64_t axis = c.axis(x.rank());
  const Dims shape = replaced(x.shape(), axis, positions.dim(0));
  const Value indices = c.b.map(shape, [&](const Dims& i) { return positions[{i[axis]}]; });
  if (c.has("value"))
    return scatter_as_asked(c, combine, x, indices, fill(c.b, shape, c.scalar("value", x.dtype())), axis);
  positions_below(c.b, positions, x.dim(axis));
  Value source = with_an_axis(c.b, c.tensor("source"));
  if (c.has("alpha") && !identical(c["alpha"], Integer{1}))
    source = over_first(c.b, {source}, [&](const Exprs& e) { return e[0] * c.scalar("alpha", e[0].type()); });
  return scatter_as_asked(c, combine, x, indices, source, axis);
}

Dim count_classes(Builder& b, Value labels) {
  require_between(b, labels, 0, kMaxElements, "the classes");
  return max(b.element(reduce(b, Operation::reduce_max, labels, axes_from(labels.rank(), 0))), -1) + 1;
}

Result one_hot_classes(Call& c) {
  const Value labels = c.tensor();
  const Dim depth =
      c.context.decide(equal(c.integer("num_classes"), -1)) ? count_classes(c.b, labels) : c.integer("num_classes");
  return one_hot(c.b, positions_below(c.b, labels, depth), depth, -1, Dim(0), Dim(1));
}

Result bincount(Call& c) {
  const Value labels = c.tensor();
  Value weights = c.has("weights") ? c.tensor("weights") : fill(c.b, labels.shape(), Dim(1));
  if (c.has("weights") && weights.dtype() != DType::f32) weights = cast(c.b, weights, DType::f64);
  const Value zeros =
      fill(c.b, {max(count_classes(c.b, labels), c.integer("minlength"))}, constant(weights.dtype(), 0));
  return scatter_elements(c.b, zeros, labels, weights, 0, Combine::add);
}

Result embedding_bag(Call& c) {
  const Value table = c.tensor("weight"), offsets = cast(c.b, c.tensor("offsets"), DType::i64);
  const Value words = positions_below(c.b, c.tensor("indices"), table.dim(0));
  const Dim count = words.dim(0), bags = max(offsets.dim(0) - (c.flag("include_last_offset") ? 1 : 0), 0);
  require_between(c.b, offsets, 0, count, "the offsets");
  const Value starts = scatter_elements(c.b, fill(c.b, {count + 1}, Dim(0)), offsets,
                                        fill(c.b, offsets.shape(), Dim(1)), 0, Combine::add);
  const Value begun = cumulative(c.b, starts, 0, {});
  Value rows = gather(c.b, table, words, 0);
  if (const Value factors = c.tensor("per_sample_weights"))
    rows = elementwise(c.b, {rows, unsqueeze(c.b, factors, 1)}, [](const Exprs& e) { return e[0] * e[1]; });
  // Padding goes to one more bag, which is dropped.
  const Dim padding = c.has("padding_idx") ? mod(c.integer("padding_idx"), table.dim(0)) : -1;
  const Value targets = c.b.map(rows.shape(), [&](const Dims& i) {
    return select(equal(cast(words[{i[0]}], DType::i64), padding), bags, begun[{i[0]}] - 1);
  });
  const Reduction how{c.known("mode") == 2 ? Combine::max : Combine::add, c.known("mode") == 1};
  const Value all = scatter_reducing(c.b, fill(c.b, {bags + 1, table.dim(1)}, constant(rows.dtype(), 0)), targets, rows,
                                     0, how, false);
  const Unusable unneeded{"only the first result of embedding_bag is supported"};
  return Tuple({c.result(narrow_axis(c.b, all, 0, 0, bags)), unneeded, unneeded, unneeded});
}

const OperatorFamily kFamily{
    {"embedding(Tensor weight, Tensor indices, int padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False)",
     embedding},
    {"embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool "
     "sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int? padding_idx=None)",
     embedding_bag, kInFloat32},
    {"index_select(Tensor self, int dim, Tensor index)", index_select},
    {"gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False)", gather_along},
    {"take(Tensor self, Tensor indices|index)", take},
    {"take_along_dim(Tensor self, Tensor indices, int? dim=None)", take_along},
    {"put(Tensor self, Tensor index, Tensor source, bool accumulate=False)", put},
    {"(Tensor self, int dim, Tensor index, Operand src|value, *, str? reduce=None)",
     {{"scatter", with<scatter, Combine::replace>}, {"scatter_add", with<scatter, Combine::add>}}},
    {"scatter_reduce(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True)",
     with<scatter, Combine::replace>, kInFloat32},
    {"(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1)",
     {{"index_add", with<scatter_slices, Combine::add>}, {"index_copy", with<scatter_slices, Combine::replace>}},
     kInFloat32},
    {"index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool include_self=True)",
     with<scatter_slices, Combine::replace>, kInFloat32},
    {"index_fill(Tensor self, int dim, Tensor index, Operand value)", with<scatter_slices, Combine::replace>},
    {"one_hot(Tensor self, int num_classes=-1)", one_hot_classes},
    {"bincount(Tensor self, Tensor? weights=None, int minlength=0)", bincount},
};

}  // namespace
}  // namespace pliant::torch_import::gather_family
