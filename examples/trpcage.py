"""All-atom Trp-cage in implicit solvent, as a job that can be killed and started again.

    python examples/trpcage.py 2JOF.pdb [STEPS]

The PDB file is entry 2JOF or 1L2Y. Folding takes hundreds of nanoseconds, so a full run needs a GPU.
"""

import sys
from pathlib import Path

import openmm
from openmm import app, unit

import openmm_ksmsm as ks

pdb = app.PDBFile(sys.argv[1])
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 2_500_000_000  # 10 microseconds

system = app.ForceField("amber14-all.xml", "implicit/gbn2.xml").createSystem(
    pdb.topology, constraints=app.HBonds, hydrogenMass=3 * unit.dalton
)
integrator = openmm.LangevinMiddleIntegrator(320 * unit.kelvin, 1 / unit.picosecond, 4 * unit.femtoseconds)
simulation = app.Simulation(pdb.topology, system, integrator)
if Path("trpcage.chk").exists():
    simulation.loadCheckpoint("trpcage.chk")
else:
    simulation.context.setPositions(pdb.positions)
    simulation.minimizeEnergy(maxIterations=100)

with ks.KSReporter(
    "trpcage.ksmsm", 250, features=("backbone", "rmsd"), reference=pdb, append=True, log=sys.stdout
) as reporter:
    simulation.reporters += [reporter, app.CheckpointReporter("trpcage.chk", 250_000)]
    reporter.run_until_precise(simulation, 0.3, max_steps=max(0, steps - simulation.currentStep))
    simulation.saveCheckpoint("trpcage.chk")

print(reporter.model.summary())
reporter.model.write_structures("trpcage-states")
