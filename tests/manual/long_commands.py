"""The commands that the tests here cannot run: they are CI itself, are long, or need a cluster or large downloads."""

import re
import shlex
from typing import NamedTuple

from manual_pages import ROOT


class LongCommand(NamedTuple):
    pattern: str  # Matches its start.
    covered_by: str  # The job that runs it, or the same code.
    defined_in: str = "dev"  # The files that must know its options and names.


LONG_COMMANDS = [
    LongCommand(r"\./dev test", "./dev test"),
    LongCommand(r"\./dev models", "./dev models", "tests/real_models/catalog.py"),
    LongCommand(r"\./dev bench", "./dev bench", "tests/bench/*.py"),
    LongCommand(r"\./dev served", "./dev served NAME", "tests/bench/served.py"),
    LongCommand(r"\./dev exec tests/sanitizers/run", "./dev test address", "tests/sanitizers/run"),
    LongCommand(r".* -m pytest tests/differential", "./dev test", "tests/conftest.py"),
    LongCommand(r".* tests/bench/shared_weights\.py", "./dev bench"),
    LongCommand(r".* cmake --install .* --component compiler", "./dev test", "tests/python/test_installed_library.py"),
    LongCommand(r"pip install git\+", "./dev test install"),
    LongCommand(r'pip install "ray\[', "./dev test ray"),
    LongCommand(r"ray ", "./dev test ray", "tests/cluster/test_ray.py"),
    LongCommand(r"python samples/ray_serve\.py", "./dev test ray", "samples/ray_serve.py"),
    LongCommand(r"curl localhost:8000 -d", "./dev test ray"),
    LongCommand(r"python samples/ray_batch\.py", "./dev test ray", "samples/ray_batch.py"),
]


def find_long_command(command):
    return next((entry for entry in LONG_COMMANDS if re.match(entry.pattern, command)), None)


def check_dev_job(command):
    """The usage of ./dev has this job. Capitals there stand for any arguments."""
    jobs = re.findall(r"(?m)^(?:usage:)? +(\./dev \S+(?: \S+)*?)  ", (ROOT / "dev").read_text())
    patterns = [re.sub(r" \[?[A-Z].*", "( .*)?", job) for job in [*jobs, "./dev help"]]
    assert any(re.fullmatch(pattern, command) for pattern in patterns), f"./dev has no job for `{command}`"


def check_long_command(command, entry):
    """As far as is cheap: its job, its files, its options and the names that it gives to a job exist."""
    words = shlex.split(command, comments=True)
    check_dev_job(entry.covered_by)
    if words[0] == "./dev":
        check_dev_job(" ".join(words))
    for path in (word for word in words if word.startswith(("tests/", "samples/"))):
        assert (ROOT / path).exists(), f"there is no {path}"
    names = [word for word in words if word.startswith("--")]
    if words[0] == "./dev":
        names += [name for word in words[2:] if not {"/", "-"} & set(word) for name in re.findall(r"[a-z]\w+", word)]
    definitions = "".join(path.read_text() for path in ROOT.glob(entry.defined_in))
    for name in set(names) - {"python", "pytest"}:
        assert re.search(rf"(?<![\w-]){name}\b", definitions), f"{entry.defined_in} does not know {name}"
