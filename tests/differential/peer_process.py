"""ONNX Runtime in a process of its own, since some empty tensors crash it."""

import functools
import multiprocessing
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import onnx
from harness import onnx_runtime


@functools.lru_cache(maxsize=1)
def _session(serialized):
    return onnx_runtime(onnx.load_from_string(serialized))


def _run(serialized, feed):
    try:
        return _session(serialized).run(None, feed)
    except Exception as error:
        raise RuntimeError(f"ONNX Runtime: {error}") from None  # Its own exceptions cannot be pickled.


class PeerProcess:
    def __init__(self):
        self._start()

    def _start(self):
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def run(self, model, feed):
        try:
            return self._pool.submit(_run, model.SerializeToString(), feed).result()
        except BrokenExecutor:
            self._start()
            raise

    def close(self):
        self._pool.shutdown()
