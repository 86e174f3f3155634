"""What the `by` of `histogram` stands for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import INTEGERS, Given
from ._call import Call
from ._libraries import NUMPY, Array, library_of
from ._points import Points
from ._tables import needs_a_table
from ._unique import unique
from ._words import words_in

_NAMES = ("by", "other_by")


class Kinds:
    """Those of both sets. The native half reads `labels`."""

    __slots__ = ("labels", "names")

    def __init__(self, call: Call, points: Points, by: Any, other_by: Any) -> None:
        if other_by is not None and points.other is None:
            raise ValueError("other_by is that of y, and there is no y")
        self.labels: list[object | None] = [None, None]
        # The kinds that a set's labels are places in, unless they are the kinds themselves.
        self.names: list[Array | None] = [None, None]
        for side, kinds in enumerate((by, other_by)):
            if kinds is None:
                continue
            name, of = _NAMES[side], points.sets[side]
            labels, self.names[side] = _labelled(call, kinds, name)
            given = points.take(call, labels, name, side).of_dimensions(1, 1)
            if len(given.array) != len(of.array):
                raise ValueError(
                    f"{name} has {len(given.array)} kinds, and {of.name} has {len(of.array)} points"
                )
            self.labels[side] = given.export("int64")
        if points.other is None:
            self.names[1] = self.names[0]

    def named(self, call: Call, groups: Array) -> Array:
        """Turn pairs of labels into pairs of kinds. Only NumPy can hold any but numbers."""
        if all(names is None for names in self.names):
            return groups
        sides = zip(self.names, call.library.to_numpy(groups).T, strict=True)
        first, other = (labels if names is None else names[labels] for names, labels in sides)
        common = None if first.dtype.kind == other.dtype.kind else object
        pairs = np.stack([first, other], 1, dtype=common)
        return call.library.like(pairs, groups) if pairs.dtype.kind in "biuf" else pairs


def _labelled(call: Call, by: Any, name: str) -> tuple[Array, Array | None]:
    """Give integers in the kinds' order, and the distinct kinds if they are not those integers."""
    if isinstance(by, str):
        raise TypeError(f"{name} must have a kind for each point, as frame[{by!r}] does")
    if isinstance(by, Sequence) and not isinstance(by, range):
        by = np.asarray(by, object)
    if needs_a_table(by):
        shape, flat = (len(by),), by
    elif words_in(by, name):
        shape, flat = np.shape(by), np.ravel(by)
    else:
        given = Given(by, name, exact=True).of_dimensions(1, 2)
        # A job takes int64.
        if given.type in INTEGERS and given.type != "uint64":
            return given.array, None
        shape, flat = tuple(given.array.shape), given.library.reshape(given.array, (-1,))
    found = unique(flat, sorted=True, device=call.device, threads=call.threads, memory=call.memory)
    labels = (library_of(found.inverse) or NUMPY).reshape(found.inverse, shape)
    return labels, (library_of(found.rows) or NUMPY).to_numpy(found.rows)
