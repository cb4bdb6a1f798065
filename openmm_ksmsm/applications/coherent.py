"""Coherent sets: the macro-states of a process whose rates change with time.

Time becomes a coordinate. The clock only ticks forward, at one over the time step, and stops in an extra
last slice that keeps the final rates. Each state is weighted by the density at its time.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ..macro import MacroModel, MacroWarning, checks, memberships_from_basis, pcca
from ..macro.chains import Array
from ..macro.equilibrium import limit_distribution
from ..macro.micro import MicroProcess
from .motion import Grid
from .square_root import checked_density, grid_links, square_root_rates, with_diagonal

# Added to every cell, relative to the peak, so that all cells stay connected.
_FLOOR = 1e-10
# The default diffusion relaxes the inside of a set by this much over the whole time.
_WEAK_MIXING = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class CoherentSets:
    """Fuzzy sets that move with the process, so that little mass crosses their borders.

    Attributes
    ----------
    memberships : ndarray, (times, cells..., n)
    masses : ndarray, (times, n)
        The share of the density in each set.
    coherence : ndarray, (n,)
        The probability that a particle which starts in a set is in it at the end.
    crispness : float
        trace S / n over space and time.
    times : ndarray, (times,)
    generator : sparse array
        See `space_time_generator`.
    """

    memberships: Array
    masses: Array
    coherence: Array
    crispness: float
    times: Array
    generator: sparse.csr_array

    @property
    def labels(self) -> NDArray[np.intp]:
        """The set of each cell at each time."""
        return self.memberships.argmax(axis=-1)

    def __repr__(self) -> str:
        return f"CoherentSets(coherence={self.coherence.round(3)}, crispness={self.crispness:.3f})"


def coherent_sets(
    densities: ArrayLike,
    n_sets: int | Iterable[int] | None = None,
    *,
    times: ArrayLike | None = None,
    spacing: ArrayLike = 1.0,
    diffusion: ArrayLike | None = None,
    periodic: ArrayLike = False,
) -> CoherentSets:
    """Find the parts of a moving density that travel together.

    From one time to the next, particles follow the rigid motion that fits the two densities best, and the
    least flow that makes up the rest. Within a time slice they also diffuse by SqRA.

    Parameters
    ----------
    densities : array_like, (times, cells...)
        The density on a grid at each time. Each slice is normalised.
    n_sets : int, range or None
        As `n_states` in `pcca`, applied to the last density.
    times : array_like, (times,), optional
        Rising, not necessarily evenly; 0, 1, 2, ... by default.
    spacing, diffusion, periodic
        As in `sqra`, for the axes of space. By default diffusion is so weak that the motion of the density
        alone decides where particles go.
    """
    stack = checks.finite_array(densities, "densities")
    if stack.ndim < 2 or len(stack) < 2:
        raise ValueError(f"densities must be (times, cells...) with at least two times, not {stack.shape}.")
    instants, shape = checks.rising_times(times, len(stack)), stack.shape[1:]
    slices = (
        np.array([checked_density(each, f"densities[{i}]").ravel() for i, each in enumerate(stack)]) + _FLOOR
    )
    slices /= slices.sum(axis=1, keepdims=True)
    links = grid_links(shape, spacing, 1.0 if diffusion is None else diffusion, periodic)
    end = _final_sets(square_root_rates(slices[-1], links), n_sets)
    strength = 1.0
    if diffusion is None:
        gap = next(each.gap for each in end.candidates if each.n_states == end.n_states) or 1.0
        strength = _WEAK_MIXING * end.timescales[-1] / gap / np.ptp(instants)
    diffusive = [strength * square_root_rates(density, links) for density in slices]
    grid = Grid(shape, spacing, periodic)
    moves = [grid.rigid_motion(previous, density) for previous, density in pairwise(slices)]
    arrivals = [slices[0], *(density @ move for density, move in zip(slices, moves, strict=False))]
    rates = [
        mixing + grid.drift(arrived, density) / step
        for mixing, arrived, density, step in zip(diffusive, arrivals, slices, _steps(instants), strict=True)
    ]
    processes = [MicroProcess.read(each, generator=True) for each in [*rates, diffusive[-1]]]
    schur = strength * end.projected_rate_matrix
    sets = _project(_SpaceTime(processes, instants, moves), slices, end.memberships, schur)
    return replace(sets, memberships=sets.memberships.reshape(*stack.shape, -1))


def coherent_sets_from_rates(
    generators: Sequence[Any],
    n_sets: int | Iterable[int] | None = None,
    *,
    times: ArrayLike | None = None,
    initial: ArrayLike | None = None,
) -> CoherentSets:
    """Find the coherent sets of a process that has one generator, dense or sparse, for each time.

    `initial` is the distribution at the first time, by default the first generator's stationary one.
    `n_sets` and `times` are as in `coherent_sets`.
    """
    space_time = _read(generators, times)
    processes, instants = space_time.processes, space_time.times
    size = processes[0].size
    start = (
        limit_distribution(processes[0]) if initial is None else checks.distribution(initial, size, "initial")
    )
    slices = [start]
    for process, step in zip(processes[1:-1], _steps(instants)[1:], strict=True):
        slices.append(np.maximum(process.resolvent(1 / step, transposed=True)(slices[-1] / step), 0))
    end = _final_sets(with_diagonal(processes[-1].graph), n_sets)
    return _project(space_time, np.array(slices), end.memberships, end.projected_rate_matrix)


def space_time_generator(generators: Sequence[Any], times: ArrayLike | None = None) -> sparse.csr_array:
    """Return the generator on (time, state), with index ``time * states + state``.

    It has one slice more than there are times: the last generator again, with the clock stopped.
    """
    return _read(generators, times).generator()


class _SpaceTime:
    """A process in each slice, and the stochastic matrix that a tick of the clock applies to its states."""

    def __init__(self, processes: list[MicroProcess], times: Array, moves: Sequence[Any] = ()) -> None:
        self.processes, self.times = processes, times
        stay = sparse.eye_array(processes[0].size, format="csr")
        self.moves = [*moves, *[stay] * (len(times) - len(moves))]

    def generator(self) -> sparse.csr_array:
        ticks = sparse.block_diag(
            [move / step for move, step in zip(self.moves, _steps(self.times), strict=True)]
        )
        within = sparse.block_diag([process.graph for process in self.processes], format="csr")
        clock = sparse.csr_array((ticks.data, (ticks.row, ticks.col + self.processes[0].size)), within.shape)
        return with_diagonal(within + clock)


def _read(generators: Sequence[Any], times: ArrayLike | None) -> _SpaceTime:
    if sparse.issparse(generators) or len(generators) < 2:
        raise ValueError("generators must be a list with one rate matrix for each of at least two times.")
    processes: list[MicroProcess] = []
    for index, generator in enumerate(generators):
        try:
            processes.append(MicroProcess.read(generator, generator=True))
        except ValueError as error:
            raise ValueError(f"generators[{index}]: {error}") from None
        if processes[-1].size != processes[0].size:
            raise ValueError(f"generators[{index}] has {processes[-1].size} states, not {processes[0].size}.")
    return _SpaceTime([*processes, processes[-1]], checks.rising_times(times, len(processes)))


def _steps(times: Array) -> Array:
    """Return the time spent in each slice: the interval that leads up to it."""
    return np.diff(times, prepend=2 * times[0] - times[1])


def _final_sets(generator: Any, n_sets: int | Iterable[int] | None) -> MacroModel:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MacroWarning)
        end = pcca(generator, n_sets, generator=True)
    if end.n_states == 1:
        raise ValueError(
            "At the last time there are no separate sets to follow. End the series where the lobes are "
            "apart, or set n_sets to two or more."
        )
    if problem := next(each.problem for each in end.candidates if each.n_states == end.n_states):
        warnings.warn(f"At the last time: {problem}", MacroWarning, stacklevel=3)
    return end


def _project(space_time: _SpaceTime, slices: Array, last: Array, schur: Array) -> CoherentSets:
    """Continue the last slice's invariant subspace, L X = X `schur`, back through time.

    The space-time generator is block triangular, so this is its own slow Schur subspace, at a cost that
    is linear in the number of times.
    """
    times = space_time.times
    steps, decay = _steps(times), np.abs(np.linalg.eigvals(schur)).max()
    if decay * np.ptp(times) > 3 or decay * steps.max() > 0.7:
        raise ValueError(
            f"These {len(schur)} sets mix within {1 / decay:.3g}, and the times span {np.ptp(times):.3g}, "
            "so they are not coherent. Ask for fewer sets, or use a shorter span or weaker diffusion."
        )
    basis, fate = [last], np.eye(len(schur))[last.argmax(axis=1)]
    for index, step in reversed(list(enumerate(steps))):
        solve, move = space_time.processes[index].resolvent(1 / step), space_time.moves[index]
        later = current = move @ basis[-1]
        for _ in range(100):
            previous, current = current, solve(later / step - current @ schur)
            if np.abs(current - previous).max() < 1e-11:
                break
        basis.append(current)
        fate = solve(move @ fate / step)
    weights = (slices * steps[:, None]).ravel() / steps.sum()
    chi = memberships_from_basis(np.vstack(basis[:0:-1])[:, 1:], weights)
    crispness = float(np.mean(weights @ chi**2 / (weights @ chi)))
    chi = chi.reshape(len(times), -1, len(schur))
    counterpart = ((last.T * slices[-1]) @ chi[-1] / (slices[-1] @ last)[:, None]).argmax(axis=0)
    begins = np.eye(len(schur))[chi[0].argmax(axis=1)] * slices[0][:, None]
    coherence = (begins * fate[:, counterpart]).sum(axis=0) / np.maximum(begins.sum(axis=0), 1e-300)
    if coherence.min() < 2 / 3:
        text = f"Set {coherence.argmin()} is not coherent: it keeps {coherence.min():.0%} of its particles."
        warnings.warn(text, MacroWarning, stacklevel=3)
    masses = np.einsum("tx,txj->tj", slices, chi)
    return CoherentSets(chi, masses, coherence, crispness, times, space_time.generator())
