"""From a live PyTorch module to a model. PyTorch is imported only when one of these is called."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from pliant._model import Model

Axes = Mapping[int, str | None] | Sequence[int] | None
Route = Literal["python", "export", "script", "trace"]


class FrozenTraceWarning(UserWarning):
    """With route="trace": a value became a constant, so a loop or a branch on it always goes as for the example."""


def from_torch(
    module: Any,
    example_inputs: Any,
    dynamic: Mapping[str, Axes] | Sequence[Axes] | None = None,
    *,
    route: Route | None = None,
    tolerance: float = 1e-3,
    **options: Any,
) -> Model:
    """Compiles a PyTorch program as it is written, and checks the result against it at several sizes.

    Args:
        module: A torch.nn.Module or a function. Modules run in eval mode, and are left as they were.
        example_inputs: A tensor, a tuple of arguments, or a dict of them by name.
        dynamic: The axes that vary, for each input by name or by position: {"x": {0: "batch", 1: "seq"}}, or
            {"x": [0, 1]}. By default, every axis on which the module accepts another size.
        route: "python" runs the program's own code, and is tried first. "export", "script" and "trace" go through
            torch.export, torch.jit.script and torch.jit.trace. A trace that has turned a tensor or a size into a Python
            value is taken only if this is "trace".
        tolerance: The error that the check allows, as a part of an output's largest magnitude.
        options: As for `pliant.load`, such as `threads` or `stateful`. The check is made before `weights` rounds
            anything.
    """
    from pliant.torch._conversion import convert

    model, notes = convert(module, example_inputs, dynamic, route, tolerance, options)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return model


@contextlib.contextmanager
def dynamic_rnn_lengths() -> Iterator[None]:
    """Within this, torch.export leaves the length of nn.RNN, nn.GRU and nn.LSTM dynamic. It is not thread-safe."""
    from pliant.torch._patches import shape_only_recurrence

    with shape_only_recurrence():
        yield
