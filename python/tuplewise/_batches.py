"""Splits a set of points into systems, by labels or by a third dimension."""

from typing import TypeAlias

from ._arrays import INTEGERS, Given
from ._call import Call
from ._libraries import ArrayLike

# The arguments `batch` and `other_batch`.
Batches: TypeAlias = tuple[ArrayLike | None, ArrayLike | None]

_NAMES = ("batch", "other_batch")


class Systems:
    """Those of one set. The native half reads `labels` or `shape`, whichever there is."""

    __slots__ = ("given", "labels", "shape")

    def __init__(self, labels: Given | None = None, shape: tuple[int, int] | None = None) -> None:
        self.given = labels
        self.labels = labels and labels.export("int64")
        # The number of systems, and of the points in each.
        self.shape = shape

    def flatten(self, values: Given) -> None:
        """Give an array of weights or attributes a value for each row of the flattened points."""
        if self.shape is None:
            return
        shape, rows = tuple(values.array.shape), (self.shape[0] * self.shape[1],)
        if shape not in (self.shape, self.shape[1:], rows):
            raise ValueError(
                f"{values.name} must have the shape {self.shape}, or {self.shape[1:]} if the "
                f"systems share it, and has the shape {shape}"
            )
        if shape != rows:
            library = values.library
            values.array = library.reshape(library.broadcast(values.array, self.shape), rows)


def split(call: Call, sets: list[Given], batches: Batches) -> list[Systems]:
    """Give each set's systems, or none without a batch. A set of three dimensions is flattened."""
    if len(sets) == 1 and batches[1] is not None:
        raise ValueError("other_batch is that of y, and there is no y")
    found = [
        _by_shape(points) if labels is None else _by_labels(call.take(labels, name), points)
        for points, labels, name in zip(sets, batches, _NAMES, strict=False)
        if labels is not None or points.array.ndim == 3
    ]
    if 0 < len(found) < len(sets):
        raise ValueError(
            "only one of x and y is a batch; give each three dimensions, or its labels as batch "
            "and other_batch"
        )
    counts = [systems.shape[0] for systems in found if systems.shape]
    if len(set(counts)) > 1:
        raise ValueError(f"x has {counts[0]} systems, and y has {counts[1]}")
    return found


def _by_shape(points: Given) -> Systems:
    count, rows, width = points.array.shape
    points.array = points.library.reshape(points.array, (count * rows, width))
    return Systems(shape=(count, rows))


def _by_labels(labels: Given, points: Given) -> Systems:
    if points.array.ndim == 3:
        raise ValueError(
            f"{points.name} is a batch by its three dimensions, so leave {labels.name} out"
        )
    count = len(labels.of_dimensions(1, 1).array)
    # An empty list has NumPy's type for floats.
    if labels.type not in INTEGERS and count:
        raise TypeError(f"{labels.name} must hold integers, and holds {labels.type}")
    if count != len(points.array):
        raise ValueError(
            f"{labels.name} has {count} labels, and {points.name} has {len(points.array)} points"
        )
    return Systems(labels)
