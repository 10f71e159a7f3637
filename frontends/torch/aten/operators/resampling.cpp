#include <utility>

#include "compiler/operators/operands.h"
#include "compiler/operators/resize.h"
#include "compiler/operators/sampling.h"
#include "compiler/operators/window.h"
#include "frontends/torch/aten/call.h"
#include "frontends/torch/aten/table.h"

namespace pliant::torch_import {
namespace {

// One axis of the result. `factor` is an f64, if the user gave one and it is to place the elements.
struct Target {
  Dim size;
  std::optional<Expr> factor;
};

Dim times(Builder& b, const Dim& size, const Object& factor) {
  const std::optional<double> known = factor.is<Real>() ? factor.get_if<Real>()->known() : std::nullopt;
  if (known && *known > 0 && *known <= 256 && std::floor(*known * 256) == *known * 256)
    return floor_div(size * static_cast<int64_t>(*known * 256), 256);
  return computed(b, cast(cast(size, DType::f64) * cast(factor.number(), DType::f64), DType::i64));
}

std::vector<Target> targets_in(Call& c, Value x) {
  const Dims sizes = spatial_shape(x);
  Objects factors = c.items(c.has("...") ? "..." : "scale_factors");
  if (factors.size() == 1 && !c.has("...")) factors.resize(sizes.size(), Object(factors[0]));
  factors.resize(sizes.size());
  std::vector<Target> targets;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Object factor = c.context.resolved(factors[i]);
    Target& target = targets.emplace_back(c.has("output_size") ? c.integers("output_size", std::ssize(sizes))[i]
                                                               : times(c.b, sizes[i], factor));
    c.b.require(both(less(0, sizes[i]), less(0, target.size)), "cannot resize an axis of size {} to {}",
                {sizes[i], target.size});
    if (!factor.is<None>() && !c.flag("recompute_scale_factor")) target.factor = cast(factor.number(), DType::f64);
  }
  return targets;
}

// PyTorch multiplies by the rounded inverse of the scale, which decides where a position on an edge falls.
Value nearest(Builder& b, Value x, const std::vector<Target>& targets, bool is_exact) {
  Dims shape = x.shape();
  Values sources;
  for (size_t n = 0; n < targets.size(); ++n) {
    const auto& [size, factor] = targets[n];
    const Dim from = std::exchange(shape[n + 2], size);
    const Expr step = factor ? cast(1 / *factor, DType::f32) : cast(from, DType::f32) / cast(size, DType::f32);
    sources.push_back(b.map({size}, [&](const Dims& i) {
      return held_within(floor((cast(i[0], DType::f32) + (is_exact ? 0.5 : 0)) * step), from);
    }));
  }
  return b.map(shape, [&](const Dims& i) {
    Exprs place{i[0], i[1]};
    for (size_t n = 0; n < sources.size(); ++n) place.push_back(sources[n][{i[n + 2]}]);
    return x.at(place);
  });
}

Result upsample(Call& c) {
  const Value x = c.tensor();
  const std::string_view mode = c.has("mode") ? c.text("mode") : c.name;
  const auto mentions = [&](std::string_view part) { return mode.find(part) != mode.npos; };
  const std::vector<Target> targets = targets_in(c, x);
  if (mentions("nearest")) return nearest(c.b, x, targets, mentions("exact"));
  if (mode == "area") {
    Dims sizes;
    for (const Target& target : targets) sizes.push_back(target.size);
    return call_operator(c.context, fmt::format("adaptive_avg_pool{}d", sizes.size()),
                         {{c["self"], make_list(c.context, sizes)}});
  }
  if (!mentions("linear") && !mentions("cubic"))
    throw Error(ErrorCode::unsupported, "the mode {:?} is not supported", mode);
  const bool aligns = c.flag("align_corners"), antialias = c.name.ends_with("_aa") || c.flag("antialias");
  if (aligns && antialias) throw Error(ErrorCode::unsupported, "`antialias` is not supported with `align_corners`");
  std::vector<ResizedAxis> axes;
  for (const auto& [size, factor] : targets) {
    ResizedAxis& axis = axes.emplace_back(std::ssize(axes) + 2, size);
    if (!factor || aligns) continue;
    // PyTorch skips an axis whose size stays, but not for plain cubic interpolation.
    const Dim is_skipped = mentions("cubic") && !antialias ? 0 : equal(size, x.dim(axis.axis));
    axis.scale = select(not_equal(Expr(is_skipped), 0), 1, cast(*factor, DType::f32));
  }
  return resize(c.b, x, axes,
                {.filter = {mentions("cubic") ? Interpolation::cubic : Interpolation::linear, antialias ? -0.5 : -0.75},
                 .alignment = aligns ? Alignment::corners : Alignment::centres,
                 .antialias = antialias,
                 .exclude_outside = antialias});
}

template <typename T>
T numbered(Call& c, std::string_view name, const std::array<T, 3>& choices) {
  const int64_t number = c.known(name);
  if (number < 0 || number > 2)
    throw Error(ErrorCode::model, "expected `{}` to be from 0 to 2, found {}", name, number);
  return choices[number];
}

Result sample_grid(Call& c) {
  const auto kind = numbered<Interpolation>(c, "interpolation_mode",
                                            {Interpolation::linear, Interpolation::nearest, Interpolation::cubic});
  const auto surround = numbered<Surround>(c, "padding_mode", {Surround::zeros, Surround::edge, Surround::reflection});
  return grid_sample(c.b, c.tensor("input"), c.tensor("grid"), kind, surround, c.flag("align_corners"));
}

Result make_grid(Call& c) { return affine_grid(c.b, c.tensor("theta"), c.integers("size"), c.flag("align_corners")); }

Result align_regions(Call& c) {
  const Value regions = c.tensor("rois");
  require_shape(c.b, regions, {regions.dim(0), 5}, "the regions");
  return roi_align(
      c.b, c.tensor("input"), narrow_axis(c.b, regions, 1, 1, 4), cast(c.b, pick(c.b, regions, 1, 0), DType::i64),
      {c.known("pooled_height"), c.known("pooled_width"), c.number("spatial_scale")},
      {.samples = std::max<int64_t>(c.known("sampling_ratio"), 0), .shifts_half_pixel = c.flag("aligned")});
}

const OperatorFamily kFamily{
    {"upsample_nearest1d|upsample_nearest2d|upsample_nearest3d|_upsample_nearest_exact1d|_upsample_nearest_exact2d|_"
     "upsample_nearest_exact3d(Tensor self, int[]? output_size, list? scale_factors)",
     upsample},
    {"upsample_nearest1d|upsample_nearest2d|upsample_nearest3d|_upsample_nearest_exact1d|_upsample_nearest_exact2d|_"
     "upsample_nearest_exact3d(Tensor self, int[] output_size, ...)",
     upsample},
    {"upsample_linear1d|upsample_bilinear2d|upsample_trilinear3d|upsample_bicubic2d|_upsample_bilinear2d_aa|_upsample_"
     "bicubic2d_aa(Tensor self, int[]? output_size, bool align_corners, list? scale_factors)",
     upsample, kInFloat32},
    {"upsample_linear1d|upsample_bilinear2d|upsample_trilinear3d|upsample_bicubic2d|_upsample_bilinear2d_aa|_upsample_"
     "bicubic2d_aa(Tensor self, int[] output_size, bool align_corners, ...)",
     upsample, kInFloat32},
    {"__interpolate(Tensor self, int[]? output_size=None, Any scale_factors=None, str mode='nearest', bool? "
     "align_corners=None, bool? recompute_scale_factor=None, bool antialias=False)",
     upsample, kInFloat32},
    {"grid_sampler|grid_sampler_2d|grid_sampler_3d(Tensor input, Tensor grid, int interpolation_mode, int "
     "padding_mode, bool align_corners)",
     sample_grid, kInFloat32},
    {"affine_grid_generator(Tensor theta, int[] size, bool align_corners)", make_grid, kInFloat32},
    {"torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, int pooled_width, int "
     "sampling_ratio, bool aligned)",
     align_regions, kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import
