"""The inverse of kinetic ITC: micro-rates from measured apparent rates."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.optimize import least_squares

from ..macro import checks
from ..macro.chains import Array
from ..macro.simplex import two_states
from .itc import ApparentRates, BindingNetwork

# A rate is identifiable if the data rule out values this many times larger and smaller.
_FACTOR = 10.0
# How far from the apparent rates a micro-rate is sought, as a natural logarithm.
_REACH = 16.0
# No measured rate is taken to be better than this, relatively, when the scatter sets the error.
_LEAST_ERROR = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class RateFit:
    """Micro-rates fitted to a titration. Printing it gives `summary`.

    Attributes
    ----------
    rates : dict
        The best values, fixed ones included. One that is not identifiable is just one of many that fit.
    intervals : dict
        The 95% profile-likelihood interval of each fitted rate. For one that is not identifiable, its
        range over the joint 95% region of all rates; an open end is 0 or infinite.
    identifiable : dict
        Whether the data rule out a value ten times larger and one ten times smaller.
    fitted : ApparentRates
        The prediction at the measured concentrations.
    scatter : float
        The root mean square of the relative misfit.
    notes : tuple of str
    """

    rates: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    identifiable: dict[str, bool]
    fitted: ApparentRates
    scatter: float
    notes: tuple[str, ...]

    def summary(self) -> str:
        """Return one line for each rate, and the notes."""
        lines = []
        for name, value in self.rates.items():
            if name not in self.intervals:
                lines.append(f"{name} = {value:.3g} (fixed)")
                continue
            low, high = self.intervals[name]
            if self.identifiable[name]:
                lines.append(f"{name} = {value:.3g} (95%: {low:.3g} to {high:.3g})")
            else:
                bounds = [f"above {low:.3g}"] * (low > 0) + [f"below {high:.3g}"] * (high < np.inf)
                said = f"only that it is {' and '.join(bounds)}" if bounds else "nothing about it"
                lines.append(f"{name} is not identifiable: these data say {said}.")
        return "\n".join([*lines, *self.notes])

    def __repr__(self) -> str:
        return self.summary()


def fit_rates(
    network: BindingNetwork,
    concentrations: ArrayLike,
    k_on: ArrayLike,
    k_off: ArrayLike,
    *,
    k_on_error: ArrayLike | None = None,
    k_off_error: ArrayLike | None = None,
    fixed: Mapping[str, float] | None = None,
    guess: Mapping[str, float] | None = None,
) -> RateFit:
    """Fit a network's micro-rates to apparent rates, by least squares on their logarithms.

    Parameters
    ----------
    network : BindingNetwork
    concentrations, k_on, k_off : array_like, (steps,)
        The free ligand concentration and the measured rates of each titration step.
    k_on_error, k_off_error : float or array_like, optional
        Standard errors in the units of the rates: both or neither. Without them, all rates have one
        relative error, taken from the scatter.
    fixed : mapping, optional
        Rates that are known.
    guess : mapping, optional
        Starting values to try beside the automatic ones.
    """
    ligand = checks.positive_array(concentrations, "concentrations").ravel()
    measured = [checks.positive_array(values, name) for values, name in ((k_on, "k_on"), (k_off, "k_off"))]
    if any(values.shape != ligand.shape for values in measured):
        raise ValueError(f"k_on and k_off need one entry for each of the {len(ligand)} concentrations.")
    if (k_on_error is None) != (k_off_error is None):
        raise ValueError("Give both k_on_error and k_off_error, or neither.")
    errors = np.ones((2, len(ligand)))
    if k_on_error is not None:
        given = ((k_on_error, "k_on_error"), (k_off_error, "k_off_error"))
        errors = np.array([checks.positive_array(*pair, ligand.shape) for pair in given]) / measured
    known = np.log(network.constants(fixed or {}, "fixed", complete=False))
    free = np.isnan(known)
    freedom = errors.size - int(free.sum())
    if not free.any():
        raise ValueError("Every rate is fixed, so there is nothing to fit; use network.apparent_rates.")
    if freedom < 1 and k_on_error is None:
        raise ValueError(
            f"{errors.size} measured rates cannot give {free.sum()} micro-rates and their uncertainty. Add "
            "titration steps, fix some rates, or give k_on_error and k_off_error."
        )
    problem = _Problem(network, ligand, np.log(measured), errors, known)
    problem.search(np.log(network.constants(guess or {}, "guess", complete=False)))

    notes = []
    misfit, counts = problem.optima[0][0], np.array([1, free.sum()])
    if k_on_error is not None and (freedom < 1 or stats.chi2.sf(misfit, freedom) > 0.01):
        allowed, jointly = stats.chi2.ppf(0.95, counts)
    else:
        allowed, jointly = (
            counts * stats.f.ppf(0.95, counts, freedom) * max(misfit / freedom, _LEAST_ERROR**2)
        )
        if k_on_error is not None:
            notes.append(
                f"The misfit is {np.sqrt(misfit / freedom):.2g} times the stated errors: the network or the "
                "errors are wrong. The intervals are widened to match."
            )
    best = problem.optima[0][1]
    residuals = problem.residuals(best).reshape(2, -1) * errors
    ordered = residuals[:, np.argsort(ligand)]
    trend = np.sum(ordered[:, 1:] * ordered[:, :-1]) / (np.sum(ordered**2) + ordered.size * _LEAST_ERROR**2)
    if trend > 2.5 / np.sqrt(ordered.size):
        notes.append("The misfit follows the concentration: this network does not explain the data.")
    rates = dict(zip(network.rate_names, np.exp(best).tolist(), strict=True)) | dict(fixed or {})
    intervals, identifiable = {}, {}
    for index in np.flatnonzero(free).tolist():
        # Rates that trade off can fit noise together, so the verdict uses the region for all rates at once.
        name, (low, high) = network.rate_names[index], problem.interval(index, misfit, jointly)
        identifiable[name] = rates[name] / _FACTOR < low and high < rates[name] * _FACTOR
        intervals[name] = problem.interval(index, misfit, allowed) if identifiable[name] else (low, high)
    scatter = float(np.sqrt(np.mean(residuals**2)))
    return RateFit(
        rates, intervals, identifiable, network.apparent_rates(rates, ligand), scatter, tuple(notes)
    )


class _Problem:
    """Weighted least squares in the logarithms of the micro-rates."""

    def __init__(
        self, network: BindingNetwork, ligand: Array, measured: Array, errors: Array, known: Array
    ) -> None:
        self.network, self.ligand, self.measured, self.errors = network, ligand, measured, errors
        self.free = np.isnan(known)
        on, off = measured.mean(axis=1)
        level = np.log(ligand).mean()
        order = {step.rate: step.ligands for step in network.steps}
        typical = np.logaddexp(on + level, off) - level * np.array(
            [order[name] for name in network.rate_names]
        )
        self.centre = np.where(self.free, typical, known)
        #: The local minima found, as (misfit, logarithms), best first.
        self.optima: list[tuple[float, Array]] = []

    def residuals(self, logarithms: Array) -> Array:
        """Return the weighted misfits; this is `apparent_rates` for all concentrations at once."""
        values, vectors = np.linalg.eig(self.network.generators(np.exp(logarithms), self.ligand))
        steps, slow = np.arange(len(values)), np.argsort(-values.real, axis=1)[:, 1]
        modes = vectors[steps, :, slow].real
        # The slow mode averages to zero at equilibrium, so the memberships at zero are the populations.
        unbound = self.network.states.index(self.network.unbound)
        with np.errstate(all="ignore"):
            chi = two_states(modes, np.column_stack([np.zeros(len(modes)), modes[:, unbound]]))
            side = chi[:, 1].argmax(axis=1)
            shares = np.array([chi[steps, 0, 1 - side] / self.ligand, chi[steps, 0, side]])
            predicted = np.log(np.abs(values[steps, slow].real * shares))
        return (np.nan_to_num(predicted - self.measured, nan=50, neginf=-50) / self.errors).ravel()

    def minimise(self, start: Array, free: NDArray[np.bool_]) -> tuple[float, Array]:
        def filled(shifts: Array) -> Array:
            logarithms = start.copy()
            logarithms[free] = self.centre[free] + shifts - 2 * _REACH
            return logarithms

        if not free.any():
            return float(np.sum(self.residuals(start) ** 2)), start
        # The offset makes the solver's relative difference step the same for every rate.
        first = np.clip((start - self.centre)[free], -0.99 * _REACH, 0.99 * _REACH) + 2 * _REACH
        result = least_squares(
            lambda shifts: self.residuals(filled(shifts)),
            first,
            bounds=(_REACH, 3 * _REACH),
            diff_step=1e-6,
            ftol=1e-5,
            max_nfev=60,
        )
        return 2 * result.cost, filled(result.x)

    def search(self, guess: Array) -> None:
        """Descend from the most promising of many starts, and from some others to find rival solutions."""
        random = np.random.default_rng(0)
        starts = list(self.centre + self.free * random.uniform(-4, 6, (60 * self.free.sum(), len(guess))))
        ranked = sorted(starts[4:], key=lambda start: np.sum(self.residuals(start) ** 2))
        chosen = [np.where(self.free & ~np.isnan(guess), guess, self.centre), *ranked[:8], *starts[:4]]
        self.optima = sorted((self.minimise(start, self.free) for start in chosen), key=lambda pair: pair[0])

    def interval(self, index: int, misfit: float, allowed: float) -> tuple[float, float]:
        """Return how far one rate can move, with the others refitted, until the misfit rises by `allowed`."""
        fitting = [point for cost, point in self.optima if cost <= misfit + allowed]
        low, high = (
            self._edge(max(fitting, key=lambda point: sign * point[index]), index, sign, misfit, allowed)
            for sign in (-1, 1)
        )
        return float(np.exp(low)), float(np.exp(high))

    def _edge(self, inside: Array, index: int, sign: int, misfit: float, allowed: float) -> float:
        others = self.free & (np.arange(len(inside)) != index)
        step, slope, rise, outside = 0.05, np.zeros(len(inside)), 0.0, None
        slope[index], begin = 1, inside[index]
        for _ in range(25):
            cost, point = self.minimise(inside + sign * step * slope, others)
            # On this scale the profile is a straight line where the problem is linear, and the edge is at 1.
            height = np.sqrt(max(cost - misfit, 0) / allowed)
            # A misfit that rises only because another rate has reached the end of the search is no bound.
            cornered = (np.abs(point - self.centre)[others] > 0.98 * _REACH).any()
            if height > 0.98 and cornered and abs(inside[index] - begin) > np.log(_FACTOR):
                return sign * np.inf
            if abs(height - 1) < 0.02:
                return float(point[index])
            if height > 1:
                outside = point[index], height
            else:
                slope, inside, rise = (point - inside) / (sign * step), point, height
                if sign * (inside[index] - self.centre[index]) > 0.7 * _REACH:
                    return sign * np.inf
            if outside is None:
                step = min(3 * step, 3.0)
            else:
                step = abs(outside[0] - inside[index]) * np.clip((1 - rise) / (outside[1] - rise), 0.1, 0.9)
        return float(inside[index]) if outside else sign * np.inf
