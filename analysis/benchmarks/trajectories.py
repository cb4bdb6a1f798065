"""Analysing trajectories of a 300-atom peptide, beside MDAnalysis, and beside MDTraj with deeptime."""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))

JUMP, DT = 0.001, 2.0

# What an expert would write: in chunks, with cached indices, and told the lag and the number of states.
PEER = """
import sys
import mdtraj as md
import numpy as np
from deeptime.clustering import KMeans
from deeptime.decomposition import TICA
from deeptime.markov import hmm

reference, lag = md.load(sys.argv[1]), 20
torsions = np.concatenate([md.compute_phi(reference)[0], md.compute_psi(reference)[0]])
alphas = reference.topology.select("name CA")
runs = []
for path in sys.argv[2:]:
    chunks = []
    for chunk in md.iterload(path, top=reference.topology, chunk=10_000):
        angles = md.compute_dihedrals(chunk, torsions)
        chunks.append(np.column_stack([np.cos(angles), np.sin(angles), md.rmsd(chunk, reference, 0, alphas)]))
    runs.append(np.concatenate(chunks))
tica = TICA(lagtime=lag, dim=2).fit(runs).fetch_model()
slow = [tica.transform(run) for run in runs]
clusters = KMeans(20, fixed_seed=1).fit(np.concatenate(slow)[::50]).fetch_model()
labels = [clusters.transform(run) for run in slow]
guess = hmm.init.discrete.metastable_from_data(labels, 2, lag)
print(hmm.MaximumLikelihoodHMM(guess, lagtime=lag).fit(labels).fetch_model().transition_model.timescales()[0])
"""


def _write(folder, n_files, n_frames, with_dcd=False):
    """Write two-state runs. Returns the topology, the XTC files and the timescale in frames."""
    import mdtraj as md
    from molecules import in_box, switching, write_pdb, write_xtc

    paths, jumps = [], 0
    for seed in range(n_files):
        run, states = switching(n_frames, seed, JUMP, n_residues=20)
        run = in_box(md.Trajectory(run.xyz + np.float32(3), run.topology), 6 * np.eye(3))
        jumps += np.count_nonzero(np.diff(states))
        paths.append(write_xtc(folder / f"run{seed}.xtc", run, DT))
        if with_dcd:
            run.save(folder / f"run{seed}.dcd")
    return write_pdb(folder / "top.pdb", run), paths, n_files * n_frames / (2 * jumps)


def _timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def analysis_class(n_frames=50_000):
    from MDAnalysis.analysis.dihedrals import Ramachandran
    from MDAnalysis.analysis.rms import RMSD
    from molecules import angle_error, universe

    import openmm_ksmsm as ks

    def ours(source):
        return ks.KSAnalysis(source.atoms, features=("backbone", "rmsd"), dt=DT).run().results

    def peer(source):
        angles = Ramachandran(source.residues[1:-1].atoms).run().results.angles
        return angles, RMSD(source, select="name CA").run().results.rmsd[:, 2]

    rows = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        topology, (xtc,), timescale = _write(Path(folder), 1, n_frames, with_dcd=True)
        for path in (xtc, xtc.removesuffix("xtc") + "dcd"):
            source = universe(topology, path)
            source.guess_TopologyAttrs(to_guess=["types", "masses"])
            ours(source)  # Loads the compiled loops.
            seconds, results = _timed(ours, source)
            peer_seconds, (angles, rmsd) = _timed(peer, source)
            assert angle_error(results.features[0][:, 1:-2], np.radians(angles).reshape(n_frames, -1)) < 1e-4
            assert np.abs(results.features[0][:, -1] - rmsd / 10).max() < 1e-4
            assert abs(results.model.timescales[0] / (DT * timescale) - 1) < 0.15
            work = f"KSAnalysis.run(), {n_frames:,} {path[-3:].upper()} frames of {len(source.atoms)} atoms"
            rows.append({"work": work, "ours": seconds, "peer": peer_seconds, "target": 3})
    return rows


def command(n_files=5, n_frames=100_000):
    def run(*arguments):
        return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True).stdout

    def ours(out, *inputs):
        start = ("-c", "from openmm_ksmsm.cli import main; main()", "analyze")
        return json.loads(run(*start, *inputs, "--features", "backbone,rmsd", "--json", "--out", out))

    with tempfile.TemporaryDirectory() as folder:
        topology, paths, timescale = _write(Path(folder), n_files, n_frames)
        ours(f"{folder}/first", topology, paths[0])  # Compiles, if this is the first use.
        seconds, printed = _timed(ours, f"{folder}/results", topology, *paths)
        peer_seconds, peer_printed = _timed(run, "-c", PEER, topology, *paths)
    assert printed["n_states"] == 2
    assert abs(printed["timescales"][0] / (DT * timescale) - 1) < 0.1
    assert abs(float(peer_printed) / timescale - 1) < 0.2
    work = f"ksmsm analyze, {n_files * n_frames:,} such frames in {n_files} XTC files, whole process"
    return [{"work": work, "ours": seconds, "peer": peer_seconds, "target": 4}]


CASES = {"KSAnalysis": analysis_class, "analyze": command}
