"""Random loop bodies, written as a Loop with branches or unrolled, against ONNX Runtime."""

from random import Random

import numpy as np
from harness import check, normal, parse
from tracing import WIDTH, Trace, feeds


def pytest_generate_tests(metafunc):
    first, end = map(int, metafunc.config.getoption("seeds").split(":"))
    metafunc.parametrize("seed", range(first, first + (end - first) // 4))


class Body:
    """Changes carried values in and out of nested branches, and reads their older versions too."""

    def __init__(self, seed):
        self.random, self.count = Random(seed), 0
        self.changes = ["ScatterND({}, first, {})", "ScatterND({}, last, {})", "Add({}, {})"]
        self.changes += ["Concat<axis = 0>({}, {})"] * self.random.choice([0, 0, 9])

    def define(self, lines, text):
        self.count += 1
        lines.append(f"v{self.count} = {text}")
        return f"v{self.count}"

    def recent(self, values):
        return values[-1] if self.random.random() < 0.85 else self.random.choice(values)

    def row(self, lines, versions):
        if self.random.random() < 0.6:
            return "row"
        return self.define(lines, f"ReduceMean({self.random.choice(self.random.choice(versions))}, axes)")

    def extend(self, lines, versions, depth):
        for _ in range(self.random.randint(0 if depth else 1, 2)):
            values = self.random.choice(versions)
            if depth < 2 and self.random.random() < 0.6:
                self.branch(lines, versions, depth)
            elif self.random.random() < 0.15:
                values.append(self.define(lines, f"Add(x, {self.row(lines, versions)})"))
            else:
                change = self.random.choice(self.changes)
                values.append(self.define(lines, change.format(self.recent(values), self.row(lines, versions))))

    def branch(self, lines, versions, depth):
        chosen, arms = self.random.choice([[0], [1], [0, 1], [0, 0]]), []
        for name in ("then", "else"):
            inner, own = [], [list(values) for values in versions]
            self.extend(inner, own, depth + 1)
            results = [self.define(inner, f"Identity({self.recent(own[i])})") for i in chosen]
            arms.append(f"{name}_branch = g () => ({', '.join(results)}) {{ {'  '.join(inner)} }}")
        self.count += len(chosen)
        names = [f"v{self.count - i}" for i in range(len(chosen))]
        lines.append(f"{', '.join(names)} = If({self.random.choice(['odd', 'early'])}) <{', '.join(arms)}>")
        for i, name in zip(chosen, names, strict=True):
            versions[i].append(name)


def test_carried_values_in_branches(seed):
    body, lines, versions = Body(seed), [], [["a"], ["b"]]
    body.extend(lines, versions, 0)
    results = [body.recent(values) for values in body.random.choice([versions] * 5 + [versions[::-1]])]
    results = [body.define(lines, f"Identity({name})") for name in (*results, body.row(lines, versions))]
    graph = f"""(int64 steps, float[n, 3] x) => (y, z, rows) {{
        other = Neg(x)
        y, z, rows = Loop(steps, "", x, other) <body = g (int64 t, bool go, float[?, 3] a, float[?, 3] b)
                                                      => (go, {", ".join(results)}) {{
            rest = Mod(t, two)  odd = Cast<to = 9>(rest)  early = Less(t, two)
            time = Cast<to = 1>(t)  row = Add(ones, time)  {"  ".join(lines)}
        }}>
    }}"""
    constants = {"two": 2, "first": [[0]], "last": [[-1]], "axes": [0], "ones": np.ones((1, 3), np.float32)}
    check(parse(graph, **constants), *({"steps": np.array(t), "x": normal(n, 3)} for t, n in [(1, 1), (7, 3)]))


def test_unrolled_steps(seed):
    random, g = Random(seed), Trace(Random(seed).randint(12, 20))
    weights, table = [g.weights(WIDTH, WIDTH) for _ in range(2)], g.weights(g.steps, 1, WIDTH)
    operations = [
        lambda a, b, t: g.Tanh(g.Add(a, b)),
        lambda a, b, t: g.Mul(g.Sigmoid(a), b),
        lambda a, b, t: g.Tanh(g.MatMul(a, weights[0])),
        lambda a, b, t: g.Tanh(g.Gemm(a, weights[1], b)),
        lambda a, b, t: g.Softmax(g.Sub(a, g.Gather(table, t))),
        lambda a, b, t: g.Slice(g.Concat(a, b, axis=1), [2], [2 + WIDTH], [1]),
        lambda a, b, t: g.Max(a, g.Gather("x", g.steps - 1 - t)),
    ]
    rows, outputs = g.rows(), []
    for _ in range(random.randint(1, 3)):
        carried = random.randint(0, 3)
        known = [carried + 1 + n for n in range(random.randint(2, 6))]
        cell = [(random.choice(operations), n - random.randint(1, min(n, 2)), random.randrange(n)) for n in known]
        passed = [random.randrange(known[-1] + 1) for _ in range(carried)]
        odd_step, state, steps = random.randrange(3 * g.steps), ["h0"] * carried, []
        for t, row in enumerate(rows[:: random.choice([1, -1])]):
            values = [*state, g.Neg(row) if t == odd_step else row]
            for operation, a, b in cell:
                values.append(operation(values[a], values[b], t))
            state = [values[i] for i in passed]
            steps.append(values)
        rows = [values[-1] for values in steps]
        outputs += [g.Neg(random.choice(random.choice([steps[-1], *steps]))) for _ in range(random.randint(0, 2))]
    outputs.append(g.stack(rows, random.randint(0, 2)) if random.random() < 0.7 else g.Neg(rows[-1]))
    check(g.model(outputs), *feeds(g.steps), atol=1e-4)
