"""Reading text tables: CSV, TSV, PLUMED's COLVAR and GROMACS's xvg."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from .dialect import Dialect, sniff
from .header import FIELDS, parse_header
from .table import Table

_PREVIEW = 60  # Lines that decide the layout.
_BATCH = 4_000_000  # Characters converted at a time.
_ODD = re.compile(r"[#@&a-df-zA-DF-Z]")  # What no row of plain numbers holds.
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|[A-Z/0]+[!?])")
_TRAILING_COMMENT = re.compile(r"(?:\s#(?!N/A|[A-Z/0]+[!?])|#!).*")
_FILLER = ' \t\n;,|"\x1a'


def open_text(path: Path) -> IO[str]:
    """Open a text file that may be compressed with gzip."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def read_text(path: Path) -> list[Table]:
    """Return the tables in a text file: one, and another wherever a header is repeated."""
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip(_FILLER))
        try:
            tables = list(_tables(lines, str(path)))
        except EOFError as error:
            raise ValueError(f"{path} is cut short: {error}. Unpack what is left with gunzip.") from error
    return tables


def _is_comment(line: str) -> bool:
    text = line.lstrip(_FILLER)
    return text.startswith(("#", "@", "&", "```")) and not _SPREADSHEET_ERROR.match(text)


def _tables(lines: Iterator[tuple[int, str]], source: str) -> Iterator[Table]:
    above, preview = _preview(lines, source)
    dialect = sniff([line for _, line in preview[-_PREVIEW // 2 :]])
    rows = [dialect.split(line) for _, line in preview]
    first = _first_row(rows, dialect, source)
    start = preview[first][0]
    heading = [line.strip(" \n") for number, line in above if number < start]
    if len(rows[first]) == 1 and dialect.decimal == "," and '"' not in preview[first][1]:
        if heading and "," in heading[-1]:
            dialect = Dialect(",", ".")  # Two columns of whole numbers.
        elif not heading:
            raise ValueError(
                f"{source}, line {start}: {rows[first][0]!r} may be one number or two. "
                "Add a first line that names the columns."
            )
    names = [line for line in heading[-2:] if len(dialect.split(line)) > 1]
    repeats = {line.strip() for line in heading if line in names or not _is_comment(line)}

    sections = [_Section(source, dialect, heading)]
    comments: list[str] = []
    for number, line in chain((item for item in above if item[0] >= start), lines):
        # Nearly all lines are plain rows, so those are recognised with the least work.
        if not comments and line[-2:-1].isdigit() and not _ODD.search(line):
            sections[-1].add(number, line)
            continue
        row, rest = _split_off_header(line, repeats)
        if row:
            if any(text in repeats or text.startswith("&") or FIELDS.search(text) for text in comments):
                named = any(FIELDS.search(text) for text in comments)
                sections.append(_Section(source, dialect, comments if named else sections[-1].heading))
                sections[-1].is_new_set = any(text.startswith("&") for text in comments)
            comments = []
            sections[-1].add(number, row)
        if rest:
            comments.append(rest)
        # GROMACS labels the shared axis of a stack of graphs only in the last of them.
        if rest.startswith("@") and "xaxis" in rest and "label" in rest:
            heading.insert(0, rest)
    tables = [table for section in sections if (table := section.finish())]
    if not tables:
        raise ValueError(f"{source} holds no complete row of numbers.")
    yield from [_side_by_side(tables)] if any(section.is_new_set for section in sections) else tables


def _preview(
    lines: Iterator[tuple[int, str]], source: str
) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """Return the file's first lines, and those of them that are no comments, up to a second header."""
    seen: list[tuple[int, str]] = []
    preview: list[tuple[int, str]] = []
    for number, line in lines:
        if "\0" in line and not preview:
            raise ValueError(f"{source} is not UTF-8 text. Save it as CSV (UTF-8) or as a NumPy .npy file.")
        seen.append((number, line))
        if (FIELDS.search(line) or line.startswith("@")) and all(_ODD.search(row) for _, row in preview):
            preview = []  # Those were titles.
        if not _is_comment(line):
            preview.append((number, _TRAILING_COMMENT.sub("", line).rstrip("\n")))
        if len(preview) == _PREVIEW or (len(preview) > 1 and FIELDS.search(line)):
            break
    if not preview:
        raise ValueError(f"{source} holds no rows of numbers.")
    return seen, preview


def _first_row(rows: list[list[str]], dialect: Dialect, source: str) -> int:
    """Return where the numbers begin, below any title and names."""
    shapes = [tuple(dialect.number(cell) is not None for cell in row) for row in rows]
    usual = Counter(shape for shape in shapes if any(shape)).most_common(1)
    if not usual:
        raise ValueError(f"{source} holds no rows of numbers; it begins with {' '.join(rows[0])[:40]!r}.")
    for index, (row, shape) in enumerate(zip(rows, shapes, strict=True)):
        cells = [cell for cell, numeric in zip(row, usual[0][0], strict=False) if numeric]
        texts = sum(map(dialect.is_text, cells))
        # Between the names and other rows, a line with a bad cell is a row too, and gets reported.
        between = 0 < index < len(rows) - 1 and not any(shapes[index - 1]) and any(shapes[index + 1])
        if (
            any(shape)
            and (not texts or (between and 2 * texts < len(cells)))
            and (len(row) > 1 or len(usual[0][0]) == 1)
        ):
            filled = [cell for cell in row if cell]
            counts_columns = index == 0 and filled == [str(column) for column in range(len(filled))]
            # pandas names unnamed columns 0, 1, 2, ...
            if not (counts_columns and len(rows) > 1 and not all(cell.isdigit() for cell in rows[1])):
                return index
    return shapes.index(usual[0][0])


def _split_off_header(line: str, repeats: set[str]) -> tuple[str, str]:
    """Return the row in a line, and its comment or header. A row that a header cuts has no newline."""
    text = line.strip()
    if _is_comment(line) or text in repeats:
        return "", text
    if match := FIELDS.search(line):
        return line[: match.start()], match[0]
    for header in repeats:
        if text.endswith(header) and len(header) > 3:
            return line[: line.rindex(header)], header
    return _TRAILING_COMMENT.sub("", line), ""


def _side_by_side(tables: list[Table]) -> Table:
    """Join Grace's data sets, which are different quantities at the same times."""
    first = tables[0]
    if not all(np.array_equal(table.values[:, 0], first.values[:, 0]) for table in tables):
        raise ValueError(f"{first.source} holds data sets at different times; put each in a file of its own.")
    names = [f"set {n} {name}" for n, table in enumerate(tables, 1) for name in table.names[1:]]
    values = np.hstack([first.values[:, :1], *(table.values[:, 1:] for table in tables)])
    return replace(first, values=values, names=(first.names[0], *names))


def _code(text: str) -> int:
    """Return a number that stands for `text`, whether or not its commas were swapped with points."""
    return zlib.crc32(text.strip().replace(",", ".").encode())


class _Section:
    """Collects the rows under one header, and converts them in batches."""

    def __init__(self, source: str, dialect: Dialect, heading: list[str]) -> None:
        self.source, self.dialect, self.heading = source, dialect, heading
        self.is_new_set = False
        self.numbers: list[int] = []
        self.lines: list[str] = []
        self.size = 0
        self.batches: list[tuple[NDArray[np.int64], NDArray[np.float64]]] = []
        self.width = 0
        self.texts: list[int] = []
        self.misfits: dict[int, tuple[int, str]] = {}

    def add(self, number: int, line: str) -> None:
        if self.size > _BATCH and len(self.lines) > 2 * _PREVIEW:
            # The last rows stay, to judge whether the very last is complete.
            self._convert(len(self.lines) - _PREVIEW)
        self.numbers.append(number)
        self.lines.append(line)
        self.size += len(line)

    def finish(self) -> Table | None:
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
        *before, last = (self.dialect.split(line) for line in self.lines[-_PREVIEW:])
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
            self._learn_columns(lines[:_PREVIEW])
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
        if self.dialect == Dialect(",", ","):
            raise ValueError("Only the quotes tell the separators from the decimal marks.")
        values = np.loadtxt(
            lines if self.dialect.decimal == "." else self.dialect.with_points("".join(lines)).splitlines(),
            delimiter=self.dialect.separator,
            converters=dict.fromkeys(self.texts, _code),
            comments=None,
            quotechar='"',
            ndmin=2,
        )
        if values.shape != (len(lines), self.width):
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
