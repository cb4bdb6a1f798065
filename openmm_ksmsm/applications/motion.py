"""How particles move when one density turns into the next: a rigid motion, then the least further flow."""

from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import expm
from scipy.optimize import least_squares

from ..macro.chains import Array
from ..macro.micro import MicroProcess
from .square_root import grid_links, with_diagonal


class Grid:
    """The cells on which densities are given, flattened."""

    def __init__(self, shape: tuple[int, ...], spacing: ArrayLike, periodic: ArrayLike) -> None:
        self.links = sparse.coo_array(grid_links(shape, spacing, 1.0, periodic))
        self.shape, self.wraps = shape, np.broadcast_to(periodic, len(shape))
        self.widths = np.broadcast_to(np.asarray(spacing, dtype=float), len(shape))[:, None]
        self.cells = np.indices(shape).reshape(len(shape), -1)
        self.planes = list(combinations(np.flatnonzero(~self.wraps.astype(bool)), 2))

    def rigid_motion(self, previous: Array, density: Array) -> sparse.csr_array:
        """Return the stochastic matrix of the nearest shift and rotation that fit `previous` to `density`.

        The least flow alone would let lobes travel round a ring as a wave does, through particles that
        stay behind.
        """
        centre = (self.cells @ previous)[:, None]
        before, after = np.sqrt(previous), np.sqrt(density)

        def misfit(motion: Array) -> Array:
            targets, shares = self._moved(motion, centre)
            # The small penalty picks no motion where the density is symmetric under it.
            return np.append((shares * after[targets]).sum(axis=0) - before, 0.01 * motion / max(self.shape))

        rest = np.zeros(len(self.shape) + len(self.planes))
        motion = least_squares(misfit, rest, jac="3-point", method="dogbox", xtol=1e-4, max_nfev=30).x
        targets, shares = self._moved(motion, centre)
        sources = np.tile(np.arange(len(density)), len(targets))
        return sparse.csr_array((shares.ravel(), (sources, targets.ravel())), self.links.shape)

    def _moved(self, motion: Array, centre: Array) -> tuple[Any, Array]:
        """Return the cells around each cell's new place, and their shares. `motion` is in cells."""
        axes = len(self.shape)
        turn = np.zeros((axes, axes))
        for plane, arc in zip(self.planes, motion[axes:], strict=True):
            turn[plane] = 4 * arc / max(self.shape)
        offsets = expm(turn - turn.T) @ ((self.cells - centre) * self.widths) / self.widths
        places = centre + offsets + motion[:axes, None]
        below = np.floor(places).astype(int)
        modes: Any = ["wrap" if wraps else "clip" for wraps in self.wraps]
        corners = np.array(list(product((0, 1), repeat=axes)))[:, :, None]
        targets = np.array([np.ravel_multi_index(below + corner, self.shape, modes) for corner in corners])
        return targets, np.where(corners, places - below, 1 - places + below).prod(axis=1)

    def drift(self, previous: Array, density: Array) -> sparse.csr_array:
        """Return the rates, per time step, of the flow of least kinetic energy between two densities."""
        source, sink, middle = self.links.row, self.links.col, np.sqrt(previous + density)
        conductance = self.links.data * middle[source] * middle[sink] * (source != sink)
        network = MicroProcess(sparse.csr_array((conductance, (source, sink)), self.links.shape))
        ground = network.exits * (np.arange(len(density)) == density.argmax())
        potential = network.resolvent(ground)(previous - density)
        flow = np.maximum(conductance * (potential[source] - potential[sink]), 0)
        return with_diagonal(sparse.csr_array((flow / density[source], (source, sink)), self.links.shape))
