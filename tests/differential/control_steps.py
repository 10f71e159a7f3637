"""Branches and loops, whose bodies are random graphs again, and the making of a whole graph."""

import numpy as np
from arithmetic_steps import ARITHMETIC_STEPS, dense_layer
from layout_steps import LAYOUT_STEPS, scatter_into
from onnx import TensorProto, helper
from random_graph import RandomGraph, declare, replaced
from sizes import ONE, SYMBOLS, Size, fixed

MOST_DEPTH = 2
MOST_TRIPS = 37


def take_steps(g, count):
    steps = LAYOUT_STEPS | ARITHMETIC_STEPS | ({branch: 3, loop: 6, scan: 3} if g.depth < MOST_DEPTH else {})
    for _ in range(count):
        while not g.attempt(*g.random.choices(list(steps), list(steps.values()))):
            pass


def result(g, x):
    """An output of a subgraph, which a node of its own must make."""
    return declare(g.node("Identity", x), x.rank)


def condition(g):
    kind = g.choose("input", "size", "data", *["iteration"] * 2 * bool(g.iterations))
    if kind == "input":
        return g.input([], np.bool_, lambda rng, *_: rng.integers(2))
    if kind == "size":
        x, axis = g.pick_axis()
        return g.node("Greater", g.size_scalar(x.shape[axis]), g.constant(g.choose(0, 1, 4)))
    if kind == "data":
        return g.node("Less", g.fresh([]), g.constant(0, np.float32))
    return g.node("Equal", g.node("Mod", g.iterations[-1], g.constant(2)), g.constant(0))


def branch(g):
    test = condition(g)
    shapes = [g.pick().shape for _ in range(g.choose(1, 1, 2))]
    # The arms may disagree on the length of the first result.
    lengths, arms = [], {}
    uneven = len(shapes[0]) > 0 and g.chance(0.3)
    for arm in ("then_branch", "else_branch"):
        with g.subgraph() as nodes:
            take_steps(g, g.choose(0, 1, 2, 3))
            if uneven:
                lengths.append(g.any_size())
                shapes[0] = replaced(shapes[0], 0, lengths[-1])
            outputs = [result(g, g.tensor(shape)) for shape in shapes]
            arms[arm] = helper.make_graph(nodes, arm, [], outputs)
    if uneven:
        either = Size(g.name("either"), min(s.least for s in lengths), max(s.most for s in lengths))
        shapes[0] = replaced(shapes[0], 0, either)
    for name, shape in zip(g.node("If", test, outputs=len(shapes), **arms), shapes, strict=True):
        g.offer(name, shape)


def contracted(g, x):
    """Keeps a carried value, and its rounding error, from growing with each trip."""
    return g.apply("Mul", g.node("Tanh", x), g.constant(0.5, np.float32), shape=x.shape)


def next_state(g, state, states):
    kind = g.choose("same", "swap", "swap", "scatter", "scatter", "cell", "cell", "blend", "any", "flip")
    if kind == "swap":
        return g.random.choice([other for other in states if other.shape == state.shape])
    if kind == "scatter":
        return scatter_into(g, state) if g.chance(0.3) else overwritten(g, state)
    if kind == "cell" and state.rank >= 1:
        return contracted(g, dense_layer(g, state, state.shape[-1]))
    if kind == "blend":
        return contracted(g, g.apply("Add", state, g.tensor(state.shape)))
    if kind == "any":
        return contracted(g, g.tensor(state.shape))
    if kind == "flip" and state.rank >= 1:
        backwards = [g.constant([number]) for number in (-1, -(2**62), g.random.randrange(state.rank), -1)]
        return g.apply("Slice", state, *backwards)
    return state


def overwritten(g, state):
    """Scatters into the state, and then reads the old one, which an update in place would have spoiled."""
    updated = scatter_into(g, state)
    g.apply("Sub", updated, state)
    return updated


def first_states(g):
    first = g.pick()
    return [first, *(g.choose(g.tensor, lambda _: g.pick())(first.shape) for _ in range(g.choose(0, 1, 2)))]


def trip_count(g):
    options = [fixed(1), fixed(2), fixed(3), SYMBOLS[2], SYMBOLS[2]]
    return g.choose(*options, *[SYMBOLS[1], SYMBOLS[3]] * (g.depth == 0))


def scanned_values(g, outer_sizes, count):
    """Values whose shapes are the same on each trip."""
    return [g.pick(lambda x: all(size.at or size in outer_sizes for size in x.shape)) for _ in range(count)]


def visible_sizes(g):
    return {size for x in g.values for size in x.shape}


def loop(g):
    firsts, trips, outer_sizes = first_states(g), trip_count(g), visible_sizes(g)
    ending = g.choose("count", "count", "count", "both", "condition")
    grows = firsts[0].rank >= 1 and g.chance(0.3)
    shapes = [x.shape for x in firsts]
    if grows:
        axis, piece = g.random.randrange(firsts[0].rank), fixed(g.choose(1, 1, 2))
        start = shapes[0][axis]
        grown = [Size(g.name("grown"), start.least, start.most + (trips.most + 1) * piece.most) for _ in range(2)]
        shapes[0] = replaced(shapes[0], axis, grown[0])
    limit = g.size_scalar(trips)
    last_trip = limit if ending == "condition" else g.size_scalar(g.choose(ONE, SYMBOLS[2]))

    with g.subgraph() as nodes:
        iteration, going = g.name("i"), g.name("going")
        g.iterations.append(iteration)
        states = [g.offer(g.name("s"), shape) for shape in shapes]
        take_steps(g, g.choose(0, 1, 2, 4))
        nexts = [next_state(g, state, states) for state in states[grows:]]
        if grows:
            parts = [states[0], contracted(g, g.tensor(replaced(shapes[0], axis, piece)))]
            joined = g.node("Concat", *parts[:: g.choose(1, 1, -1)], axis=axis)
            nexts.insert(0, g.offer(joined, replaced(shapes[0], axis, grown[1])))
        take_steps(g, g.choose(0, 0, 1))
        scans = scanned_values(g, outer_sizes, g.choose(0, 1, 1, 2))
        again = g.node("Identity", going) if ending == "count" else g.node("Less", iteration, last_trip)
        inputs = [declare(iteration, 0, TensorProto.INT64), declare(going, 0, TensorProto.BOOL)]
        inputs += [declare(x.name, x.rank) for x in states]
        outputs = [declare(again, 0, TensorProto.BOOL), *(result(g, x) for x in nexts + scans)]
        body = helper.make_graph(nodes, "body", inputs, outputs)

    controls = "" if ending == "condition" else limit, g.constant(True, np.bool_)
    names = g.node("Loop", *controls, *firsts, body=body, outputs=len(nexts + scans))
    for name, x in zip(names, nexts, strict=False):
        g.offer(name, x.shape)
    if ending != "count":
        trips = Size(g.name("trips"), 1 if ending == "condition" else min(trips.least, 1), trips.most + 1)
    for name, x in zip(names[len(nexts) :], scans, strict=True):
        offer_stack(g, name, trips, x.shape)


def offer_stack(g, name, trips, shape):
    if trips.least > 0:
        g.offer(name, (trips, *shape))
        return
    # After no trip at all, the standard leaves the other sizes open.
    length = g.node("Shape", name, end=1)
    target = g.node("Concat", length, g.shape_tensor(shape), axis=0)
    g.apply("Reshape", name, target, allowzero=1, shape=(trips, *shape))


def scan(g):
    # ONNX Runtime cannot scan an empty axis.
    sequence, axis = g.pick_axis(lambda size: size.least > 0 and size.most <= MOST_TRIPS // (1 + 8 * g.depth))
    trips, firsts, outer_sizes = sequence.shape[axis], first_states(g), visible_sizes(g)
    sequences = [sequence, *(g.tensor(sequence.shape) for _ in range(g.choose(0, 0, 1)))]
    with g.subgraph() as nodes:
        states = [g.offer(g.name("s"), x.shape) for x in firsts]
        items = [g.offer(g.name("e"), replaced(x.shape, axis), x.exact) for x in sequences]
        if items[0].rank >= 1 and states[0].rank >= 1 and g.chance(0.4):
            dense_layer(g, items[0], states[0].shape[-1])
        take_steps(g, g.choose(0, 1, 2, 4))
        nexts = [next_state(g, state, states) for state in states]
        scans = scanned_values(g, outer_sizes, g.choose(0, 1, 1, 2))
        outputs = [result(g, x) for x in nexts + scans]
        body = helper.make_graph(nodes, "body", [declare(x.name, x.rank) for x in states + items], outputs)
    axes = [g.random.randint(0, x.rank) for x in scans]
    options = {"scan_input_axes": [axis] * len(items), "scan_input_directions": [g.choose(0, 1) for _ in items]}
    if scans:
        options |= {"scan_output_axes": axes, "scan_output_directions": [g.choose(0, 1) for _ in scans]}
    names = g.node("Scan", *firsts, *sequences, body=body, num_scan_inputs=len(items), outputs=len(outputs), **options)
    stacks = [(*x.shape[:at], trips, *x.shape[at:]) for x, at in zip(scans, axes, strict=True)]
    for name, shape in zip(names, [x.shape for x in states] + stacks, strict=True):
        g.offer(name, shape)


def random_model(seed, steps):
    """A graph and its model. With fewer steps, the same seed gives the beginning of the same graph."""
    g = RandomGraph(seed)

    def first_input(g):
        shape = [g.any_size() for _ in range(g.choose(1, 2, 2, 3, 3, 4))]
        g.offer(g.input(shape, np.float32, lambda rng, actual, _: rng.uniform(-1, 1, actual)), shape, exact=True)

    while not g.attempt(first_input):
        pass
    take_steps(g, steps)
    made = {name for node in g.nodes for name in node.output}
    used = {name for node in g.nodes for name in node.input}
    # Most values that nothing uses are outputs, and a few others, which then cannot be fused away.
    computed = [x for x in g.values if x.name in made]
    return g, g.model([x for x in computed if x is computed[-1] or g.chance(0.1 if x.name in used else 0.9)])
