import numpy as np
import pytest
from harness import check_cases, check_refusal, normal, reference


@pytest.mark.parametrize(("parts", "attributes"), [(2, {}), (2, {"inverse": 1}), (1, {"onesided": 1})])
def test_dft(parts, attributes):
    cases = [[normal(2, 8, 5, parts), np.int64(length), np.int64(axis)] for length, axis in [(8, 1), (7, -2), (3, 1)]]
    check_cases("DFT", cases, oracle=reference, **attributes)


def test_stft():
    check_cases("STFT", [[normal(2, n, 1), np.int64(step), normal(8)] for n, step in [(31, 3), (8, 5)]])


@pytest.mark.parametrize("op_type", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(op_type):
    check_cases(op_type, [[np.int64(size)] for size in (9, 2, 0)], periodic=0, oracle=reference)


def test_refusals():
    check_refusal("frame of 1 to 4 samples, found 8", "STFT", normal(1, 4, 1), np.int64(1), normal(8))
    check_refusal("last axis of size 1 or 2", "DFT", normal(1, 4, 3))
