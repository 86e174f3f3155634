"""The ways to give the bins of a histogram, and its axes."""

import reprlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from ._libraries import ArrayLike
from ._native import Edges
from ._options import numbers, text, whole

# A number of bins, their edges, or "A:B:N" or "A:B:N:log".
Bins: TypeAlias = int | str | ArrayLike
Axes: TypeAlias = Mapping[str, Bins] | Sequence[tuple[str, Bins]]
Range: TypeAlias = tuple[float, float]

spaced = lru_cache(maxsize=8)(Edges.spaced)


def edges_of(bins: Bins, range: Any, log: bool, name: str = "bins") -> Edges | None:
    """Give None for a number of bins that has no range."""
    if isinstance(bins, (list, tuple)) or getattr(bins, "ndim", hasattr(bins, "__len__")):
        if range is not None or log:
            raise ValueError(f"range and log are for a number of bins, and {name} has the edges")
        return _parsed(bins, name) if isinstance(bins, str) else Edges(numbers(bins, name))
    count = whole(bins, name)
    if range is None:
        return None
    ends = numbers(range, "range")
    if len(ends) != 2:
        raise ValueError(f"range must be the first edge and the last, and is {range!r}")
    return spaced(count, *ends, log)


def axes_of(axes: Axes, ranges: Any) -> tuple[list[str], list[Edges]]:
    """Give each axis's quantity, and its edges."""
    listed = list(axes.items()) if isinstance(axes, Mapping) else axes
    if not isinstance(listed, (list, tuple)) or not all(
        isinstance(axis, (list, tuple)) and len(axis) == 2 for axis in listed
    ):
        raise TypeError(
            'axes must be a list of (quantity, bins) or a dict of them, such as {"r": "0:5:10"}, '
            f"and is {reprlib.repr(axes)}"
        )
    if not listed:
        raise ValueError("axes must have at least one axis")
    if ranges is None:
        ranges = [None] * len(listed)
    elif not hasattr(ranges, "__len__") or len(ranges) != len(listed):
        raise ValueError(f"range must have (low, high) or None for each axis, and is {ranges!r}")

    quantities, found = [text(quantity, "an axis's quantity") for quantity, _ in listed], []
    for (quantity, bins), range in zip(listed, ranges, strict=True):
        if quantity.strip().lower() == "pi":
            raise ValueError(
                'pi is the constant; the separation along the line of sight is "r-par"'
            )
        edges = edges_of(bins, range, False, f"the axis {quantity!r}")
        if edges is None:
            raise ValueError(
                f'the axis {quantity!r} has only a number of bins; write "LOW:HIGH:{bins}", or '
                "give range a (low, high) for each axis"
            )
        found.append(edges)
    return quantities, found


def _parsed(bins: str, name: str) -> Edges:
    try:
        low, high, count = bins.removesuffix(":log").split(":")
        ends, number = (float(low), float(high)), int(count)
    except ValueError:
        raise ValueError(
            f'{name} has the text {bins!r}; N bins from A to B are "A:B:N" or "A:B:N:log"'
        ) from None
    return spaced(whole(number, "the number of bins"), *ends, bins.endswith(":log"))
