"""Changes to PyTorch's own behaviour that last for one `with` statement. None of them is thread-safe."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch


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


@contextlib.contextmanager
def plain_attention() -> Iterator[None]:
    """Turns off the fast path of attention, whose nested tensors no route can save, and keeps its results.

    On that path nn.TransformerEncoder drops the padding at the ends of rows, and puts zeros there before its last norm.
    """
    if not torch.backends.mha.get_fastpath_enabled():
        yield
        return
    plain = torch.nn.TransformerEncoder.forward

    @functools.wraps(plain)
    def forward(self: Any, src: Any, mask: Any = None, src_key_padding_mask: Any = None, is_causal: Any = None) -> Any:
        y = plain(self, src, mask, src_key_padding_mask, is_causal)
        if mask is not None or src_key_padding_mask is None or y.dim() != 3 or not self.use_nested_tensor:
            return y
        is_padding = src_key_padding_mask != 0
        pads_only_ends = (is_padding == (is_padding.cumsum(1) > 0)).all()
        filler = torch.zeros_like(y) if self.norm is None else self.norm(torch.zeros_like(y))
        return torch.where((is_padding & pads_only_ends).unsqueeze(2), filler, y)

    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with mock.patch.object(torch.nn.TransformerEncoder, "forward", forward):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(True)


@dataclasses.dataclass(frozen=True)
class Question:
    """A condition on sizes that the module's code branched on while it was exported."""

    place: tuple[object, int]
    """A function's code, and an instruction in it."""
    condition: Any
    """A torch.SymBool."""
    answer: bool
    is_from_library: bool
    """From PyTorch or transformers, which ask about a size of 1 in order to save work."""


@contextlib.contextmanager
def recorded_questions() -> Iterator[list[Question]]:
    """torch.export answers `size > 1` from its assumption that sizes are at least 2, and keeps no guard of that."""
    from torch._dynamo.variables import SymNodeVariable

    questions: list[Question] = []
    assumptions: list[Question] = []
    sizes_read_in_bodies: list[object] = []
    decide, make_variable = torch.SymBool.__bool__, SymNodeVariable.__init__

    def record(condition: Any) -> bool:
        answer: bool = decide(condition)
        asker = sys._getframe(1)
        while asker.f_back and asker.f_globals.get("__name__") == "torch":
            asker = asker.f_back
        package = asker.f_globals.get("__name__", "").split(".")
        # The rest of PyTorch asks only to work out the sizes and strides of results.
        if package[0] not in ("torch", "sympy") or package[1:2] in (["nn"], ["distributions"]):
            is_from_library = package[0] in ("torch", "transformers")
            is_dynamos = (asker.f_code.co_filename, asker.f_code.co_name) == ("<string>", "guard")
            question = Question((asker.f_code, asker.f_lasti), condition, answer, is_from_library)
            (assumptions if is_dynamos else questions).append(question)
        return answer

    def record_size(variable: Any, *args: Any, **kwargs: Any) -> None:
        sizes_read_in_bodies.append(variable)
        make_variable(variable, *args, **kwargs)

    with (
        mock.patch.object(torch.SymBool, "__bool__", record),
        mock.patch.object(SymNodeVariable, "__init__", record_size),
    ):
        yield questions
    # Dynamo interprets the bodies of torch.cond and its kind, and hides their questions. One that reads a size may have
    # asked about any of Dynamo's assumptions.
    if sizes_read_in_bodies:
        questions += assumptions
