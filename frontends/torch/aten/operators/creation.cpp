// New tensors, and copies in another type or layout.
#include "compiler/operators/operands.h"
#include "compiler/operators/patterns.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/result_layouts.h"
#include "frontends/torch/aten/views.h"

namespace pliant::torch_import::creation_family {
namespace {

// What a Python number becomes.
DType default_type(DType dtype) { return is_float(dtype) ? DType::f32 : dtype; }

Result new_filled(Call& c, DType otherwise, const std::function<Expr(DType)>& element) {
  const Dims shape = c.has("size") ? c.integers("size") : c.shape();
  if (c.has("size")) require_sizes(c.b, shape, "the shape");
  const Value elements = fill(c.b, shape, element(c.dtype(c.has("self") ? c.ref().dtype : otherwise)));
  return c.has("size") ? c.context.tensor(elements) : c.result(elements);
}

// `empty` gives zeros, so that results can be repeated.
Result filled(Call& c, int number) {
  return new_filled(c, DType::f32, [&](DType dtype) { return constant(dtype, number); });
}

Result full(Call& c) {
  return new_filled(c, default_type(result_type(c.context, {c["fill_value"]})),
                    [&](DType dtype) { return c.scalar("fill_value", dtype); });
}

Result fill_with(Call& c) {
  const DType dtype = c.ref().dtype;
  return fill(c.b, c.shape(), c.has("value") ? c.scalar("value", dtype) : constant(dtype, 0));
}

Result arange(Call& c) {
  Objects given{c["end"]};
  for (const char* name : {"start", "step"})
    if (c.has(name)) given.push_back(c[name]);
  const DType common = c.dtype(DType::f32) == DType::i64 ? DType::i64 : result_type(c.context, given),
              working = is_float(common) ? DType::f64 : DType::i64;
  const auto bound = [&](std::string_view name, double otherwise) {
    return c.has(name) ? c.scalar(name, working) : constant(working, otherwise);
  };
  const Expr start = bound("start", 0), end = bound("end", 0), step = bound("step", 1);
  c.b.require(computed(c.b, select(step > 0, start <= end, end <= start)),
              "expected a step that leads from the start to the end");
  return converted(c.b, arithmetic_range(c.b, start, end, step), c.dtype(default_type(working)));
}

Result linspace(Call& c) {
  const Dim count = c.integer("steps");
  require_sizes(c.b, {count}, "the steps");
  const DType ends = is_float(c.dtype(DType::f32)) ? DType::f64 : DType::i64;
  const Expr start = cast(c.scalar("start", ends), DType::f64), end = cast(c.scalar("end", ends), DType::f64);
  const Expr step = (end - start) / cast(max(count - 1, 1), DType::f64);
  return c.b.map({count}, [&](const Dims& i) {
    const Expr value = select(Expr(i[0]) < max(floor_div(count, 2), 1), start + step * cast(i[0], DType::f64),
                              end - step * cast(count - 1 - i[0], DType::f64));
    return converted(value, c.dtype(DType::f32));
  });
}

Result identity_matrix(Call& c) {
  const Dims shape{c.integer("n"), c.integer(c.has("m") ? "m" : "n")};
  require_sizes(c.b, shape, "the shape");
  return eye(c.b, shape[0], shape[1], 0, c.dtype(DType::f32));
}

// Widens `inferred` to the type that PyTorch gives the data. The elements may be wider than that.
Value from_data(Call& c, const Object& data, size_t depth, std::optional<DType>& inferred) {
  if (depth > kMaxRank) throw Error(ErrorCode::limit, "lists are nested past the limit of {}", kMaxRank);
  c.context.count_step();
  const auto leaf = [&](Value elements, bool is_python) {
    inferred =
        promoted(inferred.value_or(DType::boolean), is_python ? default_type(elements.dtype()) : elements.dtype());
    return converted(c.b, elements, c.dtype(elements.dtype()));
  };
  if (data.is_number()) return leaf(c.b.scalar(data.number()), true);
  if (const auto* tensor = data.get_if<TensorRef>()) return leaf(c.context.read(*tensor), tensor->is_number);
  if (!is_spelled_out(c.context, data)) {
    if (const Value numbers = as_numbers(c.context, data)) return leaf(numbers, true);
    if (const Value stacked = as_stacked(c.context, data)) return leaf(stacked, false);
    return c.b.loop(length_of(c.context, data), {}, [&](const Dim& i, const Values&) {
      return Builder::Iteration{.scans = {from_data(c, item_at(c.context, data, i), depth + 1, inferred)}};
    })[0];
  }
  Values rows;
  for (const Object& item : items_of(c.context, data))
    rows.push_back(unsqueeze(c.b, from_data(c, item, depth + 1, inferred), 0));
  if (rows.empty()) return fill(c.b, {0}, 0.0);
  DType common = rows[0].dtype();
  for (const Value row : rows)
    if (row.dtype() != common) common = is_float(common) || is_float(row.dtype()) ? DType::f64 : DType::i64;
  for (Value& row : rows) row = cast(c.b, row, common);
  return c.b.concat(rows, 0);
}

Result tensor_of(Call& c) {
  std::optional<DType> inferred;
  const Value elements = from_data(c, c["data"], 0, inferred);
  return c.context.tensor(converted(c.b, elements, c.dtype(inferred.value_or(DType::f32))));
}

Result scalar_tensor(Call& c) {
  return c.context.tensor(converted(c.b, c.b.scalar(c["data"].number()), c.dtype(DType::f32)));
}

Result convert(Call& c) {
  const TensorRef& x = c.ref();
  const DType dtype = c.has("other") ? c.ref("other").dtype : c.dtype(x.dtype);
  if (dtype != x.dtype) return converted(c.b, c.tensor(), dtype);
  const Value elements = c.context.read_any_rank(x);
  if (c.flag("copy")) return elements;
  const int64_t format = c.has("memory_format") ? c.known("memory_format") : kPreserveFormat;
  if (format == kPreserveFormat) return x;
  // Unlike `contiguous`, this leaves alone a tensor that only resembles the format.
  const std::optional<bool> is_last = seems_channels_last(c.context, x);
  if (!is_last) return c.context.perhaps_copy(x, elements);
  return *is_last == (format != kContiguousFormat) ? x : c.result(elements);
}

Result clone(Call& c) {
  const TensorRef& x = c.ref();
  return c.dtype(x.dtype) == x.dtype ? c.context.read_any_rank(x) : converted(c.b, c.tensor(), c.dtype(x.dtype));
}

Result contiguous(Call& c) {
  const int64_t format = c.known("memory_format");
  return packed_as(c.context, c.ref(),
                   format == kContiguousFormat ? AxisOrder() : order_of_format(format, std::ssize(c.shape())));
}

Result is_contiguous(Call& c) {
  const int64_t format = c.known("memory_format");
  const AxisOrder order = format > kPreserveFormat ? channels_last(std::ssize(c.shape())) : AxisOrder();
  if (format > kPreserveFormat && format != std::ssize(order) - 2) return Boolean{0};
  const Layout layout = c.context.layout(c.ref());
  if (layout == Layout::packed(order)) return Boolean{1};
  if (!layout.is_known())
    throw Error(ErrorCode::unsupported,
                "whether this tensor is contiguous is not known; call contiguous() without asking");
  return Boolean{either(order.empty() ? equal(product(c.shape()), 0) : 0, lies_packed(layout, c.shape(), order))};
}

Result copy_into(Call& c) {
  const Dims shape = c.shape();
  if (c["src"].is_number()) return fill(c.b, shape, c.scalar("src", c.ref().dtype));
  return broadcast_to(c.b, converted(c.b, c.tensor("src"), c.ref().dtype), shape);
}

// Another Python object for the same elements.
Result alias(Call& c) { return viewed_as(c.context, c.ref(), c.shape()); }

const OperatorFamily kFamily{
    {"(int[] size, *, int? dtype=None, int? memory_format=None)",
     {{"zeros|empty", with<filled, 0>}, {"ones", with<filled, 1>}}},
    {"full(int[] size, Operand fill_value, *, int? dtype=None)", full},
    {"(Tensor self, int[] size, *, int? dtype=None)",
     {{"new_zeros|new_empty", with<filled, 0>}, {"new_ones", with<filled, 1>}}},
    {"new_full(Tensor self, int[] size, Operand fill_value, *, int? dtype=None)", full},
    {"(Tensor self, *, int? dtype=None, int? memory_format=None)",
     {{"zeros_like|empty_like", with<filled, 0>}, {"ones_like", with<filled, 1>}}},
    {"full_like(Tensor self, Operand fill_value, *, int? dtype=None, int? memory_format=None)", full},
    {"fill(Tensor self, Operand value)", fill_with},
    {"zero(Tensor self)", fill_with},
    {"arange(Operand end, *, int? dtype=None)", arange},
    {"arange(Operand start, Operand end, Operand step=1, *, int? dtype=None)", arange},
    {"linspace(Operand start, Operand end, int steps, *, int? dtype=None)", linspace},
    {"eye(int n, int? m=None, *, int? dtype=None)", identity_matrix},
    {"tensor|as_tensor(list data, *, int? dtype=None)", tensor_of},
    {"(Scalar data, *, int? dtype=None)", {{"tensor|as_tensor", tensor_of}, {"scalar_tensor", scalar_tensor}}},

    {"to(Tensor self, int? dtype=None, bool non_blocking=False, bool copy=False, int? memory_format=None)", convert},
    {"to(Tensor self, str? device, int? dtype=None, bool non_blocking=False, bool copy=False, int? memory_format=None)",
     convert},
    {"to|type_as(Tensor self, Tensor other, bool non_blocking=False, bool copy=False, int? memory_format=None)",
     convert},
    {"(Tensor self, *, int? dtype=None, int? memory_format=None)",
     {{"_to_copy|clone|lift_fresh_copy", clone}, {"as_tensor", convert}}},
    {"cpu|conj|real|detach_|lift_fresh|resolve_conj|resolve_neg|requires_grad_(Tensor self, bool requires_grad=True)",
     convert},
    {"detach|alias|data|positive(Tensor self)", alias},
    {"contiguous(Tensor self, *, int memory_format=0)", contiguous},
    {"is_contiguous(Tensor self, int memory_format=0)", is_contiguous},
    {"copy(Tensor self, Operand src, bool non_blocking=False)", copy_into},
};

}  // namespace
}  // namespace pliant::torch_import::creation_family
