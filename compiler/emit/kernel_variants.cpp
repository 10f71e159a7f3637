#include "compiler/emit/kernel_variants.h"

namespace pliant {
namespace {

constexpr size_t kMaxVariants = 8;

struct General {
  KernelDescription description;
  std::vector<int64_t> constants;  // Their bits, which are its last arguments.
};

General generalized(const KernelDescription& description, size_t argument_count) {
  General general;
  std::vector<Step>& steps = general.description.steps;
  const auto last = [&] { return static_cast<uint32_t>(steps.size() - 1); };
  std::vector<uint32_t> positions;
  for (Step step : description.steps) {
    if (step.operation == Operation::constant && is_float(step.type)) {
      const auto slot = static_cast<int64_t>(argument_count + general.constants.size());
      general.constants.push_back(step.immediate);
      steps.push_back({.operation = Operation::argument, .type = DType::i64, .immediate = slot});
      if (step.type == DType::f32) steps.push_back({Operation::cast, DType::u32, {last()}});
      step = {Operation::bitcast, step.type, {last()}};
    } else {
      for (int i = 0; i < info(step.operation).arity; ++i) step.operands[i] = positions[step.operands[i]];
    }
    steps.push_back(step);
    positions.push_back(last());
  }
  return general;
}

}  // namespace

KernelCall KernelVariants::limited(KernelCall call, size_t most_arguments) {
  General general = generalized(call.kernel.description, call.arguments.size());
  if (general.constants.empty() || call.arguments.size() + general.constants.size() > most_arguments ||
      general.description.steps.size() > kMaxKernelSteps)
    return call;
  std::set<std::vector<int64_t>>& variants = constants_by_form_[to_string(general.description)];
  if (variants.size() < kMaxVariants) variants.insert(general.constants);
  if (variants.contains(general.constants)) return call;
  call.kernel.description = std::move(general.description);
  call.arguments.insert(call.arguments.end(), general.constants.begin(), general.constants.end());
  return call;
}

}  // namespace pliant
