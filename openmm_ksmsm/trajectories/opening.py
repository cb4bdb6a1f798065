"""Opening files, with errors that name the file."""

from __future__ import annotations

import os
from typing import Any

from .dcd import DcdFile
from .readers import AnyFile, reading
from .source import Source
from .xtc import XtcFile

_WITHOUT_NAMES = (".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".mdcrd", ".trj", ".tng", ".h5md", ".trz")


def open_universe(topology: str) -> Any:
    """Return a universe of one topology or structure file."""
    import MDAnalysis

    if topology.lower().endswith(_WITHOUT_NAMES):
        raise ValueError(
            f"{topology} holds no atom names; give a topology (PDB, GRO, PSF, PRMTOP, ...) first."
        )
    _require_content(topology)
    with reading(topology):
        return MDAnalysis.Universe(topology, to_guess=("types",))


def open_in_bulk(path: str) -> Source | None:
    """Return a source that reads whole blocks at once, if the file's format has one."""
    return XtcFile.open(path) or DcdFile.open(path)


def open_trajectory(path: str, n_atoms: int) -> Source:
    """Open a trajectory file that must hold `n_atoms` atoms."""
    _require_content(path)
    source = open_in_bulk(path) or AnyFile(path, n_atoms)
    if source.n_atoms != n_atoms:
        raise ValueError(
            f"{path} has {source.n_atoms:,} atoms, but the topology has {n_atoms:,}. "
            "Give a topology of exactly the atoms that were written."
        )
    return source


def _require_content(path: str) -> None:
    if not os.path.getsize(path):
        raise ValueError(f"{path} is empty.")
