// torch.fft.
#include "compiler/operators/operands.h"
#include "compiler/operators/spectrum.h"
#include "frontends/torch/aten/complex.h"
#include "frontends/torch/aten/table.h"

namespace pliant::torch_import::fourier_family {
namespace {

struct Kind {
  bool is_inverse = false;
  bool is_one_sided = false;
  // hfft is irfft, and ihfft is rfft, with the spectrum conjugated and the scales of the two directions exchanged.
  bool is_hermitian = false;
};
constexpr Kind kFft, kIfft{true}, kRfft{false, true}, kIrfft{true, true}, kHfft{true, true, true},
    kIhfft{false, true, true};

struct Axes {
  std::vector<int64_t> numbers;
  std::vector<std::optional<Dim>> lengths;
};

Planes conjugated(Builder& b, const Planes& x) {
  return {x.re, x.im ? elementwise(b, {x.im}, [](const Exprs& e) { return -e[0]; }) : Value()};
}

// The last of the axes is the one-sided one, so it comes first from a real signal, and last on the way to one.
TensorRef transformed(Call& c, Kind kind, const Axes& axes, Scaling scaling) {
  const bool takes_real = kind.is_one_sided && !kind.is_inverse, gives_real = kind.is_one_sided && kind.is_inverse;
  if (takes_real && c.ref().is_complex) throw Error(ErrorCode::model, "expected a real tensor, found a complex one");
  if (kind.is_one_sided && axes.numbers.empty()) throw Error(ErrorCode::model, "expected at least one axis");
  const DType dtype = c.ref().dtype == DType::f64 ? DType::f64 : DType::f32;
  Planes x = each_plane(read_planes(c.context, c.ref()), [&](Value plane) { return cast(c.b, plane, dtype); });
  if (kind.is_hermitian && gives_real) x = conjugated(c.b, x);
  Value result = pairs_of(c.b, x);
  const size_t count = axes.numbers.size();
  for (size_t step = 0; step < count; ++step) {
    const size_t i = gives_real ? step : count - 1 - step;
    const int64_t axis = axes.numbers[i], last = x.re.rank() - 1;
    const Fourier how{axes.lengths[i], kind.is_inverse, kind.is_one_sided && i == count - 1, scaling};
    x = each_plane(x, [&](Value plane) { return move_axis(c.b, plane, axis, last); });
    result = move_axis(c.b, transform_last_axis(c.b, x, how), last, axis);
    if (!how.is_one_sided || !gives_real) x = planes_of(c.b, result);
  }
  if (kind.is_hermitian && takes_real) result = pairs_of(c.b, conjugated(c.b, x));
  const bool is_dense = c.context.layout(c.ref()) == Layout::dense() && axes.numbers == std::vector{x.re.rank() - 1};
  const Layout layout = is_dense ? Layout::dense() : Layout();
  return gives_real ? c.context.tensor(result, layout) : from_pairs(c.context, result, layout);
}

Scaling scaling_in(Call& c, Kind kind) {
  const size_t norm = c.has("norm") ? c.choice("norm", {"backward", "forward", "ortho"}) : 0;
  if (norm == 2) return Scaling::by_root;
  return (norm == 0) == (kind.is_inverse != kind.is_hermitian) ? Scaling::by_length : Scaling::none;
}

Result along_one(Call& c, Kind kind) {
  const Axes axes{{normalize_axis(c.known("dim"), std::ssize(c.shape()))},
                  {c.has("n") ? std::optional(c.integer("n")) : std::nullopt}};
  return transformed(c, kind, axes, scaling_in(c, kind));
}

// Those in `dim`, or else the last `count`.
Axes axes_in(Call& c, int64_t count) {
  const int64_t rank = std::ssize(c.shape());
  Axes axes{c.axes(rank)};
  for (int64_t axis = -count; axis < 0 && !c.has("dim"); ++axis) axes.numbers.push_back(axis);
  for (int64_t& axis : axes.numbers) axis = normalize_axis(axis, rank);
  axes.lengths.resize(axes.numbers.size());
  return axes;
}

Result along_several(Call& c, Kind kind, int64_t usual_count) {
  Axes axes = axes_in(c, usual_count);
  const Dims lengths = c.integers("s");
  if (c.has("s")) expect_count(lengths, std::ssize(axes.numbers), "`s`");
  for (size_t i = 0; i < lengths.size(); ++i) {
    const Dim size = c.shape()[axes.numbers[i]];
    const bool is_half = kind.is_one_sided && kind.is_inverse && i + 1 == lengths.size();
    axes.lengths[i] = select(c.b.decide(equal(lengths[i], -1)), is_half ? 2 * (size - 1) : size, lengths[i]);
  }
  return transformed(c, kind, axes, scaling_in(c, kind));
}

Result along_two(Call& c, Kind kind) { return along_several(c, kind, 2); }
Result along_all(Call& c, Kind kind) {
  return along_several(c, kind, std::ssize(c.has("s") ? c.integers("s") : c.shape()));
}

// The three operators that PyTorch decomposes the others into.
Result decomposed(Call& c, Kind kind) {
  constexpr Scaling kScalings[] = {Scaling::none, Scaling::by_root, Scaling::by_length};
  const int64_t normalization = c.known("normalization");
  if (normalization < 0 || normalization >= std::ssize(kScalings))
    throw Error(ErrorCode::model, "expected a normalization from 0 to 2, found {}", normalization);
  Axes axes = axes_in(c, 0);
  if (c.has("forward")) kind.is_inverse = !c.flag("forward");
  if (c.has("onesided")) kind.is_one_sided = c.flag("onesided");
  if (c.has("last_dim_size") && !axes.lengths.empty()) axes.lengths.back() = c.integer("last_dim_size");
  return transformed(c, kind, axes, kScalings[normalization]);
}

Result shift(Call& c, int64_t sign) {
  const Dims shape = c.shape();
  Dims axes, shifts;
  for (const int64_t axis : axes_in(c, std::ssize(shape)).numbers) {
    axes.emplace_back(axis);
    shifts.push_back(sign * floor_div(shape[axis], 2));
  }
  if (axes.empty()) return call_operator(c.context, "clone", {{c["self"]}});
  return call_operator(c.context, "roll", {{c["self"], make_list(c.context, shifts), make_list(c.context, axes)}});
}

Result frequencies(Call& c, Kind kind) {
  const Dim n = c.integer("n");
  require_sizes(c.b, {n}, "`n`");
  const Expr period = cast(n, DType::f64) * c.scalar("d", DType::f64);
  return c.b.map({kind.is_one_sided ? floor_div(n, 2) + 1 : n}, [&](const Dims& i) {
    const Expr bin = kind.is_one_sided ? Expr(i[0]) : select(Expr(2 * i[0]) < n, i[0], i[0] - n);
    return cast(cast(bin, DType::f64) / period, c.dtype(DType::f32));
  });
}

const OperatorFamily kFamily{
    {"(Tensor self, int? n=None, int dim=-1, str? norm=None)",
     {{"fft_fft", with<along_one, kFft>},
      {"fft_ifft", with<along_one, kIfft>},
      {"fft_rfft", with<along_one, kRfft>},
      {"fft_irfft", with<along_one, kIrfft>},
      {"fft_hfft", with<along_one, kHfft>},
      {"fft_ihfft", with<along_one, kIhfft>}}},
    {"(Tensor self, int[]? s=None, int[]? dim=None, str? norm=None)",
     {{"fft_fft2", with<along_two, kFft>},
      {"fft_ifft2", with<along_two, kIfft>},
      {"fft_rfft2", with<along_two, kRfft>},
      {"fft_irfft2", with<along_two, kIrfft>},
      {"fft_hfft2", with<along_two, kHfft>},
      {"fft_ihfft2", with<along_two, kIhfft>},
      {"fft_fftn", with<along_all, kFft>},
      {"fft_ifftn", with<along_all, kIfft>},
      {"fft_rfftn", with<along_all, kRfft>},
      {"fft_irfftn", with<along_all, kIrfft>},
      {"fft_hfftn", with<along_all, kHfft>},
      {"fft_ihfftn", with<along_all, kIhfft>}}},
    {"_fft_c2c(Tensor self, int[] dim, int normalization, bool forward)", with<decomposed, kFft>},
    {"_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided)", with<decomposed, kRfft>},
    {"_fft_c2r(Tensor self, int[] dim, int normalization, int last_dim_size)", with<decomposed, kIrfft>},
    {"(Tensor self, int[]? dim=None)", {{"fft_fftshift", with<shift, 1>}, {"fft_ifftshift", with<shift, -1>}}},
    {"(int n, float d=1, *, int? dtype=None)",
     {{"fft_fftfreq", with<frequencies, kFft>}, {"fft_rfftfreq", with<frequencies, kRfft>}}},
};

const ComplexRules kRules{
    {"fft_fft|fft_ifft|fft_rfft|fft_irfft|fft_hfft|fft_ihfft|fft_fft2|fft_ifft2|fft_rfft2|fft_irfft2|fft_hfft2|"
     "fft_ihfft2|fft_fftn|fft_ifftn|fft_rfftn|fft_irfftn|fft_hfftn|fft_ihfftn|_fft_c2c|_fft_c2r|fft_fftshift|"
     "fft_ifftshift",
     unchanged},
};

}  // namespace
}  // namespace pliant::torch_import::fourier_family
