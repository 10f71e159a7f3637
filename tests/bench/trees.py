"""Times tree ensembles beside ONNX Runtime, for one row and for 1,000, and how long they take to compile."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import boosters
import numpy as np
import onnx
from engine import Engine, agree
from report import Comparison, Figures, write_table
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from turns import take_turns

TARGET = 3
LONGEST_LOAD_SECONDS = 2


def random_forest() -> onnx.ModelProto:
    x = np.random.default_rng(0).standard_normal((4000, boosters.FEATURES), np.float32)
    trees = RandomForestClassifier(100, max_depth=10, random_state=0)
    pipeline = make_pipeline(StandardScaler(), trees).fit(x, x[:, 0] * x[:, 1] + x[:, 2] > 0)
    return to_onnx(pipeline, x[:1], options={id(trees): {"zipmap": False}})


MODELS = {
    "forest": random_forest,
    "lightgbm": lambda: boosters.lightgbm_model(500, classes=2),
    "xgboost": lambda: boosters.xgboost_model(500, classes=2),
}


def features(name: str, rows: int) -> np.ndarray:
    if name == "forest":
        return np.random.default_rng(rows).standard_normal((rows, boosters.FEATURES), np.float32)
    return boosters.table(rows)[0]


def compare(path: Path, x: np.ndarray, threads: int, rounds: int) -> Comparison:
    result = Comparison(0)
    with ExitStack() as stack:
        cache = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        running = {
            name: stack.enter_context(Engine(name, path, [{"X": x}], threads, cache))
            for name in ("onnxruntime", "pliant")
        }
        result.engines = {name: Figures(engine.load()) for name, engine in running.items()}
        if not agree(*(engine.ask("outputs") for engine in running.values())):
            raise SystemExit(f"{path.stem}: Pliant's results are not ONNX Runtime's")
        take_turns(running, result, threads, rounds)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench --trees", description=__doc__)
    parser.add_argument("models", nargs="*", help=", ".join(MODELS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--docs", action="store_true", help="rewrites the figures of this run in docs/")
    options = parser.parse_args()
    if unknown := set(options.models) - MODELS.keys():
        parser.error(f"no model is named {min(unknown)}; there are {', '.join(MODELS)}")

    table, missed = [["Model", "Rows", "Pliant, µs", "ONNX Runtime, µs", "Speed", "Compiles in, s"]], []
    for name in options.models or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(MODELS[name](), path := Path(folder, f"{name}.onnx"))
            for rows in (1, 1000):
                result = compare(path, features(name, rows), options.threads, options.rounds)
                ours, theirs = result.engines["pliant"], result.engines["onnxruntime"]
                speed, load = result.speedup("onnxruntime"), ours.ready_seconds
                times = [f"{1e6 * figures.seconds:,.1f}" for figures in (ours, theirs)]
                table.append([f"`{name}`", f"{rows:,}", *times, f"{speed:.1f}x", f"{load:.2f}"])
                print(f"{name}, {rows} row(s): {times[0]} µs, {speed:.2f}x onnxruntime, from source in {load:.2f} s")
                if speed < (floor := TARGET if options.threads == 1 else 1):
                    missed.append(f"{name}, {rows} row(s): {speed:.2f}x the speed, where the target is {floor}x")
                if load > LONGEST_LOAD_SECONDS:
                    missed.append(f"{name}: loads in {load:.2f} s, where the limit is {LONGEST_LOAD_SECONDS} s")
    if options.docs:
        write_table("trees", table)
    for miss in missed:
        print(f"MISSED {miss}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
