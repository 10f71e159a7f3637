"""Runs a model on every row of a Parquet data set with Ray Data, on a running cluster.

python samples/ray_batch.py MODEL INPUT OUTPUT_FOLDER --workers 2

A row has a column of nested lists for each input, and gets one for each output. Rows may differ in shape.
"""

import argparse
from typing import Any

import numpy as np
import ray

import pliant


class Worker:
    def __init__(self, model: pliant.Model) -> None:
        self._model = model
        self._node = ray.get_runtime_context().get_node_id()

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        inputs = {port.name: np.array(row[port.name], port.dtype) for port in self._model.inputs if port.name in row}
        outputs = zip(self._model.outputs, self._model.run(inputs), strict=True)
        return row | {port.name: value.tolist() for port, value in outputs} | {"ray_node": self._node}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a source model or an executable")
    parser.add_argument("input", help="Parquet files that every node can read")
    parser.add_argument("output", help="a folder that every node can write")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rows-per-task", type=int, default=1000)
    given = parser.parse_args()

    # Rows keep the cores busy, so each worker takes one thread. The model reaches it as a pickle.
    model = pliant.load(given.model, threads=1)
    ray.init(address="auto")
    pool = ray.data.ActorPoolStrategy(size=given.workers)
    # Ray sizes tasks by their bytes, which would leave many small rows, and all their work, to one worker.
    rows = ray.data.read_parquet(given.input).repartition(target_num_rows_per_block=given.rows_per_task)
    rows.map(Worker, fn_constructor_args=[model], compute=pool, num_cpus=1).write_parquet(given.output)


if __name__ == "__main__":
    main()
