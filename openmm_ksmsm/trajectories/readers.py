"""Frames from MDAnalysis's own readers: any format, transformations, arrays in memory."""

from __future__ import annotations

import os
import warnings
from functools import lru_cache
from typing import Any

import numpy as np

from ..features.atoms import Indices
from ..features.geometry import box_vectors
from ..features.structure_files import READER_LOCK, reading
from .dcd import DcdFile
from .source import Block, Source, Timing


def timing_of(reader: Any) -> Timing:
    """Say what a reader's times are worth."""
    formats = np.atleast_1d(getattr(reader, "format", "")).tolist()
    if "LAMMPSDUMP" in formats:
        return Timing("LAMMPS's step numbers", "never")
    # Amber's engines write true times; converters write 1 ps when they know none.
    if getattr(getattr(reader, "trjfile", None), "program", "") in (b"pmemd", b"sander", "pmemd", "sander"):
        return Timing(trust="sure")
    return Timing("the DCD header") if "DCD" in formats else Timing()


def copy_frame(ts: Any, atoms: Indices, block: Block, dimensions: Any, row: int) -> None:
    """Put an MDAnalysis timestep into a row of `block`, and its box into that row of `dimensions`."""
    block.present[row] = ts.has_positions
    if ts.has_positions:
        ts.positions.take(atoms, axis=0, out=block.positions[row])
    dimensions[row] = 0 if ts.dimensions is None else ts.dimensions
    # `ts.time` would invent 1 ps where the file has no time.
    block.times[row] = ts.data.get("time", np.nan)
    step = ts.data.get("step")
    block.steps[row] = step if isinstance(step, int | np.integer) else np.nan


class OpenReader(Source):
    """The frames `first` to `stop` of a reader, with its transformations. Addresses are its frame numbers."""

    def __init__(self, reader: Any, name: str, timing: Timing, first: int, stop: int) -> None:
        self.name, self.n_atoms, self.timing = name, reader.n_atoms, timing
        self._reader, self._first, self._stop = reader, first, stop

    def survey(self) -> tuple[Indices, bool]:
        # MDAnalysis drops the broken end of a DCD file without a word.
        dcd = DcdFile.open(self.name) if os.path.isfile(self.name) else None
        return np.arange(self._first, self._stop), dcd is not None and dcd.survey()[1]

    def read(self, addresses: Indices, atoms: Indices) -> Block:
        block, dimensions = Block.empty(len(addresses), len(atoms)), np.zeros((len(addresses), 6))
        with READER_LOCK, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Reader has no dt|seek failed|.* CRYST1 record")
            for row, frame in enumerate(addresses.tolist()):
                try:
                    ts = self._reader._read_frame(frame)
                except (OSError, EOFError, ValueError, IndexError, StopIteration) as error:
                    if frame < self._stop - 1:
                        raise ValueError(
                            f"Cannot read frame {frame - self._first:,} of {self.name}: {error}"
                        ) from error
                    block.present[row] = False
                else:
                    copy_frame(self._reader._apply_transformations(ts), atoms, block, dimensions, row)
        block.boxes[:] = box_vectors(dimensions)
        return block


class AnyFile(Source):
    """A file in any format that MDAnalysis reads, opened only in the process that reads it."""

    def __init__(self, path: str, n_atoms: int) -> None:
        self.name, self.n_atoms = path, n_atoms
        opened = self._opened()
        self.n_atoms, self.timing = opened.n_atoms, opened.timing

    def _opened(self) -> OpenReader:
        status = os.stat(self.name)
        return _open(self.name, self.n_atoms, status.st_size, status.st_mtime_ns)

    def survey(self) -> tuple[Indices, bool]:
        return self._opened().survey()

    def read(self, addresses: Indices, atoms: Indices) -> Block:
        return self._opened().read(addresses, atoms)


@lru_cache(maxsize=4)  # Opening a text format means reading all of it.
def _open(path: str, n_atoms: int, *version: int) -> OpenReader:
    from MDAnalysis.coordinates.core import get_reader_for

    with reading(path):
        reader = get_reader_for(path, "LAMMPSDUMP" if path.endswith(".lammpstrj") else None)(
            path, n_atoms=n_atoms
        )
        return OpenReader(reader, path, timing_of(reader), 0, reader.n_frames)


class InMemory(Source):
    """Arrays of (frames, atoms, 3) positions and (frames, 6) box dimensions, `spacing` ps apart."""

    def __init__(self, positions: Any, dimensions: Any, name: str, spacing: float, timing: Timing) -> None:
        self.name, self.n_atoms, self.timing = name, positions.shape[1], timing
        self._positions, self._dimensions, self.spacing = positions, dimensions, spacing

    def survey(self) -> tuple[Indices, bool]:
        return np.arange(len(self._positions)), False

    def read(self, addresses: Indices, atoms: Indices) -> Block:
        block = Block.empty(len(addresses), len(atoms))
        block.positions[:] = self._positions[np.ix_(addresses, atoms)]
        block.boxes[:] = box_vectors(self._dimensions[addresses])
        block.times[:] = self.spacing * addresses
        return block
