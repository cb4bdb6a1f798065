"""Maximising trace S over the simplices that enclose a cloud of points.

With points y of zero mean and unit covariance, a membership function is s (1 + y.z) for a size s and a
*facet* z with 1 + y.z >= 0 at every point. Then trace S = 1 + sum s |z|^2, and memberships sum to one when
sum s = 1 and sum s z = 0. For a given pool of facets this is a linear programme in s. Its multipliers give
the gradient of trace S with respect to a facet, 2 (z - centre), and the search follows that gradient to
facets of the points' convex hull, and then from each of those to its neighbours.
"""

from collections.abc import Iterator

import numpy as np

from .chains import Array, Indices

# Each point's constraint is loosened by its own tiny amount, which breaks ties between coplanar points.
_LOOSENING = 1e-10
_POOL_SIZE = 1500


def ascend(points: Array, facets: Array, effort: int) -> Iterator[Array]:
    """Yield ever crisper sets of facets, (n, n - 1), starting from the feasible set `facets`.

    At a local maximum the search goes on for `effort` rounds, from the most promising facets seen and
    from random ones.
    """
    search = _Search(points, facets)
    size, idle = len(facets), 0
    batch = int(np.clip(60_000 // points.size, size, 6 * size))
    for _ in range(200 + 100 * size):
        loose = np.flatnonzero(search.touching[:size, 0] < 0)
        if search.open[loose].any():
            search.open[loose] = False
            search.settle(search.facets[loose])
        elif search.open[:size].any():
            search.expand(np.flatnonzero(search.open[:size]))
        elif idle < effort:
            if idle % 4 == 1:
                search.settle(search.random_facets(4 * batch))
            else:
                search.expand(search.most_promising(batch))
            idle += 1
        else:
            return
        gain = search.choose_best()
        if gain > 0:
            yield search.facets[:size].copy()
        if gain > 1e-4:
            idle = 0


class _Search:
    """A pool of facets, whose first n are the current simplex."""

    def __init__(self, points: Array, facets: Array) -> None:
        self.random = np.random.default_rng(0)
        self.points, self.columns = points, np.ascontiguousarray(points.T)
        self.bounds = 1 + _LOOSENING * (1 + self.random.random(len(points)))
        self.point_keys = self.random.integers(2**56, size=len(points))
        self.seen: set[int] = set()
        self.size = len(facets)
        self.facets = facets.copy()
        #: The points on each facet; -1 for one that is not yet a facet of the hull.
        self.touching: Indices = np.full(facets.shape, -1)
        #: Whether a facet's neighbours are still to be visited.
        self.open = np.ones(len(facets), dtype=bool)
        self.choose_best()

    def choose_best(self) -> float:
        """Solve the linear programme over the pool by the simplex method; return the gain in trace S."""
        size, gain = self.size, 0.0
        columns = np.column_stack([np.ones(len(self.facets)), self.facets])
        values = np.einsum("ij,ij->i", self.facets, self.facets)
        chosen = np.arange(size)
        for _ in range(20 * size):
            inverse = np.linalg.inv(columns[chosen])
            multipliers = inverse @ values[chosen]
            promise = (values - columns @ multipliers) / (1 + values)
            promise[chosen] = 0
            entering = promise.argmax()
            if promise[entering] < 1e-9:
                break
            displaced = columns[entering] @ inverse
            shares = displaced / np.maximum(inverse[0], 1e-200)
            leaving = np.where(displaced > 1e-9 * displaced.max(), shares, -1).argmax()
            gain += promise[entering] * (1 + values[entering]) / shares[leaving]
            chosen[leaving] = entering
        self.centre = multipliers[1:] / 2
        promise[chosen] = -np.inf
        order = np.concatenate([chosen, np.argsort(-promise)[: min(len(promise) - size, _POOL_SIZE)]])
        self.facets, self.touching, self.open = self.facets[order], self.touching[order], self.open[order]
        return gain

    def most_promising(self, count: int) -> Indices:
        return np.flatnonzero(self.open)[:count]

    def random_facets(self, count: int) -> Array:
        directions = self.random.normal(size=(count, self.size - 1))
        return directions / -(directions @ self.columns).min(axis=1, keepdims=True)

    def settle(self, facets: Array) -> None:
        """Move `facets` along their projected gradients until each rests on n - 1 points."""
        count, dimension = facets.shape
        each = np.arange(count)
        touching = np.empty((count, dimension), dtype=np.intp)
        free = np.tile(np.eye(dimension), (count, 1, 1))
        nudge = 1e-7 * self.random.normal(size=facets.shape)
        for held in range(dimension):
            gradient = (free @ (free @ (facets - self.centre + nudge)[:, :, None]))[:, :, 0]
            approach = (gradient @ self.columns) * self._closeness(facets, touching[:, :held])
            touching[:, held] = approach.argmin(axis=1)
            facets = facets - gradient / approach[each, touching[:, held], None]
            normal = free @ (free @ self.points[touching[:, held], :, None])
            free -= normal * normal.transpose(0, 2, 1) / (normal**2).sum(axis=1, keepdims=True)
        self._add(facets, touching)

    def expand(self, which: Indices) -> None:
        """Add the neighbours of some facets: each lets go of one point and tilts until it meets another."""
        self.open[which] = False
        facets, touching = self.facets[which], self.touching[which]
        dimension = self.size - 1
        try:
            edges = np.linalg.inv(self.points[touching]).transpose(0, 2, 1)
        except np.linalg.LinAlgError:
            edges = np.linalg.pinv(self.points[touching]).transpose(0, 2, 1)
        approach = edges @ self.columns
        approach *= self._closeness(facets, touching)[:, None, :]
        met = approach.argmin(axis=2)[:, :, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            neighbours = facets[:, None, :] - edges / np.take_along_axis(approach, met, axis=2)
        held = np.where(np.eye(dimension, dtype=bool), met, touching[:, None, :])
        self._add(neighbours.reshape(-1, dimension), held.reshape(-1, dimension))

    def _closeness(self, facets: Array, touching: Indices) -> Array:
        """Return one over each point's distance from each facet, and zero for the points on it."""
        closeness = 1 / np.maximum(self.bounds + facets @ self.columns, 1e-14)
        closeness[np.arange(len(facets))[:, None], touching] = 0
        return closeness

    def _add(self, facets: Array, touching: Indices) -> None:
        keys = dict(zip(self.point_keys[touching].sum(axis=1).tolist(), range(len(facets)), strict=True))
        new = np.array([index for key, index in keys.items() if key not in self.seen], dtype=np.intp)
        new = new[np.isfinite(facets[new]).all(axis=1)]
        self.seen.update(keys)
        self.facets = np.concatenate([self.facets, facets[new]])
        self.touching = np.concatenate([self.touching, touching[new]])
        self.open = np.concatenate([self.open, np.ones(len(new), dtype=bool)])
