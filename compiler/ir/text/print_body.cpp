#include "compiler/ir/text/print_body.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/ir/free_indices.h"
#include "compiler/ir/text/spelling.h"

namespace pliant::text {
namespace {

struct ByStructure {
  size_t operator()(const Expr& expr) const { return expr->hash; }
};

bool is_dim(const Expr& expr) { return expr.dim().has_value(); }
bool is_short(const Expr& expr) { return expr->operands.empty() || (is_load(expr) && plain_index_of(expr)); }

class BodyPrinter {
 public:
  BodyPrinter(const Module& module, Names& names, const PrintOptions& options)
      : module_(module), names_(names), options_(options) {}

  std::string print(const Node& node) {
    if (node.op == Op::attention) named_[product_in(node)] = names_.of(node.result());
    for (const Expr& expr : node.body) {
      count_uses(expr);
      std::ranges::copy(free_indices_.of(expr), std::back_inserter(bound_));
    }
    const std::string start = lets(node.body);
    if (node.op != Op::update) return start + list(node.body);
    const std::string index = list(std::span(node.body).subspan(1));
    return fmt::format("{}[{}] = {}", start, index, text(node.body[0]));
  }

 private:
  void count_uses(const Expr& expr) {
    if (uses_[expr]++ > 0) return;
    for (const Expr& operand : expr->operands) count_uses(operand);
  }

  // Names the shared parts of `roots` whose indices are all bound here.
  std::string lets(std::span<const Expr> roots) {
    std::unordered_set<Expr, ByStructure> seen;
    std::vector<std::string> definitions;
    for (const Expr& root : roots) add_lets(root, seen, definitions);
    return definitions.empty() ? "" : fmt::format("let {} in ", fmt::join(definitions, ", "));
  }

  void add_lets(const Expr& expr, std::unordered_set<Expr, ByStructure>& seen, std::vector<std::string>& definitions) {
    if (is_short(expr) || named_.contains(expr) || !seen.insert(expr).second) return;
    for (const Expr& operand : expr->operands) add_lets(operand, seen, definitions);
    const auto is_bound = [&](const Atom* index) { return std::ranges::find(bound_, index) != bound_.end(); };
    if (uses_[expr] < 2 || !std::ranges::all_of(free_indices_.of(expr), is_bound)) return;
    const std::string definition = text(expr);
    definitions.push_back((named_[expr] = names_.fresh()) + " = " + definition);
    scoped_.push_back(expr);
  }

  std::string list(std::span<const Expr> items) {
    std::vector<std::string> texts;
    for (const Expr& item : items) texts.push_back(text(item));
    return fmt::to_string(fmt::join(texts, ", "));
  }

  std::string reduction(const Expr& expr) {
    const Atom* index = expr->dim.as_atom();
    const std::string extent = names_.of(index->operands[0]);
    const size_t outer = scoped_.size();
    bound_.push_back(index);
    std::string body = lets(expr->operands);
    body += text(expr->operands[0]);
    bound_.pop_back();
    for (; scoped_.size() > outer; scoped_.pop_back()) named_.erase(scoped_.back());
    return fmt::format("{}({} < {}, {})", expr->operation, expr->dim, extent, body);
  }

  std::string constant(const Expr& expr) const {
    const std::string element = element_text(module_, expr.type(), expr->bits);
    const bool is_plain = expr.type() == DType::boolean || (expr.type() == DType::f32 && !element.starts_with("0x"));
    return is_plain ? element : fmt::format("{}({})", expr.type(), element);
  }

  std::string load(const Expr& expr) {
    const std::string tensor = names_.of(expr->tensor);
    const std::string element = fmt::format("{}[{}]", tensor, list(index_of(expr)));
    return expr->operation == Operation::load ? element
                                              : fmt::format("load_if({}, {})", element, text(expr->operands.back()));
  }

  // In parentheses if it binds less tightly than `level`.
  std::string text(const Expr& expr, int level = 0) {
    if (const auto found = named_.find(expr); found != named_.end()) return found->second;
    const Operation operation = expr->operation;
    const Exprs& x = expr->operands;
    if (is_load(expr)) return load(expr);
    if (is_reduction(operation)) return reduction(expr);
    if (operation == Operation::constant) return constant(expr);
    if (operation == Operation::argument) {
      const Atom* atom = expr->dim.as_atom();
      const bool is_simple = atom ? atom->kind != AtomKind::floor_div : expr->dim.is_constant();
      return level == 0 || is_simple ? names_.of(expr->dim) : "(" + names_.of(expr->dim) + ")";
    }
    if (is_conversion(operation)) return fmt::format("{}<{}>({})", operation, expr.type(), list(x));
    if (operation == Operation::check_index && expr->bits != 0 && options_.sources)
      return fmt::format("{}({}, {})", operation, list(x), quote(module_.sources.at(expr->bits)));
    if (operation == Operation::neg && !x[0]->operands.empty()) return "-" + text(x[0], kPrefixLevel);

    // Between sizes, a sign would stand for the arithmetic of Dims.
    const Infix* infix = std::ranges::find(kInfixes, operation, &Infix::operation);
    if (infix == std::end(kInfixes) || (std::ranges::all_of(x, is_dim) && !is_comparison(operation)))
      return fmt::format("{}({})", operation, list(x));
    std::string result = text(x[0], infix->level);
    result += fmt::format(" {} {}", infix->spelling, text(x[1], infix->level + 1));
    return infix->level < level ? "(" + result + ")" : result;
  }

  const Module& module_;
  Names& names_;
  const PrintOptions& options_;
  FreeIndices free_indices_;
  std::unordered_map<Expr, int64_t, ByStructure> uses_;
  std::unordered_map<Expr, std::string, ByStructure> named_;
  Exprs scoped_;
  std::vector<const Atom*> bound_;
};

}  // namespace

std::string print_body(const Module& module, const Node& node, Names& names, const PrintOptions& options) {
  return BodyPrinter(module, names, options).print(node);
}

}  // namespace pliant::text
