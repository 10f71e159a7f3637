from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, overload

from pliant._options import Options
from pliant._port import Port

version: str
max_rank: int
max_size: int
element_types: dict[int, tuple[str, int]]
"""numpy's name and the number of bits, by ONNX's number."""

def check_config_entry(key: str, value: str, /) -> None: ...

class Cancellation:
    """Lets any thread stop the runs that are given it as `cancel`."""

    def cancel(self) -> None:
        """Stops those runs, and any later ones, with `pliant.CancelledError`."""
    def reset(self) -> None:
        """Lets later runs go on again."""
    @property
    def is_cancelled(self) -> bool: ...

class Source:
    """An open file; bytes with a name and their external data by location; or what `_compiler.front_end` gives."""

    @overload
    def __init__(self, path: PathLike[str], /) -> None: ...
    @overload
    def __init__(self, name: PathLike[str], content: bytes, external_data: dict[str, bytes], /) -> None: ...
    @overload
    def __init__(self, name: PathLike[str], front_end: object, /) -> None: ...
    @property
    def is_executable(self) -> bool: ...
    def declared_inputs(self) -> tuple[Port, ...]: ...

class Session:
    """See session/session.h."""

    def __init__(self, source: Source, options: Options, /) -> None: ...
    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        *,
        timeout: float | None = None,
        cancel: Cancellation | None = None,
    ) -> list[Any]: ...
    def run_many(
        self, feeds: tuple[Any, ...], timeout: float | None, cancel: Cancellation | None, /
    ) -> list[list[Any]]: ...
    def run_profiled(
        self, inputs: Mapping[str, Any], cancel: Cancellation | None, max_calls: int, /
    ) -> tuple[list[Any], list[tuple[str, list[str], int, int]]]:
        """Also gives the first kernel calls: the kernel, its source nodes, and its start and length in nanoseconds."""
    def release_memory(self) -> None: ...
    def save(self, path: PathLike[str], targets: list[str], /) -> None: ...
    def to_bytes(self) -> bytes:
        """What `save` would write."""
    def report_weights(
        self, samples: tuple[Any, ...], /
    ) -> tuple[list[tuple[str, float, bool]], list[tuple[str, tuple[str, float, bool]]], str]:
        """Of a session whose weights are switchable: the outputs, the layers and the text of its report."""
    def parts(self) -> tuple[bytes, dict[str, bytes], list[tuple[str, bytes]]]:
        """Of a session that is not fixed: its source model, that one's external data, and its linked executables."""
    def latest_ranks(self) -> dict[str, tuple[int, int | None]] | None:
        """The rank, and perhaps the code of the element type, that the latest run gave each input that has none."""
    def select_ranks(self, ranks: dict[str, tuple[int, int | None]], /) -> None:
        """Compiles the model for those, as a run would."""
    @property
    def is_fixed(self) -> bool: ...
    @property
    def exports(self) -> tuple[str, ...]: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    @property
    def about(self) -> dict[str, str]: ...
    @property
    def inputs(self) -> tuple[Port, ...]: ...
    @property
    def outputs(self) -> tuple[Port, ...]: ...

class StreamRunner:
    def __init__(self, session: Session, pairs: list[tuple[str, str]], /) -> None: ...
    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        *,
        timeout: float | None = None,
        cancel: Cancellation | None = None,
    ) -> list[Any]: ...
    @staticmethod
    def step(
        streams: list[StreamRunner], chunks: tuple[Any, ...], timeout: float | None, cancel: Cancellation | None, /
    ) -> list[list[Any]]: ...
    def flush(self, *, timeout: float | None = None, cancel: Cancellation | None = None) -> list[Any]: ...
    def start_from(self, name: str, value: Any) -> None: ...
    def reset(self) -> None: ...
    def fork(self) -> StreamRunner: ...
    def save(self) -> bytes: ...
    def restore(self, saved: bytes, /) -> None: ...
    @property
    def state(self) -> dict[str, Any]: ...
    @property
    def delay(self) -> int: ...
    @property
    def inputs(self) -> tuple[Port, ...]: ...
    @property
    def outputs(self) -> tuple[Port, ...]: ...
