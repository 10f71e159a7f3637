"""From a live PyTorch module to a model. PyTorch is imported only when one of these is called."""

import contextlib
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pliant._errors import Error, UnsupportedError, UsageError
from pliant._model import Model, load

if TYPE_CHECKING:
    from pliant._torch_examples import Example

Axes = Mapping[int, str | None] | Sequence[int] | None
Route = Literal["export", "script", "trace"]


class FrozenTraceWarning(UserWarning):
    """Tracing turned a value into a constant, so a loop or a branch on it always goes as it did for the example."""


def from_torch(
    module: Any,
    example_inputs: Any,
    dynamic: Mapping[str, Axes] | Sequence[Axes] | None = None,
    *,
    route: Route | None = None,
    tolerance: float = 1e-3,
    **options: Any,
) -> Model:
    """Compiles a torch.nn.Module, as it is in eval mode, and checks the result against it at two sizes.

    Args:
        module: The module. It is left as it was.
        example_inputs: A tensor, a tuple of arguments, or a dict of them by name.
        dynamic: The axes that vary, for each input by name or by position: {"x": {0: "batch", 1: "seq"}}, or
            {"x": [0, 1]}. By default, every axis on which the module accepts another size.
        route: Which of torch.export, torch.jit.script and torch.jit.trace to use. By default, the first of them whose
            result keeps those axes dynamic and agrees with the module.
        tolerance: The error that the check allows, as a part of an output's largest magnitude.
        options: As for `pliant.load`, such as `threads` or `stateful`.
    """
    from pliant import _torch_routes
    from pliant._torch_examples import Example, find_axes

    if route is not None and route not in _torch_routes.ROUTES:
        raise UsageError(f"route must be one of {', '.join(_torch_routes.ROUTES)}, not {route!r}")
    failures = []
    with _torch_routes.for_inference(module), tempfile.TemporaryDirectory() as folder:
        example = find_axes(Example.of(module, example_inputs), dynamic)
        for name in [route] if route else _torch_routes.ROUTES:
            try:
                return _convert(example, name, Path(folder, type(module).__name__), tolerance, options)
            except UsageError:
                raise
            except (Error, _torch_routes.RouteError) as error:
                failures.append(f"\n  {name}: {str(error).replace(folder + '/', '')}")
    raise UnsupportedError(f"cannot compile {type(module).__name__} with {example.describe_axes()}:{''.join(failures)}")


def _convert(example: "Example", route: str, path: Path, tolerance: float, options: Mapping[str, Any]) -> Model:
    from pliant import _compiler
    from pliant._torch_check import first_difference
    from pliant._torch_routes import RouteError, save

    frozen = save(example.without_ones(), route, path)
    model = load(path, shapes=example.shapes(_compiler.declared_inputs(path)), **options)
    where = f" at {', '.join(frozen)}" if frozen else ""
    advice = "; let the module be scripted, use torch.cond or torch.while_loop, or name fewer axes in `dynamic`"
    for trial in (example, example.at_other_size()):
        if difference := first_difference(model, trial, tolerance):
            is_frozen = route == "trace" and trial is not example
            raise RouteError(
                f"tracing has frozen a loop or a branch{where}: {difference}{advice}" if is_frozen else difference
            )
    if frozen:
        message = f"tracing may have frozen a loop or a branch{where}: other inputs take the example's path"
        warnings.warn(message, FrozenTraceWarning, stacklevel=3)
    return model


@contextlib.contextmanager
def dynamic_rnn_lengths() -> Iterator[None]:
    """Within this, torch.export leaves the length of nn.RNN, nn.GRU and nn.LSTM dynamic. It is not thread-safe."""
    from pliant._torch_routes import shape_only_recurrence

    with shape_only_recurrence():
        yield
