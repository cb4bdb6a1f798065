"""Splitting states, the slowest process first, until none holds a further barrier."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import tee

import numpy as np
from numpy.typing import NDArray

from ..intervals.windows import Pyramid, visits
from ..macro import memberships_from_basis
from ..series import evenly
from .grouping import group_windows
from .metastability import MANY_JUMPS, WEAK_GAP_EXPONENT, Levels, slowest_levels
from .modes import Modes, scan
from .screening import Screening
from .states import UNKNOWN, States, fit_states
from .support import blurs, has_collapsed, unsupported_pair

#: The most states that are found unasked.
MOST_STATES = 12
# Processes within this factor of the slowest one waiting are split off in one round.
_SIMILAR = 3
_SAME_FRAMES = 0.95
# Each attempt costs a fit; after this many in vain, what is left is too marginal to matter.
_MOST_FAILURES = 3


@dataclass(frozen=True)
class Found:
    """The `states` (None for a single one), the `window` of the first split, and the modes of all frames.

    `hit_limit` means that there are more states, and `weak_barrier` that these exist only on request.
    `n_switches` counts the independent switches, where there are too many to follow them all.
    """

    states: States | None
    window: int | None
    modes: Iterator[Modes]
    hit_limit: bool
    weak_barrier: bool
    n_switches: int


def search(
    pyramid: Pyramid,
    offsets: NDArray[np.int64],
    screening: Screening,
    n_states: int | None = None,
    window: int | None = None,
) -> Found:
    """Find the metastable states of the channels in `pyramid`, or the `n_states` slowest of them."""
    spans = np.column_stack([offsets[:-1], offsets[1:]])
    # Short windows are scanned only if someone gets that far, and then only once.
    first_look, second_look, modes = tee(
        scan(pyramid, spans, screening.columns_fitted, n_apart=screening.n_apart), 3
    )
    levels = slowest_levels(first_look)
    weak_barrier = levels is None and (n_states or 1) > 1
    if weak_barrier:
        levels = slowest_levels(second_look, WEAK_GAP_EXPONENT)
    if levels and screening.all_glide and levels.slowest * MANY_JUMPS > offsets[-1]:
        # A wandering coordinate always has some level that it happened to cross only a few times.
        levels = None
    waiting = {0: levels} if levels else {}
    states, count, first_window, limit = None, 1, None, n_states or MOST_STATES
    failed: dict[int, Levels] = {}
    failures = 0
    while waiting and count < limit and failures < _MOST_FAILURES:
        splits = _next_round(waiting, limit - count)
        finer, width = _split(pyramid[1], offsets, states, splits, window), window
        if finer is None and (window or len(splits) > 1):
            splits, width = dict([next(iter(splits.items()))]), None
            finer = _split(pyramid[1], offsets, states, splits, width)
        waiting = {state: levels for state, levels in waiting.items() if state not in splits}
        if finer is None:
            failed, failures = splits | failed, failures + 1
            # Shorter windows may show the faster process whose memory drowned this one.
            ((state, levels),) = splits.items()
            if faster := _levels_within(state, states, pyramid, offsets, screening, levels.width // 4):
                waiting[state] = faster
            continue
        first_window = first_window or width or splits[0].width
        # A state whose frames are the same as before needs no second look. One that could not be split
        # gets another try, since the others' memory no longer drowns it.
        kept = {new: old for new, old in _unchanged(states, finer).items() if old not in splits}
        earlier, failed = waiting | failed, {}
        waiting = {new: earlier[old] for new, old in kept.items() if old in earlier}
        for state in set(range(finer.count)) - set(kept):
            if levels := _levels_within(state, finer, pyramid, offsets, screening):
                waiting[state] = levels
        states, count = finer, finer.count
    if states and count > limit:
        states = _merged(pyramid[1], offsets, states, _slowest_groups(states, limit))
    return Found(
        states, first_window, modes, count + bool(waiting) > limit, weak_barrier, screening.n_switches
    )


def _levels_within(
    state: int,
    states: States | None,
    pyramid: Pyramid,
    offsets: NDArray[np.int64],
    screening: Screening,
    longest: float = np.inf,
) -> Levels | None:
    """Return the slowest levels inside one state; single frames are too brief to be worth a further state."""
    if states is None:
        return None
    stays = visits(states.labels, offsets)
    # Nothing that is over within the states' memory could be told from their noise.
    shortest = max(2, int(min(states.memory / 4, 4)))
    return slowest_levels(
        scan(
            pyramid,
            stays[stays[:, 2] == state],
            screening.columns_fitted,
            shortest,
            longest,
            screening.n_apart,
        )
    )


def _unchanged(states: States | None, finer: States) -> dict[int, int]:
    """Map each state of `finer` that has nearly the frames of an earlier state to that state's number."""
    if states is None:
        return {}
    frames = evenly(len(finer.labels), 2**16)
    shared = finer.by_frame.posterior[frames].T @ states.by_frame.posterior[frames]
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return {int(new): int(old) for new, old in np.argwhere(shared > _SAME_FRAMES * union)}


def _next_round(waiting: dict[int, Levels], room: int) -> dict[int, Levels]:
    slowest, *others = sorted(waiting, key=lambda state: -waiting[state].slowest)
    chosen = {slowest: waiting[slowest]}
    for state in others:
        fits = sum(levels.count - 1 for levels in (*chosen.values(), waiting[state])) <= room
        if fits and waiting[state].slowest * _SIMILAR > waiting[slowest].slowest:
            chosen[state] = waiting[state]
    return chosen


def _split(
    channels: NDArray[np.float32],
    offsets: NDArray[np.int64],
    states: States | None,
    splits: dict[int, Levels],
    window: int | None,
) -> States | None:
    """Return the model with these states split, or None if the new ones do not hold up frame by frame."""
    labels = states.labels.copy() if states else np.zeros(len(channels), np.int8)
    lifetimes = states.lifetimes if states else np.array([np.inf])
    stays = visits(labels, offsets)
    for state, levels in splits.items():
        width = window or levels.width
        grouped = group_windows(channels, stays[stays[:, 2] == state], levels.vectors, width, levels.count)
        if grouped is None:
            return None
        windows, members = grouped
        names = np.array([state, *range(len(lifetimes), len(lifetimes) + members.max())], np.int8)
        labels[labels == state] = UNKNOWN
        labels[: len(labels) // width * width].reshape(-1, width)[windows] = names[members, None]
        lifetimes = np.pad(lifetimes, (0, len(names) - 1))
        lifetimes[names] = min(lifetimes[state], levels.fastest)
    first = fit_states(channels, offsets, labels, lifetimes)
    # Over many windows a decay is too slight to be measured well.
    expected = min(min(levels.fastest, 16 * levels.width) for levels in splits.values())
    if states and has_collapsed(first, states, expected):
        return None
    finer: States | None = first
    if states and blurs(first, states) and first.memory < min(states.memory, first.lifetimes.min() / 8):
        finer = fit_states(channels, offsets, labels, lifetimes, states.memory)
    count = states.count if states else 1
    while finer and finer.count > count:
        if not (pair := unsupported_pair(finer, channels, offsets)):
            return None if states and blurs(finer, states) else finer
        groups = np.arange(finer.count)
        groups[pair[0]] = pair[1]
        finer = _merged(channels, offsets, finer, groups) if finer.count > count + 1 else None
    return None


def _merged(
    channels: NDArray[np.float32], offsets: NDArray[np.int64], states: States, groups: NDArray
) -> States | None:
    """Refit with the states that share a group as one; None if only one is left."""
    # A group that is nowhere the likeliest has no frames to be fitted on, and drops out.
    present = np.flatnonzero(np.bincount(groups[states.likeliest]))
    if len(present) < 2:
        return None
    lifetimes = np.array([states.lifetimes[groups == group].max() for group in present])
    labels = np.searchsorted(present, groups).astype(np.int8)[states.likeliest]
    merged = fit_states(channels, offsets, labels, lifetimes)
    if np.bincount(merged.likeliest, minlength=merged.count).all():
        return merged
    return _merged(channels, offsets, merged, np.arange(merged.count))


def _slowest_groups(states: States, count: int) -> NDArray[np.intp]:
    """Group the states that interconvert fastest, by PCCA+."""
    return memberships_from_basis(states.modes[1][:, :count], states.classifier.prior).argmax(axis=1)
