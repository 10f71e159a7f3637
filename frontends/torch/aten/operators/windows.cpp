// Convolution and pooling. Their input may lack the batch axis.
#include <algorithm>

#include "compiler/operators/convolution.h"
#include "compiler/operators/normalization.h"
#include "compiler/operators/operands.h"
#include "compiler/operators/pooling.h"
#include "compiler/operators/reduce.h"
#include "frontends/torch/aten/call.h"

namespace pliant::torch_import::windows_family {
namespace {

constexpr int64_t kLargestStep = int64_t{1} << 31;

Values with_batch_axis(Builder& b, Value x, int64_t rank_with_it, const std::function<Values(Value)>& compute) {
  if (x.rank() != rank_with_it - 1) expect_rank(x, rank_with_it, "the input");
  if (x.rank() == rank_with_it) return compute(x);
  Values results = compute(unsqueeze(b, x, 0));
  for (Value& result : results) result = pick(b, result, 0, 0);
  return results;
}

// One for each axis of the kernel.
Dims steps_in(Call& c, std::string_view name, const Dims& otherwise) {
  return c.items(name).empty() ? otherwise : c.integers(name, std::ssize(otherwise));
}

Window window_in(Call& c, const Dims& kernel, const Dims& strides) {
  const int64_t rank = std::ssize(kernel);
  const auto step = [&](const Dim& given, std::string_view name) {
    const int64_t value = Call::known(given, name);
    if (value < 1 || value > kLargestStep)
      throw Error(ErrorCode::model, "expected `{}` to be from 1 to 2^31, found {}", name, value);
    return value;
  };
  const Dims dilations = steps_in(c, "dilation", Dims(rank, 1));
  Window window{.ceil_mode = c.flag("ceil_mode")};
  for (int64_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes.emplace_back(kernel[i], step(strides[i], "stride"), step(dilations[i], "dilation"));
    if (!c["padding"].is<Text>())
      axis.before = axis.after = c.integers("padding", rank)[i];
    else if (c.choice("padding", {"valid", "same"}) == 1)
      axis.split_padding(axis.extent() - 1, SamePadding::extra_after);
    require_sizes(c.b, {axis.before}, "the padding");
  }
  return window;
}

Window window_in(Call& c, const Dims& kernel) { return window_in(c, kernel, steps_in(c, "stride", kernel)); }

// Unlike ONNX, PyTorch refuses an input that is smaller than the window.
Window checked(Builder& b, const Window& window, Value x) {
  for (const Dim& positions : slide(b, window, spatial_shape(x)).each(&WindowAxis::positions))
    b.require(less(0, positions), "expected an input that holds at least one window");
  return window;
}

enum class Direction : uint8_t { forward, transposed };

Result convolve(Call& c, Direction direction) {
  const Value weight = c.tensor("weight"), bias = c.tensor("bias");
  Window window = window_in(c, spatial_shape(weight));
  return with_batch_axis(c.b, c.tensor("input"), weight.rank(), [&](Value x) {
    if (direction == Direction::forward)
      return Values{convolution(c.b, x, weight, bias, checked(c.b, window, x), c.known("groups"))};
    const Dims extra = c.integers("output_padding", window.rank());
    for (int64_t i = 0; i < window.rank(); ++i) {
      WindowAxis& axis = window.axes[i];
      axis.positions = (x.dim(i + 2) - 1) * axis.stride + axis.extent() + extra[i] - 2 * axis.before;
    }
    require_sizes(c.b, window.each(&WindowAxis::positions), "the result");
    return Values{transposed_convolution(c.b, x, weight, bias, window, c.known("groups"))};
  });
}

// How bins lie along one axis. They may overlap, differ in length and pass the ends of the axis.
struct BinAxis {
  Dim count;
  Dim most_taps;
  int64_t dilation = 1;
  std::function<Dim(const Dim& bin)> begin;
  std::function<Dim(const Dim& bin)> end;
};

// The general form of pooling, for what a Window cannot describe.
class Bins {
 public:
  Bins(Builder& builder, Value x, std::vector<BinAxis> axes)
      : b_(builder), x_(x), sizes_(spatial_shape(x)), axes_(std::move(axes)) {}

  // The first `margins` of padding count as elements. A `divisor` replaces the count.
  Value means(const Dims& margins, const std::optional<Dim>& divisor = std::nullopt) const {
    return b_.map(shape(), [&](const Dims& i) {
      Expr count = Dim(1);
      for (size_t n = 0; n < sizes_.size(); ++n)
        count = count *
                (min(axes_[n].end(i[n + 2]), sizes_[n] + margins[n]) - max(axes_[n].begin(i[n + 2]), 0 - margins[n]));
      return over_bin(Operation::reduce_sum, i, [](const Expr& e, const Expr&, const Dim&) { return e; }) /
             cast(divisor ? Expr(*divisor) : count, x_.dtype());
    });
  }

  Values maxima() const {
    const Value best = b_.map(shape(), [&](const Dims& i) {
      return over_bin(Operation::reduce_max, i, [&](const Expr& e, const Expr& inside, const Dim&) {
        return select(inside, e, lowest(e.type()));
      });
    });
    return {best, b_.map(shape(), [&](const Dims& i) {
              return over_bin(Operation::reduce_min, i, [&](const Expr& e, const Expr& inside, const Dim& position) {
                return select(inside & (equal(e, best[i]) | is_nan(e)), position, product(sizes_));
              });
            })};
  }

 private:
  using Term = std::function<Expr(const Expr& element, const Expr& is_inside, const Dim& position)>;

  Dims shape() const {
    Dims all = part_of(x_.shape(), 0, 2);
    for (const BinAxis& axis : axes_) all.push_back(axis.count);
    return all;
  }

  Expr over_bin(Operation operation, const Dims& i, const Term& term) const {
    Dims taps;
    for (const BinAxis& axis : axes_) taps.push_back(axis.most_taps);
    return b_.reduce(operation, taps, [&](Dims place) {
      Expr inside = constant(DType::boolean, 1);
      for (size_t n = 0; n < sizes_.size(); ++n) {
        place[n] = place[n] * axes_[n].dilation + axes_[n].begin(i[n + 2]);
        inside = inside & (Expr(place[n]) >= 0) & (Expr(place[n]) < min(axes_[n].end(i[n + 2]), sizes_[n]));
      }
      return term(load_if(inside, x_, as_exprs(joined({i[0], i[1]}, place))), inside, flat_position(sizes_, place));
    });
  }

  Builder& b_;
  Value x_;
  Dims sizes_;
  std::vector<BinAxis> axes_;
};

// The positions of a `window` whose `strides` are known only at run time.
Bins strided_bins(Builder& b, Value x, const Window& window, const Dims& strides) {
  std::vector<BinAxis> axes;
  for (int64_t n = 0; n < window.rank(); ++n) {
    const WindowAxis& axis = window.axes[n];
    b.require(less(0, axis.kernel), "expected a kernel size of at least 1, found {}", {axis.kernel});
    b.require(less(0, strides[n]), "expected a stride of at least 1, found {}", {strides[n]});
    b.require(less_equal(2 * axis.before, axis.extent()), "expected padding of at most half the window, found {}",
              {axis.before});
    const Dim stride = max(strides[n], 1), reach = axis.before + x.dim(n + 2),
              room = reach + axis.after - axis.extent();
    const Dim count =
        window.ceil_mode ? min(ceil_div(room, stride) + 1, ceil_div(reach, stride)) : floor_div(room, stride) + 1;
    b.require(less(0, count), "expected an input that holds at least one window");
    const auto begin = [stride, before = axis.before](const Dim& bin) { return bin * stride - before; };
    axes.push_back({.count = max(count, 1),
                    .most_taps = max(axis.kernel, 1),
                    .dilation = axis.dilation,
                    .begin = begin,
                    .end = [begin, extent = axis.extent()](const Dim& bin) { return begin(bin) + extent; }});
  }
  return {b, x, std::move(axes)};
}

// Bins that cover each axis evenly.
Bins even_bins(Builder& b, Value x, const Dims& counts) {
  std::vector<BinAxis> axes;
  for (const Dim& count : counts) {
    const Dim size = x.dim(std::ssize(axes) + 2);
    axes.push_back({.count = count,
                    .most_taps = ceil_div(size, count) + not_equal(mod(size, count), 0),
                    .begin = [=](const Dim& bin) { return floor_div(bin * size, count); },
                    .end = [=](const Dim& bin) { return ceil_div((bin + 1) * size, count); }});
  }
  return {b, x, std::move(axes)};
}

enum class Pooled : uint8_t { averages, maxima, maxima_and_indices };

Values pool_windows(Call& c, Value x, const Window& window, Pooled what) {
  if (what == Pooled::averages) return {average_pool(c.b, x, window, c.flag("count_include_pad"))};
  const Value largest = max_pool(c.b, x, window);
  if (what == Pooled::maxima) return {largest};
  const auto within_image = [&](const Exprs& e) { return rem(e[0], product(spatial_shape(x))); };
  return {largest, over_first(c.b, {max_pool_indices(c.b, x, largest, window, false)}, within_image)};
}

Values pool_bins(Call& c, const Bins& bins, const Dims& padding, Pooled what) {
  if (what == Pooled::maxima) return {bins.maxima()[0]};
  if (what == Pooled::maxima_and_indices) return bins.maxima();
  if (!c.has("divisor_override")) return {bins.means(c.flag("count_include_pad") ? padding : Dims(padding.size(), 0))};
  c.b.require(not_equal(c.integer("divisor_override"), 0), "expected a `divisor_override` other than 0");
  return {bins.means(padding, c.integer("divisor_override"))};
}

Result pool(Call& c, int64_t spatial_rank, Pooled what) {
  const Dims kernel = c.integers("kernel_size", spatial_rank), padding = c.integers("padding", spatial_rank);
  return with_batch_axis(c.b, c.tensor(), spatial_rank + 2, [&](Value x) {
    if (what == Pooled::averages) x = in_working_type(c.b, x);
    Dims strides = steps_in(c, "stride", kernel);
    // A window that is the whole axis has one position, whatever its stride.
    for (int64_t n = 0; n < spatial_rank; ++n)
      if (strides[n] == kernel[n] && kernel[n] == x.dim(n + 2) && padding[n] == 0 && !kernel[n].is_constant())
        strides[n] = 1;
    if (std::ranges::all_of(strides, &Dim::is_constant) && !c.has("divisor_override"))
      return pool_windows(c, x, checked(c.b, window_in(c, kernel, strides), x), what);
    return pool_bins(c, strided_bins(c.b, x, window_in(c, kernel, Dims(spatial_rank, 1)), strides), padding, what);
  });
}

Values bin_maxima(Builder& b, Value x, const Dims& counts) { return even_bins(b, x, counts).maxima(); }

Values bin_means(Builder& b, Value x, const Dims& counts) {
  return {product(counts) == 1 ? mean(b, x, axes_from(x.rank(), 2))
                               : even_bins(b, x, counts).means(Dims(counts.size(), 0))};
}

Result adaptive_pool(Call& c, int64_t spatial_rank, Values (*pooled)(Builder&, Value, const Dims& counts)) {
  const Dims counts = c.integers("output_size", spatial_rank);
  for (const Dim& count : counts) c.b.require(less(0, count), "expected an output size above 0, found {}", {count});
  return with_batch_axis(c.b, c.tensor(), spatial_rank + 2, [&](Value x) { return pooled(c.b, x, counts); });
}

Result unpool(Call& c, int64_t spatial_rank) {
  const Value x = c.tensor(), indices = c.tensor("indices");
  const Dims sizes = c.integers("output_size", spatial_rank), planes = part_of(x.shape(), 0, x.rank() - spatial_rank);
  require_sizes(c.b, sizes, "the output size");
  require_between(c.b, indices, 0, product(sizes) - 1, "the indices");
  require_shape(c.b, indices, x.shape(), "the indices");
  const Value positions =
      c.b.map(x.shape(), [&](const Dims& i) { return indices[i] + flat_position(planes, i) * product(sizes); });
  return max_unpool(c.b, x, positions, joined(planes, sizes));
}

Result to_patches(Call& c) {
  const Window given = window_in(c, c.integers("kernel_size", 2));
  return with_batch_axis(c.b, c.tensor(), 4, [&](Value x) {
    const Window window = slide(c.b, checked(c.b, given, x), spatial_shape(x));
    const Dims kernel = window.each(&WindowAxis::kernel), positions = window.each(&WindowAxis::positions);
    const Value padded = pad_for(c.b, channels_last(c.b, x), window, 0);
    const Value patches = c.b.map(joined(joined({x.dim(0), x.dim(1)}, kernel), positions), [&](const Dims& i) {
      return padded[joined(inserted(window.places({i[4], i[5]}, {i[2], i[3]}), 0, i[0]), {i[1]})];
    });
    return Values{c.b.reshape(patches, {x.dim(0), x.dim(1) * product(kernel), product(positions)})};
  });
}

Result from_patches(Call& c) {
  const Window window = window_in(c, c.integers("kernel_size", 2));
  require_sizes(c.b, c.integers("output_size", 2), "the output size");
  return with_batch_axis(c.b, c.tensor(), 3,
                         [&](Value x) { return Values{fold_patches(c.b, x, window, c.integers("output_size", 2))}; });
}

const OperatorFamily kFamily{
    {"conv1d|conv2d|conv3d|_convolution_mode(Tensor input, Tensor weight, Tensor? bias=None, int[] stride=1, Any "
     "padding=0, int[] dilation=1, int groups=1)",
     with<convolve, Direction::forward>, kInFloat32},
    {"conv_transpose1d|conv_transpose2d|conv_transpose3d(Tensor input, Tensor weight, Tensor? bias=None, int[] "
     "stride=1, int[] padding=0, int[] output_padding=0, int groups=1, int[] dilation=1)",
     with<convolve, Direction::transposed>, kInFloat32},
    {"convolution|_convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, "
     "bool transposed, int[] output_padding, int groups, ...)",
     [](Call& c) { return convolve(c, c.flag("transposed") ? Direction::transposed : Direction::forward); },
     kInFloat32},
    {"(Tensor self, int[] kernel_size, int[] stride=[], int[] padding=0, int[] dilation=1, bool ceil_mode=False)",
     {{"max_pool1d", with<pool, 1, Pooled::maxima>},
      {"max_pool2d", with<pool, 2, Pooled::maxima>},
      {"max_pool3d", with<pool, 3, Pooled::maxima>},
      {"max_pool1d_with_indices", with<pool, 1, Pooled::maxima_and_indices>},
      {"max_pool2d_with_indices", with<pool, 2, Pooled::maxima_and_indices>},
      {"max_pool3d_with_indices", with<pool, 3, Pooled::maxima_and_indices>}},
     kInFloat32},
    {"(Tensor self, int[] kernel_size, int[] stride=[], int[] padding=0, bool ceil_mode=False, bool "
     "count_include_pad=True, int? divisor_override=None)",
     {{"avg_pool1d", with<pool, 1, Pooled::averages>},
      {"avg_pool2d", with<pool, 2, Pooled::averages>},
      {"avg_pool3d", with<pool, 3, Pooled::averages>}},
     kInFloat32},
    {"(Tensor self, int[] output_size)",
     {{"adaptive_avg_pool1d", with<adaptive_pool, 1, bin_means>},
      {"adaptive_avg_pool2d|_adaptive_avg_pool2d", with<adaptive_pool, 2, bin_means>},
      {"adaptive_avg_pool3d", with<adaptive_pool, 3, bin_means>}},
     kInFloat32},
    {"(Tensor self, int[] output_size)",
     {{"adaptive_max_pool1d", with<adaptive_pool, 1, bin_maxima>},
      {"adaptive_max_pool2d", with<adaptive_pool, 2, bin_maxima>},
      {"adaptive_max_pool3d", with<adaptive_pool, 3, bin_maxima>}},
     kInFloat32},
    {"(Tensor self, Tensor indices, int[] output_size, ...)",
     {{"max_unpool2d", with<unpool, 2>}, {"max_unpool3d", with<unpool, 3>}}},
    {"im2col(Tensor self, int[] kernel_size, int[] dilation, int[] padding, int[] stride)", to_patches, kInFloat32},
    {"col2im(Tensor self, int[] output_size, int[] kernel_size, int[] dilation, int[] padding, int[] stride)",
     from_patches, kInFloat32},
};

}  // namespace
}  // namespace pliant::torch_import::windows_family
