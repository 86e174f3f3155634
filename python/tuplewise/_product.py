"""Cartesian products, combinations and permutations: stored, filtered, ranked or reduced."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arrays import HALVES, INTEGERS, Given
from ._call import Call, Device, Memory, Progress
from ._libraries import Array, ArrayLike
from ._options import Reduce, Rows, named, number, one_or_tuple, reductions, text, whole, window
from ._words import words_in

# More columns than this are refused by the library, so they need no names.
_MOST_COLUMNS = 2**20


@dataclass(frozen=True, eq=False)
class Selection:
    """What `product` gives with a term.

    Attributes
    ----------
    rows : array
        The rows that were kept, in order, or the best first.
    values : array
        The term of each.
    numbers : array of int64
        The number of each in the whole product. They are uint64 if it has over 2^63 rows.
    """

    rows: Array
    values: Array
    numbers: Array


class Job:
    """The native half reads the attributes."""

    lengths: list[int]
    cells: list[object]
    repeat: int
    rule: str | None
    rows: tuple[int, int] | None
    test: str | None
    term: str | None
    operands: list[object | None]
    words: list[list[str] | None]
    is_single: bool
    names: list[str]
    parameters: list[tuple[str, str]]
    reduce: list[str]
    ddof: int
    smallest: int | None
    largest: int | None


@dataclass(frozen=True)
class _Choice:
    """Stands for the lists of a `product` that takes `k` values from one, or all of them."""

    values: Any
    rule: str
    k: int | None


def product(
    *lists: ArrayLike | Mapping[str, ArrayLike],
    repeat: int = 1,
    rows: Rows | None = None,
    where: str | None = None,
    term: str | None = None,
    reduce: Reduce | None = None,
    smallest: int | None = None,
    largest: int | None = None,
    params: Mapping[str, float] | None = None,
    indices: bool = False,
    ddof: int = 1,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Any:
    """Return every combination of a value from each list, or search those without storing them.

    The last list varies fastest, as in ``itertools.product``.

    Parameters
    ----------
    *lists : array_like, or one dict of them
        Lists of numbers or of strings. A formula calls them by their keys, or ``c0``, ``c1`` and
        so on. It can compare strings, as in ``opt == 'sgd'`` or ``a != b``.
    repeat : int
        Take the lists so many times over. The copies of ``a`` are ``a0``, ``a1`` and so on.
    rows : (start, stop) or range, optional
        Only these rows of the whole product, which can have up to 2^64 - 1.
    where : str, optional
        Keep the rows for which this formula is true. On integers, comparisons are exact.
    term : str, optional
        A formula of each row. It is computed in float32 if the lists' common type is that.
    reduce : str or list of str, optional
        Reductions of the terms, as for `pairs`. "argmin" and "argmax" give a row's number, and
        "count" needs no term.
    smallest, largest : int, optional
        Keep only so many rows, those with the least or the greatest terms.
    params : dict, optional
        Numbers for the formulas' other names.
    indices : bool
        Give each value's place in its list, instead of the value.
    ddof : int
        "var" and "std" divide by the number of rows less this.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    array, Selection, or the reductions
        The rows, in the lists' common type. With a term, a `Selection` of those with their values
        and numbers. With `reduce`, a scalar, or a tuple for a list. Rows with strings are a NumPy
        array, of objects if they have numbers too.

    Examples
    --------
    >>> tw.product([7, 8], [1, 2]).tolist()
    [[7, 1], [7, 2], [8, 1], [8, 2]]
    >>> sides = dict.fromkeys("abc", range(1, 101))
    >>> int(tw.product(sides, where="a < b && a^2 + b^2 == c^2", reduce="count"))
    52
    >>> best = tw.product({"a": [3, 5, 9], "b": [5, 7]}, term="abs(a*b - 44)", smallest=2)
    >>> best.rows.tolist(), best.values
    ([[9, 5], [5, 7]], array([1., 9.]))
    >>> sweep = {"opt": ["adam", "sgd"], "beta": [0, 0.9]}
    >>> tw.product(sweep, where="opt == 'sgd' || !beta").tolist()
    [['adam', 0.0], ['sgd', 0.0], ['sgd', 0.9]]
    """
    call, job = Call(device, threads, memory, progress), Job()
    job.repeat, job.rows, job.ddof = whole(repeat, "repeat"), window(rows), whole(ddof, "ddof")
    job.test = None if where is None else text(where, "where")
    job.term = None if term is None else text(term, "term")
    job.reduce = [] if reduce is None else reductions(reduce)
    job.smallest = None if smallest is None else whole(smallest, "smallest")
    job.largest = None if largest is None else whole(largest, "largest")
    job.parameters = [(name, _as_text(value, name)) for name, value in named(params)]
    _check_goal(job)

    given = _take_lists(call, job, lists)
    numbers = [it for it in given if isinstance(it, Given)]
    common, has_words = _common_type(numbers), len(numbers) < len(given)
    native = "float32" if common in HALVES else common
    job.is_single = native == "float32"
    job.cells = [] if indices or job.reduce or has_words else [_cells(it, native) for it in numbers]
    job.operands, job.words = [], []
    if where is not None or term is not None:
        real = "float32" if job.is_single else "float64"
        for it in given:
            if isinstance(it, Given):
                job.operands.append(it.export(it.type if it.type in INTEGERS else real))
            else:
                job.operands.append(None)
            job.words.append(None if isinstance(it, Given) else it)

    results = [call.give(output) for output in call.run(_native.product, job)]
    if reduce is not None:
        return one_or_tuple(reduce, results)
    if has_words and not indices:
        results[0] = _spelled(call.library.to_numpy(results[0]), given)
    elif common != native and not indices:
        results[0] = call.library.cast(results[0], common)
    return results[0] if term is None else Selection(*results)


def combinations(
    values: ArrayLike | str | Mapping[str, ArrayLike],
    k: int,
    *,
    replacement: bool = False,
    **options: Any,
) -> Any:
    """Return every way to take `k` of some values, or search those without storing them.

    The rows are those of ``itertools.combinations``, in its order.

    Parameters
    ----------
    values : array_like, or a dict of one
        Numbers or strings, or one string of letters. A formula calls a row's values ``c0``, ``c1``
        and so on. With the key ``a`` they are ``a0`` and ``a1``.
    k : int
        The number of values in a row.
    replacement : bool
        Let a value be taken again, as ``itertools.combinations_with_replacement`` does.
    **options
        Those of `product`, but for `repeat`.

    Returns
    -------
    array, Selection, or the reductions
        As for `product`.

    Examples
    --------
    >>> tw.combinations([7, 8, 9], 2).tolist()
    [[7, 8], [7, 9], [8, 9]]
    >>> coins = {"w": [3, 34, 4, 12, 5, 2]}
    >>> tw.combinations(coins, 3, term="abs(w0 + w1 + w2 - 21)", smallest=1).rows
    array([[ 4, 12,  5]])
    """
    rule = "with replacement" if replacement else "combinations"
    return product(_Choice(values, rule, whole(k, "k")), repeat=1, **options)


def permutations(
    values: ArrayLike | str | Mapping[str, ArrayLike], k: int | None = None, **options: Any
) -> Any:
    """Return every order of `k` of some values, or search those without storing them.

    The rows are those of ``itertools.permutations``, in its order.

    Parameters
    ----------
    values : array_like, or a dict of one
        As for `combinations`.
    k : int, optional
        The number of values in a row. By default it has them all.
    **options
        Those of `product`, but for `repeat`.

    Returns
    -------
    array, Selection, or the reductions
        As for `product`.

    Examples
    --------
    >>> tw.permutations([7, 8, 9], 2).tolist()
    [[7, 8], [7, 9], [8, 7], [8, 9], [9, 7], [9, 8]]
    >>> int(tw.permutations(range(4), where="c0 != 0 && c1 != 1", reduce="count"))
    14
    """
    choice = _Choice(values, "permutations", None if k is None else whole(k, "k"))
    return product(choice, repeat=1, **options)


def _as_text(value: Any, name: str) -> str:
    """An integer keeps all its digits."""
    rounded = number(value, f"params[{name!r}]")
    if not isinstance(value, (int, float)):
        value = Given(value, name).to_numpy().item()
    return str(int(value) if isinstance(value, int) else rounded)


def _check_goal(job: Job) -> None:
    goals = bool(job.reduce) + (job.smallest is not None) + (job.largest is not None)
    if goals > 1:
        raise ValueError("give only one of reduce, smallest and largest")
    if goals and job.term is None and job.reduce != ["count"]:
        raise ValueError("smallest, largest and every reduction but the count need a term")
    if job.parameters and job.term is None and job.test is None:
        raise ValueError("there are params, and no where or term to use them")


def _take_lists(call: Call, job: Job, lists: tuple[Any, ...]) -> list[Given | list[str]]:
    choice = lists[0] if lists and isinstance(lists[0], _Choice) else None
    job.rule = choice.rule if choice else None
    if choice:
        lists = (list(choice.values) if isinstance(choice.values, str) else choice.values,)
    labels = ["values"] if choice else [f"list {place}" for place in range(len(lists))]
    job.names = []
    if len(lists) == 1 and isinstance(lists[0], Mapping):
        labels = job.names = [text(name, "the name of a list") for name in lists[0]]
        lists = tuple(lists[0].values())
    given = [_take(call, values, label) for values, label in zip(lists, labels, strict=True)]
    job.lengths = [it.array.shape[0] if isinstance(it, Given) else len(it) for it in given]
    if choice:
        job.repeat = sum(job.lengths) if choice.k is None else choice.k
    if job.names and (choice or job.repeat != 1):
        copies = range(job.repeat if job.repeat * len(lists) <= _MOST_COLUMNS else 0)
        job.names = [f"{name}{copy}" for copy in copies for name in labels]
    return given


def _take(call: Call, values: Any, label: str) -> Given | list[str]:
    values = list(values) if isinstance(values, Iterator) else values
    words = words_in(values, label) if getattr(values, "ndim", 1) == 1 else None
    return call.take(values, label, exact=True).of_dimensions(1, 1) if words is None else words


def _spelled(indices: Array, given: list[Given | list[str]]) -> Array:
    """Give the rows that have these places in the lists."""
    lists = [it.to_numpy() if isinstance(it, Given) else np.array(it, object) for it in given]
    if not any(isinstance(it, Given) for it in given):
        lists = [words.astype(str) for words in lists]
    rows = np.empty(indices.shape, np.result_type(*lists))
    for place, values in enumerate(lists):
        columns = np.s_[:, place :: len(lists)]
        rows[columns] = values[indices[columns]]
    return rows


def _common_type(given: list[Given]) -> str:
    """Promote the types as NumPy does."""
    types = {it.type for it in given}
    if len(types) <= 1:
        return types.pop() if types else "int64"
    return np.result_type(*(it.native_type() for it in given)).name


def _cells(given: Given, common: str) -> object:
    if given.type in INTEGERS and common not in INTEGERS and not given.fits(common):
        raise ValueError(
            f"{given.name} has integers that the lists' common type, {common}, cannot hold; "
            "ask for indices=True"
        )
    return given.export(common)
