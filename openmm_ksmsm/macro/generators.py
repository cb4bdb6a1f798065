"""From a projected propagator to a valid generator."""

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .chains import Array, closed_classes, off_diagonal, reachable, stationary, with_zero_row_sums

# The fit has n^2 unknowns; above this many states it gives way to a closed-form repair.
_MOST_FITTED_STATES = 30
# How much more an error in a decay rate counts than one in the shape of a mode.
_SPECTRUM_WEIGHT = 10.0


def nearest_generator(
    transition_matrix: ArrayLike, lagtime: float = 1.0, stationary: ArrayLike | None = None
) -> Array:
    """Return the valid generator nearest to ``log(transition_matrix) / lagtime``.

    The result has no negative rate, keeps the stationary distribution, stays as near the slow spectrum
    as it can, and has no rate between states that the input does not connect.

    Parameters
    ----------
    transition_matrix : array_like, (n, n)
        Rows sum to one. Entries may be negative, as those of a projection are.
    lagtime : float
        The matrix's time step. Rates are per this unit of time.
    stationary : array_like, (n,), optional
        The distribution to keep; by default the matrix's own.

    Raises
    ------
    ValueError
        If a real eigenvalue is at or below zero: such a process has no rate.
    """
    matrix = checks.square_matrix(transition_matrix, "transition_matrix")
    error = np.abs(matrix.sum(axis=1) - 1)
    if error.max() > checks.ROW_SUM_TOLERANCE:
        row = error.argmax()
        raise ValueError(f"Row {row} of transition_matrix sums to {matrix[row].sum():g}, not to one.")
    exact = logarithm(with_zero_row_sums(matrix)) / checks.positive(lagtime, "lagtime")
    if stationary is not None:
        return repair(exact, checks.distribution(stationary, len(matrix), "stationary"))
    populations = np.zeros(len(matrix))
    for states in closed_classes(exact):
        system = exact[np.ix_(states, states)].T
        system[0] = np.abs(system).max() or 1.0
        populations[states] = np.linalg.solve(system, system[0, 0] * np.eye(len(states))[0])
    return repair(exact, checks.distribution(populations, len(matrix), "The stationary distribution"))


def logarithm(step: Array) -> Array:
    """Return ``log(I + step)`` for zero row sums, to full relative accuracy where `step` is tiny."""
    identity = np.eye(len(step))
    connected = reachable(step)
    values = 1 + np.linalg.eigvals(step)
    without_rate = values[(values.real <= 1e-14) & (np.abs(values.imag) <= 1e-10)].real
    if without_rate.size:
        raise ValueError(
            f"The eigenvalue {without_rate.min():.3g} is at or below zero, so it has no rate: these states "
            "are not metastable at this lag. Use fewer states or a shorter lag."
        )
    roots = 0
    while np.abs(step).sum(axis=1).max() > 0.5:
        from scipy.linalg import sqrtm

        step, roots = sqrtm(identity + step).real - identity, roots + 1
    # log(I + M) is the integral of (I + t M)^-1 M over t from 0 to 1.
    terms = np.linalg.solve(identity + (_NODES[:, None, None] + 1) / 2 * step, step[None])
    return with_zero_row_sums(2.0 ** (roots - 1) * np.tensordot(_NODE_WEIGHTS, terms, 1) * connected)


_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)


def repair(exact: Array, populations: Array) -> Array:
    """Return a generator without negative rates that is near `exact` and keeps `populations`."""
    rates = off_diagonal(exact)
    # A populated state cannot feed an empty one at equilibrium.
    rates[np.ix_(populations > 0, populations == 0)] = 0
    empty = np.flatnonzero(populations == 0)
    kept = np.maximum(rates[empty], 0)
    exits = np.maximum(rates[empty].sum(axis=1), 0)
    rates[empty] = kept * (exits / np.maximum(kept.sum(axis=1), np.finfo(float).tiny))[:, None]
    linked = reachable((np.abs(rates) + np.abs(rates.T)) * np.outer(populations > 0, populations > 0))
    for first in np.unique(linked.argmax(axis=1)):
        block = np.ix_(linked[first], linked[first])
        weights = populations[linked[first]]
        flux = weights[:, None] * rates[block]
        if weights.all() and not np.allclose(flux.sum(axis=0), flux.sum(axis=1), rtol=1e-5, atol=0):
            # The rates do not keep these populations, so take the nearest ones in detailed balance.
            rates[block] = (flux + flux.T) / (2 * weights[:, None])
        if rates[block].min() < 0:
            rates[block] = _repair_block(with_zero_row_sums(rates[block]), weights / weights.sum())
    return with_zero_row_sums(rates)


def _repair_block(exact: Array, populations: Array) -> Array:
    flux = populations[:, None] * off_diagonal(exact)
    target = _modes(exact)[0]
    if target[0].real < 1e-6 * target[-1].real:
        strong = np.abs(flux) > 1e-6 * target[-1].real * np.minimum.outer(populations, populations)
        member = np.unique(reachable(strong | strong.T), axis=0).astype(float)
        if len(member) > 1:
            # Groups that barely exchange are repaired apart, or the fast rates' errors would swamp the slow.
            shares = member @ populations
            between = repair(with_zero_row_sums(member @ flux @ member.T) / shares[:, None], shares)
            arrivals = member * populations / shares[:, None]
            within = repair(exact * (member.T @ member), populations)
            return with_zero_row_sums(within + member.T @ off_diagonal(between) @ arrivals)
    # Adding the same flux in both directions removes a negative one and keeps every state's balance.
    lift = np.maximum(0, -np.minimum(flux, flux.T))
    simple = with_zero_row_sums((flux + lift) / populations[:, None])
    negligible = (lift / np.minimum.outer(populations, populations)).max() < 1e-9 * target[0].real
    if negligible or target[0].real <= 1e-14 * abs(target[-1]):
        return simple
    simple *= target[0].real / _modes(simple)[0][0].real
    return simple if len(exact) > _MOST_FITTED_STATES else _fit(exact, populations, simple)


def _modes(generator: Array) -> tuple[Array, Array, Array]:
    """Return the complex decay rates, slowest first, with their left and right vectors as rows."""
    values, right = np.linalg.eig(-generator)
    order = np.delete(np.arange(len(values)), np.abs(values).argmin())
    order = order[np.lexsort((values[order].imag, values[order].real))]
    return values[order], np.linalg.pinv(right)[order], right.T[order]


def _fit(exact: Array, populations: Array, start: Array) -> Array:
    """Fit non-negative, balanced rates to the modes and decay rates of `exact`, by Gauss-Newton steps."""
    from scipy.linalg import sqrtm
    from scipy.optimize import nnls

    size = len(exact)
    source, sink = np.nonzero(~np.eye(size, dtype=bool))
    target = _modes(exact)[0]
    importance = _SPECTRUM_WEIGHT / target.real * (target[0].real / target.real) ** 0.5

    # Measured between two factors of Q^(-1/2), an error is relative to the rates of the modes it touches.
    equilibrium = np.outer(np.ones(size), populations)
    root = sqrtm(np.linalg.inv(abs(target[-1]) * equilibrium - exact)).real @ (np.eye(size) - equilibrium)
    before, after = np.sqrt(populations)[:, None] * root, root / np.sqrt(populations)
    shape = np.einsum("ak,kb->abk", before[:, source], after[sink] - after[source]).reshape(size**2, -1)
    wanted_shape = shape @ exact[source, sink]
    unit = 1 / np.linalg.norm(shape, axis=0)
    balance = (np.eye(size)[:, sink] - np.eye(size)[:, source]) * populations[source] * unit
    balance *= 1e5 / np.abs(balance).max(axis=1, keepdims=True)

    def cost(generator: Array) -> float:
        spectrum = importance * np.abs(_modes(generator)[0] - target)
        return float(np.sum((shape @ generator[source, sink] - wanted_shape) ** 2) + np.sum(spectrum**2))

    best, lowest, around = start, cost(start), exact
    for _ in range(12):
        _, left, right = _modes(around)
        slopes = importance[:, None] * left[:, source] * (right[:, source] - right[:, sink])
        system = np.vstack([np.vstack([shape, slopes.real, slopes.imag]) * unit, balance])
        wanted = [wanted_shape, importance * target.real, importance * target.imag, np.zeros(size)]
        rates = np.zeros((size, size))
        rates[source, sink] = unit * nnls(system, np.concatenate(wanted), maxiter=50 * len(unit))[0]
        if len(closed_classes(rates)[0]) < size:
            rates += 1e-9 * off_diagonal(start)
        if len(closed_classes(rates)[0]) < size:
            break
        # Scaling a row changes only that state's population, which makes the balance exact.
        step = with_zero_row_sums(rates * (stationary(rates) / populations)[:, None]) - best
        trials = [best + length * step for length in (1.0, 0.5, 0.25, 0.1)]
        costs = [cost(trial) for trial in trials]
        stalled = min(costs) > 0.999 * lowest and around is not exact
        if min(costs) < lowest:
            best, lowest = trials[int(np.argmin(costs))], min(costs)
        if stalled or lowest < 1e-8:
            break
        around = best
    return best
