"""Features once their atoms are known. Each kind turns whole frames into some columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import kernels
from .atoms import Indices
from .geometry import superpose
from .imaging import Groups
from .kernels import Floats


class Columns(ABC):
    """Named columns computed from the system's atoms `atoms`."""

    def __init__(self, names: Sequence[str], periodic: bool | Sequence[bool], atoms: Indices) -> None:
        self.names = list(names)
        self.periodic: list[bool] = np.broadcast_to(np.array(periodic, bool), len(self.names)).tolist()
        self.atoms = self._rows = atoms

    def bind(self, indices: Indices) -> None:
        """Expect frames that hold the system's atoms `indices`, which are sorted."""
        self._rows = np.searchsorted(indices, self.atoms)

    def definition(self) -> bytes:
        """What tells these columns from others of the same names."""
        return self.atoms.tobytes()

    @abstractmethod
    def __call__(self, whole: Floats, boxes: Floats) -> Floats:
        """Return (frames, columns) values for whole frames in nm."""


class TorsionColumns(Columns):
    """Torsions of four atoms, or doubled torsions of five whose last two are equivalent."""

    def __init__(self, names: Sequence[str], atoms: Sequence[Sequence[Any]]) -> None:
        super().__init__(names, True, np.array([(*row, row[2])[:5] for row in atoms], np.int64))

    def __call__(self, whole: Floats, boxes: Floats) -> Floats:
        sines, cosines = np.empty((2, len(whole), len(self.names)))
        kernels.torsion_components(whole, self._rows, sines, cosines)
        return np.arctan2(sines, cosines, out=sines)


class DistanceColumns(Columns):
    """Distances between centres of `groups`; rows of `pairs` are (group, group, whether to image)."""

    def __init__(self, names: Sequence[str], groups: Sequence[Indices], pairs: Indices) -> None:
        super().__init__(names, False, np.concatenate(groups))
        self._ends = np.cumsum([len(group) for group in groups])[:-1]
        self._pairs = np.ascontiguousarray(pairs, np.int64)

    def definition(self) -> bytes:
        return super().definition() + self._ends.tobytes() + self._pairs.tobytes()

    def bind(self, indices: Indices) -> None:
        super().bind(indices)
        self._groups = Groups(np.split(self._rows, self._ends))

    def __call__(self, whole: Floats, boxes: Floats) -> Floats:
        distances = np.empty((len(whole), len(self.names)))
        kernels.pair_distances(self._groups.centres(whole), boxes, self._pairs, distances)
        return distances


class RMSDColumn(Columns):
    """RMSD of `atoms` from `reference` after superposing the first `n_fitted`, which then do not count.

    With no `n_fitted`, all atoms are both superposed and measured.
    """

    def __init__(self, name: str, atoms: Indices, reference: Floats, n_fitted: int = 0) -> None:
        super().__init__([name], False, atoms)
        self._reference, self._n_fitted = reference - reference.mean(axis=0), n_fitted

    def definition(self) -> bytes:
        return super().definition() + str(self._n_fitted).encode()

    def __call__(self, whole: Floats, boxes: Floats) -> Floats:
        if n := self._n_fitted:
            moved = superpose(whole[:, self._rows[n:]], whole[:, self._rows[:n]], self._reference[:n])
            return np.sqrt(((moved - self._reference[n:]) ** 2).sum(axis=2).mean(axis=1, keepdims=True))
        rmsd = np.empty(len(whole))
        kernels.fitted_rmsd(whole, self._rows, self._reference, rmsd)
        return rmsd[:, None]


class FunctionColumns(Columns):
    """A user's function of (frames, atoms, 3) coordinates."""

    def __init__(
        self,
        names: Sequence[str],
        periodic: bool | Sequence[bool],
        atoms: Indices,
        function: Callable[[Floats], Any],
    ) -> None:
        super().__init__(names, periodic, atoms)
        self._function = function

    def __call__(self, whole: Floats, boxes: Floats) -> Floats:
        values = call_on_frames(self._function, whole[:, self._rows])
        if values.shape[1] != len(self.names):
            raise ValueError(
                f"The function behind {self.names[0]!r} returned {values.shape[1]} columns, "
                f"where {len(self.names)} were expected."
            )
        return values


def call_on_frames(function: Callable[[Floats], Any], frames: Floats) -> Floats:
    """Call a user's function, and return its result as (frames, columns)."""
    values = np.asarray(function(frames), float)
    if values.ndim not in (1, 2) or len(values) != len(frames):
        raise ValueError(
            f"A feature function gets a (frames, atoms, 3) array in nm and must return (frames,) or "
            f"(frames, columns); for shape {frames.shape} it returned shape {values.shape}."
        )
    return values.reshape(len(frames), -1)
