"""From many features to a few slow channels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.special import ndtri

from ..intervals.windows import halved, power_of_two_below, window_budget, window_runs, with_followers
from ..koopman import Covariances, symmetric_modes, tica
from ..koopman.significance import chance_correlation, persistence_scores
from ..series import evenly
from ..storage import scratch
from .dependence import RANK_CUTOFF
from .dictionary import Dictionary
from .gliding import glides

#: The chance that pure noise passes the screening, over all columns and window lengths together.
FALSE_DISCOVERY = 0.001
#: Fewer pairs of windows than this can show nothing.
LEAST_PAIRS = 32
MOST_CHANNELS = 16
_STRONG_SCORE = 10
# Overtones that are over within this many frames stand in nobody's way.
_LEAST_GLIDE = 16
_MOST_COLUMNS = 160
_PAIRS_PER_COLUMN = 16


@dataclass(frozen=True, eq=False)
class Channels:
    """Combinations of dictionary columns, with zero mean and unit variance, that hold the slow modes."""

    factors: NDArray[np.int64]
    weights: NDArray[np.float32]
    mean: NDArray[np.float32]

    def evaluate(self, dictionary: Dictionary, codes: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Return the (frames, channels) values."""
        values = scratch((codes.shape[1], self.weights.shape[1]), np.float32)
        step = max(2**20 // len(self.factors), 1)
        for start in range(0, len(values), step):
            columns = dictionary.evaluate(codes[:, start : start + step], self.factors)
            values[start : start + step] = columns.T @ self.weights - self.mean
        return values


@dataclass(frozen=True)
class Screening:
    """The channels, and how many columns they were fitted on at each window length that showed anything.

    `all_glide` means that no slow feature shows a barrier by itself.
    """

    channels: Channels
    columns_fitted: dict[int, int]
    all_glide: bool


def screen(dictionary: Dictionary, codes: NDArray[np.uint8], spans: NDArray[np.int64]) -> Screening | None:
    """Return the slow channels, or None if no window tells anything about the next."""
    scales = [
        (width, means, first, persistence_scores(*_pairs(means, first)))
        for width, means, first in _scales(dictionary, codes, spans)
    ]
    if not scales:
        return None
    scores = np.array([scale[3] for scale in scales])
    passed = scores > -ndtri(FALSE_DISCOVERY / scores.size)
    if not passed.any():
        return None
    live = passed.any(axis=1)
    scales = [scale for scale, kept in zip(scales, live, strict=True) if kept][::-1]
    scores, passed = scores[live][::-1], passed[live][::-1]
    gliding, all_glide = _gliding_features(dictionary, scales, passed)
    # If all slow features glide, a barrier can only lie across them, and their overtones are needed.
    columns, mixing = _choose_columns(dictionary, scores, passed, {} if all_glide else gliding)

    directions, columns_fitted = [], {}
    for width, means, first, score in scales:
        score = np.where(mixing != 0, score[columns, None], -np.inf).max(axis=0)
        # Further columns sharpen a strong signal, but would drown a faint one.
        useful = len(score) if score.max() > _STRONG_SCORE else np.count_nonzero(score > 2.5)
        best = np.argsort(-score, kind="stable")[: np.clip(useful, 1, len(first) // _PAIRS_PER_COLUMN)]
        if mixing.shape[1] == len(columns):
            chosen = np.take(means, columns[best], axis=1)
        else:
            chosen = np.take(means, columns, axis=1) @ mixing[:, best].astype(np.float32)
        modes = tica(Covariances.of_pairs(*_pairs(chosen, first)), RANK_CUTOFF)
        count = int(np.sum(modes.eigenvalues > chance_correlation(len(first), len(best))))
        count = min(max(count, 1), len(modes.eigenvalues), MOST_CHANNELS)
        vectors = mixing[:, best] @ modes.coefficients[:, :count]
        directions.append((vectors, width * np.maximum(modes.eigenvalues[:count], 0)))
        columns_fitted[width] = len(best)

    factors = dictionary.factors[columns]
    sample = dictionary.evaluate(np.take(codes, evenly(codes.shape[1], 8192), axis=1), factors)
    weights = _common_span(directions, np.atleast_2d(np.cov(sample)))
    mean = sample.mean(axis=1) @ weights
    return Screening(
        Channels(factors, weights.astype(np.float32), mean.astype(np.float32)), columns_fitted, all_glide
    )


def _scales(
    dictionary: Dictionary, codes: NDArray[np.uint8], spans: NDArray[np.int64]
) -> Iterator[tuple[int, NDArray[np.float32], NDArray[np.int64]]]:
    """Yield window lengths 1, 4, 16, ..., each with window means and the rows that the next row follows."""
    most = min(max(power_of_two_below(2**22 / len(dictionary.factors)), 1024), window_budget(spans))
    width, n_frames, whole = 1, codes.shape[1], None
    while len(starts := window_runs(spans, width, 2, most)) >= LEAST_PAIRS:
        if whole is not None:
            whole = halved(halved(whole))
        elif n_frames // width <= 2 * most:
            whole = dictionary.window_means(codes, np.arange(n_frames // width), width)
        if whole is None:
            windows = with_followers(starts, 2)
            yield width, dictionary.window_means(codes, windows, width), np.searchsorted(windows, starts)
        else:
            yield width, whole, window_runs(spans, width, 2)
        width *= 4


def _pairs(means: NDArray[np.float32], first: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
    """Return the rows `first` and the rows after them, without a copy where they are consecutive."""
    if first[-1] - first[0] == len(first) - 1:
        return means[first[0] : first[-1] + 1], means[first[0] + 1 : first[-1] + 2]
    return np.take(means, first, axis=0), np.take(means, first + 1, axis=0)


def _gliding_features(
    dictionary: Dictionary, scales: list[tuple[int, NDArray, NDArray, NDArray]], passed: NDArray[np.bool_]
) -> tuple[dict[int, NDArray[np.float64]], bool]:
    """Return the slowest modes of each gliding feature, and whether all slow features glide."""
    n_features, n_waves = len(dictionary.periodic), dictionary.n_waves
    by_wave = passed[:, : n_features * n_waves].reshape(len(scales), n_features, n_waves)
    long = [scale[0] >= _LEAST_GLIDE for scale in scales]
    suspects = np.flatnonzero((by_wave[long].sum(axis=2) > 3).any(axis=0))[:_MOST_COLUMNS]
    if not len(suspects):
        return {}, False
    waves, sides = suspects[:, None] * n_waves + np.arange(n_waves), []
    for _, means, first, _ in (scale for scale in scales if scale[0] > 1):
        rows = first[evenly(len(first), 2048 if len(suspects) < 16 else 512), None, None]
        sides.append((means[rows, waves], means[rows + 1, waves]))
    gliding = {int(suspects[index]): modes for index, modes in glides(sides).items()}
    return gliding, len(gliding) == by_wave.any(axis=(0, 2)).sum()


def _choose_columns(
    dictionary: Dictionary,
    scores: NDArray,
    passed: NDArray[np.bool_],
    gliding: dict[int, NDArray[np.float64]],
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Let every window length name its best columns in turn, among the features that showed anything.

    Returns the columns, and the combinations of them to use: a gliding feature gives only its slowest.
    """
    is_wave = dictionary.factors[:, 1] < 0
    features = dictionary.factors // dictionary.n_waves
    shown, feature = passed.any(axis=0), features[:, 0]
    # A product with a gliding feature is an overtone too, unless it outlasts one of its factors.
    reach = (passed * np.arange(len(passed), 0, -1)[:, None]).max(axis=0)
    overtone = np.isin(features, list(gliding)).any(axis=1) & (reach <= reach[dictionary.factors].min(axis=1))
    eligible = np.flatnonzero(
        np.where(is_wave, np.isin(feature, feature[is_wave & shown]), shown & ~overtone)
    )
    places = np.argsort(np.argsort(-scores[:, eligible], axis=1, kind="stable"), axis=1)
    priority = np.where(passed[:, eligible], places, places + len(eligible)).min(axis=0)
    best = eligible[np.argsort(priority, kind="stable")[:_MOST_COLUMNS]]

    is_gliding = is_wave[best] & np.isin(feature[best], list(gliding))
    plain, kept = np.sort(best[~is_gliding]), np.unique(feature[best[is_gliding]])
    waves = (kept[:, None] * dictionary.n_waves + np.arange(dictionary.n_waves)).ravel()
    slowest = [gliding[index][:, : 1 + dictionary.periodic[index]] for index in kept]
    return np.concatenate([plain, waves]), block_diag(np.eye(len(plain)), *slowest)


def _common_span(directions: list[tuple[NDArray, NDArray]], covariance: NDArray) -> NDArray[np.float64]:
    """Return the few combinations that best reproduce all window lengths' modes, the slowest above all."""
    # The ridge stands in for rare states that the sample of frames has missed.
    covariance = covariance + 1e-5 * np.eye(len(covariance))
    vectors = np.hstack([vectors for vectors, _ in directions])
    variances = np.einsum("ij,ij->j", vectors, covariance @ vectors)
    # Each mode counts by the correlation time, in frames, that it lends to a single frame.
    patterns = covariance @ vectors * np.sqrt(np.concatenate([times for _, times in directions])) / variances
    strengths, weights = symmetric_modes(patterns @ patterns.T, covariance)
    return weights[:, : np.clip(np.count_nonzero(strengths > 0.05), 1, MOST_CHANNELS)]
