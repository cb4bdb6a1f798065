"""Whether a slow coordinate jumps between a few levels or glides through a continuum."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..koopman import implied_timescales
from .cells import nearest_cell, place_centres
from .modes import Modes

# With no barrier, the next correlation is at least this power of the last: 2 in a harmonic well and
# 4 in a flat box, with or without noise. Levels are accepted only beyond both.
GAP_EXPONENT = 4.5
#: A process must last this many windows, or the windows would mix its states.
LEAST_WINDOWS = 3
_MOST_CELLS = 24
_TRIPLES_PER_CELL = 30
# A smaller cell is dissolved, so that two outliers side by side are not a level.
_LEAST_MEMBERS = 10


@dataclass(frozen=True, eq=False)
class Levels:
    """Evidence that windows of `width` frames fall into `count` states along `vectors` of the channels.

    `clarity` is the weakest correlation between a window's level and the next one's; `slowest` and
    `fastest` are rough timescales in frames.
    """

    width: int
    vectors: NDArray[np.float64]
    count: int
    clarity: float
    slowest: float
    fastest: float


def indicator_modes(groups: NDArray[np.integer]) -> tuple[NDArray, NDArray, NDArray]:
    """Run reversible EDMD on the indicators of `groups`, a (3, triples) array of consecutive windows.

    Returns the correlations of adjacent windows in falling order without the constant, the
    (groups, modes) eigenvectors, and the factor by which each decays over one more window.
    """
    size = int(groups.max()) + 1
    near, far = (
        np.bincount(groups[0] * size + later, minlength=size**2).reshape(size, size) for later in groups[1:]
    )
    near, far = (near + near.T) / 2, (far + far.T) / 2
    near, far, weights = (
        *(pairs - np.outer(pairs.sum(axis=1), pairs.sum(axis=1)) / pairs.sum() for pairs in (near, far)),
        np.sqrt(np.maximum(near.sum(axis=1), 1)),
    )
    values, vectors = np.linalg.eigh(near / np.outer(weights, weights))
    values, vectors = values[::-1], vectors[:, ::-1] / weights[:, None]
    return values, vectors, np.einsum("ik,ij,jk->k", vectors, far, vectors) / np.maximum(values, 1e-12)


def slowest_levels(scales: Iterable[Modes]) -> Levels | None:
    """Return the slowest levels, at the window length that shows them best; `scales` go from long to short."""
    best = None
    for modes in scales:
        levels = _find_levels(modes)
        if best is None:
            best = levels
        elif (
            levels
            and levels.count == best.count
            and levels.clarity > best.clarity + 0.01
            and best.clarity < 0.9
        ):
            if not best.slowest / 2 < levels.slowest < 2 * best.slowest:
                break
            best = replace(best, width=levels.width, vectors=levels.vectors, clarity=levels.clarity)
        else:
            break
    return best


def _find_levels(modes: Modes) -> Levels | None:
    """Test the slowest mode for levels, then the first few together, then the next ones alone."""
    lasting = np.flatnonzero(modes.decays > np.exp(-1.5 / LEAST_WINDOWS))
    trials = [lasting[:1], lasting[:2], lasting[:3], lasting[1:2], lasting[2:3], lasting[3:4]]
    for chosen in dict.fromkeys(tuple(trial) for trial in trials if len(trial)):
        if levels := _test(modes, list(chosen)):
            return levels
    return None


def _test(modes: Modes, chosen: list[int]) -> Levels | None:
    points = modes.values[:, :, chosen]
    n_triples = points.shape[1]
    centres = place_centres(points[0], int(np.clip(n_triples // _TRIPLES_PER_CELL, 5, _MOST_CELLS)))
    members = np.bincount(nearest_cell(points[0], centres), minlength=len(centres))
    centres = centres[members >= min(_LEAST_MEMBERS, members.max())]
    correlations, _, decays = indicator_modes(nearest_cell(np.concatenate(points), centres).reshape(3, -1))
    ceiling = np.maximum(correlations[1:], 0) + 1.5 / np.sqrt(n_triples)
    for k in range(min(len(ceiling), _MOST_CELLS // 2)):
        if decays[k] < np.exp(-1 / LEAST_WINDOWS) or correlations[k] <= 0:
            return None
        if ceiling[k] < correlations[k] ** GAP_EXPONENT * min(decays[k], 1):
            slowest, fastest = np.minimum(
                implied_timescales(decays[[0, k]], modes.width), n_triples * modes.width
            )
            return Levels(modes.width, modes.vectors[:, chosen], k + 2, correlations[k], slowest, fastest)
    return None
