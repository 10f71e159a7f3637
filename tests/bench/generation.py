"""Times text generation with SmolLM2-135M in Pliant and in llama.cpp, and compares their perplexities.

docs/performance.md has the method.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import generation_files as files
import generator
import numpy as np
from engine import Child, EngineError
from llama_library import widest_instructions
from report import rounded, write_table

GGUF_KINDS = {"int4": "Q4_0", "int8": "Q8_0"}
LEAST_SPEED, MOST_PERPLEXITY = 1.1, 1.02
STEPS = 16
WINDOW = 512
# Between the engines' predictions while they are timed, in nats. Rounding the weights explains less than this.
MOST_DIVERGENCE = {"int4": 1.0, "int8": 0.05}
SETTLE_SECONDS = 0.1  # Workers spin for a while after a run, on cores that the next engine needs.


@dataclass
class Row:
    what: str
    cells: list[str]  # Weights, threads, Pliant's figure, llama.cpp's, their ratio and its target.
    miss: str = ""


@dataclass
class Setup:
    library: Path
    flash_attention: bool
    tokens: np.ndarray

    @contextmanager
    def engines(self, weights: str | None, threads: int, source: Path, room: int) -> Iterator[list[Child]]:
        """Pliant, and then llama.cpp if the weights are quantized."""
        options = {"pliant": {"path": source, "weights": weights, "cache_pairs": files.cache_pairs()}}
        if weights:
            settings = {"library": self.library, "room": room, "flash_attention": self.flash_attention}
            options["llama.cpp"] = {"path": files.quantized_gguf(GGUF_KINDS[weights]), **settings}
        with ExitStack() as stack:
            children = []
            for engine, its_options in options.items():
                children.append(stack.enter_context(generator.start(threads)))
                children[-1].ask("load", engine, its_options | {"threads": threads})
            yield children


def take_turns(engines: list[Child], request: str, tokens: np.ndarray) -> tuple[list[float], np.ndarray]:
    """Each engine's tokens a second, and the Kullback-Leibler divergence of each of Pliant's predictions."""
    answers = []
    for engine in engines:
        time.sleep(SETTLE_SECONDS)
        answers.append(engine.ask(request, tokens))
    speeds, (ours, theirs) = zip(*answers, strict=True)
    return list(speeds), (np.exp(theirs) * (theirs - ours)).sum(axis=1)


def speed_row(what: str, weights: str, threads: int, rounds: list[list[float]]) -> Row:
    ratio = statistics.median(ours / theirs for ours, theirs in rounds)
    speeds = [rounded(speed) for speed in np.median(rounds, axis=0)]
    miss = f"{ratio:.2f}x the speed of llama.cpp, where the target is {LEAST_SPEED}x" if ratio < LEAST_SPEED else ""
    return Row(what, [weights, str(threads), *speeds, f"{ratio:.2f}x", f"At least {LEAST_SPEED}x"], miss)


def speed_rows(setup: Setup, weights: str, threads: int, lengths: list[int], rounds: int) -> Iterator[Row]:
    with setup.engines(weights, threads, files.last_token_export(), max(lengths) + STEPS) as engines:
        for length in lengths:
            parts = {"prompt": setup.tokens[:length], "decoding": setup.tokens[length : length + STEPS]}
            speeds: dict[str, list[list[float]]] = {request: [] for request in parts}
            divergences: list[float] = []
            for _ in range(rounds):
                for request, tokens in parts.items():
                    both, divergence = take_turns(engines, request, tokens)
                    speeds[request].append(both)
                    divergences.extend(divergence)
            if not (mean := np.mean(divergences)) <= MOST_DIVERGENCE[weights]:
                raise EngineError(f"the engines' predictions after {length} tokens in {weights} are {mean:.2f} apart")
            yield speed_row(f"Prompt of {length:,}, tokens/s", weights, threads, speeds["prompt"])
            yield speed_row(f"Decoding after {length:,}, tokens/s", weights, threads, speeds["decoding"])


def perplexities(setup: Setup, weights: str | None, threads: int, windows: int) -> list[float]:
    texts = setup.tokens[: windows * WINDOW].reshape(windows, WINDOW)
    with setup.engines(weights, threads, files.export(), WINDOW) as engines:
        return [float(np.exp(np.mean([engine.ask("surprisals", text) for text in texts]))) for engine in engines]


def perplexity_rows(setup: Setup, formats: list[str], threads: int, windows: int) -> Iterator[Row]:
    for weights in formats:
        ours, theirs = perplexities(setup, weights, threads, windows)
        ratio = ours / theirs
        miss = f"{ratio:.3f}x that of llama.cpp, where the limit is {MOST_PERPLEXITY}x"
        cells = [weights, "", f"{ours:.2f}", f"{theirs:.2f}", f"{ratio:.3f}x", f"At most {MOST_PERPLEXITY}x"]
        yield Row("Perplexity", cells, "" if ratio <= MOST_PERPLEXITY else miss)
    (unquantized,) = perplexities(setup, None, threads, windows)
    yield Row("Perplexity", ["fp32", "", f"{unquantized:.2f}", "", "", ""])


def measure(setup: Setup, options: argparse.Namespace) -> Iterator[Row]:
    for weights in options.weights if options.rounds else ():
        for threads in options.threads:
            yield from speed_rows(setup, weights, threads, options.lengths, options.rounds)
    if options.windows:
        yield from perplexity_rows(setup, options.weights, max(options.threads), options.windows)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench --generation", description=__doc__)
    add = parser.add_argument
    add("--weights", nargs="+", choices=GGUF_KINDS, default=list(GGUF_KINDS), help="against Q4_0 and Q8_0")
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--lengths", nargs="+", type=int, default=[128, 2048], help="of the prompt, and so of the cache for decoding")
    add("--rounds", type=int, default=3, help="0 leaves out the speeds")
    add("--windows", type=int, default=8, help=f"the perplexity's text, in windows of {WINDOW} tokens")
    add("--no-perplexity", dest="windows", action="store_const", const=0)
    add("--llama-cpp", type=Path, default=files.LLAMA_CPP, metavar="FOLDER", help="another build, with lib/libllama.so")
    add("--no-flash-attention", dest="flash_attention", action="store_false", help="for llama.cpp")
    add("--docs", action="store_true", help="rewrites the figures of this run in docs/")
    return parser


def show(what: str, cells: list[str]) -> None:
    widths = (8, 9, 9, 25, 8, 15)
    print(f"{what:31}", *(cell.rjust(width) for cell, width in zip(cells, widths, strict=True)), sep="", flush=True)


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    setup = Setup(options.llama_cpp.resolve() / "lib" / "libllama.so", options.flash_attention, files.english_tokens())
    if not setup.library.exists():
        parser.error(f"there is no {setup.library}")
    if min(*options.lengths, *options.threads) < 1 or min(options.rounds, options.windows) < 0:
        parser.error("lengths and threads start from 1, and rounds and windows from 0")
    if max(max(options.lengths) + STEPS, options.windows * WINDOW) > len(setup.tokens):
        parser.error(f"the text has only {len(setup.tokens):,} tokens")

    instructions = widest_instructions(setup.library)
    if lack := {"SSE": "AVX", "NEON": "sdot"}.get(instructions):
        print(f"This llama.cpp was compiled without {lack}, so one for this CPU is faster. --llama-cpp takes one.")
    header = Row("Measure", ["Weights", "Threads", "Pliant", f"llama.cpp ({instructions})", "Ratio", "Target"])
    show(header.what, header.cells)
    rows = []
    try:
        for row in measure(setup, options):
            show(row.what, row.cells)
            rows.append(row)
    except EngineError as error:
        print(f"FAILED: {error}")
        return 1
    if options.docs:
        write_table("generation", [[row.what, *row.cells] for row in (header, *rows)])
    for row in rows:
        if row.miss:
            weights, threads, *_ = row.cells
            print(f"MISSED {row.what}, {weights}{f', {threads} thread(s)' if threads else ''}: {row.miss}")
    return int(any(row.miss for row in rows))


if __name__ == "__main__":
    sys.exit(main())
