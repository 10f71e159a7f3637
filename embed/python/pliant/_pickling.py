"""The parts of a model as plain data, which means the same on any machine."""

import pickle
from dataclasses import dataclass

from pliant import _runtime
from pliant._errors import UsageError
from pliant._linking import HostFunctions, Linking


@dataclass(frozen=True)
class Packed:
    """What a runner is made from, besides its own program."""

    threads: int | None
    memory_limit: int | None
    libraries: list[tuple[str, bytes]]
    functions: HostFunctions
    exports: list[str]
    entry: str | None

    def unpack(self) -> tuple[_runtime.ContextOptions, Linking]:
        libraries = [(name, _runtime.Program.from_bytes(data)) for name, data in self.libraries]
        options = _runtime.ContextOptions(self.threads, self.memory_limit)
        return options, Linking(libraries, self.functions, self.exports, self.entry)


def pack(options: _runtime.ContextOptions, linking: Linking) -> Packed:
    for name, function in linking.functions.items():
        try:
            pickle.dumps(function)
        except Exception as error:
            raise UsageError(
                f'the model cannot be pickled, as its host function "{name}" cannot: {error}\n'
                "  define the function at the top level of a module, or load the model in each process"
            ) from error
    libraries = [(name, program.to_bytes()) for name, program in linking.libraries]
    functions = dict(linking.functions)
    return Packed(options.threads, options.memory_limit, libraries, functions, linking.exports, linking.entry)
