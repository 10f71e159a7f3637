"""A prepared stream runs on a thread whose allocations, locks, clocks and system calls are all intercepted."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from audio_models import amplifier, echo, recurrent_then, with_history
from harness import assert_same, ints, normal, onnx_runtime, parse
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.unsanitized  # The program replaces malloc.

SILERO = Path(__file__).parents[1] / "bench/models/silero_vad.onnx"
CLEAN = {"allocations": 0, "locks": 0, "clocks": 0, "system call": -1, "late": 0}
NOISE = normal(200_000) / 2
HISTORY = ["--state", "next=past"]


class Program:
    """A compiled model, which tests/embed/audio_thread.c takes through some steps."""

    def __init__(self, path, shape):
        self._command = ["audio_thread", path, shape]

    def start(self, steps, signal=NOISE, isa=None):
        environment = os.environ | ({"PLIANT_ISA": isa} if isa else {})
        command = [*self._command, *map(str, steps)]
        return subprocess.run(command, input=signal.tobytes(), capture_output=True, timeout=60, env=environment)

    def run(self, *steps, **options):
        """Gives the output of each run and flush, and the offences."""
        result = self.start(steps, **options)
        assert result.returncode == 0, result.stderr
        outputs, rest = [], np.frombuffer(result.stdout, np.float32)
        while rest.size:
            output, rest = np.split(rest[1:], [int(rest[0])])
            outputs.append(output)
        return outputs, json.loads(result.stderr)

    def refusal(self, *steps):
        result = self.start(steps)
        assert result.returncode == 1, result.stderr
        return result.stderr.decode()

    def check_promise(self, longest, steps, before=(), **options):
        """The steps commit no offence, and give the bits that they give without `prepare`."""
        outputs, offences = self.run(*before, f"prepare={longest}", "watch", *steps, **options)
        assert offences == CLEAN
        unprepared, _ = self.run(*before, *steps, **options)
        assert [output.size for output in outputs] == [output.size for output in unprepared]
        assert_array_equal(np.concatenate(outputs), np.concatenate(unprepared))
        return outputs


@pytest.fixture
def compiled(cli, tmp_path):
    def compile_model(model, shape, *options):
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, tmp_path / "model.onnx")
            model = "model.onnx"
        cli("compile", model, "-o", "model.pliant", *options)
        return Program(tmp_path / "model.pliant", shape)

    return compile_model


def random_lengths(longest, count=150, shortest=1):
    return np.random.default_rng(longest).integers(shortest, longest + 1, count).tolist()


def check_signal(program, model, shape, longest, **options):
    """One signal in chunks equals ONNX Runtime's result for the whole. Then come all the other ways of calling."""
    first = [*random_lengths(longest), longest, 1]
    others = ["reset", 1, longest, "fork", *first[:20], "restore", *first[:20], "into", "strided", *first[:20], "flush"]
    outputs = program.check_promise(longest, [*first, "flush", longest, *others], **options)
    whole = NOISE[: sum(first)].reshape(shape)
    (expected,) = onnx_runtime(model).run(["y"], {"x": whole})
    assert_same(np.concatenate(outputs[: len(first) + 1]), expected.ravel())


@pytest.mark.parametrize(("cell", "isa"), [("LSTM", None), ("GRU", "lowest"), ("LSTM", "portable")])
def test_a_recurrent_amplifier_keeps_the_promise(compiled, cell, isa, isas):
    model = amplifier(cell)
    check_signal(compiled(model, "t,1,1", "--stateful"), model, (-1, 1, 1), 64, isa=isas[0] if isa == "lowest" else isa)


@pytest.mark.parametrize(("rate", "shortest", "longest"), [(16000, 513, 576), (8000, 257, 288)])
def test_silero_keeps_the_promise_with_a_named_pair(compiled, rate, shortest, longest):
    lengths = random_lengths(longest, 20, shortest)
    before = ["pair=stateN=state", f"setting={rate}"]
    outputs = compiled(SILERO, "1,t").check_promise(longest, [*lengths, "reset", shortest], before)
    session, state = onnx_runtime(onnx.load(SILERO)), np.zeros((2, 1, 128), np.float32)
    for output, chunk in zip(outputs[:-1], np.split(NOISE, np.cumsum(lengths))[:-1], strict=True):
        expected, state = session.run(None, {"input": chunk[None], "state": state, "sr": np.array(rate)})
        assert_same(output, expected[0])


KERNELS = {
    # The width of its tiles is the chunk's length.
    "columns": with_history("y = MatMul(tall, all)", 3, tall=normal(13, 1)),
    "convolution": with_history(
        "wide = Conv(all, spread) y = Conv<pads = [1, 1]>(wide, taps)",
        4,
        spread=normal(20, 1, 5),
        taps=normal(7, 20, 3),
    ),
    "spectrum": with_history(
        "column = Transpose<perm = [0, 2, 1]>(all) y = STFT(column, hop, window)",
        60,
        hop=np.int64(8),
        window=normal(60),
    ),
    "attention": with_history(
        """column = Transpose<perm = [0, 2, 1]>(all)  q = MatMul(column, widen)  k = Transpose<perm = [0, 2, 1]>(q)
        scores = MatMul(q, k)  weights = Softmax(scores)  y = MatMul(weights, q)""",
        2,
        widen=normal(1, 24) / 4,
    ),
    "sorting": with_history("y, places = TopK(all, three)", 5, three=ints(3)),
    "seeded noise": with_history("noise = RandomNormalLike<seed = 1.0>(all) y = Add(all, noise)", 1),
    "4-bit weights": with_history(
        """column = Transpose<perm = [0, 2, 1]>(all)  wide = MatMul(column, widen)
        y = com.microsoft.MatMulNBits<K = 64, N = 70, bits = 4, block_size = 32>(wide, codes, scales)""",
        1,
        widen=normal(1, 64),
        codes=np.random.default_rng(0).integers(0, 256, (70, 2, 16), np.uint8),
        scales=normal(140),
    ),
    "integer weights": with_history(
        """column = Transpose<perm = [0, 2, 1]>(all)  wide = MatMul(column, widen)
        bytes, scale, zero = DynamicQuantizeLinear(wide)  sums = MatMulInteger(bytes, codes, zero)
        y = Cast<to = 1>(sums)""",
        1,
        widen=normal(1, 32),
        codes=np.random.default_rng(0).integers(-60, 60, (32, 21), np.int8),
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_each_kind_of_kernel_keeps_the_promise_at_every_length(compiled, name):
    lengths = np.random.default_rng(0).permutation(np.arange(1, 91)).tolist()
    compiled(KERNELS[name], "1,1,t", *HISTORY).check_promise(90, lengths)


WINDOWS = {
    "a short history": "y = Conv<pads = [2, 0]>(wide, taps)",
    "a history in a buffer": "y = Conv<pads = [600, 0], dilations = [300]>(wide, taps)",
    "a long look ahead": "y = Conv<pads = [0, 5000], dilations = [2500]>(wide, taps)",
    "a long reflection": 'p = Pad<mode = "reflect">(wide, before)  y = Conv<dilations = [300]>(p, taps)',
    "strides": """down = Conv<pads = [1, 1], strides = [3]>(wide, square)  bent = Tanh(down)
        up = ConvTranspose<strides = [2]>(bent, square)  y = Conv(up, taps)""",
    "integers from the data": """down = Conv<strides = [2]>(wide, square)
        codes = ArgMax<axis = 1>(down)  levels = Cast<to = 1>(codes)  bent = Sin(levels)  y = CumSum(bent, time)""",
    "bounded attention": """count = Size(x)  places = Range(nought, count, unit)  column = Unsqueeze(places, one)
        lead = Sub(places, column)  distance = Abs(lead)  seen = Less(distance, width)
        rows = Transpose<perm = [0, 2, 1]>(wide)  scores = MatMul(rows, wide)  masked = Where(seen, scores, never)
        weights = Softmax(masked)  mixed = MatMul(weights, rows)  y = MatMul(mixed, narrow)""",
}


def windowed(nodes):
    numbers = {
        "time": np.int64(2),
        "nought": np.int64(0),
        "unit": np.int64(1),
        "width": np.int64(70),
        "never": np.float32(-np.inf),
    }
    weights = {"spread": normal(16, 1, 1) / 2, "taps": normal(1, 16, 3) / 7, "square": normal(16, 16, 3) / 7}
    graph = f"(float[1, 1, samples] x) => (y) {{ wide = Conv(x, spread)  {nodes} }}"
    return parse(graph, **numbers, **weights, narrow=normal(16, 1), one=ints(1), before=ints(0, 0, 600, 0, 0, 0))


@pytest.mark.parametrize("name", WINDOWS)
def test_windows_over_time_keep_the_promise(compiled, name):
    model = windowed(WINDOWS[name])
    check_signal(compiled(model, "1,1,t", "--stateful"), model, (1, 1, -1), 80)


def test_prepare_refuses_attention_over_the_whole_past(compiled):
    model = windowed(WINDOWS["bounded attention"].replace("Less(distance", "Less(lead"))
    assert "grows without bound" in compiled(model, "1,1,t", "--stateful").refusal("prepare=64")


def test_noise_without_a_seed_keeps_the_promise(compiled):
    program = compiled(with_history("y = RandomUniformLike(x)", 1), "1,1,t", *HISTORY)
    (first, second), offences = program.run("prepare=64", "watch", 64, 64)
    assert offences == CLEAN
    assert np.unique([first, second]).size == 128


def test_preparing_leaves_the_state_as_it_was(compiled):
    compiled(amplifier(), "t,1,1", "--stateful").check_promise(32, [5, 32], before=[70, 3])


def test_a_window_that_fills_slowly_keeps_the_promise(compiled):
    graph = """(float[samples] x, float[held] past) => (y, next) {
        all = Concat<axis = 0>(past, x)
        next = Slice(all, start, end)
        y = ReduceMax(all)
    }"""
    model = parse(graph, start=ints(-20_000), end=ints(2**62))
    compiled(model, "t", *HISTORY).check_promise(64, random_lengths(64, 900))


def test_a_loop_in_machine_code_keeps_the_promise(compiled, cli):
    program = compiled(echo(), "t,1,1", "--stateful")
    assert " native " in cli("inspect", "model.pliant", "--bytecode")
    check_signal(program, echo(), (-1, 1, 1), 64)


def test_a_loop_that_runs_in_waves_keeps_the_promise(compiled, cli):
    graph = """(float[n, 128] x, float[16, 128] past) => (y, next) {
        sizes = Shape(x)  count = Gather(sizes, zero)
        links = ArgMax<axis = 1>(x)  rows = Mod(links, sixteen)
        next = Loop(count, "", past) <body = g (int64 t, bool go, float[16, 128] old) => (go, new) {
            link = Gather(rows, t)  row = Gather(old, link)  own = Gather(x, t)
            mixed = MatMul(row, w)  sum = Add(mixed, own)  hidden = Tanh(sum)
            place = Reshape(t, one)  new = ScatterND(old, place, hidden)
        }>
        y = ReduceMax<keepdims = 0>(next, axis)
    }"""
    model = parse(graph, zero=np.int64(0), sixteen=np.int64(16), one=ints(1, 1), axis=ints(0), w=normal(128, 128) / 20)
    program, lengths = compiled(model, "t,128", *HISTORY), random_lengths(16, 30)
    assert "order_in_waves" in cli("inspect", "model.pliant", "--bytecode")
    session, table = onnx_runtime(model), np.zeros((16, 128), np.float32)
    chunks = np.split(NOISE[: 128 * sum(lengths)].reshape(-1, 128), np.cumsum(lengths)[:-1])
    for output, chunk in zip(program.check_promise(16, lengths), chunks, strict=True):
        expected, table = session.run(None, {"x": chunk, "past": table})
        assert_same(output, expected)


def test_the_interception_catches_a_stream_that_is_not_prepared(compiled):
    program = compiled(amplifier(), "t,1,1", "--stateful")
    _, offences = program.run("watch", 64)
    assert offences["allocations"] > 0
    assert offences["system call"] >= 0
    assert program.run("prepare=64", "watch", 64, "lock")[1] == CLEAN | {"locks": 1}


def test_a_longer_chunk_gives_the_right_result_and_is_counted(compiled):
    program = compiled(amplifier(), "t,1,1", "--stateful")
    outputs, offences = program.run("prepare=4", 3, 5000, 2)
    assert offences["late"] > 0
    (expected,) = onnx_runtime(amplifier()).run(None, {"x": NOISE[:5005].reshape(-1, 1, 1)})
    assert_same(np.concatenate(outputs), expected.ravel())


def test_a_decaying_signal_reaches_zero_without_passing_through_subnormal_numbers(compiled):
    program, click = compiled(echo(), "t,1,1", "--stateful"), np.eye(1, 512, dtype=np.float32)
    exact = np.cumprod([1] + [0.75] * 511, dtype=np.float32)
    assert 0 < exact[-1] < np.finfo(np.float32).tiny
    assert_array_equal(np.concatenate(program.run(*[64] * 8, signal=click)[0]), exact)
    outputs, offences = program.run("prepare=64", "watch", *[64] * 8, signal=click)
    assert offences == CLEAN
    assert_array_equal(np.concatenate(outputs), np.where(exact < np.finfo(np.float32).tiny, 0, exact))


IS_LOUD = "peak = ReduceMax<keepdims = 0>(x) [gate] loud = Greater(peak, level)"


def test_a_branch_on_the_data_keeps_the_promise_if_it_needs_no_memory(compiled):
    arms = "then_branch = a () => (up) { up = Tanh(x) }, else_branch = b () => (down) { down = Neg(x) }"
    model = with_history(f"{IS_LOUD} y = If(loud) <{arms}>", 1, level=np.float32(0.9))
    outputs = compiled(model, "1,1,t", *HISTORY).check_promise(32, [32] * 20)
    chunks = NOISE[:640].reshape(20, 32)
    is_loud = chunks.max(1, keepdims=True) > 0.9
    assert 0 < is_loud.sum() < 20
    assert_same(np.stack(outputs), np.where(is_loud, np.tanh(chunks), -chunks))


def test_a_branch_on_the_length_keeps_the_promise(compiled):
    nodes = """count = Size(x)  is_odd_one = Equal(count, chosen)
        y = If(is_odd_one) <else_branch = b () => (plain) { plain = Neg(x) }, then_branch = a () => (repeated) {
            repeated = Tile(x, times)
        }>"""
    model = with_history(nodes, 1, chosen=np.int64(37), times=ints(1, 1, 1000))
    outputs = compiled(model, "1,1,t", *HISTORY).check_promise(64, [64, 37, 1])
    assert [output.size for output in outputs] == [64, 37_000, 1]


GROWING = "(float[1, 1, samples] x, float[1, 1, held] past) => (y, next) {{ y = Neg(x) {} }}"
REFUSED = {
    "a cache": (
        parse(GROWING.format("next = Concat<axis = 2>(past, x)")),
        'state "past" grows without bound along axis 2',
    ),
    "growth at the front": (
        parse(GROWING.format("next = Concat<axis = 2>(x, past)")),
        'state "past" grows without bound along axis 2',
    ),
    "a growing sequence": (
        parse(
            "(float[1, 1, n] x, seq(float[1, 1, ?]) past) => (y, next) { y = Neg(x) next = SequenceInsert(past, x) }"
        ),
        'state "past" is a sequence',
    ),
    "growth that no formula shows": (
        parse(
            "(float[b, 1, n] x, float[b, 1, ?] past) => (y, next) { y = ReduceMax(x) next = Concat<axis = 2>(y, past) }"
        ),
        'state "past" has grown from f32[1, 1, 1] to f32[1, 1, ',
    ),
    "a size that counts calls": (
        parse(
            """(float[1, 1, n] x, int64[1] past) => (y, next) {
                next = Add(past, one)  ones = ConstantOfShape(next)  y = Concat<axis = 0>(ones, ones)
            }""",
            one=ints(1),
        ),
        "each still needs more memory than the last",
    ),
    "a size from the data": (
        with_history("[find] places = NonZero(x) [convert] y = Cast<to = 1>(places)", 1),
        'has a size that depends on the data in node "find" (NonZero)',
    ),
    "a size from the data of an earlier call": (
        parse(
            """(float[1, 1, n] x, int64[1, 1] past) => (y, next) {
                [loudest] next = ArgMax<axis = 2, keepdims = 0>(x)  size = Reshape(past, one)  y = ConstantOfShape(size)
            }""",
            one=ints(1),
        ),
        'has a size that depends on the data in node "loudest" (ArgMax)',
    ),
    "a branch that needs memory": (
        with_history(
            f"""{IS_LOUD} y = If(loud) <else_branch = b () => (down) {{ down = Neg(x) }}, then_branch = a () => (up) {{
                wide = Conv(x, spread)  bent = Tanh(wide)  up = Conv<pads = [1, 1]>(bent, taps)
            }}>""",
            1,
            level=np.float32(9),
            spread=normal(8, 1, 1),
            taps=normal(1, 8, 3),
        ),
        'the data in node "gate" (Greater) decides whether or how often',
    ),
    "a loop that the data ends": (
        with_history(
            f"""{IS_LOUD} last, y = Loop("", loud, peak) <body = halve (i, go, before) => (again, after, kept) {{
                after = Mul(before, level)  again = Greater(after, level)  kept = Identity(after)
            }}>""",
            1,
            level=np.float32(0.5),
        ),
        "decides whether or how often",
    ),
    "strings": (
        with_history("[spell] text = Cast<to = 8>(x) y = Cast<to = 1>(text)", 1),
        'node "spell" (Cast) works on strings',
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_prepare_says_what_stands_in_the_way(compiled, name):
    model, reason = REFUSED[name]
    message = compiled(model, "1,1,t", *HISTORY).refusal("prepare=512")
    assert message.startswith("the stream cannot be prepared for real time: ")
    assert reason in message


def test_prepare_refuses_recursion(compiled, tmp_path):
    (tmp_path / "model.pir").write_text("""
        func @main(%x: f32[n], %past: f32[n]) -> ("y", "next") {
          %y: f32[n] = call @again(%x)
          return %y, %past
        }
        func @again(%x: f32[n]) -> ("y") {
          %y: f32[n] = call @again(%x)
          return %y
        }""")
    assert 'function "again" is recursive' in compiled("model.pir", "t", *HISTORY).refusal("prepare=8")


def test_prepare_fails_as_a_run_on_its_inputs_would(compiled):
    message = compiled(recurrent_then("y = Relu(h)"), "t,1,2", "--stateful").refusal("prepare=8")
    assert 'input "x": expected f32[samples, 1, 1], found f32[8, 1, 2]' in message
