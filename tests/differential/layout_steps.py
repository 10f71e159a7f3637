"""Steps that move elements: views, concatenation, gathering and scattering."""

import numpy as np
from random_graph import replaced, require
from sizes import ONE, derived, fixed, product, sliced, total

FAR = 2**62


def transpose(g):
    x = g.pick(lambda x: x.rank >= 2)
    order = g.random.sample(range(x.rank), x.rank)
    g.apply("Transpose", x, perm=order, shape=[x.shape[axis] for axis in order], exact=x.exact)


def strided_slice(g):
    x = g.pick(lambda x: x.rank >= 1)
    shape, bounds = list(x.shape), []
    for axis in g.random.sample(range(x.rank), min(x.rank, g.choose(1, 1, 2))):
        step = g.choose(1, 1, 1, 2, 2, 3, 4, -1, -1, -2)
        # Backwards, a start before the first element means different things to ONNX and to Python.
        start = g.choose(0, 0, 1, 2, -1, -3) if step > 0 else g.choose(FAR, -1, 2)
        end = g.choose(FAR, FAR, FAR, -1, 3, 17) if step > 0 else g.choose(-FAR, -FAR, 0)
        shape[axis] = sliced(shape[axis], start, end, step)
        require(shape[axis].most > 0)
        bounds.append((start, end, g.spelled(axis, x.rank), step))
    starts, ends, axes, steps = zip(*bounds, strict=True)
    operands = g.integers(starts), g.integers(ends), g.constant(axes), g.integers(steps)
    g.apply("Slice", x, *operands, shape=shape, exact=x.exact)


def reshape_to(g, x, shape):
    return g.apply("Reshape", x, g.shape_tensor(shape), allowzero=1, shape=shape, exact=x.exact)


def merge_axes(g):
    x = g.pick(lambda x: x.rank >= 2)
    axis = g.random.randrange(x.rank - 1)
    if g.chance(0.2):
        g.apply("Flatten", x, axis=axis + 1, shape=[product(*x.shape[: axis + 1]), product(*x.shape[axis + 1 :])])
    else:
        reshape_to(g, x, (*x.shape[:axis], product(*x.shape[axis : axis + 2]), *x.shape[axis + 2 :]))


def divide_axis(g):
    x, axis = g.pick_axis(lambda size: size.factors or (size.is_fixed and size.most > 3))
    size = x.shape[axis]
    factors = size.factors
    if not factors:
        divisor = g.random.choice([d for d in range(2, size.most + 1) if size.most % d == 0])
        factors = fixed(divisor), fixed(size.most // divisor)
    reshape_to(g, x, replaced(x.shape, axis, *g.random.sample(factors, len(factors))))


def add_axis(g):
    x = g.pick()
    axis = g.random.randint(0, x.rank)
    shape = (*x.shape[:axis], ONE, *x.shape[axis:])
    y = g.apply("Unsqueeze", x, g.constant([g.spelled(axis, x.rank + 1)]), shape=shape, exact=x.exact)
    if g.chance(0.7):
        size = g.any_size()
        target = replaced(g.choose(shape, [ONE] * y.rank), axis, size)
        g.apply("Expand", y, g.shape_tensor(target), shape=replaced(shape, axis, size), exact=x.exact)


def drop_axis(g):
    x, axis = g.pick_axis(lambda size: size == ONE)
    g.apply("Squeeze", x, g.constant([axis]), shape=replaced(x.shape, axis), exact=x.exact)


def split(g):
    x, axis = g.pick_axis(lambda size: size.least >= 2)
    size = x.shape[axis]
    count = g.choose(2, 3, 4)
    if size.is_fixed and size.most % count == 0:
        parts = [fixed(size.most // count)] * count
        names = g.node("Split", x, axis=axis, num_outputs=count, outputs=count)
    else:
        first = g.random.randint(1, size.least - 1)
        parts = [fixed(first), derived(f"({size.name}-{first})", lambda n: n - first, size)]
        names = g.node("Split", x, g.shape_tensor(parts), axis=axis, outputs=2)
    for name, part in zip(names, parts, strict=True):
        g.offer(name, replaced(x.shape, axis, part), x.exact)


def concat(g):
    x, axis = g.pick_axis()
    lengths = [x.shape[axis] if g.chance(0.6) else g.any_size() for _ in range(g.choose(1, 1, 2, 3))]
    parts = [x, *(g.tensor(replaced(x.shape, axis, length)) for length in lengths)]
    g.random.shuffle(parts)
    shape = replaced(x.shape, axis, total(*(part.shape[axis] for part in parts)))
    g.apply("Concat", *parts, axis=g.spelled(axis, x.rank), shape=shape, exact=all(part.exact for part in parts))


def pad(g):
    x, axis = g.pick_axis()
    before, after, size = g.choose(0, 1, 2), g.choose(0, 1, 3), x.shape[axis]
    # ONNX Runtime pads an empty tensor only with a constant.
    least = min(s.least for s in x.shape) and size.least
    mode = g.choose("constant", *["edge"] * (least > 0), *["reflect", "wrap"] * (least > 3))
    shape = replaced(x.shape, axis, total(size, fixed(before + after)))
    filler = g.constant(0.5, np.float32)
    g.apply("Pad", x, g.integers([before, after]), filler, g.constant([axis]), mode=mode, shape=shape, exact=x.exact)


def tile(g):
    x, axis = g.pick_axis()
    count = fixed(g.choose(2, 3))
    repeats = g.shape_tensor(replaced([ONE] * x.rank, axis, count))
    g.apply("Tile", x, repeats, shape=replaced(x.shape, axis, product(count, x.shape[axis])), exact=x.exact)


def indices(g, shape, size, unique_along=None):
    """Indices into an axis of `size`, from either end."""
    require(size.at and all(s.at for s in shape))

    def make(rng, actual, symbols):
        n = size.at(symbols)
        if unique_along is None:
            return rng.integers(-n, max(n, 1), actual)
        order = rng.random(replaced(actual, unique_along, n)).argsort(unique_along)
        return order.take(range(actual[unique_along]), unique_along) - n * rng.integers(0, 2, actual)

    if size.is_fixed and all(s.is_fixed for s in shape) and g.chance(0.5):
        return g.constant(make(np.random.default_rng(g.random.getrandbits(32)), [s.most for s in shape], {}))
    return g.input(shape, np.int64, make)


def gather(g):
    x, axis = g.pick_axis()
    size = x.shape[axis]
    counts = [g.any_size() for _ in range(g.choose(0, 1, 1, 2))] if size.least > 0 else [size]
    shape = replaced(x.shape, axis, *counts)
    if len(counts) == 1 and g.chance(0.4):
        g.apply("GatherElements", x, indices(g, shape, size), axis=axis, shape=shape, exact=x.exact)
    else:
        g.apply("Gather", x, indices(g, counts, size), axis=g.spelled(axis, x.rank), shape=shape, exact=x.exact)


def iteration_modulo(g, size):
    return g.node("Mod", g.random.choice(g.iterations), g.size_scalar(size))


def gather_by_iteration(g):
    require(g.iterations)
    x, axis = g.pick_axis(lambda size: size.least > 0)
    g.apply("Gather", x, iteration_modulo(g, x.shape[axis]), axis=axis, shape=replaced(x.shape, axis), exact=x.exact)


def scatter_into(g, x):
    require(x.rank >= 1)
    reduction = g.choose("none", "none", "add", "max")
    by_rows = g.chance(0.5)
    axis = 0 if by_rows else g.random.randrange(x.rank)
    size = x.shape[axis]
    count = fixed(g.random.randint(1, min(size.least, 4))) if size.least > 0 else size
    if by_rows and g.iterations and size.least > 0:
        row = g.node("Unsqueeze", iteration_modulo(g, size), g.constant([0]))
        return g.apply("ScatterND", x, row, g.tensor(x.shape[1:]), reduction=reduction)
    updates = g.tensor(replaced(x.shape, axis, count))
    unique_along = axis if reduction == "none" else None
    if by_rows:
        return g.apply("ScatterND", x, indices(g, [count, ONE], size, unique_along), updates, reduction=reduction)
    places = indices(g, updates.shape, size, unique_along)
    return g.apply("ScatterElements", x, places, updates, axis=axis, reduction=reduction)


def scatter(g):
    scatter_into(g, g.pick())


LAYOUT_STEPS = {
    transpose: 5,
    strided_slice: 5,
    merge_axes: 3,
    divide_axis: 3,
    add_axis: 2,
    drop_axis: 1,
    split: 3,
    concat: 5,
    pad: 1,
    tile: 1,
    gather: 3,
    gather_by_iteration: 6,
    scatter: 3,
}
