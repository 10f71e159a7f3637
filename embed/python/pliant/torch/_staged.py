"""The default route, which stages the program's Python code, and checks the model against it."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from pliant._errors import Error, UnsupportedError, UsageError
from pliant._model import Model
from pliant.torch._check import Failure, first_difference, first_difference_in_stream
from pliant.torch._examples import Example
from pliant.torch.staging.program import Program
from pliant.torch.staging.refusals import Refusal
from pliant.torch.staging.staging import Plan

Failed = Refusal | Error
_MOST_NUMBERS_TRIED = 6


def _difference(model: Model, trial: Example, tolerance: float) -> str | None:
    difference = first_difference(model, trial, tolerance)
    if difference is None or isinstance(difference, Failure):
        return difference
    # Repeated rows give ties, and rounding may decide a comparison that is all but even. Other data has neither.
    others = (trial.with_other_data() for _ in range(2))
    return difference if any(first_difference(model, other, tolerance) for other in others) else None


def _check(model: Model, example: Example, has_fixed_numbers: bool, has_state: bool, tolerance: float) -> None:
    trials = [*([example.at_other_size()] if example.groups else []), *example.at_size_one()]
    trials += [example.with_other_numbers()] if example.numbers() and not has_fixed_numbers else []
    differences = itertools.chain(
        [_difference(model, example, tolerance)],
        (_difference(model, trial, tolerance) for trial in trials if trial.runs()),
        (first_difference_in_stream(model, example, tolerance) for _ in range(has_state)),
    )
    if difference := next(filter(None, differences), None):
        raise Refusal(f"the model differs from PyTorch: {difference}", lines=[])


def _lacks_optional_outputs(model: Model, example: Example) -> bool:
    """As it does if `use_cache=False` is an input, and the cache an output that is then never there."""
    optional = [port.is_optional and port.shape is not None for port in model.outputs]
    return any(optional) and any(x and y is None for x, y in zip(optional, model.run(example.feed(model)), strict=True))


def _plans() -> Iterator[Plan]:
    """Each is asked for only once the one before it has failed."""
    yield (plan := Plan())
    if len(plan.tuple_lengths) > 1:
        yield (plan := Plan(tuples_vary=True))
    wider = plan
    while wider.if_refused:
        yield (wider := wider.if_refused)
    if plan.has_staged_known_loop:
        yield Plan(stages_known_loops=False, tuples_vary=plan.tuples_vary)


class _Result(NamedTuple):
    program: Program
    model: Model


def _attempt(example: Example, fixed: set[str], tolerance: float, options: Mapping[str, Any]) -> _Result | Failed:
    failures: list[Failed] = []
    has_fixed_numbers = any(type(example.values()[name]) is not bool for name in fixed)
    for plan in _plans():
        program = Program(example, fixed, plan)
        try:
            model = program.compile(options)
            _check(model, example, has_fixed_numbers, bool(program.state.pairs()), tolerance)
        except UsageError:
            raise
        except (Refusal, Error) as failure:
            failures.append(failure)
        else:
            return _Result(program, model)
    return failures[-1]


def _with_fewest_fixed(
    example: Example, attempt: Callable[[set[str]], _Result | Failed]
) -> tuple[_Result | Failed, list[Warning]]:
    """Numbers among the arguments become constants only if the program cannot be compiled otherwise."""
    kinds = {name: type(value) for name, value in example.values().items() if type(value) in (bool, int, float)}
    flags = {name for name in kinds if kinds[name] is bool}
    result = attempt(set())
    if flags and (not isinstance(result, _Result) or _lacks_optional_outputs(result.model, example)):
        result = attempt(flags)
    if isinstance(result, _Result) or kinds.keys() == flags:
        return result, []
    cause, fixed = result, set(kinds)
    if not isinstance(result := attempt(fixed), _Result):
        return result, []
    arguments = list(dict.fromkeys(name.partition(".")[0] for name in kinds if name not in flags))
    for argument in arguments[:_MOST_NUMBERS_TRIED]:
        fewer = {name for name in fixed if name in flags or name.partition(".")[0] != argument}
        if fewer != flags and isinstance(freer := attempt(fewer), _Result):
            fixed, result = fewer, freer
    names = ", ".join(sorted(fixed - flags))
    return result, [UserWarning(f"the model takes only the example's value for {names}, as {cause}")]


def staged(choices: list[Example], tolerance: float, options: Mapping[str, Any]) -> tuple[Model, list[Warning]]:
    """Later choices have fewer dynamic axes."""
    # Rounding would hide a fault, or be taken for one.
    exact = {key: value for key, value in options.items() if key not in ("weights", "leave_out")}
    failures: list[Failed] = []
    for example in choices:
        attempt = functools.partial(_attempt, example, tolerance=tolerance, options=exact)
        result, notes = _with_fewest_fixed(example, attempt)
        if isinstance(result, _Result):
            notes += [UserWarning(f"the model has {example.describe_axes()}, as {cause}") for cause in failures[:1]]
            return result.model if exact == options else result.program.compile(options), notes
        failures.append(result)
    error = UnsupportedError(f"cannot compile {choices[0].name}: {failures[0]}")
    error.__context__ = failures[0].__cause__ or failures[0]  # For a debugger. Its traceback would fill pages.
    raise error from None
