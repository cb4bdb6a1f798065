"""Slow coordinates at every window length, from the correlation of windows that do not overlap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..intervals.windows import Pyramid, window_budget, window_runs
from ..koopman import Covariances, tica
from ..koopman.significance import chance_correlation, persistence_scores
from .screening import LEAST_PAIRS

_LEAST_SCORE = 4.5
_RANK_CUTOFF = 1e-5


@dataclass(frozen=True, eq=False)
class Modes:
    """The significant slow modes at one window length, the most persistent first.

    Attributes
    ----------
    width : int
        The window length in frames.
    vectors : ndarray, (channels, modes)
    values : ndarray, (3, triples, modes)
        The modes' means over three consecutive windows, with unit variance.
    """

    width: int
    vectors: NDArray[np.float64]
    values: NDArray[np.float64]

    @property
    def decays(self) -> NDArray[np.float64]:
        """The factor by which each mode decays over one window, free of observation noise."""
        first, second, third = self.values - self.values.mean(axis=1, keepdims=True)
        return np.sum(first * third, axis=0) / np.sum(first * second, axis=0)


def scan(pyramid: Pyramid, spans: NDArray[np.int64], columns_fitted: dict[int, int]) -> Iterator[Modes]:
    """Yield the modes within `spans` of frames at each window length that has any, the longest first."""
    widths = {width * factor // 2 for width in columns_fitted for factor in (1, 2, 4)} - {0}
    for width in sorted(widths, reverse=True):
        starts = window_runs(spans, width, 3, window_budget(spans))
        if len(starts) < LEAST_PAIRS:
            continue
        triples = np.take(pyramid[width], starts + np.arange(3)[:, None], axis=0).astype(np.float64)
        modes = tica(Covariances.of_pairs(triples[0], triples[1]), _RANK_CUTOFF)
        # The channels were themselves fitted to these data, so chance had that many columns to play with.
        fitted = max(count for scale, count in columns_fitted.items() if width / 2 <= scale <= 2 * width)
        freedom = max(len(modes.eigenvalues), fitted)
        vectors = modes.coefficients[:, modes.eigenvalues > chance_correlation(len(starts), freedom)]
        values = (triples - modes.mean) @ vectors
        significant = persistence_scores(values[0], values[1]) > _LEAST_SCORE
        if significant.any():
            yield Modes(width, vectors[:, significant], values[:, :, significant])
