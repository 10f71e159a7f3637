"""The manual's examples work, and its links lead somewhere."""

import functools
import json
import re
import subprocess

import operator_lists
import pytest
from long_commands import LONG_COMMANDS, check_dev_job, find_long_command
from manual_pages import PAGES, ROOT, Block, blocks, commands, prose
from page_reader import Setting, follow
from page_settings import SETTINGS

pytestmark = pytest.mark.unsanitized


def examples(page):
    """tests/torch/test_manual_torch.py has the rest."""
    return [block for block in blocks(page) if not block.needs_pytorch]


def for_each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


@for_each(filter(examples, PAGES))
def test_examples(page, tmp_path):
    follow(examples(page), SETTINGS.get(page.name, Setting()), tmp_path)


@pytest.mark.parametrize(
    ("language", "text", "message"),
    [
        ("rust", "fn main() {}\n", "nothing says how"),
        ("", "some output\n", "nothing says how"),
        ("sh", "pliant run --no-such-option | cat\ntrue\n", "ended with 2"),
        ("sh", "false && true\n", "ended with 1"),
        ("sh", "./dev lint\n", "does not list"),
        ("sh", "./dev bench --no-such-option\n", "does not know"),
        ("console", "$ echo one\ntwo\n", "the page shows"),
        ("python", "print(1 + 1)  # 3\n", "the page shows"),
        ("c", "pliant_no_such_function();\n", "neither a whole program"),
    ],
)
def test_a_wrong_or_unknown_example_fails(language, text, message, tmp_path):
    with pytest.raises(AssertionError, match=message):
        follow([Block(PAGES[0], 1, language, text)], Setting(), tmp_path)


def test_every_setting_and_long_command_is_still_in_the_manual():
    assert set(SETTINGS) <= {page.name for page in PAGES if examples(page)}
    scripts = [block.text for page in PAGES for block in blocks(page) if block.language == "sh"]
    assert set(LONG_COMMANDS) <= {find_long_command(command) for script in scripts for command in commands(script)}


@functools.cache
def usage(command):
    return subprocess.check_output(["pliant", command, "--help"], text=True)


@for_each(PAGES)
def test_commands_in_the_text_exist(page):
    text = prose(page)
    assert not re.search(r"(?m)^ *(```|~~~)", text), "a block is not closed"
    for command in re.findall(r"`(\./dev [^`]+)`", text):
        check_dev_job(" ".join(command.split()))
    for command, arguments in re.findall(r"`pliant\s(\w+)([^`]*)`", text):
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(re.findall(r"--[\w-]+", usage(command)))
    presets = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
    assert set(re.findall(r"--preset (\w+)", text)) <= {preset["name"] for preset in presets}


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


@for_each(PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in prose(PAGES[0])] == []


def test_the_text_ir_page_quotes_its_sample():
    assert (ROOT / "samples/sums.pir").read_text() in (ROOT / "docs/text-ir.md").read_text()


def test_the_manual_lists_the_operators_that_the_code_has():
    listed = operator_lists.GENERATED.search(operator_lists.PAGE.read_text())[0]
    assert listed == operator_lists.operator_lists(), "run ./dev exec python tests/manual/operator_lists.py"
