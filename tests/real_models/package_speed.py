"""Times each example of package_examples.py on both runtimes, from loading its models to its last result."""

import argparse
import sys

from package_examples import EXAMPLES, outcome

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(EXAMPLES)}; by default, all")
    parser.add_argument("--turns", type=int, default=3, help="how many processes of each to take the fastest of")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - EXAMPLES.keys():
        parser.error(f"expected names among {list(EXAMPLES)}, found {sorted(unknown)}")

    slower = []
    print("| Example | ONNX Runtime, s | Pliant, s | Speed over ONNX Runtime |\n| --- | ---: | ---: | ---: |")
    for name in arguments.names or EXAMPLES:
        # The first of Pliant's turns may compile, and is then not the fastest.
        turns = [[outcome(name, on_pliant)[1] for on_pliant in (False, True)] for _ in range(arguments.turns)]
        theirs, ours = map(min, zip(*turns, strict=True))
        print(f"| `{name}` | {theirs:.3f} | {ours:.3f} | {theirs / ours:.2f}x |", flush=True)
        if ours > theirs:
            slower.append(name)
    if slower:
        sys.exit(f"slower than on ONNX Runtime: {', '.join(slower)}")
