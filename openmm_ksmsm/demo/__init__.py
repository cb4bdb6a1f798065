"""A small real simulation that needs no input file."""

from .alanine import alanine_dipeptide, alanine_simulation

__all__ = ["alanine_dipeptide", "alanine_simulation"]
