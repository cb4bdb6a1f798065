"""The features that a user can ask for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from .atoms import Atoms, Indices, Selection
from .columns import Columns, DistanceColumns, FunctionColumns, RMSDColumn, TorsionColumns, call_on_frames
from .geometry import in_nm
from .imaging import Groups
from .kernels import Floats
from .molecules import Molecules
from .reference import Reference, read_reference
from .torsions import FINDERS

NAMES = (*FINDERS, "rmsd", "contacts")

_ALL_PAIRS_UP_TO = 1000
_CONTACT_CUTOFF = 0.8


class NoTorsions(ValueError):
    """The selection has no torsions of the kind asked for."""


@dataclass
class System:
    """What a feature needs to find its atoms. The reference `source` is read when first needed."""

    molecules: Molecules
    selection: Indices
    source: Any
    candidates: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    used: Reference | None = None

    @property
    def atoms(self) -> Atoms:
        return self.molecules.atoms

    def select(self, selection: Selection | None) -> Indices:
        """A feature's own selection, or else the overall one."""
        return self.selection if selection is None else self.atoms.select(selection)

    def reference(self, atoms: Indices) -> Floats:
        """The reference positions of `atoms`."""
        if self.used is None:
            # One reference serves all features, so it covers whatever any of them may ask for.
            self.used = read_reference(self.source, self.molecules, self.selection, self.candidates)
        return self.used.of(atoms, self.atoms)


class Feature(ABC):
    """A request for one or more columns."""

    @abstractmethod
    def columns(self, system: System) -> Columns:
        """Find the atoms in a system."""

    def referred_atoms(self, system: System) -> list[Indices]:
        """The atoms whose reference positions `columns` may ask for."""
        return []


@dataclass(frozen=True)
class _NamedTorsions(Feature):
    kind: str

    def columns(self, system: System) -> Columns:
        selected = set(system.selection.tolist())
        found = {name: row for name, row in FINDERS[self.kind](system.molecules) if selected.issuperset(row)}
        if not found:
            needs = {
                "backbone": "joined amino acids with atoms N, CA and C. For C-alpha models use 'ca_torsions'",
                "sidechain": "amino acids with N, CA, CB and further side-chain atoms. Try 'backbone'",
                "ca_torsions": "four C-alpha atoms in a row. For a short peptide use 'backbone'",
            }
            raise NoTorsions(
                f"There are no torsions of kind {self.kind!r} in the selection ({len(selected):,} atoms): "
                f"they need {needs[self.kind]}, and for other molecules 'rmsd' or chosen distances."
            )
        return TorsionColumns(list(found), list(found.values()))


@dataclass(frozen=True)
class Torsion(Feature):
    """The torsion of four atoms, in radians.

    Parameters
    ----------
    first, second, third, fourth : int, str or MDAnalysis atom
        Each an index into the whole system, or a selection of one atom.
    name : str, optional
    """

    first: Selection
    second: Selection
    third: Selection
    fourth: Selection
    _: KW_ONLY
    name: str | None = None

    def columns(self, system: System) -> Columns:
        row = []
        for selection in (self.first, self.second, self.third, self.fourth):
            atoms = system.atoms.select(selection)
            if len(atoms) != 1:
                raise ValueError(f"A torsion takes single atoms, but {selection!r} matches {len(atoms)}.")
            row.append(int(atoms[0]))
        if len(set(row)) < 4:
            raise ValueError(f"A torsion takes four different atoms, not {row}.")
        name = "torsion " + " - ".join(system.atoms.label(atom, with_name=True) for atom in row)
        return TorsionColumns([self.name or name], [row])


@dataclass(frozen=True)
class Distance(Feature):
    """The distance between two atoms, or between the unweighted centres of two groups, in nm.

    Within a molecule it is measured through the whole molecule, and otherwise to the nearest image.

    Parameters
    ----------
    first, second : int, sequence of int, str or MDAnalysis group
        Indices into the whole system, or a selection.
    name : str, optional
    """

    first: Selection
    second: Selection
    _: KW_ONLY
    name: str | None = None

    def columns(self, system: System) -> Columns:
        groups = [system.atoms.select(self.first), system.atoms.select(self.second)]
        if np.array_equal(groups[0], groups[1]):
            raise ValueError(f"Both ends of a distance are {_label(system.atoms, groups[0])}.")
        apart = len(set(system.molecules.molecule_of(np.concatenate(groups)))) > 1
        name = "distance " + " - ".join(_label(system.atoms, group) for group in groups)
        return DistanceColumns([self.name or name], groups, np.array([[0, 1, apart]]))


@dataclass(frozen=True)
class RMSD(Feature):
    """The root-mean-square deviation from the reference after superposition, in nm.

    Of a selection it takes the C-alpha atoms if there are four or more, and otherwise the heavy atoms.

    Parameters
    ----------
    select : selection, optional
        What to measure; by default the overall selection.
    fit : selection, optional
        What to superpose, if not the same: with the protein here, a ligand's RMSD follows its pose.
    all_atoms : bool
        Take the selections as they are.
    name : str, optional
    """

    select: Selection | None = None
    _: KW_ONLY
    fit: Selection | None = None
    all_atoms: bool = False
    name: str | None = None

    def referred_atoms(self, system: System) -> list[Indices]:
        parts = [] if self.fit is None else [system.atoms.select(self.fit)]
        parts.append(system.select(self.select))
        return [part if self.all_atoms else outline(system.atoms, part) for part in parts]

    def columns(self, system: System) -> Columns:
        name = "rmsd" if self.select is None else f"rmsd {_label(system.atoms, system.select(self.select))}"
        parts = self.referred_atoms(system)
        if not len(parts[-1]):
            raise ValueError(
                "The RMSD's selection holds no heavy atoms; give all_atoms=True to use it as it is."
            )
        if len(parts[0]) < 3:
            raise ValueError(f"An RMSD needs three or more heavy atoms to superpose, not {len(parts[0])}.")
        atoms = np.concatenate(parts)
        return RMSDColumn(self.name or name, atoms, system.reference(atoms), len(atoms) - len(parts[-1]))


@dataclass(frozen=True)
class Contacts(Feature):
    """Distances in nm between residues three or more apart in sequence, or in different molecules.

    A residue is represented by its C-alpha atom, and a ligand by the centre of its heavy atoms.

    Parameters
    ----------
    select : selection, optional
        By default the overall selection.
    cutoff : float, optional
        Keep pairs that are at most this many nm apart in the reference. By default all pairs are kept if
        there are up to 1,000, and otherwise those within 0.8 nm; pairs with a ligand are counted apart.
    """

    select: Selection | None = None
    _: KW_ONLY
    cutoff: float | None = None

    def referred_atoms(self, system: System) -> list[Indices]:
        atoms, chosen = system.atoms, system.select(self.select)
        selected = set(chosen[atoms.heavy[chosen]].tolist())
        groups = []
        for index in np.unique(atoms.residue_indices[chosen]):
            residue = atoms.residues[index]
            is_cap = index in system.molecules.previous or index in system.molecules.following
            members = [residue.bead] if residue.bead is not None or is_cap else residue.members
            if members := [atom for atom in members if atom in selected]:
                groups.append(np.array(members, np.int64))
        return groups

    def columns(self, system: System) -> Columns:
        atoms, groups = system.atoms, self.referred_atoms(system)
        leaders = np.array([group[0] for group in groups], np.int64)
        cutoff = _CONTACT_CUTOFF if self.cutoff is None else float(in_nm(self.cutoff))
        if len(groups) <= _ALL_PAIRS_UP_TO:
            first, second = np.triu_indices(len(groups), 1)
        else:  # Too many pairs to list.
            from scipy.spatial import KDTree

            tree = KDTree(_reference_centres(system, groups, np.arange(len(groups))))
            first, second = np.unique(tree.query_pairs(cutoff, output_type="ndarray"), axis=0).T
        molecule, residues = system.molecules.molecule_of(leaders), atoms.residue_indices[leaders]
        apart = molecule[first] != molecule[second]
        keep = apart | (residues[second] - residues[first] >= 3)
        ligand = np.array([atoms.residues[index].bead is None for index in residues], bool)
        with_ligand = ligand[first] | ligand[second]
        for kind in (keep & with_ligand, keep & ~with_ligand):
            if kind.sum() > (_ALL_PAIRS_UP_TO if self.cutoff is None else 0):
                centres = _reference_centres(system, groups, np.union1d(first[kind], second[kind]))
                keep[kind] = np.linalg.norm(centres[first[kind]] - centres[second[kind]], axis=1) <= cutoff
        if not keep.any():
            raise ValueError(
                "There are no contacts in the selection: they need residues three or more apart"
                + ("." if self.cutoff is None else f", within {self.cutoff} nm in the reference.")
            )
        pairs = np.column_stack([first, second, apart])[keep]
        names = [f"contact {atoms.label(leaders[i])} - {atoms.label(leaders[j])}" for i, j, _ in pairs]
        return DistanceColumns(names, groups, pairs)


def _reference_centres(system: System, groups: list[Indices], wanted: Indices) -> Floats:
    """The centre of each group in the reference, which needs to hold only the `wanted` ones."""
    positions = system.reference(np.concatenate([groups[i] for i in wanted]))
    rows = np.split(np.arange(len(positions)), np.cumsum([len(groups[i]) for i in wanted])[:-1])
    centres = np.zeros((len(groups), 3))
    centres[wanted] = Groups(rows).centres(positions[None])[0]
    return centres


@dataclass(frozen=True)
class Function(Feature):
    """Features computed by your own function. A bare function in `features` means ``Function(function)``.

    Parameters
    ----------
    function : callable
        Takes a (frames, atoms, 3) array in nm, with molecules whole and atoms in the system's order, and
        returns (frames,) or (frames, columns). It is also called once at set-up.
    select : selection, optional
        The atoms that it gets; by default the overall selection.
    names : str or sequence of str, optional
    periodic : bool or sequence of bool
        Whether columns are angles in radians.
    """

    function: Callable[[Floats], Any]
    _: KW_ONLY
    select: Selection | None = None
    names: str | Sequence[str] | None = None
    periodic: bool | Sequence[bool] = False

    def columns(self, system: System) -> Columns:
        atoms = system.select(self.select)
        first_frame = read_reference(None, system.molecules, system.selection, atoms).positions
        # Unlike the number of atoms and of axes, so that a function written for one frame is noticed.
        n_frames = 4 if len(atoms) == 2 else 2
        width = call_on_frames(self.function, np.repeat(first_frame[None], n_frames, axis=0)).shape[1]
        names = self.names or getattr(self.function, "__name__", "function").replace("<lambda>", "function")
        if isinstance(names, str):
            names = [names] if width == 1 else [f"{names} {column}" for column in range(width)]
        if len(names) != width or np.size(self.periodic) not in (1, width):
            raise ValueError(f"The function returns {width} columns; names and periodic must match that.")
        return FunctionColumns(names, self.periodic, atoms, self.function)


def as_features(features: Any) -> list[Feature]:
    """Read a user's `features` argument: one or several names, feature objects or functions."""
    several = isinstance(features, Iterable) and not isinstance(features, str)
    requests = [_as_feature(item) for item in (features if several else [features])]
    if not requests:
        raise ValueError(f"No features were given; choose from {', '.join(NAMES)}.")
    return requests


def _as_feature(item: Any) -> Feature:
    if isinstance(item, Feature):
        return item
    if callable(item) and not isinstance(item, type):
        return Function(item)
    name = item.strip().lower().replace("-", "_") if isinstance(item, str) else None
    if name not in NAMES:
        raise ValueError(
            f"Unknown feature {item!r}; choose from {', '.join(NAMES)}, "
            "or give a Distance, a Torsion or a function."
        )
    return RMSD() if name == "rmsd" else Contacts() if name == "contacts" else _NamedTorsions(name)


def outline(atoms: Atoms, chosen: Indices) -> Indices:
    """The C-alpha atoms among `chosen` if there are four or more, and otherwise the heavy atoms."""
    beads = [atoms.residues[index].bead for index in np.unique(atoms.residue_indices[chosen])]
    found = np.intersect1d(chosen, np.array([bead for bead in beads if bead is not None], np.int64))
    return found if len(found) >= 4 else chosen[atoms.heavy[chosen]]


def _label(atoms: Atoms, group: Indices) -> str:
    if len(group) == 1:
        return atoms.label(group[0], with_name=True)
    first, last = atoms.label(group[0]), atoms.label(group[-1])
    return first if first == last else f"{first}..{last}"
