"""Sequential spectroscopy: concentrations, pure spectra and rates from a series of mixed spectra."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import expm

from ..macro import MacroWarning, checks, memberships_from_basis
from ..macro.chains import Array
from .decays import chain_concentrations, chain_generator, fit_decays
from .signals import count_components, end_of_pulse, smoothness

# The orders of the rates grow as a factorial, and more exponentials than this cannot be told apart.
_MOST_SPECIES = 7
# A value counts as different from another if it is this many standard errors away.
_SIGNIFICANT = 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Unmixing:
    """A factorisation ``data = concentrations @ spectra``, with the components in order of appearance.

    Attributes
    ----------
    concentrations : ndarray, (times, n)
        Non-negative, with rows that sum to one. From `start` on, they are chi(0) exp(Q t).
    spectra : ndarray, (n, channels)
    pcca_concentrations : ndarray, (times, n)
        Plain PCCA+, before the refinement.
    singular_values : ndarray
        Of the centred data from `start` on.
    times : ndarray, (times,)
    start : float
        The time at which the first component is pure. Earlier rows take no part in the fit.
    residual : float
        The root mean square misfit from `start` on, in the unit of the data.
    rates, rate_errors : ndarray, (n - 1,), or None
        The rate of each step of A -> B -> ..., per unit of `times`, and its standard error. None without
        the refinement.
    alternatives : tuple of Unmixing
        The same rates in other orders, which fit the data equally well and were not ruled out.
    notes : tuple of str
    """

    concentrations: Array
    spectra: Array
    pcca_concentrations: Array
    singular_values: Array
    times: Array
    start: float
    residual: float
    rates: Array | None = None
    rate_errors: Array | None = None
    alternatives: tuple[Unmixing, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def n_components(self) -> int:
        """The number of components."""
        return len(self.spectra)

    @property
    def ambiguous(self) -> bool:
        """Whether the order of the rates is undecided; see `alternatives`."""
        return bool(self.alternatives)

    @property
    def rate_matrix(self) -> Array | None:
        """The generator Q of the components."""
        return None if self.rates is None else chain_generator(self.rates)

    def propagator(self, step: float) -> Array:
        """Return the stochastic matrix that advances the concentrations by the time `step`."""
        if self.rates is None:
            raise ValueError("This result is plain PCCA+, and has no kinetics.")
        return np.maximum(expm(chain_generator(self.rates) * checks.positive(step, "step")), 0)

    def __repr__(self) -> str:
        rates = None if self.rates is None else [float(f"{rate:.4g}") for rate in self.rates]
        return f"Unmixing(n_components={self.n_components}, rates={rates}, ambiguous={self.ambiguous})"


def unmix(
    spectra: ArrayLike,
    n_components: int | None = None,
    *,
    times: ArrayLike | None = None,
    start: float | None = None,
    refine: bool = True,
    non_negative: bool | None = None,
    known_spectra: Mapping[int, ArrayLike] | None = None,
) -> Unmixing:
    """Split a series of spectra of a closed, reacting mixture into concentrations and pure spectra.

    Parameters
    ----------
    spectra : array_like, (times, channels)
        Signals may be signed.
    n_components : int, optional
        By default from the singular values. A ground state without signal counts as a component.
    times : array_like, (times,), optional
        Rising, not necessarily evenly; 0, 1, 2, ... by default.
    start : float, optional
        When the mixture is the pure first component. By default the first time or, if the series starts
        with a blank stretch and a pump pulse, the end of that pulse.
    refine : bool
        Whether to require a stochastic propagator, which gives the rates. Otherwise plain PCCA+.
    non_negative : bool, optional
        Whether pure spectra cannot be negative. By default they cannot if the data are not, beyond noise.
    known_spectra : mapping, optional
        The spectrum, at any scale, of some components by their place in the chain: ``{1: spectrum_of_b}``.

    Warns
    -----
    MacroWarning
        If the order of the rates is undecided, a rate is not resolved, or the kinetics do not fit.
    """
    data = checks.finite_array(spectra, "spectra", 2)
    instants, notes, cautions = checks.rising_times(times, len(data)), [], list[str]()
    if start is None and (start := end_of_pulse(data, instants)) is not None:
        notes.append(
            f"The series starts before a pulse, so the fit starts at {start:.4g}; set start to change that."
        )
    begin = instants[0] if start is None else float(checks.finite_array(start, "start", 0))
    used = instants >= begin
    if used.sum() < 3:
        raise ValueError(
            f"Only {used.sum()} spectra are at or after the time {begin:g}; at least 3 are needed."
        )
    mean = data[used].mean(axis=0)
    profiles, values, _ = np.linalg.svd(data[used] - mean, full_matrices=False)
    size = _size(n_components, profiles, values, data[used])
    known = _known(known_spectra or {}, size, data.shape[1])

    chi = memberships_from_basis(np.column_stack([np.ones(used.sum()), profiles[:, : size - 1]]))
    chi = chi[:, np.argsort(np.arange(len(chi)) @ chi / chi.sum(axis=0))]
    everywhere, pure, residual = _factorise(chi, data, used)
    result = Unmixing(everywhere, pure, everywhere, values, instants, begin, residual)
    if refine and size > 1:
        scores = profiles[:, : size + 5] * values[: size + 5]
        result = _Refinement(result, data, scores, notes, cautions).run(non_negative, known)
    for caution in cautions:
        warnings.warn(caution, MacroWarning, stacklevel=2)
    return replace(result, notes=(*cautions, *notes))


def _size(n_components: int | None, profiles: Array, values: Array, data: Array) -> int:
    floor = 1e-7 * float(np.linalg.norm(data))
    if n_components is None:
        return count_components(profiles, values, data.shape, floor)
    if checks.whole_number(n_components, "n_components") > (most := 1 + int(np.sum(values > floor))):
        raise ValueError(
            f"n_components is {n_components}, but these spectra hold at most {most}; ask for fewer."
        )
    return n_components


def _known(spectra: Mapping[int, ArrayLike], size: int, channels: int) -> dict[int, Array]:
    if not isinstance(spectra, Mapping) or any(place not in range(size) for place in spectra):
        raise ValueError(f"known_spectra must map places in the chain, from 0 to {size - 1}, to spectra.")
    known = {
        place: checks.finite_array(values, f"known_spectra[{place}]", 1) for place, values in spectra.items()
    }
    for place, values in known.items():
        if len(values) != channels or not values.any():
            raise ValueError(
                f"known_spectra[{place}] needs a value for each of {channels} channels, not all zero."
            )
    return known


def _factorise(chi: Array, data: Array, used: NDArray[np.bool_]) -> tuple[Array, Array, float]:
    """Return the concentrations at all times, the spectra and the misfit, from `chi` on the `used` rows."""
    pure = np.linalg.pinv(chi) @ data[used]
    shares = (data[~used] - pure[-1]) @ np.linalg.pinv(pure[:-1] - pure[-1])
    early = np.maximum(np.column_stack([shares, 1 - shares.sum(axis=1)]), 0)
    concentrations = np.vstack([early / early.sum(axis=1, keepdims=True), chi])
    return concentrations, pure, float(np.sqrt(np.mean((data[used] - chi @ pure) ** 2)))


class _Refinement:
    """Replaces plain PCCA+ by the chains whose propagator is stochastic, and tries to pick one."""

    def __init__(
        self, plain: Unmixing, data: Array, scores: Array, notes: list[str], cautions: list[str]
    ) -> None:
        self.plain, self.data, self.scores, self.notes, self.cautions = plain, data, scores, notes, cautions
        self.used = plain.times >= plain.start
        self.elapsed = plain.times[self.used] - plain.start
        size = plain.n_components
        if size > _MOST_SPECIES or len(self.elapsed) < 2 * size:
            raise ValueError(
                f"Rates need at most {_MOST_SPECIES} components and two spectra for each, but there are "
                f"{size} components and {len(self.elapsed)} spectra. Lower n_components, or pass "
                "refine=False."
            )
        self.rates, self.covariance = fit_decays(self.elapsed, scores, size - 1)
        if self.rates[0] * self.elapsed[0] > 10:
            raise ValueError(
                f"start={plain.start:g} is so early that the fastest step is over by the first spectrum."
            )

    def run(self, non_negative: bool | None, known: dict[int, Array]) -> Unmixing:
        if not self._fits():
            return self.plain
        # Swapping rates that are equal gives no other solution.
        ties = np.flatnonzero(self.rates[:-1] < 1.01 * self.rates[1:]).tolist()
        orders = [list(order) for order in permutations(range(len(self.rates)))]
        orders = [order for order in orders if all(order.index(tie) < order.index(tie + 1) for tie in ties)]
        options = [self._solution(order) for order in orders]
        noise = options[0][0].residual
        if non_negative is None:
            fitted = options[0][0].concentrations[self.used] @ options[0][0].spectra
            non_negative = bool(fitted.min() > -3 * noise - 1e-6 * fitted.max())
        if known:
            options = self._matching(options, known)
        if non_negative:
            options = self._non_negative(options)
        first, *others = (solution for solution, _ in options)
        self._check_resolution(first)
        if others:
            self.cautions.append(
                f"The order of the rates is not decided: {len(options)} orders fit the data equally well, "
                "with different intermediates. See `alternatives`, or decide with known_spectra."
            )
        self.notes.append(
            "The rates are those of a one-way chain. Other schemes with these decays fit equally well."
        )
        return replace(first, alternatives=tuple(others))

    def _fits(self) -> bool:
        chi = chain_concentrations(self.rates, self.elapsed)
        main = self.scores[:, : len(self.rates)]
        left = main - chi @ np.linalg.lstsq(chi, main)[0]
        # Even a perfect fit leaves the noise that lies along the main directions.
        noise = main.size * self.plain.residual**2
        share = (np.sum(left**2) - 3 * noise) / np.sum(main**2)
        if share > 0.1:
            self.cautions.append(
                f"First-order kinetics leave {share:.0%} of the signal unexplained, so the result is plain "
                "PCCA+, without rates. Check times and start; a cycle or an open system also does this."
            )
        elif share > 1e-5 and np.average(smoothness(left), weights=np.sum(left**2, axis=0)) > 0.5:
            self.cautions.append(
                f"The misfit is systematic in time ({np.sqrt(share):.1%} of the signal): the kinetics are "
                "not quite first order in this many components, and rate_errors are too small. Try one "
                "component more."
            )
        return bool(share <= 0.1)

    def _solution(self, order: list[int]) -> tuple[Unmixing, Array]:
        """Return the chain with the rates in this order, and the standard errors of its spectra."""
        rates, covariance = self.rates[order], self.covariance[np.ix_(order, order)]
        chi = chain_concentrations(rates, self.elapsed)
        concentrations, pure, residual = _factorise(chi, self.data, self.used)
        inverse = np.linalg.pinv(chi)
        variance = np.outer(
            np.sum(inverse**2, axis=1), np.mean((self.data[self.used] - chi @ pure) ** 2, axis=0)
        )
        nudged = [
            chain_concentrations(rates * np.exp(1e-4 * unit), self.elapsed) for unit in np.eye(len(rates))
        ]
        slopes = inverse @ (np.array(nudged) - chi) @ pure / 1e-4
        variance += np.abs(np.einsum("kjc,kl,ljc->jc", slopes, covariance, slopes))
        solution = replace(self.plain, concentrations=concentrations, spectra=pure, residual=residual)
        return replace(solution, rates=rates, rate_errors=rates * np.sqrt(covariance.diagonal())), np.sqrt(
            variance
        )

    def _non_negative(self, options: list[tuple[Unmixing, Array]]) -> list[tuple[Unmixing, Array]]:
        margin = 0.01 * np.abs(self.data).max()
        kept = [pair for pair in options if (pair[0].spectra + _SIGNIFICANT * pair[1]).min() > -margin]
        if not kept:
            self.cautions.append("No order of the rates gives non-negative spectra.")
            return options
        if len(kept) < len(options):
            self.notes.append(
                f"Non-negativity rules out {len(options) - len(kept)} of {len(options)} orders."
            )

        # A wrong order that stays non-negative blends neighbouring spectra, so list the most distinct first.
        def distinctness(pair: tuple[Unmixing, Array]) -> float:
            return float(np.linalg.norm(np.diff(pair[0].spectra, axis=0), axis=1).prod())

        return sorted(kept, key=distinctness, reverse=True)

    def _matching(
        self, options: list[tuple[Unmixing, Array]], known: dict[int, Array]
    ) -> list[tuple[Unmixing, Array]]:
        places = list(known)
        shapes = np.array([known[place] / np.linalg.norm(known[place]) for place in places])
        distances, errors = np.zeros((2, len(options)))
        for index, (solution, spread) in enumerate(options):
            sizes = np.linalg.norm(solution.spectra[places], axis=1, keepdims=True)
            distances[index] = np.linalg.norm(solution.spectra[places] / sizes - shapes)
            errors[index] = np.linalg.norm(spread[places] / sizes)
        close = distances < 0.25 + 2 * errors
        if not close.any():
            raise ValueError(
                "known_spectra matches no order of the rates: the nearest differs by "
                f"{distances.min():.0%}. Check the components' places in the chain, counted from 0, and the "
                "channels."
            )
        close &= distances <= 1.5 * distances[close].min() + 2 * errors + 1e-6
        self.notes.append(f"The known spectra rule out {np.sum(~close)} of {len(options)} orders.")
        return [options[index] for index in np.argsort(distances) if close[index]]

    def _check_resolution(self, solution: Unmixing) -> None:
        for rate, error in zip(self.rates, np.sqrt(self.covariance.diagonal()), strict=True):
            if error > 0.3 or rate * self.elapsed[-1] < 0.2 or rate * np.diff(self.elapsed)[0] > 5:
                self.cautions.append(
                    f"The rate {rate:.3g} is not resolved: it is too near another, too weak in the signal, "
                    f"or outside the times measured. {solution.n_components} components may be too many."
                )
