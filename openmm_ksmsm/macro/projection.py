"""The projection of a micro-process on a given number of macro-states."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from .chains import Array, Indices, relaxation_rates, with_zero_row_sums
from .generators import logarithm, repair
from .micro import MicroProcess
from .model import Candidate, MacroModel
from .simplex import Method, empty_states, memberships, min_chi, whitened
from .subspace import SlowModes, refined, slow_modes, splits_pair, typical_rate


@dataclass(frozen=True, eq=False)
class _Block:
    """A connected part of the process. Blocks are solved apart, so that no rate joins them."""

    states: Indices
    process: MicroProcess
    weights: Array
    #: The weights for the projection itself. Any would do, but stationary ones cancel first-order errors.
    measure: Array
    closed: int
    modes: SlowModes

    @property
    def irreducible(self) -> bool:
        return bool(self.process.recurrent.all())


class Projection:
    """The slow spectrum of the states in `parts`, from which models of several sizes can be cut."""

    def __init__(
        self,
        process: MicroProcess,
        parts: list[Indices],
        weights: Array,
        limit: Array,
        most: int,
        exact: bool,
    ) -> None:
        self.process, self.weights, self.limit = process, weights, limit
        self.blocks = [self._block(states, max(most - len(parts), 0), exact) for states in parts]
        self.exact = all(block.modes.exact for block in self.blocks)
        self.size = sum(map(len, parts))
        self.closed = len(process.closed_classes)
        values = np.concatenate([block.modes.values for block in self.blocks])
        owners = np.repeat(np.arange(len(parts)), [len(block.modes.values) for block in self.blocks])
        order = np.argsort(-values.real, kind="stable")
        self.owners = owners[order]
        #: Eigenvalues of L, the stationary zeros included.
        self.values = np.concatenate([np.zeros(len(parts), complex), values[order]])
        self.values[: self.closed] = 0
        self.resolution = 1e-14 * typical_rate(process, weights)

    def _block(self, states: Indices, count: int, exact: bool) -> _Block:
        weights, limit = self.weights[states], self.limit[states]
        if not weights.any():
            raise ValueError(f"weights is zero on the whole disconnected block that holds state {states[0]}.")
        measure = limit if self.process.recurrent[states].all() else weights
        part, measure = self.process.restricted(states), measure / measure.sum()
        closed = int(np.isin([members[0] for members in self.process.closed_classes], states).sum())
        modes = slow_modes(part, measure, min(count, len(states) - 1), exact)
        return _Block(states, part, weights / weights.sum(), measure, closed, modes)

    def gap(self, n_states: int) -> float | None:
        """Return the ratio of the first decay rate left out to the last one kept."""
        if n_states > self.size or (n_states == self.size and self.process.is_generator):
            return None
        if n_states <= self.closed:
            return np.inf if n_states == self.closed else 1.0
        # With nothing left out, compare with a process that is over in one step.
        following = -self.values[n_states].real if n_states < self.size else 1.0
        return float(max(following, self.resolution) / max(-self.values[n_states - 1].real, self.resolution))

    def outlasted(self, n_states: int) -> bool:
        """Return whether an oscillation that is left out decays more slowly than a process that is kept."""
        moduli = np.abs(self.values + 1)
        return not self.process.is_generator and moduli[n_states:].max(initial=0) > moduli[n_states - 1]

    def refusal(self, n_states: int) -> str:
        """Return why no model of this size exists, or an empty text."""
        if n_states > self.size:
            return f"{n_states} macro-states were asked of only {self.size} micro-states."
        if n_states < self.closed:
            return (
                f"The process has {self.closed} disconnected blocks, which cannot be cut into {n_states} "
                f"macro-states. Ask for at least {self.closed}, or keep only the block of interest."
            )
        last = self.values[n_states - 1] + (not self.process.is_generator)
        if splits_pair(self.values, n_states):
            return (
                f"{n_states} macro-states would split the complex pair of eigenvalues {last.real:.4g} ± "
                f"{abs(last.imag):.4g}i, which is a cycle. Ask for {n_states - 1} or {n_states + 1}."
            )
        if not self.process.is_generator and last.real <= 1e-12:
            value = f"{round(last.real, 12) + 0:.4g}" + (f" ± {abs(last.imag):.4g}i" if last.imag else "")
            return (
                f"{n_states} macro-states would keep the eigenvalue {value}. One at or below zero has no "
                "rate: these states are not metastable. Ask for fewer states, or use a shorter lag."
            )
        return ""

    def score(
        self, n_states: int, method: Method, effort: int
    ) -> tuple[Candidate, list[tuple[Array, Array]]]:
        """Return the scores of this size and, if it exists, each block's basis and memberships."""
        if problem := self.refusal(n_states):
            return Candidate(n_states, self.gap(n_states), problem=problem), []
        counts = np.bincount(self.owners[: n_states - len(self.blocks)], minlength=len(self.blocks))
        pieces, lowest, own, empty = [], 0.0, [], 0
        for block, count in zip(self.blocks, counts, strict=True):
            try:
                basis = block.modes.basis(count)
                if block.modes.exact and count and not block.modes.values[:count].imag.any():
                    basis = refined(block.process, block.measure, basis, -block.modes.values[count - 1].real)
            except ValueError as error:
                return Candidate(n_states, self.gap(n_states), problem=str(error)), []
            points = _points(basis, block.weights)
            chi = memberships(points, method, effort)
            pieces.append((basis, chi))
            lowest, empty = min(lowest, min_chi(points)), empty + len(empty_states(chi))
            own += list(block.weights @ chi**2 / (block.weights @ chi))
        candidate = Candidate(n_states, self.gap(n_states), lowest, float(np.mean(own)))
        return replace(candidate, problem=self._doubt(candidate, min(own), empty)), pieces

    def _doubt(self, candidate: Candidate, least_crisp: float, empty: int) -> str:
        count, last = candidate.n_states, self.values[candidate.n_states - 1] + 1
        if empty:
            return (
                f"{empty} of the {count} macro-states are empty: no micro-state has its largest membership "
                "there. The process has too few metastable states for this count; ask for fewer."
            )
        if not self.process.is_generator and abs(last) < np.exp(-1):
            return (
                f"The {count} macro-states are not metastable: the eigenvalue {abs(last):.3g} decays within "
                "one lag. Ask for fewer states, or use a shorter lag."
            )
        if candidate.gap is not None and candidate.gap < 1.02:
            return (
                f"There is no spectral gap after {count} states: the cut runs through repeated or nearly "
                "repeated eigenvalues, so these states are one choice among many. Ask for another count."
            )
        if least_crisp < 0.5 + 1e-3:
            return (
                f"Not all of the {count} macro-states are metastable: one lies as much in the others as in "
                f"itself (S_ii = {least_crisp:.2f}). Ask for fewer states."
            )
        return ""

    def model(self, pieces: list[tuple[Array, Array]], lagtime: float) -> MacroModel:
        """Return the model for the memberships from `score`, with a note if its generator had to move."""
        chi = np.zeros((self.process.size, sum(part.shape[1] for _, part in pieces)))
        projections, decays, first = [], [], 0
        for block, (basis, part) in zip(self.blocks, pieces, strict=True):
            chi[block.states, first : first + part.shape[1]] = part
            first += part.shape[1]
            projection, values = _project(block, basis, part)
            if not self.process.is_generator:
                projection = logarithm(projection) / lagtime
                values = np.log1p(2 * values.real + np.abs(values) ** 2) / (2 * lagtime)
            finite = np.sort(np.abs(values.real))[block.closed - 1 :]
            if not block.irreducible:
                # Rounding errors must not become a way out of an absorbing state.
                noise = 1e-6 * finite[0] + 1e-14 * finite[-1] if finite.size else np.inf
                projection[np.abs(projection) < noise] = 0
            projections.append(with_zero_row_sums(projection))
            decays += list(finite)
        populations = self.limit @ chi
        if self.weights[~self.process.recurrent].any():
            populations[populations < 1e-11] = 0
        order = np.lexsort((chi.argmax(axis=0), -np.round(np.log(populations + 1e-300), 9)))
        chi, populations = chi[:, order], populations[order] / populations.sum()
        exact = block_diag(*projections)[np.ix_(order, order)]
        rates, timescales = repair(exact, populations), 1 / np.sort(decays)
        return MacroModel(
            memberships=chi,
            weights=self.weights,
            overlap=(chi.T * self.weights) @ chi / (self.weights @ chi)[:, None],
            rate_matrix=rates,
            projected_rate_matrix=exact,
            stationary_distribution=populations,
            timescales=timescales,
            lagtime=lagtime,
            notes=_moved(timescales, 1 / relaxation_rates(rates)),
        )


def _points(basis: Array, weights: Array) -> Array:
    if weights.min() == 0 and np.linalg.matrix_rank(basis[weights > 0] - weights @ basis) < basis.shape[1]:
        raise ValueError("weights is zero on a whole macro-state; give its states weight, or ask for fewer.")
    return whitened(basis, weights)


def _project(block: _Block, basis: Array, chi: Array) -> tuple[Array, NDArray[np.complex128]]:
    """Return the matrix M with L chi = chi M, and its eigenvalues other than the first zero."""
    if basis.shape[1] == 0:
        return np.zeros((1, 1)), np.zeros(0, complex)
    measure, typical = block.measure, typical_rate(block.process, block.measure)
    slow = -block.modes.values[block.closed - 1 : basis.shape[1]].real
    if not block.irreducible and (slow < 1e-9 * typical).any() and block.process.can_factorise:
        # Weights that have relaxed within each well cancel first-order errors as stationary ones do.
        relax = block.process.resolvent(1e-6 * typical, transposed=True)
        relaxed = np.abs(relax(relax(measure)))
        measure = (1 - 1e-8) * relaxed / relaxed.sum() + 1e-8 * measure
    basis = whitened(basis, measure)
    very_slow = -block.modes.values[0].real < 1e-6 * block.process.exits.max()
    drift = block.process.apply_to_differences(basis) if very_slow else block.process.apply(basis)
    dual = np.vstack([measure, basis.T * measure])
    schur, transform = np.column_stack([np.zeros(len(dual)), dual @ drift]), dual @ chi
    # Modes of very different speed are taken apart, or the fast ones would swamp the slow.
    speed = np.maximum(-block.modes.values[: basis.shape[1]].real, 1e-15 * typical)
    parts = np.split(np.arange(1, len(dual)), 1 + np.flatnonzero(speed[1:] > 1e6 * speed[:-1]))

    def spectrum() -> list[NDArray[np.complex128]]:
        return [np.linalg.eigvals(schur[np.ix_(part, part)]).astype(complex) for part in parts]

    slowest = np.sort(np.abs(np.concatenate(spectrum())))[block.closed - 1 :].min(initial=np.inf)
    resolved = slowest > (1e-20 if block.irreducible or block.process.can_factorise else 1e-13) * typical
    if not resolved and block.irreducible and (len(schur) == 2 or block.process.is_reversible(block.measure)):
        schur[0], schur[1:, 1:] = 0, -block.process.dirichlet_form(basis, block.measure)
        resolved = all(np.abs(values).min() > 1e-14 * np.abs(values).max() for values in spectrum())
    if not resolved:
        raise ValueError(
            "The slowest process is too slow, beside the others, to be resolved in double precision. Ask "
            "for fewer states, or treat the barely joined blocks one at a time."
        )
    return np.linalg.solve(transform, schur @ transform), np.concatenate(spectrum())


def _moved(exact: Array, valid: Array) -> tuple[str, ...]:
    """Return a note if a timescale of the valid generator is more than 5% from the exact one."""
    if len(exact) == len(valid) and np.allclose(valid, exact, rtol=0.05, atol=0):
        return ()
    before, after = (", ".join(f"{time:.4g}" for time in times) for times in (exact, valid))
    return (
        "Removing the projection's negative rates moved a timescale by more than 5%: rate_matrix has "
        f"{after} where the process has {before}. Take timescales from `timescales`, or ask for fewer "
        "states.",
    )
