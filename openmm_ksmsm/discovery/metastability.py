"""Whether a slow coordinate jumps between a few levels or glides through a continuum."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..koopman import implied_timescales
from ..series import evenly
from .cells import nearest_cell, place_centres
from .dependence import explained_share
from .gliding import GAP_EXPONENT, has_gap
from .modes import Modes

#: Enough to rule out a harmonic well, for a user who asks for states.
WEAK_GAP_EXPONENT = 2.5
#: A process must last this many windows, or the windows would mix its states.
LEAST_WINDOWS = 3
# Two levels hold 0.64 of the slowest mode's variance in a harmonic well, and 0.81 in a flat box.
_STEP_SHARE = 0.92
#: With fewer jumps, a mode can be fitted to the few that there are.
MANY_JUMPS = 30
_CLEAR = 0.9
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


def slowest_levels(scales: Iterable[Modes], exponent: float = GAP_EXPONENT) -> Levels | None:
    """Return the slowest levels at the window length that shows them best; `scales` run long to short."""
    best = None
    for modes in scales:
        levels = _find_levels(modes, exponent)
        if best is None:
            best = levels
        elif levels and _shows_better(levels, best):
            best = replace(best, width=levels.width, vectors=levels.vectors, clarity=levels.clarity)
        else:
            break
        if best and best.clarity > _CLEAR:
            break
    return best


def _shows_better(finer: Levels, coarser: Levels) -> bool:
    same = finer.count == coarser.count and coarser.slowest / 2 < finer.slowest < 2 * coarser.slowest
    return same and finer.clarity > coarser.clarity + 0.01


def _find_levels(modes: Modes, exponent: float) -> Levels | None:
    """Test the slowest mode for levels, then the first few together, then two-valued mixtures."""
    lasting = np.flatnonzero(modes.decays > np.exp(-1.5 / LEAST_WINDOWS))
    each = np.eye(len(modes.decays))[:, lasting]
    for count in range(1, min(len(lasting), 3) + 1):
        if levels := _test(modes, each[:, :count], exponent):
            return levels
    # With its overtones a gliding mode could be bent into a step, or its tail into a rare state.
    independent = modes.independent(lasting) if len(lasting) > 1 else []
    if len(independent) > 1:
        rates = np.maximum(-np.log(modes.decays[independent]), 1e-3)
        similar = np.abs(np.log(rates[:, None] / rates)) < np.log(2)
        for mixture in _two_valued(modes.values[0][:, independent], similar).T:
            if levels := _test(modes, np.eye(len(modes.decays))[:, independent] @ mixture[:, None], exponent):
                return levels
    return None


def _two_valued(values: NDArray[np.float64], similar: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return up to two mixtures of `similar` modes, the white columns of `values`, that take two values.

    Independent switches of similar speed mix into modes that look Gaussian. Starting from each mode,
    alternately cut the values in two and fit the cut; that ends on a single switch.
    """
    values = values[evenly(len(values), 2048)]
    values = values - values.mean(axis=0)
    values /= np.maximum(values.std(axis=0), 1e-9)
    mixtures, cuts = np.eye(values.shape[1]), 0.0
    for _ in range(12):
        above = values @ mixtures > cuts
        shares = np.clip(above.mean(axis=0), 1e-9, 1 - 1e-9)
        fitted = similar * (values.T @ above) / len(values)
        size = np.maximum(np.linalg.norm(fitted, axis=0), 1e-12)
        mixtures, cuts = fitted / size, size * (1 / shares - 1 / (1 - shares)) / 2
    # The share of the variance that two values explain is 0.64 for a Gaussian.
    explained = size**2 / (shares * (1 - shares))
    return mixtures[:, np.flatnonzero(explained > 0.75)[:2]]


def _test(modes: Modes, mixtures: NDArray[np.float64], exponent: float) -> Levels | None:
    points = modes.values @ mixtures
    n_triples = points.shape[1]
    centres = place_centres(points[0], int(np.clip(n_triples // _TRIPLES_PER_CELL, 6, _MOST_CELLS)))
    members = np.bincount(nearest_cell(points[0], centres), minlength=len(centres))
    centres = centres[members >= min(_LEAST_MEMBERS, members.max())]
    cells = nearest_cell(points.reshape(3 * n_triples, -1), centres)
    correlations, shapes, decays = indicator_modes(cells.reshape(3, -1))
    # What goes on within the cells counts too, or having few cells would look like a gap.
    earlier, later = (points - centres[cells].reshape(points.shape))[:2]
    spreads = np.einsum("ij,ij->j", earlier, earlier) + 1e-4 * n_triples
    unresolved = np.max(np.einsum("ij,ij->j", earlier, later) / spreads)
    gaps = has_gap(correlations[:-1], np.maximum(correlations[1:], unresolved), n_triples, exponent)
    for k in range(min(len(gaps), _MOST_CELLS // 2)):
        if decays[k] < np.exp(-1 / LEAST_WINDOWS) or correlations[k] <= 0:
            return None
        times = np.minimum(implied_timescales(decays[[0, k]], modes.width), n_triples * modes.width)
        if gaps[k] and k and _is_rounded(modes, k + 2, correlations[0], decays[0]):
            return None
        well_sampled = k == 0 and points.shape[2] == 1 and times[0] * MANY_JUMPS < n_triples * modes.width
        if gaps[k] or (well_sampled and _is_step(points[0, :, 0], shapes[cells[:n_triples], 0] > 0)):
            return Levels(
                modes.width, modes.vectors @ mixtures, k + 2, correlations[k], times.max(), times.min()
            )
    return None


def _is_rounded(modes: Modes, n_levels: int, correlation: float, decay: float) -> bool:
    """Whether the levels are merely the few values of a rounded continuum, such as a count.

    Such a value flickers at its boundaries, so it loses more over the first window than over the next.
    """
    n_values = len(np.unique(modes.frames[:, 0].round(3)))
    return n_values <= n_levels + 2 and correlation < decay**1.25


def _is_step(values: NDArray[np.float64], above: NDArray[np.bool_]) -> bool:
    """Whether two levels hold nearly all of a mode's variance.

    This accepts a clean switch in which other slow processes leave a small but lasting trace.
    """
    return bool(explained_share(values, above[:, None].astype(float)) > _STEP_SHARE)
