// The kernels for convolution: their arguments, and the method that each chooses.
#include <array>

#include "ops/convolution/patches.h"
#include "ops/matrix/shared_rows.h"
#include "vm/core/arithmetic.h"

namespace pliant::matrix {
namespace {

enum Argument : uint8_t { kC, kA, kPacked, kBias, kN, kRun, kGroups };
constexpr uint32_t kSharedArguments = 10, kArgumentsOfAxis = 7;
constexpr uint32_t kAxesArgument = kSharedArguments + 3, kPositionsOfAxis = 2, kTapsOfAxis = 3;
constexpr uint32_t kFormatArgument = kAxesArgument + kWindowAxes * kArgumentsOfAxis;
constexpr uint32_t kEpilogueArgument = kFormatArgument + 3;
constexpr int64_t kFarthestPlace = int64_t{1} << 56;
// With more terms than these, the convolution would add them in parts.
constexpr int64_t kDeepestCopiedPatch = 8192;

Convolution without_axes(const Slot* x) {
  return {.c = static_cast<float*>(x[kC].address),
          .a = static_cast<const float*>(x[kA].address),
          .packed = static_cast<const float*>(x[kPacked].address),
          .bias = static_cast<const float*>(x[kBias].address),
          .n = x[kN].integer,
          .run = x[kRun].integer,
          .groups = x[kGroups].integer,
          .a_group_stride = x[7].integer,
          .packed_group_stride = x[8].integer,
          .bias_group_stride = x[9].integer};
}

Convolution over_window(const Slot* arguments) {
  Convolution call = without_axes(arguments);
  const Slot* x = arguments + kSharedArguments;
  call.c_row_stride = x++->integer;
  call.batch = x++->integer;
  call.batch_stride = x++->integer;
  for (SlidingAxis& axis : call.axes) {
    for (int64_t* field :
         {&axis.size, &axis.element_step, &axis.positions, &axis.taps, &axis.stride, &axis.dilation, &axis.before})
      *field = x++->integer;
    const int64_t reach =
        saturating::add(saturating::mul(axis.positions, axis.stride), saturating::mul(axis.taps, axis.dilation));
    if (reach > kFarthestPlace || std::max(axis.stride, axis.dilation) > kFarthestPlace ||
        axis.before > kFarthestPlace || axis.before < -kFarthestPlace)
      throw Error(ErrorCode::limit,
                  "a window with a stride of {}, a dilation of {} and a padding of {} reaches past 2^56", axis.stride,
                  axis.dilation, axis.before);
    axis.position_step = saturating::mul(axis.stride, axis.element_step);
    axis.tap_step = saturating::mul(axis.dilation, axis.element_step);
  }
  return call;
}

bool has_result(const Convolution& call) { return call.rows() > 0 && call.n > 0 && call.groups > 0; }

void copy_patches(const Convolution& call, Span rows, float* next) {
  const auto& [planes, lines, taps] = call.axes;
  const bool is_one_run = planes.taps == 1 && lines.taps == 1 && taps.tap_step == call.run;
  PositionWalk position(call, rows.begin);
  for (int64_t row = rows.begin; row < rows.end; ++row, position.advance(1)) {
    const Span inside = taps.taps_inside(position[2]);
    if (is_one_run && inside.size() > 0 && planes.taps_inside(position[0]).holds(0) &&
        lines.taps_inside(position[1]).holds(0)) {
      next = std::fill_n(next, inside.begin * call.run, 0.0F);
      next = std::copy_n(call.a + position.offset() + inside.begin * call.run, inside.size() * call.run, next);
      next = std::fill_n(next, (taps.taps - inside.end) * call.run, 0.0F);
      continue;
    }
    for_each_tap(call, position, {0, call.taps()}, [&](int64_t offset) {
      next = offset == kInPadding ? std::fill_n(next, call.run, 0.0F) : std::copy_n(call.a + offset, call.run, next);
    });
  }
}

// As kNarrowMatmul takes it. A convolution never rounds its rows.
std::array<Slot, 4> narrow_format(const Slot* x) {
  return {x[kFormatArgument], x[kFormatArgument + 1], x[kFormatArgument + 2], {0}};
}

// For a few patches, as in a stream, copying them costs less than expanding the weights. The sums are the same.
void multiply_copied_patches(const Convolution& call, const Slot* format, Epilogue& epilogue, Span shares,
                             const void* state, const Stop& stop) {
  const int64_t m = call.rows(), k = call.depth();
  const Span columns = columns_of_panels(share_of(shares, ceil_div(call.n, kPanelWidth)), call.n);
  if (columns.size() <= 0) return;
  float* patches = nullptr;
  share_scratch({{&patches, m * k}});
  copy_patches(call, {0, m}, patches);
  const float* bias = call.bias == nullptr ? nullptr : call.bias + columns.begin;
  multiply_copied_rows(patches, {call.packed, call.n, k, format, narrow_matmul, state}, columns,
                       {call.c + columns.begin, bias, m, call.c_row_stride, 0, nullptr}, stop);
  epilogue.finish({0, m}, columns);
}

enum class Weights : uint8_t { floats, bytes, narrow, depthwise };

template <Weights kWeights>
int32_t convolve(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  const Backends& backends = *static_cast<const Backends*>(state);
  Convolution call = over_window(arguments);
  if (!has_result(call)) return 0;
  Epilogue epilogue(arguments + kEpilogueArgument, call.c, call.c_row_stride, stop);
  const Span shares{begin, end};
  const auto with_floats = [&] {
    if (!convolve_by_winograd(backends, call, epilogue, shares, stop))
      convolve_directly(backends.floats, call, epilogue, shares, stop);
  };
  if constexpr (kWeights == Weights::floats) {
    with_floats();
  } else if constexpr (kWeights == Weights::bytes) {
    convolve_directly(backends.bytes, call, epilogue, shares, stop);
  } else if constexpr (kWeights == Weights::depthwise) {
    convolve_depthwise(*backends.routines, call, epilogue, shares, stop);
  } else if (call.rows() <= kMaxTileRows && call.depth() <= kDeepestCopiedPatch) {
    multiply_copied_patches(call, narrow_format(arguments).data(), epilogue, shares, state, stop);
  } else {
    NarrowWeights weights(backends.narrow, call.packed, call.depth(), arguments + kFormatArgument);
    call.narrow = &weights;
    with_floats();
  }
  return 0;
}

int32_t convolve_patches(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  Convolution call = without_axes(arguments);
  call.c_row_stride = call.groups * call.n;
  const Slot *positions = arguments + kSharedArguments, *taps = positions + 2 * (1 + kWindowAxes);
  call.batch = positions[0].integer;
  call.batch_stride = positions[1].integer;
  for (SlidingAxis& axis : call.axes) {
    positions += 2;
    axis = {.size = positions[0].integer + taps[0].integer,
            .taps = taps[0].integer,
            .positions = positions[0].integer,
            .position_step = positions[1].integer,
            .tap_step = taps[1].integer};
    taps += 2;
  }
  constexpr Slot kNoKernel[kInnerKernelArguments] = {{.address = nullptr}};
  Epilogue nothing(kNoKernel, call.c, call.c_row_stride, stop);
  if (has_result(call)) convolve_directly(backend_of(state), call, nothing, {begin, end}, stop);
  return 0;
}

// The product of one argument of each axis.
int64_t over_axes(const Slot* arguments, uint32_t field) {
  int64_t product = 1;
  for (uint32_t axis = 0; axis < kWindowAxes; ++axis)
    product = saturating::mul(product, arguments[kAxesArgument + axis * kArgumentsOfAxis + field].integer);
  return product;
}

OwnRows own_patches(const Slot* x) {
  const int64_t rows = saturating::mul(x[kSharedArguments + 1].integer, over_axes(x, kPositionsOfAxis));
  return {static_cast<float*>(x[kC].address),
          static_cast<const float*>(x[kBias].address),
          rows,
          x[kSharedArguments].integer,
          0,
          x + kEpilogueArgument};
}

int64_t depth_of(const Slot* x) { return saturating::mul(x[kRun].integer, over_axes(x, kTapsOfAxis)); }

// Runs share a convolution as a matmul of its patches, so it must add its terms in the order of a matmul.
template <Weights kWeights>
int64_t convolution_weights_saved(const Slot* x, const void* state) {
  const int64_t depth = depth_of(x);
  if (x[kGroups].integer != 1 || depth > kMostTermsInOrder) return 0;
  const int64_t saved = weights_saved(own_patches(x).m, x[kN].integer, depth);
  if (saved == 0) return 0;
  try {
    const Convolution call = over_window(x);
    return kWeights != Weights::bytes && suits_winograd(*static_cast<const Backends*>(state)->routines, call) ? 0
                                                                                                              : saved;
  } catch (const Error&) {
    return 0;  // It fails alone.
  }
}

bool can_share_convolution(const Slot* x, const Slot* y) {
  return x[kPacked].address == y[kPacked].address && x[kN].integer == y[kN].integer &&
         !x[kBias].address == !y[kBias].address && depth_of(x) == depth_of(y);
}

void copy_own_patches(const Slot* x, Span rows, float* to) { copy_patches(over_window(x), rows, to); }

template <Weights kWeights>
int32_t convolve_together(const Slot* arguments, int64_t begin, int64_t end, const void* state, const Stop& stop) {
  const Backends& backends = *static_cast<const Backends*>(state);
  const Slot* x = shared_calls(arguments)[0];
  const auto format = narrow_format(x);
  const Convolution call = without_axes(x);
  const SharedWeights weights =
      kWeights == Weights::narrow
          ? SharedWeights{call.packed, call.n, depth_of(x), format.data(), narrow_matmul, state}
          : SharedWeights{call.packed, call.n, depth_of(x),
                          nullptr,     matmul, kWeights == Weights::bytes ? &backends.bytes : &backends.floats};
  multiply_together(shared_calls(arguments), {own_patches, copy_own_patches}, weights, {begin, end}, stop);
  return 0;
}

template <Weights kWeights>
constexpr Sharing kSharedConvolution{convolution_weights_saved<kWeights>, can_share_convolution,
                                     convolve_together<kWeights>};

template <Weights kWeights>
LibraryKernel convolve_kernel(std::string_view name) {
  return {.name = name,
          .argument_count = kEpilogueArgument + kInnerKernelArguments,
          .function = convolve<kWeights>,
          .state_for = all_backends_for,
          .takes_kernel = true,
          .sharing = kWeights == Weights::depthwise ? nullptr : &kSharedConvolution<kWeights>};
}

}  // namespace

std::vector<LibraryKernel> convolve_kernels() {
  return {convolve_kernel<Weights::floats>(kConvolve),
          convolve_kernel<Weights::bytes>(kByteConvolve),
          convolve_kernel<Weights::narrow>(kNarrowConvolve),
          convolve_kernel<Weights::depthwise>(kDepthwiseConvolve),
          {kConvolvePatches, kSharedArguments + 2 * (1 + 2 * kWindowAxes), convolve_patches, backend_for}};
}

}  // namespace pliant::matrix
