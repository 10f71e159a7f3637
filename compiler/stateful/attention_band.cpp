#include "compiler/stateful/attention_band.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "compiler/lowering/evaluate.h"
#include "compiler/operators/window.h"

namespace pliant::stateful {
namespace {

constexpr int64_t kQueryIndex = 3, kKeyIndex = 4;
constexpr int64_t kWidestBand = 1 << 16, kFarthestKey = int64_t{1} << 40;
// Models mask with numbers from this one down. Its exponential is 0 in f32, with thousands to spare for the products.
constexpr double kHidingPenalty = -1e4;

bool is_large(double number) { return std::abs(number) >= -kHidingPenalty / 2; }

bool may_hold_a_large_number(Value table) {
  if (is_op(table, Op::view)) return may_hold_a_large_number(table.node()->operands[0]);
  return !is_op(table, Op::constant) || table.dtype() != DType::f32 ||
         std::ranges::any_of(table.node()->tensor.elements<float>(), is_large);
}

// The scores of the keys that lie in some range of distances from their query.
class Scores {
 public:
  Scores(Module& module, const Node& attention, Range distances)
      : module_(module),
        products_(product_in(attention)->tensor),
        query_(module.dims.size_symbol()),
        distance_(module.dims.symbol(distances)) {
    const auto place = [&](const Atom& leaf) -> std::optional<Dim> {
      if (leaf.kind != AtomKind::index || (leaf.number != kQueryIndex && leaf.number != kKeyIndex)) return std::nullopt;
      return leaf.number == kQueryIndex ? query_ : query_ + distance_;
    };
    score_ = folded(rewrite(attention.body[0], {.leaf = place}));
  }

  // At least this much is taken off each.
  double penalty() { return penalty_of(*score_); }
  // Whether a mask may hide any of them.
  bool may_be_hidden() { return may_hide(*score_); }

 private:
  Expr folded(const Expr& expr) {
    if (expr->operands.empty() && !is_load(expr)) return expr;
    if (const std::optional<Dims> index = plain_index_of(expr)) return loaded(expr, *index);
    const Expr simpler = rewrite(expr, {.part = [&](const Expr& part) {
                                   return part.get() == expr.get() ? std::nullopt : std::optional(folded(part));
                                 }});
    const auto is_number = [](const Expr& x) { return x->operands.empty() && !is_load(x) && x->dim.is_constant(); };
    const bool is_known = !is_load(simpler) && std::ranges::all_of(simpler->operands, is_number);
    const std::optional<Tensor> value = is_known ? evaluated(simpler) : std::nullopt;
    return value ? element_at(*value, 0) : simpler;
  }

  std::optional<Tensor> evaluated(const Expr& expr) {
    ValueData result{.type = Type::tensor(expr.type(), {}), .id = UINT32_MAX};
    return try_evaluate(module_, {.op = Op::map, .body = {expr}, .results = {Value(&result)}});
  }

  static Expr element_at(const Tensor& tensor, int64_t position) {
    const int64_t bytes = size_of(tensor.dtype());
    int64_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(tensor.data()) + position * bytes, bytes);
    return constant_bits(tensor.dtype(), bits);
  }

  // A stored mask is known if all its elements at these distances are the same.
  Expr loaded(const Expr& load, const Dims& index) {
    const Value mask = load->tensor;
    if (int64_t next_index = kMaxRank; is_op(mask, Op::map) && fixed_shape(mask.shape()))
      return folded(element_of(*mask.node(), index, next_index));
    if (!is_op(mask, Op::constant)) return load;
    const Tensor& tensor = mask.node()->tensor;
    const int64_t bytes = size_of(tensor.dtype());
    if (const auto* data = static_cast<const char*>(tensor.data());
        tensor.size() > 0 && std::memcmp(data, data + bytes, tensor.byte_size() - bytes) == 0)
      return element_at(tensor, 0);
    if (mask.rank() < 2) return load;
    const int64_t rows = mask.dim(-2).constant_term(), columns = mask.dim(-1).constant_term();
    if (flat_position(mask.shape(), index) != query_ * columns + query_ + distance_) return load;
    const auto* data = static_cast<const char*>(tensor.data());
    std::optional<int64_t> first;
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t end = std::min(row + distance_.range().high + 1, columns);
      for (int64_t column = std::max<int64_t>(row + distance_.range().low, 0); column < end; ++column) {
        first = first.value_or(row * columns + column);
        if (std::memcmp(data + *first * bytes, data + (row * columns + column) * bytes, bytes) != 0) return load;
      }
    }
    return first ? element_at(tensor, *first) : load;
  }

  std::optional<double> number_of(const Expr& expr) {
    const std::optional<Tensor> value =
        expr->operation == Operation::constant ? evaluated(cast(expr, DType::f64)) : std::nullopt;
    return value ? std::optional(value->elements<double>()[0]) : std::nullopt;
  }

  double penalty_of(const Expr& score) {
    const Exprs& x = score->operands;
    if (const std::optional<double> number = number_of(score)) return std::min(*number, 0.0);
    const auto positive = [&](const Expr& factor) { return std::max(number_of(factor).value_or(0), 0.0); };
    switch (score->operation) {
      case Operation::cast: return is_float(x[0].type()) ? penalty_of(x[0]) : 0;
      case Operation::add: return penalty_of(x[0]) + penalty_of(x[1]);
      case Operation::sub: return penalty_of(x[0]) - positive(x[1]);
      case Operation::min: return std::min(penalty_of(x[0]), penalty_of(x[1]));
      case Operation::max: return std::max(penalty_of(x[0]), penalty_of(x[1]));
      case Operation::select: return std::max(penalty_of(x[1]), penalty_of(x[2]));
      case Operation::div: return positive(x[1]) > 0 ? penalty_of(x[0]) / positive(x[1]) : 0;
      case Operation::mul:
        for (const int side : {0, 1})
          if (positive(x[side]) > 0) return penalty_of(x[1 - side]) * positive(x[side]);
        return 0;
      default: return 0;
    }
  }

  // Whether a number as large as a mask's can reach the score. Its sign may still change on the way.
  bool may_hide(const Expr& score) {
    const auto in_operand = [&](const Expr& operand) { return may_hide(operand); };
    if (score.type() == DType::boolean) return false;
    if (const std::optional<double> number = number_of(score)) return is_large(*number);
    if (is_load(score)) return score->tensor != products_ && may_hold_a_large_number(score->tensor);
    if (score->operation == Operation::max) return std::ranges::all_of(score->operands, in_operand);
    if (score->operation == Operation::div) return may_hide(score->operands[0]);
    return std::ranges::any_of(score->operands, in_operand);
  }

  Module& module_;
  Value products_;
  Dim query_, distance_;
  std::optional<Expr> score_;
};

// The smallest width for which `hides_beyond` holds.
std::optional<int64_t> narrowest(const std::function<bool(int64_t)>& hides_beyond) {
  int64_t too_narrow = -1, wide = 0;
  for (; !hides_beyond(wide); too_narrow = std::exchange(wide, std::max<int64_t>(2 * wide, 1)))
    if (wide >= kWidestBand) return std::nullopt;
  while (too_narrow + 1 < wide) {
    const int64_t middle = (too_narrow + wide) / 2;
    (hides_beyond(middle) ? wide : too_narrow) = middle;
  }
  return wide;
}

}  // namespace

std::optional<Band> band_of(Module& module, const Node& attention) {
  const auto penalty = [&](Range distances) { return Scores(module, attention, distances).penalty(); };
  // A finite penalty hides a key only beside one that has none, which is certain if each query sees its own.
  const double enough = Scores(module, attention, {0, 0}).may_be_hidden() ? -HUGE_VAL : kHidingPenalty;
  const std::optional<int64_t> ahead =
      narrowest([&](int64_t width) { return penalty({width + 1, kFarthestKey}) <= enough; });
  if (!ahead) return std::nullopt;
  return Band{narrowest([&](int64_t width) { return penalty({-kFarthestKey, -width - 1}) <= enough; }), *ahead};
}

}  // namespace pliant::stateful
