"""PCCA+, macro-rates, rebinding and passage times: matrices in, `MacroModel` out.

Importing this package loads NumPy only; SciPy follows on first use.
"""

from .clustering import MacroWarning, pcca
from .flux import Pathway, ReactiveFlux, reactive_flux
from .generators import nearest_generator
from .model import Candidate, MacroModel
from .rebinding import MinimalRebinding, minimal_rebinding
from .simplex import memberships_from_basis

__all__ = [
    "Candidate",
    "MacroModel",
    "MacroWarning",
    "MinimalRebinding",
    "Pathway",
    "ReactiveFlux",
    "memberships_from_basis",
    "minimal_rebinding",
    "nearest_generator",
    "pcca",
    "reactive_flux",
]
