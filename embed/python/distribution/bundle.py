"""Makes binaries independent of the environment that they were built in.

auditwheel would leave libstdc++ to the system, whose copy is too old for the libraries of conda-forge. A second
libstdc++ in a process is safe only if it shares no symbol with the first: some bind across libraries however those
were loaded. So every bundled library gets a new name, and so does every symbol that it defines.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

PRIVATE_PREFIX = "pliant."
# Exceptions cross from one library to another, so a process must have one unwinder.
LEFT_TO_THE_SYSTEM = {"libgcc_s.so.1"}


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def find_libraries(binaries: Iterable[Path], folders: Iterable[Path]) -> dict[str, Path]:
    """The libraries in `folders` that the binaries need, directly or not, by the name that they are needed under."""
    found: dict[str, Path] = {}
    pending, folders = list(binaries), list(folders)
    while pending:
        for name in _output("patchelf", "--print-needed", pending.pop()).split():
            path = next((folder / name for folder in folders if (folder / name).exists()), None)
            if path and name not in found and name not in LEFT_TO_THE_SYSTEM:
                found[name] = path.resolve()
                pending.append(path)
    return found


def _defined_symbols(libraries: Iterable[Path]) -> set[str]:
    rows = _output("nm", "--dynamic", "--defined-only", "--without-symbol-versions", "--portability", *libraries)
    # Those of type A are the names of symbol versions.
    return set(re.findall(r"^(\S+) [^A] ", rows, re.MULTILINE))


def _blank_out(file: Path, folder: Path) -> None:
    """Libraries have their environment's path built in, as do assertions in its headers."""
    path = os.fsencode(folder)
    file.write_bytes(file.read_bytes().replace(path, b"/dev/null".ljust(len(path), b"/")[: len(path)]))


def bundle(binaries: list[Path], libraries: Mapping[str, Path], folder: Path, environments: Iterable[Path]) -> None:
    """Copies the libraries into `folder`, and changes them and the binaries to load each other from there."""
    folder.mkdir()
    copies = {name: folder / name.replace(".so", "-pliant.so", 1) for name in libraries}
    for name, copy in copies.items():
        shutil.copyfile(libraries[name], copy)
    renaming = [word for name, copy in copies.items() for word in ("--replace-needed", name, copy.name)]

    with tempfile.NamedTemporaryFile("w") as symbols:
        symbols.writelines(f"{name} {PRIVATE_PREFIX}{name}\n" for name in _defined_symbols(copies.values()))
        symbols.flush()
        for file in [*binaries, *copies.values()]:
            # Before patchelf, whose added segments strip does not keep in place.
            _output("strip", "--strip-unneeded", file)
            for environment in environments:
                _blank_out(file, environment)
            _output("patchelf", "--rename-dynamic-symbols", symbols.name, file)
            own_name = ["--set-soname", file.name] if file.parent == folder else []
            # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
            search_path = ["--force-rpath", "--set-rpath", f"$ORIGIN/{os.path.relpath(folder, file.parent)}"]
            _output("patchelf", *renaming, *own_name, *search_path, file)
