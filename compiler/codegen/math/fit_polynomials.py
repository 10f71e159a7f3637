"""Prints the coefficients that the functions in this folder use, lowest power first, with each fit's error."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]


def minimax(basis: Array, target: Array) -> Array:
    """Lawson's method: least squares, weighted again and again towards the points with the largest error."""
    emphasis = np.ones_like(target)
    for _ in range(200):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        emphasis *= np.abs(basis @ solution - target) + 1e-30
        emphasis /= emphasis.sum()
    return np.asarray(solution, dtype=np.float64)


def fit(name: str, low: float, high: float, powers: range, target: Function, unit: Function, bits: int = 32) -> None:
    """Fits a sum of `powers` to `target`, with errors measured in `unit`. Later terms absorb each rounding."""
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(1000) + 0.5) / 1000)) / 2
    basis = np.stack([x**power / unit(x) for power in powers], axis=1)
    rest = target(x) / unit(x)
    coefficients = []
    for term in range(len(powers)):
        coefficient = np.dtype(f"float{bits}").type(minimax(basis[:, term:], rest)[0])
        coefficients.append(str(coefficient))
        rest = rest - float(coefficient) * basis[:, term]
    print(f"{name} ({np.abs(rest).max():.1e}): {{{', '.join(coefficients)}}}")


def main() -> None:
    erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
    half_ln2 = 1.001 * math.log(2) / 2
    root2 = math.sqrt(2)

    def scaled_erfc(t: Array) -> Array:
        a = 2 / t - 2
        return np.asarray(erfc(a) * np.exp(a * a))

    fit("exp", -half_ln2, half_ln2, range(1, 6), np.expm1, np.exp)
    fit("expm1", -half_ln2, half_ln2, range(2, 7), lambda x: np.expm1(x) - x, np.expm1)
    fit("tanh", 0, half_ln2 / 2, range(3, 7, 2), lambda x: np.tanh(x) - x, np.tanh)
    fit("erf", 0, 4, range(1, 10), lambda x: -np.log(erfc(x)) - x, lambda x: erf(x) / erfc(x))
    fit("erfc", 1 / 6.25, 1, range(1, 13), scaled_erfc, scaled_erfc, 64)
    fit("sinh", 0, 1, range(3, 9, 2), lambda x: np.sinh(x) - x, np.sinh)
    fit("log", 1 / root2 - 1, root2 - 1, range(2, 10), lambda x: np.log1p(x) - x, np.log1p)
    fit("pow log2", 0, 0.1716, range(1, 11, 2), lambda x: 2 * np.arctanh(x) / math.log(2), np.arctanh, 64)
    fit("pow exp2", -0.5, 0.5, range(1, 8), lambda x: np.exp2(x) - 1, np.exp2, 64)
    fit("sin", 0, 1.01 * math.pi / 2, range(3, 11, 2), lambda x: np.sin(x) - x, np.sin)
    fit("tan", 0, 1.01 * math.pi / 4, range(3, 15, 2), lambda x: np.tan(x) - x, np.tan)
    fit("asin", 0, 0.5, range(3, 13, 2), lambda x: np.arcsin(x) - x, np.arcsin)
    fit("atan", 0, 1, range(3, 19, 2), lambda x: np.arctan(x) - x, np.arctan)


if __name__ == "__main__":
    main()
