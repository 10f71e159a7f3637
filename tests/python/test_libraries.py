"""What the two shared libraries hold and export."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from example_models import DENSE, DENSE_WEIGHTS

pytestmark = pytest.mark.unsanitized  # They inspect the libraries as they are shipped.

ROOT = Path(__file__).parents[2]


@pytest.fixture
def libraries():
    return Path(shutil.which("pliant")).parents[1] / "lib"


def symbols(library, *options):
    return subprocess.check_output(["nm", "--just-symbols", *options, library], text=True).split()


def test_the_runtime_exports_the_functions_of_its_header_and_no_more(libraries):
    declared = set(re.findall(r"^\w.* (pliant_\w+)\(", (ROOT / "embed/include/pliant.h").read_text(), re.MULTILINE))
    assert set(symbols(libraries / "libpliant.so", "--dynamic", "--defined-only")) == declared
    # Programs that are already built rely on these, so a name may join the list but never leave it.
    assert declared == set(Path(__file__).with_name("exported_symbols.txt").read_text().split())


def test_the_compiler_exports_the_functions_of_its_header_and_none_of_the_runtimes(libraries):
    header = (ROOT / "embed/include/pliant_compiler.h").read_text()
    exported = symbols(libraries / "libpliant_compiler.so", "--dynamic", "--defined-only")
    assert {name for name in exported if name.startswith("pliant_")} == set(
        re.findall(r"^\w.* (pliant_\w+)\(", header, re.MULTILINE)
    )


def test_llvm_is_inside_the_compiler_alone_and_hidden_there(libraries):
    assert any(name.startswith("_ZN4llvm") for name in symbols(libraries / "libpliant_compiler.so"))
    assert all("pliant" in name for name in symbols(libraries / "libpliant_compiler.so", "--dynamic", "--defined-only"))
    assert not [name for name in symbols(libraries / "libpliant.so") if re.search("llvm|onnx|protobuf", name)]


def test_a_c_program_runs_an_executable_without_the_compiler(write_model, cli, tmp_path):
    cli("compile", write_model(DENSE, w=DENSE_WEIGHTS), "-o", "model.pliant")
    result = subprocess.run(
        ["run_model", tmp_path / "model.pliant", "5"],
        env=os.environ | {"LD_DEBUG": "files"},
        capture_output=True,
        text=True,
        check=True,
    )
    signature, values = result.stdout.split("]")
    assert signature == "y  f32[5, 20"
    np.testing.assert_allclose(
        np.array(values.split(), float), np.tanh(np.arange(8) / 8 @ DENSE_WEIGHTS)[:8], atol=1e-5
    )

    loaded = {Path(name).name for name in re.findall(r"file=(\S+)", result.stderr)}
    assert "libpliant.so.0" in loaded
    assert not [name for name in loaded if re.search("compiler|llvm|onnx|protobuf|zip", name, re.IGNORECASE)]
