"""Tables with the Arrow C stream interface, and all that differs between their libraries."""

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle
from operator import attrgetter
from typing import Any

from ._libraries import Array, library_of
from ._native import ArrowTable
from ._options import column_numbers

# The kinds of pandas' objects that pyarrow converts exactly, or else refuses.
_PLAIN = frozenset(
    ["string", "bytes", "integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"]
)
_PANDAS_SERIES = ("Series", "Index", "api.extensions.ExtensionArray")


class Table:
    """An argument, and the results that are of its library."""

    def __init__(self, value: Any) -> None:
        self.whole = ArrowTable(value.__arrow_c_stream__())
        # Its dictionaries are enums, which have an order that it does not declare.
        if is_a(value, "duckdb", "DuckDBPyRelation"):
            self.whole = self.whole.ranked()
        self.names: list[Any] = self.whole.column_names
        self.height = len(self.whole)
        self.adopt: Callable[[Any], Any] | None = None
        if is_a(value, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
            self.adopt = sys.modules["pyarrow"].table

    def find(self, by: Any) -> tuple["Table", list[int]]:
        """Give a table with these keys, and each one's column once, as libraries may demand."""
        return self, list(dict.fromkeys(column_numbers(by, self.names, len(self.names))))

    def keys(self, columns: list[int], ordered: bool) -> ArrowTable:
        """Give columns whose cells are equal where these are, and if asked have their order."""
        return self.whole.select(columns)

    def values(self, columns: list[int], ordered: bool) -> ArrowTable:
        """Give columns to reduce. One that cannot be ordered can still be counted."""
        return self.whole.select(columns)

    def give(self, results: ArrowTable, columns: list[int]) -> Any:
        """Give results that are named for these columns."""
        return results if self.adopt is None else self.adopt(results)

    def cells(self, places: ArrowTable, columns: list[int]) -> Any:
        """Give the columns' own cells. `places` has their rows, for all or for each."""
        return self.give(self.whole.select(columns).take(places), columns)

    def rows(self, places: ArrowTable, index: Array) -> Any:
        """Give whole rows, whose numbers both arguments have."""
        return self.cells(places, list(range(len(self.names))))

    def like(self, columns: dict[str, Any]) -> "Table":
        """Make a table of the same library."""
        if self.adopt is None:
            raise TypeError("by must name columns of x, or be a table or a series")
        return Table(self.adopt(columns))

    def series(self, result: Any) -> Any:
        """Give the one column of a result, for a table that was made of a series."""
        return result.column(0)


class Frame(Table):
    """It keeps its own cells, as a round trip would change their types or fail.

    A column that a job cannot read has a stand-in with the same nulls. Codes go as durations, which
    are compared and never added, and what is only counted goes as structs.
    """

    def keys(self, columns: list[int], ordered: bool) -> ArrowTable:
        return self._export(columns, lambda series: self._coded(series, ordered))

    def values(self, columns: list[int], ordered: bool) -> ArrowTable:
        def stand_in(series: Any) -> Any:
            if ordered:
                with suppress(TypeError):
                    return self._coded(series, ordered)
            return self._counted(series)

        return self._export(columns, stand_in)

    def _export(self, columns: list[int], stand_in: Callable[[Any], Any]) -> ArrowTable:
        arrays = []
        for column in columns:
            series = self.column(column)
            try:
                array = self._plain(series)
                arrays.append(stand_in(series) if array is None else array)
            except TypeError as error:
                name = self.names[column]
                raise TypeError(f"column {name!r} cannot be compared: {error}") from error
        # A table without columns would have no rows, so each has one more.
        return ArrowTable(self._table(arrays).__arrow_c_stream__()).select(list(range(len(arrays))))

    def column(self, column: int) -> Any:
        raise NotImplementedError

    def _plain(self, series: Any) -> Any:
        """Give it as a job can read it, or None."""
        raise NotImplementedError

    def _coded(self, series: Any, ordered: bool) -> Any:
        raise NotImplementedError

    def _counted(self, series: Any) -> Any:
        raise NotImplementedError

    def _table(self, arrays: list[Any]) -> Any:
        """Name them by their places, as not every name survives, and add a column."""
        raise NotImplementedError


class PolarsFrame(Frame):
    def __init__(self, value: Any) -> None:
        self.frame, self.names, self.height = value, value.columns, len(value)
        self.polars = sys.modules["polars"]

    def give(self, results: ArrowTable, columns: list[int]) -> Any:
        return self._joined(self.polars.DataFrame(results).get_columns(), columns)

    def cells(self, places: ArrowTable, columns: list[int]) -> Any:
        lists = zip(columns, cycle(self.polars.DataFrame(places).get_columns()), strict=False)
        return self._joined([self.column(column).gather(rows) for column, rows in lists], columns)

    def like(self, columns: dict[str, Any]) -> Table:
        return PolarsFrame(self.polars.DataFrame(columns))

    def series(self, result: Any) -> Any:
        return result.to_series()

    def _joined(self, series: list[Any], columns: list[int]) -> Any:
        # Only a dictionary keeps an empty name.
        names = [self.names[column] for column in columns]
        return self.polars.DataFrame(dict(zip(names, series, strict=True)))

    def column(self, column: int) -> Any:
        return self.frame.to_series(column)

    def _plain(self, series: Any) -> Any:
        # Polars gives a column of nulls a buffer, which Arrow's layout does not have.
        if series.dtype == self.polars.Null:
            return series.cast(bool)
        if str(series.dtype) in ("Int128", "UInt128"):
            kinds = self.polars.Int64, self.polars.Decimal(38, 0)
            casts = (series.cast(kind, strict=False) for kind in kinds)
            return next((it for it in casts if it.null_count() == series.null_count()), None)
        return None if series.dtype.is_nested() or series.dtype == self.polars.Object else series

    def _coded(self, series: Any, ordered: bool) -> Any:
        if not series.dtype.is_integer():
            raise TypeError(f"it holds {series.dtype}")
        return series.rank("dense").cast(self.polars.Int64).cast(self.polars.Duration)

    def _counted(self, series: Any) -> Any:
        present = series.is_not_null().alias("present")
        return self.polars.select(self.polars.when(present).then(self.polars.struct(present)))[:, 0]

    def _table(self, arrays: list[Any]) -> Any:
        arrays = [*arrays, self.polars.repeat(False, self.height, eager=True)]
        return self.polars.DataFrame({str(place): it for place, it in enumerate(arrays)})


class PandasFrame(Frame):
    def __init__(self, value: Any) -> None:
        self.frame, self.names, self.height = value, list(value.columns), len(value)
        self.pandas, self.arrow = sys.modules["pandas"], import_module("pyarrow")

    def find(self, by: Any) -> tuple[Table, list[int]]:
        """The levels of its index that are named follow its columns."""
        by = list(by) if hasattr(by, "__iter__") and not isinstance(by, str) else [by]
        frame, index = self.frame.copy(deep=False), self.frame.index
        for name in by:
            if isinstance(name, str) and name not in self.names and name in index.names:
                frame[name] = index.get_level_values(name)
        table = PandasFrame(frame)
        return table, list(dict.fromkeys(column_numbers(by, table.names, len(self.names))))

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
        def series(column: Any) -> Any:
            # pandas would make floats of integers that are beside a None.
            has_none = isinstance(column, (list, tuple)) and any(it is None for it in column)
            # Keys go with rows by their places, whatever their labels.
            made = self.pandas.Series(column, dtype=object if has_none else None)
            return made.reset_index(drop=True)

        return PandasFrame(self.pandas.DataFrame({key: series(it) for key, it in columns.items()}))

    def series(self, result: Any) -> Any:
        return result.iloc[:, 0]

    def _joined(self, series: list[Any], columns: list[int], rows: int) -> Any:
        frame = self.pandas.DataFrame(dict(enumerate(series)), index=self.pandas.RangeIndex(rows))
        return frame.set_axis(self.frame.columns[columns], axis=1)

    def column(self, column: int) -> Any:
        return self.frame.iloc[:, column]

    def _plain(self, series: Any) -> Any:
        is_category = isinstance(series.dtype, self.pandas.CategoricalDtype)
        held = series.cat.categories if is_category else series
        is_guessed = is_category or series.dtype == object
        if is_guessed and self.pandas.api.types.infer_dtype(held) not in _PLAIN:
            return None
        try:
            array = self.arrow.array(series)
        except (self.arrow.ArrowException, OverflowError, TypeError, UnicodeError):
            # Sparse numbers, and those of the other byte order, convert one by one.
            return None if is_guessed else self._plain(series.astype(object))
        kind, types = array.type, self.arrow.types
        kind = kind.value_type if types.is_dictionary(kind) else getattr(kind, "storage_type", kind)
        is_odd = types.is_nested(kind) or types.is_decimal256(kind) or types.is_interval(kind)
        return None if is_odd else array

    def _coded(self, series: Any, ordered: bool) -> Any:
        if isinstance(series.dtype, self.pandas.ArrowDtype):
            series = series.astype(object)
        codes, distinct = self.pandas.factorize(series)
        if ordered and len(distinct):
            # `factorize` would make up an order for numbers beside words.
            codes = distinct.argsort().argsort()[codes] - (codes < 0) * len(distinct)
        return self.arrow.array(codes, self.arrow.duration("s"), mask=codes < 0)

    def _counted(self, series: Any) -> Any:
        nulls = self.arrow.array(series.isna().to_numpy(bool))
        return self.arrow.StructArray.from_arrays([nulls], ["null"], mask=nulls)

    def _table(self, arrays: list[Any]) -> Any:
        arrays = [*arrays, self.arrow.nulls(self.height)]
        return self.arrow.table({str(place): it for place, it in enumerate(arrays)})


def table_of(value: Any) -> Table | None:
    """Give None for a series, an array, or a frame that cannot reach Arrow."""
    kind = type(value)
    if (
        not hasattr(value, "__arrow_c_stream__")
        or hasattr(kind, "dtype")
        or hasattr(kind, "chunks")
    ):
        return None
    if is_a(value, "pandas", "DataFrame"):
        return PandasFrame(value) if find_spec("pyarrow") else None
    return PolarsFrame(value) if is_a(value, "polars", "DataFrame") else Table(value)


def is_series(value: Any) -> bool:
    return library_of(value) is None and (
        is_a(value, "pandas", *_PANDAS_SERIES)
        or is_a(value, "polars", "Series")
        or is_a(value, "pyarrow", "Array", "ChunkedArray")
    )


def table_of_series(value: Any) -> Table | None:
    """Give a series as a table of one column, if it can reach Arrow."""
    if is_a(value, "pandas", *_PANDAS_SERIES):
        series = value if hasattr(value, "iloc") else sys.modules["pandas"].Series(value)
        return table_of(series.to_frame(series.name))
    if is_a(value, "polars", "Series"):
        return table_of(value.to_frame())
    return table_of(sys.modules["pyarrow"].table({"": value})) if is_series(value) else None


def needs_a_table(value: Any) -> bool:
    """Say whether it is a series that no array of numbers can stand for."""
    if not is_series(value):
        return False
    if is_a(value, "polars", "Series"):
        kind = value.dtype
        is_number = kind.is_float() or kind.is_integer() or kind == sys.modules["polars"].Boolean
        # A column of arrays is a matrix.
        return not kind.is_nested() and bool(
            value.null_count() or not is_number or "128" in str(kind)
        )
    if is_a(value, "pyarrow", "Array", "ChunkedArray"):
        kind, types = value.type, sys.modules["pyarrow"].types
        is_number = types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind)
        return not types.is_nested(kind) and bool(value.null_count or not is_number)
    if is_a(value, "pandas", "MultiIndex"):
        return False
    # NumPy's floats have no nulls, and their NaN stays a value.
    kind, pandas = value.dtype, sys.modules["pandas"]
    has_nulls = getattr(kind, "na_value", None) is pandas.NA and pandas.isna(value).any()
    return bool(kind.kind not in "biuf" or has_nulls)


def is_a(value: Any, library: str, *kinds: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(attrgetter(it)(module) for it in kinds))
