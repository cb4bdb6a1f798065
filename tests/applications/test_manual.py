"""The code in the manual and the example scripts run as they stand."""

import runpy

import matplotlib.pyplot as plt
import pytest
from manual import ROOT, run_snippets

pytestmark = pytest.mark.filterwarnings("error::openmm_ksmsm.macro.MacroWarning")


@pytest.mark.parametrize(("page", "printed"), [("pcca", "n_states=3"), ("applications", "r21 = 0.3 (95%")])
def test_the_manual(page, printed, capsys):
    run_snippets(f"docs/{page}.md")
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("multivalent_rebinding", "det S = 0.9"),
        ("kinetic_itc", "r32 = 0.0"),
        ("sqra_surface", "n_states=3"),
        ("coherent_lobes", "own set: [0.9"),
        ("sequential_spectroscopy", "n_components=3"),
    ],
)
def test_the_examples(name, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    plt.close("all")
    assert printed in capsys.readouterr().out
    assert plt.imread(tmp_path / f"{name}.png").std() > 0.05
