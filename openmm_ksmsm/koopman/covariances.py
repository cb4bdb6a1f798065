"""Covariances of lagged pairs that can be fed in chunks and merged."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

_BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Covariances:
    """Means and covariances of the earlier (0) and later (t) frame of `count` pairs."""

    count: int
    mean_0: NDArray[np.float64]
    mean_t: NDArray[np.float64]
    cov_00: NDArray[np.float64]
    cov_0t: NDArray[np.float64]
    cov_tt: NDArray[np.float64]

    @classmethod
    def of_pairs(cls, earlier: NDArray[np.floating], later: NDArray[np.floating]) -> Self:
        """Measure two (pairs, observables) arrays."""
        # Subtracting a frame first keeps a large offset from costing digits, and a constant exactly zero.
        origin = earlier[0]
        count, size = earlier.shape
        # One symmetric product gives the sums and all three covariances.
        stacked = np.ones((count, 2 * size + 1))
        np.subtract(earlier, origin, out=stacked[:, :size], dtype=np.float64)
        np.subtract(later, origin, out=stacked[:, size:-1], dtype=np.float64)
        moments = stacked.T @ stacked / count
        mean = moments[-1, :-1]
        cov, x, y = moments[:-1, :-1] - np.outer(mean, mean), slice(size), slice(size, None)
        return cls(count, origin + mean[x], origin + mean[y], cov[x, x], cov[x, y], cov[y, y])

    def merged(self, other: "Covariances") -> "Covariances":
        """Return the moments of both sets of pairs together."""
        count = self.count + other.count
        share = other.count / count
        shift_0, shift_t = other.mean_0 - self.mean_0, other.mean_t - self.mean_t

        def pooled(ours: NDArray, theirs: NDArray, left: NDArray, right: NDArray) -> NDArray:
            return (1 - share) * ours + share * theirs + share * (1 - share) * np.outer(left, right)

        return Covariances(
            count,
            self.mean_0 + share * shift_0,
            self.mean_t + share * shift_t,
            pooled(self.cov_00, other.cov_00, shift_0, shift_0),
            pooled(self.cov_0t, other.cov_0t, shift_0, shift_t),
            pooled(self.cov_tt, other.cov_tt, shift_t, shift_t),
        )

    def symmetrised(self) -> "Covariances":
        """Return the moments of the pairs together with their time reversals."""
        return self.merged(
            Covariances(self.count, self.mean_t, self.mean_0, self.cov_tt, self.cov_0t.T, self.cov_00)
        )


class LaggedCovariances:
    """Running covariances of frames that lie `lagtime` frames apart in the same trajectory."""

    def __init__(self, lagtime: int) -> None:
        if lagtime < 1:
            raise ValueError(f"lagtime must be at least 1 frame, not {lagtime}.")
        self.lagtime = lagtime
        self._total: Covariances | None = None
        self._tails: dict[Hashable, NDArray[np.float64]] = {}

    def add(self, chunk: ArrayLike, trajectory: Hashable = 0) -> Self:
        """Continue `trajectory` with a (frames,) or (frames, observables) chunk."""
        frames = np.asarray(chunk)
        frames = frames[:, None] if frames.ndim == 1 else frames
        step = max(_BLOCK_VALUES // frames.shape[1], self.lagtime)
        for start in range(0, len(frames), step):
            block = frames[start : start + step].astype(np.float64)
            if not np.isfinite(block).all():
                raise ValueError("The observables hold NaN or infinite values; remove those frames.")
            if trajectory in self._tails:
                block = np.concatenate([self._tails[trajectory], block])
            if len(block) > self.lagtime:
                self._include(Covariances.of_pairs(block[: -self.lagtime], block[self.lagtime :]))
            self._tails[trajectory] = block[-self.lagtime :].copy()
        return self

    def end(self, trajectory: Hashable = 0) -> Self:
        """Close `trajectory`: later frames under that name begin a new one."""
        self._tails.pop(trajectory, None)
        return self

    def merge(self, other: "LaggedCovariances") -> Self:
        """Take in the pairs that `other` has seen in its own, independent trajectories."""
        if other.lagtime != self.lagtime:
            raise ValueError(f"Cannot merge covariances at lag {other.lagtime} into lag {self.lagtime}.")
        if other._total is not None:
            self._include(other._total)
        return self

    def fetch(self) -> Covariances:
        """Return the covariances so far."""
        if self._total is None:
            raise ValueError(
                f"No trajectory is longer than the lag of {self.lagtime} frames; "
                "use a shorter lag or more data."
            )
        return self._total

    def _include(self, pairs: Covariances) -> None:
        self._total = pairs if self._total is None else self._total.merged(pairs)
