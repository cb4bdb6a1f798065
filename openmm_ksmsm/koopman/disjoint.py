"""Decay rates from the correlation of a past with a future that does not overlap it.

If ``past`` depends only on frames up to its own and ``future`` only on frames from its own on, their
correlation across a gap is a sum of the dynamics' true exponentials, however the two were made.
Observation noise and smoothing change its height, but not its decay.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

# Estimates at two lags differ when they are this many standard errors apart.
_DIFFERENT = 3.0
#: Beyond this share of the timescale, an estimate is too noisy to correct a shorter lag's.
LONGEST_LAG = 0.4
#: A lag longer by L adds this times L / timescale to the variance of a Markov chain's rate, relatively.
LAG_NOISE = 3.5


@dataclass(frozen=True, eq=False)
class Decay:
    """One estimate of a mode's decay.

    Attributes
    ----------
    lag : int
        The gap between past and future, in frames.
    rate : complex
        Per frame; the imaginary part is the angular frequency of a cycle.
    influence, frames : ndarray
        Each term's contribution to the error of the real rate, and the frame at which it lies.
    """

    lag: int
    rate: complex
    influence: NDArray[np.float64]
    frames: NDArray[np.int64]

    @cached_property
    def error(self) -> float:
        """The standard error of the real rate."""
        return _spread(self.influence, self.frames, self.lag)

    def error_of_difference(self, other: "Decay") -> float:
        """Return the standard error of the difference from another estimate on the same data."""
        influence = np.concatenate([self.influence, -other.influence])
        measured = _spread(influence, np.concatenate([self.frames, other.frames]), max(self.lag, other.lag))
        # With few jumps the measured scatter is itself noisy; it is never below a Markov chain's.
        return max(measured, self.error * np.sqrt(LAG_NOISE * abs((self.lag - other.lag) * self.rate.real)))


def _spread(influence: NDArray[np.float64], frames: NDArray[np.int64], lag: int) -> float:
    # Terms are correlated over a few lags: sum them in longer stretches, on two staggered grids.
    sums = np.append(np.bincount(frames // (4 * lag), influence), 0)
    return float(np.sqrt(np.sum(np.convolve(sums, [1, 1]) ** 2) / 2))


def decay_between(
    past: NDArray, near: NDArray, far: NDArray, frames: NDArray[np.int64], lag: int, span: int
) -> Decay | None:
    """Compare the covariance of `past` with futures `lag` and ``lag + span`` frames ahead.

    All three may be complex. Returns None where the correlation is lost in noise.
    """
    past, near, far = (
        values - values.mean(dtype=np.result_type(values, np.float64)) for values in (past, near, far)
    )
    past = past.conj()
    products = past * near
    first, second = products.sum(), past @ far
    if (
        abs(first) <= 3 * np.linalg.norm(products)
        or (np.isrealobj(first) and min(first, second) <= 0)
        or second == 0
    ):
        return None
    factor = second / first
    rate = complex(-np.log(factor) / span)
    influence = -(past * (far - factor * near) / second).real / span
    return Decay(lag, rate, influence, frames)


def plateau(ladder: Sequence[Decay]) -> int:
    """Return the index of the shortest lag from which the next longer ones find nothing different."""
    for index, decay in enumerate(ladder[:-1]):
        later = [other for other in ladder[index + 2 :] if other.lag * decay.rate.real < LONGEST_LAG]
        if all(
            abs(decay.rate.real - other.rate.real) < _DIFFERENT * decay.error_of_difference(other)
            for other in (ladder[index + 1], *later)
        ):
            return index
    return len(ladder) - 1
