"""Noticing coordinates that do not belong to their topology."""

import numpy as np

from .atoms import Indices
from .molecules import LONGEST_BOND, Molecules

#: What makes bonded atoms lie far apart, for the end of an error message.
CAUSES = (
    "Either the topology's atom order is not the trajectory's, or molecules are split and the box is missing "
    "or stale (aligned before being made whole). Use the simulation's own topology and unaligned trajectory."
)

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
    organic = np.isin(elements, ("H", "C", "N", "O", "S", "P")).all(axis=1)
    too_long = lengths > np.where(with_hydrogen, 0.17, LONGEST_BOND)
    too_short = ~with_hydrogen & (lengths < 0.06)
    if len(absurd := np.flatnonzero(organic & (too_long | too_short))):
        worst = absurd[np.argmax(lengths[absurd])]
        first, second = (atoms.label(atom, with_name=True) for atom in bonds[worst])
        raise ValueError(
            f"Absurd bond lengths: {first} and {second} are {lengths[worst]:.2f} nm apart. {CAUSES}"
        )
