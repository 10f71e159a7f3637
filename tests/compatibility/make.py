"""Saves the executables that every later build must run, with results from numpy.

    ./dev exec python tests/compatibility/make.py

A file that is already there is left as it is: its worth is that an earlier build wrote it.
"""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from saved_calls import Call, write_calls

import pliant

FOLDER = Path(__file__).with_name("format-1")


@dataclass
class Case:
    model: onnx.ModelProto | str  # A string is text IR.
    calls: list[Call]  # If the model has state, they are the steps of one stream.
    options: dict[str, Any] = field(default_factory=dict)
    library: str | None = None
    keeps_source: bool = False  # For later builds to compile again.


CASES: list[Callable[[], Case]] = []


def case(make: Callable[[], Case]) -> Callable[[], Case]:
    CASES.append(make)
    return make


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def graph(text: str, **weights: np.ndarray) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3]> graph {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


@case
def control_flow() -> Case:
    """A loop that ends when the data says so, around a branch."""
    model = """func @main(%start: i64[], %x: f32[n]) -> ("path", "y") {
      %last: i64[], %y: f32[n], %path: i64[trips], trips = loop 1000, %start, %x do(t, %k: i64[], %v: f32[n]) {
        k = read %k
        %next: i64[], %w: f32[n] = if eq(k // 2 * 2, k) {
          %half: i64[] = scalars k // 2
          %turned: f32[n] = map %v[n - 1 - i0]
          yield %half, %turned
        } else {
          %more: i64[] = scalars 3 * k + 1
          %raised: f32[n] = map %v[i0] + cast<f32>(i0 * t)
          yield %more, %raised
        }
        left = read %next
        yield %next, %w, %next while le(2, left)
      }
      return %path, %y
    }"""

    def call(start: int, x: np.ndarray) -> Call:
        k, y, path = start, x, []
        while k > 1:
            k, y = (k // 2, y[::-1]) if k % 2 == 0 else (3 * k + 1, y + np.arange(len(x), dtype="f") * len(path))
            path.append(k)
        return Call({"start": np.array(start), "x": x}, {"path": np.array(path), "y": y})

    return Case(model, [call(27, normal(19)), call(2, normal(0))])


@case
def containers() -> Case:
    """Sequences, an optional, a default, and a tensor of any rank."""
    model = """func @main(%items: sequence<f32[?]>, %maybe: optional<f32[2]>, %any: f32[...],
                          %usual: f32[2] = f32[2] [5, 6]) -> ("edited", "pair", "shape", "sizes") {
      count = list_size %items
      has = present %maybe
      axes = rank %any
      %shape: i64[axes] = shape %any
      %last: f32[n] = list_get %items, count - 1
      %twice: f32[n] = map 2 * %last[i0]
      %longer: sequence<f32[?]> = list_insert %items, %twice, 1
      %edited: sequence<f32[?]> = list_erase %longer, 0
      %chosen: f32[2] = if has {
        %given: f32[2] = convert %maybe
        yield %given
      } else {
        yield %usual
      }
      %pair: sequence<f32[?]> = list %chosen, %last
      %sizes: i64[5] = scalars min(n, count), max(n, count), pick(has, n, count), n - count, count - n
      return %edited, %pair, %shape, %sizes
    }"""

    def call(items: list[np.ndarray], shape: tuple[int, ...], **maybe: np.ndarray) -> Call:
        n, count = len(items[-1]), len(items)
        outputs = {
            "edited": [2 * items[-1], *items[1:]],
            "pair": [maybe.get("maybe", np.array([5, 6], "f")), items[-1]],
            "shape": np.array(shape),
            "sizes": np.array([min(n, count), max(n, count), n if maybe else count, n - count, count - n]),
        }
        return Call({"items": items, "any": normal(*shape), **maybe}, outputs)

    return Case(model, [call([normal(3), normal(0), normal(5)], (2, 1, 3), maybe=normal(2)), call([normal(4)], (7,))])


@case
def strings() -> Case:
    """String constants, and the library's kernels for text."""
    model = graph("""(string[n] words, string[n] digits, int64[n] k) =>
            (string[n] joined, bool[n] is_cat, bool[n] matches, string[n] upper, int64[n] parsed, string[n] printed,
             string[n, ?] parts, int64[n] counts) <string cat = {"cat"}, string tail = {"-s"}> {
        joined = StringConcat(words, tail)
        is_cat = Equal(words, cat)
        matches = RegexFullMatch<pattern = "c.*">(words)
        upper = StringNormalizer<case_change_action = "UPPER">(words)
        parsed = Cast<to = 7>(digits)
        printed = Cast<to = 8>(k)
        parts, counts = StringSplit<delimiter = "a">(words)
    }""")
    words, digits, k = np.array(["cat", "café", "dog"]), np.array(["12", "-7", "0"]), np.array([5, -40, 2**40])
    outputs = {
        "joined": np.strings.add(words, "-s"),
        "is_cat": words == "cat",
        "matches": np.strings.startswith(words, "c"),
        "upper": np.strings.upper(words),
        "parsed": digits.astype(np.int64),
        "printed": k.astype(str),
        "parts": np.stack(np.strings.partition(words, "a")[::2], 1),
        "counts": np.strings.count(words, "a") + 1,
    }
    return Case(model, [Call({"words": words, "digits": digits, "k": k}, outputs)])


@case
def conversions() -> Case:
    """Numbers to and from text, a table of labels, and the order of strings."""
    model = graph("""(string[n] text, uint64[n] k) => (float[n] x, double[n] wide, string[n] short, string[n] long,
                                                    string[n] printed, int64[n] labels, uint64[n] back,
                                                    string[?] distinct) {
        x = Cast<to = 1>(text)
        wide = Cast<to = 11>(text)
        short = Cast<to = 8>(x)
        long = Cast<to = 8>(wide)
        printed = Cast<to = 8>(k)
        labels = ai.onnx.ml.LabelEncoder<keys_strings = ["1.5", "x"], values_int64s = [4, 5], default_int64 = -1>(text)
        back = Cast<to = 13>(printed)
        distinct = Unique(text)
    }""")
    text, k = np.array(["1.5", "-0.125"]), np.array([3, 2**64 - 1], np.uint64)
    x, wide = text.astype("f"), text.astype("d")
    outputs = {"x": x, "wide": wide, "short": x.astype(str), "long": wide.astype(str), "printed": k.astype(str)}
    outputs |= {"labels": np.where(text == "1.5", 4, -1), "back": k, "distinct": np.unique(text)}
    return Case(model, [Call({"text": text, "k": k}, outputs)])


@case
def detection() -> Case:
    """Of each pair of boxes that nearly coincide, the one with the higher score stays."""
    model = graph("""(float[1, n, 4] boxes, float[1, 1, n] scores) => (int64[?, 3] kept)
            <int64[1] most = {9}, float[1] overlap = {0.5}> {
        kept = NonMaxSuppression(boxes, scores, most, overlap)
    }""")
    corners = np.array([0, 0.1, 5, 5.1, 10, 10.1], "f")
    boxes, scores = corners[:, None] + np.array([0, 0, 1, 1], "f"), normal(6)
    kept = sorted(scores.reshape(3, 2).argmax(1) + np.arange(0, 6, 2), key=lambda box: -scores[box])
    inputs = {"boxes": boxes[None], "scores": scores[None, None]}
    return Case(model, [Call(inputs, {"kept": np.array([[0, 0, box] for box in kept])})])


@case
def products() -> Case:
    """Weights that are stored packed, and matrices that are packed at run time."""
    w, bias, filters = normal(7, 37), normal(37), normal(5, 3, 3)
    model = graph(
        """(float[m, 7] x, float[7, n] late, float[b, 2, k] p, float[b, k, 3] q, float[1, 3, t] signal) =>
                (float[m, 37] dense, float[m, n] plain, float[b, 2, 3] batched, float[1, 5, t] filtered) {
            dense = Gemm(x, w, bias)
            plain = MatMul(x, late)
            batched = MatMul(p, q)
            filtered = Conv<pads = [1, 1]>(signal, filters)
        }""",
        w=w,
        bias=bias,
        filters=filters,
    )

    def call(size: int) -> Call:
        x, late, signal = normal(size, 7), normal(7, size + 1), normal(1, 3, size)
        p, q = normal(3, 2, size), normal(3, size, 3)
        patches = np.lib.stride_tricks.sliding_window_view(np.pad(signal, [(0, 0), (0, 0), (1, 1)]), 3, 2)
        filtered = np.einsum("nctk,fck->nft", patches, filters)
        return Call(
            {"x": x, "late": late, "p": p, "q": q, "signal": signal},
            {"dense": x @ w + bias, "plain": x @ late, "batched": p @ q, "filtered": filtered},
        )

    return Case(model, [call(1), call(18)])


@case
def arithmetic() -> Case:
    """The operations of kernel descriptions, whose numbers a file holds."""
    same = ["floor", "ceil", "round", "sqrt", "exp", "expm1", "log", "log1p", "abs"]
    same += [f"{arc}{name}{h}" for arc in ("", "a") for name in ("sin", "cos", "tan") for h in ("", "h")]
    same.remove("acosh")
    formulas: dict[str, Callable[..., np.ndarray]] = {f"{f}(x)": lambda x, k, f=f: getattr(np, f)(x) for f in same}
    formulas |= {
        "acosh(x + 1)": lambda x, k: np.acosh(x + 1),
        "sigmoid(-x) / erf(x)": lambda x, k: sigmoid(-x) / np.vectorize(math.erf, "f")(x),
        "pow(x, 1 - x) * min(x, 0.5) + max(x, 0.5)": lambda x, k: x ** (1 - x) * x.clip(max=0.5) + x.clip(0.5),
        "select((x < 0.3) | (k != 2) & (k <= 5), x, -x)": lambda x, k: np.where((x < 0.3) | (k != 2) & (k <= 5), x, -x),
        "cast<f32>(bit_xor(shift_left(k, 3), bit_not(shift_right(k, 1))))": lambda x, k: (k << 3) ^ ~(k >> 1),
        "cast<f32>(-k // 3 + k / 2 * rem(k, 4))": lambda x, k: -k // 3 + k // 2 * (k % 4),
        "cast<f32>(bitcast<u32>(x) & 255) + cast<f32>(k == 3)": lambda x, k: (x.view("u4") & 255) + (k == 3),
        "%x[check_index(-k - 1, n)] + load_if(%x[i0 - 1], 1 <= i0)": lambda x, k: x[-k - 1] + np.append(0, x[:-1]),
        "reduce_sum(i1 < n, %x[i1] * x) + reduce_product(i2 < 2, %x[i2])": lambda x, k: x.sum() * x + x[:2].prod(),
        "reduce_max(i1 < n, %x[i1] * x) - reduce_min(i2 < n, %x[i2])": lambda x, k: x.max() * x - x.min(),
    }
    nodes = [f"%y{i}: f32[n] = map let x = %x[i0], k = %k[i0] in {text}" for i, text in enumerate(formulas)]
    results = ", ".join(f"%y{i}" for i in range(len(formulas)))
    model = "\n".join(["func @main(%x: f32[n], %k: i64[n]) {", *nodes, f"return {results}", "}"])
    x, k = np.linspace(0.05, 0.95, 20, dtype="f"), np.arange(20)[::-1] // 2
    outputs = {f"output{i}": formula(x, k).astype("f") for i, formula in enumerate(formulas.values())}
    return Case(model, [Call({"x": x, "k": k}, outputs)])


@case
def library() -> Case:
    """Kernels that a file names and the runtime provides, and sizes that depend on the data."""
    model = graph("""(float[n] x, int64[n] k, float[3, 3] square, float[1, t, 1] wave) =>
            (float[3] best, int64[3] places, int64[1, ?] found, int64[?] distinct, float determinant,
             float[1, t, 2] spectrum, double[5] uniform, double[5] gauss, float16[n] half) <int64[1] three = {3}> {
        best, places = TopK(x, three)
        found = NonZero(k)
        distinct = Unique(k)
        determinant = Det(square)
        spectrum = DFT(wave)
        uniform = RandomUniform<shape = [5], dtype = 11, seed = 7.0>()
        gauss = RandomNormal<shape = [5], dtype = 11, seed = 7.0>()
        half = Cast<to = 10>(x)
    }""")
    x, k, square, wave = normal(6), np.array([4, 0, -1, 4, 0, 2]), normal(3, 3), normal(1, 6, 1)
    spectrum = np.fft.fft(wave, axis=1)
    outputs = {
        "best": -np.sort(-x)[:3],
        "places": np.argsort(-x)[:3],
        "found": np.array(np.nonzero(k)),
        "distinct": np.unique(k),
        "determinant": np.array(np.linalg.det(square)),
        "spectrum": np.concatenate([spectrum.real, spectrum.imag], 2),
        "uniform": np.random.RandomState(7).random_sample(5),
        "gauss": np.random.RandomState(7).standard_normal(5),
        "half": x.astype(np.float16),
    }
    return Case(model, [Call({"x": x, "k": k, "square": square, "wave": wave}, outputs)])


@case
def spectra() -> Case:
    """The Fourier kernels of both types, with each of their arguments."""
    model = """export func @main(%x: f32[5, 6], %z: f64[5, 4, 2]) -> ("spectrum", "signal") {
      %spectrum: f32[5, 4, 2] = library "fourier_f32"(%x, 5, 6, 1, 0, 1)
      %signal: f64[5, 4, 2] = library "fourier_f64"(%z, 5, 4, 0, 1, 2)
      return %spectrum, %signal
    }"""
    x, z = normal(5, 6), normal(5, 4, 2).astype("d")
    outputs = {
        "spectrum": np.fft.rfft(x, norm="ortho").astype("F")[..., None].view("f"),
        "signal": np.fft.ifft(z.view("D")[..., 0])[..., None].view("d"),
    }
    return Case(model, [Call({"x": x, "z": z}, outputs)])


@case
def searches() -> Case:
    """The kernels that search elements in their own type."""
    model = graph("""(float[n, 2] x) => (float[3, 2] best, int64[3, 2] places, int64[2, ?] found) <int64[1] k = {3}> {
        best, places = TopK<axis = 0>(x, k)
        found = NonZero(x)
    }""")
    x = np.array([[0, 2], [5, 0], [-1, 7], [3, 4]], "f")
    outputs = {"best": -np.sort(-x, 0)[:3], "places": np.argsort(-x, 0)[:3], "found": np.array(np.nonzero(x))}
    return Case(model, [Call({"x": x}, outputs)])


def codes(dtype: type, *shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


@case
def integer_matrices() -> Case:
    """The kernels for exact sums of bytes."""
    w, filters = codes(np.int8, 10, 20), codes(np.int8, 5, 3, 2)
    model = graph(
        """(uint8[2, 3, 10] x, int8[2, 10, 4] v) => (int32[2, 3, 20] y, int32[2, 3, 4] z, int32[2, 5, 9] c) {
        y = MatMulInteger(x, w)
        z = MatMulInteger(x, v)
        c = ConvInteger(x, filters)
    }""",
        w=w,
        filters=filters,
    )
    x, v = codes(np.uint8, 2, 3, 10), codes(np.int8, 2, 10, 4)
    wide = x.astype(np.int32)
    convolved = filters[..., 0] @ wide[..., :-1] + filters[..., 1] @ wide[..., 1:]
    return Case(model, [Call({"x": x, "v": v}, {"y": wide @ w, "z": wide @ v, "c": convolved})])


@case
def row_blocks() -> Case:
    """The kernel that chooses blocks, on rows that need several of them."""
    model = graph("""(float[m, 1] q, float[1, n] k, float[n, 1] v) => (float[m, 1] y) {
        scores = MatMul(q, k)
        weights = Softmax(scores)
        y = MatMul(weights, v)
    }""")
    q, k, v = normal(801, 1), normal(1, 800), normal(800, 1, seed=1)
    powers = np.exp(q @ k)
    return Case(model, [Call({"q": q, "k": k, "v": v}, {"y": powers / powers.sum(1, keepdims=True) @ v})])


@case
def narrow_weights() -> Case:
    """Each format of narrow weights, by rows that stay floats and by rows that become bytes."""
    half, brain = normal(40, 110).astype(np.float16), normal(40, 110).astype(ml_dtypes.bfloat16)
    eight, four, zeros = codes(np.int8, 40, 110), codes(np.uint8, 40, 110) % 16, codes(np.uint8, 3, 110) % 16
    scales, filters = normal(3, 110) / 64, normal(55, 40, 2).astype(np.float16)
    blocks, block_scales = codes(np.uint8, 110, 2, 16), normal(110, 2) / 64
    model = graph(
        """(float[n, 40] x, float[1, 40, 3] wave, float[n, 64] whole) =>
            (float[n, 110] a, float[n, 110] b, float[n, 110] c, float[n, 110] d, float[1, 55, 2] e, float[n, 110] f)
            <float step = {0.015625}> {
        wa = Cast<to = 1>(half)
        wb = Cast<to = 1>(brain)
        wc = DequantizeLinear(eight, step)
        wd = DequantizeLinear<axis = 0, block_size = 16>(four, scales, zeros)
        we = Cast<to = 1>(filters)
        a = MatMul(x, wa)
        b = MatMul(x, wb)
        c = MatMul(x, wc)
        d = MatMul(x, wd)
        e = Conv(wave, we)
        f = com.microsoft.MatMulNBits<K = 64, N = 110, bits = 4, block_size = 32, accuracy_level = 4>(
            whole, blocks, block_scales)
    }""",
        **{"half": half, "brain": brain, "eight": eight, "scales": scales, "filters": filters, "blocks": blocks},
        four=four.astype(ml_dtypes.uint4),
        zeros=zeros.astype(ml_dtypes.uint4),
        block_scales=block_scales,
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    x, wave = normal(3, 40), normal(1, 40, 3)
    whole = np.maximum(codes(np.int8, 3, 64), -127).astype("f")
    whole[:, ::32] = 127  # So rounding these rows to bytes changes nothing.
    centred = four - np.repeat(zeros, 16, 0)[:40].astype("f")
    unpacked = (np.stack([blocks % 16, blocks // 16], -1).reshape(110, 2, 32) - 8.0) * block_scales[..., None]
    outputs = {
        "a": x @ half.astype("f"),
        "b": x @ brain.astype("f"),
        "c": x @ eight.astype("f") / 64,
        "d": x @ (centred * np.repeat(scales, 16, 0)[:40]),
        "e": filters[..., 0] @ wave[..., :-1] + filters[..., 1] @ wave[..., 1:],
        "f": (whole @ unpacked.reshape(110, 64).T).astype("f"),
    }
    return Case(model, [Call({"x": x, "wave": wave, "whole": whole}, outputs)])


@case
def calls() -> Case:
    """Recursion, and an import that is linked into the file."""
    library = """func @squash(%x: f32[n]) {
      %y: f32[n] = map tanh(%x[i0])
      return %y
    }"""
    model = """import @squash(%x: f32[n]) -> (%y: f32[n])

    func @tree(%depth: i64[], %x: f32[n]) -> ("y") {
      depth = read %depth
      %y: f32[n] = if le(depth, 0) {
        %leaf: f32[n] = call @squash(%x)
        yield %leaf
      } else {
        %less: i64[] = scalars depth - 1
        %left: f32[n] = call @tree(%less, %x)
        %right: f32[n] = call @tree(%less, %left)
        %sum: f32[n] = map %left[i0] + 0.5 * %right[i0]
        yield %sum
      }
      return %y
    }"""

    def tree(depth: int, x: np.ndarray) -> np.ndarray:
        if depth == 0:
            return np.tanh(x)
        left = tree(depth - 1, x)
        return left + 0.5 * tree(depth - 1, left)

    x = normal(21)
    return Case(model, [Call({"depth": np.array(d), "x": x}, {"y": tree(d, x)}) for d in (0, 3)], library=library)


@case
def recurrent_state() -> Case:
    """A GRU whose hidden state goes from call to call."""
    w, r = normal(1, 18, 4), normal(1, 18, 6)
    model = graph(
        "(float[seq, batch, 4] x) => (float[seq, 1, batch, 6] y) { y = GRU<hidden_size = 6>(x, w, r) }", w=w, r=r
    )
    (wz, wr, wh), (rz, rr, rh) = np.split(w[0].T, 3, 1), np.split(r[0].T, 3, 1)
    h, steps = np.zeros((2, 6), "f"), []
    for chunk in normal(3, 2, 4), normal(1, 2, 4), normal(5, 2, 4):
        y = []
        for x in chunk:
            keep, reset = sigmoid(x @ wz + h @ rz), sigmoid(x @ wr + h @ rr)
            h = (1 - keep) * np.tanh(x @ wh + (reset * h) @ rh) + keep * h
            y.append([h])
        steps.append(Call({"x": chunk}, {"y": np.array(y)}))
    return Case(model, steps, {"stateful": True})


@case
def cache_state() -> Case:
    """A cache that grows in place, and attention over it."""
    model = graph("""(float[n, 4] x, float[seen, 4] past) => (float[n, 4] y, float[total, 4] present) {
        present = Concat<axis = 0>(past, x)
        keys = Transpose(present)
        scores = MatMul(x, keys)
        weights = Softmax(scores)
        y = MatMul(weights, present)
    }""")
    present, steps = np.zeros((0, 4), "f"), []
    for x in normal(2, 4), normal(1, 4), normal(40, 4):
        present = np.concatenate([present, x])
        weights = np.exp(x @ present.T)
        steps.append(Call({"x": x}, {"y": weights / weights.sum(1, keepdims=True) @ present}))
    return Case(model, steps, {"state": {"present": "past"}})


@case
def marked_state() -> Case:
    """A state that marks its weights, which lie in an initializer, a constant, an attribute and a subgraph."""
    w = normal(4, 4)
    model = graph(
        """(float[1, 4] x, float[1, 4] h) => (float[1, 4] y, float[1, 4] next) {
        bias = Constant<value_floats = [1.0, 2.0, 3.0, 4.0]>()
        yes = Constant<value = bool {1}>()
        mixed = MatMul(h, w)
        sum = Sum(mixed, x, bias)
        next = LeakyRelu<alpha = 0.25>(sum)
        y = If(yes) <
            then_branch = scaled () => (float[1, 4] a) <float[1] two = {2}> { a = Mul(next, two) },
            else_branch = negated () => (float[1, 4] b) { b = Neg(next) }>
    }""",
        w=w,
    )
    h, steps = np.zeros((1, 4), "f"), []
    for x in normal(3, 1, 4):
        total = h @ w + x + np.float32([1, 2, 3, 4])
        h = np.maximum(total, total / 4)
        steps.append(Call({"x": x}, {"y": 2 * h}))
    return Case(model, steps, {"state": {"next": "h"}}, keeps_source=True)


@case
def factors() -> Case:
    """The kernels of linear algebra, and draws whose parameters leave them no choice."""
    model = """func @main(%a: f64[n, n], %b: f64[n, k], %zeros: f64[m], %ones: f64[m])
        -> ("lu", "pivots", "order", "upper", "failure", "x", "q", "squares", "gamma", "poisson", "binomial") {
      %lu: f64[n, n], %pivots: i32[n], %order: i64[n] = library "lu_factor"(%a, 1, n, 8)
      %factor: f64[n, n], %failure: i32[] = library "cholesky_factor"(%a, 1, n, 8)
      %upper: f64[n] = map %factor[0, i0]
      %x: f64[n, k] = library "triangular_solve"(%a, %b, 1, n, k, 1, 0, 8)
      %q: f64[n, n], %r: f64[n, n], %scales: f64[n] = library "qr_factor"(%a, 1, n, n, n)
      %rows: f64[n, n], %rotation: f64[n, n] = library "orthogonalize_rows"(%a, 1, n, n)
      %squares: f64[] = map reduce_max(i0 < n, reduce_sum(i1 < n, %rows[i0, i1] * %rows[i0, i1]))
      %gamma: f64[m] = library "random_gamma"(%zeros, m)
      %poisson: f64[m] = library "random_poisson"(%zeros, m)
      %binomial: f64[m] = library "random_binomial"(%ones, %ones, m)
      return %lu, %pivots, %order, %upper, %failure, %x, %q, %squares, %gamma, %poisson, %binomial
    }"""
    a, b, zeros, ones = np.array([[1.0, 2], [2, 8]]), normal(2, 3).astype("d"), np.zeros(3), np.ones(3)
    outputs = {
        "lu": np.array([[2, 8], [0.5, -2]]),
        "pivots": np.array([2, 2], np.int32),
        "order": np.array([1, 0]),
        "upper": np.linalg.cholesky(a)[:, 0],
        "failure": np.array(0, np.int32),
        "x": np.linalg.solve(np.triu(a), b),
        "q": np.linalg.qr(a).Q.T,
        "squares": np.array(np.linalg.norm(a, 2) ** 2),
        "gamma": zeros,
        "poisson": zeros,
        "binomial": ones,
    }
    return Case(model, [Call({"a": a, "b": b, "zeros": zeros, "ones": ones}, outputs)])


@case
def epilogues() -> Case:
    """A generated kernel that a matmul calls, with arguments of its own."""
    w = normal(7, 19)
    model = graph(
        "(float[m, 7] x, float[m, 19] z) => (float[m, 19] y) { p = MatMul(x, w)  t = Tanh(p)  y = Sub(z, t) }", w=w
    )
    inputs = [(normal(m, 7), normal(m, 19)) for m in (1, 20)]
    return Case(model, [Call({"x": x, "z": z}, {"y": z - np.tanh(x @ w)}) for x, z in inputs])


@case
def windows() -> Case:
    """Convolutions that pad for themselves: Winograd's on the larger image, and direct and depthwise ones."""
    full, strided, own, bias = normal(32, 32, 3, 3) / 16, normal(6, 16, 2, 3) / 8, normal(32, 1, 3, 3) / 3, normal(32)
    model = graph(
        """(float[n, 1, h, v] x) => (float[n, 6, ?, ?] y) {
        spread = Mul(x, scales)
        a = Conv<pads = [1, 1, 1, 1]>(spread, full, bias)
        b = Tanh(a)
        c = Conv<pads = [2, 0, 0, 2], group = 32>(b, own, bias)
        d = Tanh(c)
        y = Conv<pads = [1, 2, 0, 3], strides = [2, 1], dilations = [1, 2], group = 2>(d, strided)
    }""",
        **{"full": full, "strided": strided, "own": own, "bias": bias},
        scales=normal(32, 1, 1),
    )

    def patches(x: np.ndarray, down: tuple[int, int], across: tuple[int, int], *extents: int) -> np.ndarray:
        return np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), down, across]), extents, (2, 3))

    def call(x: np.ndarray) -> Call:
        spread, start = x.astype("d") * normal(32, 1, 1), bias[:, None, None]
        b = np.tanh(np.einsum("nchvij,mcij->nmhv", patches(spread, (1, 1), (1, 1), 3, 3), full) + start)
        d = np.tanh(np.einsum("nchvij,cij->nchv", patches(b, (2, 0), (0, 2), 3, 3), own[:, 0]) + start)
        groups = zip(
            np.split(patches(d, (1, 0), (2, 3), 2, 5)[:, :, ::2, ..., ::2], 2, 1), np.split(strided, 2), strict=True
        )
        y = np.concatenate([np.einsum("nchvij,mcij->nmhv", *pair) for pair in groups], 1)
        return Call({"x": x}, {"y": y.astype("f")})

    return Case(model, [call(normal(2, 1, 2, 1)), call(normal(1, 1, 15, 16))])


@case
def windows_over_time() -> Case:
    """A stateful model with a count of frames, a short history and a long one in a buffer, which looks ahead."""
    near, far = normal(16, 16, 2) / 6, normal(1, 16, 2) / 6
    model = graph(
        """(float[1, 16, time] x) => (float[1, 1, time] y) {
            ahead = Conv<pads = [0, 1]>(x, near)
            y = Conv<pads = [130, 0], dilations = [130]>(ahead, far)
        }""",
        near=near,
        far=far,
    )
    x = normal(1, 16, 150)
    ahead = near[..., 0] @ x[..., :-1] + near[..., 1] @ x[..., 1:]
    y = far[..., 0] @ np.pad(ahead, [(0, 0), (0, 0), (130, 0)])[..., :-130] + far[..., 1] @ ahead
    calls = [Call({"x": x[..., :20]}, {"y": y[..., :19]}), Call({"x": x[..., 20:]}, {"y": y[..., 19:]})]
    return Case(model, calls, {"stateful": True}, keeps_source=True)


@case
def masked_attention() -> Case:
    """Attention in one kernel, with a mask that hides whole blocks of keys."""
    model = graph("""(float[2, m, 4] q, float[2, n, 4] k, float[2, n, 3] v, float[m, n] mask) => (float[2, m, 3] y) {
        keys = Transpose<perm = [0, 2, 1]>(k)
        products = MatMul(q, keys)
        scores = Add(products, mask)
        weights = Softmax(scores)
        y = MatMul(weights, v)
    }""")

    def call(m: int, n: int) -> Call:
        q, k, v = normal(2, m, 4, seed=1), normal(2, n, 4), normal(2, n, 3)
        mask = np.where(np.tri(m, n, n // 4), 0, -np.inf).astype("f")
        powers = np.exp(q @ k.mT + mask)
        return Call({"q": q, "k": k, "v": v, "mask": mask}, {"y": powers / powers.sum(2, keepdims=True) @ v})

    return Case(model, [call(1, 5), call(50, 300)])


@case
def classical_models() -> Case:
    """Trees over both kinds of float with a set of categories, the coupling of an SVM, and floats as fixed text."""
    trees = """ai.onnx.ml.TreeEnsembleRegressor<n_targets = 2,
        nodes_treeids = [0, 0, 0, 1, 1, 1, 1], nodes_nodeids = [0, 1, 2, 0, 1, 2, 3],
        nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF", "BRANCH_EQ", "BRANCH_EQ", "LEAF", "LEAF"],
        nodes_featureids = [0, 0, 0, 1, 1, 0, 0], nodes_values = [0.5, 0.0, 0.0, 2.0, 5.0, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 0, 2, 2, 0, 0], nodes_falsenodeids = [2, 0, 0, 1, 3, 0, 0],
        nodes_missing_value_tracks_true = [1, 0, 0, 0, 0, 0, 0], target_treeids = [0, 0, 1, 1],
        target_nodeids = [1, 2, 2, 3], target_ids = [0, 0, 1, 1], target_weights = [1.0, 2.0, 3.0, 4.0]>"""
    model = graph(f"""(float[n, 2] x, map(int64, float) entries) => (narrow, wide, shares, texts) {{
        narrow = {trees}(x)
        doubles = Cast<to = 11>(x)
        wide = {trees}(doubles)
        labels, shares = ai.onnx.ml.SVMClassifier<classlabels_ints = [0, 1], vectors_per_class = [1, 1], rho = [0.0],
            support_vectors = [1.0, 0.0, 0.0, 1.0], coefficients = [1.0, -1.0], prob_a = [0.0], prob_b = [0.0]>(narrow)
        texts = ai.onnx.ml.CastMap<cast_to = "TO_STRING">(entries)
    }}""")
    x = np.stack([normal(11), np.arange(11, dtype="f")], 1)
    x[3, 0] = np.nan
    scores = np.stack([np.where(x[:, 0] > 0.5, 2, 1), np.where(np.isin(x[:, 1], [2, 5]), 3, 4)], 1).astype("f")
    shares, texts = np.full((11, 2), 0.5, "f"), np.array([["-2.000000", "0.250000"]])
    outputs = {"narrow": scores, "wide": scores, "shares": shares, "texts": texts}
    return Case(model, [Call({"x": x, "entries": {7: 0.25, 1: -2.0}}, outputs)])


@case
def tokens() -> Case:
    model = graph("""(string[n] x) => (y) {
        y = com.microsoft.Tokenizer<tokenexp = "[a-z]+", mincharnum = 2, mark = 0, pad_value = "#">(x)
    }""")
    model.opset_import.add(domain="com.microsoft", version=1)
    return Case(model, [Call({"x": np.array(["to a sea", "b, cd"])}, {"y": np.array([["to", "sea"], ["cd", "#"]])})])


@case
def small_steps() -> Case:
    """A loop that is machine code. It keeps its state in locals, and leaves its growing scan to the interpreter."""
    w = normal(5, 5) / 3
    model = graph(
        """(int64 steps, float[1, 5] x) => (float[1, 5] y, float[?, 1, 5] all) <bool yes = {1}, int64 last = {40}> {
        y, all = Loop(steps, yes, x) <body = g (int64 t, bool go, float[1, 5] h) => (more, next, kept) {
            mixed = Gemm(h, w, x)
            next = Tanh(mixed)
            kept = Identity(next)
            more = Less(t, last)
        }>
    }""",
        w=w,
    )

    def call(steps: int, x: np.ndarray) -> Call:
        states = [x]
        for _ in range(min(steps, 41)):
            states.append(np.tanh(states[-1] @ w + x))
        return Call({"steps": np.array(steps), "x": x}, {"y": states[-1], "all": np.array(states[1:])})

    return Case(model, [call(1, normal(1, 5)), call(100, normal(1, 5, seed=1))])


@case
def waves() -> Case:
    """A loop over the nodes of a graph, whose independent trips share a matmul."""
    model = graph(
        """(float[n, 128] start, int64[n, 1] links) => (float[n, 128] y) <int64[2] one = {1, 1}, int64 zero = {0}> {
        sizes = Shape(links)
        count = Gather(sizes, zero)
        y = Loop(count, "", start) <body = g (int64 t, bool go, float[n, 128] old) => (go, new) {
            link = Gather(links, t)
            linked = Gather(old, link)
            mixed = MatMul(linked, w)
            place = Reshape(t, one)
            new = ScatterND(old, place, mixed)
        }>
    }""",
        w=(w := np.roll(np.eye(128, dtype=np.float32), 1, axis=1)),
    )
    start, links = normal(6, 128), np.array([[5], [4], [0], [1], [2], [2]])
    y = start.copy()
    for node, (link,) in enumerate(links):
        y[node] = y[link] @ w
    return Case(model, [Call({"start": start, "links": links}, {"y": y})])


def write_source(model: onnx.ModelProto | str, stem: Path) -> Path:
    path = stem.with_suffix(".pir" if isinstance(model, str) else ".onnx")
    path.write_bytes(model.encode() if isinstance(model, str) else model.SerializeToString())
    return path


def save(saved: Case, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        link = [write_source(saved.library, Path(folder, "library"))] if saved.library else []
        model = pliant.load(write_source(saved.model, Path(folder, "model")), link=link, **saved.options)
        model.save(path)
    write_calls(path.with_suffix(".npz"), saved.calls)
    if saved.keeps_source:
        write_source(saved.model, path)
    if saved.options:
        stream = model.stream()
        stream.run(saved.calls[0].inputs)
        path.with_suffix(".state").write_bytes(stream.save())


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for make in CASES:
        if not (path := FOLDER / f"{make.__name__}.pliant").exists():
            save(make(), path)
            print(f"saved {path.name}")
