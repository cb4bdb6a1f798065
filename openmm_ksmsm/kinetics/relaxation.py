"""Slow processes that are not jumps between states, and drift from the starting structure."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..discovery.modes import Modes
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
_LEAST_REPEATS = 10
_DRIFT_SCORE = 5.0
_DRIFT_PARTS = 20


@dataclass(frozen=True, eq=False)
class Relaxation:
    """A resolved slow mode: its `vector` over the channels, the `window` that showed it, its `decay`."""

    vector: NDArray
    window: int
    decay: Decay


@dataclass
class Relaxations:
    """The `resolved` modes, slowest first, and what else was seen.

    `too_slow` means that some mode is too slow for the data; `drift` is the share of each trajectory
    after which a mode has stopped moving away from the start, or 0 if none does.
    """

    resolved: list[Relaxation] = field(default_factory=list)
    too_slow: bool = False
    drift: float = 0.0


def relaxation_ladder(channels: NDArray[np.float32], vector: NDArray, spans: NDArray[np.int64]) -> Ladder:
    """Return the ladder of a combination of the channels."""
    values = channels @ vector.real.astype(np.float32)
    if np.iscomplexobj(vector):
        values = values + 1j * (channels @ vector.imag.astype(np.float32))
    return Ladder(values, values, spans)


def find_relaxations(
    pyramid: Pyramid,
    spans: NDArray[np.int64],
    scales: list[Modes],
    states: States | None,
    slowest_jump: float,
    lagtime: int | None,
) -> Relaxations:
    """Time the slow modes that neither the `states` nor slower modes explain.

    Beside states, only those well beyond the `slowest_jump` (in frames) count: the others could be
    that same jump, showing through mislabelled frames.
    """
    found, known = Relaxations(), []
    sample = np.take(pyramid[1], evenly(len(pyramid[1]), 4096), axis=0)
    occupancy = Pyramid(states.by_frame.posterior) if states else None
    for modes in scales:
        if modes.width * 64 < slowest_jump:
            break
        for vector, factor in _directions(modes):
            if (modes.width > 1 and abs(factor) < 0.5) or len(known) > _MOST_RELAXATIONS:
                continue
            if _is_function_of(sample @ vector, [sample @ other for other in known]):
                continue
            if occupancy and _follows_states(
                pyramid[modes.width], occupancy[modes.width], vector, spans, modes.width
            ):
                continue
            known.append(vector)
            ladder = relaxation_ladder(pyramid[1], vector, spans)
            decay = _decay(ladder, modes.width, factor, lagtime)
            drift = _drift(pyramid[1] @ vector.real.astype(np.float32), spans) if len(known) == 1 else 0.0
            found.drift = max(found.drift, drift)
            # One run's way in from its start is no timescale of the equilibrium; many runs' way in is.
            if drift and len(spans) < _LEAST_REPEATS:
                return found
            if decay is None:
                continue
            rate = decay.rate.real
            if rate * spans[-1, 1] < _LEAST_REPEATS or decay.error > _LARGEST_RELATIVE_ERROR * rate:
                found.too_slow |= len(known) == 1 and rate * slowest_jump < 0.5
            elif max(SHORTEST_TIMESCALE, 2 * slowest_jump) <= 1 / rate:
                found.resolved.append(Relaxation(vector, modes.width, decay))
    found.resolved = sorted(found.resolved, key=lambda mode: mode.decay.rate.real)[:_MOST_RELAXATIONS]
    return found


def _directions(modes: Modes) -> list[tuple[NDArray, complex]]:
    """Return the leading modes with their decay per window; two that turn into each other become one."""
    directions: list[tuple[NDArray, complex]] = list(zip(modes.vectors.T, modes.decays, strict=True))
    if len(directions) > 1:
        first, second, third = modes.values[:, :, 0] + 1j * modes.values[:, :, 1]
        turning = (first.conj() * second).imag
        if abs(turning.sum()) > 6 * np.linalg.norm(turning):
            directions[:2] = [
                (modes.vectors[:, :2] @ [1, 1j], np.vdot(first, third) / np.vdot(first, second))
            ]
    return directions[: _MOST_RELAXATIONS + 1]


def _explained(values: NDArray, predictors: NDArray) -> float:
    values, predictors = values - values.mean(), predictors - predictors.mean(axis=0)
    fitted = predictors @ np.linalg.lstsq(predictors, values, rcond=1e-6)[0]
    return float(np.var(fitted) / np.var(values))


def _is_function_of(values: NDArray, others: list[NDArray]) -> bool:
    """Whether a mode is a slower one over again, or an overtone of it."""
    if not others:
        return False
    parts = np.column_stack([part for other in others for part in (other.real, other.imag) if part.any()])
    ranks = np.argsort(np.argsort(parts, axis=0), axis=0) / len(parts)
    waves = np.cos(np.pi * ranks[:, :, None] * np.arange(1, 9)).reshape(len(parts), -1)
    products = (parts[:, :, None] * parts[:, None, :]).reshape(len(parts), -1)
    return _explained(values, np.hstack([parts, products, waves])) > 0.5


def _follows_states(
    means: NDArray, occupancy: NDArray, vector: NDArray, spans: NDArray[np.int64], width: int
) -> bool:
    windows = window_runs(spans, width, 1, 4096)
    return _explained(means[windows] @ vector, occupancy[windows].astype(np.float64)) > 0.5


def _decay(ladder: Ladder, width: int, factor: complex, lagtime: int | None) -> Decay | None:
    exponent = abs(np.log(complex(factor)))
    timescale = width / np.clip(exponent, 0.05, 2)
    if lagtime and (decay := ladder.near(lagtime, timescale)):
        return decay
    decays = list(ladder.climb(power_of_two_below(timescale / 16)))
    if not decays:
        return ladder.at(width, 1, 1)
    later = decays[decays.index(plateau(decays)) :]
    # Under heavy noise a longer window is both unbiased and more precise.
    least_error = min(decay.error for decay in later)
    return next(decay for decay in later if decay.error <= 1.2 * least_error)


def _drift(values: NDArray[np.float32], spans: NDArray[np.int64]) -> float:
    """Return the share of a run during which its start stands out from the scatter of its second half."""
    spans = spans[spans[:, 1] - spans[:, 0] >= _DRIFT_PARTS]
    if not len(spans):
        return 0.0
    cuts = spans[:, :1] + np.diff(spans) * np.arange(_DRIFT_PARTS + 1) // _DRIFT_PARTS
    sums = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])[cuts]
    parts = np.diff(sums).sum(axis=0) / np.diff(cuts).sum(axis=0)
    late = parts[_DRIFT_PARTS // 2 :]
    scores = np.abs(parts - late.mean()) / max(late.std(ddof=1), 1e-9)
    return float(np.argmax(scores < 2) / _DRIFT_PARTS) if scores[0] > _DRIFT_SCORE else 0.0
