"""Compiles a plain PyTorch program by running its Python code, and staging only what depends on run-time values.

docs/architecture.md, under "Staging Python", describes the parts.
"""
