"""Reads again every file that tests/torch compiled. PyTorch itself would take minutes under a sanitizer."""

import contextlib
import json
from pathlib import Path

import pytest

import pliant

RECORDS = sorted(Path(__file__).parents[2].glob("build/torch-models/*.json"))


def test_there_are_files_of_both_kinds():
    assert {".pt", ".pt2"} <= {Path(record.stem).suffix for record in RECORDS}


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_the_front_end_takes_or_refuses_it_as_before(path):
    record = json.loads(path.read_text())
    with pytest.raises(getattr(pliant, record["error"])) if record["error"] else contextlib.nullcontext():
        # Without optimizing, since the other tests cover the passes.
        assert pliant.load(path.with_suffix(""), **record["options"]).exports
