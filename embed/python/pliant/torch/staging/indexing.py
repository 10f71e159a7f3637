"""`tensor[index]`, as PyTorch does it: first the parts that give views, and then all tensors of indices together."""

from typing import Any

import numpy as np
import torch

from pliant.torch.staging import tensors
from pliant.torch.staging.refusals import Refusal
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import List, Number

_MASKS = (torch.bool, torch.uint8)


def _normalized(part: Any) -> Any:
    part = current().concrete(part)
    if isinstance(part, slice):
        return slice(*(tensors.as_number(current().concrete(x)) for x in (part.start, part.stop, part.step)))
    if isinstance(part, list | tuple | range | np.ndarray | List):
        is_empty = not isinstance(part, List) and len(part) == 0
        return tensors.new_tensor(list(part) if isinstance(part, range) else part, torch.long if is_empty else None)
    if isinstance(part, torch.Tensor) and tensors.type_of(part) not in _MASKS:
        return tensors.as_number(part)
    return part.item() if isinstance(part, np.generic) else part


def _is_flag(part: Any) -> bool:
    is_scalar_mask = isinstance(part, torch.Tensor) and tensors.rank_of(part) == 0
    return is_scalar_mask or isinstance(part, bool) or (isinstance(part, Number) and part.kind is bool)


def _known_rank(tensor: Any) -> int:
    if isinstance(rank := tensors.rank_of(tensor), Number):
        raise Refusal(
            f"this index needs the rank of {tensor.summary()}, which depends on whether a size is 1",
            "Squeeze only axes that always have the size 1, or use reshape.",
        )
    return int(rank)


def _axes_taken(part: Any) -> int:
    if part is None or part is ... or _is_flag(part):
        return 0
    return _known_rank(part) if isinstance(part, torch.Tensor) and tensors.type_of(part) in _MASKS else 1


def _parts(index: Any) -> list[Any]:
    index = current().concrete(index)
    # A list with slices or None in it stands for a tuple.
    is_several = isinstance(index, list) and any(x is None or x is ... or isinstance(x, slice) for x in index)
    return list(map(_normalized, index if isinstance(index, tuple) or is_several else [index]))


def _view_and_indices(tensor: Any, parts: list[Any]) -> tuple[Any, list[Any]]:
    call, axis, covered = current().call, 0, 0
    indices: list[Any] = []
    for position, part in enumerate(parts):
        if part is ...:
            axis = _known_rank(tensor) - sum(map(_axes_taken, parts[position:]))
        elif part is None:
            tensor, axis = call("unsqueeze", tensor, axis), axis + 1
        elif isinstance(part, slice):
            if not (part.start is part.stop is part.step is None):
                tensor = call("slice", tensor, axis, part.start, part.stop, 1 if part.step is None else part.step)
            axis += 1
        elif isinstance(part, torch.Tensor) or _is_flag(part):
            if _is_flag(part):
                tensor, part = call("unsqueeze", tensor, axis), call("reshape", tensors.new_tensor(part), [1])
            indices += [*[None] * (axis - covered), part]
            covered = axis = axis + _axes_taken(part)
        elif isinstance(part, int) or (isinstance(part, Number) and part.kind is int):
            tensor = call("select", tensor, axis, part)
        else:
            kind = part.kind if isinstance(part, Number) else type(part)
            raise IndexError(f"expected ints, slices, None or tensors as an index, found a {kind.__name__}")
    return tensor, indices


def gives_view(index: Any) -> bool:
    parts = index if isinstance(index, tuple) else [index]
    return all(x is None or x is ... or (isinstance(x, slice | int | Number) and not _is_flag(x)) for x in parts)


def get(tensor: Any, index: Any) -> Any:
    view, indices = _view_and_indices(tensor, _parts(index))
    if indices:
        return current().call("index", view, indices)
    return current().call("alias", view) if view is tensor else view


def put(tensor: Any, index: Any, value: Any) -> None:
    call, value, parts = current().call, current().concrete(value), _parts(index)
    view, indices = _view_and_indices(tensor, parts)
    is_number = isinstance(value, int | float | Number | np.generic)
    if is_number and not indices:
        call("fill_", view, value)
        return
    if not isinstance(value, torch.Tensor):
        value = (tensors.constant_of if is_number else tensors.new_tensor)(value, tensors.type_of(tensor))
    if indices:
        call("index_put_", view, indices, value)
        return
    ranks = tensors.rank_of(value), tensors.rank_of(view)
    if not isinstance(ranks[0], Number) and not isinstance(ranks[1], Number) and ranks[0] > ranks[1]:
        value = call("reshape", value, [call("size", value, axis) for axis in range(ranks[0] - ranks[1], ranks[0])])
    call("copy_", view, value)
