"""Small dense Markov chains, solved without subtraction so that very slow rates keep their digits.

Every function takes rates between states and ignores the diagonal.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]


def off_diagonal(matrix: Array) -> Array:
    """Return a copy with zeros on the diagonal."""
    rates = np.array(matrix, dtype=float)
    np.fill_diagonal(rates, 0.0)
    return rates


def with_zero_row_sums(matrix: Array) -> Array:
    """Return a copy whose diagonal makes each row sum to zero."""
    rates = off_diagonal(matrix)
    np.fill_diagonal(rates, 0.0 - rates.sum(axis=1))
    return rates


def reachable(rates: Array) -> NDArray[np.bool_]:
    """Return whether the column's state can be reached from the row's, in any number of jumps."""
    reach = (rates != 0) | np.eye(len(rates), dtype=bool)
    for _ in range(len(rates).bit_length()):
        reach = reach.astype(np.float32) @ reach.astype(np.float32) > 0
    return reach


def closed_classes(rates: Array) -> list[Indices]:
    """Return the groups of states that reach each other and nothing else."""
    reach = reachable(rates)
    recurrent = (reach <= reach.T).all(axis=1)
    return [np.flatnonzero(reach[first]) for first in np.unique(reach[recurrent].argmax(axis=1))]


def occupation_times(rates: Array, leak: Array) -> Array:
    """Return the mean time spent in the column's state, from the row's, before leaking out.

    This is the inverse of ``diag(exit rates + leak) - rates``, by block elimination in which each pivot
    is a sum of rates (the Grassmann-Taksar-Heyman rule).
    """
    if len(leak) <= 1:
        return np.diag(1 / leak)
    half = len(leak) // 2
    out, back = rates[:half, half:], rates[half:, :half]
    first = occupation_times(rates[:half, :half], leak[:half] + out.sum(axis=1))
    leaves_to, returns = first @ out, back @ first
    second = occupation_times(rates[half:, half:] + back @ leaves_to, leak[half:] + returns @ leak[:half])
    times = np.empty((len(leak), len(leak)))
    times[half:, half:] = second
    times[half:, :half] = second @ returns
    times[:half, half:] = leaves_to @ second
    times[:half, :half] = first + times[:half, half:] @ returns
    return times


def times_within(rates: Array, inside: NDArray[np.bool_]) -> Array:
    """Return `occupation_times` for the states `inside`, until the chain first leaves them."""
    return occupation_times(rates[np.ix_(inside, inside)], rates[np.ix_(inside, ~inside)].sum(axis=1))


def stationary(rates: Array) -> Array:
    """Return the stationary distribution of a chain whose states all reach each other."""
    others = np.arange(len(rates)) != off_diagonal(rates).sum(axis=1).argmin()
    weights = np.ones(len(rates))
    weights[others] = rates[~others][0, others] @ times_within(rates, others)
    return weights / weights.sum()


def passage_times(rates: Array) -> Array:
    """Return the mean first-passage time from the row's state to the column's; infinite if not certain."""
    times = np.full(rates.shape, np.inf)
    for target in range(len(rates)):
        stopped = rates.copy()
        stopped[target] = 0
        reach = reachable(stopped)
        certain = reach @ ~reach[:, target] == 0
        certain[target] = False
        times[certain, target] = times_within(rates, certain).sum(axis=1)
        times[target, target] = 0
    return times


def relaxation_rates(generator: Array) -> Array:
    """Return the decay rates of a valid generator, slowest first, without the stationary zeros."""
    classes = closed_classes(generator)
    decay = np.sort(-np.linalg.eigvals(generator).real)[len(classes) :]
    if decay.size == 0 or decay[0] > 1e-8 * decay[-1]:
        return decay
    # Rounding has swamped the slow rates. They are the large eigenvalues of the inverse, class by class.
    transient = np.ones(len(generator), dtype=bool)
    transient[np.concatenate(classes)] = False
    inverse = [np.linalg.eigvals(times_within(generator, transient))]
    for states in classes:
        block = generator[np.ix_(states, states)]
        weights = stationary(block)
        others = np.arange(len(states)) != weights.argmax()
        times = times_within(block, others)
        inverse.append(np.linalg.eigvals(times - np.outer(times.sum(axis=1), weights[others])))
    values = np.concatenate(inverse)
    slow = np.sort((1 / values[np.abs(values) > 1e-12 * np.abs(values).max()]).real)
    slow = slow[slow < 1e-8 * decay[-1]]
    return np.sort(np.concatenate([slow, np.maximum(decay[len(slow) :], 1e-16 * decay[-1])]))
