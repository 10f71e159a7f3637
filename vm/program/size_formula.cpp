#include "vm/program/size_formula.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "vm/core/arithmetic.h"

namespace pliant {
namespace {

constexpr size_t kLongestFormula = 512;  // Bounds the depth of the recursion.

class FormulaParser {
 public:
  FormulaParser(std::string_view text, std::span<const std::string> names) : rest_(text), names_(names) {}

  std::optional<SizeFormula> run() {
    SizeFormula formula = sum();
    return is_valid_ && rest_.empty() ? std::optional(std::move(formula)) : std::nullopt;
  }

 private:
  using Kind = SizeFormula::Kind;

  static SizeFormula combined(Kind operation, SizeFormula a, SizeFormula b) {
    SizeFormula result{.kind = operation};
    result.operands.push_back(std::move(a));
    result.operands.push_back(std::move(b));
    return result;
  }

  bool accept(std::string_view text) {
    const bool found = rest_.starts_with(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  SizeFormula sum_before(std::string_view end) {
    SizeFormula formula = sum();
    is_valid_ &= accept(end);
    return formula;
  }

  SizeFormula sum() {
    for (SizeFormula formula = accept("-") ? combined(Kind::sub, {}, product()) : product();;) {
      const bool adds = accept(" + ");
      if (!adds && !accept(" - ")) return formula;
      formula = combined(adds ? Kind::add : Kind::sub, std::move(formula), product());
    }
  }

  SizeFormula product() {
    for (SizeFormula formula = factor();;) {
      const bool multiplies = accept(" * ");
      if (!multiplies && !accept(" // ")) return formula;
      formula = combined(multiplies ? Kind::mul : Kind::floor_div, std::move(formula), factor());
    }
  }

  SizeFormula factor() {
    const auto length_here = [&](const std::string& name) { return rest_.starts_with(name) ? name.size() : 0; };
    const auto longest = std::ranges::max_element(names_, {}, length_here);
    const size_t length = longest == names_.end() ? 0 : length_here(*longest);
    // The name "m" is not how "min(" begins.
    const auto opens = [&](std::string_view text) { return length < text.size() && accept(text); };
    if (opens("(")) return sum_before(")");
    if (const bool is_min = opens("min("); is_min || opens("max(")) {
      SizeFormula first = sum_before(", ");
      return combined(is_min ? Kind::min : Kind::max, std::move(first), sum_before(")"));
    }
    rest_.remove_prefix(length);
    if (length > 0) return {.kind = Kind::name, .value = longest - names_.begin()};
    SizeFormula number;
    const auto [end, error] =
        std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), number.value);
    is_valid_ &= error == std::errc();
    rest_.remove_prefix(end - std::to_address(rest_.begin()));
    return number;
  }

  std::string_view rest_;
  std::span<const std::string> names_;
  bool is_valid_ = true;
};

}  // namespace

std::optional<SizeFormula> SizeFormula::parse(std::string_view text, std::span<const std::string> names) {
  return text.size() > kLongestFormula ? std::nullopt : FormulaParser(text, names).run();
}

int64_t SizeFormula::apply(Kind operation, int64_t a, int64_t b) {
  switch (operation) {
    case Kind::add: return saturating::add(a, b);
    case Kind::sub: return saturating::sub(a, b);
    case Kind::mul: return saturating::mul(a, b);
    case Kind::floor_div: return saturating::floor_div(a, b);
    case Kind::min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

int64_t SizeFormula::evaluate(std::span<const int64_t> sizes) const {
  if (operands.empty()) return kind == Kind::name ? sizes[value] : value;
  return apply(kind, operands[0].evaluate(sizes), operands[1].evaluate(sizes));
}

}  // namespace pliant
