"""What every kind of trajectory offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..features.atoms import Indices
from ..features.kernels import Floats


class Block(NamedTuple):
    """Some frames. Lengths are in Angstrom, times in ps; unknown times and steps are NaN."""

    positions: NDArray[np.float32]
    boxes: Floats
    times: Floats
    steps: Floats
    #: False for a frame without positions, or one that the end of the file cuts short.
    present: NDArray[np.bool_]

    @classmethod
    def empty(cls, n_frames: int, n_atoms: int) -> Block:
        """Return a block to be filled in."""
        positions = np.empty((n_frames, n_atoms, 3), np.float32)
        times, steps = np.full((2, n_frames), np.nan)
        return cls(positions, np.zeros((n_frames, 3, 3)), times, steps, np.ones(n_frames, bool))

    def take(self, rows: Indices) -> Block:
        """Return a copy of some frames."""
        return Block(
            self.positions[rows], self.boxes[rows], self.times[rows], self.steps[rows], self.present[rows]
        )


@dataclass(frozen=True)
class Timing:
    """Where a source's times come from, and whether they are sure, need judging, or are no real times."""

    origin: str = "the time stamps"
    trust: Literal["sure", "judge", "never"] = "judge"


class Source(ABC):
    """Frames of one file or array. Sources are small enough to be sent to other processes."""

    name: str
    n_atoms: int
    timing = Timing()

    @abstractmethod
    def survey(self) -> tuple[Indices, bool]:
        """Return the address of each frame, and whether a broken last frame was left out."""

    def beginning(self) -> Indices:
        """Return the addresses of the first few frames."""
        return self.survey()[0][:100]

    @abstractmethod
    def read(self, addresses: Indices, atoms: Indices) -> Block:
        """Read frames at rising addresses, which need not be consecutive; `atoms` are sorted too."""
