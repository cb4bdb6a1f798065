"""The least rebinding that a measured rate matrix implies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .chains import Array, closed_classes, off_diagonal, stationary

_MOST_STATES = 100


@dataclass(frozen=True, eq=False)
class MinimalRebinding:
    """The crispest `overlap` matrix S that fits a rate matrix, and its `determinant`: 1 for no rebinding."""

    determinant: float
    overlap: Array


def minimal_rebinding(rate_matrix: ArrayLike) -> MinimalRebinding:
    """Return the largest det S of any reversible micro-process whose projection is `rate_matrix`.

    The rows of A are then left eigenvectors of Q, and ``S = D^-1 A^T A`` is linear in their squared
    lengths. Maximising ln det S subject to S >= 0 is a convex problem, so the result is the global optimum.

    Parameters
    ----------
    rate_matrix : array_like, (n, n)
        Rates from the row's state to the column's. A diagonal of zeros is filled in.

    Raises
    ------
    ValueError
        If no reversible micro-process can give these rates: complex eigenvalues, or a step with no way back.
    """
    rates = checks.rate_matrix(rate_matrix, "rate_matrix")
    if len(rates) > _MOST_STATES:
        raise ValueError(f"rate_matrix has {len(rates)} states, above the limit of {_MOST_STATES}.")
    classes = closed_classes(rates)
    transient = np.setdiff1d(np.arange(len(rates)), np.concatenate(classes))
    # Two states are always in detailed balance, if only in the limit of a vanishing rate.
    if transient.size and len(rates) > 2:
        raise ValueError(
            f"State {transient[0]} is left for good, which no reversible micro-process allows. "
            "Give the rate back, however small."
        )
    overlap = np.eye(len(rates))
    for states in classes:
        overlap[np.ix_(states, states)] = _crispest_overlap(rates[np.ix_(states, states)])
    return MinimalRebinding(float(np.linalg.det(overlap)), overlap)


def _crispest_overlap(rates: Array) -> Array:
    root = np.sqrt(stationary(rates))
    balanced = root[:, None] * rates / root
    if np.allclose(off_diagonal(balanced), off_diagonal(balanced).T, rtol=1e-9, atol=0):
        return np.eye(len(rates))
    values, left = np.linalg.eig(balanced.T)
    if (np.abs(values.imag) > 1e-7 * np.abs(values) + 1e-14 * np.abs(values).max()).any():
        pair = values[np.abs(values.imag).argmax()]
        raise ValueError(
            f"rate_matrix has the complex eigenvalues {pair.real:.4g} ± {abs(pair.imag):.4g}i. It describes "
            "a driven cycle, which no reversible micro-process gives, so it has no minimal rebinding."
        )
    # Adding the imaginary part gives real vectors for a repeated eigenvalue that rounding made complex.
    order = np.argsort(-values.real)[1:]
    values, left = values.real[order], (left.real + left.imag).T[order]
    if np.linalg.cond(left) > 1e6:
        raise ValueError("rate_matrix cannot be diagonalised, so no reversible micro-process gives it.")
    # The vectors of a repeated eigenvalue may also be mixed.
    first, second = np.nonzero(np.triu(np.isclose(values[:, None], values, rtol=1e-7, atol=0)))
    terms = left[first, :, None] * left[second, None, :]
    terms = terms + terms.transpose(0, 2, 1)
    symmetric = _maximise_determinant(np.outer(root, root), terms, (first == second) * 1.0)
    return symmetric * root / root[:, None]


def _maximise_determinant(base: Array, terms: Array, start: Array) -> Array:
    """Return the matrix ``base + sum(x * terms)`` without negative entries and of largest determinant."""
    upper = np.triu_indices(len(base), 1)
    slopes = terms[:, upper[0], upper[1]] / base[upper]
    lengths = start * 0.5 / np.abs(start @ slopes).max()
    # Damped Newton steps on a logarithmic barrier, which never leave the feasible set.
    for emphasis in 10.0 ** np.arange(10):
        for _ in range(200):
            products = np.linalg.inv(base + np.tensordot(lengths, terms, 1)) @ terms
            pressure = slopes / (1 + lengths @ slopes)
            gradient = emphasis * np.einsum("kii->k", products) + pressure.sum(axis=1)
            hessian = emphasis * np.tensordot(products, products, ([1, 2], [2, 1])) + pressure @ pressure.T
            step = np.linalg.solve(hessian, gradient)
            decrement = np.sqrt(abs(gradient @ step))
            lengths = lengths + step / (1 + decrement)
            if decrement < 1e-3:
                break
    return base + np.tensordot(lengths, terms, 1)
