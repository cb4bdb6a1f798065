"""A rate matrix from jumps and the time spent in each state."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, expit, xlogy

from ..macro import chains

# Detailed balance is given up only on evidence this unlikely under it.
_IRREVERSIBLE_BELOW = 1e-3
# How much a decay rate may follow the half jumps that were never seen, relatively.
_MOST_ASSUMED = 0.2


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The decaying modes of a rate matrix, slowest first.

    Attributes
    ----------
    rates : ndarray, (modes,)
        Minus the eigenvalues; complex for cycles.
    shapes : ndarray, (modes, states)
        The right eigenvectors.
    sensitivity : ndarray, (modes, states, states)
        The relative change of each real decay rate per relative change of each jump rate.
    """

    rates: NDArray[np.complex128]
    shapes: NDArray[np.complex128]
    sensitivity: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Network:
    """Jumps between states, and the frames spent in each.

    Attributes
    ----------
    jumps : ndarray, (states, states)
        How many there were; not whole numbers where they are inferred.
    one_way : ndarray of bool, (states, states)
        Jumps never seen that lead back from a state never left or never entered. Each counts as half
        a jump, so that no population is zero or one; only the upper bound of its rate means anything.
    """

    jumps: NDArray[np.float64]
    frames: NDArray[np.float64]
    one_way: NDArray[np.bool_]
    reversible: bool

    @classmethod
    def of_counts(cls, expected: NDArray[np.float64], seen: NDArray[np.int64]) -> Self:
        """Build from `expected` moves per frame, keeping only the links on which a jump was `seen`."""
        reaches = chains.reachable(seen.astype(float))
        one_way = (seen.T > 0) & ~reaches
        linked = seen + seen.T > 0
        jumps = np.where(one_way, 0.5, np.maximum(expected * linked, 0.5 * (seen > 0)))
        n_cycles = linked.sum() // 2 - len(seen) + len(_linked_sets(linked))
        balanced = _balanced(jumps)
        deviance = 2 * np.sum(xlogy(jumps, jumps) - xlogy(jumps, balanced))
        reversible = bool(n_cycles == 0 or chdtrc(n_cycles, max(deviance, 0)) > _IRREVERSIBLE_BELOW)
        return cls(
            balanced if reversible else jumps, np.maximum(expected.sum(axis=1), 1), one_way, reversible
        )

    @property
    def real_jumps(self) -> NDArray[np.float64]:
        """The `jumps` without the half ones that were assumed."""
        return np.where(self.one_way, 0, self.jumps)

    @property
    def rate_matrix(self) -> NDArray[np.float64]:
        """Rates per frame."""
        return chains.with_zero_row_sums(self.jumps / self.frames[:, None])

    @cached_property
    def connected_sets(self) -> list[NDArray[np.int64]]:
        """The groups of states that are joined by jumps."""
        return _linked_sets(self.jumps > 0)

    @cached_property
    def populations(self) -> NDArray[np.float64]:
        """The equilibrium within each connected set; the sets themselves weigh as their frames do."""
        populations = np.zeros(len(self.frames))
        for states in self.connected_sets:
            share = self.frames[states].sum() / self.frames.sum()
            populations[states] = share * chains.stationary(self.rate_matrix[np.ix_(states, states)])
        return populations

    @cached_property
    def spectrum(self) -> Spectrum:
        """The modes that decay; those between unconnected sets do not."""
        generator = self.rate_matrix
        if self.reversible:
            roots = np.sqrt(self.populations)
            values, vectors = np.linalg.eigh(-generator * roots[:, None] / roots)
            right, left = vectors.T / roots, vectors.T * roots
        else:
            values, vectors = np.linalg.eig(-generator)
            right, left = vectors.T, np.linalg.pinv(vectors)
        order = np.lexsort((values.imag, values.real))[len(self.connected_sets) :]
        values, right, left = values[order].astype(complex), right[order].astype(complex), left[order]
        change = generator * left[:, :, None] * (right[:, :, None] - right[:, None, :])
        return Spectrum(values, right, change.real / values.real[:, None, None])

    @property
    def events(self) -> NDArray[np.float64]:
        """How many jumps, in either direction, each mode rests on; none if it rests on the assumed ones."""
        sensitivity = self.spectrum.sensitivity
        per_link = (sensitivity + sensitivity.transpose(0, 2, 1)) ** 2
        events = 2 / np.sum(per_link / np.maximum(self.jumps + self.jumps.T, 1e-9), axis=(1, 2))
        return events * (np.abs(sensitivity[:, self.one_way]).sum(axis=1) < _MOST_ASSUMED)

    def with_decay_rates(self, rates: NDArray[np.float64]) -> "Network":
        """Return the nearest network whose modes decay at these real `rates`.

        Both directions of a link are scaled alike, which keeps populations and missing links.
        """
        network, wanted = self, np.log(np.sort(rates))
        for _ in range(30):
            missing = wanted - np.log(network.spectrum.rates.real)
            if np.abs(missing).max(initial=0) < 1e-9:
                break
            sensitivity = network.spectrum.sensitivity
            slopes = (sensitivity + sensitivity.transpose(0, 2, 1)).reshape(len(rates), -1) / 2
            change = np.linalg.lstsq(slopes, missing, rcond=1e-2)[0].reshape(self.jumps.shape)
            # Rates that no network of this shape has are approached as far as steps still help.
            for length in np.array([1, 0.3, 0.1]) / max(np.abs(change).max(), 1):
                trial = replace(network, jumps=network.jumps * np.exp(length * change))
                if np.linalg.norm(wanted - np.log(trial.spectrum.rates.real)) < 0.98 * np.linalg.norm(
                    missing
                ):
                    network = trial
                    break
            else:
                break
        return network


def _linked_sets(linked: NDArray[np.bool_]) -> list[NDArray[np.int64]]:
    return [
        np.asarray(states, np.int64) for states in chains.closed_classes((linked | linked.T).astype(float))
    ]


def _balanced(jumps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the likeliest jump counts under detailed balance, also for runs begun out of equilibrium.

    Each link's jumps divide between its directions as ``u_i : u_j``, where ``u`` is a state's time over
    its population: a Bradley-Terry model, solved by Newton's method.
    """
    both, log_u = jumps + jumps.T, np.zeros(len(jumps))
    for _ in range(100):
        share = expit(log_u[:, None] - log_u)
        curvature = -chains.with_zero_row_sums(both * share * share.T)
        step = np.linalg.lstsq(curvature, (jumps - both * share).sum(axis=1), rcond=1e-12)[0]
        if np.abs(step).max() < 1e-12:
            break
        log_u += step / max(np.abs(step).max(), 1)
    return both * share
