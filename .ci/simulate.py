"""Write a topology and a trajectory of alanine dipeptide, for `ksmsm analyze` to read."""

from openmm import app

from openmm_ksmsm.demo import alanine_simulation

simulation = alanine_simulation(temperature=800)
positions = simulation.context.getState(getPositions=True).getPositions()
app.PDBFile.writeFile(simulation.topology, positions, "top.pdb")
simulation.reporters.append(app.DCDReporter("run.dcd", 100))
simulation.step(1_000_000)
