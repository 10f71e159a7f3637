"""Running a model with state that passes from each call to the next."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pliant import _runtime
from pliant._errors import UsageError
from pliant._options import checked_items
from pliant._port import Port


class Stream:
    """The state of one conversation with a model, as `Model.stream` gives it.

    A stream serves one call at a time. Any number of streams may run at once, and each costs little but its state.
    """

    def __init__(self, runner: _runtime.StreamRunner) -> None:
        self._runner = runner
        if type(self).run is Stream.run:
            # Hides the method, so that a call goes straight into C++.
            self.run = runner.run  # type: ignore[method-assign]

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The model's inputs that are not state."""
        return self._runner.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The model's outputs that are not state."""
        return self._runner.outputs

    @property
    def state(self) -> dict[str, Any]:
        """A copy of the state, by the names of its inputs. Before the first run, a part that was not given is None."""
        return self._runner.state

    @property
    def delay(self) -> int:
        """The largest number of input frames by which an output lags. It is 0 unless the model looks ahead."""
        return self._runner.delay

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        *,
        timeout: float | None = None,
        cancel: _runtime.Cancellation | None = None,
    ) -> list[Any]:
        """As `Model.run`, with this stream's `inputs` and `outputs`. A failure leaves the state as it was."""
        return self._runner.run(inputs, timeout=timeout, cancel=cancel)

    def flush(self, *, timeout: float | None = None, cancel: _runtime.Cancellation | None = None) -> list[Any]:
        """Ends the signal, gives the frames of each output that were held back, and resets the stream.

        An output without a time axis gets the whole signal's value. If the model is not `stateful`, all are None.
        """
        return self._runner.flush(timeout=timeout, cancel=cancel)

    def reset(self) -> None:
        """Goes back to the state before the first run."""
        self._runner.reset()

    def fork(self) -> "Stream":
        """Gives an independent stream with the same state. No element is copied."""
        return Stream(self._runner.fork())

    def __copy__(self) -> "Stream":
        return self.fork()

    def __deepcopy__(self, memo: object) -> "Stream":
        return self.fork()

    def __getstate__(self) -> object:
        raise UsageError("a stream cannot be pickled: pickle its model, and what its save() gives")

    def save(self) -> bytes:
        """Gives the state, for `restore` on a stream of the same model and pairs, in any process."""
        return self._runner.save()

    def restore(self, saved: bytes | bytearray | memoryview) -> None:
        """Takes on a state that `save` gave. If that fails, the stream is unchanged."""
        if not isinstance(saved, bytes | bytearray | memoryview):
            raise UsageError(f"a saved state is bytes, not {type(saved).__name__}")
        self._runner.restore(bytes(saved))


def step(
    streams: Iterable[Stream],
    chunks: Iterable[Mapping[str, Any] | Sequence[Any]],
    *,
    timeout: float | None = None,
    cancel: _runtime.Cancellation | None = None,
) -> list[list[Any]]:
    """Runs each stream on its chunk of inputs, together as in `Model.run_many`, and gives each one's outputs.

    If some fail, those keep their state, the others advance, and a `pliant.BatchError` holds all results.
    """
    streams, chunks = checked_items(streams, "streams"), checked_items(chunks, "chunks")
    if len(streams) != len(chunks):
        raise UsageError(f"expected one chunk for each of the {len(streams)} streams, found {len(chunks)}")
    runners = [stream._runner for stream in streams if isinstance(stream, Stream)]
    if len(runners) != len(streams):
        other = next(stream for stream in streams if not isinstance(stream, Stream))
        raise UsageError(f"streams must hold what Model.stream gives, not {type(other).__name__}")
    if len(set(runners)) != len(runners):
        raise UsageError("a stream is given twice, but it takes one chunk in each step")
    return _runtime.StreamRunner.step(runners, chunks, timeout, cancel)


def checked_pairs(state: Mapping[str, str] | None) -> dict[str, str]:
    if state is None:
        return {}
    if not isinstance(state, Mapping) or not all(isinstance(name, str) for name in [*state, *state.values()]):
        raise UsageError(f"state must be a dict from the names of outputs to those of inputs, not {state!r}")
    return dict(state)


def open_stream(session: _runtime.Session, state: dict[str, str], initial: Mapping[str, Any]) -> Stream:
    if not isinstance(initial, Mapping) or not all(isinstance(name, str) for name in initial):
        raise UsageError(f"initial must be a dict by the names of inputs, not {initial!r}")
    stream = _runtime.StreamRunner(session, list(state.items()))
    for name, value in initial.items():
        stream.start_from(name, value)
    return Stream(stream)
