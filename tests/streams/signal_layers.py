"""Random stacks of the layers that speech and audio models have. Signals are f32[batch, channels, time]."""

import numpy as np
from harness import ints, parse

TIME = 2


class Stack:
    """Each layer takes the name of a signal with `channels` channels, and gives that of another."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.channels = self.pick(1, 2, 4, 8, 16)
        self.batch = self.pick("batch", "batch", 1, 2)
        self.nodes, self.constants = [], {}
        self.multiple = 1  # Joins of paths at different rates need a length that is a multiple of this.

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def constant(self, array):
        self.constants[name := f"c{len(self.constants)}"] = array
        return name

    def weights(self, *shape):
        return self.constant((self.rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32))

    def node(self, op, *inputs, **attributes):
        names = [name if isinstance(name, str) else self.constant(name) for name in inputs]
        listed = ", ".join(f"{key} = {value!r}".replace("'", '"') for key, value in attributes.items())
        self.nodes.append(f"v{len(self.nodes)} = {op}{f'<{listed}>' if listed else ''}({', '.join(names)})")
        return f"v{len(self.nodes) - 1}"

    def model(self, y):
        graph = "\n".join([*self.nodes, f"y = Identity({y})"])
        return parse(f"(float[{self.batch}, {self.channels}, time] x) => (y) {{ {graph} }}", **self.constants)

    def cut(self, x, start, end=2**62, step=1):
        return self.node("Slice", x, ints(start), ints(end), ints(TIME), ints(step))

    def pad(self, x, before, after, mode="constant", *value):
        return self.node("Pad", x, ints(0, 0, before, 0, 0, after), *value, mode=mode)

    def conv(self, x, taps, pads=(0, 0), stride=1, dilation=1, inputs=1, outputs=1):
        group = self.pick(1, 1, self.channels, max(self.channels // 2, 1))
        weights = self.weights(self.channels * outputs, self.channels * inputs // group, taps)
        bias = self.weights(self.channels * outputs)
        return self.node("Conv", x, weights, bias, pads=list(pads), strides=[stride], dilations=[dilation], group=group)

    def deconv(self, x, taps, stride, pads=(0, 0), dilation=1):
        group = self.pick(1, 1, self.channels)
        weights = self.weights(self.channels, self.channels // group, taps)
        options = {"pads": list(pads), "strides": [stride], "dilations": [dilation], "group": group}
        return self.node("ConvTranspose", x, weights, self.weights(self.channels), **options)

    # These keep the length.

    def causal(self, x):
        taps, dilation = self.pick(2, 3, 5), self.pick(1, 1, 2, 7, 80)
        reach = (taps - 1) * dilation
        match self.pick("own padding", "padded first", "cut afterwards"):
            case "own padding":
                y = self.conv(x, taps, (reach, 0), dilation=dilation)
            case "padded first":
                y = self.conv(self.pad(x, reach, 0), taps, dilation=dilation)
            case _:
                y = self.cut(self.conv(x, taps, (reach, reach), dilation=dilation), 0, -reach)
        return self.node(self.pick("Tanh", "Relu"), y)

    def centred(self, x):
        taps, dilation = self.pick(2, 3, 4), self.pick(1, 3)
        before = int(self.rng.integers((taps - 1) * dilation + 1))
        return self.conv(x, taps, (before, (taps - 1) * dilation - before), dilation=dilation)

    def bordered(self, x):
        before, after = self.pick((2, 0), (3, 0), (1, 1), (2, 3), (0, 2))
        border = self.pick(("reflect",), ("edge",), ("constant", np.float32(0.5)))
        return self.conv(self.pad(x, before, after, *border), before + after + 1)

    def shifted(self, x):
        by = self.pick(1, 2, 5)
        return self.pick(lambda: self.cut(self.pad(x, by, 0), 0, -by), lambda: self.pad(self.cut(x, by), 0, by))()

    def positions(self, x, less=0, step=1):
        length = self.node("Squeeze", self.node("Shape", x, start=TIME))
        return self.node("Range", np.int64(0), self.node("Sub", length, np.int64(less)), np.int64(step))

    def smoothed(self, x):
        options = {"kernel_shape": [3], "pads": self.pick([2, 0], [1, 1])}
        if self.pick(True, False):
            return self.node("MaxPool", x, **options)
        return self.node("AveragePool", x, count_include_pad=self.pick(0, 1), **options)

    def summed(self, x):
        totals = self.node("CumSum", self.node("Sin", x), np.int64(TIME), exclusive=self.pick(0, 0, 1))
        return self.node("Mul", totals, np.float32(0.02))

    def recurrent(self, x):
        cell, gates = self.pick(("LSTM", 4), ("GRU", 3))
        weights = [self.weights(1, gates * self.channels, self.channels) for _ in range(2)]
        steps = self.node(cell, self.node("Transpose", x, perm=[2, 0, 1]), *weights, hidden_size=self.channels)
        return self.node("Transpose", self.node("Squeeze", steps, ints(1)), perm=[1, 2, 0])

    def dense(self, x):
        weights = self.weights(self.channels, self.channels)
        if self.pick(True, False):
            return self.node("MatMul", weights, x)
        return self.node(
            "Transpose", self.node("MatMul", self.node("Transpose", x, perm=[0, 2, 1]), weights), perm=[0, 2, 1]
        )

    def attending(self, x):
        rows = self.node("Transpose", x, perm=[0, 2, 1])
        queries, values = (self.node("MatMul", rows, self.weights(self.channels, self.channels)) for _ in range(2))
        places = self.positions(x)
        ahead = self.node("Sub", places, self.node("Unsqueeze", places, ints(1)))
        seen = self.node("LessOrEqual", ahead, np.int64(self.pick(0, 0, 2)))
        if behind := self.pick(0, 3, 40):
            seen = self.node("And", seen, self.node("GreaterOrEqual", ahead, np.int64(-behind)))
        scores = self.node("MatMul", queries, self.node("Tanh", x))
        scores = self.node("Where", seen, scores, np.float32(self.pick(-np.inf, -1e9)))
        return self.node("Transpose", self.node("MatMul", self.node("Softmax", scores), values), perm=[0, 2, 1])

    def over_a_plane(self, x):
        plane = self.node("Unsqueeze", x, ints(1))
        if is_turned := self.pick(True, False):
            plane = self.node("Transpose", plane, perm=[0, 1, 3, 2])
        before = self.pick(1, 2)
        pads = [before, 1, 2 - before, 1] if is_turned else [1, before, 1, 2 - before]
        plane = self.node("Relu", self.node("Conv", plane, self.weights(4, 1, 3, 3), pads=pads))
        plane = self.node("Conv", plane, self.weights(1, 4, 1, 1))
        return self.node("Squeeze", self.node("Transpose", plane, perm=[0, 1, 3, 2]) if is_turned else plane, ints(1))

    def residual(self, x):
        return self.node("Add", x, self.keeping_length(self.keeping_length(x)))

    def keeping_length(self, x):
        layers = [self.causal, self.causal, self.centred, self.bordered, self.shifted, self.smoothed, self.summed]
        return self.pick(*layers, self.recurrent, self.dense, self.attending, self.over_a_plane)(x)

    # These divide or multiply it by `factor`.

    def down(self, x, factor):
        return self.pick(
            lambda: self.conv(x, 2 * factor, (factor, 0), factor),
            lambda: self.conv(x, 3, (1, 1), factor),
            lambda: self.conv(x, 1, stride=factor),
            lambda: self.node(self.pick("MaxPool", "AveragePool"), x, kernel_shape=[factor], strides=[factor]),
            lambda: self.cut(x, factor - 1, step=factor),
        )()

    def up(self, x, factor):
        def shuffled():
            rows = self.node("Transpose", self.conv(x, 2, (1, 0), outputs=factor), perm=[0, 2, 1])
            return self.node("Transpose", self.node("Reshape", rows, ints(0, -1, self.channels)), perm=[0, 2, 1])

        def resized(**options):
            return self.node("Resize", x, "", np.array([1, 1, factor], np.float32), **options)

        return self.pick(
            lambda: self.cut(self.deconv(x, 2 * factor, factor), 0, -factor),
            lambda: self.deconv(x, factor + 2, factor, (1, 1)),
            lambda: resized(mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
            lambda: resized(mode=self.pick("nearest", "linear")),
            shuffled,
        )()

    def u_net(self, x, depth=None):
        factor, depth = self.pick(2, 2, 3), self.pick(1, 2) if depth is None else depth
        self.multiple *= factor
        inner = self.down(x, factor)
        inner = self.up(self.u_net(inner, depth - 1) if depth > 1 else self.keeping_length(inner), factor)
        if self.pick(True, False):
            return self.node("Add", x, inner)
        return self.conv(self.node("Concat", x, inner, axis=1), 1, inputs=2)

    # These change it in other ways.

    def changing_length(self, x):
        def spectrum():
            samples = self.node("Transpose", self.cut_channel(x), perm=[0, 2, 1])
            bins = self.node(
                "STFT", samples, np.int64(self.pick(2, 3)), self.constant(np.hanning(8).astype(np.float32))
            )
            flat = self.node("Reshape", bins, ints(0, 0, 10))
            return self.node("Transpose", self.node("MatMul", flat, self.weights(10, self.channels)), perm=[0, 2, 1])

        def unfolded():
            starts = self.node("Unsqueeze", self.positions(x, 3, self.pick(1, 3)), ints(1))
            windows = self.node("Gather", x, self.node("Add", starts, ints(0, 1, 2, 3)), axis=TIME)
            return self.node("ReduceMax", windows, ints(3), keepdims=0)

        def framed():
            pads = [self.pick(0, 1, 4), self.pick(0, 1, 4)]
            return self.conv(x, self.pick(1, 2, 5), pads, self.pick(1, 2, 3), self.pick(1, 2))

        return self.pick(
            framed,
            framed,
            lambda: self.deconv(x, self.pick(2, 3, 5), self.pick(1, 2, 3), (self.pick(0, 1), 0), self.pick(1, 2)),
            lambda: self.node("MaxPool", x, kernel_shape=[3], strides=[2], ceil_mode=self.pick(0, 1)),
            lambda: self.pad(x, self.pick(0, 3), 2),
            lambda: self.node("Concat", self.cut(x, 0, 1), x, self.cut(x, -1), axis=TIME),
            lambda: self.down(x, 2),
            lambda: self.up(x, 2),
            spectrum,
            unfolded,
        )()

    def cut_channel(self, x):
        return self.node("Slice", x, ints(0), ints(1), ints(1))


def random_stack(seed):
    """A model, and a signal of a length that it takes."""
    stack = Stack(seed)
    y = stack.causal("x") if stack.pick(True, False) else stack.centred("x")
    for _ in range(stack.pick(0, 1, 2)):
        y = stack.pick(stack.keeping_length, stack.residual, stack.u_net)(y)
    for _ in range(stack.pick(0, 1, 2)):
        y = stack.keeping_length(stack.changing_length(y))
    length = -(-int(stack.rng.integers(150, 400)) // stack.multiple) * stack.multiple
    shape = (3 if stack.batch == "batch" else stack.batch, stack.channels, length)
    return stack.model(y), stack.rng.standard_normal(shape).astype(np.float32), stack.multiple
