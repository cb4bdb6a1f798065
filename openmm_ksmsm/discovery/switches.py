"""Independent two-state switches, such as a protein's many local flips.

Among many switches of similar speed, TICA finds the mixture that happened to change least. It seems
slower than any real process, and cutting it gives states that do not exist. But switches jump one at a
time, so the basis in which the changes between windows are sparsest takes them apart.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..koopman import whitener
from .scales import ScaleFit

# Fewer modes than this cannot mix into anything much slower than themselves.
_LEAST_SWITCHES = 4
# A switch is seen to jump only where it outlasts several windows.
_LASTING, _FADING = 0.8, 0.5
# Two levels hold 0.81 of the variance of a flat box, and 0.67 of that of two equal switches' sum.
_TWO_VALUED = 0.85
_CHANCE_SCORE = 4.5
_PLENTY = 16
_MOST_CHANGES = 2048


@dataclass(frozen=True, eq=False)
class Switches:
    """The (columns, switches) `weights` that give each switch, the slowest first.

    A column holds `loadings` times each switch. The first `n_kept` make as many states as are allowed.
    """

    weights: NDArray[np.float64]
    loadings: NDArray[np.float64]
    n_kept: int

    @property
    def count(self) -> int:
        """The number of switches."""
        return self.weights.shape[1]


def _n_lasting(fit: ScaleFit) -> int:
    return int(np.count_nonzero(fit.correlations > _LASTING))


def is_crowded(fits: list[ScaleFit]) -> bool:
    """Whether any window length has so many lasting modes that they could be mixtures of switches."""
    return max(map(_n_lasting, fits)) >= _LEAST_SWITCHES


def find_switches(fits: list[ScaleFit], most_states: int) -> Switches | None:
    """Return the switches if they make more than `most_states`; `fits` run from long windows to short."""
    if not is_crowded(fits):
        return None
    # Long windows have the least noise, but the slowest few modes alone cannot be taken apart.
    enough = np.clip(0.7 * max(map(_n_lasting, fits)), _LEAST_SWITCHES, _PLENTY)
    fit = next(fit for fit in fits if _n_lasting(fit) >= enough)
    modes = fit.vectors[:, fit.correlations > _FADING]
    earlier, later = fit.scale.pairs(np.take(fit.scale.means, fit.columns, axis=1))
    changes = later - earlier
    mixtures, sides = _unmixed(earlier @ modes, changes @ modes)
    n_kept = _most_that_fit(sides, most_states)
    if n_kept == sides.shape[1] or sides.shape[1] < _LEAST_SWITCHES:
        return None
    weights = modes @ mixtures
    return Switches(weights, np.linalg.lstsq(changes @ weights, changes)[0].T, max(n_kept, 1))


def _most_that_fit(sides: NDArray[np.bool_], most_states: int) -> int:
    """Return how many leading columns of `sides` make at most `most_states` lasting combinations."""
    states = np.zeros(len(sides), np.intp)
    for count, side in enumerate(sides.T):
        states = np.unique(2 * states + side, return_inverse=True)[1]
        if len(np.unique(states[1:][states[1:] == states[:-1]])) > most_states:
            return count
    return sides.shape[1]


def _unmixed(
    values: NDArray[np.float64], changes: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the two-valued mixtures that follow no other, the slowest first, and each window's sides."""
    white = whitener(changes.T @ changes)
    mixtures = white @ _sparsest_rotation(changes @ white)
    values = (values - values.mean(axis=0)) @ mixtures
    spreads = values.std(axis=0)
    values /= spreads
    # A mode's decay per window is half its mean squared change, which the whitening has fixed.
    decays = 1 / (2 * len(values) * spreads**2)
    chance = np.sqrt(2 / (len(values) * (decays[:, None] + decays)))
    correlations = values.T @ values / len(values) - np.eye(len(decays))
    apart = np.all(np.abs(correlations) < np.minimum(_CHANCE_SCORE * chance, 0.9), axis=1)
    cuts, shares = _best_cuts(values)
    sides = values > cuts
    kept = np.flatnonzero(apart & (shares > _TWO_VALUED))
    kept = kept[np.argsort(decays[kept], kind="stable")]
    return mixtures[:, kept], sides[:, kept]


def _sparsest_rotation(changes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the rotation that maximises the sum of the fourth powers of the white `changes`."""
    sizes = np.einsum("ij,ij->i", changes, changes)
    largest = changes[np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CHANGES])]
    rotation = np.eye(changes.shape[1])
    for _ in range(30):
        turned = largest @ rotation
        squares = turned * turned
        # Taking off what Gaussian changes would give makes this converge in a few steps.
        gaussian = 3 * (largest.T @ turned) * squares.mean(axis=0)
        left, _, right = np.linalg.svd(largest.T @ (squares * turned) - gaussian)
        previous, rotation = rotation, left @ right
        if np.abs(np.einsum("ij,ij->j", previous, rotation)).min() > 0.9999:
            break
    return rotation


def _best_cuts(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return where to cut each standardised column in two, and the share of variance so explained."""
    ordered, below = np.sort(values, axis=0), np.arange(1, len(values))[:, None]
    shares = np.cumsum(ordered, axis=0)[:-1] ** 2 / (below * (len(values) - below))
    return ordered[shares.argmax(axis=0), np.arange(values.shape[1])], shares.max(axis=0)
