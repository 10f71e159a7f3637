"""Times engines in turns, so that a machine's slow spells fall on all of them."""

import time

from engine import Engine
from report import Comparison

TURN_SECONDS = 0.1
# ONNX Runtime's workers spin for a while after a run, on cores that the next engine needs.
SETTLE_SECONDS = 0.1


def take_turns(running: dict[str, Engine], result: Comparison, threads: int, rounds: int) -> None:
    for _ in range(rounds):
        for name, engine in running.items():
            time.sleep(SETTLE_SECONDS if threads > 1 else 0)
            result.engines[name].turns.append(engine.ask("time", TURN_SECONDS))
    for name, engine in running.items():
        result.engines[name].peak_bytes = engine.ask("peak_bytes")
