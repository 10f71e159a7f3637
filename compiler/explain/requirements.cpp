#include "compiler/explain/requirements.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "compiler/explain/wording.h"
#include "compiler/ir/ports.h"
#include "vm/program/message_holes.h"

namespace pliant {
namespace {

using Sizes = std::unordered_map<const Atom*, int64_t>;

Dim value_at(const Dim& dim, const Sizes& sizes) {
  return substitute(dim, [&](const Atom& leaf) {
    const auto found = sizes.find(&leaf);
    return found == sizes.end() ? std::nullopt : std::optional<Dim>(found->second);
  });
}

bool shares_symbol(const Dim& dim, const Dims& others) {
  return std::ranges::any_of(dim.leaves(), [&](const Atom* leaf) {
    return std::ranges::any_of(others, [&](const Dim& other) { return other.mentions(leaf); });
  });
}

}  // namespace

Requirements::Requirements(const Module& module, Symbols& symbols) : module_(module), symbols_(symbols) {
  const Region* body = module.functions.front().body;
  std::unordered_map<Dim, size_t> seen;
  std::unordered_set<int64_t> indexing;
  for (const IrFunction& function : module.functions) {
    for_each_node(*function.body, [&](const Node& node) {
      const Check check{node.op == Op::check ? node.dims[0] : 1, &node, node.source, node.parent != body};
      if (node.op == Op::check && !node.guards_overflow) {
        const auto [entry, is_new] = seen.try_emplace(check.condition, checks_.size());
        if (is_new) checks_.push_back(check);
        if (checks_[entry->second].is_conditional && !check.is_conditional) checks_[entry->second] = check;
      }
      for (const Expr& expr : node.body)
        for_each_node(expr, [&](const Expr& part) {
          if (part->operation == Operation::check_index && indexing.insert(part->bits).second)
            checks_.push_back({part->operands[1]->dim, nullptr,
                               part->bits != 0 ? static_cast<SourceId>(part->bits) : node.source,
                               check.is_conditional});
        });
    });
  }

  for (const Value input : body->parameters)
    for (const Dim& size : input.type().shape)
      if (symbols.is_input(size.as_atom()) && std::ranges::count(input_sizes_, size.as_atom()) == 0)
        input_sizes_.push_back(size.as_atom());
  for (const int64_t unit : {2, 3, 5, 8, 32, 224}) {
    for (const int64_t spread : {0, 1}) {
      Sizes sizes;
      for (const Atom* symbol : input_sizes_) sizes.emplace(symbol, unit * (1 + spread * std::ssize(sizes)));
      const auto fails = [&](const Check& check) {
        return check.node && !check.is_conditional && value_at(check.condition, sizes) == 0;
      };
      if (std::ranges::none_of(checks_, fails)) examples_.push_back(std::move(sizes));
    }
  }
}

std::vector<Explanation::Requirement> Requirements::list(const std::optional<Dims>& about) {
  std::vector<Explanation::Requirement> all;
  for (const auto& [condition, node, source, is_conditional] : checks_) {
    if (about && !shares_symbol(condition, *about)) continue;
    Explanation::Requirement& requirement =
        all.emplace_back(Explanation::Requirement{.source = module_.sources[source], .is_conditional = is_conditional});
    if (!node) {
      requirement.condition =
          fmt::format("{} <= each index < {}", symbols_.size_text(-condition), symbols_.size_text(condition));
      continue;
    }
    requirement.condition = condition_text(condition, symbols_);
    requirement.meaning = meaning_of(condition, symbols_);
    requirement.message =
        fill_holes(node->text, node->dims.size() - 1, [&](size_t n) { return symbols_.size_text(node->dims[n + 1]); });
  }
  return all;
}

// Formulas that differ may still be equal for all that the model accepts, so only an example proves one wrong.
std::string Requirements::counterexample(const Dim& declared, const Dim& inferred) {
  if (declared == inferred || !symbols_.has_only_inputs(inferred)) return {};
  if (declared.is_constant() && inferred.is_constant()) return fmt::format("is {}, not {}", inferred, declared);
  for (const Sizes& sizes : examples_) {
    const Dim found = value_at(inferred, sizes), expected = value_at(declared, sizes);
    if (found == expected) continue;
    std::vector<std::string> settings;
    for (const Atom* symbol : input_sizes_)
      if (declared.mentions(symbol) || inferred.mentions(symbol))
        settings.push_back(fmt::format("{} = {}", symbols_.text(symbol->self), sizes.at(symbol)));
    return fmt::format("is {}, not {}, when {}", found, expected, fmt::join(settings, " and "));
  }
  return {};
}

std::string Requirements::disagreement(const Port& declared, const Type& inferred) {
  if (declared.key_dtype || inferred.kind == Type::Kind::map)
    return describe_type(declared) == describe_type(port_of("", inferred)) ? "" : "they are not maps of one type";
  if (declared.is_sequence != (inferred.kind == Type::Kind::sequence)) return "only one is a sequence";
  if (declared.dtype != inferred.dtype) return "the element types differ";
  if (!declared.shape || inferred.ranks == 0) return {};
  if (declared.shape->size() > kMaxRank || (inferred.ranks >> declared.shape->size() & 1U) == 0)
    return "the ranks differ";
  for (size_t axis = 0; axis < inferred.shape.size(); ++axis) {
    const Extent& extent = (*declared.shape)[axis];
    const auto named = std::ranges::find(input_sizes_, extent.name, &Atom::name);
    const bool is_claim = extent.is_fixed() || (!extent.name.empty() && named != input_sizes_.end());
    if (!is_claim || inferred.shape[axis] == kVaries) continue;
    const std::string example = counterexample(extent.is_fixed() ? extent.size : (*named)->self, inferred.shape[axis]);
    if (!example.empty()) return fmt::format("axis {} {}", axis, example);
  }
  return {};
}

std::optional<Explanation::Contradiction> Requirements::contradiction_of(const SourceNotes::Note& note) {
  std::string reason = note.declared ? disagreement(*note.declared, note.value.type()) : "";
  if (reason.empty()) return std::nullopt;
  return Explanation::Contradiction{note.name, module_.sources[note.source], describe_type(*note.declared),
                                    symbols_.text(note.value.type()), std::move(reason)};
}

std::vector<Explanation::Requirement> signature_requirements(std::span<const Port> inputs) {
  std::map<std::string, std::vector<std::string>> axes;
  for (const Port& input : inputs)
    for (size_t axis = 0; input.shape && !input.is_sequence && !input.is_optional && axis < input.shape->size(); ++axis)
      if (const std::string& name = (*input.shape)[axis].name; !name.empty())
        axes[name].push_back(fmt::format("{}:{}", input.name, axis));
  std::vector<Explanation::Requirement> all;
  for (const auto& [name, sharing] : axes)
    if (sharing.size() > 1)
      all.push_back({.condition = fmt::to_string(fmt::join(sharing, " == ")),
                     .source = "the signature",
                     .message = fmt::format("these sizes share the name {}", name)});
  return all;
}

}  // namespace pliant
