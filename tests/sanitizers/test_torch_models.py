"""Reads again every file that tests/torch compiled. PyTorch itself would take minutes under a sanitizer."""

import contextlib
import json
from pathlib import Path

import pytest

import pliant
from pliant import _compiler

RECORDS = sorted(Path(__file__).parents[2].glob("build/torch-models/*.json"))


def test_there_are_files_of_both_kinds():
    assert {".pt", ".pt2"} <= {Path(record.stem).suffix for record in RECORDS}


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_the_front_end_takes_or_refuses_it_as_before(path):
    record = json.loads(path.read_text())
    shapes, dtypes, stateful, state = (record[name] for name in ("shapes", "dtypes", "stateful", "state"))
    with pytest.raises(getattr(pliant, record["error"])) if record["error"] else contextlib.nullcontext():
        # Without optimizing, since the other tests cover the passes.
        assert _compiler.compile_model(path.with_suffix(""), shapes, dtypes, False, [], [], stateful, state, False)
