import numpy as np
import pytest
from harness import assert_same, check, check_node, load, normal, run_node, single_node

import pliant

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
KINDS = list(GATES)
HIDDEN = 19


def operands(kind, directions=1, steps=5, batch=3, features=7, lengths=None, peepholes=False):
    width = GATES[kind] * HIDDEN
    weights = [normal(directions, width, features), normal(directions, width, HIDDEN), normal(directions, 2 * width)]
    inputs = [normal(steps, batch, features), *(w / 3 for w in weights), lengths, normal(directions, batch, HIDDEN)]
    if kind == "LSTM":
        inputs += [normal(directions, batch, HIDDEN, seed=1), normal(directions, 3 * HIDDEN) if peepholes else None]
    return inputs


def options(kind, **attributes):
    return {"outputs": 3 if kind == "LSTM" else 2, "hidden_size": HIDDEN, **attributes}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, np.array([5, 0, 2], np.int32)])
def test_directions_and_lengths(kind, direction, lengths):
    inputs = operands(kind, 1 + (direction == "bidirectional"), lengths=lengths)
    check_node(kind, *inputs, **options(kind, direction=direction, constant=[1, 2, 3]))


@pytest.mark.parametrize("kind", KINDS)
def test_weights_at_run_time_and_nothing_optional(kind):
    check_node(kind, *operands(kind)[:3], **options(kind))


@pytest.mark.parametrize("kind", KINDS)
def test_one_compilation_serves_every_size(kind):
    model, _ = single_node(kind, operands(kind)[:4], **options(kind, constant=[1, 2, 3]))
    check(model, *({"x0": normal(steps, batch, 7)} for steps, batch in [(1, 1), (40, 2), (3, 17)]))


@pytest.mark.parametrize("kind", KINDS)
def test_no_steps_keep_the_state(kind):
    inputs = operands(kind, steps=0)
    y, *state = run_node(kind, *inputs, **options(kind))
    assert y.shape == (0, 1, 3, HIDDEN)
    assert_same(state, inputs[5 : 5 + len(state)])


@pytest.mark.parametrize("kind", KINDS)
def test_batch_first_is_the_transposed_layer(kind):
    inputs = operands(kind, 2, lengths=np.array([4, 5, 1], np.int32))
    settings = options(kind, direction="bidirectional")
    y, *state = check_node(kind, *inputs, **settings).run([x for x in inputs if x is not None])
    swapped = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(s.swapaxes(0, 1) for s in state)]
    assert_same(run_node(kind, *swapped, **settings, layout=1), expected)


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        *((kind, {"clip": 0.4}) for kind in KINDS),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu"]}),
        ("RNN", {"activations": ["Elu"], "activation_alpha": [0.5]}),
        ("RNN", {"activations": ["Affine"], "activation_alpha": [0.5], "activation_beta": [0.1]}),
        ("RNN", {"activations": ["ThresholdedRelu"], "activation_alpha": [0.3]}),
        ("GRU", {"activations": ["HardSigmoid", "Softsign"], "activation_alpha": [0.3], "activation_beta": [0.4]}),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "LeakyRelu", "ScaledTanh"],
                "activation_alpha": [0.1, 0.7],
                "activation_beta": [1.5],
            },
        ),
    ],
)
def test_attributes(kind, attributes):
    check_node(kind, *operands(kind, peepholes=True), **options(kind, **attributes))


def test_bad_lengths_name_the_node_and_the_model_lives_on():
    model, feed = single_node("GRU", operands("GRU", lengths=np.array([5, 1, 2], np.int32)), **options("GRU"))
    compiled = load(model)
    before = compiled.run(feed)
    with pytest.raises(pliant.Error, match=r"\(GRU\).*sequence_lens to be from 0 to 5, found 1 to 6"):
        compiled.run(feed | {"x4": np.array([6, 1, 2], np.int32)})
    assert_same(compiled.run(feed), before)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"direction": "sideways"}, "direction"),
        ({"activations": ["Sigmoid", "Swish"]}, "Swish"),
        ({"activations": ["Sigmoid"]}, "expected 2 activations, found 1"),
        ({"hidden_size": 4}, "axis 1 of W to have size 12, found 57"),
        ({"input_forget": 1}, "attribute input_forget is not supported"),
    ],
)
def test_refusals(attributes, message):
    with pytest.raises(pliant.Error, match=message):
        run_node("GRU", *operands("GRU"), **options("GRU", constant=[1, 2, 3], **attributes))
