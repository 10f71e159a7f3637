"""Times programs in plain PyTorch beside eager PyTorch, in turns and on one thread: ./dev bench --programs [NAME...]"""

import argparse
import statistics
import sys
import time
import timeit
from functools import partial

import numpy as np
import torch
from programs import PROGRAMS, assert_agrees, core

import pliant

ROUNDS, TURN_SECONDS = 9, 0.03
MOST_SECONDS_TO_COMPILE, LEAST_SPEEDUP, LEAST_MEAN_SPEEDUP = 20, 2, 20


def measure(name):
    """The seconds to compile it, the seconds that it takes on its last input, and its speed over eager."""
    torch.manual_seed(0)
    module, cases = PROGRAMS[name]()
    start = time.perf_counter()
    model = pliant.from_torch(module.eval(), cases[0], threads=1)
    compiling = time.perf_counter() - start
    for inputs in cases:
        assert_agrees(model, module, inputs)
    calls = partial(model.run, [np.asarray(value) for value in cases[-1]]), partial(module, *cases[-1])
    counts = [int(TURN_SECONDS / timeit.timeit(call, number=1)) + 1 for call in calls]
    turns = [[timeit.timeit(call, number=n) / n for call, n in zip(calls, counts, strict=True)] for _ in range(ROUNDS)]
    return compiling, statistics.median(x for x, _ in turns), statistics.median(eager / ours for ours, eager in turns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    names = parser.parse_args().names or list(PROGRAMS)
    if unknown := set(names) - set(PROGRAMS):
        parser.error(f"expected names among {', '.join(PROGRAMS)}, found {', '.join(unknown)}")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    targeted = {name for name, build in PROGRAMS.items() if build.__module__ == core.__name__}
    speedups, misses = {}, []
    print("| Program | Compiling, s | Pliant, µs | Speed over eager |\n| --- | ---: | ---: | ---: |")
    for name in names:
        compiling, seconds, speedups[name] = measure(name)
        print(f"| `{name}` | {compiling:.1f} | {seconds * 1e6:,.0f} | {speedups[name]:.1f}x |", flush=True)
        if compiling > MOST_SECONDS_TO_COMPILE or (name in targeted and speedups[name] < LEAST_SPEEDUP):
            misses.append(name)
    if len(speedups) == len(PROGRAMS):
        mean, others = (statistics.geometric_mean(map(speedups.get, x)) for x in (targeted, PROGRAMS.keys() - targeted))
        print(f"Geometric means: {mean:.1f}x for those in core.py, and {others:.1f}x for the others")
        misses += ["the geometric mean"] * (mean < LEAST_MEAN_SPEEDUP)
    return f"targets missed by {', '.join(misses)}" if misses else 0


if __name__ == "__main__":
    sys.exit(main())
