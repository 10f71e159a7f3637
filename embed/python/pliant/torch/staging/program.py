"""Runs a program on stand-ins for its inputs, and so builds its model."""

import inspect
import sys
import traceback
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch

from pliant import _compiler, _runtime
from pliant._errors import ModelError
from pliant._model import LiveModel, Model, load
from pliant._stream import checked_pairs
from pliant.torch._examples import Example
from pliant.torch._patches import plain_attention
from pliant.torch.staging import hooks, messages, pools, ports
from pliant.torch.staging.branches import refusing_limits
from pliant.torch.staging.refusals import Refusal, is_framework, lines_of
from pliant.torch.staging.staging import Plan, Restart, Staging, Undecided
from pliant.torch.staging.state import State

_MOST_RUNS = 200
_DEEPEST = 6000
"""Each call and each block of the program takes several frames of Python's."""


class Program:
    """The arguments with the `fixed` names are numbers that keep the example's values."""

    def __init__(self, example: Example, fixed: Collection[str], plan: Plan) -> None:
        self._example, self._arguments = example, ports.Arguments(example, fixed)
        self.plan, self.state = plan, State(example)
        self._pairs: dict[str, str] = {}

    def compile(self, options: Mapping[str, Any]) -> Model:
        build, name = self._build, Path(self._example.name)
        for _ in range(_MOST_RUNS):
            self.state.prepare()
            self._pairs = self.state.pairs()
            try:
                source = LiveModel(name, _runtime.Source(name, _compiler.front_end(build)))
                return load(source, **{**options, "state": self._pairs | checked_pairs(options.get("state"))})
            except Restart:
                continue
        raise Refusal("what this program keeps between calls never settles into one form")

    def _build(self, stage: _compiler.Stage) -> None:
        limit, generator = sys.getrecursionlimit(), torch.get_rng_state()
        sys.setrecursionlimit(max(limit, _DEEPEST))
        try:
            with plain_attention(), Staging(stage, self.plan, hooks.call) as staging:
                with staging.heap.inside(staging.heap.outermost), refusing_limits():
                    try:
                        self._run()
                    except Refusal as refusal:
                        self._restart_for_generator(refusal)
                        raise
                    finally:
                        pools.plan_for_refusal()
                self._refuse_unseen_effects(generator)
        finally:
            sys.setrecursionlimit(limit)
            self._example.state.restore()

    def _run(self) -> None:
        callers = len(self._arguments.inputs)
        values = ports.add_inputs(self._arguments.inputs + self.state.inputs(), callers)
        if self.state.pairs() != self._pairs:
            raise Restart
        self.state.enter(values[callers:])
        pools.open_pools()
        args, kwargs = self._arguments.call(values[:callers])
        try:
            result = hooks.call(self._example.module, *args, **kwargs)
        except Undecided as undecided:
            raise Refusal(f"this needs to know {undecided.choice.summary()}", lines=lines_of(undecided)) from None
        except RecursionError as error:
            raise Refusal(
                "calls are nested too deeply", "A recursive function must end on a condition.", lines_of(error)[-1:]
            ) from None
        except Exception as error:
            text = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
            raise Refusal(messages.without_holes(text), lines=lines_of(error)) from error
        ports.add_result(result)
        self.state.leave()

    def _restart_for_generator(self, refusal: Refusal) -> None:
        """Python cannot suspend a function in the middle of a staged branch, so such a generator gets a callback."""
        codes = [frame.f_code for frame, _ in traceback.walk_tb(refusal.__traceback__)]
        generators = [x for x in codes if x.co_flags & inspect.CO_GENERATOR and not is_framework(x.co_filename)]
        if new := {(code.co_filename, code.co_qualname) for code in generators} - self.plan.generators:
            self.plan.generators |= new
            raise Restart

    def _refuse_unseen_effects(self, generator: Any) -> None:
        way_out = "Do that in Python code whose source is in a file."
        if not torch.equal(generator, torch.get_rng_state()):
            raise Refusal(
                "code that cannot be rewritten draws random numbers, which would be the same in every run", way_out
            )
        state = self._example.state
        if changed := state.written() or state.changed():
            raise Refusal(f"code that cannot be rewritten changes {changed[0]}", way_out)
