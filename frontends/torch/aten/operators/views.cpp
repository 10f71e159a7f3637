// Operators whose result shares its elements with their input, so that a write to one shows in the other.
#include "frontends/torch/aten/views.h"

#include <algorithm>
#include <numeric>

#include "compiler/operators/operands.h"
#include "compiler/operators/reshape.h"
#include "frontends/torch/aten/complex.h"
#include "frontends/torch/aten/table.h"

namespace pliant::torch_import::views_family {
namespace {

int64_t rank_of(Call& c) { return std::ssize(c.shape()); }

std::vector<int64_t> all_axes(int64_t rank) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Result ravel(Call& c) { return viewed_as(c.context, packed_as(c.context, c.ref(), {}), {product(c.shape())}); }

Result reshape_to(Call& c, decltype(reshaped)* in_shape) {
  const Dims wanted = c.has("other") ? c.shape("other") : c.integers("size");
  return in_shape(c.context, c.ref(), reshape(c.b, read_planes(c.context, c.ref()).re, wanted).shape());
}

Result reinterpret(Call& c) {
  const Value x = c.tensor();
  const DType dtype = c.dtype(x.dtype());
  if (size_of(dtype) != size_of(x.dtype()) || dtype == DType::boolean)
    throw Error(ErrorCode::unsupported, "cannot view {} as {}", x.dtype(), dtype);
  return c.context.perhaps_copy(c.ref(), c.b.map(x.shape(), [&](const Dims& i) { return bitcast(x[i], dtype); }),
                                c.context.layout(c.ref()));
}

Result flatten(Call& c) {
  const Dims shape = c.shape();
  const int64_t rank = rank_of(c);
  if (rank == 0) return reshaped(c.context, c.ref(), {1});
  const int64_t first = c.axis(rank, "start_dim"), end = c.axis(rank, "end_dim") + 1;
  return reshaped(c.context, c.ref(),
                  joined(inserted(part_of(shape, 0, first), first, product(part_of(shape, first, end))),
                         part_of(shape, end, rank)));
}

Result unflatten(Call& c) {
  const Dims shape = c.shape();
  const int64_t axis = normalize_axis(c.known("dim"), rank_of(c));
  const Dims sizes = reshape(c.b, fill(c.b, {shape[axis]}, 0.0), c.integers("sizes")).shape();
  return viewed_as(c.context, c.ref(),
                   joined(joined(part_of(shape, 0, axis), sizes), part_of(shape, axis + 1, rank_of(c))));
}

Result squeeze_axes(Call& c) {
  const Dims shape = c.shape();
  std::vector<int64_t> axes = c.has("dim") ? c.axes(rank_of(c)) : all_axes(rank_of(c));
  std::ranges::sort(axes, std::greater());
  TensorRef x = c.ref();
  for (const int64_t axis : axes) {
    if (shape.empty() || !c.context.decide(equal(shape[axis], 1))) continue;
    x = selected(c.context, x, axis, 0);
  }
  return x;
}

Result unsqueeze_axis(Call& c) {
  const int64_t axis = c.axis(rank_of(c) + 1);
  const auto source = [axis](const Dims& index) { return removed(index, axis); };
  return c.context.view(c.ref(), {inserted(c.shape(), axis, 1), source});
}

Result permute(Call& c) {
  expect_count(c.integers("dims"), rank_of(c), "the permutation");
  return permuted(c.context, c.ref(), c.axes(rank_of(c), "dims"));
}

Result swap_axes(Call& c) {
  std::vector<int64_t> axes = all_axes(rank_of(c));
  if (!axes.empty()) std::swap(axes[c.axis(rank_of(c), "dim0")], axes[c.axis(rank_of(c), "dim1")]);
  return permuted(c.context, c.ref(), axes);
}

Result reverse_axes(Call& c) {
  std::vector<int64_t> axes = all_axes(rank_of(c));
  std::ranges::reverse(axes);
  return permuted(c.context, c.ref(), axes);
}

Result move_axes(Call& c) {
  const int64_t rank = rank_of(c);
  if (rank == 0) return c.ref();
  const std::vector<int64_t> from = c.axes(rank, "source"), to = c.axes(rank, "destination");
  expect_count(c.integers("destination"), std::ssize(from), "the destination");
  std::vector<int64_t> rest = all_axes(rank), axes;
  std::erase_if(rest, [&](int64_t axis) { return std::ranges::count(from, axis) > 0; });
  auto next = rest.begin();
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto moved = std::ranges::find(to, axis);
    axes.push_back(moved == to.end() ? *next++ : from[moved - to.begin()]);
  }
  return permuted(c.context, c.ref(), axes);
}

Result expand_to(Call& c) {
  const Dims old = c.shape();
  Dims shape = c.has("other") ? c.shape("other") : c.integers("size");
  const int64_t added = std::ssize(shape) - std::ssize(old);
  for (int64_t axis = std::max<int64_t>(added, 0); added >= 0 && axis < std::ssize(shape); ++axis)
    if (shape[axis] != old[axis - added])
      shape[axis] = select(c.b.decide(equal(shape[axis], -1)), old[axis - added], shape[axis]);
  require_sizes(c.b, shape, "the shape");
  broadcast_to(c.b, read_planes(c.context, c.ref()).re, shape);
  const auto source = [=](const Dims& index) {
    Dims own = part_of(index, added, std::ssize(index));
    for (size_t axis = 0; axis < own.size(); ++axis)
      if (old[axis] != shape[added + axis]) own[axis] = own[axis] * not_equal(old[axis], 1);
    return own;
  };
  return c.context.view(c.ref(), {shape, source});
}

Result select_position(Call& c) {
  const int64_t axis = normalize_axis(c.known("dim"), rank_of(c));
  return selected(c.context, c.ref(), axis, checked_position(c.b, c.integer("index"), c.shape()[axis]));
}

Result slice_axis(Call& c) {
  return sliced(c.context, c.ref(), normalize_axis(c.known("dim"), rank_of(c)), c.has("start") ? c.integer("start") : 0,
                c.has("end") ? c.integer("end") : saturating::kMax, c.integer("step"));
}

Result narrow(Call& c) {
  const int64_t axis = normalize_axis(c.known("dim"), rank_of(c));
  const Dim size = c.shape()[axis], given = computed(c.b, c.scalar("start", DType::i64)), length = c.integer("length");
  const Dim start = select(less(given, 0), given + size, given);
  c.b.require(both(both(less_equal(0, start), less_equal(start, size)),
                   both(less_equal(0, length), less_equal(length, size - start))),
              "{} elements from {} on are out of range for an axis of size {}", {length, given, size});
  return narrowed(c.context, c.ref(), axis, start, length);
}

Result windows(Call& c) {
  const Dims shape = c.shape();
  const int64_t axis = normalize_axis(c.known("dimension"), rank_of(c));
  const Dim size = c.integer("size"), step = c.integer("step");
  c.b.require(both(less(0, step), both(less_equal(0, size), less_equal(size, shape[axis]))),
              "windows of {} with a step of {} do not fit an axis of size {}", {size, step, shape[axis]});
  const auto source = [=](const Dims& index) {
    return replaced(removed(index, std::ssize(shape)), axis, index[axis] * step + index.back());
  };
  return c.context.view(c.ref(),
                        {joined(replaced(shape, axis, floor_div(shape[axis] - size, step) + 1), {size}), source});
}

Result diagonal(Call& c) {
  const Dims shape = c.shape();
  int64_t first = normalize_axis(c.known("dim1"), rank_of(c)), second = normalize_axis(c.known("dim2"), rank_of(c));
  if (first == second) throw Error(ErrorCode::model, "expected distinct axes, found axis {} twice", first);
  Dim offset = clamp(c.integer("offset"), -kMaxElements, kMaxElements);
  if (first > second) {
    std::swap(first, second);
    offset = -offset;
  }
  const Dim row = max(-offset, 0), column = max(offset, 0),
            length = max(min(shape[first] - row, shape[second] - column), 0);
  const auto source = [=](const Dims& index) {
    return inserted(inserted(removed(index, std::ssize(index) - 1), first, row + index.back()), second,
                    column + index.back());
  };
  return c.context.view(c.ref(), {joined(removed(removed(shape, second), first), {length}), source});
}

Result with_strides(Call& c) {
  const bool may_have_offset = c.has("storage_offset") && c.context.heap.may_be_derived(c.ref().storage);
  if (c.ref().steps || c.context.layout(c.ref()) != Layout::dense() || may_have_offset)
    throw Error(ErrorCode::unsupported, "expected a contiguous tensor that is no view; clone() it first");
  const Dims shape = c.integers("size"), strides = c.integers("stride");
  const Dim count = product(c.shape()), offset = c.has("storage_offset") ? c.integer("storage_offset") : 0;
  expect_count(strides, std::ssize(shape), "the strides");
  require_sizes(c.b, joined(joined(shape, strides), {offset}), "the sizes and strides");
  Dim room = count - 1 - offset, fits = less_equal(0, room);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    fits = both(
        fits, less_equal(strides[axis], select(less(1, shape[axis]), floor_div(room, shape[axis] - 1), strides[axis])));
    room = room - (shape[axis] - 1) * strides[axis];
  }
  c.b.require(either(equal(product(shape), 0), fits), "the sizes and strides reach past the {} elements of the tensor",
              {count});
  const auto source = [=](const Dims& index) {
    return Dims{std::inner_product(index.begin(), index.end(), strides.begin(), offset)};
  };
  return c.context.view(viewed_as(c.context, c.ref(), {count}), {shape, source});
}

Result copy_of_view(Call& c, std::string_view viewing_operator) {
  const Object view = call_operator(c.context, viewing_operator, {c.items("...")});
  return from_planes(c.context, read_planes(c.context, view.as<TensorRef>("a tensor")));
}

Result at_least(Call& c, int64_t rank) {
  Dims shape = c.shape();
  while (std::ssize(shape) < rank) shape = inserted(shape, shape.size() == 2 ? 2 : 0, 1);
  return viewed_as(c.context, c.ref(), shape);
}

const OperatorFamily kFamily{
    {"view(Tensor self, int dtype)", reinterpret},
    {"(Tensor self, list size|shape)",
     {{"view|_unsafe_view", with<reshape_to, viewed_as>}, {"reshape", with<reshape_to, reshaped>}}},
    {"(Tensor self, Tensor other)",
     {{"view_as", with<reshape_to, viewed_as>}, {"reshape_as", with<reshape_to, reshaped>}}},
    {"flatten(Tensor self, int start_dim=0, int end_dim=-1)", flatten},
    {"ravel(Tensor self)", ravel},
    {"unflatten(Tensor self, int dim, int[] sizes)", unflatten},
    {"squeeze(Tensor self, int[]? dim=None)", squeeze_axes},
    {"unsqueeze(Tensor self, int dim)", unsqueeze_axis},
    {"(Tensor self)",
     {{"atleast_1d", with<at_least, 1>}, {"atleast_2d", with<at_least, 2>}, {"atleast_3d", with<at_least, 3>}}},
    {"permute(Tensor self, int[] dims)", permute},
    {"transpose|swapaxes|swapdims|mT|mH|adjoint(Tensor self, int dim0|axis0=-2, int dim1|axis1=-1)", swap_axes},
    {"t|numpy_T|matrix_H(Tensor self)", reverse_axes},
    {"movedim|moveaxis(Tensor self, int[] source, int[] destination)", move_axes},
    {"expand|broadcast_to(Tensor self, int[] size, *, bool implicit=False)", expand_to},
    {"expand_as(Tensor self, Tensor other)", expand_to},
    {"select(Tensor self, int dim, int index)", select_position},
    {"__getitem__(Tensor self, int index, *, int dim=0)", select_position},
    {"slice(Tensor self, int dim=0, int? start=None, int? end=None, int step=1)", slice_axis},
    {"narrow(Tensor self, int dim, Operand start, int length)", narrow},
    {"as_strided(Tensor self, int[] size, int[] stride, int? storage_offset=None)", with_strides},
    {"alias_copy(...)", [](Call& c) { return copy_of_view(c, "alias"); }},
    {"diagonal_copy(...)", [](Call& c) { return copy_of_view(c, "diagonal"); }},
    {"expand_copy(...)", [](Call& c) { return copy_of_view(c, "expand"); }},
    {"narrow_copy(...)", [](Call& c) { return copy_of_view(c, "narrow"); }},
    {"permute_copy(...)", [](Call& c) { return copy_of_view(c, "permute"); }},
    {"select_copy(...)", [](Call& c) { return copy_of_view(c, "select"); }},
    {"slice_copy(...)", [](Call& c) { return copy_of_view(c, "slice"); }},
    {"squeeze_copy(...)", [](Call& c) { return copy_of_view(c, "squeeze"); }},
    {"t_copy(...)", [](Call& c) { return copy_of_view(c, "t"); }},
    {"transpose_copy(...)", [](Call& c) { return copy_of_view(c, "transpose"); }},
    {"unfold_copy(...)", [](Call& c) { return copy_of_view(c, "unfold"); }},
    {"unsqueeze_copy(...)", [](Call& c) { return copy_of_view(c, "unsqueeze"); }},
    {"view_copy(...)", [](Call& c) { return copy_of_view(c, "view"); }},
    {"unfold(Tensor self, int dimension, int size, int step)", windows},
    {"diagonal(Tensor self, int offset=0, int dim1=0, int dim2=1)", diagonal},
};

}  // namespace
}  // namespace pliant::torch_import::views_family
