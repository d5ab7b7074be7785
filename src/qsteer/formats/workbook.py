"""A sheet of an Excel or OpenDocument workbook, as rows of cells."""

from pathlib import Path
from typing import Any

from qsteer.errors import InputError, unknown
from qsteer.formats.table_numbers import is_number
from qsteer.formats.table_rows import Rows

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheet(path: Path, sheet: str | None = None) -> Rows:
    """The named sheet, or else the only visible one that holds a table of numbers."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if sheet is not None:
                if sheet not in (names := [each.name for each in sheets]):
                    raise InputError(f"{path}: {unknown('sheet', sheet, names)}")
                return _rows(path, book, sheet)
            visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            found = {name: _rows(path, book, name) for name in visible}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except CalamineError as error:
        raise InputError(
            f"{path} is cut short, locked by a password or not a workbook ({error}). "
            "Save it again, as .xlsx or CSV."
        ) from None
    sizes = {name: _numbers_in(rows) for name, rows in found.items()}
    tables = [name for name in found if sizes[name] > 2]
    if len(tables) > 1:
        raise InputError(
            f"{path} has numbers on {len(tables)} sheets: {', '.join(map(repr, tables[:12]))}. "
            "Choose one with --sheet."
        )
    return found[max(sizes, key=sizes.__getitem__)] if found else Rows(path, [], [])


def _rows(path: Path, book: Any, name: str) -> Rows:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    cells, lines = [], []
    for line, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
        row = tuple(map(_text, values))
        filled = [cell for cell in row if cell.strip()]
        if filled and not (len(filled) == 1 and filled[0].startswith("#")):
            cells.append(row)
            lines.append(line)
    return Rows(path, cells, lines)


def _text(value: object) -> str:
    """A workbook stores every number as a float, also the 7 that names a sample."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _numbers_in(rows: Rows) -> int:
    return sum(is_number(cell) for row in rows.cells[-100:] for cell in row[:100])
