"""A mode's decay at ever longer lags."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..discovery.states import Steps
from ..intervals.boundaries import Smoothing
from ..intervals.windows import Pyramid, power_of_two_below, window_runs
from ..koopman.disjoint import LONGEST_LAG, Decay, decay_between

_LEAST_TERMS = 16
# A second exponential must be beyond doubt. Once it is, less evidence shows that the first still lingers.
_FIRST_SCORE, _FURTHER_SCORE = 3.5, 1.25
# The error of a decay's logarithm is above this where the correlation is significant by chance.
_PRECISE = 0.3


class Ladder:
    """Correlates a series that knows only the past with one that knows only the future.

    Parameters
    ----------
    past, future : ndarray, (steps,)
    spans : ndarray, (trajectories, 2)
        The steps that may be used.
    step : int
        Frames per step.
    """

    def __init__(self, past: NDArray, future: NDArray, spans: NDArray[np.int64], step: int = 1) -> None:
        self._past = Pyramid(past)
        self._future = self._past if future is past else Pyramid(future)
        self._spans, self.step = spans, step
        self.longest = int(np.diff(spans).max()) * step

    @classmethod
    def of_mode(cls, sides: Smoothing, steps: Steps, shape: NDArray, delay: float = 0.0) -> "Ladder":
        """Follow a mode with the value `shape` in each state; jumps take `delay` frames to be noticed."""
        shape = shape.astype(np.complex64) if shape.imag.any() else shape.real.astype(np.float32)
        # Near its end a trajectory has too little future to tell the state from.
        spans = np.column_stack([steps.offsets[:-1], steps.offsets[1:] - int(2 + 2 * delay / steps.size)])
        return cls(sides.past @ shape, sides.future @ shape, spans, steps.size)

    def at(self, width: int, gap: int = 2, span: int = 2) -> Decay | None:
        """Return the decay from `gap` to ``gap + span`` windows of `width` steps, a power of two."""
        starts = window_runs(self._spans, width, gap + span + 1)
        if len(starts) < _LEAST_TERMS:
            return None
        past, future, frames = self._past[width], self._future[width], width * self.step
        middles = (2 * (starts + gap) + span + 1) * frames // 2
        return decay_between(
            past[starts],
            future[starts + gap],
            future[starts + gap + span],
            middles,
            max(gap, 1) * frames,
            span * frames,
        )

    def _rungs(self, width: int) -> Iterator[Decay]:
        """Yield those of the two lags that windows of `width` steps give at which a decay can be read."""
        return filter(None, (self.at(width, windows, windows) for windows in (2, 3)))

    def climb(self, width: int) -> Iterator[Decay]:
        """Yield the decays from windows of `width` steps upwards, until the lag nears the timescale."""
        while len(window_runs(self._spans, width, 5, 64)) >= _LEAST_TERMS:
            for decay in self._rungs(width):
                yield decay
                if decay.rate.real * decay.lag > LONGEST_LAG / 1.5:
                    return
            width *= 2

    def tail(self, decay: Decay, window: int, timescale: float) -> Decay:
        """Return `decay`, or, where the correlation outlasts it, the decay of the slower part beneath.

        Windows of `window` frames have already shown a correlation, with this rough `timescale`.
        """
        width = power_of_two_below(decay.lag / self.step / 2)
        needed = _FIRST_SCORE if decay.rate.real * timescale < 2 else _FURTHER_SCORE
        while rungs := list(self._rungs(width)):
            for rung in rungs:
                # The share of the rung's far correlation that `decay` leaves unexplained, and its error.
                surplus = -np.expm1((rung.rate.real - decay.rate.real) * rung.lag)
                error = np.hypot(rung.error, decay.error * (1 - surplus)) * rung.lag
                if (
                    rung.lag > decay.lag
                    and surplus > needed * error
                    and (rung.lag <= window or error < _PRECISE)
                ):
                    decay, needed = rung, _FURTHER_SCORE
            width *= 2
        return decay

    def near(self, lag: int, timescale: float) -> Decay | None:
        """Return the decay from `lag` frames on, or None if a mode with this `timescale` is gone by then."""
        width = power_of_two_below(lag / self.step / 8)
        span = max(min(lag, timescale / 2), timescale / 8)
        decay = self.at(width, *(max(round(frames / self.step / width), 1) for frames in (lag, span)))
        return (
            decay if decay and 0 < decay.rate.real < 1 / decay.lag and decay.error < decay.rate.real else None
        )
