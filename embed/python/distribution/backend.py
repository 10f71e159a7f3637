"""The build backend that pip calls (PEP 517). ./dev does the work, so the machine needs no compiler."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from project import ROOT, read_metadata


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    """Builds for the Python that runs this."""
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit(f"Pliant needs CPython with the GIL, and this is {sysconfig.get_config_var('SOABI')}")
    # pip isolates this process through these, which would cut the build environment's Python off from its packages.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    command = ["bash", str(ROOT / "dev"), "wheel", sysconfig.get_python_version()]
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit("./dev wheel failed; its messages are above")
    return Path(shutil.copy(result.stdout.removesuffix("\n"), wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Archives the files that git tracks."""
    metadata = read_metadata()
    name = f"{metadata.name}-{metadata.version}"
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    with tempfile.TemporaryDirectory() as folder:
        for file in tracked:
            Path(folder, name, file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, Path(folder, name, file))
        Path(folder, name, "PKG-INFO").write_bytes(bytes(metadata.as_rfc822()))
        return Path(shutil.make_archive(os.path.join(sdist_directory, name), "gztar", folder, name)).name
