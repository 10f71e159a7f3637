"""Runs an ONNX model on Pliant and on the ONNX Runtime that is installed, and compares them."""

import argparse
import importlib.util
import math
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from pliant import _runtime
from pliant._errors import Error, FileError, RunError, UsageError
from pliant.compare._agreement import agreement, describe
from pliant.compare._inputs import feed_for
from pliant.compare._runtimes import ONNX_RUNTIME, PLIANT, Measurement, Runtimes
from pliant.onnxruntime import _installed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("pliant compare", description=__doc__)
    parser.add_argument("model", metavar="MODEL", type=Path, help="an ONNX model")
    for flags, form, meaning in [
        (
            ["-i", "--input"],
            "NAME=FILE",
            "an input, from .npy, .npz or .pb; or FILE.npz for several. Others are random",
        ),
        (["--dim"], "NAME=SIZE", "a size for random inputs: seq=500, or x:0=4 for axis 0 of x"),
    ]:
        parser.add_argument(*flags, metavar=form, action="append", default=[], help=meaning)
    cpus = len(os.sched_getaffinity(0))
    parser.add_argument("--threads", type=int, default=cpus, help="for both; by default, every CPU that may be used")
    parser.add_argument("--seconds", type=float, default=1, help="how long to time each runtime; by default, 1")
    parser.add_argument("--tolerance", type=float, default=1e-3, help="the largest relative error; by default, 1e-3")
    arguments = parser.parse_args()
    for name in ("threads", "seconds", "tolerance"):
        if not 0 < getattr(arguments, name) < math.inf:
            parser.error(f"--{name}: expected a number above 0, found {getattr(arguments, name)}")
    return arguments


def duration(seconds: float) -> str:
    unit, scale = ("us", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.2f} {unit}"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:.0f} MiB"


def print_costs(compiling: Measurement, ours: Measurement, theirs: Measurement, threads: int) -> None:
    def row(label: str, our_cost: float, their_cost: float, form: Callable[[float], str]) -> None:
        print(f"{label:26}{form(our_cost):>14}{form(their_cost):>22}{our_cost / their_cost:8.2f}")

    print(f"\n{'':26}{f'{PLIANT} {ours.version}':>14}{f'{ONNX_RUNTIME} {theirs.version}':>22}{'ratio':>8}")
    row(f"run, on {threads} thread{'s' * (threads > 1)}", ours.run_seconds, theirs.run_seconds, duration)
    row("start, from the cache", ours.start_seconds, theirs.start_seconds, duration)
    row("start, compiling", compiling.start_seconds, theirs.start_seconds, duration)
    row("memory, from the cache", ours.peak_bytes, theirs.peak_bytes, mebibytes)
    row("memory, compiling", compiling.peak_bytes, theirs.peak_bytes, mebibytes)


def first_run(runtimes: Runtimes, model: Path) -> Measurement:
    """Pliant's. If it fails, ONNX Runtime shows whether the inputs are to blame, as random ones often are."""
    try:
        return runtimes.measure(PLIANT, model)
    except RunError as ours:
        try:
            runtimes.measure(ONNX_RUNTIME, model)
        except RunError as theirs:
            raise RunError(f"{ours}\n{theirs}\nboth fail, so check the inputs, which -i and --dim set") from None
        raise RunError(f"{ours}\n{ONNX_RUNTIME} runs the model on the same inputs") from None


def compare(arguments: argparse.Namespace, folder: Path) -> bool:
    model, tolerance = arguments.model, arguments.tolerance
    source = _runtime.Source(model)
    if source.is_executable or model.suffix in (".pt", ".pt2", ".pir"):
        raise FileError(f"{model}: expected an ONNX model, as ONNX Runtime has to run it too")
    if not _installed.package_folder():
        raise FileError(f"{sys.executable} has no ONNX Runtime to compare with; `pip install onnxruntime` adds it")
    runtimes = Runtimes(folder, feed_for(source.declared_inputs(), arguments.input, arguments.dim), arguments.threads)
    compiling = first_run(runtimes, model)
    ours, theirs = (runtimes.measure(runtime, model, arguments.seconds) for runtime in (PLIANT, ONNX_RUNTIME))
    print_costs(compiling, ours, theirs, arguments.threads)

    print()
    outputs = {name: agreement(ours.outputs[name], value, tolerance) for name, value in theirs.outputs.items()}
    for name, result in outputs.items():
        print(f"{'agrees ' if result.holds else 'differs'}  {name}  {describe(theirs.outputs[name])}  {result.text}")
    differing = [name for name, result in outputs.items() if not result.holds]
    if differing and not importlib.util.find_spec("onnx"):
        print("\nfinding the first node that differs needs the onnx package; `pip install onnx` adds it")
    elif differing:
        from pliant.compare._first_node import first_difference

        print("\nrunning parts of the graph on both", flush=True)
        print(*first_difference(model, differing, runtimes, tolerance), sep="\n")
    return not differing


def main() -> int:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="pliant-compare-") as folder:
            return 0 if compare(arguments, Path(folder)) else 1
    except (Error, MemoryError, OSError) as error:
        sys.stdout.flush()
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
