#include "compiler/operators/operands.h"
#include "compiler/operators/resize.h"
#include "compiler/operators/sampling.h"
#include "compiler/operators/window.h"
#include "frontends/torch/aten/byte_resize.h"
#include "frontends/torch/aten/call.h"
#include "frontends/torch/aten/table.h"

namespace pliant::torch_import::resampling_family {
namespace {

// One axis of the result. `factor` is an f64, if the user gave one and it is to place the elements.
struct Target {
  Dim size;
  std::optional<Expr> factor;
  bool is_exact_multiple = false;  // Whether the size is known to be the input's times a whole factor.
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
    const std::optional<double> known = factor.is<Real>() ? factor.get_if<Real>()->known() : std::nullopt;
    target.is_exact_multiple = known && std::floor(*known) == *known && !c.has("output_size");
  }
  return targets;
}

// PyTorch has two kernels for this, and they can pick different elements. Both multiply by the rounded inverse of the
// scale, which decides where a position on an edge falls.
enum class NearestKernel : uint8_t {
  general,  // Computes in f64 for an f64 tensor.
  vector,   // Computes in f32. Unless it is exact, it ignores the factor where a size stays or doubles.
};

Expr nearest_source(const Dim& position, const Dim& from, const Target& target, bool is_exact, DType dtype,
                    NearestKernel kernel) {
  const DType real = dtype == DType::f64 && kernel == NearestKernel::general ? DType::f64 : DType::f32;
  const Expr step = target.factor ? cast(1 / *target.factor, real) : cast(from, real) / cast(target.size, real);
  Expr scaled = held_within(floor(cast((cast(position, real) + (is_exact ? 0.5 : 0)) * step, DType::f32)), from);
  if (is_exact || kernel == NearestKernel::general) return scaled;
  return select(equal(Expr(target.size), from), position,
                select(equal(Expr(target.size), 2 * from), floor_div(position, 2), scaled));
}

// The condition of aten/src/ATen/native/cpu/UpSampleKernel.cpp, for an input that is channels-last or is not.
Dim takes_vector_kernel(Value x, const std::vector<Target>& targets, const Dim& is_channels_last) {
  constexpr int64_t kFewestChannels = 4, kLargestSmallImage = 128;
  if (targets.size() < 2) return 0;
  const Dim is_small = targets.size() == 2 ? less_equal(targets[0].size + targets[1].size, kLargestSmallImage) : 0;
  return either(is_small, both(is_channels_last, less_equal(kFewestChannels, x.dim(1))));
}

enum class Nearest : uint8_t { legacy, exact };

Value nearest(Call& c, Nearest rule) {
  Builder& b = c.b;
  const Value x = c.tensor();
  const std::vector<Target> targets = targets_in(c, x);
  const bool is_exact = rule == Nearest::exact;
  const Layout layout = c.context.layout(c.ref());
  const auto sources_for = [&](size_t n, const Dim& is_channels_last) {
    const Expr is_vector = not_equal(Expr(takes_vector_kernel(x, targets, is_channels_last)), 0);
    return b.map({targets[n].size}, [&](const Dims& i) {
      const auto by = [&](NearestKernel kernel) {
        return nearest_source(i[0], x.shape()[n + 2], targets[n], is_exact, x.dtype(), kernel);
      };
      const bool may_differ =
          x.dtype() == DType::f64 || (!is_exact && targets[n].factor && !targets[n].is_exact_multiple);
      return may_differ ? select(is_vector, by(NearestKernel::vector), by(NearestKernel::general))
                        : by(NearestKernel::general);
    });
  };
  Dims shape = x.shape();
  Values sources;
  for (size_t n = 0; n < targets.size(); ++n) {
    shape[n + 2] = targets[n].size;
    sources.push_back(sources_for(n, layout.is_known() ? lies_packed(layout, x.shape(), channels_last(x.rank())) : 0));
    if (const Value other = layout.is_known() ? sources[n] : sources_for(n, 1); other != sources[n])
      b.require(call_operator(c.context, "equal", {{c.result(sources[n]), c.result(other)}}).integer(),
                "at these sizes PyTorch's result depends on the input's memory format, which is not known; call "
                "contiguous() on it, or give `size` in place of `scale_factor`");
  }
  return b.map(shape, [&](const Dims& i) {
    Exprs place{i[0], i[1]};
    for (size_t n = 0; n < sources.size(); ++n) place.push_back(sources[n][{i[n + 2]}]);
    return x.at(place);
  });
}

Result average_areas(Call& c) {
  Dims sizes;
  for (const Target& target : targets_in(c, c.tensor())) sizes.push_back(target.size);
  return call_operator(c.context, fmt::format("adaptive_avg_pool{}d", sizes.size()),
                       {{c["self"], make_list(c.context, sizes)}});
}

enum class Antialias : uint8_t { off, on };

Result upsample(Call& c, Interpolation kind, Antialias smoothing) {
  const Value x = c.tensor();
  const std::vector<Target> targets = targets_in(c, x);
  const bool is_cubic = kind == Interpolation::cubic, aligns = c.flag("align_corners"),
             antialias = smoothing == Antialias::on;
  if (aligns && antialias) throw Error(ErrorCode::unsupported, "`antialias` is not supported with `align_corners`");
  if (x.dtype() == DType::u8) {
    Value y = x;
    for (int64_t n = std::ssize(targets) - 1; n >= 0; --n)
      y = resize_bytes(c.b, y, n + 2, targets[n].size, targets[n].factor, {is_cubic, aligns, antialias});
    return y;
  }
  std::vector<ResizedAxis> axes;
  for (const auto& [size, factor, is_exact_multiple] : targets) {
    ResizedAxis& axis = axes.emplace_back(std::ssize(axes) + 2, size);
    if (!factor || aligns) continue;
    // PyTorch skips an axis whose size stays, but not for plain cubic interpolation.
    const Dim is_skipped = is_cubic && !antialias ? 0 : equal(size, x.dim(axis.axis));
    axis.scale = select(not_equal(Expr(is_skipped), 0), 1, cast(*factor, DType::f32));
  }
  return resize(c.b, x, axes,
                {.filter = {kind, antialias ? -0.5 : -0.75},
                 .alignment = aligns ? Alignment::corners : Alignment::centres,
                 .antialias = antialias,
                 .exclude_outside = antialias});
}

Result upsample_by_mode(Call& c) {
  const std::string& mode = c.text("mode");
  const Antialias smoothing = c.flag("antialias") ? Antialias::on : Antialias::off;
  if (mode == "nearest") return nearest(c, Nearest::legacy);
  if (mode == "nearest-exact") return nearest(c, Nearest::exact);
  if (mode == "area") return average_areas(c);
  if (mode == "linear" || mode == "bilinear" || mode == "trilinear")
    return upsample(c, Interpolation::linear, smoothing);
  if (mode == "bicubic") return upsample(c, Interpolation::cubic, smoothing);
  throw Error(ErrorCode::unsupported, "the mode {:?} is not supported", mode);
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

const std::initializer_list<Operator::Variant> kNearest{
    {"upsample_nearest1d|upsample_nearest2d|upsample_nearest3d", with<nearest, Nearest::legacy>},
    {"_upsample_nearest_exact1d|_upsample_nearest_exact2d|_upsample_nearest_exact3d", with<nearest, Nearest::exact>},
};
const std::initializer_list<Operator::Variant> kFiltered{
    {"upsample_linear1d|upsample_bilinear2d|upsample_trilinear3d",
     with<upsample, Interpolation::linear, Antialias::off>},
    {"upsample_bicubic2d", with<upsample, Interpolation::cubic, Antialias::off>},
    {"_upsample_bilinear2d_aa", with<upsample, Interpolation::linear, Antialias::on>},
    {"_upsample_bicubic2d_aa", with<upsample, Interpolation::cubic, Antialias::on>},
};

const OperatorFamily kFamily{
    {"(Tensor self, int[]? output_size, list? scale_factors)", kNearest},
    {"(Tensor self, int[] output_size, ...)", kNearest},
    {"(Tensor self, int[]? output_size, bool align_corners, list? scale_factors)", kFiltered, kInFloat32},
    {"(Tensor self, int[] output_size, bool align_corners, ...)", kFiltered, kInFloat32},
    {"__interpolate(Tensor self, int[]? output_size=None, Any scale_factors=None, str mode='nearest', bool? "
     "align_corners=None, bool? recompute_scale_factor=None, bool antialias=False)",
     upsample_by_mode, kInFloat32},
    {"grid_sampler|grid_sampler_2d|grid_sampler_3d(Tensor input, Tensor grid, int interpolation_mode, int "
     "padding_mode, bool align_corners)",
     sample_grid, kInFloat32},
    {"affine_grid_generator(Tensor theta, int[] size, bool align_corners)", make_grid, kInFloat32},
    {"torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, int pooled_width, int "
     "sampling_ratio, bool aligned)",
     align_regions, kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::resampling_family
