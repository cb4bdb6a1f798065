"""A ligand with several arms, whose rebinding makes it stay far longer than any one arm does."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..macro import MacroModel, MacroWarning, checks
from ..macro.chains import Array, with_zero_row_sums
from .binding import LEAST_GAP, unbound_and_bound

_MOST_ARMS = 200


@dataclass(frozen=True, eq=False)
class MultivalentBinding:
    """The overall kinetics of a multivalent ligand.

    Attributes
    ----------
    on_rate : float
        The overall association constant, per concentration and time.
    off_rate : float
        The exit rate of the bound macro-state.
    rebinding_determinant : float
        det S: 1 where bound and unbound do not overlap.
    gap : float
        How many times faster the next process is. Two states describe the ligand well if this is large.
    generator : ndarray, (valency + 1, valency + 1)
        The micro-kinetics; the index is the number of bound arms.
    macro : MacroModel
        State 0 is unbound and state 1 is bound.
    """

    on_rate: float
    off_rate: float
    rebinding_determinant: float
    gap: float
    generator: Array
    macro: MacroModel


@dataclass(frozen=True, eq=False)
class RebindingScan:
    """The fields of `MultivalentBinding` as arrays of shape (valencies, local concentrations)."""

    on_rates: Array
    off_rates: Array
    rebinding_determinants: Array
    gaps: Array


def multivalent_binding(
    valency: int, *, k_on: float, k_off: float, concentration: float, local_concentration: float
) -> MultivalentBinding:
    """Project the binding of `valency` equal, independent arms on unbound and bound.

    Parameters
    ----------
    valency : int
        The number of arms, each with a site to bind to.
    k_on, k_off : float
        The rate constants of one arm: per concentration and time, and per time.
    concentration : float
        The ligand's concentration in the bulk, at which the first arm binds.
    local_concentration : float
        The effective concentration of a free arm near its site while another arm is bound.
    """
    result = _project(valency, k_on, k_off, concentration, local_concentration)
    if result.gap < LEAST_GAP:
        warnings.warn(
            f"The next process is only {result.gap:.2g} times faster than binding, so one on-rate and one "
            "off-rate describe this ligand only at long times.",
            MacroWarning,
            stacklevel=2,
        )
    return result


def rebinding_scan(
    valencies: ArrayLike, local_concentrations: ArrayLike, *, k_on: float, k_off: float, concentration: float
) -> RebindingScan:
    """Return `multivalent_binding` for every valency and local concentration."""
    local = checks.positive_array(local_concentrations, "local_concentrations").ravel()
    checks.finite_array(valencies, "valencies")
    table = [[_project(arms, k_on, k_off, concentration, c) for c in local] for arms in np.ravel(valencies)]
    names = ("on_rate", "off_rate", "rebinding_determinant", "gap")
    return RebindingScan(
        *(np.array([[getattr(each, name) for each in row] for row in table]) for name in names)
    )


def _project(valency: int, k_on: float, k_off: float, bulk: float, local: float) -> MultivalentBinding:
    if checks.whole_number(valency, "valency") > _MOST_ARMS:
        raise ValueError(f"valency is {valency}, above the limit of {_MOST_ARMS} arms.")
    bound = np.arange(valency)
    nearby = np.where(
        bound, checks.positive(local, "local_concentration"), checks.positive(bulk, "concentration")
    )
    binding = (valency - bound) * checks.positive(k_on, "k_on") * nearby
    release = (bound + 1) * checks.positive(k_off, "k_off")
    if np.ptp(np.cumsum([0, *np.log10(binding / release)])) > 100:
        raise ValueError(
            "The populations of these states span more than 100 decades, which is beyond double precision. "
            "Check the units of the rates and concentrations, or lower the valency."
        )
    generator = with_zero_row_sums(np.diag(binding, 1) + np.diag(release, -1))
    macro, gap = unbound_and_bound(generator, 0)
    on_rate, off_rate = macro.exit_rates.tolist()
    return MultivalentBinding(on_rate / bulk, off_rate, macro.rebinding_determinant, gap, generator, macro)
