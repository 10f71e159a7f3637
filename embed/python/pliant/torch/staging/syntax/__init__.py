"""Rewrites a Python function so that its operations and its control flow call the functions of `hooks`."""
