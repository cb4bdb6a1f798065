"""Splitting states, the slowest process first, until none holds a further barrier."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..intervals.windows import Pyramid, visits
from ..macro import memberships_from_basis
from .grouping import group_windows
from .metastability import Levels, slowest_levels
from .modes import Modes, scan
from .states import UNKNOWN, States, fit_states

#: The most states that are found unasked.
MOST_STATES = 12
# Processes within this factor of the slowest one waiting are split off in one round.
_SIMILAR = 3
_LEAST_FRAMES = 16
_LEAST_LIFETIME = 3
# A typical visit must carry this much log-likelihood against every other state.
_LEAST_EVIDENCE = 5


@dataclass(frozen=True)
class Found:
    """The `states` (None for a single one), the `window` of the first split, and the modes of all frames."""

    states: States | None
    window: int | None
    modes: list[Modes]
    hit_limit: bool


def search(
    pyramid: Pyramid,
    offsets: NDArray[np.int64],
    columns_fitted: dict[int, int],
    n_states: int | None = None,
    window: int | None = None,
) -> Found:
    """Find the metastable states of the channels in `pyramid`, or the `n_states` slowest of them."""
    spans = np.column_stack([offsets[:-1], offsets[1:]])
    modes = list(scan(pyramid, spans, columns_fitted))
    waiting = {0: levels} if (levels := slowest_levels(modes)) else {}
    states, count, first_window, limit = None, 1, None, n_states or MOST_STATES
    while waiting and count < limit:
        chosen = _next_round(waiting, limit - count)
        attempts = [(chosen, window)] + [(chosen, None)] * (window is not None)
        attempts += [(dict([next(iter(chosen.items()))]), None)] * (len(chosen) > 1)
        for splits, width in attempts:  # noqa: B007
            if finer := _split(pyramid[1], offsets, states, splits, width):
                break
        for state in splits:
            del waiting[state]
        if finer is None:
            continue
        first_window = first_window or width or splits[0].width
        stays = visits(finer.labels, offsets)
        for state in (*splits, *range(count, finer.count)):
            if levels := slowest_levels(scan(pyramid, stays[stays[:, 2] == state], columns_fitted)):
                waiting[state] = levels
        states, count = finer, finer.count
    if states and count > limit:
        states = _lump(pyramid[1], offsets, states, limit)
    return Found(states, first_window, modes, hit_limit=bool(waiting) or count > limit)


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
        groups = group_windows(channels, stays[stays[:, 2] == state], levels.vectors, width, levels.count)
        if groups is None:
            return None
        windows, members = groups
        names = np.array([state, *range(len(lifetimes), len(lifetimes) + levels.count - 1)], np.int8)
        labels[labels == state] = UNKNOWN
        labels[: len(labels) // width * width].reshape(-1, width)[windows] = names[members, None]
        lifetimes = np.pad(lifetimes, (0, levels.count - 1))
        lifetimes[names] = min(lifetimes[state], levels.fastest)
    finer = fit_states(channels, offsets, labels, lifetimes)
    evidence = (finer.divergences * finer.lifetimes[:, None])[~np.eye(finer.count, dtype=bool)]
    holds = (
        np.bincount(finer.labels - UNKNOWN, minlength=finer.count + 1)[1:].min() >= _LEAST_FRAMES
        and finer.lifetimes.min() >= _LEAST_LIFETIME
        and evidence.min() >= _LEAST_EVIDENCE
    )
    return finer if holds else None


def _lump(channels: NDArray[np.float32], offsets: NDArray[np.int64], states: States, count: int) -> States:
    """Merge the states that interconvert fastest, by PCCA+, until `count` are left."""
    pairs = states.by_frame.counts + states.by_frame.counts.T
    roots = np.sqrt(pairs.sum(axis=1))
    slow = np.linalg.eigh(pairs / np.outer(roots, roots))[1][:, -count:] / roots[:, None]
    names = np.unique(memberships_from_basis(slow, roots**2).argmax(axis=1), return_inverse=True)[1]
    lifetimes = np.array([states.lifetimes[names == name].max() for name in range(names.max() + 1)])
    return fit_states(channels, offsets, np.append(names, UNKNOWN).astype(np.int8)[states.labels], lifetimes)
