#include "compiler/codegen/loop_nest.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "compiler/codegen/analysis.h"
#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/lanes.h"
#include "compiler/codegen/memory_access.h"

namespace pliant::codegen {
namespace {

// A total that has grown large loses the low bits of each new term, so a longer reduction is taken in parts, and
// those of an f32 are added up in f64.
constexpr int64_t kMaxTermsInTurn = 64;
// Down a column, numpy and ONNX Runtime add in order. A model that subtracts two such sums magnifies any difference
// from that, so columns no longer than a matmul's groups are added in the same way. That is quicker too.
constexpr int64_t kMostRowsInOrder = 512;
constexpr int64_t kMostUnrolledSteps = 256;

bool loses_bits(const Step& reduction) {
  return reduction.type == DType::f32 &&
         (reduction.operation == Operation::reduce_sum || reduction.operation == Operation::reduce_product);
}

Values followed_by(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class NestEmitter {
 public:
  NestEmitter(const KernelDescription& description, const Parameters& parameters, VectorStyle style)
      : description_(description),
        steps_(description.steps),
        facts_(analyze(description)),
        parameters_(parameters),
        style_(style),
        values_(steps_.size()),
        group_{1, integer(1)} {}

  void emit_steps(uint32_t begin, uint32_t end) {
    for (uint32_t at = begin; at < end; ++at) {
      const Step& step = steps_[at];
      if (step.operation == Operation::loop || step.operation == Operation::range_loop) {
        emit_loop(at);
        at = facts_[at].end;
      } else if (!facts_[at].fused && !is_reduction(step.operation)) {
        values_[at] = emit_step(step, facts_[at]);
      }
    }
  }

 private:
  Value integer(int64_t number) const { return like(parameters_.begin, number); }
  Value plain(uint32_t step) const { return group_.plain(values_[step]); }

  LaneValue emit_step(const Step& step, const StepFacts& facts) {
    std::vector<LaneValue> operands;
    operands.reserve(info(step.operation).arity);
    for (int i = 0; i < info(step.operation).arity; ++i) {
      if (facts_[step.operands[i]].fused) return {emit_fused_sum(step, i)};
      operands.push_back(values_[step.operands[i]]);
    }
    auto access = [&] { return Access{operands[0].value, operands[1], step.type, group_, style_}; };
    switch (step.operation) {
      case Operation::argument: return {read_argument(parameters_, step.immediate)};
      case Operation::constant: return {constant(parameters_.begin, step.type, step.immediate)};
      case Operation::load: {
        const auto [lowest, own, last] = facts.neighbours;
        const Access first{operands[0].value, values_[steps_[lowest].operands[1]], step.type, group_, style_};
        const std::optional<Value> shared = emit_interleaved_load(first, own, last);
        return {shared ? *shared : emit_load(access())};
      }
      case Operation::load_if: return {emit_load_if(access(), operands[2])};
      case Operation::store: emit_store(access(), operands[2]); return {};
      case Operation::check_index: return {emit_check(step)};
      default: return emit_operation(step, operands);
    }
  }

  LaneValue emit_operation(const Step& step, std::span<const LaneValue> operands) const {
    if (std::optional<LaneValue> linear = linear_result(step, operands)) return *linear;
    Values inputs;
    for (const LaneValue& operand : operands) inputs.push_back(group_.plain(operand));
    LaneValue result{emit_arithmetic(step.operation, step.type, inputs)};
    if (step.type == DType::boolean && result.is_varying()) add_shortcuts(result, step.operation, operands, group_);
    return result;
  }

  // An add or sub whose operand `product` is fused.
  Value emit_fused_sum(const Step& step, int product) const {
    const uint32_t* factors = steps_[step.operands[product]].operands;
    Value factor = plain(factors[0]);
    Value other = plain(step.operands[1 - product]);
    if (step.operation == Operation::sub) {
      Value& subtracted = product == 1 ? factor : other;
      subtracted = -subtracted;
    }
    return fma(factor, plain(factors[1]), other);
  }

  Value emit_check(const Step& step) const {
    Value index = plain(step.operands[0]);
    Value size = at_least(plain(step.operands[1]), 0);
    Value wrapped = select(index < 0, index + size, index);
    Value outside = bitcast(wrapped, DType::u64) >= bitcast(size, DType::u64);
    if (outside.lanes() > 1) outside = any_lane(outside & group_.active());
    if (parameters_.inlined) {
      parameters_.inlined->fail_if(outside);
    } else {
      return_if(outside, static_cast<int32_t>(1 + step.immediate));
    }
    return wrapped;
  }

  // A local stays in registers only if the place of each access is a constant.
  Unroll unrolling(uint32_t at) const {
    return parameters_.inlined && unrolled_size(description_, facts_, at, style_.lanes) <= kMostUnrolledSteps
               ? Unroll::yes
               : Unroll::no;
  }

  void emit_loop(uint32_t at) {
    bool over_range = steps_[at].operation == Operation::range_loop;
    Value begin = over_range ? parameters_.begin : integer(0);
    Value end = over_range ? parameters_.end : plain(steps_[at].operands[0]);
    Values results = steps_[at].immediate == kVectorLoop ? emit_vector_loop(at, begin, at_least(end, begin))
                                                         : emit_scalar_loop(at, begin, end);
    for (size_t i = 0; i < results.size(); ++i) values_[facts_[at].reductions[i]] = {results[i]};
  }

  Values emit_scalar_loop(uint32_t at, Value begin, Value end) {
    return in_parts(at, begin, end, 1, group_.width, [&](Value first, Value last) {
      return repeat(first, last, 1, identities(at, group_.width), unrolling(at),
                    [&](Value index, Values totals) { return emit_body(at, {index}, std::move(totals)); });
    });
  }

  // The totals over a range, from those that `emit_part` gives for at most kMaxTermsInTurn steps of it.
  Values in_parts(uint32_t at, Value begin, Value end, int step, int width,
                  const std::function<Values(Value begin, Value end)>& emit_part) {
    const int64_t span = kMaxTermsInTurn * step;
    const std::optional<int64_t> first = begin.known_integer(), last = end.known_integer();
    if (facts_[at].reductions.empty() || (first && last && *last - *first <= span)) return emit_part(begin, end);
    if (!facts_[at].has_inner_loop && step == 1)
      return branch_values(
          end - begin <= kMostRowsInOrder, [&] { return emit_part(begin, end); },
          [&] { return in_many_parts(at, begin, end, span, width, emit_part); });
    return in_many_parts(at, begin, end, span, width, emit_part);
  }

  Values in_many_parts(uint32_t at, Value begin, Value end, int64_t span, int width,
                       const std::function<Values(Value begin, Value end)>& emit_part) {
    const std::vector<uint32_t>& reductions = facts_[at].reductions;
    const Value rounded_end = begin + ((end - begin + (span - 1)) & -span);
    // The loop carries the totals and then the latest part, which is all that a short range needs.
    const Value is_long = end - begin > span;
    const size_t count = reductions.size();
    const auto add_part = [&](Value from, Values carried) {
      return_if_stopped(parameters_);
      carried.resize(count);
      const Values part = emit_part(from, at_most(from + span, end));
      const auto added = [&] {
        Values totals = converted(at, part, DType::f64);
        for (size_t i = 0; i < count; ++i) totals[i] = reduction_combine(steps_[reductions[i]], totals[i], carried[i]);
        return totals;
      };
      return followed_by(branch_values(is_long, added, [&] { return carried; }), part);
    };
    const Values start = identities(at, width);
    const Values ending =
        loop(begin, rounded_end, span, followed_by(converted(at, start, DType::f64), start), add_part);
    return branch_values(
        is_long, [&] { return converted(at, {ending.begin(), ending.begin() + count}, DType::f32); },
        [&] { return Values(ending.begin() + count, ending.end()); });
  }

  // Changes the type of those of a loop's totals that lose bits.
  Values converted(uint32_t at, Values totals, DType type) const {
    for (size_t i = 0; i < totals.size(); ++i)
      if (loses_bits(steps_[facts_[at].reductions[i]])) totals[i] = convert(totals[i], type);
    return totals;
  }

  // Several vectors at a time where that pays, then single vectors, then the tail.
  Values emit_vector_loop(uint32_t at, Value begin, Value end) {
    int lanes = style_.lanes;
    int wide = lanes * interleave_factor(description_, facts_, at);
    if (const std::optional<int64_t> count = (end - begin).known_integer(); count && facts_[at].reductions.empty())
      return emit_known_groups(at, begin, *count, wide);
    Values totals = identities(at, lanes);
    if (wide > lanes) {
      Value wide_end = begin + ((end - begin) & -wide);
      auto run_wide = [&] { return fold(at, emit_many_groups(at, begin, wide_end, wide), lanes); };
      totals = branch_values(begin < wide_end, run_wide, [&] { return totals; });
      begin = wide_end;
    }
    Value tail_count = (end - begin) & (lanes - 1);
    Value tail = end - tail_count;
    totals = wide > lanes ? emit_full_groups(at, begin, tail, lanes, totals) : emit_many_groups(at, begin, tail, lanes);
    totals = branch_values(
        tail_count != 0, [&] { return emit_group(at, tail, {lanes, tail_count}, totals); }, [&] { return totals; });
    return fold(at, totals, 1);
  }

  // Without totals, whose bits depend on the lanes, what is left takes one group that is just wide enough.
  Values emit_known_groups(uint32_t at, Value begin, int64_t count, int width) {
    const auto rest = static_cast<unsigned>(count % width);
    const Value tail = begin + (count - rest);
    emit_full_groups(at, begin, tail, width, {});
    if (rest == 0) return {};
    return rest == 1 ? emit_body(at, {tail}, {})
                     : emit_group(at, tail, {static_cast<int>(std::bit_ceil(rest)), integer(rest)}, {});
  }

  Values emit_many_groups(uint32_t at, Value begin, Value end, int width) {
    return in_parts(at, begin, end, width, width, [&](Value first, Value last) {
      return emit_full_groups(at, first, last, width, identities(at, width));
    });
  }

  Values emit_full_groups(uint32_t at, Value begin, Value end, int width, Values start) {
    return repeat(begin, end, width, std::move(start), unrolling(at), [&](Value first, Values totals) {
      return emit_group(at, first, {width, integer(width)}, std::move(totals));
    });
  }

  Values emit_group(uint32_t at, Value first, LaneGroup group, Values totals) {
    std::swap(group_, group);
    totals = emit_body(at, {first, integer(1)}, std::move(totals));
    std::swap(group_, group);
    return totals;
  }

  // One pass through the loop at `at`. Gives its reductions' new totals.
  Values emit_body(uint32_t at, const LaneValue& index, Values totals) {
    // An innermost loop is spared if it looks between its parts, or if its lanes each store to a place of their own.
    if (facts_[at].has_inner_loop || (totals.empty() && !facts_[at].differs_by_lane)) return_if_stopped(parameters_);
    values_[at] = index;
    emit_steps(at + 1, facts_[at].end);
    for (size_t i = 0; i < totals.size(); ++i) {
      Value updated = accumulate(steps_[facts_[at].reductions[i]], totals[i]);
      totals[i] = index.is_linear() ? select(group_.active(), updated, totals[i]) : updated;
    }
    return totals;
  }

  Value accumulate(const Step& reduction, Value total) const {
    uint32_t term = reduction.operands[0];
    if (!facts_[term].fused) return reduction_combine(reduction, plain(term), total);
    return fma(plain(steps_[term].operands[0]), plain(steps_[term].operands[1]), total);
  }

  Values identities(uint32_t at, int width) const {
    Values totals;
    for (uint32_t reduction : facts_[at].reductions) {
      int lanes = facts_[reduction].differs_by_lane ? width : 1;
      totals.push_back(reduction_identity(steps_[reduction], parameters_.begin, lanes));
    }
    return totals;
  }

  // Combines the halves of each total until it has `width` lanes.
  Values fold(uint32_t at, Values totals, int width) const {
    for (size_t i = 0; i < totals.size(); ++i) {
      for (int half = totals[i].lanes() / 2; half >= width; half /= 2) {
        totals[i] = reduction_combine(steps_[facts_[at].reductions[i]], slice(totals[i], 0, half),
                                      slice(totals[i], half, half));
      }
    }
    return totals;
  }

  const KernelDescription& description_;
  const std::vector<Step>& steps_;
  const std::vector<StepFacts> facts_;
  const Parameters parameters_;
  const VectorStyle style_;
  std::vector<LaneValue> values_;  // By step, from the pass through it that was emitted last.
  LaneGroup group_;
};

}  // namespace

void emit_loop_nest(const KernelDescription& description, const Parameters& parameters, VectorStyle style) {
  NestEmitter(description, parameters, style).emit_steps(0, static_cast<uint32_t>(description.steps.size()));
}

}  // namespace pliant::codegen
