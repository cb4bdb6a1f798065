"""Features that glide slowly through a continuum, whose overtones would crowd out everything else."""

import numpy as np
from numpy.typing import NDArray

from .dependence import RANK_CUTOFF

#: With no barrier, the next correlation is at least this power of the last: 2 in a harmonic well and
#: 4 in a flat box, with or without noise. Levels are accepted only beyond both.
GAP_EXPONENT = 4.5
# Nearer to 1, the ratio of two correlations' logarithms reflects the resolution more than the dynamics.
_HIGHEST_CORRELATION = 0.95
_LEAST_PAIRS = 256
_OVERTONES = 3


def has_gap(
    correlations: NDArray, following: NDArray, n_pairs: int, exponent: float = GAP_EXPONENT
) -> NDArray[np.bool_]:
    """Return where the `following` correlation lies too far below its predecessor for a continuum."""
    ceiling = np.maximum(following, 0) + 1.5 / np.sqrt(n_pairs)
    return ceiling < np.clip(correlations, 0, _HIGHEST_CORRELATION) ** exponent


def glides(scales: list[tuple[NDArray, NDArray]]) -> dict[int, NDArray[np.float64]]:
    """Find the features that have a ladder of overtones, and no gap at any window length.

    Each of the `scales`, from long to short, holds the (pairs, features, waves) means of earlier and of
    later windows. Returns each such feature's (waves, modes) weights, the slowest mode first.
    """
    ladders: dict[int, NDArray[np.float64]] = {}
    gapped = np.zeros(scales[0][0].shape[1], bool)
    for sides in (sides for sides in scales if len(sides[0]) >= _LEAST_PAIRS):
        x, y = (
            np.subtract(side, side.mean(axis=0), dtype=np.float64).transpose(1, 2, 0).copy() for side in sides
        )
        variances, axes = np.linalg.eigh((x @ x.mT + y @ y.mT) / (2 * x.shape[2]))
        white = axes / np.sqrt(np.maximum(variances, 0) + RANK_CUTOFF * variances[:, -1:] + 1e-9)[:, None]
        lagged = white.mT @ (x @ y.mT) @ white / x.shape[2]
        spectrum, vectors = (part[..., ::-1] for part in np.linalg.eigh((lagged + lagged.mT) / 2))
        for feature in np.flatnonzero(spectrum[:, _OVERTONES] > 0.5).tolist():
            ladders.setdefault(feature, white[feature] @ vectors[feature])
        # The last waves cannot follow the overtones, and would show a gap where there is none.
        trusted = spectrum.shape[1] // 2
        gapped |= has_gap(spectrum[:, :trusted], spectrum[:, 1 : trusted + 1], x.shape[2]).any(axis=1)
    return {feature: modes for feature, modes in ladders.items() if not gapped[feature]}
