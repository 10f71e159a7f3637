#include "compiler/explain/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "vm/core/error.h"

namespace pliant {
namespace {

constexpr int64_t kTried = 1100;
constexpr int64_t kFarStarts[] = {int64_t{1} << 20, int64_t{1} << 40};
constexpr int64_t kTriedFar = 64;
constexpr size_t kLongestList = 3;

// The sizes first, first + step, ... up to last.
struct Progression {
  int64_t first, step;
  std::optional<int64_t> last;

  bool contains(int64_t size) const {
    return size >= first && size <= last.value_or(size) && (size - first) % step == 0;
  }
};

std::string words_for(const Progression& sizes) {
  const auto [first, step, last] = sizes;
  std::vector<std::string> parts;
  if (step == 2) parts.emplace_back(first % 2 == 0 ? "even" : "odd");
  if (step > 2)
    parts.push_back(
        fmt::format("{}a multiple of {}", first % step == 0 ? "" : fmt::format("{} more than ", first % step), step));
  if (first >= step) parts.push_back(fmt::format("at least {}", first));
  if (last) parts.push_back(fmt::format("at most {}", *last));
  return fmt::to_string(fmt::join(parts, " and "));
}

// Finds the pattern in the small sizes that pass, and keeps it only if it holds for some large ones too.
std::string words_for(const Dim& condition) {
  const auto passes = [&](int64_t size) {
    return substitute(condition, [&](const Atom&) { return std::optional<Dim>(size); }) != 0;
  };
  std::vector<int64_t> passing;
  for (int64_t size = 0; size < kTried; ++size)
    if (passes(size)) passing.push_back(size);
  if (passing.empty()) return {};

  const auto agrees_far_away = [&](const auto& expected) {
    for (const int64_t start : kFarStarts)
      for (int64_t size = start; size < start + kTriedFar; ++size)
        if (passes(size) != expected(size)) return false;
    return true;
  };
  if (passing.size() <= kLongestList)
    return passing.back() < kTried / 4 && agrees_far_away([](int64_t) { return false; })
               ? fmt::to_string(fmt::join(passing, " or "))
               : "";
  // An empty tensor often passes where the next sizes do not.
  const bool zero_is_apart = passing[0] == 0 && passing[1] != passing[2] - passing[1];
  if (zero_is_apart) passing.erase(passing.begin());
  Progression sizes{passing[0], passing[1] - passing[0]};
  if (passing.back() + sizes.step < kTried) sizes.last = passing.back();
  const auto is_member = [&](int64_t size) { return sizes.contains(size); };
  const bool is_regular =
      std::ranges::all_of(passing, is_member) && (passing.back() - passing[0]) / sizes.step + 1 == std::ssize(passing);
  return is_regular && agrees_far_away(is_member) ? (zero_is_apart ? "0, or " : "") + words_for(sizes) : "";
}

}  // namespace

std::string condition_text(const Dim& condition, Symbols& symbols) {
  const bool is_negated = !condition.as_atom();
  const Atom* atom = (is_negated ? negate(condition) : condition).as_atom();
  const auto between = [&](std::string_view sign, const auto& text_of) {
    const std::string left = text_of(atom->operands[0]);
    return fmt::format("{} {} {}", left, sign, text_of(atom->operands[1]));
  };
  const auto number = [&](const Dim& dim) { return symbols.size_text(dim); };
  if (atom && atom->kind == AtomKind::equal) return between(is_negated ? "!=" : "==", number);
  if (atom && atom->kind == AtomKind::less_equal && !is_negated) return between("<=", number);
  if (atom && atom->kind == AtomKind::less_equal) {
    const std::string left = number(atom->operands[1]);
    return fmt::format("{} < {}", left, number(atom->operands[0]));
  }
  const bool is_logic = atom && (atom->kind == AtomKind::min || atom->kind == AtomKind::max) && is_modest(condition) &&
                        std::ranges::all_of(atom->operands, is_condition);
  if (!is_logic) return symbols.text(condition) + " != 0";
  return between((atom->kind == AtomKind::min) != is_negated ? "and" : "or", [&](const Dim& part) {
    const Atom* inner = part.as_atom();
    const std::string text = condition_text(is_negated ? negate(part) : part, symbols);
    const bool is_other = inner && inner->kind == (atom->kind == AtomKind::min ? AtomKind::max : AtomKind::min);
    return is_other ? "(" + text + ")" : text;
  });
}

std::string meaning_of(const Dim& condition, Symbols& symbols) {
  if (!symbols.has_only_inputs(condition) || !is_modest(condition)) return {};
  std::vector<std::string> parts;
  for (const Dim& part : condition.leaves().size() == 1 ? Dims{condition} : conjuncts_of(condition)) {
    const std::string words = part.leaves().size() == 1 ? words_for(part) : "";
    if (words.empty()) return {};
    parts.push_back(fmt::format("{} is {}", symbols.text(part.leaves()[0]->self), words));
  }
  return fmt::to_string(fmt::join(parts, " and "));
}

void refuse_value(const std::string& name, const std::vector<std::string>& names, std::string_view what) {
  constexpr size_t kMostSuggestions = 10;
  std::vector<std::string> near;
  for (const std::string& other : names)
    if (!other.empty() && other.find(name) != std::string::npos && near.size() < kMostSuggestions)
      near.push_back(fmt::format("{:?}", other));
  throw Error(ErrorCode::usage, "there is no {} named {:?}{}", what, name,
              near.empty() ? "" : fmt::format("; did you mean {}?", fmt::join(near, ", ")));
}

}  // namespace pliant
