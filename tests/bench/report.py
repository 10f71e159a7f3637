"""What a comparison measured, and how it is shown: on the terminal, and as the tables and the chart of the docs."""

import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[2] / "docs"
PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
UNQUANTIZED = "fp32"  # Pliant itself, as the peer of a model that is compiled with --weights.
ONE_THREAD = "one thread"  # Pliant itself, as the peer of Pliant on more threads.


class Cost(NamedTuple):
    """A row of the table of growth."""

    what: str
    figure: str
    miss: str = ""


@dataclass
class Figures:
    ready_seconds: float
    turns: list[float] = field(default_factory=list)  # Seconds for a pass, in each round.
    peak_bytes: int = 0
    error: float | None = None  # Against the model before it was quantized.

    @property
    def seconds(self) -> float:
        return statistics.median(self.turns)


@dataclass
class Comparison:
    flops: float
    compile_seconds: float = 0  # From the source model to Pliant's first result.
    cached_seconds: float = 0  # The same, once the compile cache has the model.
    growth: float = 0  # The size of the executable over that of its source.
    target: float = 0
    engines: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def speedup(self, peer: str) -> float | None:
        """The median of the rounds' own ratios, from which a machine's slow spells cancel."""
        if not {peer, "pliant"} <= self.engines.keys():
            return None
        pairs = zip(self.engines[peer].turns, self.engines["pliant"].turns, strict=True)
        return statistics.median(theirs / ours for theirs, ours in pairs)

    def share_of_peak(self, engine: str, peak: float) -> float:
        return self.flops / self.engines[engine].seconds / peak


def describe(name: str, result: Comparison, peak: float) -> str:
    ratios = [f"{ratio:.2f}x {peer}" for peer in (*PEERS, UNQUANTIZED, ONE_THREAD) if (ratio := result.speedup(peer))]
    starts = f"(from source in {result.compile_seconds * 1e3:.0f} ms, cached in {result.cached_seconds * 1e3:.1f} ms)"
    lines = ["  ".join([name, *ratios, starts * bool(result.compile_seconds)])]
    for engine, figures in result.engines.items():
        has_share = result.flops and engine != ONE_THREAD  # The peak is that of all the threads.
        share = f", {result.share_of_peak(engine, peak):.0%} of peak" if has_share else ""
        error = "" if figures.error is None else f", error {figures.error:.2%}"
        lines.append(
            f"  {engine:12}{figures.seconds * 1e6:10.1f} us, first result in {figures.ready_seconds * 1e3:.1f} ms, "
            f"{figures.peak_bytes >> 20} MiB{share}{error}"
        )
    return "\n".join(lines + [f"  {engine:12}FAILED: {why}" for engine, why in result.failures.items()])


def rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def speed_table(results: dict[str, Comparison], threads: int = 1) -> list[list[str]]:
    peers = PEERS if threads == 1 else PEERS | {ONE_THREAD: "one thread"}
    rows = [["Workload", "Pliant, µs", *(f"Speed over {peer}" for peer in peers.values())]]
    for name, result in results.items():
        ratios = [f"{rounded(ratio)}x" if (ratio := result.speedup(peer)) else "fails" for peer in peers]
        rows.append([f"`{name}`", rounded(result.engines["pliant"].seconds * 1e6), *ratios])
    if threads > 1:
        return rows
    targets = ["Target", *(f"{result.target}x" if result.target else "" for result in results.values())]
    return [[*row, target] for row, target in zip(rows, targets, strict=True)]


def narrow_table(results: dict[str, Comparison]) -> list[list[str]]:
    rows = speed_table(results)
    rows[0] += ["Error", "ONNX Runtime's error", "File", "Pliant, MiB", "ONNX Runtime, MiB"]
    for row, result in zip(rows[1:], results.values(), strict=True):
        both = result.engines["pliant"], result.engines["onnxruntime"]
        row += [*(f"{rounded(100 * each.error)}%" for each in both), f"{result.growth:.2f}x"]
        row += [str(each.peak_bytes >> 20) for each in both]
    return rows


def weights_table(results: dict[str, Comparison]) -> list[list[str]]:
    rows = [["Workload", "Pliant, µs", "Speed over fp32", "Target"]]
    for name, result in results.items():
        time, ratio = rounded(result.engines["pliant"].seconds * 1e6), rounded(result.speedup(UNQUANTIZED))
        rows.append([f"`{name}`", time, f"{ratio}x", f"{result.target}x"])
    return rows


def start_table(results: dict[str, Comparison]) -> list[list[str]]:
    rows = [["Workload", "Executable, ms", "Cached, ms", "Source, ms", "ONNX Runtime, ms"]]
    rows[0] += ["Pliant, MiB", "ONNX Runtime, MiB"]
    for name, result in results.items():
        ours, theirs = result.engines["pliant"], result.engines["onnxruntime"]
        seconds = ours.ready_seconds, result.cached_seconds, result.compile_seconds, theirs.ready_seconds
        times = [rounded(1e3 * s) for s in seconds]
        rows.append([f"`{name}`", *times, str(ours.peak_bytes >> 20), str(theirs.peak_bytes >> 20)])
    return rows


def write_table(label: str, rows: list[list[str]]) -> None:
    """Replaces the table that follows the comment <!-- label -->."""
    lines = [rows[0], ["---"] + ["---:"] * (len(rows[0]) - 1), *rows[1:]]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    path = DOCS / "performance.md"
    page = path.read_text(encoding="utf-8")
    page, count = re.subn(rf"(<!-- {label} -->\n\n)(\|.*\n)*", lambda found: found[1] + table, page)
    if not count:
        raise SystemExit(f"docs/performance.md has no table marked <!-- {label} -->")
    path.write_text(page, encoding="utf-8")


def draw_chart(results: dict[str, Comparison], path: Path) -> None:
    figure = Figure(figsize=(8, 1 + 0.32 * len(results)), layout="constrained")
    axes = figure.subplots()
    for shift, (peer, title) in zip((-0.2, 0.2), PEERS.items(), strict=True):
        bars = {row: ratio for row, result in enumerate(results.values()) if (ratio := result.speedup(peer))}
        drawn = axes.barh([row + shift for row in bars], [r - 1 for r in bars.values()], 0.4, left=1, label=title)
        axes.bar_label(drawn, [rounded(ratio) for ratio in bars.values()], padding=2, fontsize=7)
    axes.set_yticks(range(len(results)), list(results))
    axes.set(xscale="log", xlabel="Pliant's speed as a multiple of the peer's, on one thread")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.legend(loc="upper right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pliant"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def write_docs(results: dict[str, Comparison], threads: int) -> None:
    """Rewrites each table that these results have rows for."""
    weights = {name: result for name, result in results.items() if UNQUANTIZED in result.engines}
    narrow = {name: result for name, result in results.items() if result.engines["pliant"].error is not None}
    plain = {name: result for name, result in results.items() if name not in weights | narrow}
    if plain:
        write_table(f"speed, threads={threads}", speed_table(plain, threads))
    if threads > 1:
        return
    if plain:
        write_table("start and memory", start_table(plain))
        draw_chart(plain, DOCS / "performance.svg")
    if narrow:
        write_table("narrow", narrow_table(narrow))
    if weights:
        write_table("weights", weights_table(weights))
