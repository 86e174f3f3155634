"""Distinct rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _native
from ._arrays import Given, column_names
from ._call import Call, Device, Memory, Progress
from ._keys import columns_in, table_of_keys
from ._libraries import Array, ArrayLike
from ._options import check_one_order, column_numbers
from ._tables import Table, needs_a_table, table_of, table_of_series
from ._words import words_in


@dataclass(frozen=True, eq=False)
class Distinct:
    """What `unique` gives.

    Attributes
    ----------
    rows : array, series or table
        The distinct rows, in the type of the input.
    index : array of int64
        For each of those, the first row of the input that equals it.
    inverse : array of int64
        For each row of the input, the distinct row that equals it.
    counts : array of int64
        For each distinct row, how many rows of the input it stands for.
    """

    rows: Array
    index: Array
    inverse: Array
    counts: Array


def unique(
    x: ArrayLike,
    *,
    by: int | str | Sequence[int | str] | None = None,
    sorted: bool = False,
    consecutive: bool = False,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Distinct:
    """Return the distinct rows of a table, in the order of their first occurrence.

    All NaNs are equal, and so are -0.0 and 0.0, and all nulls.

    Parameters
    ----------
    x : array_like, shape (n, d) or (n,), or a table
        The rows, of any type of number, or of words. A table with the Arrow C stream interface, as
        those of pandas, Polars, pyarrow and DuckDB have, can mix numbers, words, booleans, dates
        and nulls. A series can have any of those.
    by : int, str or list of them, optional
        Compare only these columns, by number or by their names in a frame. Whole rows are kept.
    sorted : bool
        Give them in lexicographic order, with NaN and then null last.
    consecutive : bool
        Merge only equal rows that are neighbours.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    Distinct
        With `rows`, `index`, `inverse` and `counts`.

    Examples
    --------
    >>> found = tw.unique([[2, 1], [1, 2], [2, 1]])
    >>> found.rows.tolist(), found.inverse, found.counts
    ([[2, 1], [1, 2]], array([0, 1, 0]), array([2, 1]))
    """
    check_one_order(sorted, consecutive)
    call, order = Call(device, threads, memory, progress), (bool(sorted), bool(consecutive))
    if source := table_of(x):
        return _of_a_table(call, source, by, order)
    return (
        _of_a_series(call, x, by, order)
        or _of_words(call, x, by, order)
        or distinct_numbers(call, x, by, order)
    )


def distinct_keys(call: Call, by: Any, order: tuple[bool, bool]) -> Distinct | None:
    """Group the keys that come beside an array, unless a job can read them as they are."""
    if table := table_of_keys(by):
        found = _of_a_table(call, table, None, order)
    elif columns := columns_in(by):
        if not any(words_in(column, "by") for column in columns):
            return None
        numbered = distinct_numbers(call, np.stack([_codes(it) for it in columns], 1), None, order)
        cells = [np.asarray(it)[numbered.index].astype(object) for it in columns]
        return replace(numbered, rows=np.stack(cells, 1))
    elif series := _of_a_series(call, by, None, order):
        found = series
    else:
        return _of_words(call, by, None, order, "by")
    # Groups are known by their places, and not by the labels of their first rows.
    is_labelled = hasattr(found.rows, "reset_index")
    return replace(found, rows=found.rows.reset_index(drop=True)) if is_labelled else found


def _of_a_table(call: Call, source: Table, by: Any, order: tuple[bool, bool]) -> Distinct:
    of_keys, keys = (source, list(range(len(source.names)))) if by is None else source.find(by)
    firsts, outputs = call.run(_native.unique_in_table, (of_keys.keys(keys, order[0]), *order))
    index, inverse, counts = map(call.give, outputs)
    return Distinct(source.rows(firsts, index), index, inverse, counts)


def _of_a_series(call: Call, x: Any, by: Any, order: tuple[bool, bool]) -> Distinct | None:
    if not needs_a_table(x) or not (source := table_of_series(x)):
        return None
    found = _of_a_table(call, source, by, order)
    return replace(found, rows=source.series(found.rows))


def _of_words(
    call: Call, x: Any, by: Any, order: tuple[bool, bool], name: str = "x"
) -> Distinct | None:
    # A frame that cannot reach Arrow is one of numbers, and a set has no first rows.
    if column_names(x) or not hasattr(x, "__getitem__") or (words := words_in(x, name)) is None:
        return None
    cells = np.asarray(x, object if isinstance(x, (list, tuple)) else None)
    found = distinct_numbers(call, _ranks(words).reshape(cells.shape), by, order)
    return replace(found, rows=cells[found.index])


def _codes(column: Any) -> Array:
    """Give integers that compare as a column's words or numbers do."""
    if words := words_in(column, "by"):
        return _ranks(words)
    return np.unique(Given(column, "by", exact=True).to_numpy(), return_inverse=True)[1]


def _ranks(words: list[str]) -> Array:
    ranks = {word: rank for rank, word in enumerate(sorted(set(words)))}
    return np.fromiter(map(ranks.__getitem__, words), np.int64, len(words))


def distinct_numbers(call: Call, x: ArrayLike, by: Any, order: tuple[bool, bool]) -> Distinct:
    given = call.take(x, "x", exact=True).of_dimensions(1, 2)
    compared = None if by is None else column_numbers(by, column_names(x), given.width())
    table = given.export(given.native_type())
    outputs = call.run(_native.unique, table, compared, *order)
    rows, *lists = map(call.give, outputs)
    return Distinct(given.in_own_type(rows, call.library), *lists)
