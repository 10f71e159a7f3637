// Convolution and pooling. Their input may lack the batch axis.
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

Window window_in(Call& c, const Dims& kernel) {
  const int64_t rank = std::ssize(kernel);
  const auto step = [&](std::string_view name, int64_t axis, const Dim& otherwise) {
    const int64_t value = Call::known(c.items(name).empty() ? otherwise : c.integers(name, rank)[axis], name);
    if (value < 1 || value > kLargestStep)
      throw Error(ErrorCode::model, "expected `{}` to be from 1 to 2^31, found {}", name, value);
    return value;
  };
  Window window{.ceil_mode = c.flag("ceil_mode")};
  for (int64_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes.emplace_back(kernel[i], step("stride", i, kernel[i]), step("dilation", i, 1));
    if (!c["padding"].is<Text>())
      axis.before = axis.after = c.integers("padding", rank)[i];
    else if (c.choice("padding", {"valid", "same"}) == 1)
      axis.split_padding(axis.extent() - 1, SamePadding::extra_after);
    require_sizes(c.b, {axis.before}, "the padding");
  }
  return window;
}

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

Values averages(Call& c, Value x, const Window& window) {
  x = in_working_type(c.b, x);
  if (!c.has("divisor_override")) return {average_pool(c.b, x, window, c.flag("count_include_pad"))};
  if (window.ceil_mode) throw Error(ErrorCode::unsupported, "`divisor_override` is not supported with `ceil_mode`");
  const Expr factor =
      cast(product(window.each(&WindowAxis::kernel)), x.dtype()) / c.scalar("divisor_override", x.dtype());
  return {over_first(c.b, {average_pool(c.b, x, window, true)}, [&](const Exprs& e) { return e[0] * factor; })};
}

Values maxima(Call& c, Value x, const Window& window) { return {max_pool(c.b, x, window)}; }

Values maxima_and_indices(Call& c, Value x, const Window& window) {
  const Value largest = max_pool(c.b, x, window);
  const auto within_image = [&](const Exprs& e) { return rem(e[0], product(spatial_shape(x))); };
  return {largest, over_first(c.b, {max_pool_indices(c.b, x, largest, window, false)}, within_image)};
}

Result pool(Call& c, int64_t spatial_rank, Values (*pooled)(Call&, Value, const Window&)) {
  const Window window = window_in(c, c.integers("kernel_size", spatial_rank));
  return with_batch_axis(c.b, c.tensor(), spatial_rank + 2,
                         [&](Value x) { return pooled(c, x, checked(c.b, window, x)); });
}

// Bins that cover each axis evenly, and so may overlap and differ in length.
class Bins {
 public:
  Bins(Builder& builder, Value x, Dims counts)
      : b_(builder), x_(x), sizes_(spatial_shape(x)), counts_(std::move(counts)) {}

  Value means() const {
    return b_.map(shape(), [&](const Dims& i) {
      Dim count = 1;
      for (size_t n = 0; n < sizes_.size(); ++n) count = count * (end(i, n) - begin(i, n));
      return over_bin(Operation::reduce_sum, i, [](const Expr& e, const Expr&, const Dim&) { return e; }) /
             cast(count, x_.dtype());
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

  Dims shape() const { return joined(part_of(x_.shape(), 0, 2), counts_); }
  Dim begin(const Dims& i, size_t n) const { return floor_div(i[n + 2] * sizes_[n], counts_[n]); }
  Dim end(const Dims& i, size_t n) const { return ceil_div((i[n + 2] + 1) * sizes_[n], counts_[n]); }

  Expr over_bin(Operation operation, const Dims& i, const Term& term) const {
    Dims longest;
    for (size_t n = 0; n < sizes_.size(); ++n)
      longest.push_back(ceil_div(sizes_[n], counts_[n]) + not_equal(mod(sizes_[n], counts_[n]), 0));
    return b_.reduce(operation, longest, [&](Dims place) {
      Expr inside = constant(DType::boolean, 1);
      for (size_t n = 0; n < sizes_.size(); ++n) {
        place[n] = place[n] + begin(i, n);
        inside = inside & (Expr(place[n]) < end(i, n));
      }
      return term(load_if(inside, x_, as_exprs(joined({i[0], i[1]}, place))), inside, flat_position(sizes_, place));
    });
  }

  Builder& b_;
  Value x_;
  Dims sizes_;
  Dims counts_;
};

Values bin_maxima(Builder& b, Value x, const Dims& counts) { return Bins(b, x, counts).maxima(); }

Values bin_means(Builder& b, Value x, const Dims& counts) {
  return {product(counts) == 1 ? mean(b, x, axes_from(x.rank(), 2)) : Bins(b, x, counts).means()};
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
     {{"max_pool1d", with<pool, 1, maxima>},
      {"max_pool2d", with<pool, 2, maxima>},
      {"max_pool3d", with<pool, 3, maxima>},
      {"max_pool1d_with_indices", with<pool, 1, maxima_and_indices>},
      {"max_pool2d_with_indices", with<pool, 2, maxima_and_indices>},
      {"max_pool3d_with_indices", with<pool, 3, maxima_and_indices>}},
     kInFloat32},
    {"(Tensor self, int[] kernel_size, int[] stride=[], int[] padding=0, bool ceil_mode=False, bool "
     "count_include_pad=True, int? divisor_override=None)",
     {{"avg_pool1d", with<pool, 1, averages>},
      {"avg_pool2d", with<pool, 2, averages>},
      {"avg_pool3d", with<pool, 3, averages>}},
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
