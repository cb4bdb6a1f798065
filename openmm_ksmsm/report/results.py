"""A folder of results."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .export import write_csv
from .page import write_report

if TYPE_CHECKING:
    from ..model import Model


def write_results(model: Model, folder: str | PathLike[str], **options: Any) -> Path:
    """Write the model, its CSV files, its structures and its report into `folder`; return the report's path.

    They replace those of an earlier model there. `options` are those of `write_report`.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder / "model.ksmsm")
    write_csv(model, folder)
    # An earlier model may have had more states.
    for stale in folder.glob("state_*.pdb"):
        if stale.stem.removeprefix("state_").isdigit():
            stale.unlink()
    if model.structures:
        model.write_structures(folder)
    return write_report(model, folder / "report.html", **options)
