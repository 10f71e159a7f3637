#include "vm/link/signature_match.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "vm/link/size_comparison.h"

namespace pliant {
namespace {

bool shares_names(const Port& port) { return port.shape && !port.is_sequence && !port.is_optional && !port.key_dtype; }

// The sizes of a call: the names of both signatures, in classes of those that the call makes equal.
class Sizes {
 public:
  enum Side : uint8_t { caller, callee };

  // False if that would make two different numbers equal.
  bool unify(const Extent& passed, const Extent& taken) {
    const size_t a = class_of(caller, passed), b = class_of(callee, taken);
    if (classes_[a].size >= 0 && classes_[b].size >= 0) return classes_[a].size == classes_[b].size;
    classes_[a].size = std::max(classes_[a].size, classes_[b].size);
    classes_[b].parent = a;
    return true;
  }

  // The extent as a formula whose names are the classes.
  std::optional<SizeFormula> formula_of(Side side, const Extent& extent) const {
    if (extent.is_fixed()) return SizeFormula{.value = extent.size};
    std::vector<std::string> names;
    for (const auto& [name, member] : names_[side]) names.push_back(name);
    std::optional<SizeFormula> formula = SizeFormula::parse(extent.name, names);
    return formula && rename_to_classes(side, names, *formula) ? formula : std::nullopt;
  }

 private:
  struct Class {
    size_t parent;
    int64_t size;
  };

  // False if a name might be no name: beside a size "n", the text "n + 1" can mean either.
  bool rename_to_classes(Side side, const std::vector<std::string>& names, SizeFormula& formula) const {
    if (formula.kind != SizeFormula::Kind::name)
      return std::ranges::all_of(formula.operands,
                                 [&](SizeFormula& operand) { return rename_to_classes(side, names, operand); });
    const std::string& name = names[formula.value];
    std::vector<std::string> others = names;
    std::erase(others, name);
    const size_t root = root_of(names_[side].at(name));
    formula = classes_[root].size >= 0
                  ? SizeFormula{.value = classes_[root].size}
                  : SizeFormula{.kind = SizeFormula::Kind::name, .value = static_cast<int64_t>(root)};
    return !SizeFormula::parse(name, others);
  }

  size_t root_of(size_t member) const {
    while (classes_[member].parent != member) member = classes_[member].parent;
    return member;
  }

  size_t class_of(Side side, const Extent& extent) {
    if (!extent.is_fixed() && !extent.name.empty())
      if (const auto [entry, is_new] = names_[side].try_emplace(extent.name, classes_.size()); !is_new)
        return root_of(entry->second);
    return classes_.emplace_back(Class{classes_.size(), extent.size}).parent;
  }

  std::vector<Class> classes_;
  std::array<std::map<std::string, size_t>, 2> names_;
};

// What differs between two ports, leaving aside sizes that are not numbers.
std::string type_conflict(const Port& a, const Port& b) {
  const bool is_left_out = a.is_optional && !a.shape;  // Such an operand of an ONNX node has no type of its own.
  if (is_left_out) return {};
  if (a.is_sequence != b.is_sequence) return "only one is a sequence";
  if (a.key_dtype != b.key_dtype) return "only one is a map with such keys";
  if (a.dtype != b.dtype) return fmt::format("the element types are {} and {}", a.dtype, b.dtype);
  if (!a.shape || !b.shape) return {};
  if (a.shape->size() != b.shape->size())
    return fmt::format("the ranks are {} and {}", a.shape->size(), b.shape->size());
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    const Extent &first = (*a.shape)[axis], &second = (*b.shape)[axis];
    if (first.is_fixed() && second.is_fixed() && first.size != second.size)
      return fmt::format("axis {} has the sizes {} and {}", axis, first.size, second.size);
  }
  return {};
}

std::string input_conflict(const Port& passed, const Port& taken, Sizes& sizes) {
  if (std::string problem = type_conflict(passed, taken); !problem.empty()) return problem;
  for (size_t axis = 0; shares_names(passed) && shares_names(taken) && axis < passed.shape->size(); ++axis)
    if (!sizes.unify((*passed.shape)[axis], (*taken.shape)[axis]))
      return fmt::format("with the other sizes that are passed, axis {} cannot have the size that it must", axis);
  return {};
}

std::string output_conflict(const Port& expected, const Port& given, const Sizes& sizes) {
  if (std::string problem = type_conflict(expected, given); !problem.empty()) return problem;
  for (size_t axis = 0; shares_names(expected) && shares_names(given) && axis < expected.shape->size(); ++axis) {
    const auto a = sizes.formula_of(Sizes::caller, (*expected.shape)[axis]);
    const auto b = sizes.formula_of(Sizes::callee, (*given.shape)[axis]);
    if (a && b && proved_to_differ(*a, *b))
      return fmt::format("axis {} does not have the size that the import declares", axis);
  }
  return {};
}

}  // namespace

std::string signature_conflict(const Import& import, const Function& function) {
  if (import.attribute_count > 0)
    return fmt::format("it has the attribute {}, and only a host function takes attributes",
                       import.inputs[import.operand_count()].name);
  const auto may_be_left_out = [](const Port& port) { return port.is_optional || port.default_value; };
  if (import.inputs.size() > function.inputs.size() ||
      !std::all_of(function.inputs.begin() + std::ssize(import.inputs), function.inputs.end(), may_be_left_out))
    return fmt::format("it is passed {} input(s), but takes {}", import.inputs.size(), function.inputs.size());
  if (import.outputs.size() != function.outputs.size())
    return fmt::format("it must give {} output(s), but gives {}", import.outputs.size(), function.outputs.size());

  Sizes sizes;
  for (size_t i = 0; i < import.inputs.size(); ++i)
    if (const std::string problem = input_conflict(import.inputs[i], function.inputs[i], sizes); !problem.empty())
      return fmt::format("input {:?}: {}", function.inputs[i].name, problem);
  for (size_t i = 0; i < import.outputs.size(); ++i)
    if (const std::string problem = output_conflict(import.outputs[i], function.outputs[i], sizes); !problem.empty())
      return fmt::format("output {:?}: {}", function.outputs[i].name, problem);
  return {};
}

}  // namespace pliant
