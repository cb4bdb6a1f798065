"""Turning the lines under one header into numbers."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from .dialect import Dialect
from .header import parse_header
from .table import Table

_SAMPLE = 60  # Rows that show what a row should look like.
_BATCH = 4_000_000  # Characters converted at a time.


def _code(text: str) -> int:
    """Return a number that stands for `text`, whether or not its commas were swapped with points."""
    return zlib.crc32(text.strip().replace(",", ".").encode())


class Section:
    """Collects the rows under one header, and converts them in batches."""

    def __init__(self, source: str, dialect: Dialect, heading: list[str]) -> None:
        self.source, self.dialect, self.heading = source, dialect, heading
        self.numbers: list[int] = []
        self.lines: list[str] = []
        self.size = 0
        self.batches: list[tuple[NDArray[np.int64], NDArray[np.float64]]] = []
        self.width = 0
        self.texts: list[int] = []
        self.misfits: dict[int, tuple[int, str]] = {}

    def add(self, number: int, line: str) -> None:
        """Take a row, and its line number."""
        if self.size > _BATCH and len(self.lines) > 2 * _SAMPLE:
            # The last rows stay, to judge whether the very last is complete.
            self._convert(len(self.lines) - _SAMPLE)
        self.numbers.append(number)
        self.lines.append(line)
        self.size += len(line)

    def finish(self) -> Table | None:
        """Return the table, or ``None`` if it has no complete row."""
        notes = []
        if self.lines and self._last_is_cut():
            notes.append(f"{self.source}: line {self.numbers.pop()} is half written and was left out.")
            self.lines.pop()
        if not self.lines:
            return None
        self._convert(len(self.lines))
        values = np.concatenate([values for _, values in self.batches])
        lines = np.concatenate([numbers for numbers, _ in self.batches])
        self.batches = []
        if (
            self.width > 1
            and self.misfits.get(self.width - 1) == (lines[0], "")
            and np.isnan(values[:, -1]).all()
        ):
            # Every row ends in a separator, unless the header has a name for this empty column.
            with suppress(ValueError):
                parse_header(self.heading, self.dialect, self.width - 1, self.source)
                values = values[:, :-1]
        header = parse_header(self.heading, self.dialect, values.shape[1], self.source)
        names = dict(enumerate(header.names))
        return Table(
            self.source,
            values,
            header.names,
            lines,
            frozenset(names[column] for column in self.texts),
            header.periods,
            {(line, names[column]): cell for column, (line, cell) in self.misfits.items() if column in names},
            header.program,
            header.title,
            tuple(notes),
        )

    def _last_is_cut(self) -> bool:
        *before, last = (self.dialect.split(line) for line in self.lines[-_SAMPLE:])
        ended = self.lines[-1].endswith("\n")
        if not before:
            return not ended
        if len(last) < min(map(len, before[-3:])):
            return not self.dialect.is_text(last[0]) or not ended

        def digits(row: list[str]) -> int:
            _, mark, decimals = row[-1].partition(self.dialect.decimal)
            return len(decimals) + 1 if mark else min(len(row[-1]), 1) - 1

        # Editors also leave out the final newline, so look at the last number itself.
        unreadable = self.dialect.number(last[-1]) is None and self.dialect.number(before[-1][-1]) is not None
        return not ended and (unreadable or digits(last) < min(map(digits, before)))

    def _convert(self, count: int) -> None:
        numbers, lines = self.numbers[:count], self.lines[:count]
        del self.numbers[:count], self.lines[:count]
        self.size = 0
        if not self.width:
            self._learn_columns(lines[:_SAMPLE])
        try:
            values = self._convert_at_once(lines)
        except ValueError:
            values = np.array(list(self._convert_by_cell(zip(numbers, lines, strict=True))))
        self.batches.append((np.array(numbers, dtype=np.int64), values))

    def _learn_columns(self, lines: list[str]) -> None:
        rows = [self.dialect.split(line) for line in lines]
        self.width = Counter(map(len, rows)).most_common(1)[0][0]
        for column, cells in enumerate(zip(*(row for row in rows if len(row) == self.width), strict=True)):
            if 2 * sum(map(self.dialect.is_text, cells)) > len(cells):
                self.texts.append(column)

    def _convert_at_once(self, lines: list[str]) -> NDArray[np.float64]:
        separator, count = self.dialect.separator, len(lines)
        if separator == self.dialect.decimal:
            raise ValueError("Only the quotes tell the separators from the decimal marks.")
        if separator and self.dialect.padded:
            lines, separator = [line.replace(separator, " ") for line in lines], None
        if self.dialect.decimal == ",":
            lines = self.dialect.with_points("".join(lines)).splitlines()
        values = np.loadtxt(
            lines,
            delimiter=separator,
            converters=dict.fromkeys(self.texts, _code),
            comments=None,
            quotechar='"',
            ndmin=2,
        )
        if values.shape != (count, self.width):
            raise ValueError("The number of columns changed.")
        return values

    def _convert_by_cell(self, lines: Iterable[tuple[int, str]]) -> Iterator[list[float]]:
        for number, line in lines:
            cells = self.dialect.split(line)
            if len(cells) == self.width + 1 and not cells[-1]:
                cells.pop()
            if len(cells) != self.width:
                raise ValueError(
                    f"{self.source}, line {number}: {len(cells)} cell(s) where other rows have {self.width} "
                    f"({line.strip()[:50]!r}). Correct or delete that line."
                )
            row = []
            for column, cell in enumerate(cells):
                value = _code(cell) if column in self.texts else self.dialect.number(cell)
                if value is None:
                    self.misfits.setdefault(column, (number, cell))
                row.append(np.nan if value is None else value)
            yield row
