"""A C-alpha structure-based model of one protein chain, in OpenMM.

One bead per residue. Bonds, angles and torsions are held near their native values, native contacts
attract with a 12-10 potential of depth 1 kJ/mol, and all other pairs repel. Its times are those of
the model, far shorter than a real protein's.

In that form, chains as small as Trp-cage and BBA melt gradually, with no barrier and so no folding rate.
They get softer torsions, and a contact energy that is mostly quadratic in the contacts formed.
"""

import warnings
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import mdtraj
import numpy as np
import openmm
from numpy.typing import NDArray
from openmm import app
from openmm.unit import nanometer
from scipy.spatial import KDTree

CONTACT_CUTOFF = 0.45  # nm, between heavy atoms
HALF_FOLDED = 0.55  # of the native contacts: a folded chain has about 0.8, an unfolded one 0.3
TWO_STATE_CONTACTS = 60  # chains with fewer count as small
STEP = 0.02  # ps
FRICTION = 0.1  # 1/ps
MASS = 110.0  # Da, a mean residue


@dataclass(frozen=True)
class Protein:
    """The native C-alpha trace, and the pairs of residues that touch in it."""

    native: mdtraj.Trajectory
    contacts: NDArray[np.int64]

    @classmethod
    def from_pdb(cls, path: Path, residues: tuple[int, int] | None = None) -> "Protein":
        """Read the first chain of the first model, or the residues numbered from and to `residues`."""
        with warnings.catch_warnings(action="ignore"):  # about the placeholder cell of NMR structures
            whole = mdtraj.load_frame(str(path), 0)
        chain = [
            residue
            for residue in whole.topology.chain(0).residues
            if {"N", "CA", "C"} <= {atom.name for atom in residue.atoms}
            and (residues is None or residues[0] <= residue.resSeq <= residues[1])
        ]
        if len(chain) < 8:
            raise ValueError(f"{path} has {len(chain)} such amino acids in its first chain; 8 are needed.")
        native = whole.atom_slice([residue.atom("CA").index for residue in chain])
        native.unitcell_vectors = None
        if np.linalg.norm(np.diff(native.xyz[0], axis=0), axis=1).max() > 0.45:
            raise ValueError(f"The first chain of {path} has a gap; choose residues on one side of it.")
        heavy = np.array(
            [(a.index, i) for i, r in enumerate(chain) for a in r.atoms if a.element.symbol not in "HD"]
        )
        touching = KDTree(whole.xyz[0, heavy[:, 0]]).query_pairs(CONTACT_CUTOFF, output_type="ndarray")
        pairs = np.unique(np.sort(heavy[touching, 1], axis=1), axis=0)
        return cls(native, pairs[pairs[:, 1] - pairs[:, 0] > 3])

    def native_fraction(self, xyz: NDArray[np.floating]) -> NDArray[np.float64]:
        """Return, per frame, the share of native contacts within 1.2 times their native length."""
        first, second = self.contacts.T
        native = np.linalg.norm(self.native.xyz[0, first] - self.native.xyz[0, second], axis=-1)
        return np.mean(np.linalg.norm(xyz[:, first] - xyz[:, second], axis=-1) < 1.2 * native, axis=1)

    def simulation(self, temperature: float, seed: int) -> app.Simulation:
        """Start from the native structure at `temperature`, in K."""
        integrator = openmm.LangevinMiddleIntegrator(temperature, FRICTION, STEP)
        integrator.setRandomNumberSeed(seed)
        platform = openmm.Platform.getPlatformByName("Reference")  # the fastest for a few dozen beads
        simulation = app.Simulation(self.native.topology.to_openmm(), self._system(), integrator, platform)
        simulation.context.setPositions(self.native.xyz[0].astype(float))
        simulation.context.setVelocitiesToTemperature(temperature, seed)
        return simulation

    def folding_temperature(self, seed: int) -> float:
        """Find the temperature, in K, at which the chain is folded about half of the time.

        A thermostat is turned up while the chain is folded and down while it is not, ever more gently.
        """
        temperature = 110.0
        simulation = self.simulation(temperature, seed)
        visited = []
        for round_ in range(4000):
            simulation.step(500)
            xyz = simulation.context.getState(positions=True).getPositions(asNumpy=True) / nanometer
            excess = self.native_fraction(xyz[None])[0] - HALF_FOLDED
            temperature *= np.exp(excess / (50 + round_ / 4))
            simulation.integrator.setTemperature(temperature)
            visited.append(temperature)
        return round(float(np.mean(visited[len(visited) // 4 :])), 1)

    def _length(self, i: int, j: int) -> float:
        return float(np.linalg.norm(self.native.xyz[0, i] - self.native.xyz[0, j]))

    def _system(self) -> openmm.System:
        beads = range(self.native.n_atoms)
        small = len(self.contacts) < TWO_STATE_CONTACTS
        depth = 0.4 if small else 1.0
        system = openmm.System()
        for _ in beads:
            system.addParticle(MASS)

        bonds = openmm.HarmonicBondForce()
        for i in beads[:-1]:
            bonds.addBond(i, i + 1, self._length(i, i + 1), 20_000.0)

        angles = openmm.HarmonicAngleForce()
        triples = [beads[i : i + 3] for i in beads[:-2]]
        for triple, angle in zip(triples, mdtraj.compute_angles(self.native, triples)[0], strict=True):
            angles.addAngle(*triple, float(angle), 40.0)

        torsions = openmm.PeriodicTorsionForce()
        quartets = [beads[i : i + 4] for i in beads[:-3]]
        for quartet, angle in zip(quartets, mdtraj.compute_dihedrals(self.native, quartets)[0], strict=True):
            torsions.addTorsion(*quartet, 1, float(angle) + np.pi, depth)
            torsions.addTorsion(*quartet, 3, 3 * float(angle) + np.pi, depth / 2)

        attraction = openmm.CustomBondForce("5*(r0/r)^12 - 6*(r0/r)^10")
        attraction.addPerBondParameter("r0")
        for i, j in self.contacts.tolist():
            attraction.addBond(i, j, [self._length(i, j)])

        if small:
            pairwise = attraction
            attraction = openmm.CustomCVForce(f"u*(0.2 + 0.8*abs(u)/{len(self.contacts)})")
            attraction.addCollectiveVariable("u", pairwise)

        # With no charge and a tiny depth, the built-in Lennard-Jones force is the repulsion (0.4 nm / r)^12.
        repulsion = openmm.NonbondedForce()
        for _ in beads:
            repulsion.addParticle(0.0, 4.0, 0.25e-12)
        near = [[i, j] for i, j in combinations(beads, 2) if j - i <= 3]
        for i, j in near + self.contacts.tolist():
            repulsion.addException(i, j, 0.0, 1.0, 0.0)

        for force in (bonds, angles, torsions, attraction, repulsion, openmm.CMMotionRemover(100)):
            system.addForce(force)
        return system
