"""Runs clang-tidy on the source files, and shows that each includes what it needs: tidy.py BUILD FILE...

clang-tidy reads the units that the build compiles, which takes a quarter of the time of reading their files one by one.
A file of a unit is then parsed alone, with a precompiled header of heavy headers that it includes anyway.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
HEAVY_HEADERS = [
    "fmt/format.h",
    "gtest/gtest.h",
    "gmock/gmock.h",
    "nanobind/nanobind.h",
    "nlohmann/json.hpp",
    "onnx/onnx_pb.h",
    "vm/core/tensor.h",
    "compiler/ir/ir.h",
    "compiler/builder/builder.h",
    "frontends/torch/objects/context.h",
]
FILES_WORTH_PRECOMPILING = 2
# What the name of a cross compiler tells GCC.
CROSS_FLAGS = os.environ.get("PLIANT_TIDY_FLAGS", "").split()


def included_by(file):
    return re.findall(r'(?m)^#include ["<](.*)[">]', file.read_text())


@functools.cache
def headers_of(file):
    """What the file includes, itself or through the project's headers."""
    names = included_by(file)
    return set(names).union(*(headers_of(ROOT / name) for name in names if (ROOT / name).is_file()))


def read_units(build):
    """Each file that the build compiles, with its flags and the source files in it."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit, words = Path(entry["file"]), shlex.split(entry["command"])
        # Only GCC knows the warning that units turn off.
        flags = (*words[1 : words.index("-o")], "-Wno-unknown-warning-option", *CROSS_FLAGS)
        yield unit, flags, [*map(Path, included_by(unit))] if unit.parent.name == "Unity" else [unit]


def succeeds(*command):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(result.stdout, end="", flush=True)
    return result.returncode == 0


def tidy(file, flags):
    return succeeds("clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", file, "--", *flags)


def has_using_declaration(file):
    """misc-unused-using-decls does not look into included files."""
    return re.search(r"\busing [\w:]*::\w+;", file.read_text())


def check_alone(file, flags):
    if has_using_declaration(file):
        return tidy(file, flags)
    return succeeds("clang++", *flags, "-fsyntax-only", "-Qunused-arguments", file)


def precompile(headers, flags, path):
    """Gives the flags that use the result. If this fails, so does each file that is given them."""
    path.write_text("".join(f"#include <{name}>\n" for name in headers))
    succeeds("clang++", *flags, "-c", "-fpch-instantiate-templates", "-x", "c++-header", path, "-o", f"{path}.pch")
    return (*flags, "-include-pch", f"{path}.pch")


def main(build, *names):
    wanted = {ROOT / name for name in names}
    units = [(unit, flags, files) for unit, flags, files in read_units(Path(build)) if wanted.intersection(files)]
    if missing := wanted.difference(*(files for _, _, files in units)):
        sys.exit(f"no target of {build} has {', '.join(map(str, missing))}")
    groups = defaultdict(list)
    for unit, flags, files in units:
        # The first file of a unit has no neighbour's includes to lean on.
        for file in wanted.intersection(files) - {unit if has_using_declaration(files[0]) else files[0]}:
            groups[tuple(name for name in HEAVY_HEADERS if name in headers_of(file)), flags].append(file)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = [pool.submit(tidy, unit, flags) for unit, flags, _ in units]
        for number, ((headers, flags), files) in enumerate(groups.items()):
            if headers and len(files) >= FILES_WORTH_PRECOMPILING:
                flags = precompile(headers, flags, Path(folder, f"{number}.h"))
            checks.extend(pool.submit(check_alone, file, flags) for file in files)
        sys.exit(not all(check.result() for check in checks))


if __name__ == "__main__":
    main(*sys.argv[1:])
