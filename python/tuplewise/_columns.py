"""Reductions of every column, whole or by key."""

import copy
from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _native
from ._arrays import INTEGERS, Given, column_names
from ._call import Call, Device, Memory, Progress
from ._keys import columns_in, flat, keys_beside, names_columns
from ._libraries import NUMPY, Array, ArrayLike, library_of
from ._options import Reduce, check_one_order, column_numbers, one_or_tuple, reductions, whole
from ._tables import Table, needs_a_table, table_of, table_of_series
from ._unique import distinct_keys, distinct_numbers
from ._warnings import warn

# Beside floats, a huge integer is rounded no more than these are. The others need its last digits.
_BY_ADDING = frozenset(["count", "sum", "mean"])
# An extreme of a table's column is the cell in this place, and so keeps its type.
_PLACES = {"min": "argmin", "max": "argmax"}


class Groups(SimpleNamespace):
    """What `columns` gives by key. Each reduction is an attribute too, with a row for each group.

    Attributes
    ----------
    keys : array, series or table
        Each group's key, or row of keys.
    """

    keys: Array


def columns(
    x: ArrayLike,
    *,
    reduce: Reduce = "sum",
    by: ArrayLike | int | str | None = None,
    sorted: bool = False,
    consecutive: bool = False,
    ddof: int = 1,
    skip_nan: bool = False,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Any:
    """Return a reduction of every column of a table, whole or in groups of rows.

    Parameters
    ----------
    x : array_like, shape (n, d) or (n,), or a table
        The values, of any type of number. A table with the Arrow C stream interface, as those of
        pandas, Polars, pyarrow and DuckDB have, can mix numbers, words, booleans, dates and nulls.
        A series can have any of those. Nulls are passed over, and as keys they are equal.
    reduce : str or list of str
        "count", "sum", "mean", "var", "std", "min", "max", "argmin", "argmax" or "logsumexp". A
        list is computed in one pass, and a "logsumexp" among others in a second.
    by : array_like, int, str or list of str, optional
        A key, or a row of keys, for each row; or a list of arrays, each a column of keys. A number
        or names take the keys from those columns of `x`, and the other columns are reduced.
        Keys can be words. Groups come in the order of their first rows.
    sorted : bool
        Give the groups in the order of their keys.
    consecutive : bool
        Group only rows that are neighbours.
    ddof : int
        "var" and "std" divide by the number of values less this.
    skip_nan : bool
        Pass over NaN, as pandas does. Otherwise one NaN makes its column's results NaN.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    array, tuple of them for a list of reductions, or Groups with `by`
        A value for each column. A table of integers has exact sums, as int64. Other sums, means
        and variances are float64. Without enough values, a number is NaN and an index is -1.
        A table gives tables, with one row or with a row for each group, and null in place of those.
        Its words and dates have only counts and extremes.

    Examples
    --------
    >>> tw.columns([[3, 6], [5, 1], [2, 7]], reduce=["sum", "argmax"])
    (array([10, 14]), array([1, 2]))
    >>> groups = tw.columns([1.0, 5.0, 2.0], by=[7, 3, 7], reduce="mean")
    >>> groups.keys, groups.mean
    (array([7, 3]), array([1.5, 5. ]))
    """
    check_one_order(sorted, consecutive)
    call, names = Call(device, threads, memory, progress), reductions(reduce)
    options, order = (whole(ddof, "ddof"), bool(skip_nan)), (bool(sorted), bool(consecutive))
    if by is None and any(order):
        raise ValueError("sorted and consecutive order the groups, so they need by")
    by = flat(by)
    if source := table_of(x):
        keys, results = _of_a_table(call, source, by, order, names, options)
    elif needs_a_table(x) and (source := table_of_series(x)):
        keys, results = _of_a_series(call, source, by, order, names, options)
    else:
        keys, results = _of_an_array(call, x, by, order, names, options)
    if by is None:
        return one_or_tuple(reduce, results)
    return Groups(keys=keys, **dict(zip(names, results, strict=True)))


def _of_an_array(
    call: Call,
    x: ArrayLike,
    by: Any,
    order: tuple[bool, bool],
    names: list[str],
    options: tuple[int, bool],
) -> tuple[Any, list[Any]]:
    """Give any keys, and an array for each reduction."""
    own = column_names(x)
    if names_columns(by, own, len(x) if own else 0):
        x, by = _split(x, by)
    # Before x is taken, so that the results of this are NumPy's.
    found = None if by is None else distinct_keys(call, by, order)
    values = call.take(x, "x", exact=not _BY_ADDING.issuperset(names)).of_dimensions(1, 2)
    table = values.export(values.native_type())
    if by is None:
        if not len(values.array) and values.type in INTEGERS and {"min", "max"} & set(names):
            raise ValueError("x has no rows, and no integer can stand for their min or max")
        return None, list(map(call.give, call.run(_native.columns, table, None, names, *options)))

    keys = _take_keys(call, found.inverse if found else by, len(values.array))
    grouping = (keys.export(keys.native_type()), *order)
    *results, rows = map(call.give, call.run(_native.columns, table, grouping, names, *options))
    return found.rows if found else keys.in_own_type(rows, call.library), results


def _of_a_series(
    call: Call,
    source: Table,
    by: Any,
    order: tuple[bool, bool],
    names: list[str],
    options: tuple[int, bool],
) -> tuple[Any, list[Any]]:
    """Give what an array would, but for the extremes, which keep the series' type."""
    keys = None
    if names_columns(by, [], source.height):
        raise ValueError("x is one column, so by must have a key for each row")
    if by is not None:
        # As beside an array. Apart from `call`, whose results must stay NumPy's.
        own = copy.copy(call)
        found = distinct_keys(own, by, order)
        found = found or distinct_numbers(
            own, _take_keys(own, by, source.height).array, None, order
        )
        keys, by = found.rows, Given(found.inverse, "by").to_numpy()
    results = []
    for name, table in zip(
        names, _of_a_table(call, source, by, order, names, options)[1], strict=True
    ):
        result = source.series(table)
        if name.startswith("arg"):
            result = np.nan_to_num(np.asarray(result), nan=-1).astype(np.int64)
        elif name not in _PLACES:
            result = np.array(result)
        if by is None:
            result = result[0].as_py() if hasattr(result[0], "as_py") else result[0]
        results.append(result)
    return keys, results


def _of_a_table(
    call: Call,
    source: Table,
    by: Any,
    order: tuple[bool, bool],
    names: list[str],
    options: tuple[int, bool],
) -> tuple[Any, list[Any]]:
    """Give any keys, and a table for each reduction."""
    values, of_keys = list(range(len(source.names))), source
    keys: list[int] = []
    if names_columns(by, source.names, source.height):
        of_keys, keys = source.find(by)
        values = [column for column in values if column not in keys]
    elif by is not None:
        of_keys = keys_beside(source, by)
        keys = list(range(len(of_keys.names)))
    grouping = None if by is None else (of_keys.keys(keys, order[0]), *order)
    asked = [_PLACES.get(name, name) for name in names]
    exported = source.values(values, any(name.startswith("arg") for name in asked))
    results, firsts = call.run(_native.columns_of_table, exported, grouping, asked, *options)

    def shown(columns: list[int]) -> str:
        return ", ".join(repr(source.names[column]) for column in columns)

    tables = []
    # By what their reductions need.
    left_out: dict[str, list[int]] = {}
    for name, (places, result) in zip(names, results, strict=True):
        reduced = [values[place] for place in places]
        need = "ordered cells" if _PLACES.get(name, name).startswith("arg") else "numbers"
        if values and not reduced:
            raise TypeError(
                f"x has no column of {need} to take the {name} of, among {shown(values)}"
            )
        if len(reduced) < len(values):
            left_out[need] = sorted(set(values).difference(reduced))
        tables.append((source.cells if name in _PLACES else source.give)(result, reduced))
    for need, unfit in left_out.items():
        warn(f"left out {shown(unfit)} where a reduction needs {need}")
    return None if by is None else of_keys.cells(firsts, keys), tables


def _split(x: ArrayLike, by: Any) -> tuple[ArrayLike, ArrayLike]:
    """Give the values and the keys. A frame is split first, so that each keeps its type."""
    names, is_one = column_names(x), isinstance(by, (str, Integral))
    table = (
        x.iloc if names and hasattr(x, "iloc") else Given(x, "x", True).of_dimensions(2, 2).array
    )
    width = len(names) or table.shape[1]
    keys = column_numbers(by, names, width)
    others = [column for column in range(width) if column not in keys]
    # A slice copies nothing.
    are_adjacent = bool(others) and others[-1] - others[0] == len(others) - 1
    with (library_of(x) or NUMPY).computing_on(table):
        values = table[:, slice(others[0], others[-1] + 1) if are_adjacent else others]
        return values, table[:, keys[0] if is_one else keys]


def _take_keys(call: Call, by: ArrayLike, rows: int) -> Given:
    keys = call.take(by, "by", exact=True).of_dimensions(1, 2)
    if isinstance(by, (list, tuple)) and by:
        # As in pandas, a list of arrays is one of columns.
        if columns_in(by) and keys.width() == rows:
            keys.array = keys.array.T
        elif len(by) != rows:
            raise ValueError(
                f"by has {len(by)} keys for {rows} rows; to group by several columns of an array, "
                "give them as an array, such as x[:, [0, 1]]"
            )
    return keys
