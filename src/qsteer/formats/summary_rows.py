"""Finds the rows that a spreadsheet adds to its data: a total, a mean and the like."""

import re
from collections.abc import Collection

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.formats.table import Table
from qsteer.formats.table_numbers import last_digit

_WORDS = {
    "sum": r"(grand |sub[ -]?)?totals?|sum|summe|gesamt",
    "mean": r"mean|average|avg|mittelwert|moyenne",
    "median": r"median",
    "spread": r"s\.?d|st(d|andard)?[ ._]*(dev|deviation|err|error)|std|s\.?e\.?m?",
    "min": r"min(imum)?",
    "max": r"max(imum)?",
    "count": r"count|n",
}
_ANY_WORD = "|".join(f"(?P<{kind}>{words})" for kind, words in _WORDS.items())
_LABEL = re.compile(rf"(.*?\s)??({_ANY_WORD})\b.*", re.IGNORECASE)
_SURE_LABEL = re.compile(rf"({_WORDS['sum']}|{_WORDS['mean']})[.:]?", re.IGNORECASE)
_MOST_IN_A_ROW = 12


def summary_rows(table: Table, wanted: Collection[str]) -> tuple[BoolArray, BoolArray]:
    """The rows that summarise others, by their label and their numbers; and those in doubt.

    A row is in doubt if it alone has a label such as Total, and its numbers do not bear that out.
    The labels that are `wanted` are taken for data.
    """
    summary, doubtful = np.zeros((2, len(table.lines)), bool)
    labelled, is_data = list[tuple[re.Match[str], IntArray]](), np.ones(len(summary), bool)
    for column in np.flatnonzero(table.text.any(axis=0)).tolist():
        names, which = table.distinct(column)
        matches = enumerate(map(_LABEL.fullmatch, names))
        labels = {i: found for i, found in matches if found and found[0] not in wanted}
        rows: IntArray = np.flatnonzero(np.isin(which, list(labels)))
        rows, is_data[rows] = rows[np.argsort(which[rows], kind="stable")], False
        by_label = np.split(rows, np.flatnonzero(np.diff(which[rows])) + 1)
        labelled += zip(labels.values(), by_label, strict=False)
    for found, rows in labelled if is_data.any() else ():
        kind = next(kind for kind, word in found.groupdict().items() if word)
        summary[rows] |= all(_summarises(table, row, kind, is_data) for row in rows.tolist())
        doubtful[rows] |= len(rows) == 1 and bool(_SURE_LABEL.fullmatch(found[0]))
    return summary, doubtful & ~summary


def _summarises(table: Table, row: int, kind: str, is_data: BoolArray) -> bool:
    """Whether a row's numbers are this statistic of the rows just above it, or of all the data."""
    columns = np.flatnonzero(np.isfinite(table.values[row]))
    values = table.values[row, columns]
    last_digits = np.array([last_digit(cell) for cell in table.cells[row, columns]])
    end = row
    while end and row - end < _MOST_IN_A_ROW and not is_data[end - 1]:
        end -= 1
    start = end
    while start and is_data[start - 1]:
        start -= 1
    at_an_end = min(row, len(is_data) - row) <= _MOST_IN_A_ROW
    for rows in (slice(start, end), is_data)[: 1 + at_an_end]:
        block = table.values[rows][:, columns]
        for data in (block, block[1:]):  # The top row may hold the x values.
            for statistic, blur in (
                _statistics(kind, data) if len(data) > 1 and len(columns) else ()
            ):
                if (np.abs(statistic - values) <= blur * last_digits + 1e-6 * np.abs(values)).all():
                    return True
    return False


def _statistics(kind: str, block: FloatArray) -> list[tuple[FloatArray, FloatArray | float]]:
    """Those of a kind, each with how many units of its last digit rounding may move it."""
    data = np.ma.masked_invalid(block)
    count = data.count(axis=0)
    match kind:
        case "sum":
            return [(data.sum(axis=0).filled(0), np.sqrt(count))]
        case "count":
            return [(count.astype(float), 0.0)]
        case "spread":
            deviation = data.std(axis=0, ddof=1)
            found = [deviation, data.std(axis=0), deviation / np.sqrt(count)]
        case _:
            found = [getattr(np.ma, kind)(data, axis=0)]
    return [(each.filled(np.nan), 0.75) for each in found]
