"""The projection of any binding kinetics on the two macro-states unbound and bound."""

import warnings
from dataclasses import replace

import numpy as np

from ..macro import MacroModel, MacroWarning, pcca
from ..macro.chains import Array, closed_classes

#: With a smaller spectral gap than this, a second process is about as slow as binding.
LEAST_GAP = 3.0


def unbound_and_bound(generator: Array, unbound: int) -> tuple[MacroModel, float]:
    """Return the two-state model in which micro-state `unbound` leans to state 0, and its spectral gap."""
    # After a step with no way back, the states before it have no stationary weight but still count.
    weights = None if len(closed_classes(generator)[0]) == len(generator) else np.ones(len(generator))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MacroWarning)
        model = pcca(generator, 2, generator=True, weights=weights)
    if model.assignments[unbound] == 1:
        model = replace(
            model,
            memberships=model.memberships[:, ::-1],
            **{
                name: np.flip(getattr(model, name))
                for name in ("overlap", "rate_matrix", "projected_rate_matrix", "stationary_distribution")
            },
        )
    return model, model.candidates[0].gap or np.inf
