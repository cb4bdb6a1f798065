"""The same names and values, whichever library read the structure and whichever program named its atoms."""

import io

import mdtraj as md
import numpy as np
import openmm.app
import pytest
from molecules import VILLIN_IN_WATER, angle_error, in_box, shaken, solvated, universe, villin, write_pdb

from openmm_ksmsm.features import Atoms, Featurizer, featurize, pdb_text
from openmm_ksmsm.features.geometry import box_vectors

ALL = ("backbone", "sidechain", "ca_torsions", "rmsd", "contacts")


def through_mdanalysis(source, features=ALL, **options):
    box = None if source.dimensions is None else box_vectors(source.dimensions) / 10
    positions = source.atoms.positions / 10
    featurizer = Featurizer(Atoms.from_universe(source), positions, box, features=features, **options)
    return featurizer(positions[None, featurizer.indices], box), featurizer


def test_three_hosts_agree_and_leave_out_water_and_ions():
    expected, by_mdtraj = featurize(solvated(), ALL)
    values, by_mdanalysis = through_mdanalysis(universe(VILLIN_IN_WATER))
    pdb = openmm.app.PDBFile(VILLIN_IN_WATER)
    by_openmm = Featurizer(
        Atoms.from_topology(pdb.topology), pdb.positions, pdb.topology.getPeriodicBoxVectors(), features=ALL
    )
    assert by_mdtraj.names == by_mdanalysis.names == by_openmm.names
    assert angle_error(values, expected) < 1e-5
    assert angle_error(by_openmm(solvated()), expected) < 1e-5
    for featurizer in (by_mdtraj, by_mdanalysis, by_openmm):
        assert np.array_equal(featurizer.structure_indices, solvated().topology.select("protein"))


@pytest.mark.parametrize(
    ("residues", "atoms"),
    [
        ({"HIS": "HIE", "LYS": "LYN", "LEU": "NLEU", "HOH": "WAT", "CL": "Cl-"}, {}),
        ({"HIS": "HSD", "HOH": "TIP3", "CL": "CLA"}, {"H": "HN", "OXT": "OT2"}),
        ({"HIS": "HISE", "LYS": "LYSH", "HOH": "SOL"}, {"OXT": "OC2"}),
        ({"HOH": "XYZ"}, {}),
    ],
    ids=["Amber", "CHARMM", "GROMACS", "unknown water"],
)
def test_force_field_names(residues, atoms):
    source = universe(VILLIN_IN_WATER)
    expected, standard = through_mdanalysis(source)
    source.residues.resnames = [residues.get(name.upper(), name) for name in source.residues.resnames]
    source.atoms.names = [atoms.get(name, name) for name in source.atoms.names]
    values, featurizer = through_mdanalysis(source)
    assert featurizer.names == standard.names
    assert np.array_equal(featurizer.structure_indices, standard.structure_indices)
    assert np.array_equal(values, expected)


@pytest.mark.parametrize(("cap", "methyl"), [("NME", "CH3"), ("NME", "C"), ("NMA", "CA"), ("NAC", "CH3")])
def test_caps_give_torsions_but_have_none(tmp_path, cap, methyl):
    peptide = villin(3)
    kept = peptide.topology.select("(resid 0 and name CA C O) or resid 1 or (resid 2 and name N H CA)")
    source = universe(write_pdb(tmp_path / "capped.pdb", peptide.atom_slice(kept)))
    source.residues.resnames = ["ACE", "SER", cap]
    source.select_atoms("resid 1 and name CA").names = "CH3"
    source.select_atoms("resid 3 and name CA").names = methyl
    values, featurizer = through_mdanalysis(source, "backbone")
    assert featurizer.names == ("phi SER 2", "psi SER 2")
    assert angle_error(values[0], [md.compute_phi(peptide)[1][0, 0], md.compute_psi(peptide)[1][0, 1]]) < 1e-3


def test_isoleucine_with_either_name_and_a_non_standard_residue(tmp_path):
    source = universe(write_pdb(tmp_path / "peptide.pdb", villin(3)))
    expected, _ = through_mdanalysis(source, "sidechain", select="resid 1")
    leucine = source.residues[0]
    leucine.resname = "XLE"
    assert through_mdanalysis(source, "sidechain", select="resid 1")[1].names == ("chi1 XLE 1", "chi2 XLE 1")
    leucine.resname = "ILE"
    leucine.atoms.names = [{"CG": "CG1", "CD1": "CD"}.get(name, name) for name in leucine.atoms.names]
    assert np.array_equal(through_mdanalysis(source, "sidechain", select="resid 1")[0], expected)


def test_a_reference_may_lack_hydrogens_be_renumbered_and_be_split(tmp_path):
    protein = shaken(villin(), 3, noise=0.01)
    expected, _ = featurize(protein, "rmsd", reference=protein.xyz[2])
    reference = protein[2].atom_slice(protein.topology.select("not element H"))
    for residue in reference.topology.residues:
        residue.resSeq += 41
    path = write_pdb(tmp_path / "reference.pdb", in_box(reference, wrap=True))
    for source in (reference, path, universe(path).atoms, openmm.app.PDBFile(path)):
        assert featurize(protein, "rmsd", reference=source)[0] == pytest.approx(expected, abs=2e-4)
    assert expected[2] < 1e-5 < expected[0]


def test_pdb_text_reads_back():
    protein = villin()
    pdb = openmm.app.PDBFile(
        io.StringIO(pdb_text(Atoms.from_topology(protein.topology), protein.xyz[0], "a\nb"))
    )
    assert [atom.name for atom in pdb.topology.atoms()] == [atom.name for atom in protein.topology.atoms]
    assert [r.name for r in pdb.topology.residues()] == [r.name for r in protein.topology.residues]
    assert pdb.getPositions(asNumpy=True)._value == pytest.approx(protein.xyz[0], abs=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_public_structures_agree_with_mdtraj(public_data):
    paths = sorted((public_data / "structures").iterdir())
    assert len(paths) >= 8
    for path in paths:
        structure = md.load(path)
        values, featurizer = featurize(structure, ALL)
        for angle in ("phi", "psi", "chi1"):
            ours = values[:, [name.startswith(angle) for name in featurizer.names]]
            assert angle_error(ours, getattr(md, f"compute_{angle}")(structure)[1]) < 1e-5, (path, angle)
        other, by_mdanalysis = through_mdanalysis(universe(path))
        assert by_mdanalysis.names == featurizer.names, path
        assert angle_error(other, values[:1]) < 5e-5, path
