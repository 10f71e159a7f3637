// Operators that are a few calls of others, as they are in PyTorch.
#include <cmath>
#include <utility>

#include "compiler/operators/gather.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/search.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/files/element_types.h"

namespace pliant::torch_import::composites_family {
namespace {

Tuple list_of(const Dims& numbers) {
  Objects items;
  for (const Dim& number : numbers) items.emplace_back(Integer{number});
  return Tuple(std::move(items));
}

Object in_type(Call& c, const Object& x, DType dtype) { return c.apply("to", {x, Integer{code_of(dtype)}}); }

Result all_close(Call& c) { return Boolean{c.context.truth(c.apply("all", {c.apply("isclose", c.values())}))}; }

Result chain_of_products(Call& c) {
  const Objects factors = c.items("tensors");
  if (factors.empty()) throw Error(ErrorCode::model, "expected matrices to multiply, found none");
  // A chain that ends in a vector is cheapest from that end.
  const bool is_backward = c.context.shape(factors.back().as<TensorRef>("a tensor")).size() == 1;
  Object result = c.apply("clone", {is_backward ? factors.back() : factors.front()});
  for (size_t i = 1; i < factors.size(); ++i)
    result =
        c.apply("matmul", is_backward ? Objects{factors[factors.size() - 1 - i], result} : Objects{result, factors[i]});
  return result;
}

// With a beta of 0, `self` is not read.
Object added_to_self(Call& c, const Object& term) {
  Object scaled = c.apply("mul", {term, c["alpha"]});
  if (!c.context.decide(c.context.truth(c["beta"]))) return scaled;
  return c.apply("add", {scaled, c["self"], c["beta"]});
}

Result kronecker_product(Call& c) {
  const size_t rank = std::max(c.shape().size(), c.shape("other").size());
  const auto padded = [&](const Dims& shape) { return joined(Dims(rank - shape.size(), 1), shape); };
  const Dims outer = padded(c.shape()), inner = padded(c.shape("other"));
  Dims first, second, shape;
  for (size_t axis = 0; axis < rank; ++axis) {
    first.insert(first.end(), {outer[axis], 1});
    second.insert(second.end(), {1, inner[axis]});
    shape.push_back(outer[axis] * inner[axis]);
  }
  const Object pairs = c.apply("mul", {c.context.tensor(c.b.reshape(c.tensor(), first)),
                                       c.context.tensor(c.b.reshape(c.tensor("other"), second))});
  return c.b.reshape(c.context.read(pairs.as<TensorRef>("a tensor")), shape);
}

Result block_diagonal(Call& c) {
  Objects blocks = c.items("tensors");
  Dims starts{0};
  for (Object& block : blocks) {
    block = c.apply("atleast_2d", {block});
    const Value elements = c.context.read(block.as<TensorRef>("a tensor"));
    expect_rank(elements, 2, "a block");
    starts.push_back(starts.back() + elements.dim(1));
  }
  for (size_t i = 0; i < blocks.size(); ++i)
    blocks[i] = c.apply("constant_pad_nd", {blocks[i], list_of({starts[i], starts.back() - starts[i + 1]})});
  return c.apply("cat", {Tuple(blocks)});
}

Result cartesian_product(Call& c) {
  if (c.items("tensors").size() == 1) return c.items("tensors")[0];
  Objects columns = items_of(c.context, c.apply("meshgrid", {c["tensors"]}));
  for (Object& column : columns) column = c.apply("flatten", {column});
  return c.apply("stack", {Tuple(columns), Integer{1}});
}

Result combinations(Call& c) {
  const Value x = c.tensor();
  expect_rank(x, 1, "the input");
  const int64_t size = c.known("r"), gap = c.flag("with_replacement") ? 0 : 1;
  if (size < 0 || std::cmp_greater(size, kMaxRank))
    throw Error(ErrorCode::model, "expected `r` from 0 to {}, found {}", kMaxRank, size);
  if (size == 0) return narrow_axis(c.b, x, 0, 0, 0);
  const Value is_rising = c.b.map(Dims(size, x.dim(0)), [&](const Dims& i) {
    Expr so_far = constant(DType::boolean, 1);
    for (int64_t n = 1; n < size; ++n) so_far = so_far & (Expr(i[n - 1] + gap) <= i[n]);
    return so_far;
  });
  return gather(c.b, x, transpose(c.b, nonzero(c.b, is_rising), {1, 0}), 0);
}

Result logspace(Call& c) {
  const Object exponents = call_operator(
      c.context, "linspace", {{c["start"], c["end"], c["steps"]}, {{"dtype", Integer{code_of(DType::f64)}}}});
  return in_type(c, c.apply("pow", {c["base"], exponents}), c.dtype(DType::f32));
}

Result float_power(Call& c) {
  const auto wide = [&](const Object& x) { return x.is_number() ? x : in_type(c, x, DType::f64); };
  return c.apply("pow", {wide(c["self"]), wide(c["exponent"])});
}

Result limit_norms(Call& c) {
  const int64_t rank = std::ssize(c.shape());
  const Object norms = c.apply("linalg_vector_norm",
                               {c["self"], c["p"], list_of(removed(leading_axes(rank), c.axis(rank))), Boolean{1}});
  return pointwise(c, {c["self"], norms, c["maxnorm"]}, Domain::floats,
                   [](const Exprs& e) { return select(e[1] > e[2], e[0] * (e[2] / (e[1] + 1e-7)), e[0]); });
}

Result distances_of_pairs(Call& c) {
  expect_rank(c.tensor(), 2, "the points");
  const Integer count{c.shape()[0]};
  const Object pairs = c.apply("triu_indices", {count, count, Integer{1}});
  const auto points = [&](int64_t side) {
    return c.apply("index_select", {c["self"], Integer{0}, c.apply("select", {pairs, Integer{0}, Integer{side}})});
  };
  return c.apply("linalg_vector_norm", {c.apply("sub", {points(0), points(1)}), c["p"], Integer{1}});
}

Result new_tensor(Call& c) {
  const Object dtype = Integer{code_of(c.dtype(c.ref().dtype))};
  return call_operator(c.context, c["data"].is<TensorRef>() ? "clone" : "tensor", {{c["data"]}, {{"dtype", dtype}}});
}

Result vandermonde(Call& c) {
  const Object powers = c.apply("arange", {c.has("N") ? c["N"] : Integer{c.tensor().dim(-1)}});
  const Object rising = c.apply("pow", {c.apply("unsqueeze", {c["self"], Integer{-1}}), powers});
  return c.flag("increasing") ? rising : c.apply("flip", {rising, Integer{-1}});
}

const OperatorFamily kFamily{
    {"allclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False)", all_close},
    {"(Tensor self)",
     {{"_is_all_true", [](Call& c) -> Result { return c.apply("all", c.values()); }},
      {"_is_any_true", [](Call& c) -> Result { return c.apply("any", c.values()); }},
      {"msort", [](Call& c) -> Result { return item_at(c.context, c.apply("sort", {c["self"], Integer{0}}), 0); }}}},
    {"(Tensor[] tensors|matrices)",
     {{"linalg_multi_dot|chain_matmul", chain_of_products},
      {"block_diag", block_diagonal},
      {"cartesian_prod", cartesian_product}}},
    {"linalg_vecdot(Tensor x, Tensor y, *, int dim=-1)",
     [](Call& c) -> Result { return c.apply("sum", {c.apply("mul", {c["x"], c["y"]}), c["dim"]}); }},
    {"linalg_diagonal(Tensor A, *, int offset=0, int dim1=-2, int dim2=-1)",
     [](Call& c) -> Result { return c.apply("diagonal", c.values()); }},
    {"addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1)",
     [](Call& c) -> Result { return added_to_self(c, c.apply("outer", {c["vec1"], c["vec2"]})); }},
    {"addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1)",
     [](Call& c) -> Result {
       return added_to_self(c, c.apply("tensordot", {c["batch1"], c["batch2"], list_of({0, 2}), list_of({0, 1})}));
     }},
    {"combinations(Tensor self, int r=2, bool with_replacement=False)", combinations},
    {"kron(Tensor self, Tensor other)", kronecker_product},
    {"diagflat(Tensor self, int offset=0)",
     [](Call& c) -> Result { return c.apply("diag", {c.apply("ravel", {c["self"]}), c["offset"]}); }},
    {"logspace(Operand start, Operand end, int steps, float base=10.0, *, int? dtype=None)", logspace},
    {"float_power(Operand self, Operand exponent)", float_power},
    {"renorm(Tensor self, Scalar p, int dim, Scalar maxnorm)", limit_norms},
    {"pdist|_pdist_forward(Tensor self, float p=2)", distances_of_pairs},
    {"new_tensor(Tensor self, Any data, *, int? dtype=None)", new_tensor},
    {"vander(Tensor self|x, int? N=None, bool increasing=False)", vandermonde},
    {"linalg_vander(Tensor self|x, *, int? N=None, bool increasing=True)", vandermonde},
};

}  // namespace
}  // namespace pliant::torch_import::composites_family
