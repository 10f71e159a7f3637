#pragma once

#include "compiler/builder/builder.h"

namespace pliant {

enum class LossReduction : uint8_t { none, sum, mean };

// `log_probabilities` are [N, C, ...], `labels` are [N, ...], and `weights` are [C] or null. The mean is weighted.
Value negative_log_likelihood(Builder& b, Value log_probabilities, Value labels, Value weights,
                              std::optional<int64_t> ignored_label, LossReduction reduction);

}  // namespace pliant
