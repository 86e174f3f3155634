"""Distinct rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import _native
from ._arrays import column_names
from ._call import Call, Device, Memory, Progress
from ._libraries import Array, ArrayLike
from ._options import check_one_order, column_numbers
from ._tables import key_columns, table_of


@dataclass(frozen=True, eq=False)
class Distinct:
    """What `unique` gives.

    Attributes
    ----------
    rows : array or table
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
        The rows, of any type of number. A table with the Arrow C stream interface, as those of
        pandas, Polars, pyarrow and DuckDB have, can mix numbers, words, booleans, dates and nulls.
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
    call = Call(device, threads, memory, progress)
    if source := table_of(x):
        keys = list(range(len(source.names))) if by is None else key_columns(source, by)
        grouping = (source.export(keys), bool(sorted), bool(consecutive))
        firsts, outputs = call.run(_native.unique_in_table, grouping)
        index, inverse, counts = map(call.give, outputs)
        return Distinct(source.rows(firsts, index), index, inverse, counts)
    given = call.take(x, "x", exact=True).of_dimensions(1, 2)
    compared = None if by is None else column_numbers(by, column_names(x), given.width())
    table = given.export(given.native_type())
    outputs = call.run(_native.unique, table, compared, bool(sorted), bool(consecutive))
    rows, *lists = map(call.give, outputs)
    return Distinct(given.in_own_type(rows, call.library), *lists)
