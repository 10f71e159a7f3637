#include <algorithm>

#include "compiler/lowering/group.h"
#include "compiler/passes/edit.h"
#include "compiler/passes/passes.h"

namespace pliant {
namespace {

// Along a longer row, adding up the lanes of a vector hardly counts.
constexpr int64_t kShortRow = 32;
constexpr int64_t kFewestReuses = 4, kFewestLanes = 8;

// A reduction that meets every row of a matrix again for each index of an outer axis, as pairwise distances do.
struct RowReduction {
  Expr rows;  // The load of the matrix.
  size_t across, along;
};

bool mentions(const Expr& expr, const Dim& index) {
  bool found = false;
  for_each_node(expr, [&](const Expr& part) { found |= part->dim.mentions(index.as_atom()); });
  return found;
}

std::optional<RowReduction> find_row_reduction(Module& module, const Node& map) {
  const Dims& shape = map.result().shape();
  const std::vector<size_t> axes = loop_axes(shape);
  Exprs reductions;
  for_each_node(map.body[0], [&](const Expr& part) {
    if (is_reduction(part->operation)) reductions.push_back(part);
  });
  if (axes.size() < 2 || reductions.size() != 1 || can_fail(map)) return std::nullopt;
  const auto index = [&](size_t axis) { return module.dims.index(static_cast<int64_t>(axis), shape[axis]); };
  const size_t outer = axes.end()[-2], inner = axes.back();
  if (shape[outer].range().high < kFewestReuses || shape[inner].range().high < kFewestLanes) return std::nullopt;

  Exprs moving;
  for_each_node(reductions[0], [&](const Expr& part) {
    if (is_load(part) && mentions(part, index(inner)) && std::ranges::count(moving, part) == 0) moving.push_back(part);
  });
  const std::optional<Dims> place = moving.size() == 1 ? plain_index_of(moving[0]) : std::nullopt;
  if (!place || mentions(moving[0], index(outer))) return std::nullopt;
  const Dims& sizes = moving[0]->tensor.shape();
  const std::vector<size_t> stored = loop_axes(sizes);
  if (stored.size() < 2) return std::nullopt;
  const size_t across = stored.end()[-2], along = stored.back();
  // The copy is of the whole tensor, so a loop that reads one slice in each trip must not make it.
  const auto is_swept = [&](size_t axis) {
    return std::ranges::any_of(axes,
                               [&](size_t own) { return (*place)[axis] == index(own) && sizes[axis] == shape[own]; });
  };
  const bool reads_all = std::all_of(stored.begin(), stored.end() - 2, is_swept) && (*place)[across] == index(inner) &&
                         sizes[across] == shape[inner] && (*place)[along] == reductions[0]->dim &&
                         sizes[along] == reductions[0]->dim.as_atom()->operands[0];
  return reads_all && less(sizes[along], kShortRow) != 0 ? std::optional(RowReduction{moving[0], across, along})
                                                         : std::nullopt;
}

template <typename T>
std::vector<T> swapped(std::vector<T> items, const RowReduction& found) {
  std::swap(items[found.across], items[found.along]);
  return items;
}

Value transposed_copy(Builder& b, const RowReduction& found) {
  const Value matrix = found.rows->tensor;
  const Value view = b.map(swapped(matrix.shape(), found), [&](const Dims& i) { return matrix[swapped(i, found)]; });
  return append_copy(b, *view.region(), view);
}

}  // namespace

void transpose_short_rows(Module& module) {
  edit_nodes(module, [&](const Node& map, Builder& b, Replacements& replacements) {
    const std::optional<RowReduction> found = map.op == Op::map ? find_row_reduction(module, map) : std::nullopt;
    if (!found) return;
    const auto built_from = [&](const Expr& body) {
      const Value result = b.map(map.result().shape(), [&](const Dims&) { return body; });
      result.node()->absorbed = map.absorbed;
      return Values{result};
    };
    const auto by_columns = [&] {
      const Expr columns = transposed_copy(b, *found)[swapped(*plain_index_of(found->rows), *found)];
      const auto change = [&](const Expr& load) { return load == found->rows ? std::optional(columns) : std::nullopt; };
      return built_from(rewrite(map.body[0], {.load = change}));
    };
    const Dim is_short = less(found->rows->tensor.dim(static_cast<int64_t>(found->along)), kShortRow);
    replacements.add(map.result(), b.branch(is_short, by_columns, [&] { return built_from(map.body[0]); })[0]);
  });
}

}  // namespace pliant
