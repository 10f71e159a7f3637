// Copies whose elements are those of the input, in other places.
#include <algorithm>

#include "compiler/operators/cumulative.h"
#include "compiler/operators/gather.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/pad.h"
#include "compiler/operators/patterns.h"
#include "compiler/operators/reduce.h"
#include "compiler/operators/reshape.h"
#include "compiler/operators/search.h"
#include "frontends/torch/aten/call.h"
#include "frontends/torch/aten/table.h"

namespace pliant::torch_import::rearranging_family {
namespace {

Result flip(Call& c) {
  Value x = c.tensor();
  for (const int64_t axis : c.has("dims") ? c.axes(x.rank(), "dims") : std::vector<int64_t>{c.name == "fliplr" ? 1 : 0})
    if (x.rank() > 0) x = reverse(c.b, x, axis);
  return x;
}

Result rotate(Call& c) {
  Value x = c.tensor();
  const std::vector<int64_t> axes = c.items("dims").empty() ? std::vector<int64_t>{0, 1} : c.axes(x.rank(), "dims");
  if (axes.size() != 2) throw Error(ErrorCode::model, "expected two axes, found {}", axes.size());
  const auto [first, second] = std::minmax(axes[0], axes[1]);
  for (int64_t turns = mod(c.known("k"), 4).constant_term(); turns > 0; --turns)
    x = move_axis(c.b, move_axis(c.b, reverse(c.b, x, axes[1]), second, first), first + 1, second);
  return x;
}

Result triangle_positions(Call& c) {
  const Dims shape{c.integer("row"), c.integer("col")};
  require_sizes(c.b, shape, "the shape");
  const Triangle kept = c.name.starts_with("tril") ? Triangle::lower : Triangle::upper;
  return cast(c.b,
              nonzero(c.b, triangle(c.b, fill(c.b, shape, constant(DType::boolean, 1)), kept, c.integer("offset"))),
              c.dtype(DType::i64));
}

Result roll(Call& c) {
  const Dims shifts = c.integers("shifts"), given = c.integers("dims"), axes = given.empty() ? Dims{0} : given;
  expect_count(shifts, std::ssize(axes), "the shifts");
  Value x = given.empty() ? flat(c.b, c.tensor()) : c.tensor();
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = Call::known(axes[i], "dims");
    const Dim size = x.dim(axis), moved = clamp(mod(shifts[i], max(size, 1)), 0, size);
    x = c.b.concat({narrow_axis(c.b, x, axis, size - moved, moved), narrow_axis(c.b, x, axis, 0, size - moved)}, axis);
  }
  return c.b.reshape(x, c.shape());
}

Result repeat(Call& c) {
  Value x = c.tensor();
  Dims repeats = c.integers("repeats");
  while (x.rank() < std::ssize(repeats)) x = unsqueeze(c.b, x, 0);
  while (c.name == "tile" && std::ssize(repeats) < x.rank()) repeats = inserted(repeats, 0, 1);
  return tile(c.b, x, repeats);
}

// Each position of `counts`, that many times.
Value repeated_positions(Builder& b, Value counts) {
  expect_rank(counts, 1, "the repeats");
  require_between(b, counts, 0, kMaxElements, "the repeats");
  counts = cast(b, counts, DType::i64);
  const Dim total = clamp(b.element(sum(b, counts, {1})), 0, kMaxElements);
  const Value ends = cumulative(b, counts, 0, {});
  const Value steps =
      scatter_elements(b, fill(b, {total + 1}, Dim(0)), ends, fill(b, ends.shape(), Dim(1)), 0, Combine::add);
  return cumulative(b, narrow_axis(b, steps, 0, 0, total), 0, {});
}

Result repeat_each(Call& c) {
  if (!c.has("self")) return cast(c.b, repeated_positions(c.b, c.tensor("repeats")), c.ref("repeats").dtype);
  const Value x = c.has("dim") ? c.tensor() : flat(c.b, c.tensor());
  const int64_t axis = c.has("dim") ? normalize_axis(c.known("dim"), x.rank()) : 0;
  if (c["repeats"].is<TensorRef>() && !c.shape("repeats").empty())
    return gather(c.b, x, repeated_positions(c.b, broadcast_to(c.b, c.tensor("repeats"), {x.dim(axis)})), axis);
  const Dim count = computed(c.b, c.scalar("repeats", DType::i64));
  require_sizes(c.b, {count}, "the repeats");
  const Value apart =
      c.b.map(inserted(x.shape(), axis + 1, count), [&](const Dims& i) { return x[removed(i, axis + 1)]; });
  return c.b.reshape(apart, replaced(x.shape(), axis, x.dim(axis) * count));
}

Result pad(Call& c) {
  const Value x = c.tensor();
  const Dims amounts = c.integers("pad");
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x.rank())
    throw Error(ErrorCode::model, "expected two amounts for each of up to {} axes, found {}", x.rank(), amounts.size());
  Dims before(x.rank(), 0), after = before;
  for (size_t i = 0; i < amounts.size(); ++i) (i % 2 == 0 ? before : after)[x.rank() - 1 - i / 2] = amounts[i];
  size_t mode = c.name.starts_with("reflection") ? 1 : 0;
  if (c.name.starts_with("replication")) mode = 2;
  if (c.has("mode")) mode = c.choice("mode", {"constant", "reflect", "replicate", "circular"});
  if (mode == 0)
    return pad_with_value(c.b, x, before, after,
                          c.has("value") ? c.scalar("value", x.dtype()) : constant(x.dtype(), 0));
  constexpr Border kBorders[] = {Border::reflect, Border::edge, Border::wrap};
  if (mode == 3) return pad_with_border(c.b, x, before, after, Border::wrap);
  // Here a negative amount crops only after the other side has been padded.
  Dims extra_before = before, extra_after = after;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    extra_before[axis] = max(before[axis], 0), extra_after[axis] = max(after[axis], 0);
    before[axis] = min(before[axis], 0), after[axis] = min(after[axis], 0);
  }
  const Value padded = pad_with_border(c.b, x, extra_before, extra_after, kBorders[mode - 1]);
  return pad_with_value(c.b, padded, before, after, constant(x.dtype(), 0));
}

Result shuffle_pixels(Call& c) {
  const Value x = c.tensor();
  const Dims batch = part_of(x.shape(), 0, x.rank() - 3);
  const Value images = c.b.reshape(x, {product(batch), x.dim(-3), x.dim(-2), x.dim(-1)});
  const Value y = (c.name == "pixel_shuffle" ? depth_to_space : space_to_depth)(c.b, images, c.known("factor"),
                                                                                BlockOrder::channel_first);
  return c.b.reshape(y, joined(batch, part_of(y.shape(), 1, 4)));
}

Result shuffle_channels(Call& c) {
  const Value x = c.tensor();
  const Value grouped = reshape(
      c.b, x, inserted(replaced(x.shape(), 1, floor_div(x.dim(1), c.integer("groups"))), 1, c.integer("groups")));
  return c.b.reshape(move_axis(c.b, grouped, 1, 2), x.shape());
}

Result keep_triangle(Call& c) {
  return triangle(c.b, c.tensor(), c.name == "tril" ? Triangle::lower : Triangle::upper, c.integer("diagonal"));
}

// A copy of `base` with `source` in the view that the operator `view` takes of it.
Object with_part_replaced(Call& c, Value base, std::string_view view, Objects arguments, const Object& source) {
  TensorRef result = c.result(base);
  arguments.insert(arguments.begin(), result);
  call_operator(c.context, "copy_", {{call_operator(c.context, view, {arguments}), source}});
  return result;
}

Result scatter_into_view(Call& c) {
  return with_part_replaced(c, c.tensor(), c.name.substr(0, c.name.find('_')),
                            {c.values().begin() + 2, c.values().end()}, c["src"]);
}

Result embed_diagonal(Call& c) {
  const Value x = c.tensor();
  if (c.name == "diag" && x.rank() != 1)
    return c.context.read(call_operator(c.context, "diagonal", {c.values()}).as<TensorRef>("a tensor"));
  const int64_t first = c.axis(x.rank() + 1, "dim1"), second = c.axis(x.rank() + 1, "dim2");
  const Dim side = x.dim(-1) + max(c.integer("offset"), -c.integer("offset"));
  const Dims shape = inserted(inserted(removed(x.shape(), x.rank() - 1), std::min({first, second, x.rank() - 1}), side),
                              std::max(first, second), side);
  return with_part_replaced(c, fill(c.b, shape, constant(x.dtype(), 0)), "diagonal",
                            {c["offset"], c["dim1"], c["dim2"]}, c["self"]);
}

Result fill_diagonal(Call& c) {
  if (c.flag("wrap")) throw Error(ErrorCode::unsupported, "`wrap` is not supported");
  expect_rank(c.tensor(), 2, "the input");
  return with_part_replaced(c, c.tensor(), "diagonal", {}, c["fill_value"]);
}

const OperatorFamily kFamily{
    {"flip(Tensor self, int[] dims)", flip},
    {"fliplr|flipud(Tensor self)", flip},
    {"rot90(Tensor self, int k=1, int[] dims=[])", rotate},
    {"tril_indices|triu_indices(int row, int col, int offset=0, *, int? dtype=None)", triangle_positions},
    {"roll(Tensor self, int[] shifts, int[] dims=[])", roll},
    {"repeat|tile(Tensor self, int[] repeats)", repeat},
    {"repeat_interleave(Tensor repeats, *, int? output_size=None)", repeat_each},
    {"repeat_interleave(Tensor self, Operand repeats, int? dim=None, *, int? output_size=None)", repeat_each},
    {"pad(Tensor self, int[] pad, str mode='constant', float? value=None)", pad},
    {"constant_pad_nd(Tensor self, int[] pad, Scalar value=0)", pad},
    {"reflection_pad1d|reflection_pad2d|reflection_pad3d(Tensor self, int[] pad)", pad},
    {"replication_pad1d|replication_pad2d|replication_pad3d(Tensor self, int[] pad)", pad},
    {"pixel_shuffle|pixel_unshuffle(Tensor self, int factor)", shuffle_pixels},
    {"channel_shuffle(Tensor self, int groups)", shuffle_channels},
    {"tril|triu(Tensor self, int diagonal=0)", keep_triangle},
    {"diag|diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1)", embed_diagonal},
    {"fill_diagonal(Tensor self, Scalar fill_value, bool wrap=False)", fill_diagonal},
    {"select_scatter(Tensor self, Tensor src, int dim, int index)", scatter_into_view},
    {"slice_scatter(Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, int step=1)",
     scatter_into_view},
    {"diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1)", scatter_into_view},
};

}  // namespace
}  // namespace pliant::torch_import::rearranging_family
