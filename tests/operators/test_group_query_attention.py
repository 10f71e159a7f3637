"""com.microsoft's GroupQueryAttention, here with four query heads that share two heads of keys and values."""

import numpy as np
import onnx
import pytest
from harness import (
    assert_same,
    check,
    check_cases,
    check_refusal,
    integers,
    load,
    normal,
    onnx_runtime,
    parse,
    single_node,
)

import pliant

OPERATOR = "GroupQueryAttention"
OPTIONS = {"domain": "com.microsoft", "outputs": 3, "num_heads": 4, "kv_num_heads": 2}
WIDTH = 32
# New tokens, the size of the past buffer, and the length of each row with the new tokens.
STEPS = [
    (5, 0, [5]),
    (6, 0, [6, 4, 5]),  # A prompt with padding.
    (1, 0, [1, 1]),
    (1, 20, [21]),
    (1, 7, [8, 3]),
    (3, 6, [9]),
    (4, 12, [4, 3]),  # From here on, the buffer has room to spare.
    (1, 12, [6, 9]),
    (3, 12, [8]),
    (150, 40, [190]),  # Several blocks of rows.
]


def inputs(count, room, lengths, *, packed=False, rotary=0, positions=False, bias=False, sinks=False, dtype=np.float32):
    batch, total = len(lengths), max(lengths)
    new = [normal(batch, count, heads * WIDTH, seed=seed) for seed, heads in enumerate((4, 2, 2))]
    angles = normal(200, rotary // 2)
    arrays = [
        *([np.concatenate(new, 2), None, None] if packed else new),
        *(normal(batch, 2, room, WIDTH, seed=seed) for seed in (3, 4)),
        np.array(lengths, np.int32) - 1,
        np.array(total, np.int32),
        *([np.cos(angles), np.sin(angles)] if rotary else [None, None]),
        integers(0, 40, batch, count) if positions else None,
        normal(1, 4, count, total) if bias else None,
        normal(4) if sinks else None,
    ]
    return [x.astype(dtype) if x is not None and x.dtype == np.float32 else x for x in arrays]


@pytest.mark.parametrize(
    ("form", "attributes"),
    [
        ({}, {}),
        ({"packed": True, "rotary": WIDTH}, {"do_rotary": 1, "scale": 0.3, "smooth_softmax": 1}),
        ({"rotary": 16, "positions": True}, {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 3}),
        ({"bias": True, "sinks": True}, {"softcap": 1.5}),
        ({}, {"causal": 0}),
    ],
)
def test_prompts_and_steps(form, attributes):
    check_cases(OPERATOR, [inputs(*step, **form) for step in STEPS], **OPTIONS, **attributes)


def test_a_window_with_a_bias():
    """Without padded prompts, as ONNX Runtime's own kernels disagree about the window of a padding token."""
    steps = [(count, room, lengths) for count, room, lengths in STEPS if min(lengths) >= count]
    cases = [inputs(*step, bias=True, sinks=True) for step in steps]
    check_cases(OPERATOR, cases, softcap=1.5, local_window_size=4, **OPTIONS)


def test_half_precision():
    cases = [inputs(*step, rotary=WIDTH, dtype=np.float16) for step in STEPS]
    check_cases(OPERATOR, cases, do_rotary=1, rtol=4e-3, atol=4e-3, **OPTIONS)


def test_a_prompt_needs_no_past():
    arrays = inputs(5, 0, [5, 2])
    arrays[3:5] = None, None
    check(*single_node(OPERATOR, arrays, **OPTIONS))


def test_the_unused_part_of_a_buffer_is_not_read():
    arrays = inputs(1, 12, [6, 9])
    model, feed = single_node(OPERATOR, arrays, **OPTIONS)
    expected = onnx_runtime(model).run(None, feed)
    for past in arrays[3:5]:
        past[0, :, 5:] = past[1, :, 8:] = np.nan
    assert_same(load(model).run(feed), expected)


@pytest.mark.parametrize("sinks", [False, True])
def test_a_long_prompt_does_not_hold_all_of_its_scores(sinks):
    model, feed = single_node(OPERATOR, inputs(1500, 0, [1500], sinks=sinks), **OPTIONS)
    compiled = load(model, threads=1, memory_limit=16 << 20)  # The scores would take 34 MiB.
    assert_same(compiled.run(feed), onnx_runtime(model).run(None, feed))


def test_bad_lengths_and_positions_fail_the_run():
    model, feed = single_node(OPERATOR, inputs(2, 6, [8], rotary=WIDTH, positions=True), do_rotary=1, **OPTIONS)
    compiled = load(model)
    for name, wrong, message in [
        *(("x5", [last], "seqlens_k to be from 1 to 7") for last in (-(2**31), -1, 0, 8, 2**31 - 1)),
        ("x5", [7, 7], "1 elements in seqlens_k"),
        *(("x6", total, "total_sequence_length to be from 2 to 8") for total in (-1, 1, 9, 2**31 - 1)),
        *(("x9", [[0, position]], "positions in cos_cache") for position in (-1, 200)),
        ("x9", [[0]], "2 position_ids"),
        ("x4", normal(1, 2, 5, WIDTH), "past_value"),
    ]:
        with pytest.raises(pliant.Error, match=message):
            compiled.run(feed | {name: np.array(wrong, feed[name].dtype)})


def test_what_is_not_honoured_is_refused():
    arrays = inputs(2, 6, [8])
    check_refusal("sliding_window_cache", OPERATOR, *arrays, sliding_window_cache=1, **OPTIONS)
    check_refusal("k_quant_type", OPERATOR, *arrays, k_quant_type="PER_TENSOR", **OPTIONS)
    check_refusal("input 14", OPERATOR, *arrays, None, None, normal(WIDTH), normal(WIDTH), **OPTIONS)
    check_refusal("multiple of kv_num_heads", OPERATOR, *arrays, **(OPTIONS | {"kv_num_heads": 3}))


# A bad `place` fails a step after it has written to the cache.
DECODER = parse("""(float[b, s, 128] q, float[b, s, 64] k, float[b, s, 64] v, float[b, 2, p, 32] past_k,
    float[b, 2, p, 32] past_v, int32[b] lasts, int32 total, int64[1, 1, 1] place) => (y, keys, values, chosen) {
    y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
        q, k, v, past_k, past_v, lasts, total)
    largest = ArgMax<axis = 2>(y)
    beyond = Add(largest, place)
    chosen = GatherElements<axis = 2>(y, beyond)
}""")
PAIRS = {"keys": "past_k", "values": "past_v"}
# The size of the first buffer, and for each step the new tokens and the length of each row with them.
STREAMS = {
    "growing": (0, [(5, [5]), (1, [6]), (30, [36]), (1, [37]), (1, [38])]),
    "ragged": (0, [(6, [6, 3]), (1, [7, 4]), (1, [8, 5]), (1, [9, 6])]),
    "fixed size": (12, [(4, [4, 4]), (1, [5, 5]), (1, [6, 6]), (1, [7, 7])]),
    "taking tokens back": (0, [(8, [8]), (1, [9]), (2, [6]), (1, [7]), (3, [3])]),
}


def step(count, lengths, seed, place=0):
    new = {
        name: normal(len(lengths), count, heads * WIDTH, seed=3 * seed + i)
        for i, (name, heads) in enumerate({"q": 4, "k": 2, "v": 2}.items())
    }
    lasts, total = np.array(lengths, np.int32) - 1, np.array(max(lengths), np.int32)
    return new | {"lasts": lasts, "total": total, "place": np.full((1, 1, 1), place)}


def test_a_stream_grows_the_caches_in_place(tmp_path, cli):
    onnx.save(DECODER, tmp_path / "decoder.onnx")
    ir = cli("inspect", "decoder.onnx", "--state", "keys=past_k", "--state", "values=past_v", "--ir")
    always = "\n".join(line for line in ir.splitlines() if not line.startswith("    "))  # Outside any branch.
    assert (always.count("= grow "), always.count("= concat "), ir.count("= pack ")) == (2, 0, 0)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_is_not_disturbed_by_forks_or_failed_steps(name):
    room, steps = STREAMS[name]
    oracle = onnx_runtime(DECODER)

    def advance(stream, past, feed):
        y, keys, values, _ = oracle.run(None, feed | past)
        assert_same(stream.run(feed)[0], y)
        return {"past_k": keys, "past_v": values}

    def assert_state(stream, expected):
        assert_same([stream.state[key] for key in expected], list(expected.values()), 0, 0)

    past = {key: np.zeros((len(steps[0][1]), 2, room, WIDTH), np.float32) for key in PAIRS.values()}
    stream = load(DECODER, state=PAIRS).stream(initial=past)
    for number, (count, lengths) in enumerate(steps):
        with pytest.raises(pliant.Error, match="GatherElements"):
            stream.run(step(count, lengths, 100, place=1000))
        assert_state(stream, past)
        fork = stream.fork()
        of_fork = advance(fork, past, step(count, lengths, 200)) if number % 2 else past
        past = advance(stream, past, step(count, lengths, number))
        assert_state(stream, past)
        assert_state(fork, of_fork)
