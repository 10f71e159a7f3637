#pragma once

#include "ops/matrix/routines/depthwise.h"
#include "ops/matrix/routines/softmax.h"
#include "ops/matrix/routines/unpacked_matmul.h"
#include "ops/matrix/routines/winograd.h"

namespace pliant::matrix {

template <typename Isa, typename L = Lanes<Isa>>
inline constexpr Routines kRoutinesFor{
    .multiply_by_rows = multiply_by_rows<Isa>,
    .multiply_by_columns = multiply_by_columns<L>,
    .softmax_step = softmax_step<L>,
    .rescale_and_add = rescale_and_add<L>,
    .widen_halves = Isa::widen_halves,
    .winograd = {Winograd<L, TwoOutputs<L>>::kRoutines, Winograd<L, FourOutputs<L>>::kRoutines},
    .depthwise = depthwise<L>,
    .sliding_depthwise = sliding_depthwise<L>};

}  // namespace pliant::matrix
