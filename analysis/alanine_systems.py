"""Real OpenMM runs of alanine dipeptide, each seen through one observable that shows its slow flip poorly."""

from pathlib import Path

import numpy as np
from known_systems import Known

import openmm_ksmsm as ks
from openmm_ksmsm.demo import alanine_simulation

CACHE = Path(__file__).parent / "output" / "alanine"
FRAMES, STEPS_PER_FRAME, TEMPERATURE = 80_000, 100, 800


def simulated(seed):
    """Return phi, psi and the distance between the carbonyl oxygens. A run takes two minutes."""
    file = CACHE / f"{seed}.npy"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        simulation = alanine_simulation(seed + 1, TEMPERATURE)
        first, second = (atom.index for atom in simulation.topology.atoms() if atom.name == "O")
        features = ("backbone", ks.features.Distance(first, second))
        with ks.KSReporter(
            CACHE / f"{seed}.ksmsm", STEPS_PER_FRAME, features=features, overwrite=True
        ) as reporter:
            simulation.reporters.append(reporter)
            simulation.step(FRAMES * STEPS_PER_FRAME)
        np.save(file, reporter.features[0])
    return np.load(file)


def phi_timescale(phi, lag=5):
    """The slowest timescale of a Markov model on 36 bins of phi, which the methods do not get."""
    bins = np.minimum(((phi + np.pi) / (2 * np.pi) * 36).astype(int), 35)
    counts = np.zeros((36, 36))
    np.add.at(counts, (bins[:-lag], bins[lag:]), 1)
    counts += counts.T
    return -lag / np.log(np.sort(np.linalg.eigvals(counts / np.maximum(counts.sum(1), 1)[:, None]).real)[-2])


def alanine_psi(seed):
    """Alanine dipeptide at 800 K through psi alone."""
    frames = simulated(seed)
    timescale = phi_timescale(frames[:, 0])
    return Known([frames[:, 1]], (timescale,), periodic=True, rest_below=timescale / 4)


def alanine_distance(seed):
    """The same runs through the distance between the two oxygens."""
    frames = simulated(seed)
    timescale = phi_timescale(frames[:, 0])
    return Known([frames[:, 2]], (timescale,), rest_below=timescale / 4)


SYSTEMS = {system.__name__: system for system in (alanine_psi, alanine_distance)}
