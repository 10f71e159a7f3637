"""Serves a model from Ray Serve replicas on a running cluster, until SIGINT or SIGTERM.

python samples/ray_serve.py MODEL --replicas 2
curl localhost:8000 -d '{"x": [[1, 2, 3]]}'
"""

import argparse
import asyncio
import signal
from typing import Any

import numpy as np
import ray
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse

import pliant


class Replica:
    """Takes a JSON object with nested lists for each input, and answers with one for each output."""

    def __init__(self, model: pliant.Model) -> None:
        self._model = model
        self._types = {port.name: port.dtype for port in model.inputs}
        self._headers = {"Ray-Node": ray.get_runtime_context().get_node_id()}

    def _answer(self, question: Any) -> dict[str, Any]:
        if not isinstance(question, dict):
            raise ValueError(f"expected a JSON object with the inputs {list(self._types)}")
        inputs = {name: np.array(value, self._types.get(name)) for name, value in question.items()}
        outputs = self._model.run(inputs, timeout=10)
        return {port.name: value.tolist() for port, value in zip(self._model.outputs, outputs, strict=True)}

    async def __call__(self, request: Request) -> JSONResponse:
        try:
            # A run releases the GIL, so on a thread it leaves the replica free to answer health checks.
            answer = await asyncio.to_thread(self._answer, await request.json())
            return JSONResponse(answer, headers=self._headers)
        except (pliant.InputError, pliant.RunError, OverflowError, TypeError, ValueError) as error:
            return JSONResponse({"error": str(error)}, status_code=400)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a source model or an executable")
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each replica")
    given = parser.parse_args()

    # Compiled once, here. It reaches the replicas as a pickle, so their nodes need neither the file nor the compiler.
    model = pliant.load(given.model, threads=given.threads)
    ray.init(address="auto")
    deployment = serve.deployment(num_replicas=given.replicas, ray_actor_options={"num_cpus": given.threads})(Replica)
    serve.run(deployment.bind(model), name="pliant")
    # A process that a script starts in the background inherits SIGINT as ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        print("serving", flush=True)
        signal.pause()
    except KeyboardInterrupt:
        serve.delete("pliant")


if __name__ == "__main__":
    main()
