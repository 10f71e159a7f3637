import pytest
from harness import check_cases, check_refusal, normal

SHAPES = [(2, 4, 3, 5), (1, 6, 1, 17)]


@pytest.mark.parametrize(
    ("op_type", "parameters", "attributes"),
    [
        ("BatchNormalization", 4, {}),
        ("BatchNormalization", 4, {"training_mode": 1, "momentum": 0.3, "outputs": 3}),
        ("InstanceNormalization", 2, {}),
        ("GroupNormalization", 2, {"num_groups": 2}),
    ],
)
def test_by_channel(op_type, parameters, attributes):
    cases = [[normal(*shape), *(abs(normal(shape[1], seed=i)) for i in range(parameters))] for shape in SHAPES]
    check_cases(op_type, cases, epsilon=0.1, **attributes)


@pytest.mark.parametrize(
    ("op_type", "parameters", "outputs"),
    [("LayerNormalization", 2, 3), ("RMSNormalization", 1, 1), ("SimplifiedLayerNormalization", 1, 1)],
)
def test_trailing_axes(op_type, parameters, outputs):
    cases = [[normal(*shape) + 3, *(normal(*shape[2:], seed=i) for i in range(parameters))] for shape in SHAPES]
    check_cases(op_type, cases, axis=-2, epsilon=0.1, outputs=outputs, opset=23)


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("LpNormalization", {"p": 1, "axis": 1}),
        ("MeanVarianceNormalization", {"axes": [1, 3]}),
        ("LRN", {"size": 3, "alpha": 0.3, "beta": 0.6, "bias": 2.0}),
    ],
)
def test_without_parameters(op_type, attributes):
    check_cases(op_type, [[normal(*shape)] for shape in SHAPES], **attributes)


def test_refusals():
    x = normal(*SHAPES[0])
    check_refusal("scale to have size 4, found 3", "InstanceNormalization", x, normal(3), normal(4))
    check_refusal("divide into 3 groups", "GroupNormalization", x, normal(4), normal(4), num_groups=3)
