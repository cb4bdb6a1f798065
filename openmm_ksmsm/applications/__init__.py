"""Uses of chi = X A beyond trajectories: binding, calorimetry, densities and spectra."""

from .coherent import CoherentSets, coherent_sets, coherent_sets_from_rates, space_time_generator
from .itc import ApparentRates, BindingNetwork, Step, bind_then_rearrange
from .itc_fit import RateFit, fit_rates
from .multivalent import MultivalentBinding, RebindingScan, multivalent_binding, rebinding_scan
from .spectroscopy import Unmixing, unmix
from .square_root import sqra, sqra_from_free_energy, sqra_graph

__all__ = [
    "ApparentRates",
    "BindingNetwork",
    "CoherentSets",
    "MultivalentBinding",
    "RateFit",
    "RebindingScan",
    "Step",
    "Unmixing",
    "bind_then_rearrange",
    "coherent_sets",
    "coherent_sets_from_rates",
    "fit_rates",
    "multivalent_binding",
    "rebinding_scan",
    "space_time_generator",
    "sqra",
    "sqra_from_free_energy",
    "sqra_graph",
    "unmix",
]
