"""A graph under construction: its values, what is known of them, and how to make data for its inputs."""

import contextlib
import itertools
import math
from dataclasses import dataclass
from random import Random

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from sizes import NOTABLE, ONE, SYMBOLS, Size, fixed

MOST_ELEMENTS = 60_000
MOST_AXES = 5


class DoesNotFit(Exception):
    """A step cannot be taken with the values that it drew."""


@dataclass(frozen=True)
class Value:
    """A float tensor. One that is `exact` has the same bits in every runtime, so a comparison may depend on it."""

    name: str
    shape: tuple[Size, ...]
    exact: bool = False

    @property
    def rank(self):
        return len(self.shape)


def require(condition):
    if not condition:
        raise DoesNotFit


def fits(shape):
    return len(shape) <= MOST_AXES and math.prod(max(size.most, 1) for size in shape) <= MOST_ELEMENTS


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def declare(name, rank, element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, [None] * rank)


class RandomGraph:
    def __init__(self, seed):
        self.random = Random(seed)
        self.nodes, self.values = [], []  # The nodes of the current subgraph, and the values that it sees.
        self.iterations = []  # The counters of the loops around it.
        self.depth = 0
        self._numbers = np.random.default_rng(seed)
        self._count = itertools.count()
        self._inputs, self._makers, self._constants = [], {}, []

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, *options):
        return self.random.choice(options)

    def name(self, prefix):
        return f"{prefix}{next(self._count)}"

    def node(self, op_type, *inputs, outputs=None, **attributes):
        """Gives the name of the output, or a list of as many as `outputs` asks for."""
        names = [self.name("v") for _ in range(outputs or 1)]
        operands = [x.name if isinstance(x, Value) else x for x in inputs]
        self.nodes.append(helper.make_node(op_type, operands, names, **attributes))
        return names if outputs else names[0]

    def offer(self, name, shape, exact=False):
        """Makes a tensor available to later steps."""
        require(fits(shape))
        self.values.append(Value(name, tuple(shape), exact))
        return self.values[-1]

    def apply(self, op_type, *inputs, shape=None, exact=False, **attributes):
        """`node` and `offer`. The shape is by default the first input's."""
        return self.offer(self.node(op_type, *inputs, **attributes), inputs[0].shape if shape is None else shape, exact)

    def attempt(self, step):
        """Takes a step, or leaves the graph as it was and gives False."""
        lists = [self.nodes, self.values, self._inputs, self._constants]
        lengths = [len(items) for items in lists]
        try:
            step(self)
        except DoesNotFit:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            return False
        return True

    @contextlib.contextmanager
    def subgraph(self):
        """Gives the list that collects the nodes."""
        outer = self.nodes, self.values, self.iterations, self.depth
        self.nodes, self.values, self.iterations, self.depth = [], [*self.values], [*self.iterations], self.depth + 1
        try:
            yield self.nodes
        finally:
            self.nodes, self.values, self.iterations, self.depth = outer

    def pick(self, wanted=lambda x: True):
        """A visible value, most often a recent one, so that chains form."""
        candidates = [x for x in self.values if wanted(x)]
        require(candidates)
        return candidates[-1 - int(self.random.expovariate(0.6)) % len(candidates)]

    def pick_axis(self, wanted=lambda size: True):
        x = self.pick(lambda x: any(map(wanted, x.shape)))
        return x, self.random.choice([axis for axis, size in enumerate(x.shape) if wanted(size)])

    def spelled(self, axis, rank):
        return self.choose(axis, axis - rank)

    def fixed_size(self, most=70):
        return fixed(self.random.choice([n for n in NOTABLE if 1 <= n <= most]))

    def any_size(self):
        return self.random.choice(SYMBOLS) if self.chance(0.6) else self.fixed_size(self.choose(4, 70))

    def constant(self, data, dtype=np.int64):
        self._constants.append(numpy_helper.from_array(np.asarray(data, dtype), self.name("c")))
        return self._constants[-1].name

    def input(self, shape, dtype, make):
        """`make` takes a numpy generator, the actual shape and the symbols. Some inputs keep their sizes secret."""
        name, secret = self.name("x"), self.chance(0.1)
        sizes = [s.most if s.is_fixed else None if secret else s.name for s in shape]
        self._inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), sizes)
        )
        self._makers[name] = lambda rng, symbols: np.array(make(rng, [s.at(symbols) for s in shape], symbols), dtype)
        return name

    def integers(self, numbers):
        """An operand such as bounds, which is now and then known only at run time."""
        if self.chance(0.85):
            return self.constant(numbers)
        return self.input([fixed(len(numbers))], np.int64, lambda *_: numbers)

    def fresh(self, shape, scale=1.0):
        """A new constant or input, uniform within `scale` of zero."""
        require(fits(shape))
        known = tuple(size if size.at else ONE for size in shape)
        if all(size.is_fixed for size in known) and self.chance(0.7):
            name = self.constant(self._numbers.uniform(-scale, scale, [size.most for size in known]), np.float32)
        else:
            name = self.input(known, np.float32, lambda rng, actual, _: rng.uniform(-scale, scale, actual))
        if known != tuple(shape):
            name = self.node("Expand", name, self.shape_tensor(shape))
        return Value(name, tuple(shape), exact=True)

    def tensor(self, shape):
        """Some value of this shape, old or new."""
        if any(x.shape == tuple(shape) for x in self.values) and self.chance(0.8):
            return self.pick(lambda x: x.shape == tuple(shape))
        return self.fresh(shape)

    def size_tensor(self, size):
        """A size as a vector of one element, read from a value that has it."""
        if size.is_fixed:
            return self.constant([size.most])
        if not any(size in x.shape for x in self.values):
            require(size.at)
            return self.input([ONE], np.int64, lambda rng, actual, symbols: [size.at(symbols)])
        x = self.pick(lambda x: size in x.shape)
        return self.node("Gather", self.node("Shape", x), self.constant([x.shape.index(size)]))

    def size_scalar(self, size):
        return self.node("Squeeze", self.size_tensor(size), self.constant([0]))

    def shape_tensor(self, shape):
        if all(size.is_fixed for size in shape):
            return self.constant([size.most for size in shape])
        return self.node("Concat", *map(self.size_tensor, shape), axis=0)

    def model(self, outputs):
        results = [declare(x.name, x.rank) for x in outputs]
        graph = helper.make_graph(self.nodes, "random", self._inputs, results, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)

    def feed(self, symbols):
        rng = np.random.default_rng(list(symbols.values()))
        return {x.name: self._makers[x.name](rng, symbols) for x in self._inputs}
