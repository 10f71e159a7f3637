"""Windows over time: chunks of any length, and then a flush, must equal ONNX Runtime fed the whole signal."""

import json

import numpy as np
import onnx
import pytest
from harness import assert_same, ints, load, normal, onnx_runtime, parse
from signal_layers import TIME, random_stack

import pliant

CONSTANTS = {
    "w": normal(4, 4, 3) / 3,
    "wide": normal(16, 16, 3) / 6,
    "up": normal(4, 4, 4) / 3,
    "gates": normal(1, 16, 4) / 2,
    "table": normal(4, 20),
    "zero": ints(0),
    "one": ints(1),
    "two": ints(2),
    "end": ints(2**31 - 1),
    "last": np.int64(-1),
    "back": ints(-1),
    "last_two": ints(-2),
    "three_before": ints(0, 0, 3, 0, 0, 0),
}
CAUSAL, CENTRED = "y = Conv<pads=[2, 0]>(x, w)", "y = Conv<pads=[1, 1]>(x, w)"


def model_of(nodes, inputs="float[batch, 4, time] x", outputs="y", **constants):
    return parse(f"({inputs}) => ({outputs}) {{ {nodes} }}", **CONSTANTS | constants)


def stream_of(model, **options):
    return load(model, stateful=True, threads=1, **options).stream()


def whole(model, x, **others):
    return onnx_runtime(model).run(None, {"x": x} | others)


def streamed(stream, x, cuts, **others):
    """The first output of each call, and of the flush."""
    return [stream.run({"x": chunk} | others)[0] for chunk in np.split(x, cuts, TIME)] + stream.flush()[:1]


def random_cuts(rng, length, longest):
    cuts = np.cumsum(rng.integers(0, longest + 1, 3 * length))
    return cuts[cuts < length]


@pytest.mark.parametrize("seed", range(24))
def test_random_stacks_in_random_chunks(seed):
    (model, x, multiple), rng = random_stack(seed), np.random.default_rng(seed)
    stream = stream_of(model)
    for signal, longest in [(x, 1), (x, 7), (x, 150), (x[..., : 60 * multiple], 20)]:
        chunks = streamed(stream, signal, random_cuts(rng, signal.shape[TIME], longest))
        assert_same(np.concatenate(chunks, TIME), whole(model, signal)[0], atol=1e-4)


# With the frames that come out for each of seven input frames, and then for the flush.
DELAYS = {
    "causal": (CAUSAL, 0, [1, 1, 1, 1, 1, 1, 1, 0]),
    "centred": (CENTRED, 1, [0, 1, 1, 1, 1, 1, 1, 1]),
    "dilated": ("y = Conv<pads=[3, 3], dilations=[3]>(x, w)", 3, [0, 0, 0, 1, 1, 1, 1, 3]),
    "without padding": ("y = Conv(x, w)", 0, [0, 0, 1, 1, 1, 1, 1, 0]),
    "strided": ("y = Conv<pads=[2, 0], strides=[3]>(x, w)", 0, [1, 0, 0, 1, 0, 0, 1, 0]),
    "transposed": ("y = ConvTranspose<strides=[2]>(x, up)", 1, [2, 2, 2, 2, 2, 2, 2, 2]),
    "reflected": ('p = Pad<mode="reflect">(x, three_before)  y = Conv(p, up)', 3, [0, 0, 0, 4, 1, 1, 1, 0]),
    "residual": ("c = Conv<pads=[0, 2]>(x, w)  y = Add(c, x)", 2, [0, 0, 1, 1, 1, 1, 1, 2]),
    "shifted": ("y = Slice(x, two, end, two)", 0, [0, 0, 1, 1, 1, 1, 1, 0]),
}


@pytest.mark.parametrize(("nodes", "delay", "counts"), DELAYS.values(), ids=DELAYS)
def test_each_frame_comes_as_soon_as_it_is_settled(nodes, delay, counts):
    model, x = model_of(nodes), normal(2, 4, 7)
    stream = stream_of(model)
    chunks = streamed(stream, x, range(1, 7))
    assert (stream.delay, [chunk.shape[TIME] for chunk in chunks]) == (delay, counts)
    assert_same(np.concatenate(chunks, TIME), whole(model, x)[0])


@pytest.mark.parametrize("nodes", [CAUSAL, "p = Pad(x, three_before)  y = Conv(p, up)"])
def test_a_causal_convolution_needs_only_its_history(nodes):
    compiled = load(model_of(nodes), stateful=True)
    assert [port.name for port in compiled.inputs] == ["x", "state.0"]
    assert compiled.outputs[0].shape == ("batch", 4, "time")


def test_a_flush_starts_a_new_signal_with_any_batch():
    model = model_of(CENTRED)
    stream = stream_of(model)
    assert stream.flush()[0].shape == (0, 4, 0)
    for x in [normal(2, 4, 9), normal(3, 4, 1)]:
        assert_same(np.concatenate(streamed(stream, x, [0, 4]), TIME), whole(model, x)[0])


@pytest.mark.parametrize("pads", [[2, 0], [0, 2]])
def test_a_flush_gives_the_final_value_of_an_output_without_time(pads):
    nodes = f"""c = Conv<pads={pads}>(x, w)  rows = Transpose<perm=[2, 0, 1]>(c)
        all, y = LSTM<hidden_size=4>(rows, gates, gates)  z = Gather<axis=2>(c, last)"""
    model, x = model_of(nodes, outputs="y, z"), normal(2, 4, 9)
    stream = stream_of(model)
    for chunk in np.split(x, [1, 5, 5], TIME):
        for output in stream.run([chunk]):
            output[...] = np.nan  # They are the caller's own.
    assert_same(stream.flush(), whole(model, x))
    assert stream.flush() == [None, None]


def test_a_saved_state_remembers_the_steady_inputs_for_a_flush():
    model = model_of(
        "c = Conv<pads=[0, 2]>(x, w)  y = Mul(c, gain)", "float[batch, 4, time] x, float[batch, 4, 1] gain"
    )
    x, gain = normal(2, 4, 9), normal(2, 4, 1)
    first, second = stream_of(model), stream_of(model)
    (start,) = first.run([x, gain.copy()])
    second.restore(first.save())
    for stream in [first.fork(), second]:
        assert_same(np.concatenate([start, *stream.flush()], TIME), whole(model, x, gain=gain)[0])
    third = load(model, stateful=True).stream(initial=first.state)
    with pytest.raises(pliant.UsageError, match="needs a chunk before a flush"):
        third.flush()


LONG = "y = Conv<pads=[400, 0], dilations=[200]>(x, wide)", "float[batch, 16, time] x"


def test_a_long_history_stays_bounded_and_survives_forks_failures_and_saving():
    model, x, other = model_of(*LONG), normal(1, 16, 3000), normal(1, 16, 3000, seed=1)
    compiled, (expected,) = load(model, stateful=True), whole(model, x)
    stream = compiled.stream()
    for start in range(0, 3000, 60):
        fork, restored = stream.fork(), compiled.stream()
        restored.restore(stream.save())
        if start % 180 == 60:
            fork.run([other[..., :70]])
        if start % 420 == 120:
            with pytest.raises(pliant.Error, match="has size 1 on axis 0, but this input needs 2"):
                stream.run([normal(2, 16, 5)])
        for same in [stream, restored]:
            assert_same(same.run([x[..., start : start + 60]])[0], expected[..., start : start + 60])
        fork.run([other[..., :70]])
        assert stream.state["state.0"].size <= 16 * 2 * 400


def test_the_state_can_be_passed_by_hand():
    model, x = model_of("y = Conv<pads=[200, 200], dilations=[200]>(x, wide)", LONG[1]), normal(1, 16, 900)
    compiled, state, chunks = load(model, stateful=True), {}, []
    for start in range(0, 900, 300):
        outputs = compiled.run({"x": x[..., start : start + 300], "state.end": start == 600} | state)
        named = {
            port.name.removeprefix("next_"): output for port, output in zip(compiled.outputs, outputs, strict=True)
        }
        state = {name: named[name] for name in ["state.0", "state.frames"]}
        chunks.append(named["y"])
    assert_same(np.concatenate(chunks, TIME), whole(model, x)[0])


# Each has a pair that carries by hand what a part of the model needs, with the shape of its state.
BY_HAND = {
    "a history": ("all = Concat<axis=2>(past, c)  next = Slice(all, last_two, end, two)  y = Conv(all, w)", (2, 4, 2)),
    "a running sum": ("sums = CumSum(c, last)  y = Add(sums, past)  next = Slice(y, back, end, two)", (2, 4, 1)),
    "a total": ("y = Relu(c)  sum = ReduceSum(c, two)  next = Add(past, sum)", (2, 4, 1)),
    "a position": (
        """size = Shape<start=2>(c)  count = Cast<to=1>(size)  next = Add(past, count)
        ones = ConstantOfShape<value=float[1] {1}>(size)  steps = CumSum(ones, last)  places = Add(steps, past)
        y = Mul(c, places)""",
        (1,),
    ),
    "a hidden state": (
        """rows = Transpose<perm=[2, 0, 1]>(c)  all, next = LSTM<hidden_size=4>(rows, gates, gates, , , past)
        steps = Squeeze(all, one)  y = Transpose<perm=[1, 2, 0]>(steps)""",
        (1, 2, 4),
    ),
}


@pytest.mark.parametrize(("nodes", "shape"), BY_HAND.values(), ids=BY_HAND)
def test_it_combines_with_pairs_that_the_caller_names(nodes, shape):
    model = model_of(f"c = Conv(x, up)  {nodes}", f"float[2, 4, time] x, float{list(shape)} past", "y, next")
    x, past = normal(2, 4, 12), normal(*shape)
    stream = load(model, stateful=True, state={"next": "past"}).stream(initial={"past": past})
    assert [port.name for port in stream.inputs + stream.outputs] == ["x", "y"]
    y, state = whole(model, x, past=past)
    for cuts in [[1, 2, 7], [0, 0, 5]]:
        assert_same(np.concatenate(streamed(stream, x, cuts), TIME), y)
    for chunk in np.split(x, [2, 9], TIME):
        stream.run([chunk])
    assert_same(stream.state["past"], state)


def test_a_named_pair_that_no_frame_reaches_advances_in_each_call():
    nodes = "c = Conv<pads=[2, 0]>(x, w)  y = Mul(c, gain)  next = Add(gain, gain)"
    model, x = model_of(nodes, "float[2, 4, time] x, float[1] gain", "y, next"), normal(2, 4, 6)
    stream = load(model, stateful=True, state={"next": "gain"}).stream(initial={"gain": np.ones(1, np.float32)})
    expected = whole(model, x, gain=np.ones(1, np.float32))[0] * np.float32([1, 1, 2, 4, 4, 4])
    assert_same(np.concatenate(streamed(stream, x, [2, 3]), TIME), expected)


# As PyTorch exports them. Without EnCodec's extra padding, the last window would not be full.
EXPORTED = {
    "an assignment to a slice": """shape = Shape(x)  zeros = ConstantOfShape(shape)
        early = Slice(x, zero, last_two, two)
        length = Gather(shape, last)  places = Range(second, length, unit)  column = Unsqueeze(places, one)
        size = Shape(early)  grid = Concat<axis=0>(size, one)  items = Expand(zero, grid)  steps = Expand(column, grid)
        rows = Expand(channels, grid)  where = Concat<axis=3>(items, rows, steps)
        y = ScatterND(zeros, where, early)""",
    "padding that floats compute": """length = Shape<start=2>(x)  real = Cast<to=1>(length)  frames = Div(real, stride)
        rounded = Ceil(frames)  full = Mul(rounded, stride)  wanted = Cast<to=7>(full)  extra = Sub(wanted, length)
        listed = Concat<axis=0>(one, extra, zero, zero, zero, zero)  pairs = Reshape(listed, by_two)
        turned = Slice(pairs, back, start, zero, back)  sides = Transpose(turned)  pads = Reshape(sides, back)
        padded = Pad<mode="reflect">(x, pads)  y = Conv<strides=[3]>(padded, up)""",
}


@pytest.mark.parametrize("nodes", EXPORTED.values(), ids=EXPORTED)
def test_the_spellings_of_exporters(nodes):
    numbers = {"second": np.int64(2), "unit": np.int64(1), "stride": np.float32(3), "start": ints(-9)}
    model = model_of(
        nodes, "float[1, 4, time] x", channels=np.arange(4).reshape(4, 1, 1), by_two=ints(-1, 2), **numbers
    )
    stream = stream_of(model)
    for x in [normal(1, 4, 12), normal(1, 4, 13), normal(1, 4, 14)]:
        assert_same(np.concatenate(streamed(stream, x, [1, 2, 7]), TIME), whole(model, x)[0])


def test_a_signal_that_is_too_short_for_the_whole_model_fails_the_flush():
    stream = stream_of(model_of("y = Conv(x, up)"))
    stream.run([normal(1, 4, 3)])
    with pytest.raises(pliant.Error, match="window of 4, found 3"):
        stream.flush()


def test_quantized_convolutions():
    nodes = """q = QuantizeLinear(x, scale, middle)
        a = QLinearConv<pads=[4, 0], dilations=[2]>(q, scale, middle, codes, small, nought, scale, middle)
        b = QLinearConv<pads=[1, 1], strides=[2]>(a, scale, middle, codes, small, nought, scale, middle)
        y = DequantizeLinear(b, scale, middle)"""
    numbers = {"scale": np.float32(1 / 32), "small": np.float32(1 / 128), "middle": np.uint8(120), "nought": np.int8(0)}
    model, x = model_of(nodes, codes=(normal(4, 4, 3) * 20).astype(np.int8), **numbers), normal(2, 4, 41)
    assert_same(np.concatenate(streamed(stream_of(model), x, [1, 2, 3, 10, 25]), TIME), whole(model, x)[0])


def test_a_table_of_positions_ends_the_signal_where_it_ends_the_whole():
    nodes = (
        "n = Shape<start=2>(x)  places = Slice(table, zero, n, one)  a = Add(x, places)  y = Conv<pads=[2, 0]>(a, w)"
    )
    model, x = model_of(nodes), normal(2, 4, 20)
    stream = stream_of(model)
    chunks = [stream.run([chunk])[0] for chunk in np.split(x, [1, 7], TIME)]
    assert_same(np.concatenate(chunks, TIME), whole(model, x)[0])
    with pytest.raises(pliant.Error, match="cannot broadcast"):
        stream.run([x[..., :1]])


def test_a_length_that_the_whole_model_rejects_fails_the_flush():
    nodes = "d = Conv<strides=[4]>(x, up)  u = ConvTranspose<strides=[4]>(d, up)  y = Concat<axis=1>(x, u)"
    model, x = model_of(nodes), normal(1, 4, 12)
    stream = stream_of(model)
    (start,) = stream.run([x[..., :10]])
    with pytest.raises(pliant.Error, match="must agree on axis 2, but have sizes 10 and 8"):
        stream.flush()
    assert_same(np.concatenate([start, *streamed(stream, x[..., 10:], [])], TIME), whole(model, x)[0])


REFUSED = {
    "same padding with a stride": ('Conv<auto_pad="SAME_UPPER", strides=[2]>(c, w)', "depends on the length"),
    "same pooling": ('MaxPool<auto_pad="SAME_UPPER", kernel_shape=[3], strides=[2]>(c)', "depends on the length"),
    "wrapped padding": ('Pad<mode="wrap">(c, three_before)', "still to come|length"),
    "instance norm": ("InstanceNormalization(c, four, four)", "time|length"),
    "sums from the end": ("CumSum<reverse=1>(c, last)", "backward"),
    "a fixed number of frames": ('Resize(c, "", "", sizes)', "length|step"),
    "the first frames": ("Slice(c, zero, two, two)", "does not grow"),
}


@pytest.mark.parametrize(("node", "reason"), REFUSED.values(), ids=REFUSED)
def test_refusals(node, reason):
    nodes = f"c = Conv<pads=[2, 0]>(x, w)  [culprit] y = {node}"
    model = model_of(nodes, "float[1, 4, time] x", four=normal(4), sizes=ints(1, 4, 10))
    with pytest.raises(pliant.Error, match=f'would not equal the whole:\n  node "culprit" .*({reason})'):
        stream_of(model)


def test_inputs_must_agree_on_the_name_of_time():
    model = model_of("c = Conv<pads=[2, 0]>(x, w)  y = Add(c, z)", "float[1, 4, time] x, float[1, 4, steps] z")
    with pytest.raises(pliant.Error, match="shapes in which time has one name"):
        stream_of(model)
    x, z = normal(1, 4, 6), normal(1, 4, 6, seed=1)
    stream = stream_of(model, shapes={"z": (1, 4, "time")})
    chunks = [stream.run([x[..., part], z[..., part]])[0] for part in [slice(2), slice(2, 6)]]
    assert_same(np.concatenate(chunks, TIME), whole(model, x, z=z)[0])


@pytest.mark.parametrize("special", [1, 3])
def test_a_model_may_treat_one_length_differently(special):
    nodes = "c = Conv<pads=[2, 0]>(x, w)  n = Shape<start=2>(x)  is_it = Equal(n, special)  y = Where(is_it, x, c)"
    model = model_of(nodes, special=ints(special))
    stream = stream_of(model)
    for length in range(1, 6):
        x = normal(2, 4, length)
        assert_same(np.concatenate(streamed(stream, x, range(1, length)), TIME), whole(model, x)[0])


def attention_with(mask, **constants):
    """`mask` makes `added` from `keys`, `distance` and `is_past`."""
    nodes = f"""shape = Shape(x)  n = Gather(shape, last)  keys = Range(nought, n, unit)  queries = Unsqueeze(keys, one)
        distance = Sub(queries, keys)  is_past = GreaterOrEqual(distance, nought)  {mask}
        rows = Transpose<perm=[0, 2, 1]>(x)  products = MatMul(rows, x)  scores = Add(products, added)
        weights = Softmax(scores)  mixed = MatMul(weights, rows)  y = Transpose<perm=[0, 2, 1]>(mixed)"""
    numbers = {"nought": np.int64(0), "unit": np.int64(1), "shown": np.float32(0), "hidden": np.float32(-1e4)}
    return model_of(nodes, **numbers | constants)


STORED_MASK = "square = Expand(n, two)  corner = Expand(zero, two)  added = Slice(stored, corner, square)"
TRIANGLE = np.triu(np.full((16, 16), -1e4, np.float32), 1)
LATER_KEYS = "is_late = Greater(keys, unit)  is_seen = And(is_past, is_late)  added = Where(is_seen, shown, hidden)"


@pytest.mark.parametrize("mask", ["added = Where(is_past, shown, hidden)", STORED_MASK])
def test_a_finite_mask_hides_the_keys_ahead(mask):
    model, x = attention_with(mask, stored=TRIANGLE), normal(2, 4, 12)
    assert_same(np.concatenate(streamed(stream_of(model), x, [1, 2, 7]), TIME), whole(model, x)[0])


@pytest.mark.parametrize("mask", [LATER_KEYS, STORED_MASK])
def test_a_query_whose_keys_all_have_a_finite_penalty_sees_the_future(mask):
    stored = TRIANGLE.copy()
    stored[1] = -1e4
    with pytest.raises(pliant.Error, match="relates each step to all the others"):
        stream_of(attention_with(mask, stored=stored))


def test_a_bias_that_is_gathered_by_distance_is_refused_with_a_reason():
    mask = "far = Abs(distance)  bias = Gather(biases, far)  added = Where(is_past, bias, hidden)"
    with pytest.raises(pliant.Error, match="would not equal the whole"):
        stream_of(attention_with(mask, biases=normal(16)))


def test_time_must_be_the_only_free_axis_under_a_window():
    model = model_of("y = Conv(x, k)", "float[1, 1, bins, time] x", k=normal(1, 1, 3, 3))
    with pytest.raises(pliant.Error, match="slides along time, but time is taken to be bins"):
        stream_of(model)
    x = normal(1, 1, 5, 9)
    stream = stream_of(model, shapes={"x": (1, 1, 5, "time")})
    assert_same(np.concatenate([stream.run([chunk])[0] for chunk in np.split(x, 3, 3)], 3), whole(model, x)[0])


def test_explain_and_inspect_show_the_state_and_the_delay(cli, tmp_path):
    onnx.save(model_of("[smooth] y = Conv<pads=[2, 2], dilations=[2]>(x, w)"), tmp_path / "model.onnx")
    report = cli("explain", "model.onnx", "--stateful")
    assert 'state.0  f32[batch, 1, 4, 4]  the last 4 frames before node "smooth" (Conv)\n' in report
    assert "time\n  axis 2 of x\n  axis 2 of y\ndelay\n  2 input frames\n" in report
    cli("compile", "model.onnx", "--stateful", "-o", "model.pliant")
    stream = json.loads(cli("explain", "model.pliant", "--json"))["stream"]
    assert (stream["delay"], [part["name"] for part in stream["state"]]) == (2, ["state.0", "state.frames"])
    assert "lag by up to 2 input frames" in cli("inspect", "model.pliant")
