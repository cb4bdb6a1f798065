"""Simulating a structure-based model until it has folded often enough, and its kinetics from native contacts.

Nothing in the reference values here uses the package that they are a check on.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import mdtraj
import numpy as np
from numpy.typing import NDArray
from openmm import app
from structure_based import STEP, Protein

import openmm_ksmsm as ks

INTERVAL = 50  # steps between frames
DT = INTERVAL * STEP  # ps
UNFOLDED, FOLDED = 0.25, 0.85  # shares of native contacts; in between, the chain is what it last was
_STRETCH = 10_000  # frames between two counts of the foldings


@dataclass(frozen=True)
class Reference:
    """Kinetics from the share of native contacts. Times are in ps."""

    foldings: int
    folded_share: float
    folding_rate: float
    unfolding_rate: float
    timescale: float

    @classmethod
    def of(cls, fraction: NDArray[np.float64]) -> "Reference":
        """Count passages between the two cores, and fit a Markov model on the number of contacts."""
        folded = is_folded(fraction)
        foldings, unfoldings = np.sum(folded[1:] > folded[:-1]), np.sum(folded[1:] < folded[:-1])
        rates = foldings / (np.sum(~folded) * DT), unfoldings / (np.sum(folded) * DT)
        lag = max(1, round(0.25 / sum(rates) / DT))
        return cls(int(foldings), float(folded.mean()), *rates, slowest_timescale(fraction, lag) * DT)


def is_folded(fraction: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether the core that the chain visited last is the folded one. It starts folded."""
    in_core = (fraction <= UNFOLDED) | (fraction >= FOLDED)
    last = np.maximum.accumulate(np.where(in_core, np.arange(len(fraction)), -1))
    return (last < 0) | (fraction[last] >= FOLDED)


def slowest_timescale(fraction: NDArray[np.float64], lag: int) -> float:
    """The slowest timescale, in frames, of reversible Markov models on twelve ranges of `fraction`.

    It is the decay of their slowest eigenvalue from one lag to three. At one lag alone, the fast
    flickering of contacts would make it too short.
    """
    edges = np.unique(np.quantile(fraction, np.linspace(0, 1, 13)[1:-1]))
    states = np.unique(np.digitize(fraction, edges), return_inverse=True)[1]
    eigenvalues = []
    for frames in (lag, 3 * lag):
        counts = np.zeros((states.max() + 1,) * 2)
        np.add.at(counts, (states[:-frames], states[frames:]), 1)
        counts += counts.T
        weights = np.sqrt(counts.sum(axis=1))
        eigenvalues.append(np.linalg.eigvalsh(counts / np.outer(weights, weights))[-2])
    return 2 * lag / np.log(eigenvalues[0] / eigenvalues[1])


def native_fraction(protein: Protein, folder: Path, skip: int = 0) -> NDArray[np.float64]:
    """The share of native contacts in the frames of a saved trajectory."""
    pieces = mdtraj.iterload(str(folder / "trajectory.dcd"), _STRETCH, top=protein.native.topology, skip=skip)
    return np.concatenate([protein.native_fraction(piece.xyz) for piece in pieces])


def simulate(protein: Protein, folder: Path, foldings: int, temperature: float | None, seed: int) -> float:
    """Run until the chain has folded `foldings` times, unless `folder` has that. Return the temperature."""
    record = folder / "simulation.json"
    system = {"native": protein.native.xyz[0].round(4).tolist(), "seed": seed, "asked": temperature}
    if record.exists():
        done = json.loads(record.read_text())
        if done["system"] == system and done["foldings"] >= foldings:
            return done["temperature"]
        if done["system"] != system:
            raise ValueError(f"{folder} holds a simulation with other settings; choose another --out.")
        record.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    protein.native.save_pdb(str(folder / "native.pdb"))
    temperature = temperature or protein.folding_temperature(seed)
    print(f"{folder.name}: {protein.native.n_atoms} beads, {len(protein.contacts)} contacts, {temperature} K")
    simulation = protein.simulation(temperature, seed)
    fraction, seen = np.empty(0), 0
    options = {"features": ("ca_torsions", "rmsd"), "reference": protein.native, "overwrite": True}
    with ks.KSReporter(folder / "run.ksmsm", INTERVAL, log=folder / "run.log", **options) as reporter:
        simulation.reporters += [reporter, app.DCDReporter(str(folder / "trajectory.dcd"), INTERVAL)]
        while seen < foldings:
            simulation.step(_STRETCH * INTERVAL)
            fraction = np.append(fraction, native_fraction(protein, folder, len(fraction)))
            seen = int(np.sum(np.diff(is_folded(fraction).astype(int)) > 0))
            print(f"  {len(fraction) * DT / 1000:.0f} ns, {seen} foldings", flush=True)
            if len(fraction) >= 20 * _STRETCH and not seen:
                raise ValueError(
                    f"The chain has not both unfolded and folded at {temperature} K; set another."
                )
    record.write_text(json.dumps({"system": system, "foldings": seen, "temperature": temperature}))
    return temperature
