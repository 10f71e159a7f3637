"""Collects the licences of the conda packages whose code is in the wheel, or in the installed library."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# Their headers describe what the user's machine provides.
PLATFORM = ("sysroot_", "kernel-headers_", "python")


def build_inputs(build: Path, targets: list[str]) -> set[Path]:
    """The headers, sources and libraries that went into the targets."""

    def ask_ninja(*question: str) -> list[str]:
        return subprocess.check_output(["ninja", "-t", *question], cwd=build, text=True).splitlines()

    inputs = ask_ninja("inputs", "--no-shell-escape", *targets)
    headers = ask_ninja("deps", *(name for name in inputs if name.endswith((".o", ".gch"))))
    names = {*(name for name in inputs if name.endswith((".a", ".cpp"))), *(h[4:] for h in headers if h[:4].isspace())}
    return {Path(os.path.normpath(build / name)) for name in names}


def environments_of(files: Iterable[Path]) -> list[Path]:
    """The conda environments that hold the files. A wheel for another Python has its headers from a second one."""
    folders = {folder for file in files for folder in file.parents}
    return sorted(folder for folder in folders if (folder / "conda-meta").is_dir())


def _packages(environment: Path) -> dict[str, Any]:
    records = (json.loads(path.read_bytes()) for path in (environment / "conda-meta").glob("*.json"))
    return {record["name"]: record for record in records}


def _recorded(package: dict[str, Any]) -> Path:
    return Path(package["extracted_package_dir"], "info", "licenses")


def _texts(package: dict[str, Any], environment: Path) -> dict[Path, Path]:
    """A package's licence files, by the name that each gets."""
    recorded = _recorded(package)
    texts = {path.relative_to(recorded): path for path in recorded.rglob("*") if path.is_file()}
    if "GCC-exception" in package["license"]:
        exception = Path("RUNTIME.LIBRARY.EXCEPTION")
        texts[exception] = environment / "share/licenses/gcc" / exception
        # GCC's packages lack the text of the GPL 3, which patchelf's has.
        texts[Path("COPYING3")] = _recorded(_packages(environment)["patchelf"]) / "COPYING"
    if not texts or not all(path.exists() for path in texts.values()):
        sys.exit(f"conda's cache has lost the licence of {package['name']}; remove {environment} to fetch it again")
    return texts


def copy_licenses(used: set[Path], folder: Path) -> None:
    """Gives each package that owns one of the `used` files a folder of its licences, and lists them in an index."""
    index = []
    for environment in environments_of(used):
        used_names = {str(path.relative_to(environment)) for path in used if path.is_relative_to(environment)}
        for name, package in _packages(environment).items():
            if name.startswith(PLATFORM) or used_names.isdisjoint(package["files"]):
                continue
            index.append(f"{name} {package['version']}: {package['license']}\n")
            for file, text in _texts(package, environment).items():
                (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(text, folder / name / file)
    heading = "Pliant holds code from these packages of conda-forge, whose recipes say where their sources are.\n\n"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "INDEX").write_text(heading + "".join(sorted(index)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="CMake's build folder")
    parser.add_argument("target", help="what has been built there")
    parser.add_argument("destination", type=Path, help="the folder that gets the licences")
    given = parser.parse_args()
    copy_licenses(build_inputs(given.build.resolve(), [given.target]), given.destination)
