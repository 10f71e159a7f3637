// Winograd's convolution, for 3 by 3 taps. It takes up to four times fewer multiplications than the direct one.
//
// Weights are transformed as they are needed, a few panels at a time. That costs about as much as reading transformed
// ones from memory would, which are four times as large, and it lets each size of image choose its own tiles.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>
#include <utility>

#include "ops/convolution/convolution.h"

namespace pliant::matrix {
namespace {

constexpr int64_t kMostPlaces = 36, kMostBlockTiles = 60, kMostChannels = 4096;

int64_t most_tiles(const Convolution& call) {
  return call.run <= kMostChannels / 4 ? kMostBlockTiles : 4 * kMaxTileRows;
}

// The pixels of a tile are a dilation apart, so that many tiles interleave.
int64_t tiles_along(const SlidingAxis& axis, int64_t side) {
  const int64_t stretch = (side - 2) * axis.dilation;
  return axis.positions / stretch * axis.dilation + std::min(axis.positions % stretch, axis.dilation);
}

// For one item, in multiply-adds. The transforms count as the multiply-adds that take as long.
double winograd_cost(const Convolution& call, int64_t side) {
  constexpr double kPerPlaceOfPixels = 10, kPerPlaceOfWeights = 4, kMatmulOverhead = 1.1;
  const int64_t tiles = tiles_along(call.axes[1], side) * tiles_along(call.axes[2], side);
  const auto pairs = static_cast<double>(call.run * call.n), count = static_cast<double>(tiles);
  return static_cast<double>(side * side) *
         (pairs *
              (count * kMatmulOverhead + static_cast<double>(ceil_div(tiles, most_tiles(call))) * kPerPlaceOfWeights) +
          count * static_cast<double>(call.run + call.n) * kPerPlaceOfPixels);
}

const WinogradRoutines* best_winograd(const Routines& routines, const Convolution& call) {
  const auto suits = [](const SlidingAxis& axis) { return axis.taps == 3 && axis.stride == 1; };
  const SlidingAxis& planes = call.axes[0];
  if (!suits(call.axes[1]) || !suits(call.axes[2]) || planes.taps != 1 || planes.positions != 1 || planes.size != 1 ||
      planes.before != 0 || call.run < kPanelWidth || call.run > kMostChannels)
    return nullptr;
  constexpr double kLeastGain = 1.15;
  double least =
      static_cast<double>(call.positions_in_item()) * static_cast<double>(call.depth() * call.n) / kLeastGain;
  const WinogradRoutines* best = nullptr;
  for (const WinogradRoutines& candidate : routines.winograd)
    if (const double cost = winograd_cost(call, candidate.side); cost < least)
      std::tie(best, least) = std::pair(&candidate, cost);
  return best;
}

class WinogradConvolution {
 public:
  WinogradConvolution(const Backend& backend, const WinogradRoutines& routines, const Convolution& convolution,
                      const Stop& stop)
      : backend_(backend), routines_(routines), whole_(convolution), call_(convolution), stop_(stop) {}

  void run(Span shares, Epilogue& epilogue) {
    const int64_t panels = ceil_div(call_.n, kPanelWidth),
                  units = ceil_div(tiles_, block_tiles_) * call_.groups * panels;
    const Span part = share_of(shares, units);
    if (part.size() == 0) return;
    share_scratch({{&pixels_, ceil_div(call_.run, chunk_) * places_ * pixel_stride_},
                   {&weights_, places_ * weight_stride_},
                   {&sums_, places_ * sum_stride_}});
    for (int64_t job = part.begin / panels; job * panels < part.end; ++job) {
      const int64_t block = job / call_.groups, group = job % call_.groups;
      const Span columns{std::max<int64_t>(part.begin - job * panels, 0) * kPanelWidth,
                         std::min((part.end - job * panels) * kPanelWidth, call_.n)};
      if (group == 0 || block_.empty())
        select_tiles({block * block_tiles_, std::min((block + 1) * block_tiles_, tiles_)});
      select_group(group);
      for (const Tile& tile : block_) transform_pixels(tile);
      for (int64_t column = columns.begin; column < columns.end; column += width_) {
        const Span some{column, std::min(column + width_, columns.end)};
        multiply(some);
        for (const Tile& tile : block_) transform_sums(tile, some);
      }
      if (epilogue) finish({group * call_.n + columns.begin, group * call_.n + columns.end}, epilogue);
    }
  }

 private:
  struct Tile {
    int64_t item, y, x;  // Of its first output pixel.
    int64_t row;         // The same, in the result.
    int64_t height, width;
  };

  int64_t number_of(const Tile& tile) const { return &tile - block_.data(); }

  void select_tiles(Span tiles) {
    const int64_t across = tiles_along(across_, side_), down = tiles_along(down_, side_), step = side_ - 2;
    block_ = std::span(tile_room_).first(tiles.size());
    for (Tile& tile : block_) {
      const int64_t number = tiles.begin + number_of(tile), line = number / across;
      const auto first_along = [&](const SlidingAxis& axis, int64_t count) {
        return axis.dilation == 1 ? count * step : count / axis.dilation * axis.dilation * step + count % axis.dilation;
      };
      tile = {.item = line / down, .y = first_along(down_, line % down), .x = first_along(across_, number % across)};
      tile.row = (tile.item * down_.positions + tile.y) * across_.positions + tile.x;
      tile.height = std::min(step, ceil_div(down_.positions - tile.y, down_.dilation));
      tile.width = std::min(step, ceil_div(across_.positions - tile.x, across_.dilation));
    }
  }

  void select_group(int64_t group) {
    call_.c = whole_.c + group * whole_.n;
    call_.a = whole_.a + group * whole_.a_group_stride;
    call_.packed = whole_.packed + group * whole_.packed_group_stride;
    if (whole_.bias != nullptr) call_.bias = whole_.bias + group * whole_.bias_group_stride;
  }

  int64_t row_of(const Tile& tile, int64_t i, int64_t j) const {
    return tile.row + i * down_.dilation * across_.positions + j * across_.dilation;
  }

  void transform_pixels(const Tile& tile) const {
    std::array<const float*, kMostPlaces> pixels;
    for (int64_t i = 0; i < side_; ++i) {
      for (int64_t j = 0; j < side_; ++j) {
        const int64_t y = tile.y + i * down_.dilation - down_.before,
                      x = tile.x + j * across_.dilation - across_.before;
        const bool is_read =
            y >= 0 && y < down_.size && x >= 0 && x < across_.size && i < tile.height + 2 && j < tile.width + 2;
        pixels[i * side_ + j] =
            is_read ? call_.a + tile.item * call_.batch_stride + y * down_.element_step + x * across_.element_step
                    : zeros_;
      }
    }
    float* to = pixels_ + number_of(tile) * chunk_;
    for (int64_t first = 0; first < call_.run; first += chunk_, to += places_ * pixel_stride_) {
      const Span channels = chunk_at(first);
      routines_.transform_pixels(pixels.data(), channels.begin, channels.size(), to, pixel_stride_);
    }
  }

  // The channels that are transformed for a chunk. A short last chunk starts early, so as to fill a vector.
  Span chunk_at(int64_t first) const {
    return {std::min(first, call_.run - kPanelWidth), std::min(first + chunk_, call_.run)};
  }

  struct Panels {
    const float* first;
    int64_t stride;
  };

  Panels panels_of(Span columns) const {
    const int64_t depth = call_.depth();
    if (call_.narrow == nullptr) return {call_.packed + columns.begin * depth, depth * kPanelWidth};
    const int64_t stride = ceil_div(depth, call_.narrow->granule()) * call_.narrow->granule() * kPanelWidth;
    auto* copy =
        reinterpret_cast<float*>(scratch_space<Scratch::narrow_copies>(width_ / kPanelWidth * stride * kFloat));
    call_.narrow->expand(columns, {0, depth}, copy, stride);
    return {copy, stride};
  }

  void multiply(Span columns) const {
    const Panels panels = panels_of(columns);
    const int64_t count = ceil_div(columns.size(), kPanelWidth), tap_stride = call_.run * kPanelWidth;
    const float* pixels = pixels_;
    for (int64_t first = 0; first < call_.run; first += chunk_, pixels += places_ * pixel_stride_) {
      stop_.check();
      const int64_t depth = std::min(chunk_, call_.run - first);
      for (int64_t panel = 0; panel < count; ++panel)
        routines_.transform_weights(panels.first + panel * panels.stride + first * kPanelWidth, tap_stride,
                                    depth * kPanelWidth, weights_ + panel * chunk_ * kPanelWidth, weight_stride_);
      const int64_t next = first + chunk_ < call_.run ? (first + chunk_) * kPanelWidth : count * panels.stride;
      Prefetcher ahead{address_of(panels.first, next), tap_stride * kFloat, chunk_, 9 * count};
      const int64_t lines_in_strip = ceil_div(9 * count * chunk_, places_ * ceil_div(std::ssize(block_), kMaxTileRows));
      for (int64_t place = 0; place < places_; ++place) {
        Strip strip{.c = sums_ + place * sum_stride_,
                    .a = pixels + place * pixel_stride_ + (first - chunk_at(first).begin),
                    .packed = weights_ + place * weight_stride_,
                    .c_row_stride = width_,
                    .a_row_stride = chunk_,
                    .addend_row_stride = width_,
                    .panel_stride = chunk_ * kPanelWidth,
                    .k = depth};
        for (int64_t left = std::ssize(block_); left > 0;) {
          const int64_t height = strip_height(left);
          strip.addend = first > 0 ? strip.c : nullptr;
          ahead.fetch(lines_in_strip);
          multiply_strip(backend_, strip, height, {0, count * kPanelWidth});
          strip.c += height * width_;
          strip.a += height * chunk_;
          left -= height;
        }
      }
    }
  }

  // Fetches evenly spaced runs of cache lines, a few lines at a time. Any address will do.
  struct Prefetcher {
    uintptr_t run;
    int64_t stride, lines_in_run, runs_left, line = 0;

    void fetch(int64_t lines) {
      for (; lines > 0 && runs_left > 0; --lines) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the weights.
        __builtin_prefetch(reinterpret_cast<const void*>(run + line * kCacheLine), 0, 2);
        if (++line == lines_in_run) line = 0, run += stride, --runs_left;
      }
    }
  };

  // The transforms spread the rounding error of a tile's largest value over all of it, and an infinity or a NaN too.
  // So a tile with very uneven pixels is computed again, directly.
  bool is_even(const Tile& tile, const float* magnitudes) const {
    constexpr float kMostTotalOverLeast = 1024;
    float least = HUGE_VALF, total = 0;
    for (int64_t i = 0; i < tile.height; ++i) {
      for (const float magnitude : std::span(magnitudes + i * (side_ - 2), tile.width)) {
        least = std::min(least, magnitude);
        total += magnitude;
      }
    }
    return std::isfinite(total) && total <= least * kMostTotalOverLeast;
  }

  void transform_sums(const Tile& tile, Span columns) const {
    const int64_t step = side_ - 2;
    for (int64_t column = columns.begin; column < columns.end; column += kPanelWidth) {
      const int64_t count = std::min(kPanelWidth, columns.end - column);
      std::array<float, kPanelWidth> bias{};
      if (call_.bias != nullptr) std::copy_n(call_.bias + column, count, bias.begin());
      const auto result = [&](int64_t i, int64_t j) {
        return call_.c + row_of(tile, i, j) * call_.c_row_stride + column;
      };
      std::array<float, kMostPlaces * kPanelWidth> spare;
      std::array<float*, kMostPlaces> pixels;
      for (int64_t i = 0; i < step; ++i)
        for (int64_t j = 0; j < step; ++j)
          pixels[i * step + j] = i < tile.height && j < tile.width && count == kPanelWidth
                                     ? result(i, j)
                                     : &spare[(i * step + j) * kPanelWidth];
      const float* sums = sums_ + number_of(tile) * width_ + (column - columns.begin);
      std::array<float, kMostPlaces> magnitudes;
      routines_.transform_sums(sums, sum_stride_, bias.data(), pixels.data(), magnitudes.data());
      if (!is_even(tile, magnitudes.data())) {
        convolve_tile_directly(tile, {column, column + count});
      } else if (count < kPanelWidth) {
        for (int64_t i = 0; i < tile.height; ++i)
          for (int64_t j = 0; j < tile.width; ++j) std::copy_n(pixels[i * step + j], count, result(i, j));
      }
    }
  }

  void convolve_tile_directly(const Tile& tile, Span columns) const {
    const int64_t together = across_.dilation == 1 ? tile.width : 1;
    for (int64_t i = 0; i < tile.height; ++i)
      for (int64_t j = 0; j < tile.width; j += together)
        convolve_part(backend_, call_, {row_of(tile, i, j), row_of(tile, i, j) + together}, columns, stop_);
  }

  // Pixels that lie side by side are finished together.
  void finish(Span columns, Epilogue& epilogue) const {
    for (int64_t i = 0; i < side_ - 2; ++i) {
      Span rows{};
      for (const Tile& tile : block_) {
        for (int64_t j = 0; i < tile.height && j < tile.width; ++j) {
          const int64_t row = row_of(tile, i, j);
          if (row != rows.end) epilogue.finish(std::exchange(rows, {row, row}), columns);
          ++rows.end;
        }
      }
      epilogue.finish(rows, columns);
    }
  }

  const Backend& backend_;
  const WinogradRoutines& routines_;
  const Convolution& whole_;
  Convolution call_;  // With the group at hand as its first.
  const Stop& stop_;
  const SlidingAxis &down_ = call_.axes[1], &across_ = call_.axes[2];
  const int64_t side_ = routines_.side, places_ = side_ * side_;
  const int64_t tiles_ = call_.batch * tiles_along(down_, side_) * tiles_along(across_, side_);
  const int64_t block_tiles_ = even_block(tiles_, most_tiles(call_), kMaxTileRows);
  // The columns and the channels whose transformed weights stay in the second-level cache.
  const int64_t width_ = backend_.tile_panels(kMaxTileRows) * kPanelWidth;
  const int64_t chunk_ =
      even_block(call_.run, std::clamp<int64_t>(block_elements() / (places_ * width_), 32, 128), kPanelWidth);
  // From one place to the next. The extra line keeps the places out of each other's cache sets.
  static int64_t staggered(int64_t count) { return (ceil_div(count, kPanelWidth) | 1) * kPanelWidth; }
  const int64_t pixel_stride_ = staggered(block_tiles_ * chunk_), weight_stride_ = staggered(chunk_ * width_);
  const int64_t sum_stride_ = staggered(block_tiles_ * width_);

  float* pixels_ = nullptr;   // [chunks, places, tiles, chunk]
  float* weights_ = nullptr;  // [places, panels, chunk, kPanelWidth]
  float* sums_ = nullptr;     // [places, tiles, width]
  const float* zeros_ = scratch_zeros(call_.run);
  std::array<Tile, kMostBlockTiles> tile_room_;
  std::span<Tile> block_;
};

}  // namespace

bool suits_winograd(const Routines& routines, const Convolution& convolution) {
  return best_winograd(routines, convolution) != nullptr;
}

bool convolve_by_winograd(const Backends& backends, const Convolution& convolution, Epilogue& epilogue, Span shares,
                          const Stop& stop) {
  const WinogradRoutines* routines = best_winograd(*backends.routines, convolution);
  if (routines != nullptr) WinogradConvolution(backends.floats, *routines, convolution, stop).run(shares, epilogue);
  return routines != nullptr;
}

}  // namespace pliant::matrix
