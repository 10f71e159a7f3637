"""Reads or makes a model's inputs, by the rules of `pliant run`."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant._errors import FileError, InputError, UnknownRankError, UsageError
from pliant._port import Port
from pliant.compare._agreement import describe


def feed_for(ports: Sequence[Port], files: list[str], dims: list[str]) -> dict[str, Any]:
    feed = _arrays_for([part for port in ports for part in _parts(port)], files, dims)
    for port in ports:
        if port.key_dtype is not None:
            keys, values = (feed.pop(part.name) for part in _parts(port))
            if keys.ndim != 1 or keys.shape != values.shape:
                found = f"{describe(keys)} and {describe(values)}"
                raise InputError(f'input "{port.name}": expected as many keys as values, found {found}')
            feed[port.name] = dict(zip(keys.tolist(), values.tolist(), strict=True))
    return feed


def _parts(port: Port) -> list[Port]:
    """A map is two arrays, as in `pliant run`."""
    if port.key_dtype is None:
        return [port]
    shape = (f"{port.name}.size",)
    return [Port(f"{port.name}.keys", port.key_dtype, shape), Port(f"{port.name}.values", port.dtype, shape)]


def _arrays_for(ports: Sequence[Port], files: list[str], dims: list[str]) -> dict[str, Any]:
    by_name = {port.name: port for port in ports}
    feed: dict[str, Any] = {}
    for text in files:
        for name, array in _read(text, by_name).items():
            if name not in by_name:
                raise InputError(f'{text}: the model has no input named "{name}"; it has {list(by_name)}')
            feed[name] = _converted(array, by_name[name])

    sizes = _known_sizes(ports, feed, dims)
    known = set(sizes)
    for seed, port in enumerate(ports):
        if port.name in feed or port.has_default or port.is_optional:
            continue
        if port.shape is None:
            raise UnknownRankError(f'input "{port.name}" has no declared rank: give it with -i')
        shape = [size if isinstance(size, int) else sizes.setdefault(size, 1) for size in _axes(port)]
        random = np.random.default_rng(seed)
        items = [_random(port.dtype, shape, random) for _ in range(2 if port.is_sequence else 1)]
        feed[port.name] = items if port.is_sequence else items[0]
        print(f"random input {port.name}  {describe(feed[port.name])}")
    if chosen := [f"{name}=1" for name in sizes if name not in known]:
        print(f"chose {', '.join(chosen)}; --dim sets these")
    return feed


def _axes(port: Port) -> list[int | str]:
    """The fixed sizes, and what --dim calls the others."""
    return [f"{port.name}:{axis}" if size is None else size for axis, size in enumerate(port.shape or ())]


def _known_sizes(ports: Sequence[Port], feed: dict[str, Any], dims: list[str]) -> dict[str, int]:
    names = sorted({size for port in ports for size in _axes(port) if isinstance(size, str)})
    sizes: dict[str, int] = {}
    for port in ports:
        if port.name in feed:
            given = zip(_axes(port), feed[port.name].shape, strict=False)
            sizes |= {name: size for name, size in given if isinstance(name, str)}
    for text in dims:
        name, _, size = text.rpartition("=")
        if name not in names or not size.isdecimal():
            raise UsageError(f"--dim {text}: expected NAME=SIZE, with a name among {names}")
        if sizes.setdefault(name, int(size)) != int(size):
            raise UsageError(f"--dim {text} disagrees with the size {sizes[name]} that is given already")
    return sizes


def _read(text: str, ports: dict[str, Port]) -> dict[str, NDArray[Any]]:
    name = next((name for name in ports if text.startswith(f"{name}=")), None)
    if name is None and "=" in text and not Path(text).exists():
        name = text.partition("=")[0]
    path = Path(text if name is None else text[len(name) + 1 :])
    content = _load(path)
    if name is None:
        if not isinstance(content, dict):
            raise UsageError(f"-i {text}: expected NAME=FILE, or a .npz file with the names of inputs")
        return content
    if not isinstance(content, dict):
        return {name: content}
    if name not in content and len(content) != 1:
        raise InputError(f'{path}: expected an array named "{name}", or only one, found {list(content)}')
    return {name: content.get(name, next(iter(content.values())))}


def _load(path: Path) -> NDArray[Any] | dict[str, NDArray[Any]]:
    try:
        if path.suffix == ".pb":
            return _load_proto(path)
        content = np.load(path)
        return content if isinstance(content, np.ndarray) else dict(content)
    except (OSError, ValueError, EOFError, ImportError, zipfile.BadZipFile) as error:
        raise FileError(f"cannot read {path} as .npy, .npz or .pb: {error}") from None


def _load_proto(path: Path) -> NDArray[Any]:
    import onnx

    try:
        return onnx.numpy_helper.to_array(onnx.load_tensor(path))
    except Exception as error:  # protobuf's own, and whatever a tensor that makes no sense leads to.
        raise ValueError(error) from None


def _converted(array: NDArray[Any], port: Port) -> NDArray[Any]:
    if port.dtype == object and array.dtype.kind in "OSU":
        return array.astype(str).astype(object)
    if array.dtype == port.dtype:
        return array
    kinds = array.dtype.kind + port.dtype.kind
    if kinds in ("ff", "if", "uf", "ii", "iu", "ui", "uu"):
        with np.errstate(over="ignore"):
            result = array.astype(port.dtype)
        if np.array_equal(np.isinf(result), np.isinf(array)) if kinds == "ff" else (result == array).all():
            print(f"converted input {port.name} from {array.dtype} to {port.dtype}")
            return result
    raise InputError(f'input "{port.name}": expected {port.dtype}, found {array.dtype} with values that do not fit it')


def _random(dtype: np.dtype[Any], shape: list[int], random: np.random.Generator) -> NDArray[Any]:
    if dtype.kind == "O":
        return np.asarray(random.choice(list("abcdefghijklmnopqrstuvwxyz"), shape), object)
    return np.asarray(random.uniform(-1, 1, shape) if "float" in dtype.name else random.integers(0, 2, shape), dtype)
