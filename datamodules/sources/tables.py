"""CSV tables as people keep them in a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from datamodules.errors import InputError
from datamodules.sources.formats.annotation import LabelError
from datamodules.sources.formats.content import read_text

_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def read_table(path: Path, columns: Sequence[str], option: str) -> list[tuple[int, dict[str, str]]]:
    """Each filled row's line number and its cells under `columns`. `option` is what named the file."""
    try:
        text = read_text(path)
        # Where the decimal mark is a comma, a spreadsheet saves the table with semicolons.
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        rows = [
            [cell.strip() for cell in row] for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        ]
    except (LabelError, csv.Error) as error:
        raise InputError(f"{option} {path}: {error}.") from error
    numbered = [(line, row) for line, row in enumerate(rows, 1) if any(row)]
    header = [cell.lower() for cell in numbered[0][1]] if numbered else []
    if not set(columns) <= set(header):
        raise InputError(f"{option} {path} must start with the columns {' and '.join(columns)}.")
    return [(line, dict.fromkeys(columns, "") | dict(zip(header, row, strict=False))) for line, row in numbered[1:]]


def open_table(path: Path | str) -> io.TextIOWrapper:
    """For writing. The byte order mark is what makes Excel read the text as UTF-8."""
    return Path(path).open("w", encoding="utf-8-sig", errors="replace", newline="")


def path_cell(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula; "./" keeps it text, and the same path."""
    return "./" * name.startswith(_FORMULA_STARTS) + name


def text_cell(text: str) -> str:
    return "'" * text.startswith(_FORMULA_STARTS) + text
