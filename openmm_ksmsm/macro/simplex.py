"""chi = X A: memberships from a basis of an invariant subspace."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .ascent import ascend
from .chains import Array, Indices

Method: TypeAlias = Literal["gradient", "lp", "inner_simplex"]

# With more rows than this, the optimisers see only those that bind.
_MOST_ROWS = 400


def memberships_from_basis(
    basis: ArrayLike, weights: ArrayLike | None = None, *, method: Method = "gradient"
) -> Array:
    """Return PCCA+ memberships that span the same space as `basis`.

    Parameters
    ----------
    basis : array_like, (rows, columns)
        Any basis of the subspace. The constant function is added if the columns do not span it, which
        gives one state more than there are columns.
    weights : array_like, (rows,), optional
        The weight of each row, such as the stationary distribution; uniform by default.
    method : {"gradient", "lp", "inner_simplex"}
        See `pcca`.

    Returns
    -------
    ndarray, (rows, states)
        Non-negative, with rows that sum to one, and columns in order of falling weight.
    """
    check_method(method)
    vectors = checks.real_array(basis, "basis")
    vectors = checks.finite_array(vectors[:, None] if vectors.ndim == 1 else vectors, "basis", 2)
    mu = checks.distribution(np.ones(len(vectors)) if weights is None else weights, len(vectors), "weights")
    scaled = vectors / np.maximum(np.sqrt(mu @ vectors**2), np.finfo(float).tiny)
    scaled = scaled - mu @ scaled
    _, spread, axes = np.linalg.svd(np.sqrt(mu)[:, None] * scaled, full_matrices=False)
    # One direction may be the constant, to the accuracy of single precision or of an eigensolver.
    rank = int(np.sum(spread > 1e-6))
    if rank < vectors.shape[1] - 1:
        raise ValueError(
            f"The {vectors.shape[1]} columns of basis are linearly dependent on the rows that have weight: "
            f"they span only {rank} direction(s) besides the constant. Drop the redundant columns."
        )
    chi = memberships(scaled @ (axes[:rank].T / spread[:rank]), method, effort=0 if rank < 4 else 8)
    return chi[:, np.argsort(-(mu @ chi), kind="stable")]


def check_method(method: str) -> None:
    if method not in ("gradient", "lp", "inner_simplex"):
        raise ValueError(f"method must be 'gradient', 'lp' or 'inner_simplex', not {method!r}.")


def whitened(vectors: Array, weights: Array) -> Array:
    """Make the columns mean-free and orthonormal under `weights`, keeping the span of each first few."""
    for _ in range(2):
        vectors = vectors - weights @ vectors
        if vectors.shape[1]:
            vectors = vectors @ np.linalg.inv(np.linalg.qr(np.sqrt(weights)[:, None] * vectors, mode="r"))
    return vectors


def inner_simplex(points: Array) -> tuple[Indices, Array]:
    """Return the n rows that span a large simplex, and the matrix A that maps them to unit vectors."""
    corners = [np.einsum("ij,ij->i", points, points).argmax()]
    rest = points - points[corners[0]]
    for _ in range(points.shape[1]):
        distances = np.einsum("ij,ij->i", rest, rest)
        corners.append(distances.argmax())
        direction = rest[corners[-1]] / np.sqrt(distances[corners[-1]])
        rest -= np.outer(rest @ direction, direction)
    return np.array(corners), np.linalg.inv(_with_ones(points[corners])).astype(float)


def min_chi(points: Array) -> float:
    """Return the most negative membership of the inner simplex."""
    return min(0.0, float((_with_ones(points) @ inner_simplex(points)[1]).min()))


def empty_states(chi: Array) -> Indices:
    """Return the states in which no row has its largest membership."""
    return np.flatnonzero(np.bincount(chi.argmax(axis=1), minlength=chi.shape[1]) == 0)


def two_states(modes: Array, values: Array) -> Array:
    """Return the two memberships where the slow mode takes `values`; the last axis of `modes` is all of it.

    For two states the optimum is known: the mode, stretched to run from 0 to 1. Leading axes are a batch.
    """
    lowest, highest = modes.min(axis=-1, keepdims=True), modes.max(axis=-1, keepdims=True)
    return np.stack([values - lowest, highest - values], axis=-1) / (highest - lowest)[..., None]


def memberships(points: Array, method: Method, effort: int = 8) -> Array:
    """Return chi for `points`: a basis without its constant column, already `whitened`."""
    if points.shape[1] == 0:
        return np.ones((len(points), 1))
    if points.shape[1] == 1:
        return two_states(points[:, 0], points[:, 0])
    corners, inner = inner_simplex(points)
    start = _feasible(points, inner[1:])
    if method == "inner_simplex" or _crispness(start) > 1 - 1e-9:
        return _chi(points, start)
    found = _optimise(points, corners, start, method, effort)
    found.sort(key=_crispness, reverse=True)
    # Where the count is too high, the maximum may be a simplex that has lost a corner.
    for transform in found:
        chi = _chi(points, transform)
        if chi.max(axis=0).min() > 1e-3:
            return chi
    return _chi(points, start)


def _optimise(points: Array, corners: Indices, start: Array, method: Method, effort: int) -> list[Array]:
    """Return feasible transformations met on the way up, adding rows to the problem as they bind."""
    everything = len(points) <= _MOST_ROWS
    rows = np.arange(0, len(points), 1 if everything else len(points) // 100)
    # The states' centres are implied by the other rows, and keep a problem with few rows bounded.
    centres = (start[1:] / start[0]).T[: 0 if everything else None]
    if not everything:
        rows = np.union1d(rows, np.concatenate([corners, _lowest_rows(points, start, np.inf)]))
    # Restarts are worth their cost only once the rows that bind are known.
    found, current, restarts = [start], start, effort if everything else 0
    for _ in range(60):
        subset = np.vstack([points[rows], centres])
        if method == "lp":
            path = [_linear_programme(subset, points[corners])]
        else:
            path = [_transform(facets) for facets in ascend(subset, (current[1:] / current[0]).T, restarts)]
        path = path or [current]
        sampled = path[:-1][:: 1 + len(path) // 3] + path[-1:]
        steps = [_feasible(points, transform[1:]) for transform in sampled]
        found += steps
        missing = np.setdiff1d(rows if everything else _lowest_rows(points, path[-1], -1e-9), rows)
        if len(missing) == 0 or (method != "lp" and _crispness(path[-1]) - _crispness(steps[-1]) < 1e-7):
            if restarts == effort or method == "lp":
                break
            restarts = effort
        rows = np.union1d(rows, missing)
        current = steps[-1] if steps[-1][0].min() > 1e-9 * start[0].min() else start
    return found[-1:] if method == "lp" else found


def _linear_programme(points: Array, corners: Array) -> Array:
    """Maximise the sum of each state's membership at its own corner, a linear function of A."""
    from scipy import sparse
    from scipy.optimize import linprog

    size = len(corners)
    # In the inner simplex's coordinates every row is of order one, and the objective is a trace.
    inner = np.linalg.inv(_with_ones(corners))
    result = linprog(
        -np.eye(size).ravel(),
        A_ub=sparse.kron(-_with_ones(points) @ inner, sparse.eye(size)),
        b_ub=np.zeros(len(points) * size),
        A_eq=sparse.kron(sparse.eye(size), np.ones((1, size))),
        b_eq=np.ones(size),
        bounds=(None, None),
    )
    if not result.success:
        raise ValueError(f"The linear programme failed ({result.message}); use method='gradient'.")
    return inner @ result.x.reshape(size, size)


def _lowest_rows(points: Array, transform: Array, below: float) -> Indices:
    """Return, within each state, the row where each membership is lowest, if it is `below` that value."""
    chi = transform[0] + points @ transform[1:]
    states = chi.argmax(axis=1)
    lowest = []
    for state in range(len(transform)):
        rows = np.flatnonzero(states == state)
        if rows.size:
            inside = chi[rows]
            lowest.append(rows[inside.argmin(axis=0)[inside.min(axis=0) < below]])
    return np.concatenate(lowest)


def _with_ones(points: Array) -> Array:
    return np.column_stack([np.ones(len(points)), points])


def _transform(facets: Array) -> Array:
    columns = _with_ones(facets)
    return columns.T * np.maximum(np.linalg.inv(columns)[0], 0)


def _feasible(points: Array, slopes: Array) -> Array:
    """Return A for its last n - 1 rows: shifted so that each membership just reaches zero, and rescaled."""
    offsets = -(slopes.T @ points.T).min(axis=1)
    return np.vstack([offsets, slopes]) / offsets.sum()


def _crispness(transform: Array) -> float:
    return float(np.sum(transform**2 / np.maximum(transform[0], 1e-300)) / len(transform))


def _chi(points: Array, transform: Array) -> Array:
    chi = np.maximum(transform[0] + points @ transform[1:], 0)
    return chi / chi.sum(axis=1, keepdims=True)
