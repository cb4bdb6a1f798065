"""Whether the lengths of a state's visits follow one exponential, or two."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class TwoExponentials:
    """A `share` of the visits last `long` on average, and the others `usual`.

    `gain` is twice the log-likelihood gained over one exponential. `blur` is the factor by which the
    variance of `long` grows because nothing tells which visits are which.
    """

    share: float
    long: float
    usual: float
    gain: float
    blur: float

    @classmethod
    def fit(cls, lengths: NDArray[np.float64], ended: NDArray[np.bool_]) -> "TwoExponentials":
        """Fit by expectation and maximisation; visits that have not `ended` were cut off by their run."""
        mean = lengths.sum() / ended.sum()
        single, previous = -ended.sum() * (np.log(mean) + 1), -np.inf
        is_long = lengths >= min(2 * mean, lengths.max())
        weights = np.array([is_long, ~is_long], float)
        for _ in range(200):
            shares = np.maximum(weights.mean(axis=1, keepdims=True), 1e-12)
            times = ((weights @ lengths + 1e-9) / np.maximum(weights @ ended, 0.5))[:, None]
            logs = np.log(shares) - lengths / times - np.log(times) * ended
            total = np.logaddexp(*logs)
            gain, weights = 2 * (total.sum() - single), np.exp(logs - total)
            if gain - previous < 0.02:
                break
            previous = gain
        scores = np.vstack([weights * (lengths / times - ended), weights[0] - shares[0]])
        blur = np.linalg.pinv(scores @ scores.T)[0, 0] * (weights[0] @ ended)
        return cls(shares[0, 0], times[0, 0], times[1, 0], gain, max(blur, 1.0))

    @property
    def scatter(self) -> float:
        """The variance of a visit's length, over that of an exponential with the same mean."""
        shares, times = np.array([self.share, 1 - self.share]), np.array([self.long, self.usual])
        return float(2 * (shares @ times**2) / (shares @ times) ** 2 - 1)
