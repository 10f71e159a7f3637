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
  for (const int64_t axis : c.axes(x.rank(), "dims"))
    if (x.rank() > 0) x = reverse(c.b, x, axis);
  return x;
}

Value flip_axis(Call& c, int64_t axis) { return c.shape().empty() ? c.tensor() : reverse(c.b, c.tensor(), axis); }

Result rotate(Call& c) {
  Value x = c.tensor();
  const std::vector<int64_t> axes = c.items("dims").empty() ? std::vector<int64_t>{0, 1} : c.axes(x.rank(), "dims");
  if (axes.size() != 2) throw Error(ErrorCode::model, "expected two axes, found {}", axes.size());
  const auto [first, second] = std::minmax(axes[0], axes[1]);
  for (int64_t turns = mod(c.known("k"), 4).constant_term(); turns > 0; --turns)
    x = move_axis(c.b, move_axis(c.b, reverse(c.b, x, axes[1]), second, first), first + 1, second);
  return x;
}

Result triangle_positions(Call& c, Triangle kept) {
  const Dims shape{c.integer("row"), c.integer("col")};
  require_sizes(c.b, shape, "the shape");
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

Value repeated(Builder& b, Value x, const Dims& repeats) {
  while (x.rank() < std::ssize(repeats)) x = unsqueeze(b, x, 0);
  return tile(b, x, repeats);
}

Result repeat(Call& c) { return repeated(c.b, c.tensor(), c.integers("repeats")); }

Result repeat_last_axes(Call& c) {
  Dims repeats = c.integers("repeats");
  while (repeats.size() < c.shape().size()) repeats = inserted(repeats, 0, 1);
  return repeated(c.b, c.tensor(), repeats);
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

// Without a border, it pads with a value.
Result pad(Call& c, std::optional<Border> border) {
  const Value x = c.tensor();
  const Dims amounts = c.integers("pad");
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x.rank())
    throw Error(ErrorCode::model, "expected two amounts for each of up to {} axes, found {}", x.rank(), amounts.size());
  Dims before(x.rank(), 0), after = before;
  for (size_t i = 0; i < amounts.size(); ++i) (i % 2 == 0 ? before : after)[x.rank() - 1 - i / 2] = amounts[i];
  if (!border)
    return pad_with_value(c.b, x, before, after,
                          c.has("value") ? c.scalar("value", x.dtype()) : constant(x.dtype(), 0));
  if (border == Border::wrap) return pad_with_border(c.b, x, before, after, Border::wrap);
  // Here a negative amount crops only after the other side has been padded.
  Dims extra_before = before, extra_after = after;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    extra_before[axis] = max(before[axis], 0), extra_after[axis] = max(after[axis], 0);
    before[axis] = min(before[axis], 0), after[axis] = min(after[axis], 0);
  }
  const Value padded = pad_with_border(c.b, x, extra_before, extra_after, *border);
  return pad_with_value(c.b, padded, before, after, constant(x.dtype(), 0));
}

Result pad_by_mode(Call& c) {
  constexpr std::optional<Border> kBorders[] = {std::nullopt, Border::reflect, Border::edge, Border::wrap};
  return pad(c, kBorders[c.choice("mode", {"constant", "reflect", "replicate", "circular"})]);
}

Result shuffle_pixels(Call& c, decltype(depth_to_space)* shuffle) {
  const Value x = c.tensor();
  const Dims batch = part_of(x.shape(), 0, x.rank() - 3);
  const Value images = c.b.reshape(x, {product(batch), x.dim(-3), x.dim(-2), x.dim(-1)});
  const Value y = shuffle(c.b, images, c.known("factor"), BlockOrder::channel_first);
  return c.b.reshape(y, joined(batch, part_of(y.shape(), 1, 4)));
}

Result shuffle_channels(Call& c) {
  const Value x = c.tensor();
  const Value grouped = reshape(
      c.b, x, inserted(replaced(x.shape(), 1, floor_div(x.dim(1), c.integer("groups"))), 1, c.integer("groups")));
  return c.b.reshape(move_axis(c.b, grouped, 1, 2), x.shape());
}

Result keep_triangle(Call& c, Triangle kept) { return triangle(c.b, c.tensor(), kept, c.integer("diagonal")); }

// A copy of `base` with `source` in the view that the operator `view` takes of it.
Object with_part_replaced(Call& c, Value base, std::string_view view, Objects arguments, const Object& source) {
  TensorRef result = c.result(base);
  arguments.insert(arguments.begin(), result);
  call_operator(c.context, "copy_", {{call_operator(c.context, view, {arguments}), source}});
  return result;
}

Result scatter_into_view(Call& c, std::string_view view) {
  return with_part_replaced(c, c.tensor(), view, {c.values().begin() + 2, c.values().end()}, c["src"]);
}

Result embed_diagonal(Call& c) {
  const Value x = c.tensor();
  const int64_t first = c.axis(x.rank() + 1, "dim1"), second = c.axis(x.rank() + 1, "dim2");
  const Dim side = x.dim(-1) + max(c.integer("offset"), -c.integer("offset"));
  const Dims shape = inserted(inserted(removed(x.shape(), x.rank() - 1), std::min({first, second, x.rank() - 1}), side),
                              std::max(first, second), side);
  return with_part_replaced(c, fill(c.b, shape, constant(x.dtype(), 0)), "diagonal",
                            {c["offset"], c["dim1"], c["dim2"]}, c["self"]);
}

Result embed_or_take_diagonal(Call& c) {
  if (c.shape().size() == 1) return embed_diagonal(c);
  return c.context.read(call_operator(c.context, "diagonal", {c.values()}).as<TensorRef>("a tensor"));
}

Result fill_diagonal(Call& c) {
  if (c.flag("wrap")) throw Error(ErrorCode::unsupported, "`wrap` is not supported");
  expect_rank(c.tensor(), 2, "the input");
  return with_part_replaced(c, c.tensor(), "diagonal", {}, c["fill_value"]);
}

const OperatorFamily kFamily{
    {"flip(Tensor self, int[] dims)", flip},
    {"(Tensor self)", {{"fliplr", with<flip_axis, 1>}, {"flipud", with<flip_axis, 0>}}},
    {"rot90(Tensor self, int k=1, int[] dims=[])", rotate},
    {"(int row, int col, int offset=0, *, int? dtype=None)",
     {{"tril_indices", with<triangle_positions, Triangle::lower>},
      {"triu_indices", with<triangle_positions, Triangle::upper>}}},
    {"roll(Tensor self, int[] shifts, int[] dims=[])", roll},
    {"(Tensor self, int[] repeats|dims)", {{"repeat", repeat}, {"tile", repeat_last_axes}}},
    {"repeat_interleave(Tensor repeats, *, int? output_size=None)", repeat_each},
    {"repeat_interleave(Tensor self, Operand repeats, int? dim=None, *, int? output_size=None)", repeat_each},
    {"pad(Tensor self, int[] pad, str mode='constant', float? value=None)", pad_by_mode},
    {"constant_pad_nd(Tensor self, int[] pad, Scalar value=0)", [](Call& c) { return pad(c, std::nullopt); }},
    {"reflection_pad1d|reflection_pad2d|reflection_pad3d(Tensor self, int[] pad)", with<pad, Border::reflect>},
    {"replication_pad1d|replication_pad2d|replication_pad3d(Tensor self, int[] pad)", with<pad, Border::edge>},
    {"(Tensor self, int factor|upscale_factor|downscale_factor)",
     {{"pixel_shuffle", with<shuffle_pixels, depth_to_space>},
      {"pixel_unshuffle", with<shuffle_pixels, space_to_depth>}}},
    {"channel_shuffle(Tensor self, int groups)", shuffle_channels},
    {"(Tensor self, int diagonal=0)",
     {{"tril", with<keep_triangle, Triangle::lower>}, {"triu", with<keep_triangle, Triangle::upper>}}},
    {"(Tensor self, int offset|diagonal=0, int dim1=-2, int dim2=-1)",
     {{"diag", embed_or_take_diagonal}, {"diag_embed", embed_diagonal}}},
    {"fill_diagonal(Tensor self, Scalar fill_value, bool wrap=False)", fill_diagonal},
    {"select_scatter(Tensor self, Tensor src, int dim, int index)",
     [](Call& c) { return scatter_into_view(c, "select"); }},
    {"slice_scatter(Tensor self, Tensor src, int dim=0, int? start=None, int? end=None, int step=1)",
     [](Call& c) { return scatter_into_view(c, "slice"); }},
    {"diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1)",
     [](Call& c) { return scatter_into_view(c, "diagonal"); }},
};

}  // namespace
}  // namespace pliant::torch_import::rearranging_family
