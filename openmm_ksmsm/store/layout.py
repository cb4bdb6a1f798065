"""The files of a run store, and the two ways of writing them that survive a kill at any moment."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = "openmm_ksmsm run"
VERSION = 1

HEADER = "run.json"
PROGRESS = "progress.json"
FEATURES = "features.bin"
CLOCK = "clock.bin"
SAMPLE = "sample.bin"
HISTORY = "history.jsonl"
EVENTS = "events.jsonl"
MODEL = "model.ksmsm"
LOCK = "writer.lock"
REWOUND = "rewound"

FEATURE_TYPE = np.dtype("<f4")
CLOCK_TYPE = np.dtype([("step", "<i8"), ("time", "<f8")])

#: Seconds between a writer's commits. Each also shows that the writer is alive.
COMMIT_PERIOD = 2.0


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path whose content then replaces `path` in one step."""
    draft = path.with_name(f".{path.name}.part")
    yield draft
    with open(draft, "r+b") as file:
        os.fsync(file.fileno())
    os.replace(draft, path)


def write_json(path: Path, content: Any) -> None:
    """Replace `path`, so that a reader finds the old content or the new, never a mixture."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(content), encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """Read a file written by `write_json`."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged ({error}); restore it from a copy.") from error


def write_at(path: Path, offset: int, content: bytes | memoryview) -> None:
    """Write into a file that only ever grows: shrinking it would crash readers that have it mapped."""
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(content)


def read_lines(path: Path, start: int, end: int) -> list[dict[str, Any]]:
    """Read the JSON lines between two byte offsets."""
    if end <= start:
        return []
    with open(path, "rb") as file:
        file.seek(start)
        try:
            return [json.loads(line) for line in file.read(end - start).splitlines()]
        except ValueError as error:
            raise ValueError(f"{path} is damaged ({error}); restore it from a copy.") from error
