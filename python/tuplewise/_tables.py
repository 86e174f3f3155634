"""Tables with the Arrow C stream interface, and all that differs between their libraries."""

import sys
from collections.abc import Callable, Sized
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle
from typing import Any

import numpy as np

from ._arrays import Given
from ._libraries import NUMPY, Array, library_of
from ._native import ArrowTable
from ._options import column_numbers


class Table:
    """An argument, and the results that are of its library."""

    def __init__(self, value: Any) -> None:
        self.whole = ArrowTable(value.__arrow_c_stream__())
        self.names: list[Any] = self.whole.column_names
        self.adopt: Callable[[Any], Any] | None = None
        if _is_a(value, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
            self.adopt = sys.modules["pyarrow"].table

    def export(self, columns: list[int]) -> ArrowTable:
        return self.whole.select(columns)

    def give(self, results: ArrowTable, columns: list[int]) -> Any:
        """Give results that are named for these columns."""
        return results if self.adopt is None else self.adopt(results)

    def cells(self, places: ArrowTable, columns: list[int]) -> Any:
        """Give the columns' own cells. `places` has their rows, for all or for each."""
        return self.give(self.export(columns).take(places), columns)

    def rows(self, places: ArrowTable, index: Array) -> Any:
        """Give whole rows, whose numbers both arguments have."""
        return self.cells(places, list(range(len(self.names))))

    def like(self, columns: dict[str, Any]) -> "Table":
        """Make a table of the same library."""
        if self.adopt is None:
            raise TypeError("by must name columns of x, or be a table itself")
        return Table(self.adopt(columns))


class PolarsFrame(Table):
    """Only the columns that a job reads go to Arrow, as some of Polars' types cannot."""

    def __init__(self, value: Any) -> None:
        self.frame, self.names, self.polars = value, value.columns, sys.modules["polars"]
        self.adopt = self.polars.DataFrame

    def export(self, columns: list[int]) -> ArrowTable:
        series = [self.frame.to_series(column) for column in columns]
        # Polars gives a column of nulls a buffer, which Arrow's layout does not have.
        series = [it.cast(bool) if it.dtype == self.polars.Null else it for it in series]
        if objects := [it.name for it in series if it.dtype == self.polars.Object]:
            raise TypeError(f"column {objects[0]!r} holds Python's objects; leave it out")
        # A table without columns would have no rows.
        series = series or [self.polars.repeat(0, len(self.frame), eager=True)]
        table = ArrowTable(self.polars.DataFrame(series).__arrow_c_stream__())
        return table.select(list(range(len(columns))))

    def cells(self, places: ArrowTable, columns: list[int]) -> Any:
        lists = self.polars.DataFrame(places).get_columns()
        series = [
            self.frame.to_series(column).gather(rows)
            for column, rows in zip(columns, cycle(lists), strict=False)
        ]
        return self.polars.DataFrame(series)

    def like(self, columns: dict[str, Any]) -> Table:
        return PolarsFrame(self.polars.DataFrame(columns))


class PandasFrame(Table):
    """It keeps its own cells, as a round trip would change their types."""

    def __init__(self, value: Any) -> None:
        self.frame, self.names = value, list(value.columns)
        self.pandas, self.arrow = sys.modules["pandas"], import_module("pyarrow")

    def export(self, columns: list[int]) -> ArrowTable:
        arrays, names = [], [str(self.names[column]) for column in columns]
        for column, name in zip(columns, names, strict=True):
            try:
                arrays.append(self.arrow.array(self.frame.iloc[:, column]))
            except (self.arrow.ArrowException, OverflowError, TypeError) as error:
                raise TypeError(f"column {name!r} has no one type of Arrow's: {error}") from error
        # A table without columns would have no rows.
        arrays.append(self.arrow.nulls(len(self.frame)))
        table = self.arrow.table(arrays, names=[*names, ""])
        return ArrowTable(table.__arrow_c_stream__()).select(list(range(len(columns))))

    def give(self, results: ArrowTable, columns: list[int]) -> Any:
        series = [it.to_pandas() for it in self.arrow.table(results).columns]
        return self._joined(series, columns, len(results))

    def cells(self, places: ArrowTable, columns: list[int]) -> Any:
        lists = [it.fill_null(-1).to_numpy() for it in self.arrow.table(places).columns]
        numbered = self.frame.reset_index(drop=True)
        series = [
            numbered.iloc[:, column].reindex(rows).reset_index(drop=True)
            for column, rows in zip(columns, cycle(lists), strict=False)
        ]
        return self._joined(series, columns, len(places))

    def rows(self, places: ArrowTable, index: Array) -> Any:
        return self.frame.take(index)

    def like(self, columns: dict[str, Any]) -> Table:
        # Keys go with rows by their places, whatever their labels.
        series = {key: self.pandas.Series(it).reset_index(drop=True) for key, it in columns.items()}
        return PandasFrame(self.pandas.DataFrame(series))

    def _joined(self, series: list[Any], columns: list[int], rows: int) -> Any:
        frame = self.pandas.DataFrame(dict(enumerate(series)), index=self.pandas.RangeIndex(rows))
        return frame.set_axis(self.frame.columns[columns], axis=1)


def table_of(value: Any) -> Table | None:
    """Give None for what is taken as an array: one column, or a frame that cannot reach Arrow."""
    kind = type(value)
    if (
        not hasattr(value, "__arrow_c_stream__")
        or hasattr(kind, "dtype")
        or hasattr(kind, "chunks")
    ):
        return None
    if _is_a(value, "pandas", "DataFrame"):
        return PandasFrame(value) if find_spec("pyarrow") else None
    return PolarsFrame(value) if _is_a(value, "polars", "DataFrame") else Table(value)


def key_columns(table: Table, by: Any) -> list[int]:
    """Find each once, as a library may refuse two of one name."""
    return list(dict.fromkeys(column_numbers(by, table.names, len(table.names))))


def keys_beside(table: Table, by: Any) -> Table:
    """Take keys that are not among the table's columns: a table, a column, or a list of columns."""
    if keys := table_of(by):
        return keys
    if library_of(by) not in (None, NUMPY) or not isinstance(by, Sized):
        by = Given(by, "by").of_dimensions(1, 2).to_numpy()
    if getattr(by, "ndim", 1) == 2:
        columns = list(by.T)
    elif isinstance(by, (list, tuple)) and by and isinstance(by[0], (list, tuple)):
        columns = [list(column) for column in zip(*by, strict=True)]
    elif isinstance(by, (list, tuple)) and by and np.ndim(by[0]) == 1:
        columns = list(by)
    else:
        columns = [by]
    if len(set(map(len, columns))) > 1:
        raise ValueError("the columns of by have different lengths")
    names = [getattr(column, "name", None) for column in columns]
    if not all(name and isinstance(name, str) for name in names) or len(set(names)) < len(names):
        names = [f"key{place}" for place in range(len(columns))]
    return table.like(dict(zip(map(str, names), columns, strict=True)))


def _is_a(value: Any, library: str, *kinds: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, it) for it in kinds))
