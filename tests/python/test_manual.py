"""The manual's links lead somewhere, and its first steps work."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in prose(PAGES[0])] == []


def test_the_text_ir_page_quotes_its_sample():
    assert (ROOT / "samples/sums.pir").read_text() in (ROOT / "docs/text-ir.md").read_text()


def test_getting_started(tmp_path):
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/getting-started.md").read_text()))
    # The tests already run inside what ./dev sets up.
    script = script.replace("./dev exec ", "").replace("./dev run", f"python '{ROOT}/samples/gru.py' build/sample")
    output = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, text=True)
    for promised in ["f32[seq, batch, 32]", "f32[500, 1, 2, 64]", "(7, 1, 3, 64)", "f32[5, 1, 5, 64]"]:
        assert promised in output
