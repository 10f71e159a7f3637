"""Prints the f64 coefficients that the functions in this folder use, lowest power first, with each fit's error."""

from collections.abc import Callable

import mpmath as mp

Function = Callable[[mp.mpf], mp.mpf]


def fit(name: str, low: float, high: float, terms: int, target: Function) -> None:
    """Interpolates at Chebyshev's points, which comes within a bit or two of the best fit."""
    coefficients, error = mp.chebyfit(target, [low, high], terms, error=True)
    print(f"{name} ({float(error):.1e}): {{{', '.join(repr(float(c)) for c in reversed(coefficients))}}}")


def fit_in_squares(name: str, high: float, terms: int, target: Function) -> None:
    """Fits P(x^2) to target(x)."""
    fit(name, 1e-30, high**2, terms, lambda square: target(mp.sqrt(square)))


def fit_odd_series(name: str, high: float, terms: int, function: Function) -> None:
    fit_in_squares(name, high, terms, lambda x: (function(x) - x) / x**3)


def scaled_erfc(q: mp.mpf) -> mp.mpf:
    a = 4 * (1 + q) / (1 - q)
    return (1 + 2 * a) * mp.erfc(a) * mp.exp(a * a) - 1


def main() -> None:
    mp.mp.dps = 200
    half_ln2 = 1.001 * mp.log(2) / 2
    eighth_turn = 1.001 * mp.pi / 4
    fit("expm1", -half_ln2, 1.0001 * half_ln2, 11, lambda x: (mp.expm1(x) - x) / x**2)
    fit_odd_series("tanh", half_ln2 / 2, 7, mp.tanh)
    fit_odd_series("sinh", 1, 7, mp.sinh)
    fit_in_squares("erf", 1, 12, lambda x: mp.erf(x) / x - 1)
    fit("erfc", -1, 0.75, 23, scaled_erfc)
    fit_in_squares("log", 0.1716, 8, lambda x: 2 * (mp.atanh(x) - x - x**3 / 3) / x**5)
    fit_odd_series("sin", eighth_turn, 6, mp.sin)
    fit_in_squares("cos", eighth_turn, 6, lambda x: (mp.cos(x) - 1 + x**2 / 2) / x**4)
    fit_odd_series("tan", eighth_turn, 15, mp.tan)
    fit_odd_series("asin", 0.5, 13, mp.asin)
    fit_odd_series("atan", 1, 21, mp.atan)


if __name__ == "__main__":
    main()
