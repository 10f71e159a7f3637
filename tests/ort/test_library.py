"""libonnxruntime's API, and the names and symbol versions under which programs ask for it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from api_models import write_models

FOLDER = Path(shutil.which("pliant")).parents[1] / "lib/onnxruntime"
PROGRAM = """
#include <stdio.h>
struct Base { void* (*api)(unsigned); const char* (*version)(void); };
const struct Base* OrtGetApiBase(void);
int main(void) { printf("%s %d", OrtGetApiBase()->version(), OrtGetApiBase()->api(RELEASE) != NULL); }
"""


def test_the_api_and_its_use_of_the_compile_cache(tmp_path):
    write_models(tmp_path)
    cache = tmp_path / "cache"

    def entries_after_a_run():
        subprocess.run(["ort_tests"], cwd=tmp_path, env=os.environ | {"PLIANT_CACHE_DIR": str(cache)}, check=True)
        return {file: file.stat().st_ino for file in cache.glob("*.entry")}

    first = entries_after_a_run()
    assert first
    assert entries_after_a_run() == first


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("libonnxruntime.so.1.15.1", "1.15.1"),
        ("libonnxruntime.so", "1.28.2"),
        ("libonnxruntime.so.1", "1.32.0"),
    ],
)
def test_a_binary_that_was_linked_with_a_release_loads_it(name, release, tmp_path):
    """The program is linked with an empty library that has the release's name and symbol version."""

    def compile_c(source, *flags):
        command = [os.environ["CC"], "-x", "c", "-", "-x", "none", *flags]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)

    (tmp_path / "versions").write_text(f"VERS_{release} {{ global: OrtGetApiBase; }};")
    compile_c("void OrtGetApiBase(void) {}", "-shared", f"-Wl,-soname,{name},--version-script,versions", "-o", "old.so")
    compile_c(PROGRAM, f"-DRELEASE={release.split('.')[1]}", "old.so", "-o", "program")
    result = subprocess.run([tmp_path / "program"], env={"LD_LIBRARY_PATH": FOLDER}, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("1.32.0 1", "")


def test_it_exports_only_the_api_and_never_leads_to_the_real_library():
    library = FOLDER / "libonnxruntime.so"
    rows = subprocess.check_output(["nm", "--dynamic", "--defined-only", "--just-symbols", library], text=True).split()
    assert "OrtGetApiBase" in rows
    assert [name for name in rows if not name.startswith(("Ort", "VERS_", "PRIVATE"))] == []
    paths = subprocess.check_output(["patchelf", "--print-rpath", library], text=True).strip().split(":")
    assert [path for path in paths if list(Path(path).glob("libonnxruntime*"))] == []
