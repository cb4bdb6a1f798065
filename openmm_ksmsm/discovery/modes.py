"""Slow coordinates at every window length, from the correlation of windows that do not overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..intervals.windows import Pyramid, window_budget, window_runs
from ..koopman import Covariances, KoopmanModel, symmetric_modes
from ..koopman.significance import chance_correlation, persistence_scores
from ..series import evenly
from .dependence import RANK_CUTOFF, is_function_of
from .screening import LEAST_PAIRS

_LEAST_SCORE = 4.5
_SAMPLE = 1024


@dataclass(frozen=True, eq=False)
class Modes:
    """The significant slow modes at one window length, the most persistent first.

    Attributes
    ----------
    width : int
        The window length in frames.
    starts : ndarray, (triples,)
        The first window of each triple.
    vectors : ndarray, (channels, modes)
    values : ndarray, (3, triples, modes)
        The modes' means over three consecutive windows, with unit variance.
    frames : ndarray, (frames, modes)
        Their values in a sample of single frames.
    """

    width: int
    starts: NDArray[np.int64]
    vectors: NDArray[np.float64]
    values: NDArray[np.float64]
    frames: NDArray[np.float64]

    def independent(self, modes: NDArray[np.intp]) -> list[int]:
        """Return those of `modes` that are no function of slower ones, in single frames or window means."""
        samples = self.frames, self.values[0, evenly(self.values.shape[1], _SAMPLE)]
        kept, left = [], list(modes)
        while left:
            kept.append(left.pop(0))
            # Overtones of the first few are what matters; testing against many would explain anything.
            if len(kept) <= 3:
                for sample in samples:
                    overtones = is_function_of(sample[:, left], list(sample.T[kept]))
                    left = [mode for mode, overtone in zip(left, overtones, strict=True) if not overtone]
        return kept

    @cached_property
    def decays(self) -> NDArray[np.float64]:
        """The factor by which each mode decays over one window, free of observation noise."""
        first, second, third = self.values - self.values.mean(axis=1, keepdims=True)
        return np.sum(first * third, axis=0) / np.sum(first * second, axis=0)


def window_modes(
    earlier: NDArray[np.floating], later: NDArray[np.floating], n_apart: int = 0
) -> KoopmanModel:
    """Run TICA on the means of consecutive windows; the first `n_apart` columns are mixed with no other."""
    pairs = Covariances.of_pairs(earlier, later).symmetrised()
    groups = np.minimum(np.arange(len(pairs.mean_0)), n_apart)
    together = groups[:, None] == groups
    # Within a state the channels can be constant; without the ridge, their rounding would be a mode.
    covariance = pairs.cov_00 * together + 5e-9 * np.eye(len(groups))
    return KoopmanModel(*symmetric_modes(pairs.cov_0t * together, covariance, RANK_CUTOFF), pairs.mean_0)


def scan(
    pyramid: Pyramid,
    spans: NDArray[np.int64],
    columns_fitted: dict[int, int],
    shortest: int = 1,
    longest: float = np.inf,
    n_apart: int = 0,
) -> Iterator[Modes]:
    """Yield the modes within `spans` of frames at each window length that has any, the longest first."""
    widths = {width * factor // 2 for width in columns_fitted for factor in (1, 2, 4)}
    frames = np.take(pyramid[1], window_runs(spans, 1, 1, _SAMPLE, stretch=1), axis=0)
    for width in sorted((width for width in widths if shortest <= width <= longest), reverse=True):
        starts = window_runs(spans, width, 3, window_budget(spans))
        if len(starts) < LEAST_PAIRS:
            continue
        triples = np.take(pyramid[width], starts + np.arange(3)[:, None], axis=0)
        modes = window_modes(triples[0], triples[1], n_apart)
        # The channels were themselves fitted to these data, so chance had that many columns to play with.
        fitted = max(count for scale, count in columns_fitted.items() if width / 2 <= scale <= 2 * width)
        freedom = max(len(modes.eigenvalues), fitted)
        vectors = modes.coefficients[:, modes.eigenvalues > chance_correlation(len(starts), freedom)]
        if not vectors.size:
            continue
        values = ((triples - modes.mean.astype(np.float32)) @ vectors.astype(np.float32)).astype(np.float64)
        significant = persistence_scores(values[0], values[1]) > _LEAST_SCORE
        if significant.any():
            vectors = quietened(vectors[:, significant], triples[0], frames, width)
            yield Modes(width, starts, vectors, values[:, :, significant], frames @ vectors)


def quietened(
    vectors: NDArray[np.float64], means: NDArray, frames: NDArray, width: int
) -> NDArray[np.float64]:
    """Damp the parts of `vectors` that average out within a window, and restore unit window variance.

    A fit to window `means` can give those parts large weights by chance, which drowns single `frames`.
    """
    of_means, of_frames = (np.atleast_2d(np.cov(rows[evenly(len(rows), 4096)].T)) for rows in (means, frames))
    damped = np.linalg.solve(
        of_means + min(8 / width, 0.25) * of_frames + 1e-8 * np.eye(len(vectors)), of_means @ vectors
    )
    return damped / np.sqrt(np.maximum(np.einsum("ij,ij->j", damped, of_means @ damped), 1e-12))
