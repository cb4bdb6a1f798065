"""Opening files with MDAnalysis, with errors that name the file."""

from typing import Any


def open_universe(topology: str) -> Any:
    """Return a universe of one topology or structure file."""
    import MDAnalysis

    return MDAnalysis.Universe(topology, to_guess=())
