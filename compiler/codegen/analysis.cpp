#include "compiler/codegen/analysis.h"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "vm/core/arithmetic.h"

namespace pliant::codegen {
namespace {

constexpr uint32_t kTopLevel = UINT32_MAX;

std::span<const uint32_t> operands_of(const Step& step) {
  return {step.operands, static_cast<size_t>(info(step.operation).arity)};
}

// Fills in the facts about loops and lanes, and gives the loop that each step stands in.
std::vector<uint32_t> trace_loops(std::span<const Step> steps, std::vector<StepFacts>& facts) {
  std::vector<uint32_t> owners(steps.size());
  uint32_t open = kTopLevel;
  for (uint32_t at = 0; at < steps.size(); ++at) {
    const Step& step = steps[at];
    owners[at] = open;
    for (uint32_t operand : operands_of(step)) {
      bool across_lanes = is_reduction(steps[operand].operation) && steps[owners[operand]].immediate == kVectorLoop;
      facts[at].differs_by_lane |= facts[operand].differs_by_lane && !across_lanes;
    }
    if (step.operation == Operation::loop || step.operation == Operation::range_loop) {
      facts[at].differs_by_lane = step.immediate == kVectorLoop;
      if (open != kTopLevel) facts[open].has_inner_loop = true;
      open = at;
    } else if (step.operation == Operation::end_loop) {
      facts[open].end = at;
      open = owners[open];
    } else if (is_reduction(step.operation)) {
      facts[at].differs_by_lane |= steps[open].immediate == kVectorLoop;
      facts[open].reductions.push_back(at);
    }
  }
  return owners;
}

// Whether a difference may be of one number, computed twice. It must then be 0, and not a product's rounding error,
// which has no square root. That is so for a * b - c * d, for a variance, and for a softmax's products less their
// maximum.
bool must_cancel(std::span<const Step> steps, const Step& difference) {
  if (difference.operation != Operation::sub) return false;
  const Step &a = steps[difference.operands[0]], &b = steps[difference.operands[1]];
  auto is_product = [](const Step& step) { return step.operation == Operation::mul; };
  auto is_square_or_extreme = [&](const Step& step) {
    return (is_product(step) && step.operands[0] == step.operands[1]) || step.operation == Operation::reduce_max ||
           step.operation == Operation::reduce_min;
  };
  return (is_product(a) && is_product(b)) || is_square_or_extreme(a) || is_square_or_extreme(b);
}

void fuse_products(std::span<const Step> steps, std::span<const uint32_t> owners, std::vector<StepFacts>& facts) {
  std::vector<int> uses(steps.size());
  for (const Step& step : steps)
    for (uint32_t operand : operands_of(step)) ++uses[operand];
  for (uint32_t at = 0; at < steps.size(); ++at) {
    const Step& step = steps[at];
    bool sums =
        step.operation == Operation::add || step.operation == Operation::sub || step.operation == Operation::reduce_sum;
    if (!sums || !is_float(step.type) || must_cancel(steps, step)) continue;
    for (uint32_t operand : operands_of(step)) {
      if (steps[operand].operation != Operation::mul || uses[operand] != 1 || owners[operand] != owners[at]) continue;
      facts[operand].fused = true;
      break;
    }
  }
}

// Adds the terms of an index to `terms`, and gives the sum of the constant ones.
int64_t split_sum(std::span<const Step> steps, uint32_t index, std::vector<uint32_t>& terms) {
  constexpr size_t kMaxTerms = 16;
  int64_t fixed = 0;
  size_t additions = 0;
  for (std::vector<uint32_t> open{index}; !open.empty();) {
    const Step& step = steps[terms.emplace_back(open.back())];
    open.pop_back();
    if (step.operation == Operation::constant && std::in_range<int32_t>(step.immediate)) {
      fixed += step.immediate;
    } else if (step.operation == Operation::add && ++additions < kMaxTerms) {
      open.insert(open.end(), {step.operands[0], step.operands[1]});
    } else {
      continue;
    }
    terms.pop_back();
  }
  std::ranges::sort(terms);
  return fixed;
}

void find_neighbours(std::span<const Step> steps, std::span<const uint32_t> owners, std::vector<StepFacts>& facts) {
  constexpr int64_t kNear = 4;
  std::map<std::tuple<uint32_t, uint32_t, DType, std::vector<uint32_t>>, std::pair<uint32_t, int64_t>> lowest;
  for (uint32_t at = 0; at < steps.size(); ++at) {
    if (steps[at].operation != Operation::load) continue;
    std::vector<uint32_t> terms;
    const int64_t place = split_sum(steps, steps[at].operands[1], terms);
    auto& [leader, start] =
        lowest.try_emplace({owners[at], steps[at].operands[0], steps[at].type, terms}, at, place).first->second;
    if (place < start || place - start >= kNear) std::tie(leader, start) = std::pair(at, place);
    facts[at].neighbours = {leader, static_cast<int>(place - start)};
    facts[leader].neighbours.last = std::max(facts[leader].neighbours.last, facts[at].neighbours.own);
  }
  for (uint32_t at = 0; at < steps.size(); ++at)
    if (steps[at].operation == Operation::load)
      facts[at].neighbours.last = facts[facts[at].neighbours.lowest].neighbours.last;
}

// The functions that layers are made of. Interleaving the others would add much code for little use.
bool is_long_chain(Operation operation) {
  return operation == Operation::exp || operation == Operation::erf || operation == Operation::sigmoid ||
         operation == Operation::tanh;
}

// Roughly, in vector instructions. Index arithmetic is mostly scalar, and left out.
int cost_of(const Step& step) {
  constexpr int kLong = 16;
  switch (step.operation) {
    case Operation::argument:
    case Operation::constant:
    case Operation::end_loop: return 0;
    case Operation::add:
    case Operation::sub:
    case Operation::mul: return step.type == DType::i64 ? 0 : 1;
    case Operation::load_if: return 4;
    case Operation::check_index:
    case Operation::div:
    case Operation::floor_div:
    case Operation::rem: return kLong;
    default: return is_function(step.operation) ? kLong : 1;
  }
}

}  // namespace

std::vector<StepFacts> analyze(const KernelDescription& description) {
  std::vector<StepFacts> facts(description.steps.size());
  const std::vector<uint32_t> owners = trace_loops(description.steps, facts);
  fuse_products(description.steps, owners, facts);
  find_neighbours(description.steps, owners, facts);
  return facts;
}

int64_t unrolled_size(const KernelDescription& description, const std::vector<StepFacts>& facts, uint32_t loop,
                      int lanes) {
  const Step &opening = description.steps[loop], &extent = description.steps[opening.operands[0]];
  if (opening.operation != Operation::loop || extent.operation != Operation::constant) return saturating::kMax;
  int64_t body = 1;
  for (uint32_t at = loop + 1; at < facts[loop].end; ++at) {
    const bool opens = description.steps[at].operation == Operation::loop;
    body = saturating::add(body, opens ? unrolled_size(description, facts, at, lanes) : cost_of(description.steps[at]));
    if (opens) at = facts[at].end;
  }
  return saturating::mul(body,
                         opening.immediate == kVectorLoop ? (extent.immediate - 1) / lanes + 1 : extent.immediate);
}

int interleave_factor(const KernelDescription& description, const std::vector<StepFacts>& facts, uint32_t loop) {
  constexpr int kShortBody = 12, kOneFunctionBody = 31, kFewFunctionsBody = 100;
  constexpr unsigned kAccumulatorRegisters = 8;
  constexpr unsigned kMaxFactor = 4;
  int cost = 0;
  unsigned registers = 0;
  bool has_function = false, has_sum = false;
  for (uint32_t at = loop + 1; at < facts[loop].end; ++at) {
    const Step& step = description.steps[at];
    if (!facts[at].differs_by_lane) continue;
    cost += cost_of(step);
    has_function |= step.type == DType::f32 && is_long_chain(step.operation);
    if (is_reduction(step.operation) && is_float(step.type)) registers += size_of(step.type) / sizeof(float);
  }
  for (const uint32_t at : facts[loop].reductions)
    has_sum |= description.steps[at].operation == Operation::reduce_sum ||
               description.steps[at].operation == Operation::reduce_product;
  // A function is a chain of steps that wait for each other, and so is an inner reduction. Sums keep their order.
  if (cost > kShortBody) {
    const bool waits = has_function || (registers > 0 && facts[loop].has_inner_loop);
    if (!waits || has_sum || cost > kFewFunctionsBody) return 1;
    return cost <= kOneFunctionBody ? kMaxFactor : 2;
  }
  if (registers == 0) return 1;
  return static_cast<int>(std::clamp(std::bit_floor(kAccumulatorRegisters / registers), 1U, kMaxFactor));
}

}  // namespace pliant::codegen
