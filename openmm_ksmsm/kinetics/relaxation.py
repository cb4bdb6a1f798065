"""Slow processes that are not jumps between states, and drift from the starting structure."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from ..discovery.dependence import explained_share, is_function_of
from ..discovery.modes import Modes, quietened, window_modes
from ..discovery.states import States
from ..intervals.windows import Pyramid, power_of_two_below
from ..koopman.disjoint import Decay, plateau
from ..series import evenly
from .drift import mode_drift
from .ladder import Ladder

#: A faster process is not slow at this frame spacing.
SHORTEST_TIMESCALE = 2.0
_MOST_RELAXATIONS = 3
_LARGEST_RELATIVE_ERROR = 0.5
# With no gap below it, a mode keeps a trace of its overtones at every lag, however long the data.
_OVERTONE_ERROR = 0.05
# A relaxation is resolved only in data this many times longer.
_LEAST_REPEATS = 20
#: From this many runs on, their way in from the start can be timed.
MANY_RUNS = 10
_FOLDS = 5
_FOLLOWING = 0.5
_ENOUGH_WINDOWS = 200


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


@dataclass(frozen=True, eq=False)
class _Candidate:
    """Mode `index` of `modes`, its `factor` of decay per window, and the share that the states explain."""

    modes: Modes
    index: int
    vector: NDArray
    factor: complex
    explained: float


def find_relaxations(
    pyramid: Pyramid,
    spans: NDArray[np.int64],
    scales: Iterable[Modes],
    states: States | None,
    slowest_jump: float,
    lagtime: int | None,
) -> Relaxations:
    """Time the slow modes that are neither jumps between the `states` nor overtones of slower modes.

    Beside states, only those beyond the `slowest_jump` (in frames) count. The more a mode follows the
    states, the further beyond it must lie, since it could be that same jump.
    """
    found, is_first = Relaxations(), True
    for candidate in _distinct_modes(pyramid, spans, scales, states, slowest_jump):
        follows_states = candidate.explained > _FOLLOWING
        if is_first and not follows_states:
            found.drift = mode_drift(pyramid[1], candidate.vector, spans)
            # One run's way in from its start is no timescale of the equilibrium; many runs' way in is.
            if found.drift and len(spans) < MANY_RUNS:
                break
        rough = -np.log(abs(candidate.factor)) / candidate.modes.width
        rate, error, relaxation = _timed(candidate, rough, is_first, pyramid, spans, lagtime)
        margin = 1 + 2 * min(candidate.explained / _FOLLOWING, 1)
        slow = rate < 1 / max(SHORTEST_TIMESCALE, margin * slowest_jump)
        if follows_states and not (slow and rate + 4 * error < 1 / slowest_jump):
            continue
        if relaxation is None:
            found.too_slow = is_first and slow and rate < 0.5 / max(slowest_jump, 1)
            break
        # A later mode that decays otherwise than it first seemed to is a trace of an earlier one.
        is_own = is_first or (
            2 / 3 < rate / rough < 3 / 2 and all(rate > mode.decay.rate.real for mode in found.resolved[:1])
        )
        if slow and is_own:
            found.resolved.append(relaxation)
        is_first = False
    found.resolved.sort(key=lambda mode: mode.decay.rate.real)
    return found


def _timed(
    candidate: _Candidate,
    rough: float,
    is_first: bool,
    pyramid: Pyramid,
    spans: NDArray[np.int64],
    lagtime: int | None,
) -> tuple[float, float, Relaxation | None]:
    """Return a mode's decay rate per frame, its error, and the relaxation if the data resolve it."""
    modes, vector = candidate.modes, candidate.vector
    leads = is_first and candidate.index == 0 and np.isrealobj(vector)
    crowded = leads and len(modes.independent(np.arange(len(modes.decays)))) > 2
    ladder = _held_out_ladder(pyramid, spans, modes, vector) if crowded else _ladder(pyramid, spans, vector)
    decay = _decay(ladder, modes.width, candidate.factor, lagtime)
    if decay is None:
        return rough, np.inf, None
    rate = decay.rate.real
    repeats = min(rate, 2 * rough if crowded else np.inf) * spans[-1, 1]
    if repeats < _LEAST_REPEATS:
        return rate, decay.error, None
    # A mode made of few excursions has a heavy tail, and is known only as well as they are many.
    values = modes.values[0, :, candidate.index]
    excess = max(np.mean(values**4) / np.mean(values**2) ** 2 / 3, 1)
    variance = max((decay.error / rate) ** 2, 2 * excess / repeats) + _OVERTONE_ERROR**2
    resolved = variance <= _LARGEST_RELATIVE_ERROR**2
    return rate, decay.error, Relaxation(modes.width, ladder, decay, variance) if resolved else None


def _distinct_modes(
    pyramid: Pyramid,
    spans: NDArray[np.int64],
    scales: Iterable[Modes],
    states: States | None,
    slowest_jump: float,
) -> Iterator[_Candidate]:
    """Yield the modes that are no function of earlier ones, the slowest first."""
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
        windows = modes.starts[evenly(len(modes.starts), 2048)]
        means = pyramid[width][windows]
        for index, (vector, factor) in _directions(modes).items():
            if width > 1 and abs(factor) < 0.6:
                continue
            if any(
                is_function_of(rows @ vector, [rows @ other for other in known]) for rows in (sample, means)
            ):
                continue
            shares = (
                occupancy[width][windows].astype(np.float64) if occupancy else np.zeros((len(windows), 1))
            )
            explained = float(explained_share(means @ vector, shares))
            if explained > _FOLLOWING and abs(factor) < np.exp(-width / (3 * slowest_jump)):
                continue
            yield _Candidate(modes, index, vector, factor, explained)
            known.append(vector)
            if len(known) == _MOST_RELAXATIONS:
                return


def _ladder(pyramid: Pyramid, spans: NDArray[np.int64], vector: NDArray) -> Ladder:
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
    frames = pyramid[1][evenly(len(pyramid[1]), 1024)]
    for first, end in pairwise(cuts):
        others = starts[(starts < first // modes.width - 1) | (starts > end // modes.width)]
        own = (
            window_modes(means[others], means[others + 1]).coefficients[:, :1]
            if len(others) > 2
            else np.empty(0)
        )
        own = quietened(own, means[others], frames, modes.width)[:, 0] if own.size else vector
        own = own * np.sign(own @ vector)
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
    return ladder.tail(next(decay for decay in later if decay.error <= 1.2 * least_error), width, timescale)
