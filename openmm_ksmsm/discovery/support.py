"""Whether the states of a fitted model hold up frame by frame."""

import numpy as np
from numpy.typing import NDArray

from ..intervals.windows import visits
from ..macro import chains
from .states import UNKNOWN, States

_LEAST_FRAMES = 16
_LEAST_LIFETIME = 3
# A typical visit must carry this much log-likelihood against every other state.
_LEAST_EVIDENCE = 2.5
# With fewer crossings than this a boundary's decay cannot be measured, so its sharpness is.
_FEW_CROSSINGS = 6
_LEAST_SHARPNESS = 0.6
_MOST_BLUR = 1.5
_MOST_SPEED_UP = 4
_WELL_SEPARATED = 50


def unsupported_pair(
    states: States, channels: NDArray[np.float32], offsets: NDArray[np.int64]
) -> tuple[int, int] | None:
    """Return two states that should be one, if there are any."""
    return _weak_pair(states) or _gliding_pair(states, channels, offsets)


def blurs(finer: States, coarser: States) -> bool:
    """Whether the new states of `finer` make the slowest boundary flicker.

    True substates leave the slowest timescale as it is. Those that merely flank a barrier let the
    labels cross it back and forth, and cost more than they tell.
    """
    if finer.memory == 1 or finer.memory * _WELL_SEPARATED < finer.lifetimes.min():
        # Then the finer model is the sounder one, and it is the coarser that missed short visits.
        return False
    before, after = coarser.modes[0][1], finer.modes[0][1]
    return bool(after > _MOST_BLUR * before and (after - before) * len(finer.labels) > 4 * _FEW_CROSSINGS)


def has_collapsed(finer: States, coarser: States, expected: float) -> bool:
    """Whether a split has slid from a process of `expected` frames to one much faster than any before."""
    return bool(finer.modes[0][-1] > _MOST_SPEED_UP * max(coarser.modes[0][-1], 1 / expected))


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
    crossings = counts + counts.T
    well_joined = chains.reachable(np.where(crossings < _FEW_CROSSINGS, 0, crossings))
    rare = np.argwhere(np.triu(crossings > 0.5) & ~well_joined)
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
