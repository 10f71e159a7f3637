#pragma once

#include "compiler/shape/dim.h"

namespace pliant {

// A bound on the sum of the magnitudes of a formula's terms. It holds if no tensor of one of `shapes` has more than
// kMaxElements elements, and no loop has made more trips than that. So a shape [batch, length] bounds batch * length,
// which the ranges of the two sizes do not.
double bound_by_shapes(const Dim& formula, std::span<const Dims> shapes);

}  // namespace pliant
