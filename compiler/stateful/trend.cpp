#include "compiler/stateful/trend.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "compiler/shape/dim_table.h"
#include "compiler/shape/rebuild.h"

namespace pliant::stateful {
namespace {

// Lighter atoms are cheaper to work out again than to look up.
constexpr int64_t kRememberedWeight = 16;

class RangeFinder {
 public:
  explicit RangeFinder(std::span<const LeafRange> leaves) : leaves_(leaves) {}

  Range of(const Dim& dim) {
    Range total{dim.constant_term(), dim.constant_term()};
    for (const Term& term : dim.terms()) {
      Range value{term.coefficient, term.coefficient};
      for (const Atom* factor : term.factors) value = value * of(*factor);
      total = total + value;
    }
    return total;
  }

 private:
  Range of(const Atom& atom) {
    if (is_leaf(atom)) {
      const auto found = std::ranges::find(leaves_, &atom, &LeafRange::leaf);
      return found == leaves_.end() ? atom.range : found->range;
    }
    if (atom.weight < kRememberedWeight) return worked_out(atom);
    if (const auto found = done_.find(&atom); found != done_.end()) return found->second;
    return done_[&atom] = worked_out(atom);
  }

  Range worked_out(const Atom& atom) {
    const Range a = of(atom.operands[0]), b = of(atom.operands[1]);
    switch (atom.kind) {
      case AtomKind::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
      case AtomKind::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
      case AtomKind::less_equal: return {a.high <= b.low, a.low <= b.high};
      case AtomKind::equal: return {a.low == b.high && a.high == b.low, a.low <= b.high && b.low <= a.high};
      case AtomKind::select: {
        const Range c = of(atom.operands[2]);
        return a.low > 0 ? b : a.high == 0 ? c : Range{std::min(b.low, c.low), std::max(b.high, c.high)};
      }
      case AtomKind::floor_div:
        if (b.low <= 0) return atom.range;
        return {std::min(saturating::floor_div(a.low, b.low), saturating::floor_div(a.low, b.high)),
                std::max(saturating::floor_div(a.high, b.low), saturating::floor_div(a.high, b.high))};
      case AtomKind::broadcast:
        if (a.low == a.high && b.low == b.high && (a.low == b.low || a.low == 1 || b.low == 1))
          return a.low == 1 ? b : a;
        [[fallthrough]];
      default: return atom.range;
    }
  }

  std::span<const LeafRange> leaves_;
  std::unordered_map<const Atom*, Range> done_;
};

Trend flat(Range range) { return {.low = static_cast<double>(range.low), .high = static_cast<double>(range.high)}; }

class TrendFinder {
 public:
  explicit TrendFinder(const Atom* leaf) : leaf_(leaf) {}

  bool has_failed() const { return has_failed_; }

  Trend of(const Dim& dim) {
    Trend total = flat({dim.constant_term(), dim.constant_term()});
    for (const Term& term : dim.terms()) {
      Trend value = flat({term.coefficient, term.coefficient});
      for (const Atom* factor : term.factors) value = times(value, of(*factor));
      align(total, value);
      total.gain += value.gain, total.low += value.low, total.high += value.high;
    }
    return total;
  }

 private:
  Trend fail() {
    has_failed_ = true;
    return {};
  }

  Trend stretched(Trend trend, int64_t periods) {
    if (saturating::mul(trend.period, periods) > kMostFrames ||
        saturating::mul(std::abs(trend.gain), periods) > kMostFrames * kMostFrames)
      return fail();
    trend.period *= periods, trend.gain *= periods;
    return trend;
  }

  // Gives both the same period and start.
  void align(Trend& a, Trend& b) {
    const int64_t period = std::lcm(a.period, b.period);
    a = stretched(a, period / a.period), b = stretched(b, period / b.period);
    a.from = b.from = std::max(a.from, b.from);
  }

  Trend times(Trend a, Trend b) {
    align(a, b);
    if (a.gain == 0) std::swap(a, b);
    const double gain = static_cast<double>(a.gain) * b.low;
    if (a.gain != 0 && (!b.is_constant() || std::abs(gain) > kMostFrames * kMostFrames)) return fail();
    const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return {a.period, static_cast<int64_t>(gain), a.from, low, high};
  }

  Trend of(const Atom& atom) {
    if (&atom == leaf_) return {.gain = 1};
    if (!atom.self.mentions(leaf_)) return flat(atom.range);
    if (const auto found = done_.find(&atom); found != done_.end()) return found->second;
    return done_[&atom] = atom.kind == AtomKind::floor_div ? of_quotient(atom)
                          : atom.kind == AtomKind::select  ? of_choice(atom)
                                                           : of_comparison(atom);
  }

  Trend of_quotient(const Atom& atom) {
    const int64_t divisor = atom.operands[1].constant().value_or(0);
    if (divisor <= 0) return fail();
    Trend top = of(atom.operands[0]);
    top = stretched(top, divisor / std::gcd(top.gain, divisor));
    const auto bottom = static_cast<double>(divisor);
    if (top.gain == 0) return {top.period, 0, top.from, std::floor(top.low / bottom), std::floor(top.high / bottom)};
    return {top.period, top.gain / divisor, top.from, (top.low - bottom + 1) / bottom, top.high / bottom};
  }

  Trend of_choice(const Atom& atom) {
    Trend condition = of(atom.operands[0]), a = of(atom.operands[1]), b = of(atom.operands[2]);
    if (condition.is_constant()) a = b = condition.low != 0 ? a : b;
    align(a, condition), align(a, b);
    return a.gain != b.gain ? fail()
                            : Trend{a.period, a.gain, a.from, std::min(a.low, b.low), std::max(a.high, b.high)};
  }

  Trend of_comparison(const Atom& atom) {
    Trend a = of(atom.operands[0]), b = of(atom.operands[1]);
    align(a, b);
    if (a.gain != b.gain) {
      // The faster one leaves the other behind for good.
      Trend &faster = a.gain > b.gain ? a : b, &slower = a.gain > b.gain ? b : a;
      const double passing = (slower.high - faster.low) / (faster.slope() - slower.slope()) + 1;
      if (passing > kMostFrames) return fail();
      a.from = b.from = std::max(a.from, static_cast<int64_t>(std::ceil(std::max(passing, 0.0))));
      if (atom.kind == AtomKind::min || atom.kind == AtomKind::max) return atom.kind == AtomKind::min ? slower : faster;
      const double holds = atom.kind == AtomKind::less_equal && a.gain < b.gain ? 1 : 0;
      return atom.kind == AtomKind::broadcast ? fail() : Trend{.from = a.from, .low = holds, .high = holds};
    }
    const auto truth = [&](bool surely, bool maybe) {
      return Trend{a.period, 0, a.from, surely ? 1.0 : 0.0, maybe ? 1.0 : 0.0};
    };
    constexpr double kRounding = 0.25;  // Both sides are whole numbers.
    const bool may_be_at_most = a.low <= b.high + kRounding, is_at_most = a.high <= b.low + kRounding;
    switch (atom.kind) {
      case AtomKind::min: return {a.period, a.gain, a.from, std::min(a.low, b.low), std::min(a.high, b.high)};
      case AtomKind::max: return {a.period, a.gain, a.from, std::max(a.low, b.low), std::max(a.high, b.high)};
      case AtomKind::less_equal: return truth(is_at_most, may_be_at_most);
      case AtomKind::equal:
        return truth(is_at_most && b.high <= a.low + kRounding, may_be_at_most && b.low <= a.high + kRounding);
      default: return fail();
    }
  }

  const Atom* leaf_;
  bool has_failed_ = false;
  std::unordered_map<const Atom*, Trend> done_;
};

}  // namespace

Range range_with(const Dim& dim, std::initializer_list<LeafRange> leaves) { return RangeFinder(leaves).of(dim); }

std::optional<Trend> trend_of(const Dim& dim, const Atom* leaf) {
  TrendFinder finder(leaf);
  const Trend trend = finder.of(dim);
  return finder.has_failed() ? std::nullopt : std::optional(trend);
}

}  // namespace pliant::stateful
