"""The few combinations of columns that stand for the slow modes of all window lengths."""

import numpy as np
from numpy.typing import NDArray

from ..koopman import symmetric_modes
from .scales import ScaleFit
from .switches import Switches

MOST_CHANNELS = 16


def channel_weights(
    fits: list[ScaleFit], switches: Switches | None, covariance: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return (columns, channels) weights: the slowest `switches`, then the best span of the rest."""
    # The ridge stands in for rare states that the sample of frames behind the `covariance` has missed.
    covariance = covariance + 1e-5 * np.eye(len(covariance))

    def variances(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.einsum("ij,ij->j", vectors, covariance @ vectors)

    most = MOST_CHANNELS + (switches.count if switches else 0)
    vectors = np.hstack([fit.vectors[:, :most] for fit in fits])
    # Each mode counts by the correlation time, in frames, that it lends to a single frame.
    times = np.concatenate([fit.scale.width * fit.correlations[:most] for fit in fits])
    importance, own = np.sqrt(times) / variances(vectors), np.empty((len(vectors), 0))
    if switches:
        vectors = vectors - switches.weights @ (switches.loadings.T @ vectors)
        own = switches.weights[:, : switches.n_kept]
    patterns = covariance @ vectors * importance
    strengths, weights = symmetric_modes(patterns @ patterns.T, covariance)
    count = np.clip(np.count_nonzero(strengths > 0.05), 1, max(MOST_CHANNELS - own.shape[1], 1))
    return np.hstack([own / np.sqrt(variances(own)), weights[:, :count]])
