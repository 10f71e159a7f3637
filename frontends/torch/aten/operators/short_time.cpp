// The short-time Fourier transform, its inverse, and the windows for them.
#include <numbers>

#include "compiler/operators/operands.h"
#include "compiler/operators/spectrum.h"
#include "frontends/torch/aten/complex.h"

namespace pliant::torch_import::short_time_family {
namespace {

TensorRef computed_by(Call& c, std::string_view name, Objects operands) {
  return c.apply(name, std::move(operands)).as<TensorRef>("a tensor");
}

TensorRef padded(Call& c, const TensorRef& x, const Dim& before, const Dim& after, std::string mode = "constant") {
  return computed_by(c, "pad", {x, make_list(c.context, Dims{before, after}), Text{std::move(mode)}});
}

TensorRef each_part(Call& c, const TensorRef& x, const std::function<Value(Value)>& change) {
  return from_planes(c.context, each_plane(read_planes(c.context, x), change));
}

struct Framing {
  explicit Framing(Call& c) {
    const Dim points = c.integer("n_fft");
    const Dim step = c.has("hop_length") ? c.integer("hop_length") : floor_div(points, 4);
    width = c.has("win_length") ? c.integer("win_length") : points;
    c.b.require(less(0, step), "expected a `hop_length` of at least 1, found {}", {step});
    c.b.require(both(less(0, width), less_equal(width, points)), "expected a `win_length` from 1 to {}, found {}",
                {points, width});
    n = clamp(points, 1, kMaxElements), hop = clamp(step, 1, kMaxElements), width = clamp(width, 1, n);
    before = floor_div(n - width, 2), after = n - width - before;
    if (c.has("window")) require_shape(c.b, read_planes(c.context, c.ref("window")).re, {width}, "the window");
    const auto ones = [&] { return c.context.tensor(fill(c.b, {width}, constant(c.ref().dtype, 1))); };
    window = padded(c, c.has("window") ? c.ref("window") : ones(), before, after);
  }

  Dim n, hop;
  Dim width, before, after;  // The window is in the middle of a frame,
  TensorRef window;          // and this has the zeros around it.
};

void expect_signals(Call& c, int64_t rank) {
  const int64_t found = std::ssize(c.shape());
  if ((found != rank && found != rank + 1) || (c.ref().dtype != DType::f32 && c.ref().dtype != DType::f64))
    throw Error(ErrorCode::model, "expected f32 or f64 with rank {} or {}, found {} with rank {}", rank, rank + 1,
                c.ref().dtype, found);
}

Scaling scaling_in(Call& c, Scaling otherwise) { return c.flag("normalized") ? Scaling::by_root : otherwise; }

Result stft(Call& c) {
  expect_signals(c, 1);
  const Framing framing(c);
  const bool takes_complex = c.ref().is_complex || framing.window.is_complex;
  const bool is_one_sided = c.has("onesided") ? c.flag("onesided") : !takes_complex;
  if (is_one_sided && takes_complex) throw Error(ErrorCode::model, "`onesided` needs a real signal and a real window");
  if (!c.has("return_complex") && !takes_complex)
    throw Error(ErrorCode::model, "a real signal needs the argument `return_complex`");
  TensorRef signal = c.ref();
  const std::string mode = c.has("pad_mode") ? c.text("pad_mode") : "constant";
  if (c.flag("center"))
    signal = padded(c, signal, floor_div(framing.n, 2), floor_div(framing.n, 2), mode);
  else if (c.flag("align_to_window"))
    signal = padded(c, signal, framing.before, framing.after, mode);

  const TensorRef frames = each_part(c, signal, [&](Value x) { return frames_of(c.b, x, framing.hop, framing.n); });
  const Value pairs = transform_last_axis(c.b, read_planes(c.context, computed_by(c, "mul", {frames, framing.window})),
                                          {.is_one_sided = is_one_sided, .scaling = scaling_in(c, Scaling::none)});
  const TensorRef spectra = computed_by(c, "mT", {from_pairs(c.context, pairs)});
  return !c.has("return_complex") || c.flag("return_complex") ? spectra : spectra.as_real();
}

// [..., frames, n], each times the window.
TensorRef restored_frames(Call& c, const Framing& framing) {
  const Dim bins = c.shape().end()[-2];
  const bool gives_complex = c.flag("return_complex");
  const Dim is_one_sided = c.has("onesided") ? c.integer("onesided") : not_equal(bins, framing.n);
  c.b.require_equal(select(is_one_sided, floor_div(framing.n, 2) + 1, framing.n), bins,
                    "expected {} frequencies, found {}");
  if (gives_complex) c.b.require(negate(is_one_sided), "a one-sided spectrum cannot give a complex signal");
  if (!gives_complex && framing.window.is_complex)
    throw Error(ErrorCode::model, "a complex window needs `return_complex`");
  const Value frames = transform_last_axis(c.b, read_planes(c.context, computed_by(c, "mT", {c["self"]})),
                                           {framing.n, true, !gives_complex, scaling_in(c, Scaling::by_length)});
  return computed_by(c, "mul",
                     {gives_complex ? from_pairs(c.context, frames) : c.context.tensor(frames), framing.window});
}

Result istft(Call& c) {
  constexpr double kLeastEnvelope = 1e-11;
  expect_signals(c, 2);
  if (!c.ref().is_complex) throw Error(ErrorCode::model, "expected a complex spectrum, found one of {}", c.ref().dtype);
  const Framing framing(c);
  const Dim count = c.shape().back();
  c.b.require(less(0, count), "expected at least one frame, found none");
  c.b.require(less_equal(framing.hop, framing.width), "expected a `hop_length` of at most {}, found {}",
              {framing.width, framing.hop});
  const Dim start = c.flag("center") ? floor_div(framing.n, 2) : 0;
  const Dim available = max(framing.n + framing.hop * (count - 1) - start, 0);
  const Dim length = c.has("length") ? c.integer("length") : max(available - start, 0),
            kept = clamp(length, 0, available);
  c.b.require(less(0, length), "expected a signal of at least 1 sample, found {}", {length});

  const auto added_up = [&](Value frames) {
    return narrow_axis(c.b, overlap_add(c.b, frames, framing.hop), frames.rank() - 2, start, kept);
  };
  const TensorRef envelope = each_part(c, computed_by(c, "square", {framing.window}), [&](Value squares) {
    return added_up(broadcast_to(c.b, squares, {count, framing.n}));
  });
  const TensorRef least = computed_by(c, "min", {computed_by(c, "abs", {envelope})});
  c.b.require(negate(c.context.truth(computed_by(c, "lt", {least, Real::of(kLeastEnvelope)}))),
              "the overlapping windows add up to zero at some sample, so the signal cannot be restored");
  const TensorRef signal = computed_by(c, "div", {each_part(c, restored_frames(c, framing), added_up), envelope});
  return c.has("length") ? padded(c, signal, 0, length - kept) : signal;
}

// `shape` is given the place in the window, from 0 to 1.
Value window_of(Call& c, const std::function<Expr(const Expr&)>& shape) {
  const Dim length = c.integer("window_length");
  require_sizes(c.b, {length}, "the window's length");
  const DType dtype = c.dtype(DType::f32);
  if (!is_float(dtype)) throw Error(ErrorCode::model, "expected a float type for the window, found {}", dtype);
  const Expr span = cast(max(length - 1 + c.integer("periodic"), 1), DType::f64);
  return c.b.map({length}, [&](const Dims& i) {
    return cast(select(equal(Expr(length), 1), 1, shape(cast(i[0], DType::f64) / span)), dtype);
  });
}

Expr wave(const Expr& place, int cycles) { return cos(2 * std::numbers::pi * cycles * place); }
Expr hann(const Expr& place) { return 0.5 - 0.5 * wave(place, 1); }
Expr blackman(const Expr& place) { return 0.42 - 0.5 * wave(place, 1) + 0.08 * wave(place, 2); }
Expr bartlett(const Expr& place) { return 1 - abs(2 * place - 1); }

Result hamming(Call& c) {
  const Expr alpha = c.scalar("alpha", DType::f64), beta = c.scalar("beta", DType::f64);
  return window_of(c, [&](const Expr& place) { return alpha - beta * wave(place, 1); });
}

// Bessel's I0(x) is the mean of exp(x cos t). So many points give it exactly for every x at which it is finite.
Result kaiser(Call& c) {
  constexpr int64_t kPoints = 128;
  const Expr beta = abs(c.scalar("beta", DType::f64));
  const Value cosines = c.b.map(
      {kPoints}, [](const Dims& i) { return cos((cast(i[0], DType::f64) + 0.5) * (std::numbers::pi / kPoints)); });
  const auto scaled_bessel = [&](const Expr& x) {
    return c.b.sum({kPoints}, [&](const Dims& i) { return exp(x * cosines[i] - beta); });
  };
  const Value peak = c.b.map({}, [&](const Dims&) { return scaled_bessel(beta); });
  return window_of(c,
                   [&](const Expr& place) { return scaled_bessel(2 * beta * sqrt(place * (1 - place))) / peak[{}]; });
}

const OperatorFamily kFamily{
    {"stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool "
     "normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None)",
     stft},
    {"stft|stft.center(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool "
     "center=True, str pad_mode='reflect', bool normalized=False, bool? onesided=None, bool? return_complex=None, "
     "bool? align_to_window=None)",
     stft},
    {"istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, "
     "bool normalized=False, bool? onesided=None, int? length=None, bool return_complex=False)",
     istft},
    {"(int window_length, bool periodic=True, *, int? dtype=None)",
     {{"hann_window", with<window_of, hann>},
      {"blackman_window", with<window_of, blackman>},
      {"bartlett_window", with<window_of, bartlett>}}},
    {"hamming_window(int window_length, bool periodic=True, float alpha=0.54, float beta=0.46, *, int? dtype=None)",
     hamming},
    {"kaiser_window(int window_length, bool periodic=True, float beta=12, *, int? dtype=None)", kaiser},
};

const ComplexRules kRules{{"stft|stft.center|istft", unchanged}};

}  // namespace
}  // namespace pliant::torch_import::short_time_family
