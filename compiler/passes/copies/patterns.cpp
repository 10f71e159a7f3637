#include "compiler/passes/copies/patterns.h"

#include <algorithm>

namespace pliant {
namespace {

// The builder folds a slice of a constant up to this size, so a step's slice of a table may be a constant of its own.
constexpr int64_t kMaxStepConstant = 4096;

struct Form {
  std::string_view text;
  Dims words;

  friend bool operator==(const Form&, const Form&) = default;
};

struct FormHash {
  size_t operator()(const Form& form) const {
    size_t hash = 0;
    for (const Dim& word : form.words) hash = hash_combine(hash, word.hash());
    return hash;
  }
};

bool can_be_in_loop(const Node& node) {
  if (node.op == Op::constant) return node.tensor.size() <= kMaxStepConstant;
  // Each seeded node has a sequence of its own, and the trips of a loop would share one.
  if (node.op == Op::library) return !draws_random_numbers(node) || node.dims[0] == 0;
  return (is_pure(node.op) && node.op != Op::attention) || node.op == Op::update;
}

bool has_offset(const Expr& part) { return part.dim() && is_modest(part->dim); }
bool is_use(const Expr& part, const Node& node) { return is_load(part) && part->tensor.node() != &node; }

void append_list(Dims& words, const Dims& list) {
  words.emplace_back(std::ssize(list));
  words.insert(words.end(), list.begin(), list.end());
}

Form take_apart(const Node& node, NodePattern& pattern) {
  Form form{node.text, {static_cast<int64_t>(node.op), node.number, std::ssize(node.results)}};
  Dims& words = form.words;
  for (const Value result : node.results) {
    words.emplace_back(static_cast<int64_t>(result.dtype()));
    append_list(words, result.shape());
  }
  append_list(words, node.dims);
  pattern.uses.assign(node.operands.begin(), node.operands.begin() + direct_operands(node));
  words.emplace_back(std::ssize(pattern.uses));

  for (const Expr& expr : node.body) {
    std::unordered_map<const ExprNode*, int64_t> numbers;
    for_each_node(expr, [&](const Expr& part) {
      numbers.emplace(part.get(), std::ssize(numbers));
      const Dim offset = has_offset(part) ? pattern.offsets.emplace_back(without_indices(part->dim)) : 0;
      if (is_use(part, node)) pattern.uses.push_back(part->tensor);
      const int64_t bits = part->operation == Operation::check_index ? 0 : part->bits;
      words.insert(words.end(),
                   {static_cast<int64_t>(part->operation), static_cast<int64_t>(part.type()), bits,
                    offset == 0 ? part->dim : part->dim - offset, is_use(part, node), std::ssize(part->operands)});
      for (const Expr& operand : part->operands) words.emplace_back(numbers.at(operand.get()));
    });
    words.emplace_back(-1);
  }
  for (const Value use : pattern.uses) append_list(words, use.shape());
  return form;
}

}  // namespace

Patterns::Patterns(const Region& region) {
  std::unordered_map<Form, size_t, FormHash> forms;
  patterns_.reserve(region.nodes.size());
  for (size_t position = 0; position < region.nodes.size(); ++position) {
    const Node& node = *region.nodes[position];
    if (!can_be_in_loop(node)) continue;
    NodePattern& pattern = patterns_[&node];
    pattern.position = position;
    pattern.form = forms.try_emplace(take_apart(node, pattern), forms.size()).first->second;
  }
}

void fill_from_pattern(Node& copy, const Node& node, const Values& uses, const Dims& offsets) {
  auto use = uses.begin() + direct_operands(node);
  auto offset = offsets.begin();
  copy.operands.assign(uses.begin(), use);
  for (const Expr& expr : node.body) {
    std::unordered_map<const ExprNode*, Expr> copies;
    for_each_node(expr, [&](const Expr& part) {
      ExprNode changed = *part.get();
      for (Expr& operand : changed.operands) operand = copies.at(operand.get());
      if (has_offset(part)) {
        copies.emplace(part.get(), Expr(part->dim - without_indices(part->dim) + *offset++));
      } else if (is_load(part)) {
        copies.emplace(part.get(), load_from(is_use(part, node) ? *use++ : copy.result(), Expr(std::move(changed))));
      } else {
        copies.emplace(part.get(), changed.operands.empty() ? part : Expr(std::move(changed)));
      }
    });
    copy.body.push_back(copies.at(expr.get()));
  }
  if (!copy.body.empty()) refresh_operands(copy);
}

}  // namespace pliant
