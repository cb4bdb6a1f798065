"""The square root approximation (SqRA): the generator of diffusion, from its equilibrium density alone."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ..macro import checks
from ..macro.chains import Array
from ..macro.model import thermal_energy


def sqra(
    density: ArrayLike, *, spacing: ArrayLike = 1.0, diffusion: ArrayLike = 1.0, periodic: ArrayLike = False
) -> sparse.csr_array:
    """Return the rates of diffusion on a grid: ``D / h^2 * sqrt(density_j / density_i)`` for neighbours.

    Parameters
    ----------
    density : array_like
        The equilibrium density in each cell, in any number of dimensions and any normalisation. A cell of
        zero density is never entered; it only drains towards the nearest cell that has some.
    spacing : float or one per axis
        The width h of a cell.
    diffusion : float, one per axis, or one per cell
        D, in the unit of `spacing` squared per unit of time.
    periodic : bool or one per axis
        Whether the last cell borders the first. The grid must not repeat its first cell at the end.

    Returns
    -------
    sparse array, (cells, cells)
        For ``pcca(rates, generator=True)``. Cells are in the order of ``density.ravel()``.
    """
    values = checked_density(density, "density")
    return square_root_rates(values.ravel(), grid_links(values.shape, spacing, diffusion, periodic))


def sqra_from_free_energy(
    free_energy: ArrayLike,
    temperature: Any,
    *,
    unit: str = "kJ/mol",
    spacing: ArrayLike = 1.0,
    diffusion: ArrayLike = 1.0,
    periodic: ArrayLike = False,
) -> sparse.csr_array:
    """Return `sqra` of ``exp(-free_energy / RT)``.

    `temperature` is in kelvin and `unit` is ``"kJ/mol"`` or ``"kcal/mol"``; OpenMM quantities bring their
    own units. An infinite free energy marks a cell that is never entered.
    """
    if hasattr(free_energy, "value_in_unit"):
        from openmm.unit import kilojoule_per_mole

        free_energy, unit = free_energy.value_in_unit(kilojoule_per_mole), "kJ/mol"
    energy = checks.real_array(free_energy, "free_energy")
    checks.finite_array(np.where(energy == np.inf, 0, energy), "free_energy")
    if energy.min() == np.inf:
        raise ValueError("free_energy is infinite everywhere.")
    density = np.exp((energy.min() - energy) / thermal_energy(temperature, unit))
    return sqra(density, spacing=spacing, diffusion=diffusion, periodic=periodic)


def sqra_graph(
    density: ArrayLike, adjacency: Any, *, diffusion: float = 1.0, volumes: ArrayLike = 1.0
) -> sparse.csr_array:
    """Return the rates ``D * adjacency_ij / volume_i * sqrt(density_j / density_i)`` on any neighbour graph.

    Parameters
    ----------
    density : array_like, (cells,)
        The density in each cell, per volume. The stationary distribution is density times volume.
    adjacency : array_like or sparse matrix, (cells, cells)
        Symmetric and non-negative. For Voronoi cells, the shared area over the distance of the centres.
    diffusion : float
    volumes : float or one per cell
    """
    values = checked_density(checks.finite_array(density, "density", 1), "density")
    stored = adjacency if sparse.issparse(adjacency) else checks.finite_array(adjacency, "adjacency", 2)
    links = sparse.csr_array(stored, dtype=float)
    if links.shape != (len(values),) * 2:
        raise ValueError(f"adjacency has the shape {links.shape}, but density has {len(values)} cells.")
    if links.nnz:
        checks.non_negative_array(links.data, "adjacency")
    rows, columns = (abs(links - links.T) > 1e-6 * (links + links.T)).nonzero()
    if rows.size:
        raise ValueError(
            f"adjacency must be symmetric, but entries ({rows[0]}, {columns[0]}) and ({columns[0]}, "
            f"{rows[0]}) differ. For a nearest-neighbour graph, pass adjacency.maximum(adjacency.T)."
        )
    scale = checks.positive(diffusion, "diffusion") / checks.positive_array(volumes, "volumes", values.shape)
    return square_root_rates(values, sparse.diags_array(scale) @ (links + links.T) / 2)


def checked_density(density: ArrayLike, name: str) -> Array:
    """Return a density scaled to a maximum of one, with what is too small to compute with set to zero."""
    values = checks.finite_array(density, name)
    if values.min() < 0:
        raise ValueError(
            f"{name} is negative at index {np.argwhere(np.atleast_1d(values) < 0)[0].tolist()}. For a free "
            "energy, use sqra_from_free_energy or pass exp(-F / RT)."
        )
    if values.size < 2 or values.max() == 0:
        raise ValueError(f"{name} needs at least two cells, and one above zero.")
    values = values / values.max()
    return np.where(values > 1e-250, values, 0.0)


def grid_links(shape: tuple[int, ...], spacing: ArrayLike, diffusion: ArrayLike, periodic: ArrayLike) -> Any:
    """Return the symmetric matrix that holds D / h^2 for each pair of neighbouring cells."""
    axes = len(shape)
    widths = checks.positive_array(spacing, "spacing", (axes,))
    flags = np.asarray(periodic)
    if flags.dtype.kind not in "bi" or flags.shape not in ((), (axes,)) or not np.isin(flags, (0, 1)).all():
        raise ValueError(
            f"periodic must be True, False or {axes} such flag(s), one per axis, not {periodic!r}."
        )
    constants = checks.positive_array(diffusion, "diffusion")
    per_cell = constants.shape == shape
    if not per_cell and constants.shape not in ((1,), (axes,)):
        raise ValueError(f"diffusion must be one number, {axes} (per axis) or of the grid's shape {shape}.")
    cells = np.arange(np.prod(shape)).reshape(shape)
    links = sparse.csr_array((cells.size, cells.size))
    for axis, wraps in enumerate(np.broadcast_to(flags, axes)):
        lower = np.arange(shape[axis] - (not wraps))
        here, there = (cells.take(index, axis, mode="wrap").ravel() for index in (lower, lower + 1))
        local = constants.ravel() if per_cell else np.full(cells.size, constants[axis % len(constants)])
        rates = (local[here] + local[there]) / (2 * widths[axis] ** 2)
        links = links + sparse.csr_array((rates, (here, there)), links.shape)
    return links + links.T


def square_root_rates(density: Array, links: Any) -> sparse.csr_array:
    """Return the generator for a flat `density` and the prefactors `links` between neighbours."""
    pairs = sparse.coo_array(links)
    source, sink, root = pairs.row, pairs.col, np.sqrt(density)
    factors = root[sink] / np.where(root > 0, root, 1)[source]
    if not density.all():
        # Draining makes empty cells transient, so that they get memberships but are no states of their own.
        depth = dijkstra(
            sparse.csr_array(links > 0), indices=np.flatnonzero(density), unweighted=True, min_only=True
        )
        factors = np.where(root[source] > 0, factors, depth[sink] < depth[source])
    return with_diagonal(
        sparse.csr_array((pairs.data * factors * (source != sink), (source, sink)), pairs.shape)
    )


def with_diagonal(rates: Any) -> sparse.csr_array:
    """Return sparse rates with the diagonal that makes each row sum to zero."""
    return sparse.csr_array(rates - sparse.diags_array(rates.sum(axis=1)))
