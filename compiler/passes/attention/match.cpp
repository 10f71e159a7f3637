#include "compiler/passes/attention/match.h"

#include <algorithm>

#include "compiler/lowering/layout.h"
#include "compiler/lowering/monotone.h"
#include "compiler/operators/basic.h"

namespace pliant::attention {
namespace {

constexpr size_t kLongestChain = 48;

// For each batch axis of the second matmul, the sizes that it is split into.
using Splits = std::vector<Dims>;

size_t count_digits(const Splits& splits) {
  size_t count = 0;
  for (const Dims& sizes : splits) count += sizes.size();
  return count;
}

bool loads_from_chain(const Expr& expr, const Chain& chain) {
  bool found = false;
  for_each_node(expr, [&](const Expr& part) {
    found |= is_load(part) && (chain.between.contains(part->tensor.node()) || part->tensor.node() == chain.first.node);
  });
  return found;
}

// The one load of the first matmul in `score`, if the score needs nothing else from the chain.
std::optional<Expr> product_within(const Expr& score, const Chain& chain) {
  std::optional<Expr> product;
  bool fits = !has_reduction(score);
  for_each_node(score, [&](const Expr& part) {
    if (!is_load(part)) return;
    fits &= !chain.between.contains(part->tensor.node());
    if (part->tensor.node() != chain.first.node) return;
    fits &= plain_index_of(part) && product.value_or(part) == part;
    product = part;
  });
  return fits ? product : std::nullopt;
}

std::optional<Match> match_with(DimTable& table, const Chain& chain, const Splits& splits) {
  const Value result = chain.second.node->result();
  Dims extents(matrix::kAttentionBatchAxes - count_digits(splits), 1), indices(extents.size()), at;
  const auto add = [&](const Dim& extent) {
    return indices.emplace_back(table.index(std::ssize(indices), extents.emplace_back(extent)));
  };
  std::vector<size_t> digits;
  for (const Dims& sizes : splits) {
    Dim& position = at.emplace_back(0);
    for (const Dim& size : sizes) position = position * size + add(size);
    digits.push_back(sizes.size());
  }
  for (const Dim& extent : {result.dim(-2), chain.second.depth, chain.first.depth, result.dim(-1)}) add(extent);
  const Dim query = indices[kQuery], key = indices[kKey];
  if (key.is_constant()) return std::nullopt;

  const Follow follow = [&](const Expr& expr) {
    return followed_back(expr, [&](const Expr& load) { return chain.between.contains(load->tensor.node()); });
  };
  const auto [weight, value] = chain.second.factors(joined(at, {query, indices[kWithinValue]}), key);
  const std::optional<Expr> whole_weight = follow(weight);
  std::optional<Softmax> softmax = whole_weight ? as_softmax(*whole_weight, key, follow) : std::nullopt;
  const std::optional<Expr> product = softmax ? product_within(softmax->score, chain) : std::nullopt;
  if (!product || softmax->score.type() != DType::f32 || depends_on(*whole_weight, indices[kWithinValue]) ||
      depends_on(value, query) || loads_from_chain(value, chain))
    return std::nullopt;
  if (const std::optional<Expr>& sink = softmax->sink;
      sink && (depends_on(*sink, query) || depends_on(*sink, key) || loads_from_chain(*sink, chain)))
    return std::nullopt;

  const Dims place = *plain_index_of(*product);
  auto [left, right] = chain.first.factors(place, indices[kWithinKey]);
  if (depends_on(left, key)) std::swap(left, right);
  if (depends_on(left, key) || depends_on(right, query)) return std::nullopt;
  if (const Value addend = chain.first.addend()) {
    softmax->score = rewrite(softmax->score, {.load = [&](const Expr& load) {
                               return load == *product ? std::optional(load + addend[place]) : std::nullopt;
                             }});
  }
  return Match{std::move(extents), std::move(indices), std::move(digits), left, right, value, *std::move(softmax)};
}

// Where the source of an operand divides a batch index, as that of repeated heads does, the index is split in two.
bool split_further(const Match& found, Splits& splits) {
  if (count_digits(splits) == matrix::kAttentionBatchAxes) return false;
  for (const Expr& operand : {found.key, found.value, found.query}) {
    const Expr source = sources_of(operand).back().load;
    for (const Expr& position : source->operands) {
      for (const Term& term : position->dim.terms()) {
        for (const Atom* atom : term.factors) {
          if (atom->kind != AtomKind::floor_div || atom->operands[1].has_index()) continue;
          auto index = found.indices.begin() + matrix::kAttentionBatchAxes - count_digits(splits);
          for (Dims& sizes : splits) {
            for (auto size = sizes.begin(); size != sizes.end(); ++size, ++index) {
              const std::optional<Dim> outer = divide_exactly(*size, atom->operands[1]);
              if (!outer || *outer == 1 || coefficient_of(atom->operands[0], index->as_atom()) != 1) continue;
              *size = atom->operands[1];
              sizes.insert(size, *outer);
              return true;
            }
          }
        }
      }
    }
  }
  return false;
}

}  // namespace

std::optional<Chain> Chain::from(const Node& node, const Users& users) {
  const std::optional<Matmul> first = Matmul::of(node);
  if (!first) return std::nullopt;
  std::optional<Matmul> second;
  std::unordered_set<const Node*> between;
  for (std::vector<const Node*> open{&node}; !open.empty();) {
    const Value result = open.back()->result();
    open.pop_back();
    if (users.of(result).size() > kLongestChain) return std::nullopt;
    for (const Node* user : users.of(result)) {
      if (!user || user->parent != node.parent || between.size() > kLongestChain) return std::nullopt;
      if (const std::optional<Matmul> matmul = Matmul::of(*user)) {
        if ((second && second->node != user) || matmul->addend()) return std::nullopt;
        second = matmul;
      } else if (user->op != Op::map && user->op != Op::view && user->op != Op::reshape) {
        return std::nullopt;
      } else if (between.insert(user).second) {
        open.push_back(user);
      }
    }
  }
  // A check of an index that goes unused would be lost with them.
  if (!second || std::ranges::any_of(between, [](const Node* member) { return can_fail(*member); }))
    return std::nullopt;
  return Chain{*first, *second, std::move(between)};
}

std::optional<Match> match(DimTable& table, const Chain& chain) {
  Splits splits;
  const Value result = chain.second.node->result();
  for (const Dim& size : part_of(result.shape(), 0, result.rank() - 2))
    splits.push_back(size == 1 ? Dims() : Dims{size});
  std::optional<Match> best =
      count_digits(splits) <= matrix::kAttentionBatchAxes ? match_with(table, chain, splits) : std::nullopt;
  while (best && split_further(*best, splits)) {
    std::optional<Match> finer = match_with(table, chain, splits);
    if (!finer) break;
    best = std::move(finer);
  }
  return best;
}

}  // namespace pliant::attention
