"""Tells apart the curves of a long table, which has a row for each point of each curve."""

import re
import unicodedata
from collections.abc import Collection, Iterator

import numpy as np

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.errors import InputError
from qsteer.formats.table import Table

_NAMING = re.compile(
    r"(curve|sample|specimen|subject|patient|voxel|roi|series|set|run|trial|group|sensor|channel)"
    r"[ _.-]?(id|name|no\.?|number|index|#)?|name|label|(.*[ _.-])?id",
    re.IGNORECASE,
)
_SURELY_NAMING = re.compile(r"curve.*|.*(id|no\.?|number|index|#)", re.IGNORECASE)


def label_columns(
    table: Table, kept: BoolArray, data: list[int], taken: Collection[int], x: list[int]
) -> list[int]:
    """The columns whose values repeat, and are text or numbers under a title such as "sample".

    `data` are the columns of numbers, and `x` holds the one for x if that is known.
    """
    numeric, labels = set(data), []
    for column, title in enumerate(table.names):
        if column in taken:
            continue
        if column not in numeric:
            may_label = bool(table.text[:, column].any())
        elif may_label := bool(_NAMING.fullmatch(title)) and len(numeric | {*taken}) > 2:
            values = table.values[kept, column]
            at = next(other for other in (*x, *data, column) if other != column or len(data) == 1)
            # Against an x that only rises, "sample" is as likely to be a curve as to name them.
            is_plain = _SURELY_NAMING.fullmatch(title) or not is_monotonic(table.values[kept, at])
            may_label = is_plain and not (np.abs(np.modf(values)[0]) > 0).any()
        if may_label:
            names, which = _names(table, kept, column)
            blanks = np.sum(which == names.index("")) if "" in names else 0
            if 2 * blanks < len(which) and 2 * len(names) <= len(which):
                labels.append(column)
    return labels


def curve_column(table: Table, kept: BoolArray, at: int, labels: list[int]) -> list[int]:
    """The label column that names curves, if any: its groups run over the same x.

    Labels along an x that only ever rises are phases of one curve, unless their title says more.
    """
    x, found = table.values[kept, at], {}
    for column in labels:
        title = table.names[column]
        curve = _names(table, kept, column)[1]
        may_name = bool(_NAMING.fullmatch(title)) or not is_monotonic(x)
        if title.lower().startswith("curve") or (may_name and _overlap(curve, x)):
            found[column] = curve
    if not found:
        return []
    finest = max(found, key=lambda column: found[column].max())
    if not all(column == finest or _splits(found[finest], found[column]) for column in found):
        titles = " and ".join(repr(table.names[column]) for column in found)
        raise InputError(
            f"{table.path}: {titles} could each name the curves. Choose with --curve COLUMN, "
            "once for each column that tells them apart, or join all rows with --pool."
        )
    return [finest]


def refuse_numbered_curves(
    table: Table, kept: BoolArray, at: int, others: list[int], x_is_named: bool
) -> None:
    """Stops where a column of numbers changes just when x starts again, as a curve's name would."""
    if is_monotonic(x := table.values[kept, at]):
        return
    values = table.values[kept]
    for column in _steps_with(x, values[:, others])[:1]:
        title = table.names[others[column]]
        raise InputError(
            f"{table.path}: x starts again whenever {title!r} changes. Give --curve {title!r} to "
            "fit a curve for each of its values, or --pool to fit all rows as one."
        )
    if not x_is_named and len(others) > 1:
        second = values[:, others[0]]
        if 2 * len(np.unique(second)) <= len(second) and len(_steps_with(second, x[:, None])):
            title = table.names[at]
            raise InputError(
                f"{table.path}: {title!r} may be x or may name the curves. "
                f"Give --x {title!r} or --curve {title!r}."
            )


def curves_by(table: Table, kept: BoolArray, keys: list[int]) -> tuple[list[str], IntArray]:
    """The curves' names in order of appearance, and the curve of each kept row."""
    columns, curve = [_names(table, kept, column) for column in keys], np.zeros(kept.sum(), int)
    for column, (names, which) in zip(keys, columns, strict=True):
        problems = {"": "the row names no curve. Fill it in."} if "" in names else {}
        for rare, usual in _misspelt(names, np.bincount(which)):
            problems[rare] = f"{rare!a} may be a misspelling of {usual!a}. Correct or rename it."
        for name, problem in problems.items():
            raise table.error(np.flatnonzero(kept)[which == names.index(name)][0], column, problem)
        firsts, curve = _in_order_of_appearance(curve * len(names) + which)
    parts = ([names[i] for i in which[firsts].tolist()] for names, which in columns)
    return [" / ".join(group) for group in zip(*parts, strict=True)], curve


def _names(table: Table, kept: BoolArray, column: int) -> tuple[list[str], IntArray]:
    """The names in the kept rows, and which of them each of those rows has.

    Names that each stand once, as merged cells do, carry on down their gaps.
    """
    names, which = table.distinct(column)
    if "" in names and (filled := which != names.index("")).sum() == len(names) - 1:
        which = which[np.maximum.accumulate(np.where(filled, np.arange(len(which)), 0))]
    firsts, renumbered = _in_order_of_appearance(which[kept])
    return [names[i] for i in which[kept][firsts].tolist()], renumbered


def _in_order_of_appearance(codes: IntArray) -> tuple[IntArray, IntArray]:
    """Where each distinct code first stands, and the codes numbered in that order."""
    _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[which]


def _misspelt(names: list[str], counts: IntArray) -> Iterator[tuple[str, str]]:
    """Rare names that differ from a usual one only in case, Unicode form or a full stop."""
    spellings = dict[str, int]()
    for i in np.argsort(-counts, kind="stable").tolist() if 2 * counts.min() < counts.max() else ():
        folded = unicodedata.normalize("NFKC", names[i]).casefold().rstrip(".")
        if 2 * counts[i] < counts[usual := spellings.setdefault(folded, i)]:
            yield names[i], names[usual]


def is_monotonic(x: FloatArray) -> bool:
    steps = np.diff(x)
    return bool((steps > 0).all() or (steps < 0).all())


def _overlap(curve: IntArray, x: FloatArray) -> bool:
    low, high = np.full((2, curve.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, curve, x)
    np.maximum.at(high, curve, x)
    order = np.argsort(low)
    return bool((low[order][1:] < np.maximum.accumulate(high[order])[:-1]).any())


def _splits(fine: IntArray, coarse: IntArray) -> bool:
    """Whether each fine group lies within one coarse group."""
    return len(np.unique(fine * (coarse.max() + 1) + coarse)) == fine.max() + 1


def _steps_with(x: FloatArray, columns: FloatArray) -> IntArray:
    """The columns that change exactly where x turns back, after runs of three points or more."""
    steps = np.sign(np.diff(x))
    restarts = steps == -np.sign(steps.sum())
    if not restarts.any() or 3 * (restarts.sum() + 1) > len(x):
        return np.zeros(0, dtype=int)
    return np.flatnonzero(((columns[1:] != columns[:-1]) == restarts[:, None]).all(axis=0))
