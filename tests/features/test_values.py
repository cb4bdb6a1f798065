"""Features against MDTraj and SciPy."""

import json

import mdtraj as md
import numpy as np
import pytest
from molecules import angle_error, benzene, beside, shaken, solvated, villin
from scipy.spatial.transform import Rotation

from openmm_ksmsm.features import RMSD, Atoms, Contacts, Distance, Function, Reference, Torsion, featurize


@pytest.fixture(scope="module")
def protein():
    return shaken(villin(), 5)


def named(values, featurizer, prefix):
    return values[:, [name.startswith(prefix) for name in featurizer.names]]


def test_backbone_equals_mdtraj(protein):
    values, featurizer = featurize(protein)
    assert values.dtype == np.float32
    assert featurizer.names[:3] == ("psi LEU 1", "phi SER 2", "psi SER 2")
    assert all(featurizer.periodic)
    assert angle_error(named(values, featurizer, "phi"), md.compute_phi(protein)[1]) < 1e-5
    assert angle_error(named(values, featurizer, "psi"), md.compute_psi(protein)[1]) < 1e-5


@pytest.mark.parametrize("chi", ["chi1", "chi2", "chi3", "chi4"])
def test_sidechain_equals_mdtraj(protein, chi):
    values, featurizer = featurize(protein, "sidechain")
    columns = [index for index, name in enumerate(featurizer.names) if chi in name]
    doubled = np.array([featurizer.names[index].startswith("2*") for index in columns])
    expected = getattr(md, f"compute_{chi}")(protein)[1] * (1 + doubled)
    assert angle_error(values[:, columns][:, ~doubled], expected[:, ~doubled]) < 1e-5
    if doubled.any():  # Measured across both equivalent atoms, which are not exactly opposite.
        assert angle_error(values[:, columns][:, doubled], expected[:, doubled]) < 0.6


def test_flipping_a_symmetric_group_changes_nothing(protein):
    flipped = protein[:]
    for residue in protein.topology.residues:
        pairs = {"PHE": ["CD", "CE"], "ASP": ["OD"], "GLU": ["OE"]}.get(residue.name, [])
        for atoms in ([residue.atom(f"{stem}{side}").index for side in "12"] for stem in pairs):
            flipped.xyz[:, atoms] = protein.xyz[:, atoms[::-1]]
    values, featurizer = featurize(protein, "sidechain")
    assert {"2*chi2 PHE 6", "2*chi2 ASP 3", "2*chi3 GLU 4", "chi2 TRP 23"} <= set(featurizer.names)
    assert angle_error(values, featurizer(flipped)) < 1e-6


@pytest.mark.parametrize("only_alphas", [False, True])
def test_ca_torsions_equal_mdtraj(protein, only_alphas):
    alphas = protein.topology.select("name CA")
    expected = md.compute_dihedrals(protein, np.lib.stride_tricks.sliding_window_view(alphas, 4))
    values, _ = featurize(protein.atom_slice(alphas) if only_alphas else protein, "ca_torsions")
    assert angle_error(values, expected) < 1e-5


def test_rmsd_equals_scipy_and_leaves_its_input_alone():
    protein = shaken(villin(), 6, noise=0.01)
    protein.xyz[3, :, 0] *= -1  # A mirror image must not be matched by a reflection.
    protein.xyz += 3
    before = protein.xyz.copy()
    alphas = protein.xyz[:, protein.topology.select("name CA")].astype(float)
    alphas -= alphas.mean(axis=1, keepdims=True)
    expected = [Rotation.align_vectors(frame, alphas[0])[1] / np.sqrt(len(frame)) for frame in alphas]
    assert featurize(protein, "rmsd")[0][:, 0] == pytest.approx(expected, abs=1e-6)
    assert np.array_equal(protein.xyz, before)


def test_rmsd_of_a_flat_ligand_by_itself_and_in_its_pocket():
    system = shaken(beside(villin(8), benzene()), 3, noise=0, tumble=False)
    system.xyz[1:, -12:] += [0.3, 0, 0.4]
    system.xyz[2] = Rotation.random(None, 1).apply(system.xyz[2])
    values, featurizer = featurize(
        system, [RMSD("resname LIG"), RMSD("resname LIG", fit="protein", name="pose")]
    )
    assert featurizer.names == ("rmsd LIG 900", "pose")
    assert values == pytest.approx(np.array([[0, 0], [0, 0.5], [0, 0.5]]), abs=1e-5)


def test_contacts_equal_mdtraj(protein):
    expected, _ = md.compute_contacts(protein, scheme="ca")
    values, featurizer = featurize(protein, "contacts")
    assert values == pytest.approx(expected, abs=1e-5)
    assert featurizer.names[0] == "contact LEU 1 - GLU 4"
    native, _ = featurize(protein, Contacts(cutoff=0.7))
    assert native == pytest.approx(expected[:, expected[0] <= 0.7], abs=1e-5)


def test_chosen_distances_torsions_and_functions(protein):
    def radius(frames):
        return np.sqrt(frames.var(axis=1).sum(axis=1))

    features = [
        Distance(4, "resid 30 and name CB"),
        Distance("resid 0", "resid 5 to 6"),
        Torsion(0, 4, 30, 100),
        radius,
        Function(lambda frames: np.zeros((len(frames), 2)), names=["a", "b"], periodic=[True, False]),
    ]
    values, featurizer = featurize(protein, features)
    select, xyz = protein.topology.select, protein.xyz
    centres = xyz[:, select("resid 0")].mean(axis=1) - xyz[:, select("resid 5 to 6")].mean(axis=1)
    expected = [
        md.compute_distances(protein, [[4, *select("resid 30 and name CB")]])[:, 0],
        np.linalg.norm(centres, axis=1),
        md.compute_dihedrals(protein, [[0, 4, 30, 100]])[:, 0],
        md.compute_rg(protein),
    ]
    assert values[:, :4] == pytest.approx(np.transpose(expected), abs=1e-5)
    assert featurizer.names[:2] == ("distance LEU 1 CA - GLU 31 CB", "distance LEU 1 - PHE 6..LYS 7")
    assert featurizer.names[3:] == ("radius", "a", "b")
    assert featurizer.periodic == (False, False, True, False, True, False)


def test_description_and_reference_survive_json(protein):
    values, featurizer = featurize(protein, ("rmsd", "backbone"))
    stored = json.loads(json.dumps(featurizer.reference.to_json()))
    later, resumed = featurize(protein[2:], ("rmsd", "backbone"), reference=Reference.from_json(stored))
    assert resumed.description == json.loads(json.dumps(featurizer.description))
    assert np.array_equal(later, values[2:])
    assert featurize(protein[2:], ("rmsd", "backbone"))[1].description != featurizer.description
    table = featurizer.structure_atoms.to_json()
    assert Atoms.from_json(json.loads(json.dumps(table))).to_json() == table


def test_nan_positions_give_nan_features(protein):
    _, featurizer = featurize(protein, ("backbone", "rmsd", "contacts"))
    frames = protein.xyz[:, featurizer.indices]
    frames[1] = np.nan
    values = featurizer(frames, 9 * np.eye(3))
    assert np.isnan(values[1]).all()
    assert np.isfinite(values[[0, 2]]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "resname XYZ"}, "is empty"),
        ({"select": []}, "is empty"),
        ({"select": "resid ((("}, "cannot be read"),
        ({"select": [10**6]}, "indices from 0"),
        ({"select": "name CA"}, "no torsions.*ca_torsions"),
        ({"select": "water"}, "no torsions"),
        ({"features": "phi"}, "Unknown feature 'phi'"),
        ({"features": ()}, "No features"),
        ({"features": "rmsd", "select": [0, 1]}, "three or more"),
        ({"features": "contacts", "select": "resid 0 1"}, "no contacts"),
        ({"features": Torsion(0, 1, 2, "name CA")}, "matches 35"),
        ({"features": Distance(3, 3)}, "Both ends"),
        ({"features": lambda frame: frame[0]}, "must return"),
        ({"features": "rmsd", "reference": np.zeros((5, 3))}, "reference has shape"),
        ({"features": "rmsd", "reference": 10 * villin().xyz[0]}, "Angstrom"),
        ({"features": "rmsd", "reference": villin(20)}, "reference lacks 15"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        featurize(solvated(), **options)


@pytest.mark.parametrize("copies", [3, 30])
def test_large_systems_keep_the_contacts_of_the_reference(copies):
    trace = villin().atom_slice(villin().topology.select("name CA"))
    system = trace
    for _ in range(copies - 1):
        system = beside(system, trace, gap=0.6)
    first, second = np.triu_indices(system.n_atoms, 1)
    lengths = np.linalg.norm(system.xyz[0, first] - system.xyz[0, second], axis=1)
    wanted = ((second - first >= 3) | (first // 35 != second // 35)) & (lengths <= 0.8)
    assert featurize(system, "contacts")[0][0] == pytest.approx(lengths[wanted], abs=1e-4)
