"""Finding the torsions of proteins by atom name."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from .atoms import Residue
from .molecules import Molecules

#: A name and its atoms: four, or five where the last two are equivalent. Missing atoms are None.
Found: TypeAlias = Iterator[tuple[str, tuple[int | None, ...]]]

# Going by atom names, not residue names, covers non-standard residues such as norleucine.
_CHI = {
    "chi1": ["N CA CB CG", "N CA CB CG1", "N CA CB SG", "N CA CB OG", "N CA CB OG1", "N CA CB SE"],
    "chi2": [
        *("CA CB CG CD", "CA CB CG CD1", "CA CB CG1 CD1", "CA CB CG OD1"),
        *("CA CB CG ND1", "CA CB CG SD", "CA CB CG SE"),
    ],
    "chi3": ["CB CG CD NE", "CB CG CD CE", "CB CG CD OE1", "CB CG SD CE", "CB CG SE CE"],
    "chi4": ["CG CD NE CZ", "CG CD CE NZ"],
}


def backbone(molecules: Molecules) -> Found:
    """Phi and psi of each amino acid in turn."""
    residues = molecules.atoms.residues
    for index, residue in enumerate(residues):
        if residue.is_amino_acid:
            atoms, label = residue.atoms, molecules.atoms.label(residue.members[0])
            before, after = molecules.previous.get(index), molecules.following.get(index)
            # CHARMM keeps caps inside the terminal residue.
            carbon = atoms.get("CY") if before is None else residues[before].atoms.get("C")
            nitrogen = atoms.get("NT") if after is None else residues[after].atoms.get("N")
            yield f"phi {label}", (carbon, atoms["N"], atoms["CA"], atoms["C"])
            yield f"psi {label}", (atoms["N"], atoms["CA"], atoms["C"], nitrogen)


def sidechain(molecules: Molecules) -> Found:
    """Chi 1 to 4. The angle of a symmetric end group is doubled, and named like ``"2*chi2 PHE 6"``."""
    for residue in molecules.atoms.residues:
        if not residue.is_amino_acid:
            continue
        label = molecules.atoms.label(residue.members[0])
        for angle, paths in _CHI.items():
            names = next((p.split() for p in paths if all(n in residue.atoms for n in p.split())), None)
            if names is None:
                break
            twin = _twin(residue, names[-1])
            atoms = tuple(residue.atoms[name] for name in names + twin)
            yield f"{'2*' if twin else ''}{angle} {label}", atoms


def _twin(residue: Residue, name: str) -> list[str]:
    """The atom, if any, that takes the place of `name` when its ring or carboxylate flips."""
    present = residue.atoms.keys()
    if name == "CD1" and {"CD2", "CE1", "CE2", "CZ"} <= present:
        return ["CD2"]
    if name in ("OD1", "OE1") and f"O{name[1]}2" in present:
        protonated = {f"H{name[1]}1", f"H{name[1]}2"} & present
        return [] if protonated else [f"O{name[1]}2"]
    return []


def ca_torsions(molecules: Molecules) -> Found:
    """The torsion of every four C-alpha atoms in a row, named after the middle two residues."""
    residues, label = molecules.atoms.residues, molecules.atoms.label
    for second, third in sorted(molecules.following.items()):
        if second in molecules.previous and third in molecules.following:
            path = molecules.previous[second], second, third, molecules.following[third]
            if len(set(path)) == 4:
                name = (
                    f"ca_torsion {label(residues[second].members[0])} - {label(residues[third].members[0])}"
                )
                yield name, tuple(residues[index].bead for index in path)


FINDERS: dict[str, Callable[[Molecules], Found]] = {
    "backbone": backbone,
    "sidechain": sidechain,
    "ca_torsions": ca_torsions,
}
