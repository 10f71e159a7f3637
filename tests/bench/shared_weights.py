"""The memory of one process and of two on MiniLM, as PSS, which divides each page among the processes that share it."""

import argparse
import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from engine import Engine, Feed
from real_workloads import minilm

MIB = 1 << 20


def pss(process: int) -> tuple[int, int]:
    """The bytes of a whole process, and of its mappings of Pliant's copies of files."""
    text = Path(f"/proc/{process}/smaps").read_text()
    mappings = [(line, 1024 * int(kib)) for line, kib in re.findall(r"(?ms)^([0-9a-f]+-[^\n]*).*?^Pss: +(\d+)", text)]
    return sum(size for _, size in mappings), sum(size for line, size in mappings if "/memfd:pliant-" in line)


def measure(name: str, path: Path, feeds: list[Feed], count: int) -> tuple[int, int]:
    with contextlib.ExitStack() as stack:
        engines = [stack.enter_context(Engine(name, path, feeds, 1, path.with_name("cache"))) for _ in range(count)]
        for engine in engines:
            engine.load()
            engine.ask("outputs")
        whole, mapped = zip(*(pss(engine.child.pid) for engine in engines), strict=True)
    return sum(whole), sum(mapped)


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    workload, sizes = minilm(), {}
    print("| Engine | Processes | All their memory, MiB | In the shared copy, MiB |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        source, executable = workload.saved_in(Path(folder)), Path(folder, "minilm.pliant").resolve()
        subprocess.run(["pliant", "compile", source, "-o", executable], check=True)
        file_size = executable.stat().st_size
        for name, path in (("pliant", executable), ("onnxruntime", source)):
            for count in (1, 2):
                whole, mapped = sizes[name, count] = measure(name, path, workload.feeds, count)
                print(f"| {name} | {count} | {whole / MIB:.0f} | {mapped / MIB:.0f} |")
    added = sizes["pliant", 2][0] - sizes["pliant", 1][0]
    print(f"\nThe executable is {file_size / MIB:.0f} MiB, and a second process adds {added / MIB:.0f} MiB.")
    return 0 if added < file_size / 2 else 1


if __name__ == "__main__":
    sys.exit(main())
