"""Random programs of nested loops, branches and exits give what Python gives."""

import linecache
import os
import random

import numpy as np
import pytest
import torch

import pliant

COUNT = int(os.environ.get("PLIANT_RANDOM_PROGRAMS", "25"))
INPUTS = [torch.tensor(x) for x in ([3, 1, 4, 1], [0], [5, 9, 2, 6, 5, 3, 0], [2, 7], [8, 8, 0, 1, 7])]

PROLOGUE = """
class Box:
    def __init__(self, value):
        self.value = value

def program(x):
    a, b, c, best = 1, len(x), 0, None
    t, items, box, named = torch.zeros(2, dtype=torch.long), [2], Box(3), {"k": 0}
"""
NUMBERS = ["a", "b", "c", "1", "2", "len(x)", "len(items)", "int(t[0])", "box.value", 'named["k"]', "items[-1]"]
FORMS = {
    "N": [
        *NUMBERS,
        *("(N + N)", "(N - N)", "(N // 2)", "int(x[N % len(x)])", "(N if C else N)", "max(N, N)", "(N or N)"),
        *("sum(v for v in items if v > N)", "(N if best is None else best[0])", "next((v for v in items if C), N)"),
    ],
    "C": ["N < N", "N == N", "N % 2", "(C and C)", "(C or C)", "not C", "t.sum() > N", "any(v > N for v in items)"],
}
STATEMENTS = [
    *(f"{name} = N % 11" for name in ("a", "b", "c", "box.value", 'named["k"]', "items[0]", "t[N % 2]")),
    *("a, b = b, a", "c += 1", "t = (t + N) % 13", "t += 1", "t = t.flip(0)", "best = (N % 11, t * 1)", "best = None"),
    *("items.append(N % 11)", "items = items[-3:]", "items.sort()", "box = Box(N % 11)", "items = [N % 11, 4]"),
]
# Each leaves some variables dead.
RESULTS = [
    "a, b, c",
    "t[0].item(), sum(items), box.value",
    'named["k"], a, -1 if best is None else best[1].sum().item()',
]


def expanded(text, rng, depth=0):
    def part(letter):
        forms = FORMS[letter] if depth < 2 else NUMBERS if letter == "N" else ["N < N"]
        return expanded(rng.choice(forms), rng, depth + 1)

    words = text.replace("None", "\0")
    return "".join(part(letter) if letter in FORMS else letter for letter in words).replace("\0", "None")


def block(rng, depth, is_in_loop):
    for _ in range(rng.randint(2, 4) if depth == 0 else rng.randint(1, 3)):
        kind = rng.choice(["plain", "plain", "exit", *["if", "loop"] * (depth < 3)])
        if kind == "plain":
            yield expanded(rng.choice(STATEMENTS), rng)
        elif kind == "exit":
            leave = rng.choice([f"return {rng.choice(RESULTS)}", *["break", "break", "continue"] * is_in_loop])
            yield f"if {expanded('C', rng)}: {leave}"
        else:
            heads = ["for c in range(N % 4):", "for a in x.tolist():", "for _ in range(3):", "for b in items[:4]:"]
            heads += [
                "for a in (v for v in x.tolist() if C):",
                f"n{depth} = 0\nwhile (n{depth} := n{depth} + 1) < 4 and C:",
            ]
            yield from expanded("if C:" if kind == "if" else rng.choice(heads), rng).splitlines()
            yield from (f"    {line}" for line in block(rng, depth + 1, is_in_loop or kind == "loop"))
            if rng.random() < 0.3:
                yield "else:"
                yield from (f"    {line}" for line in block(rng, depth + 1, is_in_loop))


@pytest.mark.parametrize("seed", range(COUNT))
def test_program(seed):
    rng, name, names = random.Random(seed), f"program_{seed}.py", {"torch": torch, "__name__": __name__}
    source = PROLOGUE + "".join(f"    {line}\n" for line in [*block(rng, 0, False), f"return {rng.choice(RESULTS)}"])
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), names)
    print(source)
    model = pliant.from_torch(names["program"], INPUTS[0], route="python")
    for x in INPUTS:
        np.testing.assert_array_equal(model.run([x], timeout=10), names["program"](x))
