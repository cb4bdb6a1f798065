"""Whether the states of a fitted model hold up frame by frame."""

import numpy as np
from numpy.typing import NDArray

from ..intervals.windows import visits
from .states import UNKNOWN, States

_LEAST_FRAMES = 16
_LEAST_LIFETIME = 3
# A typical visit must carry this much log-likelihood against every other state.
_LEAST_EVIDENCE = 5
# With fewer crossings than this a boundary's decay cannot be measured, so its sharpness is.
_FEW_CROSSINGS = 6
_LEAST_SHARPNESS = 0.6


def unsupported_pair(
    states: States, channels: NDArray[np.float32], offsets: NDArray[np.int64]
) -> tuple[int, int] | None:
    """Return two states that should be one, if there are any."""
    return _weak_pair(states) or _gliding_pair(states, channels, offsets)


def _weak_pair(states: States) -> tuple[int, int] | None:
    """Return a state that is too rare, too brief or too like another, and the state most like it."""
    frames = np.bincount(states.labels - UNKNOWN, minlength=states.count + 1)[1:]
    # A histogram fitted to few frames differs from every other by chance.
    chance = np.count_nonzero(states.histograms * frames > 1, axis=0) / np.maximum(frames, 1)
    divergences = states.divergences + np.diag(np.full(states.count, np.inf))
    evidence = (divergences.min(axis=1) - chance) * states.lifetimes
    support = np.min(
        [evidence / _LEAST_EVIDENCE, frames / _LEAST_FRAMES, states.lifetimes / _LEAST_LIFETIME], axis=0
    )
    weakest = int(support.argmin())
    return (weakest, int(divergences[weakest].argmin())) if support[weakest] < 1 else None


def _gliding_pair(
    states: States, channels: NDArray[np.float32], offsets: NDArray[np.int64]
) -> tuple[int, int] | None:
    """Return two states that are rarely crossed between, and then gradually: a drift cut in two."""
    counts, classifier = states.by_frame.counts, states.classifier
    crossings = np.triu(counts + counts.T, 1)
    rare = np.argwhere((crossings > 0.5) & (crossings < _FEW_CROSSINGS))
    if not len(rare):
        return None
    stays = visits(states.likeliest, offsets)
    before, after = stays[:-1], stays[1:]
    positions = states.histograms.T @ classifier.centres
    for one, other in rare.tolist():
        direction = classifier.projection @ (positions[other] - positions[one])
        between = np.isin(before[:, 2], (one, other)) & np.isin(after[:, 2], (one, other))
        between &= ~np.isin(after[:, 0], offsets)
        near = whole = 0.0
        for (first, middle, state), end in zip(before[between], after[between, 1], strict=True):
            earlier, later = channels[first:middle] @ direction, channels[middle:end] @ direction
            reach, sign = max(min(len(earlier), len(later)) // 8, 2), 1 if state == one else -1
            near += sign * (later[:reach].mean() - earlier[-reach:].mean())
            whole += sign * (later[: 8 * reach].mean() - earlier[-8 * reach :].mean())
        if near < _LEAST_SHARPNESS * whole:
            return one, other
    return None
