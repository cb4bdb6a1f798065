import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from molecules import in_box, switching, write_pdb, write_xtc

from openmm_ksmsm.cli import main
from openmm_ksmsm.features import featurize


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Three independent runs of a two-state peptide, 2 ps a frame, split across a triclinic box.

    The chance of a jump is 0.01 a frame, so the timescale is 99 ps.
    """
    folder = tmp_path_factory.mktemp("runs")
    whole, states = zip(*(switching(3000, seed) for seed in range(3)), strict=True)
    return SimpleNamespace(
        topology=write_pdb(folder / "top.pdb", whole[0]),
        files=[write_xtc(folder / f"run{i}.xtc", in_box(run, wrap=True)) for i, run in enumerate(whole)],
        whole=whole,
        states=states,
        features=[featurize(run)[0] for run in whole],
    )


@pytest.fixture
def ksmsm(tmp_path):
    """Run `ksmsm analyze` into tmp_path/results. Returns its JSON if asked for, else click's result."""

    def run(*arguments):
        arguments = ["analyze", *map(str, arguments), "--out", str(tmp_path / "results")]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert "--json" not in arguments or result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return run
