"""Steps that compute. They keep values near 1 and well conditioned, so that one tolerance serves every graph."""

import math

import numpy as np
from onnx import TensorProto
from random_graph import replaced, require
from sizes import ONE, derived, fixed, itself_or_one

ACTIVATIONS = ["Relu", "Relu", "Tanh", "Sigmoid", "Erf", "Gelu", "LeakyRelu", "HardSwish", "Softplus", "Sin"]


def scalar(g, number):
    return g.constant(number, np.float32)


def unary(g):
    x = g.pick()
    op_type = g.choose(*ACTIVATIONS, "Neg", "Abs", "Identity")
    if op_type == "Sin":
        # The sine of a large number turns its last bit into an error that is large beside the result.
        return g.apply("Sin", g.node("Clip", x, scalar(g, -8), scalar(g, 8)), shape=x.shape)
    g.apply(op_type, x, exact=x.exact and op_type in ("Relu", "Neg", "Abs", "Identity"))


def broadcasting_to(g, shape):
    """An operand that leaves `shape` as it is."""

    def broadcasts(x):
        return x.rank <= len(shape) and all(a in (b, ONE) for a, b in zip(x.shape[::-1], shape[::-1], strict=False))

    if g.chance(0.6):
        return g.pick(broadcasts)
    sizes = [g.choose(size, size, ONE, itself_or_one(size) if size.at else size) for size in shape]
    return g.fresh(sizes[g.random.randint(0, len(shape)) if g.chance(0.5) else 0 :])


def binary(g):
    x = g.pick()
    y = broadcasting_to(g, x.shape)
    op_type = g.choose("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Div")
    if op_type == "Div":
        g.apply("Div", x, g.node("Add", g.node("Abs", y), scalar(g, 1)))
    else:
        g.apply(op_type, *g.choose((x, y), (y, x)), shape=x.shape)


def outer(g):
    """Both operands broadcast."""
    x, axis = g.pick_axis(lambda size: size == ONE)
    size = g.any_size()
    y = g.fresh(replaced([ONE] * x.rank, axis, size))
    g.apply(g.choose("Add", "Mul"), x, y, shape=replaced(x.shape, axis, size))


def select(g):
    x = g.pick()
    tested = x if x.exact else g.fresh(x.shape)
    mask = g.node(g.choose("Less", "GreaterOrEqual"), tested, scalar(g, g.choose(0, 0.25)))
    g.apply("Where", mask, *g.choose((x, broadcasting_to(g, x.shape)), (scalar(g, -1), x)), shape=x.shape)


def through_other_type(g):
    x = g.pick(lambda x: x.exact)
    to, dtype = g.choose((TensorProto.INT32, np.int32), (TensorProto.INT64, np.int64), (TensorProto.DOUBLE, np.float64))
    y = g.node("Cast", g.node("Mul", x, scalar(g, 16)), to=to)
    y = g.node(g.choose("Add", "Mul", "Div", "Max"), y, g.constant(g.choose(2, -3), dtype))
    g.apply("Div", g.node("Cast", y, to=TensorProto.FLOAT), scalar(g, 32), shape=x.shape)


def scaled_down(g, name, shape, terms):
    """Offers a sum of up to `terms` terms, brought back to about 1."""
    if terms <= 8:
        return g.offer(name, shape)
    return g.apply("Mul", name, scalar(g, terms**-0.75), shape=shape)


def reduction(g):
    x = g.pick(lambda x: x.rank >= 1)
    axes = g.random.sample(range(x.rank), min(x.rank, g.choose(1, 1, 1, 2, 3)))
    sums = ["ReduceSum", "ReduceL1", "ReduceSumSquare"]
    need_elements = ["ReduceMean", "ReduceMax", "ReduceMin", "ReduceLogSumExp"]
    op_type = g.choose(*sums, *need_elements * all(x.shape[axis].least > 0 for axis in axes))
    keep = g.choose(0, 1)
    shape = [ONE if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes]
    # ONNX Runtime misreads a negative axis of an empty tensor.
    y = g.node(op_type, x, g.constant(axes), keepdims=keep)
    scaled_down(g, y, shape, math.prod(x.shape[axis].most for axis in axes) if op_type in sums else 1)


def arg_max(g):
    x, axis = g.pick_axis(lambda size: size.least > 0)
    require(x.exact)
    place = g.node(g.choose("ArgMax", "ArgMin"), x, axis=axis, select_last_index=g.choose(0, 1))
    number = g.node("Cast", place, to=TensorProto.FLOAT)
    g.apply("Div", number, scalar(g, x.shape[axis].most), shape=replaced(x.shape, axis, ONE))


def cumulative_sum(g):
    x, axis = g.pick_axis()
    y = g.node("CumSum", x, g.constant(axis), exclusive=g.choose(0, 1), reverse=g.choose(0, 1))
    scaled_down(g, y, x.shape, x.shape[axis].most)


def softmax(g):
    x, axis = g.pick_axis()
    g.apply(g.choose("Softmax", "Softmax", "LogSoftmax"), x, axis=g.choose(axis, -1))


def layer_norm(g):
    x = g.pick(lambda x: x.rank >= 1 and x.shape[-1].least > 0)
    axis = -2 if x.rank >= 2 and x.shape[-2].least > 0 and g.chance(0.2) else -1
    weights = [g.fresh(x.shape[axis:]) for _ in range(g.choose(1, 2))]
    g.apply("LayerNormalization", x, *weights, axis=axis, epsilon=0.1)


def weights_for(g, shape, terms):
    return g.fresh(shape, scale=1.5 / math.sqrt(max(terms, 1)))


def epilogue(g, y, bias_shape):
    """What follows a matmul in real models: any of a bias, an activation and a residual."""
    if g.chance(0.5):
        y = g.apply("Add", *g.random.sample([y, g.fresh(bias_shape)], 2), shape=y.shape)
    if g.chance(0.5):
        y = g.apply(g.choose(*ACTIVATIONS), y)
    if g.chance(0.3):
        y = g.apply("Add", y, g.tensor(y.shape))
    return y


def dense_layer(g, x, width):
    require(x.rank >= 1)
    depth = x.shape[-1]
    if g.chance(0.2):
        weights = g.node("Transpose", weights_for(g, [width, depth], depth.most))
    else:
        weights = weights_for(g, [depth, width], depth.most)
    return epilogue(g, g.apply("MatMul", x, weights, shape=(*x.shape[:-1], width)), [width])


def dense(g):
    """One layer, or siblings that share their input."""
    x = g.pick(lambda x: x.rank >= 1 and (x.shape[-1].is_fixed or g.chance(0.4)))
    width = g.choose(x.shape[-1], g.fixed_size(), g.fixed_size(), g.any_size())
    for _ in range(g.choose(1, 1, 2, 3)):
        dense_layer(g, x, width if g.chance(0.7) else g.fixed_size())


def product_of_values(g):
    """As in attention: both operands are computed, and may have batch axes."""
    x = g.pick(lambda x: x.rank >= 2)
    *batch, rows, depth = x.shape
    if g.chance(0.5):
        width = rows
        y = g.node("Transpose", g.tensor(x.shape), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    else:
        width = g.any_size()
        y = g.tensor([*(g.choose(size, size, ONE) for size in batch), depth, width])
    scaled_down(g, g.node("MatMul", x, y), [*batch, rows, width], depth.most)


def gemm(g):
    x = g.pick(lambda x: x.rank == 2)
    flip_x, flip_weights, width = g.chance(0.3), g.chance(0.5), g.choose(g.fixed_size(), g.any_size())
    rows, depth = x.shape[:: -1 if flip_x else 1]
    operands = [x, weights_for(g, [depth, width][:: -1 if flip_weights else 1], depth.most)]
    if g.chance(0.7):
        operands.append(g.tensor(g.choose([width], [rows, width], [rows, ONE], [])))
    scales = {"alpha": g.choose(1.0, 1.0, -0.5), "beta": g.choose(1.0, 1.0, 0.25)}
    y = g.apply("Gemm", *operands, transA=int(flip_x), transB=int(flip_weights), shape=[rows, width], **scales)
    epilogue(g, y, [width])


def convolution(g):
    if g.chance(0.5):
        space = [g.choose(g.any_size(), g.fixed_size(19)) for _ in range(g.choose(1, 2))]
        g.values.append(g.fresh([g.choose(ONE, g.any_size()), g.fixed_size(19), *space]))
    x = g.pick(lambda x: x.rank >= 3 and x.shape[1].is_fixed and all(size.least > 0 for size in x.shape[1:]))
    channels = x.shape[1].most
    groups = g.choose(1, 1, channels, 2 - channels % 2)
    filters = fixed(groups * (g.fixed_size(33).most if groups < 3 else g.choose(1, 1, 2)))
    kernel, strides, dilations, before, after, space = [], [], [], [], [], []
    for size in x.shape[2:]:
        width, stride, dilation, low = g.choose(1, 1, 2, 3, 3, 5), g.choose(1, 1, 2), g.choose(1, 1, 2), g.choose(0, 1)
        reach = (width - 1) * dilation + 1
        high = max(g.choose(0, low), reach - low - size.least)
        extra = low + high - reach
        space.append(
            derived(f"(({size.name}+{extra})/{stride}+1)", lambda n, e=extra, s=stride: (n + e) // s + 1, size)
        )
        for items, item in [(kernel, width), (strides, stride), (dilations, dilation), (before, low), (after, high)]:
            items.append(item)
    taps = [channels // groups, *kernel]
    operands = [x, weights_for(g, [filters, *map(fixed, taps)], math.prod(taps))]
    if g.chance(0.6):
        operands.append(g.fresh([filters]))
    window = {"strides": strides, "dilations": dilations, "pads": before + after}
    y = g.apply("Conv", *operands, group=groups, shape=[x.shape[0], filters, *space], **window)
    epilogue(g, y, [filters, *[ONE] * len(space)])


ARITHMETIC_STEPS = {
    unary: 7,
    binary: 12,
    outer: 2,
    select: 2,
    through_other_type: 1,
    reduction: 6,
    arg_max: 1,
    cumulative_sum: 1,
    softmax: 3,
    layer_norm: 3,
    dense: 6,
    product_of_values: 3,
    gemm: 3,
    convolution: 5,
}
