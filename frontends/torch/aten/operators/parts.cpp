// From one tensor to a list of them, and back.
#include <algorithm>

#include "compiler/operators/any_rank.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/pad.h"
#include "compiler/operators/reshape.h"
#include "compiler/operators/sequence.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/table.h"
#include "frontends/torch/aten/views.h"

namespace pliant::torch_import::parts_family {
namespace {

int64_t cut_axis(Call& c) { return normalize_axis(c.known("dim"), std::ssize(c.shape())); }

// `count` parts, each from its own edge to that of the next.
ListRef parts_between(Call& c, const Dim& count, const std::function<Dim(const Dim&)>& edge) {
  const auto part = [&context = c.context, x = c.ref(), axis = cut_axis(c), edge](const Dim& i) {
    return narrowed(context, x, axis, edge(i), max(edge(i + 1) - edge(i), 0));
  };
  return generate_list(c.context, count, part(0), part);
}

ListRef parts_of_size(Call& c, const Dim& count, const Dim& each) {
  const Dim size = c.shape()[cut_axis(c)];
  const bool is_even = count * each == size;
  return parts_between(c, count, [=](const Dim& i) { return is_even ? i * each : min(i * each, size); });
}

Result split_by_size(Call& c) {
  const Dim size = c.shape()[cut_axis(c)], each = c.integer("split_size");
  c.b.require(less_equal(min(size, 1), each), "expected a split size above 0, found {}", {each});
  return parts_of_size(c, max(ceil_div(size, max(each, 1)), 1), min(each, size));
}

Result chunk(Call& c) {
  const Dim size = c.shape()[cut_axis(c)], wanted = c.integer("chunks");
  c.b.require(less(0, wanted), "expected at least one chunk, found {}", {wanted});
  const Dim each = ceil_div(size, wanted);
  return parts_of_size(c, each * wanted == size ? wanted : select(equal(size, 0), wanted, ceil_div(size, each)), each);
}

Result split_into_sections(Call& c) {
  const Dim size = c.shape()[cut_axis(c)], count = c.integer("sections");
  c.b.require(less(0, count), "expected at least one section, found {}", {count});
  return parts_between(c, count, [=](const Dim& i) { return i * floor_div(size, count) + min(i, mod(size, count)); });
}

Result split_at(Call& c) {
  const Dims edges = joined(inserted(c.integers("indices"), 0, 0), {saturating::kMax});
  Objects parts;
  for (size_t i = 1; i < edges.size(); ++i)
    parts.emplace_back(sliced(c.context, c.ref(), cut_axis(c), edges[i - 1], edges[i], 1));
  return make_list(c.context, std::move(parts));
}

Result split_at_tensor(Call& c) {
  return call_operator(c.context, "tensor_split",
                       {{c["self"], list_of_elements(c.context, c.tensor("where")), c["dim"]}});
}

Result split_as_numpy(Call& c, int64_t axis) {
  return call_operator(c.context, "tensor_split", {{c["self"], c["where"], Integer{axis}}});
}

Result split_columns(Call& c) { return split_as_numpy(c, std::min<int64_t>(std::ssize(c.shape()) - 1, 1)); }

Result split_by_sizes(Call& c) {
  const int64_t axis = cut_axis(c);
  if (!has_known_length(c.context, c["split_sizes"])) {
    const Value sizes = as_numbers(c.context, c["split_sizes"]);
    if (!sizes) c["split_sizes"].refuse("a list of ints");
    const Value parts = pliant::split_by_sizes(c.b, c.tensor(), axis, sizes);
    // The parts are cut now, so they are stale if `whole` has become so.
    const TensorRef whole = c.context.perhaps_copy(c.ref(), c.tensor());
    const auto part = [&context = c.context, whole, parts](const Dim& i) -> Object {
      if (context.heap[whole.storage].is<Unusable>()) return context.heap[whole.storage];
      return context.perhaps_copy(whole, context.b.list_get(parts, i));
    };
    return generate_list(c.context, c.b.list_size(parts), c.ref(), part);
  }
  const Dims sizes = c.integers("split_sizes");
  require_sizes(c.b, sizes, "the split");
  Objects parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.emplace_back(narrowed(c.context, c.ref(), axis, start, size));
    start = start + size;
  }
  c.b.require_equal(c.shape()[axis], start, "expected sizes that add up to {}, found {}");
  return make_list(c.context, std::move(parts));
}

Result unbind(Call& c) {
  const auto slice = [&context = c.context, x = c.ref(), axis = cut_axis(c)](const Dim& i) {
    return selected(context, x, axis, i);
  };
  return generate_list(c.context, c.shape()[cut_axis(c)], slice(0), slice);
}

Values in_common_type(Call& c) {
  Values parts = c.tensors("tensors");
  if (parts.empty()) throw Error(ErrorCode::model, "expected at least one tensor");
  DType dtype = DType::boolean;
  for (const Value part : parts) dtype = promoted(dtype, part.dtype());
  for (Value& part : parts) part = cast(c.b, part, dtype);
  return parts;
}

Value sequence_in(Call& c) {
  return as_sequence(c.context,
                     c["tensors"].is<Tuple>() ? copy_of(c.context, c["tensors"]) : c["tensors"].as<ListRef>("a list"));
}

// The tensors along a new first axis, if that is how their list holds them. Otherwise null.
Value stacked_already(Call& c) {
  const Value all = contents_of(c.context, c["tensors"]).is<Columns>() ? as_stacked(c.context, c["tensors"]) : Value();
  if (all) c.b.require(less(0, all.dim(0)), "expected at least one tensor to join, found none");
  return all;
}

Result concatenate(Call& c) {
  if (const Value all = stacked_already(c)) {
    const Dims shape = removed(all.shape(), 0);
    const int64_t axis = normalize_axis(c.known("dim"), std::ssize(shape));
    return c.b.reshape(move_axis(c.b, all, 0, axis), replaced(shape, axis, all.dim(0) * shape[axis]));
  }
  if (!has_known_length(c.context, c["tensors"])) return concat_sequence(c.b, sequence_in(c), c.known("dim"));
  Values parts = in_common_type(c);
  // An empty vector goes with any shape, so that a loop can start from torch.empty(0).
  if (std::ranges::max(parts, {}, &Value::rank).rank() > 1)
    std::erase_if(parts, [&](Value part) {
      if (part.rank() == 1)
        c.b.require(equal(part.dim(0), 0), "expected tensors of one rank, found a vector of {}", {part.dim(0)});
      return part.rank() == 1;
    });
  return c.b.concat(parts, c.known("dim"));
}

Result stack(Call& c) {
  if (const Value all = stacked_already(c)) return move_axis(c.b, all, 0, c.known("dim"));
  if (!has_known_length(c.context, c["tensors"])) return stack_sequence(c.b, sequence_in(c), c.known("dim"));
  Values parts = in_common_type(c);
  for (Value& part : parts) part = unsqueeze(c.b, part, c.known("dim"));
  return c.b.concat(parts, c.known("dim"));
}

enum class Stacking : uint8_t { horizontal, vertical, deep, columns };

Result stack_as_numpy(Call& c, Stacking how) {
  const bool is_vertical = how == Stacking::vertical, is_deep = how == Stacking::deep;
  int64_t axis = 0;
  const auto with_enough_axes = [&](Values parts) {
    for (Value& part : parts) {
      while (part.rank() < (how == Stacking::horizontal ? 1 : 2))
        part = unsqueeze(c.b, part, is_vertical || is_deep ? 0 : -1);
      if (is_deep && part.rank() == 2) part = unsqueeze(c.b, part, 2);
    }
    if (!is_vertical && parts[0].rank() > 1) axis = is_deep ? 2 : 1;
    return parts;
  };
  if (!has_known_length(c.context, c["tensors"])) {
    const Value sequence = map_sequences(c.b, {sequence_in(c)}, [&](const Values& part) {
      return for_each_rank(c.b, part[0], [&](Value ranked) { return with_enough_axes({ranked}); });
    })[0];
    return concat_sequence(c.b, sequence, axis);
  }
  const Values parts = with_enough_axes(in_common_type(c));
  return c.b.concat(parts, axis);
}

// The tensors, each as `expanded` makes it.
Result expand_each(Call& c, const std::function<Value(Value, int64_t)>& expanded) {
  Objects results;
  for (const Object& item : c.items("tensors")) {
    const TensorRef& x = item.as<TensorRef>("a tensor");
    results.emplace_back(c.context.perhaps_copy(x, expanded(c.context.read(x), std::ssize(results))));
  }
  return make_list(c.context, std::move(results));
}

Result broadcast_together(Call& c) {
  Dims shape;
  for (const Value x : c.tensors("tensors")) shape = broadcast_shapes(c.b, shape, x.shape());
  return expand_each(c, [&](Value x, int64_t) { return broadcast_to(c.b, x, shape); });
}

Result meshgrid(Call& c) {
  Dims shape;
  for (const Value x : c.tensors("tensors")) shape.push_back(product(x.shape()));
  const bool swaps = c.choice("indexing", {"ij", "xy"}) == 1 && shape.size() > 1;
  if (swaps) std::swap(shape[0], shape[1]);
  return expand_each(c, [&](Value x, int64_t position) {
    const Value flat = c.b.reshape(x, {product(x.shape())});
    return c.b.map(shape, [&](const Dims& i) { return flat[{i[swaps && position < 2 ? 1 - position : position]}]; });
  });
}

Result pad_sequence(Call& c) {
  const bool pads_left = c.choice("padding_side", {"right", "left"}) == 1, is_batch_first = c.flag("batch_first");
  const Value sequences = sequence_in(c);
  const Dim count = c.b.list_size(sequences);
  const Values longest = c.b.loop(count, {c.b.scalar(Dim(0))}, [&](const Dim& i, const Values& so_far) {
    return Builder::Iteration{.carried = {c.b.scalar(max(so_far[0][{}], c.b.list_get(sequences, i).dim(0)))}};
  });
  const Dim length = c.b.element(longest[0]);
  const Values padded = map_sequences(c.b, {sequences}, [&](const Values& x) {
    const Dims none(x[0].rank(), 0), missing = replaced(none, 0, length - x[0].dim(0));
    return Values{pad_with_value(c.b, x[0], pads_left ? missing : none, pads_left ? none : missing,
                                 c.scalar("padding_value", x[0].dtype()))};
  });
  return stack_sequence(c.b, padded[0], is_batch_first ? 0 : 1);
}

const OperatorFamily kFamily{
    {"split|unsafe_split(Tensor self, int split_size, int dim=0)", split_by_size},
    {"split|split_with_sizes|unsafe_split_with_sizes(Tensor self, list split_sizes, int dim=0)", split_by_sizes},
    {"chunk|unsafe_chunk(Tensor self, int chunks, int dim=0)", chunk},
    {"tensor_split(Tensor self, int sections, int dim=0)", split_into_sections},
    {"tensor_split(Tensor self, list indices, int dim=0)", split_at},
    {"tensor_split(Tensor self, Tensor where|tensor_indices_or_sections, int dim=0)", split_at_tensor},
    {"(Tensor self, int[] where|indices|sections)",
     {{"vsplit", with<split_as_numpy, 0>}, {"hsplit", split_columns}, {"dsplit", with<split_as_numpy, 2>}}},
    {"unbind(Tensor self, int dim=0)", unbind},
    {"cat|concat|concatenate(Tensor[] tensors, int dim=0)", concatenate},
    {"stack(Tensor[] tensors, int dim=0)", stack},
    {"(Tensor[] tensors)",
     {{"hstack", with<stack_as_numpy, Stacking::horizontal>},
      {"vstack|row_stack", with<stack_as_numpy, Stacking::vertical>},
      {"dstack", with<stack_as_numpy, Stacking::deep>},
      {"column_stack", with<stack_as_numpy, Stacking::columns>}}},
    {"broadcast_tensors(Tensor[] tensors)", broadcast_together},
    {"meshgrid(Tensor[] tensors, *, str indexing='ij')", meshgrid},
    {"pad_sequence(Tensor[] tensors|sequences, bool batch_first=False, float padding_value=0, str "
     "padding_side='right')",
     pad_sequence},
};

}  // namespace
}  // namespace pliant::torch_import::parts_family
