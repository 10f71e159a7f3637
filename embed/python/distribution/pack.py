"""Packs a finished build as a wheel, and prints its path. ./dev wheel runs this with the build environment's Python."""

import argparse
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from wheel.wheelfile import WheelFile

from bundle import bundle, find_libraries
from licenses import build_inputs, copy_licenses, environments_of
from project import ROOT, read_metadata

PLATFORM = f"manylinux_2_28_{platform.machine()}"  # The sysroot of environment.yml.
ENVIRONMENT = Path(sys.prefix)


def copy_package(build: Path, python: str, tree: Path) -> list[Path]:
    """Gives the binaries among the copies."""
    package = tree / "pliant"
    shutil.copytree(ROOT / "embed/python/pliant", package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(Path(__file__).with_name("_pliant_command.py"), tree)
    (package / "bin").mkdir()
    modules = [f"{name}.cpython-{python}-{platform.machine()}-linux-gnu.so" for name in ("_runtime", "_compiler")]
    binaries = [shutil.copy(build / "python/pliant" / name, package) for name in modules]
    binaries.append(shutil.copy(build / "bin/pliant", package / "bin"))
    (package / "lib").mkdir()
    binaries.append(shutil.copy(build / "lib/libpliant_server.so", package / "lib"))
    # Packages look for ONNX Runtime's library there. A wheel holds no links, so each name is a copy.
    capi = package / "onnxruntime/capi"
    binaries += [shutil.copy(build / "lib/onnxruntime" / f"libonnxruntime.so{end}", capi) for end in ("", ".1")]
    capi_of_children = package / "onnxruntime/_path/module/onnxruntime/capi"
    capi_of_children.mkdir()
    binaries.append(shutil.copy(build / "lib/onnxruntime/libonnxruntime.so.1", capi_of_children))
    return [Path(path) for path in binaries]


def pack(build: Path, python: str, tree: Path, destination: Path) -> Path:
    binaries = copy_package(build, python, tree)
    libraries = find_libraries(binaries, [build / "lib", ENVIRONMENT / "lib"])
    targets = ["pliant_command", "pliant_server_module", "pliant_onnxruntime", "pliant_python"]
    used = build_inputs(build, targets) | set(libraries.values())
    bundle(binaries, libraries, tree / "pliant.libs", [*environments_of(used), build])

    metadata = read_metadata()
    name, tag = f"{metadata.name}-{metadata.version}", f"cp{python}-cp{python}-{PLATFORM}"
    info = tree / f"{name}.dist-info"
    licenses = info / "licenses"
    copy_licenses(used, licenses / "third-party")
    shutil.copy(ROOT / "LICENSE", licenses)
    metadata.license_files = sorted(path.relative_to(licenses) for path in licenses.rglob("*") if path.is_file())
    (info / "METADATA").write_bytes(bytes(metadata.as_rfc822()))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: pliant\nRoot-Is-Purelib: false\nTag: {tag}\n")
    scripts = "".join(f"{command} = {function}\n" for command, function in metadata.scripts.items())
    (info / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")

    destination.mkdir(parents=True, exist_ok=True)
    with WheelFile(destination / f"{name}-{tag}.whl", "w") as wheel:
        wheel.write_files(str(tree))
    return destination / f"{name}-{tag}.whl"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="CMake's build folder")
    parser.add_argument("python", help="the version of Python that it was built for, such as 3.11")
    parser.add_argument("destination", type=Path, help="the folder that gets the wheel")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(pack(given.build.resolve(), given.python.replace(".", ""), Path(folder), given.destination))
