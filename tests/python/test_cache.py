"""The compile cache."""

import os
import resource
import shutil
import stat
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from example_models import NEGATE, ramp
from numpy.testing import assert_array_equal

import pliant

SHIFT = "(float[1] x) => (float[n] y) { y = Add(x, w) }"
ONE = np.float32([1])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PLIANT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def write_shift(write_model):
    return lambda by, name="model.onnx", size=4: write_model(SHIFT, name, w=np.full(size, by, np.float32))


@pytest.fixture
def compiles(compiler_calls):
    """Whether a load of a model that adds `by` needed the compiler. It must be right either way."""

    def load(path, by, **options):
        compiler_calls.clear()
        assert set(pliant.load(path, **options).run([ONE])[0].ravel()) == {by + 1}
        return bool(compiler_calls)

    return load


def entries(cache):
    return sorted(cache.glob("*.entry"))


def in_new_process(path, before="", **options):
    script = f"import sys, numpy, pliant; {before}\nprint(pliant.load(sys.argv[1]).run([numpy.float32([1])])[0].max())"
    return subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE, text=True, **options)


def test_a_second_load_does_not_import_the_compiler(write_model):
    script = """
import sys, numpy, pliant
x = numpy.float32([[1, 2]])
for path in sys.argv[1:]:
    assert pliant.load(path).run([x])[0].tolist() == [[-1, -2]]
    session = pliant.InferenceSession(path)
    assert session.run(None, {"x": x})[0].tolist() == [[-1, -2]]
    print(session.get_inputs(), session.get_outputs(), session.get_modelmeta())
print("pliant._compiler" in sys.modules)
"""
    graph = "(float[n, n] x) => (float[n, k] y) { y = Neg(x) }"
    paths = [write_model(graph.replace("n, n", "n, k")), write_model(graph, "unranked.onnx", unranked=["x"])]
    first, second = (subprocess.check_output([sys.executable, "-c", script, *paths], text=True) for _ in range(2))
    assert first.endswith("True\n")
    assert second == first.replace("True\n", "False\n")


def test_the_command_fills_it_for_python_and_saves_the_same_bytes(write_shift, compiles, cli, tmp_path):
    path = write_shift(5)
    cli("run", path)
    assert not compiles(path, 5)
    pliant.load(path).save(tmp_path / "python.pliant")
    cli("compile", path, "-o", "command.pliant")
    assert (tmp_path / "python.pliant").read_bytes() == (tmp_path / "command.pliant").read_bytes()


def test_the_key_is_the_content_and_not_the_name_or_the_time(write_shift, compiles, tmp_path):
    path = write_shift(5)
    assert compiles(path, 5)
    assert not compiles(shutil.copy(path, tmp_path / "copy.onnx"), 5)
    before = path.stat()
    os.utime(write_shift(7), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compiles(path, 7)


def test_the_key_has_the_external_data(write_shift, compiles):
    paths = {by: write_shift(by, f"{by}/model.onnx") for by in (5, 7)}
    for path in paths.values():
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="data", size_threshold=0)
    assert paths[5].read_bytes() == paths[7].read_bytes()
    assert [compiles(paths[by], by) for by in (5, 7, 5, 7)] == [True, True, False, False]
    paths[5].with_name("data").unlink()
    with pytest.raises(pliant.FileError, match="external data is missing"):
        pliant.load(paths[5])


def test_the_key_has_the_options(write_model, compiles, monkeypatch):
    path = write_model("(float[n] x) => (float[n] y) { y = Add(x, w) }", w=np.float32(5))
    choices = [{}, {"optimize": False}, {"shapes": {"x": (1,)}}, {"shapes": {"x": ("m",)}}, {"state": {"y": "x"}}]
    assert all(compiles(path, 5, **options) for options in choices)
    assert not any(compiles(path, 5, **options) for options in [*choices, {"threads": 3}, {"memory_limit": 1 << 20}])
    monkeypatch.setenv("PLIANT_SKIP_PASSES", "fuse_maps")
    assert compiles(path, 5)


def test_the_key_has_the_target(write_shift, cache, isas):
    path, sizes = write_shift(5), []
    for isa in ("portable", isas[0]):
        assert in_new_process(path, env=os.environ | {"PLIANT_ISA": isa}).communicate()[0] == "6.0\n"
        sizes.append(len(entries(cache)))
    assert sizes[1] == sizes[0] + 1


def test_a_linked_model_brings_its_own_weights_and_types(write_model, write_shift, compiles):
    caller = write_model("(float[1] x) => (float[] y) { y = com.example.shift(x) }", "caller.onnx")
    assert compiles(caller, 5, link=[write_shift(5, "shift.onnx")])
    assert not compiles(caller, 5, link=[write_shift(5, "shift.onnx")])
    assert compiles(caller, 7, link=[write_shift(7, "shift.onnx")])
    assert compiles(caller, 7, link=[write_shift(7, "shift.onnx", size=(2, 3))])


def test_a_session_and_a_model_do_not_share_an_entry(write_model, compiler_calls):
    path = write_model(NEGATE)
    pliant.load(path)
    compiler_calls.clear()
    assert_array_equal(pliant.InferenceSession(path).run(None, {"x": ramp(3)})[0], -ramp(3))
    assert compiler_calls


def test_it_can_be_left_out(write_shift, compiles, cache, cli, monkeypatch):
    path = write_shift(5)
    assert compiles(path, 5, cache=False)
    cli("run", path, "--no-cache")
    cli("compile", path, "-o", "model.pliant")
    assert not compiles(path.with_suffix(".pliant"), 5)
    monkeypatch.setenv("PLIANT_CACHE_LIMIT", "0")
    assert compiles(path, 5)
    assert not cache.exists()


@pytest.mark.parametrize("variable", ["HOME", "XDG_CACHE_HOME"])
def test_it_lies_in_the_users_cache_folder_for_that_user_alone(write_shift, tmp_path, variable):
    environment = {name: value for name, value in os.environ.items() if name != "PLIANT_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": "relative", variable: str(tmp_path)}
    assert in_new_process(write_shift(5), env=environment, umask=0, cwd=tmp_path).communicate()[0] == "6.0\n"
    folder = tmp_path / (".cache/pliant" if variable == "HOME" else "pliant")
    assert entries(folder)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file to another user")
    os.chown(path, 12345, -1)


def replace_by_link(path):
    path.symlink_to(path.rename(path.with_name(f"{path.name}.moved")))


SUSPICIONS = [lambda path: path.chmod(path.stat().st_mode | 0o020), lambda path: path.chmod(0o702), give_away]


@pytest.mark.parametrize("change", [*SUSPICIONS, replace_by_link])
def test_an_entry_that_another_user_could_have_written_is_replaced(write_shift, compiles, cache, change):
    path = write_shift(5)
    compiles(path, 5)
    for entry in entries(cache):
        change(entry)
    assert [compiles(path, 5), compiles(path, 5)] == [True, False]


@pytest.mark.parametrize("change", SUSPICIONS)
def test_a_folder_that_another_user_could_write_to_is_not_used(write_shift, compiles, cache, cli, change):
    compiles(write_shift(5), 5)
    before = entries(cache)
    change(cache)
    assert compiles(write_shift(5), 5)
    assert compiles(write_shift(7), 7)
    assert entries(cache) == before
    assert f"the cache is not used: {cache}" in cli("cache", status=1).replace("other users may write to ", "")


@pytest.mark.parametrize("pattern", ["*.entry", "*secret"])
@pytest.mark.parametrize("damage", ["empty", "cut", "first byte", "last byte", "zeros"])
def test_damage_costs_one_compile(write_shift, compiles, cache, pattern, damage):
    path = write_shift(5, size=300_000)
    compiles(path, 5)
    earlier = pliant.load(path)
    for file in cache.glob(pattern):
        content = file.read_bytes()
        damaged = {"empty": b"", "cut": content[:-9], "zeros": bytes(len(content))}
        damaged |= {"first byte": bytes([~content[0] & 255]) + content[1:], "last byte": content[:-1] + b"!"}
        file.write_bytes(damaged[damage])
    assert [compiles(path, 5), compiles(path, 5)] == [True, False]
    assert set(earlier.run([ONE])[0]) == {6}


def test_an_entry_under_the_name_of_another_is_not_taken_for_it(write_shift, compiles, cache):
    compiles(write_shift(5), 5)
    other = max(entries(cache), key=lambda entry: entry.stat().st_size)
    compiles(write_shift(7), 7)
    for entry in set(entries(cache)) - {other}:
        shutil.copy(other, entry)
    assert compiles(write_shift(7), 7)


@pytest.mark.parametrize("folder", ["/proc/no-such-folder/cache", "model.onnx", "model.onnx/cache"])
def test_a_folder_that_cannot_be_made_costs_only_compiles(write_shift, compiles, tmp_path, monkeypatch, folder):
    monkeypatch.setenv("PLIANT_CACHE_DIR", str(tmp_path / folder))
    assert [compiles(write_shift(5), 5), compiles(write_shift(5), 5)] == [True, True]


@pytest.mark.parametrize("size", [0, 100_000])
def test_a_limit_on_the_size_of_files_raises_no_signal(write_shift, cache, size):
    before = "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); sys.dont_write_bytecode = True; "
    before += f"resource.setrlimit({resource.RLIMIT_FSIZE}, ({size}, {size}))"
    assert in_new_process(write_shift(5, size=100_000), before).communicate()[0] == "6.0\n"
    assert all(file.stat().st_size <= size for file in cache.iterdir())


def test_the_entries_that_were_used_longest_ago_make_room(write_shift, compiles, cache, monkeypatch):
    monkeypatch.setenv("PLIANT_CACHE_LIMIT", "1 MiB")
    paths = {by: write_shift(by, f"{by}.onnx", size=100_000) for by in (1, 2, 3)}
    paths[4] = write_shift(4, "4.onnx", size=300_000)  # Larger than the limit.
    needed = [compiles(paths[by], by) for by in (1, 2, 1, 3, 4, 4, 1, 3, 2)]
    assert needed == [True, True, False, True, True, True, False, False, True]
    assert sum(entry.stat().st_size for entry in entries(cache)) <= 1 << 20


def test_entries_that_were_used_in_the_future_make_room_first(write_shift, compiles, cache, monkeypatch):
    monkeypatch.setenv("PLIANT_CACHE_LIMIT", "1 MiB")
    paths = {by: write_shift(by, f"{by}.onnx", size=100_000) for by in (1, 2, 3, 4)}
    assert all(compiles(paths[by], by) for by in (1, 2))
    for entry in entries(cache):
        os.utime(entry, (time.time() + 86400, entry.stat().st_mtime))
    assert [compiles(paths[by], by) for by in (3, 4, 3, 4)] == [True, True, False, False]


@pytest.mark.parametrize("change", [*SUSPICIONS, replace_by_link])
def test_a_secret_that_another_user_could_have_written_is_replaced(write_shift, compiles, cache, change):
    path = write_shift(5)
    compiles(path, 5)
    change(cache / "pliant-secret")
    assert [compiles(path, 5), compiles(path, 5)] == [True, False]


def test_the_command_says_why_it_cannot_work(cache, cli, write_shift, monkeypatch):
    cache.mkdir(0o700)
    (cache / "pliant-secret").mkdir()
    assert "the cache is not used: cannot make its secret" in cli("cache", status=1)
    monkeypatch.setenv("PLIANT_CACHE_DIR", str(write_shift(5) / "cache"))
    assert "the cache is not used: cannot open" in cli("cache", status=1)


@pytest.mark.parametrize("limit", ["-1", "1.5GiB", "much", "5 apples", "1bib", "9999999999TiB"])
def test_a_bad_limit_is_named(write_shift, monkeypatch, limit):
    monkeypatch.setenv("PLIANT_CACHE_LIMIT", limit)
    with pytest.raises(pliant.UsageError, match=f'PLIANT_CACHE_LIMIT: expected .* found "{limit}"'):
        pliant.load(write_shift(5))


def test_processes_may_fill_it_at_once(write_shift, compiles, cache):
    paths = {by: write_shift(by, f"{by}.onnx") for by in (5, 7)}
    processes = [in_new_process(paths[by], "sys.stdin.read()", stdin=subprocess.PIPE) for by in (5, 7, 5, 7)]
    for process in processes:
        process.stdin.close()
    assert [process.stdout.read() for process in processes] == ["6.0\n", "8.0\n"] * 2
    assert [process.wait() for process in processes] == [0] * 4
    assert not any(compiles(path, by) for by, path in paths.items())
    assert len(list(cache.iterdir())) == len(entries(cache)) + 1 == 5  # Each has its declarations and its program.


def test_the_command_shows_and_clears_it(write_shift, compiles, cache, cli):
    assert cli("cache") == f"folder   {cache}\nlimit    8192.0 MiB\ncontent  0 entries, 0.0 MiB\n"
    path = write_shift(5, size=1 << 18)
    compiles(path, 5)
    (cache / "notes.entry").write_text("not Pliant's")
    assert cli("cache").endswith("content  2 entries, 1.0 MiB\n")
    assert cli("cache", "clear").endswith("removed  2 entries, 1.0 MiB\n")
    assert entries(cache) == [cache / "notes.entry"]
    assert compiles(path, 5)


@pytest.mark.parametrize("fate", ["kept", "damaged", "removed"])
def test_a_large_source_that_may_be_compiled_again_waits_in_the_cache(write_model, cache, fate):
    w = np.arange(2**20, dtype=np.float32)
    path = write_model(SHIFT, unranked=["x", "y"], w=w)
    pliant.load(path)
    (copy,) = [entry for entry in entries(cache) if entry.read_bytes() == path.read_bytes()]
    if fate == "damaged":
        copy.write_bytes(copy.read_bytes().replace(w[5:9].tobytes(), bytes(16)))
    model = pliant.load(path)
    path.write_bytes(b"overwritten")
    if fate == "removed":
        shutil.rmtree(cache)
    assert_array_equal(model.run([ONE])[0], w + 1)
