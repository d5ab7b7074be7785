"""A delimited text file, split into rows of cells."""

import csv
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from qsteer.errors import InputError
from qsteer.formats.table_numbers import MISSING, is_number, is_text

_DELIMITERS = "\t;|, "  # The less likely a mark is inside a cell, the earlier it comes.
_GROUPED = re.compile(r"\s*[+−-]?(\d+|\d{1,3}( \d{3})+)(\.\d*)?\s*")
_SAMPLED_LINES = 30
_SAMPLED_CHARACTERS = 2000
_NOT_TEXT = "is binary, or text that is not UTF-8. Save the table as 'CSV UTF-8'."

Row = tuple[str, ...]


@dataclass(frozen=True)
class Rows:
    """The rows that hold something, their line numbers, and the comment above the first one."""

    path: Path
    cells: list[Row]
    lines: list[int]
    comment: Row = ()


def read_rows(path: Path) -> Rows:
    lines = _read_lines(path)
    remarks = [i for i, line in enumerate(lines) if "#" in line and line.lstrip()[0] == "#"]
    comments = {i: lines[i].strip() for i in remarks}
    for i in comments:
        lines[i] = ""
    filled = [line for line in lines if line.strip()] or [""]
    sample = filled[:: -(-len(filled) // _SAMPLED_LINES)]
    delimiter = "," if _groups_thousands(filled[:_SAMPLED_LINES]) else _delimiter(sample)
    last = _split(filled[-1], delimiter) or ("",)
    for i, comment in comments.items():
        row = _split(comment, delimiter)
        is_label = row[0] != "#" and len(row) == len(last) > 1 and is_text(last[0])
        if row[0].lower() in MISSING or (is_label and is_number(row[-1])):
            lines[i] = comment
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]

    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    cells, starts, start = [], [], 1
    try:
        for record in reader:
            if record and (record[0].strip() or any(map(str.strip, record))):
                cells.append(tuple(record))
                starts.append(start)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: cannot split the row ({error}). Check its quotation marks."
        ) from None
    above = [comment for i, comment in comments.items() if starts and i < starts[0] - 1]
    return Rows(path, cells, starts, _split(above[-1].lstrip("# "), delimiter) if above else ())


def _read_lines(path: Path) -> list[str]:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the path of one table.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} {_NOT_TEXT}") from None
    if "\0" in text:
        raise InputError(f"{path} {_NOT_TEXT}")
    return text.split("\n")


def _split(line: str, delimiter: str) -> Row:
    """The cells of one line, leniently: it may be prose, or cut short."""
    try:
        return tuple(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    except csv.Error:
        return (line,)


def _delimiter(lines: list[str]) -> str:
    """The first mark that sets a number apart in at least half as many lines as any other."""
    lines = [line[:_SAMPLED_CHARACTERS].strip(" ") for line in lines]
    votes = {mark: sum(_separates(mark, line) for line in lines) for mark in _DELIMITERS}
    best = max(1, *votes.values(), sum(map(is_number, lines)))
    return next((mark for mark in _DELIMITERS if 2 * votes[mark] >= best), "\t")


def _groups_thousands(lines: list[str]) -> bool:
    """Under the header x,y the row 1,2 000 is not 1.2 and 0."""
    rows = [line[:_SAMPLED_CHARACTERS].split(",") for line in lines]
    titles = list(takewhile(lambda row: not any(map(_GROUPED.fullmatch, row)), rows))
    body = rows[len(titles) :]
    cells = [cell for row in body for cell in row]
    return (
        any(" " in cell.strip() for cell in cells)
        and all(_GROUPED.fullmatch(cell) or len(cell.split()) < 2 for cell in cells)
        and not any(mark in cell for cell in cells for mark in "\t;|")
        and any({len(title)} == {*map(len, body)} - {1} for title in titles)
    )


def _separates(mark: str, line: str) -> bool:
    words = line.split()
    if mark == "," and len(words) > 1 and all(is_number(word) for word in words if "," in word):
        return False  # These are decimal commas between spaces.
    if mark == "\t" and re.search(r"\d[,;]\t", line):
        return False  # These tabs only align the cells.
    cells = _split(line, mark)
    return len(cells) > 1 and any(map(is_number, cells))
