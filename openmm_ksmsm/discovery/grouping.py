"""From KS distances between windows to first labels of states."""

import numpy as np
from numpy.typing import NDArray

from ..intervals import Sketches, cluster_windows
from ..intervals.clustering import nearest_group
from ..intervals.distances import covering_edges
from ..intervals.windows import window_budget, window_runs, with_followers
from ..macro import memberships_from_basis
from ..series import evenly
from .cells import nearest_cell, place_centres
from .metastability import indicator_modes

_LANDMARK_CELLS = 24
_LANDMARKS_PER_CELL = 8
_EDGES = 24
# In standard deviations of the window means, of which two states are at least two apart.
_DITHER = 1.0
_CLEAR_MEMBERSHIP = 0.7
_AS_PERSISTENT = 0.8


def group_windows(
    channels: NDArray[np.float32],
    spans: NDArray[np.int64],
    vectors: NDArray[np.float64],
    width: int,
    count: int,
) -> tuple[NDArray[np.int64], NDArray[np.int64]] | None:
    """Sort windows inside `spans` into `count` states by their distributions along `vectors`.

    Returns the windows that clearly belong to one state, and those states; None if they do not divide.
    """
    starts = window_runs(spans, width, 3, window_budget(spans))
    if len(starts) < 2 * count:
        return None
    windows = with_followers(starts, 3)
    triples = np.searchsorted(windows, starts) + np.arange(3)[:, None]
    projected = channels[: (windows[-1] + 1) * width] @ vectors.astype(np.float32)
    values = projected.reshape(-1, width, vectors.shape[1])[windows]
    # The KS distance has no scale: in a clean signal it would take any faint trend for a difference.
    values += _DITHER * np.random.default_rng(0).random(values.shape, np.float32)

    # Only a bounded set of windows is clustered, drawn from everywhere so that rare states are in it.
    means = values.mean(axis=1)
    cells = nearest_cell(means, place_centres(means, _LANDMARK_CELLS))
    members = [np.flatnonzero(cells == cell) for cell in np.unique(cells)]
    landmarks = np.concatenate([inside[evenly(len(inside), _LANDMARKS_PER_CELL)] for inside in members])
    pooled = values[landmarks].reshape(-1, vectors.shape[1])
    sketches = Sketches.of_windows(values, covering_edges(pooled[evenly(len(pooled), 4096)], _EDGES))
    distances = sketches.distances(sketches[landmarks])
    # More groups than states: distance alone would rather halve a broad state than part two close ones.
    groups = nearest_group(distances, cluster_windows(distances[landmarks], 3 * count, "ward"))
    groups = np.unique(groups, return_inverse=True)[1]

    # EDMD on the groups' indicators then says which of them interconvert quickly.
    correlations, modes, _ = indicator_modes(groups[triples])
    if len(correlations) < count or correlations[count - 2] < 0.05:
        return None
    # Stray windows or a trace of another process can outdo the one that was sought. So all persistent
    # modes are kept at first, and the surplus is merged where that loses the least variance.
    found = min(1 + int(np.sum(correlations > _AS_PERSISTENT * correlations[count - 2])), count + 3)
    chi = memberships_from_basis(modes[:, : found - 1], np.bincount(groups))
    states = chi.argmax(axis=1)
    clear = (chi.max(axis=1) > _CLEAR_MEMBERSHIP * chi.max(axis=0)[states])[groups]
    states = _merged_by_variance(states[groups][clear], means[clear], count)
    return (windows[clear], states) if states.max() > 0 else None


def _merged_by_variance(
    states: NDArray[np.intp], means: NDArray[np.float32], count: int
) -> NDArray[np.int64]:
    """Merge states by Ward's rule on their windows' `means` until at most `count` are left."""
    while True:
        _, states, sizes = np.unique(states, return_inverse=True, return_counts=True)
        if len(sizes) <= count:
            return states
        centres = np.eye(len(sizes))[states].T @ means / sizes[:, None]
        costs = np.sum((centres[:, None] - centres) ** 2, axis=2) / (1 / sizes[:, None] + 1 / sizes)
        one, other = divmod(np.argmin(costs + np.diag(np.full(len(sizes), np.inf))), len(sizes))
        states[states == one] = other
