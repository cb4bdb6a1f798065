"""Alanine dipeptide in vacuum, built from ideal bond lengths and angles."""

import numpy as np
import openmm
from numpy.typing import NDArray
from openmm import app, unit

#: So hot that phi changes basin about twice per nanosecond; at room temperature the demo would take weeks.
TEMPERATURE = 650.0  # K
STEP = 0.004  # ps

# Residue and atom; then the earlier atoms (by row) to which its bond length (nm), angle and torsion
# (degrees) refer. Rows -3 to -1 are helper points that start the chain.
_ATOMS = (
    ("ACE", "CH3", -1, 0.100, -2, 90, -3, 180),
    ("ACE", "C", 0, 0.152, -1, 90, -2, 180),
    ("ACE", "O", 1, 0.123, 0, 121, -1, 0),
    ("ACE", "H1", 0, 0.109, 1, 110, 2, 0),
    ("ACE", "H2", 0, 0.109, 1, 110, 2, 120),
    ("ACE", "H3", 0, 0.109, 1, 110, 2, -120),
    ("ALA", "N", 1, 0.134, 0, 116, 2, 180),
    ("ALA", "H", 6, 0.101, 1, 119, 2, 180),
    ("ALA", "CA", 6, 0.145, 1, 122, 0, 180),
    ("ALA", "C", 8, 0.152, 6, 111, 1, -80),
    ("ALA", "CB", 8, 0.153, 6, 110, 9, -122),
    ("ALA", "HA", 8, 0.109, 6, 109, 9, 118),
    ("ALA", "HB1", 10, 0.109, 8, 110, 6, 60),
    ("ALA", "HB2", 10, 0.109, 8, 110, 6, 180),
    ("ALA", "HB3", 10, 0.109, 8, 110, 6, -60),
    ("ALA", "O", 9, 0.123, 8, 121, 6, -110),
    ("NME", "N", 9, 0.134, 8, 116, 15, 180),
    ("NME", "H", 16, 0.101, 9, 119, 15, 180),
    ("NME", "C", 16, 0.145, 9, 122, 8, 180),
    ("NME", "H1", 18, 0.109, 16, 110, 9, 60),
    ("NME", "H2", 18, 0.109, 16, 110, 9, 180),
    ("NME", "H3", 18, 0.109, 16, 110, 9, -60),
)
_PEPTIDE_BONDS = ((0, 1, 6, 8), (8, 9, 16, 18))


def alanine_dipeptide() -> tuple[app.Topology, NDArray[np.float64]]:
    """Return the topology and the positions, in nm, of capped L-alanine."""
    topology = app.Topology()
    chain = topology.addChain()
    residues = {name: topology.addResidue(name, chain) for name in ("ACE", "ALA", "NME")}
    points = np.vstack([np.zeros((len(_ATOMS), 3)), [[0, 1, 0], [0, 0, 0], [1, 0, 0]]])
    atoms: list[app.Atom] = []
    for row, (residue, name, bonded, length, second, angle, third, torsion) in enumerate(_ATOMS):
        atoms.append(topology.addAtom(name, app.Element.getBySymbol(name[0]), residues[residue]))
        if bonded >= 0:
            topology.addBond(atoms[bonded], atoms[row])
        points[row] = _place(points[[bonded, second, third]], length, np.radians(angle), np.radians(torsion))
    return topology, points[: len(_ATOMS)]


def alanine_simulation(seed: int = 1, temperature: float = TEMPERATURE) -> app.Simulation:
    """Return a minimised simulation of alanine dipeptide at step 0, with its peptide bonds held trans.

    Parameters
    ----------
    seed : int
        For the velocities and the thermostat; 0 makes OpenMM choose the thermostat's.
    temperature : float
        In K.
    """
    topology, positions = alanine_dipeptide()
    system = app.ForceField("amber14/protein.ff14SB.xml").createSystem(
        topology, constraints=app.HBonds, hydrogenMass=4 * unit.dalton
    )
    # At this heat a peptide bond would turn cis about once in a run, too rarely to give a rate.
    trans = openmm.PeriodicTorsionForce()
    for atoms in _PEPTIDE_BONDS:
        trans.addTorsion(*atoms, 1, 0.0, 25.0)
    system.addForce(trans)
    integrator = openmm.LangevinMiddleIntegrator(temperature, 1.0, STEP)
    integrator.setRandomNumberSeed(seed)
    # For 22 atoms, the Reference platform is tens of times faster than the threaded ones.
    simulation = app.Simulation(topology, system, integrator, openmm.Platform.getPlatformByName("Reference"))
    simulation.context.setPositions(positions)
    simulation.minimizeEnergy()
    simulation.context.setVelocitiesToTemperature(temperature, seed)
    return simulation


def _place(anchors: NDArray[np.float64], length: float, angle: float, torsion: float) -> NDArray[np.float64]:
    bonded, second, third = anchors
    axis = (bonded - second) / np.linalg.norm(bonded - second)
    normal = np.cross(second - third, axis)
    normal /= np.linalg.norm(normal)
    sideways = np.cos(torsion) * np.cross(normal, axis) + np.sin(torsion) * normal
    return bonded + length * (np.sin(angle) * sideways - np.cos(angle) * axis)
