#include "vm/program/size_formula.h"

#include <algorithm>
#include <charconv>

#include "vm/core/arithmetic.h"

namespace pliant {
namespace {

constexpr size_t kLongestFormula = 512;  // Bounds the depth of the recursion.

class Evaluation {
 public:
  Evaluation(std::string_view formula, const NamedSizes& sizes) : rest_(formula), sizes_(sizes) {}

  std::optional<int64_t> run() {
    const int64_t value = sum();
    return is_valid_ && rest_.empty() ? std::optional(value) : std::nullopt;
  }

 private:
  bool accept(std::string_view text) {
    const bool found = rest_.starts_with(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  int64_t sum_before(std::string_view end) {
    const int64_t value = sum();
    is_valid_ &= accept(end);
    return value;
  }

  int64_t sum() {
    for (int64_t value = accept("-") ? saturating::sub(0, product()) : product();;) {
      if (accept(" + ")) {
        value = saturating::add(value, product());
      } else if (accept(" - ")) {
        value = saturating::sub(value, product());
      } else {
        return value;
      }
    }
  }

  int64_t product() {
    for (int64_t value = factor();;) {
      if (accept(" * ")) {
        value = saturating::mul(value, factor());
      } else if (accept(" // ")) {
        value = saturating::floor_div(value, factor());
      } else {
        return value;
      }
    }
  }

  int64_t factor() {
    if (accept("(")) return sum_before(")");
    if (const bool is_min = accept("min("); is_min || accept("max(")) {
      const int64_t a = sum_before(", "), b = sum_before(")");
      return is_min ? std::min(a, b) : std::max(a, b);
    }
    // A name may hold any character. Of those that start here, the longest is the last in order.
    for (auto entry = sizes_.rbegin(); entry != sizes_.rend(); ++entry)
      if (accept(entry->first)) return entry->second;
    int64_t number = 0;
    const auto [end, error] = std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), number);
    is_valid_ &= error == std::errc();
    rest_.remove_prefix(end - std::to_address(rest_.begin()));
    return number;
  }

  std::string_view rest_;
  const NamedSizes& sizes_;
  bool is_valid_ = true;
};

}  // namespace

std::optional<int64_t> evaluate_size(std::string_view formula, const NamedSizes& sizes) {
  return formula.size() > kLongestFormula ? std::nullopt : Evaluation(formula, sizes).run();
}

}  // namespace pliant
