"""The structure that RMSD and contacts refer to."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from os import PathLike, fspath
from typing import Any

import numpy as np

from .atoms import Atoms, Indices
from .geometry import as_boxes, box_vectors, in_nm
from .imaging import Imager
from .kernels import Floats
from .molecules import Molecules
from .structure_files import open_universe


@dataclass(frozen=True, eq=False)
class Reference:
    """Whole positions, in nm, of the system's atoms `indices`, which are sorted."""

    indices: Indices
    positions: Floats

    def to_json(self) -> dict[str, list[Any]]:
        """Return the reference as JSON values, without loss."""
        return {"indices": self.indices.tolist(), "positions": self.positions.tolist()}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Reference:
        """Read what `to_json` returned."""
        return cls(np.array(values["indices"], np.int64), np.array(values["positions"], float).reshape(-1, 3))

    def of(self, indices: Indices, atoms: Atoms) -> Floats:
        """Return the positions of some atoms of the system `atoms`."""
        missing = np.setdiff1d(indices, self.indices)
        if len(missing):
            raise ValueError(
                f"The reference lacks {len(missing)} of the {len(indices)} atoms needed, such as "
                f"{atoms.label(missing[0], with_name=True)}; select only atoms that it has."
            )
        return self.positions[np.searchsorted(self.indices, indices)]


def read_reference(source: Any, molecules: Molecules, selection: Indices, needed: Indices) -> Reference:
    """Return the atoms `needed` of a user's reference, as far as it has them. None is the first frame."""
    if isinstance(source, Reference):
        return source
    if source is None:
        return Reference(needed, _whole(molecules, needed, trust_box=True))
    own = _structure(source)
    if own is not None:
        ours, theirs = _match(molecules.atoms, needed, *own[:2])
        return Reference(ours, _whole(Molecules(own[0], *own[2:]), theirs) if len(ours) else np.empty((0, 3)))
    positions = in_nm(source)
    positions = positions[0] if positions.ndim == 3 and len(positions) == 1 else positions
    if positions.shape not in ((len(molecules.atoms), 3), (len(selection), 3)):
        raise ValueError(
            f"The reference has shape {positions.shape}; give ({len(molecules.atoms)}, 3) positions of the "
            f"system, ({len(selection)}, 3) of the selection, or a structure with atom names."
        )
    if not np.isfinite(positions).all():
        raise ValueError("The reference holds NaN or infinite positions.")
    if len(positions) == len(molecules.atoms):
        table, ours, theirs = molecules.atoms, needed, needed
    else:
        table = molecules.atoms.take(selection)
        ours, _, theirs = np.intersect1d(needed, selection, return_indices=True)
    _check_scale(positions[theirs], molecules, ours)
    return Reference(ours, _whole(Molecules(table, positions, molecules.box), theirs))


def _check_scale(positions: Floats, molecules: Molecules, atoms: Indices) -> None:
    """Bare numbers carry no unit, but neighbours along the chain show a factor of ten."""
    if len(atoms) > 1:
        steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        if np.quantile(steps, 0.25) > 4 * np.quantile(molecules.distances(atoms[1:], atoms[:-1]), 0.25):
            raise ValueError("The reference's atoms lie too far apart: it must be in nm, not in Angstrom.")


def _structure(source: Any) -> tuple[Atoms, Indices, Floats, Floats] | None:
    """The table, offered atoms, positions and box of a reference that has its own topology."""
    if isinstance(source, str | PathLike):
        with warnings.catch_warnings(action="ignore"):  # importing MDAnalysis may warn
            source = open_universe(fspath(source))
    if hasattr(source, "universe"):
        universe, dimensions = source.universe, source.universe.dimensions
        box = as_boxes(None if dimensions is None else box_vectors(dimensions), 1, 0.1)[0]
        positions = 0.1 * universe.atoms.positions.astype(float)
        return Atoms.from_universe(universe), np.sort(source.atoms.indices), positions, box
    if hasattr(source, "xyz"):
        positions, box = (
            source.xyz[0],
            None if source.unitcell_vectors is None else source.unitcell_vectors[0],
        )
    elif hasattr(source, "topology"):  # OpenMM's PDBFile, Modeller and the like.
        positions, box = source.positions, source.topology.getPeriodicBoxVectors()
    else:
        return None
    table = Atoms.from_topology(source.topology)
    return table, np.arange(len(table)), in_nm(positions), as_boxes(box, 1)[0]


def _match(atoms: Atoms, needed: Indices, other: Atoms, offered: Indices) -> tuple[Indices, Indices]:
    """Pair atoms by sequence and name: the reference may lack hydrogens and be numbered differently."""
    if np.array_equal(atoms.names, other.names) and np.isin(needed, offered).all():
        return needed, needed
    ours = np.unique(atoms.residue_indices[np.union1d(np.flatnonzero(~atoms.solvent), needed)])
    theirs = np.unique(other.residue_indices[offered[~other.solvent[offered]]])
    sequences = [atoms.residues[i].name for i in ours], [other.residues[i].name for i in theirs]
    partner: dict[int, int] = {}
    for change, start, end, other_start, other_end in SequenceMatcher(None, *sequences, False).get_opcodes():
        # Point mutations keep their place in the chain.
        if change == "equal" or (change == "replace" and end - start == other_end - other_start <= 3):
            partner.update(zip(ours[start:end], theirs[other_start:other_end], strict=True))
    pairs = []
    for atom in needed:
        if (index := atoms.residue_indices[atom]) in partner:
            residue, twin = atoms.residues[index], other.residues[partner[index]]
            # Some ligands give all atoms of an element one name: those pair up in order.
            name = atoms.names[atom]
            rank = [i for i in residue.members if atoms.names[i] == name].index(atom)
            pairs += [(atom, i) for i in twin.members if other.names[i] == name][rank : rank + 1]
    found = np.array(pairs, np.int64).reshape(-1, 2)
    found = found[np.isin(found[:, 1], offered)]
    return found[:, 0], found[:, 1]


def _whole(molecules: Molecules, atoms: Indices, trust_box: bool = False) -> Floats:
    imager, boxes = Imager(molecules, atoms), molecules.box[None]
    # Rounded as a DCD file would, so that a live run and its trajectory get the very same reference.
    whole, _ = imager.join((10 * molecules.positions[None, imager.indices]).astype(np.float32), boxes, 0.1)
    # A crystal's cell is so tight that the nearest image of a chain is often not its partner.
    if trust_box or not _touching(whole[0], molecules.molecule_of(imager.indices)):
        imager.gather(whole, boxes)
    return whole[0, np.searchsorted(imager.indices, atoms)]


def _touching(positions: Floats, molecule: Indices) -> bool:
    """Whether the molecules form one cluster as they stand."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    numbers, molecule = np.unique(molecule, return_inverse=True)
    near = molecule[KDTree(positions).query_pairs(0.8, output_type="ndarray")]
    graph = coo_array((np.ones(len(near)), tuple(near.T)), shape=(len(numbers),) * 2)
    return bool(connected_components(graph, directed=False)[0] == 1)
