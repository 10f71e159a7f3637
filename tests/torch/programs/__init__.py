"""Dynamic programs in plain PyTorch, with small random weights."""

from programs import core, discrete_algorithms, numerical_methods, statistics
from programs.registry import PROGRAMS, assert_agrees

__all__ = ["PROGRAMS", "assert_agrees", "core", "discrete_algorithms", "numerical_methods", "statistics"]
