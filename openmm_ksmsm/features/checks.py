"""Noticing coordinates that do not belong to their topology."""

import numpy as np

from .atoms import Indices, Residue
from .molecules import LONGEST_BOND, ORGANIC, Molecules
from .naming import is_standard

#: What makes bonded atoms lie far apart, for the end of an error message.
CAUSES = (
    "Either the topology's atom order is not the trajectory's, or molecules are split and the box is missing "
    "or stale (aligned before being made whole). Use the simulation's own topology and unaligned trajectory."
)

_LONGEST_BEAD_BOND = 0.6
_NEIGHBOURS = (("N", "CA"), ("CA", "C"), ("CA", "CB"), ("C", "O"), ("N", "H"), ("CA", "HA"), ("CB", "CG"))


def check_bonds(molecules: Molecules, chosen: Indices) -> None:
    """Raise ValueError if bonds among the residues of `chosen` have absurd lengths in the frame."""
    atoms = molecules.atoms
    indices = np.unique(atoms.residue_indices[chosen])
    residues = [atoms.residues[index] for index in indices]
    known = [
        (residue.atoms[first], residue.atoms[second])
        for residue in residues
        for first, second in _NEIGHBOURS
        if residue.is_amino_acid and first in residue.atoms and second in residue.atoms
    ]
    # Only bonds inside a residue: hosts guess the others, also across gaps. Beads have longer bonds.
    owners = atoms.residue_indices[atoms.bonds]
    atomistic = np.intersect1d(indices, atoms.residue_indices[atoms.elements == "H"])
    given = atoms.bonds[(owners[:, 0] == owners[:, 1]) & np.isin(owners[:, 0], atomistic)]
    bonds = np.concatenate([np.array(known, np.int64).reshape(-1, 2), given])
    lengths = molecules.distances(bonds[:, 0], bonds[:, 1])
    elements = atoms.elements[bonds]
    with_hydrogen = (elements == "H").sum(axis=1) == 1
    organic = np.isin(elements, ORGANIC).all(axis=1)
    too_long = lengths > np.where(with_hydrogen, 0.17, LONGEST_BOND)
    too_short = ~with_hydrogen & (lengths < 0.06)
    if len(absurd := np.flatnonzero(organic & (too_long | too_short))):
        worst = absurd[np.argmax(lengths[absurd])]
        first, second = (atoms.label(atom, with_name=True) for atom in bonds[worst])
        raise ValueError(
            f"Absurd bond lengths: {first} and {second} are {lengths[worst]:.2f} nm apart. {CAUSES}"
        )
    _check_hydrogens(
        molecules, [atoms.residues[i] for i in np.setdiff1d(indices, atoms.residue_indices[given])]
    )
    _check_beads(molecules, residues)


def _check_hydrogens(molecules: Molecules, residues: list[Residue]) -> None:
    """Where a ligand's bonds are unknown, each of its hydrogens must still have just one neighbour."""
    atoms, seen = molecules.atoms, set()
    for residue in residues:
        if residue.is_amino_acid or residue.is_solvent or residue.name in seen or len(residue.members) > 1000:
            continue
        seen.add(residue.name)
        members = np.array(residue.members)
        members = members[(atoms.elements[members] != "") & ~atoms.alternates[members]]
        hydrogens = members[atoms.elements[members] == "H"]
        # Two hydrogens of a hot methyl group come as close as two bonded carbons.
        reach = np.where(atoms.elements[members] == "H", 0.12, 0.158)
        neighbours = (molecules.distances(hydrogens[:, None], members) < reach).sum(axis=1) - 1
        if (neighbours > 1).sum() > max(1, len(hydrogens) / 4):
            name = atoms.label(hydrogens[np.argmax(neighbours)], with_name=True)
            raise ValueError(
                f"Absurd bond lengths: the hydrogen {name} has {neighbours.max()} bonds. {CAUSES}"
            )


def _check_beads(molecules: Molecules, residues: list[Residue]) -> None:
    """Along a protein's C-alpha trace, nearly all steps are of one length."""
    trace = [r.bead for r in residues if r.bead is not None and is_standard(r.name) and not r.is_amino_acid]
    beads = np.array(trace, np.int64)
    steps = np.flatnonzero(np.diff(molecules.atoms.residue_indices[beads]) == 1)
    if len(steps) >= 6:
        lengths = molecules.distances(beads[steps], beads[steps + 1])
        if np.quantile(lengths, 0.7) > _LONGEST_BEAD_BOND:
            first, second = (molecules.atoms.label(beads[steps[np.argmax(lengths)] + i]) for i in (0, 1))
            raise ValueError(
                f"Absurd bond lengths: {first} and {second} are {lengths.max():.2f} nm apart. {CAUSES}"
            )
