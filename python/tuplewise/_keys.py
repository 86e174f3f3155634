"""What the `by` of `columns` stands for."""

from collections.abc import Sized
from numbers import Integral
from typing import Any

import numpy as np

from ._arrays import Given
from ._libraries import NUMPY, library_of
from ._tables import Frame, Table, is_a, is_series, needs_a_table, table_of, table_of_series


def names_columns(by: Any, names: list[Any], rows: int) -> bool:
    """Say whether it picks columns of a table with these names, and has no keys of its own."""
    if isinstance(by, (list, tuple)):
        return bool(names and by) and all(isinstance(name, str) for name in by)
    if getattr(by, "inferred_type", None) != "string" or not names:
        return isinstance(by, (str, Integral))
    # An index of pandas can be a frame's labels, or some of its columns.
    if len(by) == rows and by.is_unique and by.isin(names).all():
        raise ValueError(
            "by has a word for each row, and each names a column; give list(by) for the columns, "
            "or by.to_series() for the keys"
        )
    return len(by) not in (0, rows)


def columns_in(by: Any) -> list[Any] | None:
    """Give the columns of a list that has columns."""
    if not isinstance(by, (list, tuple)) or not by:
        return None
    if not is_series(by[0]) and getattr(by[0], "ndim", 0) != 1:
        return None
    if len(set(map(len, by))) > 1:
        raise ValueError("the columns of by have different lengths")
    return list(by)


def keys_beside(table: Table, by: Any) -> Table:
    """Take keys that are not among the table's columns: a table, a column, or a list of columns."""
    if keys := table_of(by):
        return keys
    if library_of(by) not in (None, NUMPY) or not isinstance(by, Sized):
        by = Given(by, "by").of_dimensions(1, 2).to_numpy()
    if getattr(by, "ndim", 1) == 2:
        columns = list(np.asanyarray(by).T)
    elif isinstance(by, (list, tuple)) and by and isinstance(by[0], (list, tuple)):
        columns = [list(column) for column in zip(*by, strict=True)]
    else:
        columns = columns_in(by) or [by]
    names = [getattr(column, "name", None) for column in columns]
    if not all(name and isinstance(name, str) for name in names) or len(set(names)) < len(names):
        names = [f"key{place}" for place in range(len(columns))]
    # Only its own library keeps all of a series' type.
    own = list(filter(None, map(table_of_series, columns))) or [table]
    if len(set(map(type, own))) > 1:
        raise TypeError("the series of by are of different libraries; convert them to one")
    return own[0].like(dict(zip(map(str, names), map(_unchanged, columns), strict=True)))


def table_of_keys(by: Any) -> Table | None:
    """Beside an array, give a table or a list of series as a table, unless it is plain numbers."""
    for column in filter(needs_a_table, columns_in(by) or []):
        if table := table_of_series(column):
            return keys_beside(table, by)
    table = table_of(by)
    if isinstance(table, Frame):
        columns = map(table.column, range(len(table.names)))
    elif is_a(by, "pyarrow", "Table", "RecordBatch"):
        columns = by.columns
    else:
        return table
    return table if any(map(needs_a_table, columns)) else None


def flat(by: Any) -> Any:
    """Give the levels of pandas' `MultiIndex` as a frame."""
    is_nested = is_a(by, "pandas", "MultiIndex")
    return by.to_frame(index=False, allow_duplicates=True) if is_nested else by


def _unchanged(column: Any) -> Any:
    """Keep a library from dropping a mask, or from rounding integers that are beside floats."""
    if isinstance(column, np.ma.MaskedArray):
        return column.tolist()
    if isinstance(column, (list, tuple)) and any(isinstance(it, float) for it in column):
        Given([it for it in column if isinstance(it, (Integral, float))], "by", exact=True)
    return column
