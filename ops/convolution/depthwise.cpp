// The convolution in which each channel meets only its own weights.
#include <algorithm>

#include "ops/convolution/patches.h"

namespace pliant::matrix {
namespace {

class DepthwiseConvolution {
 public:
  DepthwiseConvolution(const Routines& routines, const Convolution& convolution)
      : routines_(routines), call_(convolution), last_(convolution.axes.back()), inner_(last_.inner_positions()) {
    const bool may_slide = call_.axes[0].taps == 1 && (last_.dilation == 1 || last_.stride == 1) &&
                           last_.positions >= kFewestSlidingPixels * last_.dilation;
    sliding_ = may_slide ? routines.sliding_depthwise(last_.taps, last_.stride, call_.n) : nullptr;
  }

  void run(Span rows, Epilogue& epilogue, const Stop& stop) const {
    constexpr int64_t kUnit = 8;
    const int64_t most_pixels =
        ceil_div(kFirstLevelElements / 4, kUnit * call_.n) * kUnit * (sliding_ ? last_.dilation : 1);
    PositionWalk position(call_, rows.begin);
    for (int64_t row = rows.begin; row < rows.end;) {
      stop.check();
      const int64_t x = position[kWindowAxes - 1];
      const int64_t alike = sliding_ ? last_.positions - x : inner_.holds(x) ? inner_.end - x : 1;
      DepthwiseRun run = run_at(position, std::min({alike, rows.end - row, most_pixels}));
      run.c = call_.c + row * call_.c_row_stride;
      sliding_ ? slide(run, x) : routines_.depthwise(run);
      row += run.pixels;
      position.advance(run.pixels);
      if (epilogue) epilogue.add_strip(run.c, run.pixels, call_.n, row == rows.end);
    }
  }

 private:
  static constexpr int64_t kFewestSlidingPixels = 3;

  // Leaves out the taps that are padding, but for those that a sliding routine looks after.
  DepthwiseRun run_at(const PositionWalk& position, int64_t pixels) const {
    DepthwiseRun run{.a = call_.a,
                     .first = position.offset(),
                     .bias = call_.bias,
                     .c_stride = call_.c_row_stride,
                     .a_stride = last_.position_step,
                     .pixels = pixels,
                     .channels = call_.n};
    int64_t weight_offset = 0, weight_stride = call_.n;
    bool reads = true;
    for (int axis = kWindowAxes; axis-- > 0; weight_stride *= call_.axes[axis].taps) {
      const SlidingAxis& along = call_.axes[axis];
      const Span taps = sliding_ && &along == &last_ ? Span{0, along.taps} : along.taps_inside(position[axis]);
      run.taps[axis] = {taps.size(), along.tap_step, weight_stride};
      run.first += taps.begin * along.tap_step;
      weight_offset += taps.begin * weight_stride;
      reads &= taps.size() > 0;
    }
    if (reads) run.weights = call_.packed + weight_offset;
    if (!reads) run.taps[1].count = 0;
    return run;
  }

  // With a dilation, the pixels that are that far apart share their elements.
  void slide(const DepthwiseRun& all, int64_t x) const {
    const int64_t apart = last_.dilation;
    for (int64_t phase = 0; phase < std::min(apart, all.pixels); ++phase) {
      DepthwiseRun run = all;
      const int64_t place = last_.first_place(x + phase);
      const auto steps_below = [&](int64_t edge) {
        return apart == 1 ? edge - place : ceil_div(std::max<int64_t>(edge - place, 0), apart);
      };
      run.inside_begin = steps_below(0);
      run.inside_end = steps_below(last_.size);
      if (apart > 1) {
        run.c += phase * all.c_stride;
        run.first += phase * all.a_stride;
        run.c_stride *= apart;
        run.a_stride *= apart;
        run.pixels = ceil_div(all.pixels - phase, apart);
      }
      sliding_(run);
    }
  }

  const Routines& routines_;
  const Convolution& call_;
  const SlidingAxis& last_;
  const Span inner_;
  DepthwiseRoutine sliding_;
};

}  // namespace

void convolve_depthwise(const Routines& routines, const Convolution& convolution, Epilogue& epilogue, Span shares,
                        const Stop& stop) {
  const Span rows = share_of(shares, convolution.rows());
  DepthwiseConvolution(routines, convolution).run(rows, epilogue, stop);
}

}  // namespace pliant::matrix
