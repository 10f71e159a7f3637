"""Installs libpliant_compiler and libonnxruntime, with private copies of the libraries that they need and licences."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from bundle import bundle, find_libraries
from licenses import build_inputs, copy_licenses, environments_of


def install(build: Path, library: Path, folder: Path, licenses: Path, onnxruntime: Path | None) -> None:
    private, stand_in = folder / "pliant.libs", folder / "pliant-onnxruntime"
    for earlier in (private, stand_in, licenses):
        shutil.rmtree(earlier, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    copy = folder / library.name
    copy.unlink(missing_ok=True)  # A running program may have it mapped.
    shutil.copy(library, copy)
    copies = {"pliant_compiler": copy}
    if onnxruntime:
        shutil.copytree(onnxruntime.parent, stand_in, symlinks=True)
        copies["pliant_onnxruntime"] = stand_in / onnxruntime.name

    # libpliant is not among these, as it lies in the build folder: a process must have only one.
    needed = find_libraries(copies.values(), [Path(sys.prefix, "lib")])
    used = build_inputs(build, list(copies)) | set(needed.values())
    bundle(list(copies.values()), needed, private, [*environments_of(used), build])
    for binary in copies.values():
        search_path = "$ORIGIN" if binary.parent == folder else "$ORIGIN/.."
        subprocess.run(["patchelf", "--force-rpath", "--add-rpath", search_path, binary], check=True)
    copy_licenses(used, licenses)

    link = folder / "libpliant_compiler.so"
    link.unlink(missing_ok=True)
    link.symlink_to(copy.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="CMake's build folder")
    parser.add_argument("library", type=Path, help="the library in it, by the name that programs will ask for")
    parser.add_argument("folder", type=Path, help="where libpliant is installed")
    parser.add_argument("licenses", type=Path, help="the folder that gets the licences")
    parser.add_argument("onnxruntime", type=Path, nargs="?", help="libonnxruntime in the build folder, if it is built")
    given = parser.parse_args()
    install(given.build.resolve(), given.library, given.folder, given.licenses, given.onnxruntime)
