"""What the wheel and the source archive say about themselves."""

import re
import tomllib
from pathlib import Path

from pyproject_metadata import StandardMetadata

ROOT = Path(__file__).resolve().parents[3]


def read_metadata() -> StandardMetadata:
    """That of pyproject.toml, with the version that CMake compiles in."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    (version,) = re.findall(r"^project\(pliant VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    settings["project"] |= {"version": version, "dynamic": []}
    return StandardMetadata.from_pyproject(settings, ROOT)
