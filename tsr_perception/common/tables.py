"""A streaming CSV reader, for tables as publishers, loggers and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO, TypeVar

from tsr_perception.common.errors import InputError

MAX_TEXT_BYTES = 256_000_000
SEPARATORS = ";,\t|"
MAX_HEADER_ROW = 1000
SAMPLE_CHARS = 65_536  # The separator and the decimal mark are inferred from this prefix.
Columns = tuple[str, ...]
Rows = Iterator[tuple[str, list[str]]]
Records = Iterator[tuple[str, dict[str, str]]]
Layout = TypeVar("Layout")

_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
_DECIMAL_POINT = re.compile(r"[+-]?\d+\.\d+")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # Its mark could separate thousands.
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,'\u2019\s]\d{3})+([.,]\d*)?")


class _DecimalCommaCell(str):
    """A cell such as 1,234 or 1.234 in a table whose decimal mark is the comma."""


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over {MAX_TEXT_BYTES // 10**6} MB; split it")


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    check_size(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_text(path: Path) -> str:
    with _open_text(path) as file:
        return file.read()


def _read_sample(path: Path) -> str:
    with _open_text(path) as file:
        return file.read(SAMPLE_CHARS)


def _rank_separators(sample: str) -> list[str]:
    """Return the candidate separators, the most likely first."""
    ranked = sorted(SEPARATORS, key=sample.count, reverse=True)
    line_count = sum(map(bool, sample.splitlines()))
    is_space_separated = 2 * sample.count(ranked[0]) < line_count < 2 * sample.count(" ")
    return [" ", *ranked] if is_space_separated else [*ranked, " "]


def _has_decimal_commas(sample: str, separator: str) -> bool:
    reader = csv.reader(sample.replace("\0", " ").splitlines(), delimiter=separator)
    cells = {cell.strip() for row in reader for cell in row}
    unambiguous = [cell for cell in cells if not _AMBIGUOUS.fullmatch(cell)]
    if any(map(_DECIMAL_POINT.fullmatch, unambiguous)):
        return False
    # Spreadsheets separate by semicolons in the locales whose decimal mark is the comma.
    return any(map(_DECIMAL_COMMA.fullmatch, cells if separator == ";" else unambiguous))


def _split_rows(path: Path, sample: str, separator: str) -> Rows:
    has_decimal_commas, prefix = _has_decimal_commas(sample, separator), f"{path}, line "
    with _open_text(path) as file:
        lines = (line.replace("\0", " ") for line in file)  # Some loggers pad cells with NUL.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                cells = list(map(str.strip, row))
                if has_decimal_commas:
                    cells = [_DecimalCommaCell(x) if _AMBIGUOUS.fullmatch(x) else x for x in cells]
                if any(cells):
                    yield f"{prefix}{reader.line_num}", cells
        except csv.Error as error:
            raise InputError(f"{prefix}{reader.line_num}: {error}") from error


def read_rows(path: Path) -> Rows:
    """Return each non-empty row as (file and line, cells)."""
    sample = _read_sample(path)
    return _split_rows(path, sample, _rank_separators(sample)[0])


def _check_cell_counts(body: Rows, column_count: int) -> Rows:
    """Reject a comma-separated row that an unquoted decimal comma has lengthened."""
    for location, cells in body:
        if len(cells) > column_count and any(map(str.isdigit, cells[column_count:])):
            raise InputError(f"{location}: more cells than columns; write decimals with a point")
        yield location, cells


def find_header(
    path: Path, parse_header: Callable[[list[str]], Layout | None]
) -> tuple[Layout, list[str], Rows] | None:
    """Find the first row that `parse_header` accepts.

    Return its result, that row's cells and the rows below, or None if it accepts no row.
    """
    sample = _read_sample(path)
    for separator in _rank_separators(sample):  # Decimal commas can outnumber the separators.
        body = _split_rows(path, sample, separator)
        for _, header in islice(body, MAX_HEADER_ROW):
            if (layout := parse_header(header)) is not None:
                body = _check_cell_counts(body, len(header)) if separator == "," else body
                return layout, header, body
    return None


def _build_records(body: Rows, header: list[str], required: Columns) -> Records:
    keys = [cell.lower() for cell in header]
    for location, cells in body:
        record = dict(zip(keys, cells, strict=False))
        for name in required:
            if not record.get(name.lower()):
                raise InputError(f"{location}: the {name} column is empty")
        yield location, record


def find_records(path: Path, forms: Sequence[Columns]) -> tuple[Columns, Records]:
    """Return the first of `forms` that a header names, and the rows below, keyed in lower case."""

    def match_form(header: list[str]) -> Columns | None:
        names = {cell.lower() for cell in header}
        return next((form for form in forms if names.issuperset(map(str.lower, form))), None)

    if not (table := find_header(path, match_form)):
        expected = "; or ".join(map(", ".join, forms))
        raise InputError(f"{path} has no header with the columns {expected}")
    form, header, body = table
    return form, _build_records(body, header, form)


def read_records(path: Path, required: Columns) -> Records:
    return find_records(path, [required])[1]


def _make_ambiguity_error(cell: str, location: str) -> InputError:
    integer, decimal = re.sub("[.,]", "", cell), cell.replace(",", ".")
    return InputError(f"{location}: {cell!r} is ambiguous; write {integer} or {decimal}0")


def parse_number(cell: str, location: str) -> float:
    """Parse a finite number with a decimal point or comma. Thousands separators are rejected."""
    text = cell.replace("\u2212", "-")
    if ("," in text) != isinstance(cell, _DecimalCommaCell) and _AMBIGUOUS.fullmatch(cell):
        raise _make_ambiguity_error(cell, location)
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if math.isfinite(value):
        return value
    if _GROUPED.fullmatch(text):
        raise InputError(f"{location}: {cell!r} has thousands separators; save it without them")
    raise InputError(f"{location}: {cell!r} is not a number")


def parse_pixels(cell: str, location: str) -> float:
    """Parse a pixel coordinate, for which 1.024 is as likely to mean 1024 as a fraction."""
    if _AMBIGUOUS.fullmatch(cell):
        raise _make_ambiguity_error(cell, location)
    return parse_number(cell, location)


def parse_label(cell: str, labels: Sequence[str], location: str) -> str:
    index = parse_number(cell, location)
    if not index.is_integer() or not 0 <= index < len(labels):
        raise InputError(f"{location}: class {cell} is not one of 0 to {len(labels) - 1}")
    return labels[int(index)]
