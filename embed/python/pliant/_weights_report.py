"""How far quantizing a model's weights moves its outputs."""

import dataclasses
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from pliant._errors import UsageError
from pliant._model import load
from pliant._options import WeightFormat, checked_weights
from pliant.torch._from_torch import from_torch


@dataclasses.dataclass(frozen=True)
class OutputChange:
    """How far one output moved."""

    output: str
    error: float
    """For floats, the norm of the difference over the norm of the original. Otherwise the share that changed."""
    changed_shape: bool
    """Whether it did in any sample. `error` covers the other samples."""


@dataclasses.dataclass(frozen=True)
class WeightsReport:
    """What `pliant.report_weights` gives. It prints as the report of `pliant compile` does."""

    outputs: dict[str, OutputChange]
    """By name, with all layers quantized."""
    layers: dict[str, OutputChange]
    """For each quantized layer by name, the output that it alone moves most. The worst layer is first."""
    _text: str = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self._text


def report_weights(
    model: Any,
    samples: Sequence[Mapping[str, Any] | Sequence[Any]],
    *,
    weights: WeightFormat,
    leave_out: Sequence[str] = (),
    **options: Any,
) -> WeightsReport:
    """Measures what `weights` would do to a model. Each sample is run once for each layer, and twice more.

    Args:
        model: The path of a source model, or a torch.nn.Module, for which the first sample is also the example.
        samples: Inputs like those that the model will get, each as `Model.run` takes them.
        weights: As for `pliant.load`.
        leave_out: As for `pliant.load`.
        options: The other arguments of `pliant.load`, or for a module those of `pliant.from_torch`.
    """
    is_list = isinstance(samples, list | tuple) and all(isinstance(each, Mapping | list | tuple) for each in samples)
    if not is_list or not samples:
        raise UsageError("samples must be a list of one or more sets of inputs, each a dict by name or a list")
    checked = checked_weights(weights, leave_out)
    if checked.format is None:
        raise UsageError("expected a format for the weights, found None")
    options["weights"] = dataclasses.replace(checked, is_switchable=True)
    if isinstance(model, str | PathLike):
        switchable = load(model, **options)
    else:
        switchable = from_torch(model, samples[0] if isinstance(samples[0], Mapping) else tuple(samples[0]), **options)
    outputs, layers, text = switchable._session.report_weights(tuple(samples))
    return WeightsReport(
        {output[0]: OutputChange(*output) for output in outputs},
        {name: OutputChange(*output) for name, output in layers},
        text,
    )
