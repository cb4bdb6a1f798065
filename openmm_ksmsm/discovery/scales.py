"""The dictionary's window means at one window length, and the slow modes among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..koopman import Covariances, tica
from ..koopman.significance import chance_correlation, persistence_scores
from .dependence import RANK_CUTOFF

_STRONG_SCORE = 10
_PAIRS_PER_COLUMN = 16


@dataclass(frozen=True, eq=False)
class Scale:
    """The (windows, columns) `means` over `width` frames; each row in `first` is followed by the next."""

    width: int
    means: NDArray[np.float32]
    first: NDArray[np.int64]

    def pairs(self, values: NDArray) -> tuple[NDArray, NDArray]:
        """Return the rows `first` of `values` and those after them, without a copy where that can be."""
        first = self.first
        if first[-1] - first[0] == len(first) - 1:
            return values[first[0] : first[-1] + 1], values[first[0] + 1 : first[-1] + 2]
        return np.take(values, first, axis=0), np.take(values, first + 1, axis=0)

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        """Each column's standard score for resembling itself in the next window."""
        return persistence_scores(*self.pairs(self.means))


@dataclass(frozen=True, eq=False)
class ScaleFit:
    """The modes of a `scale` that beat chance, and at least one, fitted on `n_fitted` observables.

    `vectors` weigh the dictionary's `columns`; `correlations` are those of consecutive windows.
    """

    scale: Scale
    columns: NDArray[np.int64]
    n_fitted: int
    vectors: NDArray[np.float64]
    correlations: NDArray[np.float64]


def fit_scale(scale: Scale, columns: NDArray[np.int64], mixing: NDArray[np.float64]) -> ScaleFit:
    """Run TICA on the best of the observables that `mixing` makes of the `columns`."""
    n_pairs = len(scale.first)
    score = np.where(mixing != 0, scale.scores[columns, None], -np.inf).max(axis=0)
    # Further columns sharpen a strong signal, but would drown a faint one.
    useful = len(score) if score.max() > _STRONG_SCORE else np.count_nonzero(score > 2.5)
    best = np.argsort(-score, kind="stable")[: np.clip(useful, 1, n_pairs // _PAIRS_PER_COLUMN)]
    if mixing.shape[1] == len(columns):
        chosen = np.take(scale.means, columns[best], axis=1)
    else:
        chosen = np.take(scale.means, columns, axis=1) @ mixing[:, best].astype(np.float32)
    modes = tica(Covariances.of_pairs(*scale.pairs(chosen)), RANK_CUTOFF)
    count = max(int(np.sum(modes.eigenvalues > chance_correlation(n_pairs, len(best)))), 1)
    vectors = mixing[:, best] @ modes.coefficients[:, :count]
    return ScaleFit(scale, columns, len(best), vectors, np.maximum(modes.eigenvalues[:count], 0))
