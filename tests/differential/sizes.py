"""Symbolic sizes, with enough known about them to build graphs that are valid whatever the sizes turn out to be."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Size:
    """Sizes with one name are equal. `at` gives the number for a choice of the symbols, unless data decides it."""

    name: str
    least: int = field(compare=False)
    most: int = field(compare=False)
    at: Callable[[dict[str, int]], int] | None = field(default=None, compare=False, repr=False)
    factors: tuple["Size", ...] = field(default=(), compare=False, repr=False)

    @property
    def is_fixed(self):
        return self.least == self.most


def fixed(number):
    return Size(str(number), number, number, lambda symbols: number)


def symbol(name, least, most):
    return Size(name, least, most, lambda symbols: symbols[name])


ONE = fixed(1)
SYMBOLS = [symbol("n", 0, 70), symbol("m", 0, 19), symbol("k", 0, 5), symbol("p", 1, 37)]
# Around the widths of vectors and of matrix tiles.
NOTABLE = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 19, 24, 31, 32, 33, 37, 48, 64, 65, 70]


def derived(name, function, *operands, factors=()):
    """A size that is a function of others, and never falls when they rise."""
    least, most = function(*(s.least for s in operands)), function(*(s.most for s in operands))
    if least == most:
        return fixed(least)
    if not all(s.at for s in operands):
        return Size(name, least, most, None, factors)
    return Size(name, least, most, lambda symbols: function(*(s.at(symbols) for s in operands)), factors)


def total(*terms):
    return derived(f"({'+'.join(sorted(s.name for s in terms))})", lambda *numbers: sum(numbers), *terms)


def product(*factors):
    if len(factors) == 1:
        return factors[0]
    name = f"({'*'.join(sorted(s.name for s in factors))})"
    return derived(name, lambda *numbers: math.prod(numbers), *factors, factors=factors)


def sliced(size, start, end, step):
    """The length of a slice. It may fall when `size` rises, so its range is found by trying."""

    @functools.cache
    def length(number):
        return len(range(number)[start:end:step])

    lengths = [length(number) for number in range(size.least, size.most + 1)]
    if min(lengths) == max(lengths):
        return fixed(lengths[0])
    at = size.at and (lambda symbols: length(size.at(symbols)))
    return Size(f"{size.name}[{start}:{end}:{step}]", min(lengths), max(lengths), at)


def itself_or_one(size):
    """A size that broadcasts in some runs only."""
    return Size(f"{size.name}|1", min(size.least, 1), max(size.most, 1), lambda s: 1 if s["ones"] else size.at(s))


def choices_of_symbols(random):
    """The symbols for each run: the largest, mixed ones, all 1, one of them 0, and mixed again."""

    def mixed():
        sizes = {s.name: random.choice([n for n in NOTABLE if 1 <= n <= s.most]) for s in SYMBOLS}
        return sizes | {"ones": random.randrange(2)}

    largest = {s.name: s.most for s in SYMBOLS} | {"ones": 0}
    zeros = [mixed() | {name: 0} for name in random.sample([s.name for s in SYMBOLS if s.least == 0], 2)]
    return [mixed(), largest, dict.fromkeys(largest, 1), *zeros, mixed()]
