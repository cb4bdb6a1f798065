"""Split molecules, gaps, and coordinates that do not fit their topology."""

import itertools

import mdtraj as md
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from molecules import TRICLINIC, angle_error, benzene, beside, in_box, shaken, villin

from openmm_ksmsm.features import BrokenFrame, Distance, featurize
from openmm_ksmsm.features.geometry import separations

EVERYTHING = (
    "backbone",
    "sidechain",
    "ca_torsions",
    "rmsd",
    "contacts",
    Distance("resname LIG", "resid 2 3"),
)
COMPLEX = beside(beside(villin(7), villin(5)), benzene())

tilts = st.floats(-0.5, 0.5)
boxes = st.builds(
    lambda a, b, c, ba, ca, cb: np.array([[a, 0, 0], [ba * a, b, 0], [ca * a, cb * b, c]]),
    *[st.floats(8, 11)] * 3,
    *[tilts] * 3,
)


@given(boxes, st.integers(0, 1000))
def test_split_molecules_give_the_values_of_whole_ones(box, seed):
    whole = shaken(COMPLEX, 4, seed)
    expected, featurizer = featurize(whole, EVERYTHING)
    split = in_box(whole, box, wrap=True)
    split.xyz += (np.random.default_rng(seed).integers(-1, 2, (4, split.n_atoms, 3)) @ box).astype(np.float32)
    values, other = featurize(split, EVERYTHING)
    assert other.names == featurizer.names
    assert angle_error(values, expected) < 1e-3
    mended = other.whole(split.xyz, split.unitcell_vectors)
    assert np.ptp(mended - whole.xyz, axis=1).max() < 1e-4


@given(boxes, st.integers(0, 1000))
def test_nearest_image_equals_a_search_of_the_lattice(box, seed):
    points = np.random.default_rng(seed).uniform(-12, 12, (50, 3))
    images = points[:, None] + np.array(list(itertools.product(range(-4, 5), repeat=3))) @ box
    assert separations(0 * points, points, box) == pytest.approx(np.linalg.norm(images, axis=2).min(axis=1))


def test_a_distance_inside_a_molecule_may_exceed_half_the_box():
    protein = shaken(villin(), 5)
    alphas = protein.xyz[0, protein.topology.select("name CA")]
    lengths = np.linalg.norm(alphas[:, None] - alphas, axis=2)
    assert lengths.max() > 2
    expected, _ = featurize(protein, "contacts")
    assert featurize(in_box(protein, 3 * np.eye(3), wrap=True), "contacts")[0] == pytest.approx(
        expected, abs=1e-5
    )


def test_a_chain_molecule_longer_than_the_box_is_mended():
    topology = md.Topology()
    chain = topology.add_chain()
    for _ in range(3):
        residue = topology.add_residue("PEG", chain)
        for number in range(20):
            topology.add_atom(f"C{number}", md.element.carbon, residue)
    zigzag = np.array([(0.125 * i, 0.085 * (i % 2), 0) for i in range(60)])
    whole = shaken(md.Trajectory(zigzag, topology), 4)
    features = ("rmsd", Distance(0, 59))
    values, _ = featurize(in_box(whole, TRICLINIC / 2.2, wrap=True), features)
    assert values == pytest.approx(featurize(whole, features)[0], abs=1e-5)


def test_an_aligned_whole_protein_ignores_its_stale_box():
    protein = shaken(villin(), 5)
    features = ("backbone", "rmsd", "contacts")
    assert (
        angle_error(featurize(in_box(protein, TRICLINIC / 2), features)[0], featurize(protein, features)[0])
        < 1e-6
    )


def test_a_frame_aligned_while_split_is_refused():
    protein = in_box(shaken(villin(), 5))
    protein.xyz[3] = in_box(protein, wrap=True)[3].superpose(protein, 0).xyz[0]
    with pytest.raises(BrokenFrame, match="frame 3.*aligned"):
        featurize(protein)


@pytest.mark.parametrize("only_alphas", [False, True])
def test_no_torsion_spans_a_chain_gap(only_alphas):
    gapped = villin(14).atom_slice(villin(14).topology.select("not resid 6 7"))
    for number, residue in enumerate(gapped.topology.residues, 1):
        residue.resSeq = residue.resSeq if only_alphas else number
    if only_alphas:
        gapped = gapped.atom_slice(gapped.topology.select("name CA"))
    else:
        assert len(featurize(gapped)[1].names) == 2 * 12 - 4
    assert len(featurize(gapped, "ca_torsions")[1].names) == 2 * (6 - 3)


def test_chains_are_told_apart_in_names():
    names = featurize(COMPLEX)[1].names
    assert len(names) == 12 + 8
    assert {"psi LEU A:1", "psi LEU B:1"} <= set(names)


@pytest.mark.parametrize(
    ("system", "features"),
    [
        (villin(6), "backbone"),
        (villin().atom_slice(villin().topology.select("name CA")), "ca_torsions"),
        (benzene(), "rmsd"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_atoms_in_another_order_are_refused(system, features, seed):
    shuffled = system[:]
    shuffled.xyz = system.xyz[:, np.random.default_rng(seed).permutation(system.n_atoms)]
    with pytest.raises(ValueError, match="Absurd bond lengths.*atom order"):
        featurize(shuffled, features)


def test_hydrogens_in_another_order_are_refused():
    peptide = villin(6)
    order = sorted(peptide.topology.atoms, key=lambda atom: (atom.residue.index, atom.element.symbol == "H"))
    peptide.xyz = peptide.xyz[:, [atom.index for atom in order]]
    with pytest.raises(ValueError, match="atom order"):
        featurize(peptide)


def test_a_hot_methyl_group_is_no_absurd_bond():
    topology = md.Topology()
    residue = topology.add_residue("MOH", topology.add_chain())
    for name in ("C", "O", "H1", "H2", "H3", "HO"):
        topology.add_atom(name, md.element.get_by_symbol(name[0]), residue)
    # The first two hydrogens are bent to 0.15 nm of each other.
    xyz = [
        (0, 0, 0),
        (0, 0, -0.143),
        (0.075, 0.06, 0.05),
        (-0.075, 0.06, 0.05),
        (0, -0.1, 0.04),
        (0.09, 0, -0.18),
    ]
    values, _ = featurize(md.Trajectory(np.array([xyz]), topology), Distance(2, 3))
    assert values[0, 0] == pytest.approx(0.15)


@pytest.mark.parametrize("chained", [False, True])
def test_unknown_beads_are_a_chain_only_if_spaced_like_one(chained):
    topology, rng = md.Topology(), np.random.default_rng(0)
    chain = topology.add_chain()
    for _ in range(40):
        topology.add_atom("B", None, topology.add_residue("BD", chain))
    steps = rng.standard_normal((40, 3))
    xyz = np.cumsum(steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0) if chained else steps
    if chained:
        assert len(featurize(md.Trajectory(xyz, topology), "ca_torsions")[1].names) == 37
    else:
        with pytest.raises(ValueError, match="no torsions"):
            featurize(md.Trajectory(xyz, topology), "ca_torsions")


def test_a_cyclic_peptide_has_torsions_all_round():
    topology = md.Topology()
    chain = topology.add_chain()
    for _ in range(6):
        residue = topology.add_residue("GLY", chain)
        for name in ("N", "CA", "C"):
            topology.add_atom(name, md.element.get_by_symbol(name[0]), residue)
    turn = np.arange(18) * np.pi / 9
    ring = shaken(
        md.Trajectory(
            np.transpose([0.35 * np.cos(turn), 0.35 * np.sin(turn), 0.04 * (-1) ** np.arange(18)]), topology
        ),
        3,
    )
    values, featurizer = featurize(in_box(ring, wrap=True))
    assert len(featurizer.names) == 12
    assert (
        angle_error(values[:, [0, -1]], md.compute_dihedrals(ring, [[17, 0, 1, 2], [15, 16, 17, 0]])) < 1e-4
    )
