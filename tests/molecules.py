"""Small molecules and trajectories with known answers, made from the villin that ships with OpenMM."""

import warnings
from functools import cache
from pathlib import Path

import MDAnalysis as mda
import mdtraj as md
import numpy as np
import openmm.app
from scipy.spatial.transform import Rotation

VILLIN_IN_WATER = str(Path(openmm.app.__file__).parent / "data" / "test.pdb")
TRICLINIC = np.array([[7.0, 0, 0], [2.1, 6.6, 0], [-2.3, 3.0, 5.9]])


@cache
def solvated():
    return md.load(VILLIN_IN_WATER)


def villin(n_residues=35):
    """The first residues, without water and without a box."""
    protein = solvated().atom_slice(solvated().topology.select(f"protein and resid < {n_residues}"))
    return md.Trajectory(protein.xyz, protein.topology)


def shaken(structure, n_frames, seed=0, tumble=True, noise=0.004):
    """Noisy copies of a structure, each turned at random about its centre."""
    rng = np.random.default_rng(seed)
    xyz = structure.xyz + noise * rng.standard_normal((n_frames, structure.n_atoms, 3))
    if tumble:
        xyz = (xyz - xyz.mean(axis=1, keepdims=True)) @ Rotation.random(n_frames, rng).as_matrix()
    return md.Trajectory(xyz, structure.topology)


def switching(n_frames, seed=0, jump=0.01, n_residues=4):
    """A peptide whose second psi flips by 120 degrees with probability `jump` a frame, and its states."""
    peptide = villin(n_residues)
    alpha, carbon = (peptide.topology.select(f"resid 1 and name {name}")[0] for name in ("CA", "C"))
    moving = peptide.topology.select("resid > 1 or (resid 1 and name O)")
    turned = peptide.xyz[0].copy()
    axis = turned[carbon] - turned[alpha]
    rotation = Rotation.from_rotvec(np.radians(120) * axis / np.linalg.norm(axis))
    turned[moving] = rotation.apply(turned[moving] - turned[alpha]) + turned[alpha]
    states = (seed + np.cumsum(np.random.default_rng([seed, 1]).random(n_frames) < jump)) % 2
    frames = md.Trajectory(np.array([peptide.xyz[0], turned])[states], peptide.topology)
    return shaken(frames, n_frames, seed), states


def benzene():
    topology = md.Topology()
    residue = topology.add_residue("LIG", topology.add_chain(), resSeq=900)
    for element in (md.element.carbon, md.element.hydrogen):
        for number in range(1, 7):
            topology.add_atom(f"{element.symbol}{number}", element, residue)
    ring = np.array([(np.cos(angle), np.sin(angle), 0) for angle in np.arange(6) * np.pi / 3])
    return md.Trajectory(np.concatenate([0.139 * ring, 0.248 * ring]), topology)


def beside(structure, other, gap=0.35):
    """Two molecules that touch along x."""
    other = other[:]
    outermost = structure.xyz[0, np.argmax(structure.xyz[0, :, 0])]
    other.xyz += outermost + [gap, 0, 0] - other.xyz[0, np.argmin(other.xyz[0, :, 0])]
    return structure.stack(other)


def in_box(trajectory, box=TRICLINIC, wrap=False):
    """A copy with a box; if `wrap`, with every atom put into the cell by itself."""
    result = trajectory[:]
    result.unitcell_vectors = np.repeat([box], len(result), axis=0)
    if wrap:
        result.xyz = (result.xyz @ np.linalg.inv(box)) % 1 @ box
    return result


def write_xtc(path, trajectory, dt=2.0, start=0.0, steps_per_frame=1000):
    """Write as GROMACS does, with times and step numbers."""
    frames = np.arange(len(trajectory))
    boxes = trajectory.unitcell_vectors
    with md.formats.XTCTrajectoryFile(str(path), "w") as file:
        file.write(trajectory.xyz, time=start + dt * frames, step=steps_per_frame * frames, box=boxes)
    return str(path)


def write_pdb(path, trajectory):
    trajectory[0].save_pdb(str(path))
    return str(path)


def universe(*files, **options):
    with warnings.catch_warnings(action="ignore"):
        return mda.Universe(*files, to_guess=(), **options)


def angle_error(first, second):
    """The largest difference between two arrays of angles, or of lengths that nearly agree."""
    assert np.shape(first) == np.shape(second)
    return np.abs((np.subtract(first, second) + np.pi) % (2 * np.pi) - np.pi).max()
