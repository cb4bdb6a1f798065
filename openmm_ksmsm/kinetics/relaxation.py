"""Slow processes that are not jumps between states, and drift from the starting structure."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from ..discovery.dependence import explained_share, is_function_of
from ..discovery.modes import Modes, window_modes
from ..discovery.states import States
from ..intervals.windows import Pyramid, power_of_two_below, window_runs
from ..koopman.disjoint import Decay, plateau
from ..series import evenly
from .ladder import Ladder

#: A faster process is not slow at this frame spacing.
SHORTEST_TIMESCALE = 2.0
_MOST_RELAXATIONS = 3
_LARGEST_RELATIVE_ERROR = 0.5
# A relaxation is resolved only in data this many times longer.
_LEAST_REPEATS = 20
#: From this many runs on, their way in from the start can be timed.
MANY_RUNS = 10
_FOLDS = 5
_ENOUGH_WINDOWS = 200
_DRIFT_SCORE = 4.3
_DRIFT_PARTS = 20


@dataclass(frozen=True, eq=False)
class Relaxation:
    """A resolved slow mode: the `window` that showed it, its `decay` and that rate's relative `variance`."""

    window: int
    ladder: Ladder
    decay: Decay
    variance: float


@dataclass
class Relaxations:
    """The `resolved` modes, slowest first, and what else was seen.

    `too_slow` means that the slowest mode is too slow or too faint for the data. `drift` is the share of
    each trajectory after which it has stopped moving away from the start, or 0 if it never did.
    """

    resolved: list[Relaxation] = field(default_factory=list)
    too_slow: bool = False
    drift: float = 0.0


def find_relaxations(
    pyramid: Pyramid,
    spans: NDArray[np.int64],
    scales: Iterable[Modes],
    states: States | None,
    slowest_jump: float,
    lagtime: int | None,
) -> Relaxations:
    """Time the slow modes that neither the `states` nor slower modes explain.

    Beside states, only those well beyond the `slowest_jump` (in frames) count: the others could be
    that same jump, showing through mislabelled frames.
    """
    found = Relaxations()
    candidates = _distinct_modes(pyramid, spans, scales, states, slowest_jump)
    for rank, (modes, index, vector, factor) in enumerate(candidates):
        if rank == 0:
            found.drift = _drift(pyramid[1], vector, spans)
            # One run's way in from its start is no timescale of the equilibrium; many runs' way in is.
            if found.drift and len(spans) < MANY_RUNS:
                break
        crowded = rank == index == 0 and len(modes.independent(np.arange(len(modes.decays)))) > 2
        ladder = (_held_out_ladder if crowded and np.isrealobj(vector) else _ladder)(
            pyramid, spans, modes, vector
        )
        decay, rough = _decay(ladder, modes.width, factor, lagtime), -np.log(abs(factor)) / modes.width
        rate = decay.rate.real if decay else rough
        repeats = max(min(rate, 2 * rough if crowded else np.inf) * spans[-1, 1], 1e-9)
        # A mode made of few excursions has a heavy tail, and is known only as well as they are many.
        values = modes.values[0, :, index]
        excess = max(np.mean(values**4) / np.mean(values**2) ** 2 / 3, 1)
        variance = max((decay.error / rate) ** 2 if decay else np.inf, 2 * excess / repeats)
        slow = rate < 1 / max(SHORTEST_TIMESCALE, 2 * slowest_jump)
        if not decay or repeats < _LEAST_REPEATS or variance > _LARGEST_RELATIVE_ERROR**2:
            found.too_slow = rank == 0 and slow
            break
        # A later mode that decays otherwise than it first seemed to is a trace of an earlier one.
        is_own = rank == 0 or (
            2 / 3 < rate / rough < 3 / 2 and all(rate > mode.decay.rate.real for mode in found.resolved[:1])
        )
        if slow and is_own:
            found.resolved.append(Relaxation(modes.width, ladder, decay, variance))
    found.resolved.sort(key=lambda mode: mode.decay.rate.real)
    return found


def _distinct_modes(
    pyramid: Pyramid,
    spans: NDArray[np.int64],
    scales: Iterable[Modes],
    states: States | None,
    slowest_jump: float,
) -> Iterator[tuple[Modes, int, NDArray, complex]]:
    """Yield each new mode's scale, index there, vector and decay per window, the slowest first."""
    known: list[NDArray] = []
    sample = np.take(pyramid[1], evenly(len(pyramid[1]), 2048), axis=0)
    occupancy = Pyramid(states.by_frame.posterior) if states else None
    for modes, finer in pairwise(chain(scales, [None])):
        assert modes
        width = modes.width
        if width * 16 < min(slowest_jump, np.diff(spans).max() / 8):
            return
        # Few windows give a noisy vector, and the next shorter length shows the same modes.
        if len(modes.starts) < _ENOUGH_WINDOWS and finer:
            continue
        means = pyramid[width][modes.starts[evenly(len(modes.starts), 2048)]]
        for index, (vector, factor) in _directions(modes).items():
            if width > 1 and abs(factor) < 0.6:
                continue
            if any(
                is_function_of(rows @ vector, [rows @ other for other in known]) for rows in (sample, means)
            ):
                continue
            if occupancy and _follows_states(pyramid[width], occupancy[width], vector, spans, width):
                continue
            yield modes, index, vector, factor
            known.append(vector)
            if len(known) == _MOST_RELAXATIONS:
                return


def _ladder(pyramid: Pyramid, spans: NDArray[np.int64], modes: Modes, vector: NDArray) -> Ladder:
    if np.iscomplexobj(vector):
        parts = pyramid[1] @ np.column_stack([vector.real, vector.imag]).astype(np.float32)
        values = parts.view(np.complex64)[:, 0]
    else:
        values = pyramid[1] @ vector.astype(np.float32)
    return Ladder(values, values, spans)


def _held_out_ladder(pyramid: Pyramid, spans: NDArray[np.int64], modes: Modes, vector: NDArray) -> Ladder:
    """Follow the slowest mode through each part of the data with the vector that the other parts give.

    Among modes of similar speed, the one that looks slowest is partly lucky; held out, it is not.
    """
    cuts = np.linspace(0, len(pyramid[1]), _FOLDS + 1).astype(np.int64)
    starts, means, pieces = modes.starts[evenly(len(modes.starts), 4096)], pyramid[modes.width], []
    for first, end in pairwise(cuts):
        others = starts[(starts < first // modes.width - 1) | (starts > end // modes.width)]
        own = (
            window_modes(means[others], means[others + 1]).coefficients[:, :1] if len(others) else np.empty(0)
        )
        own = own[:, 0] * np.sign(own[:, 0] @ vector) if own.size else vector
        pieces.append(pyramid[1][first:end] @ own.astype(np.float32))
    bounds, values = np.union1d(spans, cuts), np.concatenate(pieces)
    return Ladder(values, values, np.column_stack([bounds[:-1], bounds[1:]]))


def _directions(modes: Modes) -> dict[int, tuple[NDArray, complex]]:
    """Return the leading modes with their decay per window; two that turn into each other become one."""
    directions = dict(enumerate(zip(modes.vectors.T[: _MOST_RELAXATIONS + 1], modes.decays, strict=False)))
    if len(directions) > 1:
        first, second, third = modes.values[:, :, 0] + 1j * modes.values[:, :, 1]
        turning = (first.conj() * second).imag
        if abs(turning.sum()) > 6 * np.linalg.norm(turning) and len(modes.independent(np.arange(2))) == 2:
            directions[0] = modes.vectors[:, :2] @ [1, 1j], np.vdot(first, third) / np.vdot(first, second)
            del directions[1]
    return directions


def _follows_states(
    means: NDArray, occupancy: NDArray, vector: NDArray, spans: NDArray[np.int64], width: int
) -> bool:
    windows = window_runs(spans, width, 1, 4096)
    return bool(explained_share(means[windows] @ vector, occupancy[windows].astype(np.float64)) > 0.5)


def _decay(ladder: Ladder, width: int, factor: complex, lagtime: int | None) -> Decay | None:
    exponent = abs(np.log(complex(factor)))
    timescale = width / np.clip(exponent, 0.05, 2)
    if lagtime and (decay := ladder.near(lagtime, timescale)):
        return decay
    decays = list(ladder.climb(power_of_two_below(timescale / 16)))
    if not decays:
        return ladder.at(width, 1, 1)
    later = decays[plateau(decays) :]
    # Under heavy noise a longer window is both unbiased and more precise.
    least_error = min(decay.error for decay in later)
    return next(decay for decay in later if decay.error <= 1.2 * least_error)


def _drift(channels: NDArray[np.float32], vector: NDArray, spans: NDArray[np.int64]) -> float:
    """Return the share of a run during which a mode stands out from the scatter of its second half."""
    n_pieces = 4 * _DRIFT_PARTS
    spans = spans[spans[:, 1] - spans[:, 0] >= n_pieces]
    if not len(spans):
        return 0.0
    cuts = spans[:, :1] + np.diff(spans) * np.arange(n_pieces + 1) // n_pieces
    sums = np.concatenate([[0], np.cumsum(channels @ vector.real.astype(np.float32), dtype=np.float64)])[cuts]
    pieces = np.diff(sums).sum(axis=0) / np.diff(cuts).sum(axis=0)
    parts = pieces.reshape(_DRIFT_PARTS, -1).mean(axis=1)
    late = parts[_DRIFT_PARTS // 2 :]
    # Ten parts can agree by luck; the pieces within them put a floor under the scatter.
    scatter = max(late.std(ddof=1), pieces[n_pieces // 2 :].std() / 2, 1e-9)
    scores = np.abs(parts - late.mean()) / scatter
    return float(np.argmax(scores < 2) / _DRIFT_PARTS) if scores[0] > _DRIFT_SCORE else 0.0
