// The kernels for convolution: their arguments, and the method that each chooses.
#include "ops/convolution/patches.h"
#include "vm/core/arithmetic.h"

namespace pliant::matrix {
namespace {

constexpr uint32_t kSharedArguments = 10, kArgumentsOfAxis = 7;
constexpr uint32_t kFormatArgument = kSharedArguments + 3 + kWindowAxes * kArgumentsOfAxis;
constexpr uint32_t kEpilogueArgument = kFormatArgument + 3;
constexpr int64_t kFarthestPlace = int64_t{1} << 56;
// With more terms than these, the convolution would add them in parts.
constexpr int64_t kDeepestCopiedPatch = 8192;

Convolution without_axes(const Slot* x) {
  return {.c = static_cast<float*>(x[0].address),
          .a = static_cast<const float*>(x[1].address),
          .packed = static_cast<const float*>(x[2].address),
          .bias = static_cast<const float*>(x[3].address),
          .n = x[4].integer,
          .run = x[5].integer,
          .groups = x[6].integer,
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

// For a few patches, as in a stream, copying them costs less than expanding the weights. The sums are the same.
void multiply_copied_patches(const Convolution& call, const Slot* format, Epilogue& epilogue, Span shares,
                             const void* state, const Stop& stop) {
  const int64_t m = call.rows(), k = call.depth(), panels = ceil_div(call.n, kPanelWidth);
  const Span columns{first_unit(shares.begin, panels) * kPanelWidth,
                     std::min(first_unit(shares.end, panels) * kPanelWidth, call.n)};
  if (columns.size() <= 0) return;
  float* patches = nullptr;
  share_scratch({{&patches, m * k}});
  PositionWalk position(call, 0);
  float* next = patches;
  for (int64_t row = 0; row < m; ++row, position.advance(1)) {
    for_each_tap(call, position, {0, call.taps()}, [&](int64_t offset) {
      next = offset == kInPadding ? std::fill_n(next, call.run, 0.0F) : std::copy_n(call.a + offset, call.run, next);
    });
  }
  const auto address = [](const void* place) { return Slot{.address = const_cast<void*>(place)}; };
  const Slot arguments[] = {address(call.c + columns.begin),
                            address(patches),
                            address(call.narrow->panel(columns.begin)),
                            address(call.bias == nullptr ? nullptr : call.bias + columns.begin),
                            {m},
                            {columns.size()},
                            {k},
                            {call.c_row_stride},
                            {k},
                            {0},
                            format[0],
                            format[1],
                            format[2],
                            {0}};
  narrow_matmul(arguments, 0, kShares, state, stop);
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
  } else {
    NarrowWeights weights(backends.narrow, call.packed, call.depth(), arguments + kFormatArgument);
    call.narrow = &weights;
    call.rows() <= kMaxTileRows&& call.depth() <= kDeepestCopiedPatch
        ? multiply_copied_patches(call, arguments + kFormatArgument, epilogue, shares, state, stop)
        : with_floats();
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

template <Weights kWeights>
LibraryKernel convolve_kernel(std::string_view name) {
  return {.name = name,
          .argument_count = kEpilogueArgument + kInnerKernelArguments,
          .function = convolve<kWeights>,
          .state_for = all_backends_for,
          .takes_kernel = true};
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
