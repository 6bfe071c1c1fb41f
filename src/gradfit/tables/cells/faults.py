"""The messages for cells that cannot be read, or can be read in two ways."""

from collections.abc import Sequence

from gradfit.errors import DataError
from gradfit.messages import Message, sentences
from gradfit.tables.cells import spelling
from gradfit.tables.chunks import Column


def two_numbers(name: str, cell: str, where: Message) -> DataError:
    return DataError(
        "Column {name:q} has {cell:q} in {where}, where the mark could be decimal or for "
        'thousands. Say which is the decimal mark: decimal="." (--decimal ".") or decimal=",".',
        name=name, cell=cell, where=where,
    )  # fmt: skip


def two_dates(name: str, cell: str, where: Message) -> DataError:
    return DataError(
        "Column {name:q} has {cell:q} in {where}, and no date in it shows whether the day or the "
        'month is first. Give date_format (--date-format), such as "%d/%m/%Y" or "%m/%d/%Y".',
        name=name, cell=cell, where=where,
    )  # fmt: skip


def two_years(name: str, cell: str) -> DataError:
    gap = next(mark for mark in cell if mark in "-/.")
    formats = [gap.join(f"%{field}" for field in order) for order in ("ymd", "dmy", "mdy")]
    return DataError(
        "Column {name:q} has dates such as {cell:q}, where the year could be first or last. "
        "Give date_format (--date-format): {formats:qor}.",
        name=name, cell=cell, formats=formats,
    )  # fmt: skip


def unlike_units(name: str, written: Sequence[str]) -> Message:
    return Message(
        "Column {name:q} has numbers in {units:q}, which cannot be converted here. "
        "Write them all in one unit.",
        name=name,
        units=[unit or Message("no unit") for unit in written],
    )


def stray_cell(name: str, column: Column, cell: str, where: Message, *, is_new: bool) -> DataError:
    """A cell that is not of its column's kind. A fitted model's kinds cannot be changed."""
    values = {"name": name, "cell": cell, "where": where}
    narrow = spelling.narrowed(cell)
    number = spelling.any_number(narrow)
    if cell == spelling.UNCALCULATED:
        return DataError(
            "Column {name:q} has a formula with no saved value in {where}. Open the workbook in "
            "a spreadsheet program, recalculate it and save it again.",
            **values,
        )
    if column.kind == "date":
        fault = Message(
            "Column {name:q} has {cell:q}, which does not read as one of its dates, in {where}. "
            "Correct it, or give date_format (--date-format).",
            **values,
        )
    elif spelling.is_failed_number(cell) or (number and not number.unit and "e" in cell.lower()):
        fault = Message(
            "Column {name:q} has {cell:q}, which is not a finite number, in {where}. Correct it.",
            **values,
        )
    elif number and number.unit != (column.unit or "") and _is_about_units(narrow, column):
        fault = Message(
            "Column {name:q} has {cell:q} in {where}, which is not in the unit of its other "
            "numbers: {unit:q}. Convert it.",
            unit=column.unit or Message("no unit"),
            **values,
        )
    elif number and number.unit in ("", column.unit) and spelling.mark_shown(narrow):
        fault = Message(
            "Column {name:q} has {cell:q}, whose decimal mark is not the column's, in {where}. "
            "Correct it, or give decimal (--decimal).",
            **values,
        )
    else:
        fault = Message("Column {name:q} has the text {cell:q} in {where}. Correct it.", **values)
    advice = Message(
        "If it means missing, list it in na_values (--na-values). To leave out all such rows, give "
        "skip_bad_rows=True (--skip-bad-rows)."
    )
    if column.is_feature and not is_new and not spelling.is_failed_number(cell):
        as_text = Message("If the column holds categories, list it in categorical (--categorical).")
        return DataError(sentences([fault, advice, as_text]))
    return DataError(sentences([fault, advice]))


def _is_about_units(cell: str, column: Column) -> bool:
    number = spelling.any_number(cell)
    has_unit = bool(number and number.unit)
    return column.unit == "%" or (has_unit and (bool(column.unit) or spelling.is_number(cell)))
