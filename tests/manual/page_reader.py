"""Does what a page of the manual says, block by block, in a scratch copy of the checkout."""

import contextlib
import functools
import io
import linecache
import multiprocessing
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from long_commands import check_long_command, find_long_command
from manual_pages import ROOT, Block, commands

SECONDS = 300  # For any one command, so that none can hang the tests.
COMPILERS = {"cc": f"{platform.machine()}-conda-linux-gnu-gcc", "c++": f"{platform.machine()}-conda-linux-gnu-g++"}
SOURCE_FOLDERS = ["compiler", "frontends", "ops", "session", "vm"]

# The tests already run inside what ./dev sets up.
DEV = """#!/bin/sh
case $1 in
  exec) shift && exec "$@" ;;
  run) exec python samples/gru.py build/sample ;;
esac
echo "tests/manual/long_commands.py does not list ./dev $*" >&2
exit 1
"""


@dataclass
class Setting:
    """What a page takes for granted, and what it promises outside its blocks."""

    files: dict[str, str | bytes | Path] = field(default_factory=dict)
    shell: str = ""  # Commands to run first.
    python: str = ""  # Defines the names that the page's Python uses.
    prints: list[str] = field(default_factory=list)  # Patterns that the page's output must hold.
    # For a block that its language does not tell how to run: a phrase in it, and what checks it.
    special: dict[str, Callable[["Reader", Block], None]] = field(default_factory=dict)


def assert_shows(output, shown):
    """`shown` is a run of lines of `output`, in which "..." stands for any lines."""
    lines = [r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) + r"\n" for line in shown.splitlines()]
    assert re.search("(?m)^" + "".join(lines), output), f"the page shows\n{shown}\nbut the output is\n{output}"


def assert_prints_its_comments(output, code):
    """A comment after a statement that prints is what it prints."""
    for shown in re.findall(r"(?m)^ *(?:print\(|printf\(|std::cout ).* (?:#|//|/\*) (.*?)(?: \*/)?$", code):
        assert_shows(output, shown)


@functools.cache
def pliant_source():
    paths = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in (".cpp", ".h")]
    return "".join("".join(path.read_text().split()) for path in paths)


NAMESPACE = {"__name__": "__main__"}  # Of the page's Python, in a process of its own.


def execute(code, name, environment):
    os.chdir(environment["PWD"])
    os.environ.update(environment)
    # As a notebook does for each cell, so that from_torch finds the source of the page's functions.
    name += "'" * sum(known.startswith(name) for known in linecache.cache)
    linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            exec(compile(code, name, "exec"), NAMESPACE)
        except Exception:  # Not all exceptions can be unpickled.
            raise AssertionError(traceback.format_exc()) from None
    return output.getvalue()


class Reader(contextlib.ExitStack):
    """Files, variables, Python's names and servers last from one block to the next."""

    def __init__(self, folder, setting):
        super().__init__()
        self.folder, self.setting = folder, setting
        self.output = ""
        self.addresses = {}  # Of the latest server, by the ports that pages write.
        self.earlier = []
        path = f"{folder / 'bin'}:{os.environ['PATH']}"
        self.environment = os.environ | {"HOME": str(folder), "PWD": str(folder), "PATH": path}
        self.environment["PLIANT_CACHE_DIR"] = str(folder / "cache")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def set_up(self):
        for name in ("samples", "tests"):
            shutil.copytree(ROOT / name, self.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        self.write("build/dev", Path(shutil.which("pliant")).parents[1])
        for header in [*(ROOT / "embed/include").iterdir(), Path(sys.prefix, "include/dlpack")]:
            self.write(f"include/{header.name}", header)
        self.write("dev", DEV)
        (self.folder / "dev").chmod(0o755)
        self.write(".curlrc", 'fail\nsilent\nshow-error\nnoproxy = "*"\n')
        for name, compiler in COMPILERS.items():
            self.write(f"bin/{name}", Path(shutil.which(compiler)))
        for name, content in self.setting.files.items():
            self.write(name, content)
        for command in commands(self.setting.shell):
            self.shell(command)

    # Ways to run things.

    def with_free_port(self, text):
        def actual(written):
            assert written[2] in self.addresses, f"the page has started no server at {written[0]}"
            return self.addresses[written[2]]

        return re.sub(r"(localhost|127\.0\.0\.1):(8000|8001)", actual, text)

    def shell(self, command, status=0):
        """Gives what it prints. The variables that it sets are kept."""
        kept = self.folder / ".environment"
        script = f'trap "env -0 >{shlex.quote(str(kept))}" EXIT\nset -a -e -o pipefail\n{self.with_free_port(command)}'
        result = subprocess.run(
            ["bash", "-c", script],
            cwd=self.environment["PWD"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=SECONDS,
        )
        assert result.returncode == status, f"`{command}` ended with {result.returncode}:\n{result.stdout}"
        self.environment = dict(item.split("=", 1) for item in kept.read_text().split("\0")[:-1])
        self.output += result.stdout
        return result.stdout

    def serve(self, command):
        """Starts `pliant serve` on a free port of the loopback address, wherever the command has it listen."""
        command, _, comment = command.partition(" # ")
        command = re.sub(r" --(host|port)[ =]\S+", "", command)
        command, has_grpc = re.subn(r" --grpc-port[ =]\S+", " --grpc-port 0", command)
        arguments = ["bash", "-c", f"exec env {command} --host 127.0.0.1 --port 0"]
        server = self.enter_context(
            subprocess.Popen(
                arguments, cwd=self.environment["PWD"], env=self.environment, stdout=subprocess.PIPE, text=True
            )
        )
        self.callback(server.kill)
        line = server.stdout.readline()
        assert line, f"`{command}` ended with {server.wait()}"
        self.addresses = {"8000": line.strip().rpartition("/")[2]}
        if has_grpc:
            self.addresses["8001"] = server.stdout.readline().strip().rpartition("/")[2]
        if comment.startswith("listening"):
            assert_shows(line, self.with_free_port(comment))

    @functools.cached_property
    def interpreter(self):
        process = self.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        process.submit(execute, self.setting.python, "the page's setting", self.environment).result()
        return process

    def python(self, code, name="the page's setting"):
        output = self.interpreter.submit(execute, self.with_free_port(code), name, self.environment).result(SECONDS)
        self.output += output
        return output

    def compile_and_run(self, language, source):
        compiler = {"c": "cc -std=c99", "cpp": "c++ -std=c++17"}[language]
        self.write(f"example.{language}", source)
        flags = "-Wall -Wpedantic -Werror -pthread -Iinclude -Lbuild/dev/lib -Wl,-rpath,build/dev/lib -lpliant"
        if "pliant_compiler.h" in source:
            flags += f" -lpliant_compiler -Wl,-rpath-link,{sys.prefix}/lib"
        return self.shell(f"{compiler} example.{language} {flags} -o example && ./example")

    # What each language of block means.

    def read_sh(self, block):
        for command in commands(block.text):
            if entry := find_long_command(command):
                check_long_command(command, entry)
            elif re.match(r"(\w+=\S+ )*(\./dev exec )?pliant serve ", command):
                self.serve(command)
            else:
                assert_prints_its_comments(self.shell(command), command)

    def read_console(self, block):
        assert block.text.startswith("$ ")
        for exchange in re.split(r"(?m)^\$ ", block.text)[1:]:
            command, _, shown = exchange.partition("\n")
            is_shown_to_fail = re.search(r"(?m)^error: ", shown)
            assert_shows(self.shell(command, status=1 if is_shown_to_fail else 0), shown)

    def read_python(self, block):
        # The blank lines make a traceback give the page's line numbers.
        assert_prints_its_comments(self.python("\n" * block.line + block.text, str(block.page)), block.text)

    def read_c(self, block):
        if "int main(" in block.text:
            assert_prints_its_comments(self.compile_and_run(block.language, block.text), block.text)
        else:
            is_quoted = "".join(block.text.split()) in pliant_source()
            assert is_quoted, "this is neither a whole program nor Pliant's own code: give it a frame in its Setting"

    read_cpp = read_c

    def read_cmake(self, block):
        self.write("CMakeLists.txt", block.text)
        self.shell('CXX=c++ cmake -G Ninja -B project -DCMAKE_PREFIX_PATH="$HOME/pliant" && cmake --build project')

    def read_pir(self, block):
        self.write("example.pir", block.text)
        self.shell("pliant run example.pir")

    def read(self, block):
        special = [check for phrase, check in self.setting.special.items() if phrase in block.text]
        if special:
            special[0](self, block)
        else:
            usual = getattr(self, f"read_{block.language}", None)
            assert usual, f"nothing says how to check a block of {block.language or 'no language'}: see Setting.special"
            usual(block)
        self.earlier.append(block)


def follow(blocks, setting, folder):
    with Reader(folder, setting) as reader:
        reader.set_up()
        for block in blocks:
            try:
                reader.read(block)
            except Exception as error:
                error.add_note(f"in the block at {block}")
                raise
    for phrase in setting.special:
        assert any(phrase in block.text for block in blocks), f"no block has {phrase!r}"
    for pattern in setting.prints:
        assert re.search(pattern, reader.output), f"nothing printed {pattern!r}"
