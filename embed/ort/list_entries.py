"""Writes a header with a macro for each table of functions in onnxruntime_c_api.h, which lists its entries."""

import argparse
import re
import subprocess
from pathlib import Path


def tables(declarations: str) -> dict[str, list[str]]:
    """The first pointer to a function in a member is the member itself. Any others are its parameters."""
    bodies = re.findall(r"\bstruct (Ort\w*Api) \{(.*?)\};", declarations, re.DOTALL)
    return {table: re.findall(r"\(\s*\*\s*(\w+)\s*\)[^;]*;", body) for table, body in bodies}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", help="a C compiler, which expands the header's macros")
    parser.add_argument("header", type=Path)
    parser.add_argument("output", type=Path)
    given = parser.parse_args()
    expanded = subprocess.check_output([given.compiler, "-E", "-P", "-w", "-x", "c", given.header], text=True)
    macros = [
        f"#define PLIANT_ENTRIES_{table}(X) {' '.join(f'X({name})' for name in names)}\n"
        for table, names in tables(expanded).items()
    ]
    given.output.write_text("".join(["#pragma once\n", *macros]))
