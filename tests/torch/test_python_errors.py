"""A program's own errors fail the run, and what cannot be compiled is refused with its line. Nothing is frozen."""

import importlib
import random
import time

import numpy as np
import pytest
import torch

import pliant

X = torch.tensor([1.0, 2.0, 3.0])


def place_of(function, offset):
    return f"test_python_errors.py:{function.__code__.co_firstlineno + offset}"


def guarded(x):
    assert x.min() > -5, f"{len(x)} values, and one is {x.min()}"
    for value in x:
        if value > 9:
            raise ValueError("too large {}")
    if x[0] > 0:
        scale = 1 / (int(x[-1]) - 7)
    return x * scale


@pytest.mark.parametrize(
    ("values", "offset", "message"),
    [
        ([-6, 1], 1, r"AssertionError: 2 values, and one is \{x.min\(\)\}"),
        ([1, 10], 4, "ValueError: too large"),
        ([1, 7], 6, "ZeroDivisionError"),
        ([-1, 1], 7, "NameError"),
    ],
)
def test_an_error_of_the_program_fails_the_run_with_its_message(values, offset, message):
    model = pliant.from_torch(guarded, X)
    with pytest.raises(pliant.RunError, match=f"{place_of(guarded, offset)}.*{message}"):
        model.run([np.array(values, np.float32)])
    np.testing.assert_allclose(model.run([X])[0], guarded(X))


def through_numpy(x):
    y = x * 2
    return torch.from_numpy(np.sort(y.numpy()))


def in_a_string(x):
    n = int(x[0])
    return x * len(str(n))


def pythons_random(x):
    y = x + 1
    return y + np.random.rand()


def the_clock(x):
    start = time.time()
    return x * (start > 0)


def caught(x):
    try:
        assert x.sum() > 0
    except AssertionError:
        return x * 0
    return x


def in_a_generator(x):
    def positive():
        if x[0] > 0:
            _ = yield x

    return sum(positive())


def missing_operator(x):
    y = x * 2
    return torch.special.bessel_j0(y)


def changed_under_two_names(x):
    a, b = [1], [2]
    (a if x[0] > 0 else b).append(3)
    return sum(a) + sum(b)


def shared_iterator(x):
    numbers = iter({1: 0, 2: 0})
    return (next(numbers) if x[0] > 0 else 0) + next(numbers)


def same_tensor(x):
    y = x if x[0] > 0 else x * 1
    return y is x


def iterated_twice(x):
    pairs = zip(x, x, strict=True)
    return len(list(pairs)) + len(list(pairs))


def stale_view(x):
    values = (named := {"a": 1}).values()
    return named.update({"b": 2} if x[0] > 0 else {}) or sum(values)


def changed_by_native_code(x):
    table = np.ones((2, 2))
    return (np.fill_diagonal(table, 0) if x[0] > 0 else None) or x * table.sum()


def unseeded(x):
    y = x + 1
    return y + np.random.default_rng().random()


def matched(x):
    is_positive = x.sum().item() > 0
    match is_positive:
        case True:
            return x
    return -x


def failing_factorization(x):
    try:
        return torch.linalg.cholesky(x.diag())
    except RuntimeError:
        return x.diag()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (through_numpy, f"the tensor from mul at {place_of(through_numpy, 1)}, which is known only at run time"),
        (in_a_string, "a string that shows the int from"),
        (pythons_random, "the same in every run"),
        (the_clock, "depends on the clock"),
        (caught, "no `except` can catch it"),
        (in_a_generator, "this generator or `match` cannot branch"),
        (missing_operator, "special_bessel_j0 is not supported"),
        (changed_under_two_names, "may be the same as one that has been changed"),
        (shared_iterator, "advances an iterator"),
        (same_tensor, "whether these are the same Tensor"),
        (iterated_twice, "has been used already"),
        (stale_view, "may be the same as one that has been changed"),
        (changed_by_native_code, "changes a ndarray inside a branch"),
        (unseeded, "the same in every run"),
        (matched, "a `match` cannot look at"),
        (failing_factorization, "`_ex` forms"),
    ],
)
def test_what_cannot_be_compiled_gets_one_short_error(function, message):
    with pytest.raises(pliant.UnsupportedError) as error:
        pliant.from_torch(function, X, route="python")
    text = str(error.value)
    assert place_of(function, 3 if function is changed_under_two_names else 2) in text and message in text
    assert len(text.splitlines()) <= 3


def test_the_other_routes_add_nothing_to_the_error():
    with pytest.raises(pliant.UnsupportedError, match=r"^cannot compile through_numpy: [^\n]*\n.*\n[^\n]*$"):
        pliant.from_torch(through_numpy, X)


@pytest.mark.parametrize("grow", [lambda n: n * n, lambda n: n**3, lambda n: 5 << n, lambda n: n * 2**40])
def test_an_int_never_wraps_around(grow):
    model = pliant.from_torch(grow, (3,))
    assert model.run([np.int64(41)]) == [grow(41)]
    with pytest.raises(pliant.RunError, match=r"overflows|more than 64 bits"):
        model.run([np.int64(2**32)])


def test_pythons_uniform_numbers_are_drawn_in_each_run():
    model = pliant.from_torch(lambda x: x + random.random(), X)
    assert len({float(model.run([X])[0][0]) for _ in range(4)}) > 1


def without_source(body):
    names = {"torch": torch}
    exec(f"def program(x):\n    return {body}", names)
    return names["program"]


def test_a_function_without_source_is_staged_as_far_as_it_goes():
    program, x = without_source("torch.zeros(x.size(0) + 1) + x.view(x.size(0), -1).sum() * 2"), torch.randn(5)
    np.testing.assert_allclose(pliant.from_torch(program, X, route="python").run([x])[0], program(x), rtol=1e-6)
    with pytest.raises(pliant.UnsupportedError, match="the source of program cannot be read"):
        pliant.from_torch(without_source("x if x.sum() > 0 else -x"), X)
    with pytest.raises(pliant.UnsupportedError, match="draws random numbers"):
        pliant.from_torch(without_source("x + torch.rand(())"), X, route="python")


def test_a_file_that_was_edited_after_its_import_is_not_taken_for_the_source(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    text = "def program(x):\n    return x if x.sum() < 100 else x * {}\n"
    (tmp_path / "edited_program.py").write_text(text.format(2))
    program = importlib.import_module("edited_program").program
    (tmp_path / "edited_program.py").write_text(text.format(30))
    with pytest.raises(pliant.UnsupportedError, match="import it again after an edit"):
        pliant.from_torch(program, X, route="python")


def test_a_number_that_must_be_known_is_checked():
    def program(x, n, other):
        return x * len(str(n)) + other

    with pytest.warns(UserWarning, match="only the example's value for n, as"):
        model = pliant.from_torch(program, (X, 12, 0))
    np.testing.assert_array_equal(model.run({"x": X, "other": np.int64(5)})[0], X * 2 + 5)
    with pytest.raises(pliant.RunError, match="one value of input 'n'"):
        model.run([X, np.int64(4)])
