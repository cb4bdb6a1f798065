"""Committors, reactive flux and pathways."""

import numpy as np
import pytest
from deeptime.markov.msm import MarkovStateModel
from markov import blocks, hops
from scipy import sparse

from openmm_ksmsm.macro import MacroModel, reactive_flux


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("reversible", [True, False])
def test_agrees_with_deeptime(reversible, form):
    matrix = blocks([4, 3, 3], 0.1, reversible=reversible)[0]
    theirs = MarkovStateModel(matrix).reactive_flux([0, 1], [8, 9])
    ours = reactive_flux(form(matrix), [0, 1], {8, 9})
    for name in ("forward_committor", "backward_committor", "total_flux", "rate"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)
    np.testing.assert_allclose(sparse.csr_array(ours.net_flux).toarray(), theirs.net_flux, atol=1e-12)
    assert ours.pathways()[0].flux == pytest.approx(max(theirs.pathways()[1]))
    assert sum(path.share for path in ours.pathways(1, limit=200)) == pytest.approx(1)
    assert reactive_flux(form(matrix), [0, 1], [8, 9], lagtime=4).rate == pytest.approx(theirs.rate / 4)


def test_two_parallel_routes_share_the_flux_by_conductance():
    rates = [[0, 3, 1, 0], [3, 0, 0, 3], [1, 0, 0, 1], [0, 3, 1, 0]]
    model = MacroModel.from_rates(rates, lagtime=1, stationary_distribution=np.ones(4))
    flux = model.reactive_flux(0, 3)
    np.testing.assert_allclose(model.committor(0, 3), [0, 0.5, 0.5, 1])
    assert flux.total_flux == pytest.approx(1 / (model.mfpt[0, 3] + model.mfpt[3, 0]))
    assert [path.states for path in flux.pathways()] == [(0, 1, 3), (0, 2, 3)]
    assert [path.share for path in flux.pathways(0.7)] == pytest.approx([0.75])


def test_the_committor_of_a_long_chain():
    energy = 4 * np.sin(np.linspace(0, 9, 5000))
    resistance = np.cumsum([0, *np.exp((energy[1:] + energy[:-1]) / 2)])
    flux = reactive_flux(hops(energy), 0, 4999, generator=True)
    np.testing.assert_allclose(flux.forward_committor, resistance / resistance[-1], atol=1e-6)
    assert flux.total_flux == pytest.approx(1 / (resistance[-1] * np.exp(-energy).sum()), rel=1e-5)
    assert flux.pathways()[0].states == tuple(range(5000))


def test_there_is_no_flux_between_disconnected_blocks():
    flux = reactive_flux(blocks([2, 2], 0)[0], 0, 3)
    np.testing.assert_array_equal(flux.forward_committor, [0, 0, 1, 1])
    assert (flux.total_flux, flux.rate, flux.pathways()) == (0, 0, [])


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [(0, [0, 1], "State 0 is in both"), ([], 1, "source must"), (0, 4, "0 to 3")],
)
def test_bad_sets_are_refused(source, target, message):
    with pytest.raises(ValueError, match=message):
        reactive_flux(blocks([4], 1)[0], source, target)
