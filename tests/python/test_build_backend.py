"""The backend that pip calls. tests/installed has what it installs."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import pliant

pytestmark = pytest.mark.unsanitized  # They run none of Pliant.

ROOT = Path(__file__).parents[2]


def call_backend(root, hook, destination):
    command = [sys.executable, "-c", f"import sys, backend; print(backend.{hook}(sys.argv[1]))", destination]
    environment = os.environ | {"PYTHONPATH": str(root / "embed/python/distribution")}
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a source archive")
    result = call_backend(ROOT, "build_sdist", folder)
    assert result.stdout == f"pliant-{pliant.__version__}.tar.gz\n", result.stderr
    shutil.unpack_archive(folder / result.stdout.strip(), folder, filter="data")
    return folder / f"pliant-{pliant.__version__}"


def test_the_source_archive_has_what_a_build_needs_and_no_build(unpacked):
    assert f"Version: {pliant.__version__}\n" in (unpacked / "PKG-INFO").read_text()
    for name in ["environment.yml", "CMakeLists.txt", "pyproject.toml", "vm/program/opcodes.h"]:
        assert (unpacked / name).read_bytes() == (ROOT / name).read_bytes()
    assert not (unpacked / "build").exists()


def test_dev_builds_for_pips_python_and_without_its_isolation(unpacked, tmp_path):
    (unpacked / "dev").write_text('echo "$* ${PYTHONPATH-unset}" >"$PWD/a.whl"; echo "$PWD/a.whl"')
    assert call_backend(unpacked, "build_wheel", tmp_path).stdout == "a.whl\n"
    assert (tmp_path / "a.whl").read_text() == f"wheel {sysconfig.get_python_version()} unset\n"


def test_a_failed_build_shows_its_messages(unpacked, tmp_path):
    (unpacked / "dev").write_text("echo no space left >&2; exit 1")
    result = call_backend(unpacked, "build_wheel", tmp_path)
    assert (result.returncode, result.stderr) == (1, "no space left\n./dev wheel failed; its messages are above\n")
