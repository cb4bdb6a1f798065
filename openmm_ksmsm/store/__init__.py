"""The folder in which a reporter keeps a run. One process writes it while any number read it."""

from .records import Estimate, Event
from .run import Run, is_run

__all__ = ["Estimate", "Event", "Run", "is_run"]
