"""Kinetic ITC: the apparent two-state rates of a reaction network at each ligand concentration."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..macro import checks
from ..macro.chains import Array, closed_classes
from .binding import unbound_and_bound


class Step(NamedTuple):
    """One direction of a reaction. Its rate is the constant named `rate` times concentration ** `ligands`."""

    source: str
    target: str
    rate: str
    ligands: int = 0


@dataclass(frozen=True, eq=False)
class ApparentRates:
    """What a two-state analysis of each titration step sees. Each field has one entry per step.

    Attributes
    ----------
    concentrations : ndarray
    k_on, k_off : ndarray
        Per concentration and time, and per time.
    gap : ndarray
        How many times faster the next process is. Near 1, the step's heat signal is not one exponential.
    bound_memberships : ndarray, (steps, states)
        How much each of the network's states counts as bound.
    """

    concentrations: Array
    k_on: Array
    k_off: Array
    gap: Array
    bound_memberships: Array

    @property
    def k_obs(self) -> Array:
        """The observed relaxation rate, k_on * concentration + k_off."""
        return self.k_on * self.concentrations + self.k_off


class BindingNetwork:
    """The states of a receptor and the steps between them.

    Parameters
    ----------
    steps : iterable of Step or tuple
        (source, target, rate name) or, for a step that binds ligand, (source, target, rate name, 1).
        Steps may share a rate name.
    unbound : str, optional
        A state that marks the unbound side; by default the source of the first step.

    Attributes
    ----------
    states, rate_names : tuple of str
        In order of first appearance.
    """

    def __init__(self, steps: Iterable[Any], unbound: str | None = None) -> None:
        self.steps = tuple(map(_checked, steps))
        if not any(step.ligands for step in self.steps):
            raise ValueError("No step binds ligand; mark those that do, as in ('free', 'bound', 'k_on', 1).")
        self.states = tuple(dict.fromkeys(state for step in self.steps for state in step[:2]))
        self.rate_names = tuple(dict.fromkeys(step.rate for step in self.steps))
        self.unbound = self.states[0] if unbound is None else unbound
        if self.unbound not in self.states:
            raise ValueError(f"unbound={unbound!r} is none of the states {self.states}.")
        classes = closed_classes(self.generators(np.ones(len(self.rate_names)), np.ones(1))[0])
        if len(classes) > 1:
            first, second = (self.states[states[0]] for states in classes[:2])
            raise ValueError(
                f"No steps lead from {first!r} to {second!r} or back. Check the spelling of the states, and "
                "give both directions of each reaction."
            )

    def constants(self, rates: Mapping[str, float], name: str = "rates", complete: bool = True) -> Array:
        """Return `rates` in the order of `rate_names`, with NaN for those left out."""
        if not isinstance(rates, Mapping):
            raise ValueError(
                f"{name} must map rate names to values, such as {{{self.rate_names[0]!r}: 1.0}}."
            )
        if unknown := [key for key in rates if key not in self.rate_names]:
            raise ValueError(f"{name} has {unknown[0]!r}, but the network's rates are {self.rate_names}.")
        if complete and (missing := [key for key in self.rate_names if key not in rates]):
            raise ValueError(f"{name} lacks a value for {', '.join(missing)}.")
        return np.array(
            [checks.positive(rates[key], key) if key in rates else np.nan for key in self.rate_names]
        )

    def generators(self, constants: Array, concentrations: Array) -> Array:
        """Return the micro-generator at each concentration, for constants in the order of `rate_names`."""
        stack = np.zeros((len(concentrations), len(self.states), len(self.states)))
        for step in self.steps:
            source, target = self.states.index(step.source), self.states.index(step.target)
            rate = constants[self.rate_names.index(step.rate)] * concentrations**step.ligands
            stack[:, source, target] += rate
            stack[:, source, source] -= rate
        return stack

    def apparent_rates(self, rates: Mapping[str, float], concentrations: ArrayLike) -> ApparentRates:
        """Return k_on and k_off for the free ligand concentration just after each injection."""
        ligand = checks.positive_array(concentrations, "concentrations").ravel()
        models, gaps = [], []
        for concentration, generator in zip(
            ligand, self.generators(self.constants(rates), ligand), strict=True
        ):
            try:
                model, gap = unbound_and_bound(generator, self.states.index(self.unbound))
            except ValueError as error:
                text = (
                    f"At the concentration {concentration:g} the network has no two-state projection. {error}"
                )
                raise ValueError(text) from None
            models.append(model)
            gaps.append(gap)
        binding, release = np.array([model.exit_rates for model in models]).T
        bound = np.array([model.memberships[:, 1] for model in models])
        return ApparentRates(ligand, binding / ligand, release, np.array(gaps), bound)


def bind_then_rearrange() -> BindingNetwork:
    """Return the scheme free <-> bound <-> rearranged, with the rates r12 (binding), r21, r23 and r32."""
    return BindingNetwork(
        [
            Step("free", "bound", "r12", ligands=1),
            Step("bound", "free", "r21"),
            Step("bound", "rearranged", "r23"),
            Step("rearranged", "bound", "r32"),
        ]
    )


def _checked(entry: Any) -> Step:
    if not isinstance(entry, tuple | list) or len(entry) not in (3, 4) or not isinstance(entry[2], str):
        raise ValueError(
            f"A step is (source, target, rate name) or (source, target, rate name, 1), not {entry!r}."
        )
    step = Step(*entry)
    checks.whole_number(step.ligands, f"The number of ligands in step {step.rate!r}", minimum=0)
    if step.source == step.target:
        raise ValueError(f"Step {step.rate!r} leads from {step.source!r} to itself.")
    return step
