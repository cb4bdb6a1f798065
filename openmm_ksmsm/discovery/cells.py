"""Cutting a space of few dimensions into cells, with cells of their own for rare regions."""

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled
from ..series import evenly

_SAMPLE = 4096


def place_centres(points: NDArray[np.floating], count: int) -> NDArray[np.float32]:
    """Return up to `count` k-means centres of (points, dimensions); the result is deterministic."""
    return _k_means(np.ascontiguousarray(points[evenly(len(points), _SAMPLE)], np.float32), count)


def nearest_cell(points: NDArray[np.floating], centres: NDArray[np.float32]) -> NDArray[np.int32]:
    """Return the index of the centre nearest to each point."""
    return _nearest(np.ascontiguousarray(points, np.float32), centres.copy())


@compiled
def _nearest(points: NDArray, centres: NDArray) -> NDArray:
    tile, dimensions = 256, points.shape[1]
    cells = np.zeros(len(points), np.int32)
    columns = np.empty((dimensions, tile), np.float32)
    least, squared = np.empty(tile, np.float32), np.empty(tile, np.float32)
    # The inner loops run over points, not over the few dimensions, so that they vectorise.
    for first in range(0, len(points), tile):
        out = cells[first : first + tile]
        for t in range(len(out)):
            least[t], squared[t] = np.inf, 0
            for d in range(dimensions):
                columns[d, t] = points[first + t, d]
        for k in range(len(centres)):
            for d in range(dimensions):
                centre = centres[k, d]
                for t in range(len(out)):
                    squared[t] += (columns[d, t] - centre) * (columns[d, t] - centre)
            for t in range(len(out)):
                closer = squared[t] < least[t]
                out[t] = np.int32(k) if closer else out[t]
                least[t] = squared[t] if closer else least[t]
                squared[t] = 0
    return cells


@compiled
def _k_means(points: NDArray, count: int) -> NDArray:
    size, dimensions = points.shape
    centres, squared = np.zeros((count, dimensions), np.float32), np.zeros(size)
    # Seeding as in k-means++, with the golden-ratio sequence in place of random numbers.
    chosen, found = size // 2, 0
    while found < count:
        total = 0.0
        for d in range(dimensions):
            centres[found, d] = points[chosen, d]
        for t in range(size):
            distance = 0.0
            for d in range(dimensions):
                distance += (points[t, d] - centres[found, d]) * (points[t, d] - centres[found, d])
            if found == 0 or distance < squared[t]:
                squared[t] = distance
            total += squared[t]
        found += 1
        if total < 1e-12 * size:
            break
        remaining, chosen = total * (found * 0.6180339887 % 1), 0
        while chosen < size - 1 and remaining >= squared[chosen]:
            remaining -= squared[chosen]
            chosen += 1
    centres = centres[:found]
    for _ in range(4):
        cells, sums, members = _nearest(points, centres), np.zeros((found, dimensions)), np.zeros(found)
        for t in range(size):
            members[cells[t]] += 1
            for d in range(dimensions):
                sums[cells[t], d] += points[t, d]
        for k in range(found):
            for d in range(dimensions):
                if members[k]:
                    centres[k, d] = sums[k, d] / members[k]
    return centres
