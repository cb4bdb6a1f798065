"""Time series of many kinds and scales whose slowest timescales are known."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import linalg, signal


@dataclass
class Known:
    """Observations, their true timescales in frames, and the number of states where it is beyond doubt.

    For a hidden chain the truth is what counting this very sample's hidden states gives; for diffusion
    it is the decay of the exact eigenfunction along this very sample.
    """

    data: list
    timescales: tuple
    n_states: int | None = None
    periodic: bool = False
    rest_below: float = 5.0
    hidden: list | None = None


def hidden_chain(rng, rates, frames, start=0):
    """Simulate a chain whose off-diagonal `rates` are jump probabilities per frame."""
    rates = np.array(rates, float)
    states, stays, total = [start], [], 0
    while total < frames:
        row = rates[states[-1]]
        stays.append(rng.geometric(row.sum()))
        total += stays[-1]
        states.append(rng.choice(len(row), p=row / row.sum()))
    return np.repeat(states[:-1], stays)[:frames]


def counted_timescales(paths):
    size = max(path.max() for path in paths) + 1
    counts = np.zeros((size, size))
    for path in paths:
        np.add.at(counts, (path[:-1], path[1:]), 1)
    moduli = np.sort(np.abs(np.linalg.eigvals(counts / counts.sum(axis=1, keepdims=True))))
    return tuple(-1 / np.log(moduli[-2::-1]))


def red_noise(rng, shape, timescale):
    """Gaussian noise of unit variance that decays over `timescale` frames."""
    keep = np.exp(-1 / timescale)
    kicks = rng.standard_normal(shape) * np.sqrt(1 - keep**2)
    kicks[0] /= np.sqrt(1 - keep**2)
    return signal.lfilter([1], [1, -keep], kicks, axis=0)


def chain_case(data, path, **options):
    return Known([data], counted_timescales([path]), int(path.max()) + 1, hidden=[path], **options)


@numba.njit(cache=False)
def _hop(up, down, site, draws):
    path = np.empty(len(draws), np.int64)
    for frame in range(len(draws)):
        for draw in draws[frame]:
            site += (draw < up[site]) - (draw > 1 - down[site])
        path[frame] = site
    return path


class Lattice:
    """Diffusion in a potential (in kT) as hops on a fine grid, so that its spectrum is exactly known."""

    def __init__(self, energies, hops_per_frame):
        self.hops = hops_per_frame
        self.weights = np.exp(-energies) / np.exp(-energies).sum()
        self.up = np.append(0.5 / (1 + np.exp(np.diff(energies))), 0)
        self.down = np.append(0, 0.5 / (1 + np.exp(-np.diff(energies))))
        values, vectors = linalg.eigh_tridiagonal(
            1 - self.up - self.down, np.sqrt(self.up[:-1] * self.down[1:])
        )
        self.timescales = -1 / (self.hops * np.log(values[-2:-8:-1]))
        self.modes = vectors[:, -2:-8:-1] / np.sqrt(self.weights)[:, None]

    def run(self, rng, frames):
        start = rng.choice(len(self.weights), p=self.weights)
        return _hop(self.up, self.down, start, rng.random((frames, self.hops), np.float32))

    def sampled_timescale(self, path, mode=0):
        values, lag = (
            self.modes[path, mode] - self.modes[path, mode].mean(),
            max(int(self.timescales[mode] / 20), 1),
        )
        return -lag / np.log(values[lag:] @ values[:-lag] / (values[:-lag] @ values[:-lag]))

    @property
    def rebinding_determinant(self):
        """Of two states: the slowest mode's variance over the product of its two extremes."""
        mode = self.modes[self.weights > 1e-9, 0]
        return -1 / (mode.min() * mode.max())


GRID = np.linspace(-2, 2, 121)


def double_well(barrier, hops_per_frame=20):
    return Lattice(np.minimum(barrier * (GRID**2 - 1) ** 2, 30), hops_per_frame)


def smeared(rng, path):
    return GRID[path] + (GRID[1] - GRID[0]) * (rng.random(len(path)) - 0.5)


def quick_and_short(rng):
    """Two overlapping states that exchange every 30 frames, in 20,000 frames."""
    path = hidden_chain(rng, [[0, 1 / 60], [1 / 60, 0]], 20_000)
    return chain_case(2 * path + rng.standard_normal(len(path)), path)


def glacial(rng):
    """A timescale of 50,000 frames under noise eight times the signal, in 2,000,000 frames."""
    path = hidden_chain(rng, [[0, 1e-5], [1e-5, 0]], 2_000_000)
    return chain_case(path + 8 * rng.standard_normal(len(path)), path)


def far_apart_scales(rng):
    """Three states that exchange over 20,000 and over 50 frames, in 1,000,000 frames."""
    path = hidden_chain(rng, [[0, 1e-2, 0], [1e-2, 0, 5e-5], [0, 2.5e-5, 0]], 1_000_000)
    return chain_case(np.array([-1, 1, 0.3])[path] + 0.7 * rng.standard_normal(len(path)), path)


def contact_counts(rng):
    """Whole numbers: Poisson counts with mean 3 or 4."""
    path = hidden_chain(rng, [[0, 1e-3], [5e-4, 0]], 100_000)
    return chain_case(rng.poisson(3 + path), path)


def angles_on_the_seam(rng):
    """Three states in two of eight angles, one of them across the seam, under noise with memory."""
    path = hidden_chain(rng, [[0, 2e-3, 2e-4], [2e-3, 0, 2e-4], [3e-4, 3e-4, 0]], 200_000)
    angles = 0.7 * red_noise(rng, (len(path), 8), 3) + rng.uniform(-np.pi, np.pi, 8) * (np.arange(8) > 1)
    angles[:, :2] += np.array([[np.pi, 0], [-2, 0], [np.pi, 1.5]])[path]
    return chain_case((angles + np.pi) % (2 * np.pi) - np.pi, path, periodic=True, rest_below=8)


def one_way_cycle(rng):
    """Three states visited in one direction: a complex pair of eigenvalues."""
    path = hidden_chain(rng, [[0, 2e-3, 0], [0, 0, 2e-3], [2e-3, 0, 0]], 200_000)
    return chain_case(path + 0.6 * rng.standard_normal(len(path)), path)


def six_in_a_row(rng):
    """Six states in a chain, seen through one noisy coordinate."""
    path = hidden_chain(rng, 1e-3 * (np.eye(6, k=1) + np.eye(6, k=-1)), 600_000)
    return chain_case(path + 0.6 * rng.standard_normal(len(path)), path)


def late_rare_pair(rng):
    """Two neighbouring 1% states, far from the main one, that first appear in the last third."""
    late = hidden_chain(rng, [[0, 2e-4, 0], [4e-3, 0, 4e-3], [0, 4e-3, 0]], 150_000)
    path = np.concatenate([np.zeros(350_000, int), late])
    return chain_case(
        np.array([0, 8, 9])[path] + np.array([1, 0.4, 0.4])[path] * rng.standard_normal(len(path)), path
    )


def coupled_pair_in_forty(rng):
    """Among forty features with memory, two are correlated in one state only."""
    path = hidden_chain(rng, [[0, 4e-4], [4e-4, 0]], 200_000)
    features = red_noise(rng, (len(path), 40), 1.5)
    features[:, 31] = np.where(path, 0.8 * features[:, 7] + 0.6 * features[:, 31], features[:, 31])
    return chain_case(features.astype(np.float32), path)


def rugged_well(rng):
    """Diffusion over a main barrier and many small ones, seen under noise as large as the wells' distance."""
    lattice = Lattice(np.minimum(3.5 * (GRID**2 - 1) ** 2 + 0.3 * GRID + 0.7 * np.sin(17 * GRID), 30), 30)
    path = lattice.run(rng, 400_000)
    observed = GRID[path] + 2 * rng.standard_normal(len(path))
    return Known([observed], (lattice.sampled_timescale(path),), rest_below=2 * lattice.timescales[1] + 5)


def folded_coordinate(rng):
    """Diffusion in a rugged double well, seen through a coordinate on which the wells nearly coincide."""
    lattice = Lattice(np.minimum(4 * (GRID**2 - 1) ** 2 + 0.5 * np.cos(23 * GRID), 30), 30)
    path = lattice.run(rng, 400_000)
    observed = np.abs(smeared(rng, path) - 0.12)
    return Known([observed], (lattice.sampled_timescale(path),), rest_below=2 * lattice.timescales[1] + 5)


def low_barrier(rng):
    """Diffusion over a barrier of 2 kT, seen directly."""
    lattice = double_well(2)
    path = lattice.run(rng, 200_000)
    return Known(
        [smeared(rng, path)], (lattice.sampled_timescale(path),), 2, rest_below=2 * lattice.timescales[1]
    )


def noisy_harmonic_well(rng):
    """A relaxation of 400 frames with no barrier, seen through an exponential and noise."""
    position = red_noise(rng, 600_000, 400)
    return Known([np.exp(0.5 * position) + rng.standard_normal(len(position))], (400,), 1, rest_below=260)


def wild_noise(rng):
    """Independent frames with very heavy tails, ties and rare spikes: nothing is slow."""
    size = 100_000
    return Known(
        [np.column_stack([rng.standard_cauchy(size), rng.poisson(0.3, size), rng.random(size) < 1e-4])],
        (),
        1,
        rest_below=0,
    )


SYSTEMS = {
    system.__name__: system
    for system in (
        quick_and_short,
        glacial,
        far_apart_scales,
        contact_counts,
        angles_on_the_seam,
        one_way_cycle,
        six_in_a_row,
        late_rare_pair,
        coupled_pair_in_forty,
        rugged_well,
        folded_coordinate,
        low_barrier,
        noisy_harmonic_well,
        wild_noise,
    )
}
