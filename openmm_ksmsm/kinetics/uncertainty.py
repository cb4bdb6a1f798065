"""95% intervals from the number of jumps behind each quantity."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, gammaincinv, logit, ndtri

from ..macro import chains
from .network import Network

Z_95 = 1.96


def count_interval(count: ArrayLike) -> NDArray[np.float64]:
    """Return the interval for the mean of a Poisson `count`, between Jeffreys' and the exact one."""
    count = np.asarray(count, float)
    low = np.where(count > 0, gammaincinv(count + 0.25, 0.025), 0)
    return np.stack([np.minimum(low, 0.99 * count), gammaincinv(count + 0.75, 0.975)], axis=-1)


def timescale_intervals(
    timescales: NDArray[np.float64], variances: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return intervals for timescales whose decay rates have these relative `variances`."""
    counts = np.clip(1 / variances, 1, 1e12)
    return (timescales * counts)[:, None] / count_interval(counts)[:, ::-1]


def selection_factor(n_candidates: int) -> float:
    """Return the factor on a variance that keeps an interval valid for the luckiest of many candidates."""
    return float(ndtri(0.025 / n_candidates) / Z_95) ** 2 if n_candidates > 1 else 1.0


def decay_variances(network: Network, dispersion: NDArray[np.float64] | float = 1.0) -> NDArray[np.float64]:
    """Return each mode's relative variance, for jump counts with `dispersion` times a Poisson's variance."""
    return np.sum(network.spectrum.sensitivity**2 * dispersion / np.maximum(network.jumps, 1e-9), axis=(1, 2))


def rate_intervals(network: Network, dispersion: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return (states, states, 2) intervals per frame for the rate matrix, its negative diagonal included."""
    jumps = network.real_jumps
    overall = np.divide(
        (dispersion * jumps).sum(axis=1), jumps.sum(axis=1), out=np.ones(len(jumps)), where=jumps.any(axis=1)
    )
    jumps, dispersion = jumps + np.diag(jumps.sum(axis=1)), np.where(np.eye(len(jumps)), overall, dispersion)
    intervals = count_interval(jumps / dispersion) * (dispersion / network.frames[:, None])[:, :, None]
    intervals[..., 1] = np.maximum(intervals[..., 1], np.abs(network.rate_matrix))
    diagonal = np.diag_indices(len(jumps))
    intervals[diagonal] = 0.0 - intervals[diagonal][:, ::-1]
    return intervals


def population_intervals(network: Network, scatter: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return (states, 2) intervals; nothing bounds the weights of unconnected sets.

    The lengths of each state's visits have `scatter`, (states, 1), times an exponential's variance.
    Doubt about brief visits scales a link's two rates alike, so it does not widen these.
    """
    intervals = np.ones((len(network.frames), 2))
    jump_variances = scatter / np.maximum(network.jumps, 1e-9)
    for states in network.connected_sets:
        if len(states) == 1:
            continue
        block = np.ix_(states, states)
        generator, populations = network.rate_matrix[block], network.populations[states]
        populations = populations / populations.sum()
        # Raising the rate from i to j moves the equilibrium by the flux times row j minus row i of this.
        response = np.linalg.inv(np.abs(generator).max() * populations - generator)
        change = (populations[:, None] * generator)[:, :, None] * (response - response[:, None])
        variance = np.einsum("ijk,ij->k", change**2, jump_variances[block])
        reach = Z_95 * np.sqrt(variance) / (populations * (1 - populations))
        intervals[states] = expit(logit(populations)[:, None] + reach[:, None] * [-1, 1])
        if network.one_way[block].any():
            closed = np.concatenate(chains.closed_classes(network.real_jumps[block]))
            intervals[np.delete(states, closed), 0] = 0
            intervals[states[closed], 1] = np.where(len(closed) == 1, 1, intervals[states[closed], 1])
    if len(network.connected_sets) > 1:
        intervals[:, 0] = 0
    return intervals
