"""A mode's decay at ever longer lags."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..discovery.states import Steps
from ..intervals.boundaries import Smoothing
from ..intervals.windows import Pyramid, power_of_two_below, window_runs
from ..koopman.disjoint import LONGEST_LAG, Decay, decay_between

_LEAST_TERMS = 16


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

    def climb(self, width: int) -> Iterator[Decay]:
        """Yield the decays from windows of `width` steps upwards, until the lag nears the timescale."""
        while len(window_runs(self._spans, width, 5, 64)) >= _LEAST_TERMS:
            for decay in filter(None, (self.at(width, windows, windows) for windows in (2, 3))):
                yield decay
                if decay.rate.real * decay.lag > LONGEST_LAG / 1.5:
                    return
            width *= 2

    def near(self, lag: int, timescale: float) -> Decay | None:
        """Return the decay from `lag` frames on, or None if a mode with this `timescale` is gone by then."""
        width = power_of_two_below(lag / self.step / 8)
        span = max(min(lag, timescale / 2), timescale / 8)
        decay = self.at(width, *(max(round(frames / self.step / width), 1) for frames in (lag, span)))
        return (
            decay if decay and 0 < decay.rate.real < 1 / decay.lag and decay.error < decay.rate.real else None
        )
