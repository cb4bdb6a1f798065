"""A cluster job: ``job.py FOLDER FRAMES SECONDS_PER_FRAME`` goes on from its checkpoint, if it has one."""

import os
import sys
import time
from pathlib import Path

from openmm import app
from toys import EVERY, attach, particle


class Witness:
    """Notes when each step was reached, and slows the simulation down to a pace that can be interrupted."""

    def __init__(self, path, pause):
        self.file, self.pause = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), pause

    def describeNextReport(self, simulation):
        return {"steps": EVERY - simulation.currentStep % EVERY, "include": []}

    def report(self, simulation, state):
        os.write(self.file, f"{state.getStepCount()} {time.time()}\n".encode())
        time.sleep(self.pause)


folder, frames, pause = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
if len(sys.argv) > 4:  # commit this often, so that a kill is likely to land in the middle of one
    from openmm_ksmsm.store import layout

    layout.COMMIT_PERIOD = float(sys.argv[4])
simulation, checkpoint = particle(), str(folder / "state.chk")
if os.path.exists(checkpoint):
    simulation.loadCheckpoint(checkpoint)
else:
    simulation.step(EVERY)
    simulation.saveCheckpoint(checkpoint)
with attach(simulation, folder / "run.ksmsm", append=True, update_share=0.3):
    simulation.reporters += [Witness(folder / "witness", pause), app.CheckpointReporter(checkpoint, 7010)]
    simulation.step(max(0, frames * EVERY - simulation.currentStep))
