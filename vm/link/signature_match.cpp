#include "vm/link/signature_match.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "vm/program/size_formula.h"

namespace pliant {
namespace {

bool shares_names(const Port& port) { return port.shape && !port.is_sequence && !port.is_optional; }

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

  // The extent in two calls whose open sizes are all different, and divisible by every small number.
  std::optional<std::array<int64_t, 2>> samples_of(Side side, const Extent& extent) const {
    constexpr std::array<int64_t, 2> kUnits = {6720, 20160};
    if (extent.is_fixed()) return std::array{extent.size, extent.size};
    std::array<int64_t, 2> samples{};
    for (size_t i = 0; i < samples.size(); ++i) {
      NamedSizes sizes;
      for (const auto& [name, member] : names_[side]) {
        const size_t root = root_of(member);
        sizes[name] = classes_[root].size >= 0 ? classes_[root].size : kUnits[i] * static_cast<int64_t>(root + 2);
      }
      const std::optional<int64_t> value = evaluate_size(extent.name, sizes);
      if (!value) return std::nullopt;
      samples[i] = *value;
    }
    return samples;
  }

 private:
  struct Class {
    size_t parent;
    int64_t size;
  };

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
    const auto a = sizes.samples_of(Sizes::caller, (*expected.shape)[axis]);
    const auto b = sizes.samples_of(Sizes::callee, (*given.shape)[axis]);
    // A number and a formula may well be equal in every call that is made.
    if (a && b && ((*a)[0] == (*a)[1]) == ((*b)[0] == (*b)[1]) && *a != *b)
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
