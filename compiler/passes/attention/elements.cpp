#include "compiler/passes/attention/elements.h"

#include <algorithm>

#include "compiler/lowering/layout.h"
#include "compiler/operators/basic.h"

namespace pliant::attention {
namespace {

constexpr int kMostSteps = 96;
constexpr int64_t kLongestExpression = 4096;
constexpr int64_t kFirstSpareIndex = 2 * kMaxRank;

// Axes are matched in the shortest runs that have equal sizes, so that an index meets no division that it need not.
Dims index_before_reshape(const Dims& from, const Dims& to, const Dims& index) {
  const int64_t from_rank = std::ssize(from), to_rank = std::ssize(to);
  Dims source;
  for (int64_t i = 0, j = 0; i < from_rank;) {
    const auto [from_end, to_end] = [&] {
      for (int64_t a = i + 1; a < from_rank; ++a)
        for (int64_t b = j; b <= to_rank; ++b)
          if (product(part_of(from, i, a)) == product(part_of(to, j, b))) return std::pair(a, b);
      return std::pair(from_rank, to_rank);
    }();
    const Dim position = dense_layout(0, part_of(to, j, to_end)).offset_of(part_of(index, j, to_end));
    source = joined(source, unravelled(position, part_of(from, i, from_end)));
    std::tie(i, j) = std::pair(from_end, to_end);
  }
  return source;
}

bool is_same_everywhere(const Expr& expr) {
  bool has_index = false;
  for_each_node(expr, [&](const Expr& part) { has_index |= part->dim.has_index(); });
  return !has_index;
}

// The `pack` that the kernel's right operand is, or repeats over its batch, and the batch index in that.
std::optional<std::pair<Value, Dims>> packed_matrices(const Node& matmul, const Dims& batch) {
  const Value packed = matmul.operands[1];
  if (!is_op(packed, Op::view)) return is_op(packed, Op::pack) ? std::optional(std::pair(packed, batch)) : std::nullopt;
  DimTable* table = nullptr;
  for (const Expr& position : packed.node()->body[0]->operands)
    table = position->dim.is_constant() ? table : position->dim.table();
  if (table == nullptr) return std::nullopt;
  Dims within;
  for (int64_t axis = -3; axis < 0; ++axis) within.push_back(table->index(kFirstSpareIndex - axis, packed.dim(axis)));
  const Expr load = packed[joined(batch, within)];
  if (!is_load(load) || !is_op(load->tensor, Op::pack)) return std::nullopt;
  const Dims index = *plain_index_of(load);
  const Dims own = part_of(index, 0, std::ssize(index) - 3);
  const bool is_whole =
      joined(own, within) == index && std::ranges::none_of(own, [&](const Dim& position) {
        return std::ranges::any_of(within, [&](const Dim& i) { return position.mentions(i.as_atom()); });
      });
  return is_whole ? std::optional(std::pair(load->tensor, own)) : std::nullopt;
}

}  // namespace

std::optional<Expr> one_step_back(const Expr& load) {
  const Node* node = is_load(load) ? load->tensor.node() : nullptr;
  const std::optional<Dims> index = node ? plain_index_of(load) : std::nullopt;
  if (!index) return std::nullopt;
  if (node->op == Op::reshape)
    return node->operands[0][index_before_reshape(node->operands[0].shape(), load->tensor.shape(), *index)];
  if ((node->op != Op::map && node->op != Op::view) || has_reduction(node->body[0]) || can_fail(*node))
    return std::nullopt;
  int64_t unused = kFirstSpareIndex;
  return element_of(*node, *index, unused);
}

std::optional<Expr> followed_back(const Expr& expr, const std::function<bool(const Expr&)>& is_followed) {
  std::vector<std::pair<Expr, Expr>> known;
  int steps = 0;
  ExprRewrite changes;
  changes.load = [&](const Expr& load) -> std::optional<Expr> {
    if (const auto found = std::ranges::find(known, load, &std::pair<Expr, Expr>::first); found != known.end())
      return found->second;
    const std::optional<Expr> earlier = steps <= kMostSteps && is_followed(load) ? one_step_back(load) : std::nullopt;
    if (!earlier) return std::nullopt;
    ++steps;
    const Expr result = rewrite(*earlier, changes);
    return known.emplace_back(load, result).second;
  };
  const Expr result = rewrite(expr, changes);
  return steps <= kMostSteps && result->weight <= kLongestExpression ? std::optional(result) : std::nullopt;
}

std::optional<Matmul> Matmul::of(const Node& node) {
  if ((node.op != Op::matmul && node.op != Op::map) || node.result().dtype() != DType::f32 || node.result().rank() < 2)
    return std::nullopt;
  if (node.op == Op::matmul) {
    const auto packed = node.dims.size() > 1 ? std::nullopt : packed_matrices(node, Dims(node.result().rank() - 2));
    return packed ? std::optional(Matmul{&node, node.operands[0].dim(-1)}) : std::nullopt;
  }
  const Expr& sum = node.body[0];
  if (sum->operation != Operation::reduce_sum || sum->operands[0]->operation != Operation::mul) return std::nullopt;
  const auto is_plain = [](const Expr& factor) { return plain_index_of(factor).has_value(); };
  if (!std::ranges::all_of(sum->operands[0]->operands, is_plain)) return std::nullopt;
  return Matmul{&node, sum->dim.as_atom()->operands[0]};
}

std::array<Expr, 2> Matmul::factors(const Dims& index, const Dim& k) const {
  const int64_t rank = std::ssize(index);
  if (node->op == Op::matmul) {
    const auto [packed, batch] = *packed_matrices(*node, part_of(index, 0, rank - 2));
    return {node->operands[0][replaced(index, rank - 1, k)],
            packed.node()->operands[0][joined(batch, {k, index.back()})]};
  }
  const Exprs& pair = node->body[0]->operands[0]->operands;
  const ExprRewrite at{.leaf = [&](const Atom& leaf) {
    return leaf.kind != AtomKind::index ? std::nullopt : std::optional(leaf.number < rank ? index[leaf.number] : k);
  }};
  return {rewrite(pair[0], at), rewrite(pair[1], at)};
}

std::vector<Scaled> sources_of(const Expr& load) {
  constexpr size_t kMostSources = 8;
  std::vector<Scaled> sources{{load}};
  while (sources.size() < kMostSources) {
    const std::optional<Expr> earlier = one_step_back(sources.back().load);
    if (!earlier) break;
    Scaled next{*earlier, sources.back().factor};
    const Exprs& x = (*earlier)->operands;
    const bool is_product = (*earlier)->operation == Operation::mul;
    if (earlier->type() == DType::f32 && (is_product || (*earlier)->operation == Operation::div)) {
      const int scale = is_product && is_same_everywhere(x[0]) ? 0 : 1;
      if (!is_same_everywhere(x[scale])) break;
      const Expr factor = is_product ? x[scale] : 1 / x[scale];
      next = {x[1 - scale], next.factor ? *next.factor * factor : factor};
    }
    if (next.load->operation == Operation::from_half) next.load = bitcast(next.load->operands[0], DType::f16);
    if (!plain_index_of(next.load) || (next.load.type() != DType::f32 && next.load.type() != DType::f16)) break;
    sources.push_back(next);
  }
  return sources;
}

Expr with_index(const Expr& expr, const Dim& index, const Dim& value) {
  return rewrite(expr,
                 {.leaf = [&](const Atom& leaf) { return leaf.self == index ? std::optional(value) : std::nullopt; }});
}

}  // namespace pliant::attention
