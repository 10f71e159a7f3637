"""The program `dtw` in numba, with the distances in a loop that vectorises and one row of the table."""

import numba
import numpy as np


# Not all of fastmath, which would rule out the table's infinities.
@numba.njit(fastmath={"contract", "nnan", "nsz", "reassoc"})
def dtw(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    features = np.ascontiguousarray(b.T)
    costs, row = np.empty(len(b), np.float32), np.full(len(b), np.inf, np.float32)
    for i in range(len(a)):
        costs[:] = 0
        for k in range(len(features)):
            value = a[i, k]
            for j in range(len(b)):
                costs[j] += (features[k, j] - value) ** 2
        for j in range(len(b)):
            costs[j] = np.sqrt(costs[j])
        left, diagonal = np.float32(np.inf), np.float32(np.inf if i else 0)
        for j in range(len(b)):
            above = row[j]
            left = costs[j] + min(min(above, diagonal), left)
            row[j], diagonal = left, above
    return np.array(row[-1])
