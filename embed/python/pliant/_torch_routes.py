"""PyTorch's three ways to write a module to a file."""

import contextlib
import dataclasses
import inspect
import io
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from pliant._errors import UsageError
from pliant._torch_examples import Axis, Example, children

_LARGEST_TRIAL = 4097


class RouteError(Exception):
    """One route does not suit the module, and another may."""


@dataclasses.dataclass
class Doubts:
    """Where the module may go another way than for the example."""

    sizes: list[tuple[Axis, int]]
    frozen_lines: list[str] = dataclasses.field(default_factory=list)
    """At which tracing took a value for a constant."""


@contextlib.contextmanager
def for_inference(module: Any) -> Iterator[None]:
    if not isinstance(module, torch.nn.Module):
        raise UsageError(f"expected a torch.nn.Module, found a {type(module).__name__}")
    modes = {part: part.training for part in module.modules() if getattr(part, "training", False)}
    # The fused path of nn.TransformerEncoder gives zeros for padding, which no exporter keeps.
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    try:
        torch.backends.mha.set_fastpath_enabled(False)
        for part in modes:
            part.training = False
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)
        for part, mode in modes.items():
            part.training = mode


def _recurrence_shapes(x: Any, hx: Any, *options: Any) -> tuple[Any, ...]:
    state = list(hx) if isinstance(hx, list | tuple) else [hx]
    directions = 2 if options[5] else 1
    outputs = x.new_empty(x.shape[0], x.shape[1], directions * state[0].shape[-1])
    return (outputs, *(part.new_empty(part.shape) for part in state))


@contextlib.contextmanager
def shape_only_recurrence() -> Iterator[None]:
    """To find the shapes of a layer's results, torch.export runs its loop, which fixes the length."""
    layers = [getattr(torch.ops.aten, name).input for name in ("gru", "lstm", "rnn_tanh", "rnn_relu")]
    saved = [dict(layer.py_kernels) for layer in layers]
    keys = (torch._C.DispatchKey.CompositeImplicitAutograd, torch._C.DispatchKey.Autograd)
    try:
        for layer in layers:
            layer.py_kernels.update(dict.fromkeys(keys, _recurrence_shapes))
            layer._dispatch_cache.clear()
        yield
    finally:
        for layer, kernels in zip(layers, saved, strict=True):
            layer.py_kernels.clear()
            layer.py_kernels.update(kernels)
            layer._dispatch_cache.clear()


def _sizes_past_ranges(example: Example, program: Any) -> Iterator[tuple[Axis, int]]:
    """A branch on a size makes torch.export narrow its range to the example's side."""
    nodes = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    fakes = [node.meta["val"] for node in nodes if isinstance(node.meta.get("val"), torch.Tensor)]
    for name, fake in zip(example.tensors(), fakes, strict=False):
        for axis, size in enumerate(fake.shape):
            if isinstance(size, torch.SymInt) and (bounds := program.range_constraints.get(size.node.expr)):
                edges = (bounds.lower - 1, bounds.upper + 1)
                yield from (((name, axis), int(edge)) for edge in edges if 1 < edge <= _LARGEST_TRIAL)


def _export(example: Example, path: Path, doubts: Doubts) -> None:
    sizes, tensors = torch.export.ShapesCollection(), example.tensors()
    for name, tensor in tensors.items():
        axes = [axis for group in example.groups for owner, axis in group.axes if owner == name]
        sizes[tensor] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    with shape_only_recurrence():
        program = torch.export.export(example.module, *example.call(), dynamic_shapes=sizes)
    doubts.sizes.extend(_sizes_past_ranges(example, program))
    with path.open("wb") as file:
        torch.export.save(program, file)


def _script(example: Example, path: Path, doubts: Doubts) -> None:
    torch.jit.script(example.module).save(path)


def _traceable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _traceable(child) for key, child in value.items() if child is not None}
    return tuple(_traceable(child) for _, child in children(value) if child is not None) if children(value) else value


def _trace(example: Example, path: Path, doubts: Doubts) -> None:
    names = [name for name in example.arguments if any(path.split(".")[0] == name for path in example.tensors())]

    def forward(self: Any, *values: Any) -> Any:
        args, kwargs = example.call(dict(zip(names, values, strict=True)))
        return _traceable(self.module(*args, **kwargs))

    # Tracing takes tensors only, by position, and names them after this.
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ["self", *names]]
    forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper = type("Traced", (torch.nn.Module,), {"forward": forward})()
    wrapper.module = example.module
    values = tuple(_traceable(example.arguments[name]) for name in names)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.jit.trace(wrapper, values, strict=False, check_trace=False).save(path)
    doubts.frozen_lines.extend(
        f"{Path(warning.filename).name}:{warning.lineno}"
        for warning in caught
        if issubclass(warning.category, torch.jit.TracerWarning)
        and str(warning.message).startswith(("Converting a tensor", "Iterating over a tensor", "Using len"))
        and not Path(warning.filename).is_relative_to(Path(torch.__file__).parent)
    )


ROUTES = {"export": _export, "script": _script, "trace": _trace}


def save(example: Example, route: str, path: Path, doubts: Doubts) -> None:
    # An export that fails prints its whole graph.
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        try:
            ROUTES[route](example, path, doubts)
        except Exception as error:
            lines = [line.strip() for line in str(error).splitlines() if line.strip()]
            raise RouteError(f"PyTorch failed with {type(error).__name__}: {' '.join(lines[:3])[:400]}") from error
        finally:
            example.state.restore()
