"""Checks of the arguments that are not tables."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arrays import Given
from ._libraries import ArrayLike

# One name, for a value, or several, for a tuple.
Reduce: TypeAlias = str | Sequence[str]
Rows: TypeAlias = tuple[int, int] | range | slice

_END = 2**64


def number(value: Any, name: str) -> float:
    if isinstance(value, (float, int)):
        try:
            return float(value)
        except OverflowError as error:
            raise ValueError(f"{name}: {error}") from None
    return float(Given(value, name).of_dimensions(0, 0).array)


def numbers(value: ArrayLike, name: str) -> list[float]:
    """Take a number as a list of one."""
    if isinstance(value, (float, int)):
        return [number(value, name)]
    if isinstance(value, (list, tuple)) and all(isinstance(it, (float, int)) for it in value):
        return [number(it, name) for it in value]
    given = Given(value, name).of_dimensions(0, 1)
    values: list[float] = given.to_numpy().astype(float).ravel().tolist()
    return values


def whole(value: Any, name: str) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, and is {value!r}") from None
    if not 0 <= count < _END:
        raise ValueError(f"{name} must be from 0 to 2^64 - 1, and is {count}")
    return count


def text(value: object, name: str) -> str:
    if not isinstance(value, str):
        reason = "; a Python function cannot run on a GPU, so write a formula" * callable(value)
        raise TypeError(f"{name} must be a string, and is {value!r}{reason}")
    return value


def reductions(reduce: Reduce) -> list[str]:
    if isinstance(reduce, str):
        return [reduce.lower()]
    if not isinstance(reduce, (list, tuple)):
        raise TypeError(f"reduce must be a name or a list of names, and is {reduce!r}")
    if not reduce:
        raise ValueError("reduce must name at least one reduction")
    return [text(name, "each of reduce").lower() for name in reduce]


def one_or_tuple(reduce: Reduce, results: list[Any]) -> Any:
    return results[0] if isinstance(reduce, str) else tuple(results)


def window(rows: Rows | None) -> tuple[int, int] | None:
    if rows is None:
        return None
    if isinstance(rows, (range, slice)) and rows.step in (1, None) and rows.stop is not None:
        rows = (rows.start or 0, rows.stop)
    if not isinstance(rows, (tuple, list)) or len(rows) != 2:
        raise TypeError(
            f"rows must be (start, stop), or a slice that has a stop and no step, and is {rows!r}"
        )
    return whole(rows[0], "the start of rows"), whole(rows[1], "the stop of rows")


def named(params: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    if params is None:
        return []
    if not isinstance(params, Mapping):
        raise TypeError(f"params must map names to values, and is {params!r}")
    return [(text(name, "each key of params"), value) for name, value in params.items()]


def column_numbers(by: Any, names: list[Any], width: int) -> list[int]:
    """Find a column, or each of a list, by its name in a frame, or else by its number."""
    found = []
    for column in by if hasattr(by, "__iter__") and not isinstance(by, str) else [by]:
        if np.asarray(column).dtype == bool:
            raise TypeError("by takes the columns' numbers or names, and not a mask")
        if column in names:
            if names.count(column) > 1:
                raise ValueError(f"several columns are named {column!r}")
            found.append(names.index(column))
        elif isinstance(column, str):
            known = (
                f"there are {', '.join(map(repr, names))}" if names else "only a frame has names"
            )
            raise ValueError(f"no column is named {column!r}; {known}")
        elif -width <= (place := operator.index(column)) < width:
            found.append(place % width)
        else:
            raise ValueError(f"there is no column {place} among {width}")
    return found


def check_one_order(sorted: bool, consecutive: bool) -> None:
    if sorted and consecutive:
        raise ValueError("give sorted or consecutive, and not both")
