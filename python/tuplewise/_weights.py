"""SciPy's `w`. The library weighs no columns, but for some metrics a weight is a change of unit."""

import numpy as np

from ._arrays import Given
from ._libraries import Array, ArrayLike
from ._options import numbers

# The power of its weight that a column is multiplied by.
_POWERS = {
    "braycurtis": 1.0,
    "chebyshev": 0.0,
    "cityblock": 1.0,
    "correlation": 0.5,
    "cosine": 0.5,
    "euclidean": 0.5,
    "minkowski": None,
    "sqeuclidean": 0.5,
}
_SAMPLED_ROWS = 101


def in_units_of_weights(
    sets: list[Array], metric: str, p: float, w: ArrayLike
) -> tuple[list[Array], str]:
    """Give the points, and the metric without weights, that have the weighted distances."""
    if metric not in _POWERS:
        known = ", ".join(_POWERS)
        raise TypeError(f"the metric {metric} takes no weights w here; these do: {known}")
    weights = np.array(numbers(w, "w"))
    if any(points.shape[1] != len(weights) for points in sets):
        raise ValueError(f"w has {len(weights)} weights, and must have one for each column")
    if not (weights >= 0).all():
        raise ValueError("the weights w must not be negative")
    kept = np.flatnonzero(weights)
    weights, power = weights[kept], _POWERS[metric]
    units = weights ** (power if power is not None else 1 / p if p > 0 else 0)
    # Far from the origin, scaling would round away the digits of close points' differences.
    is_by_differences = metric not in ("braycurtis", "correlation", "cosine")
    origin = _middle(sets[0])[kept] if is_by_differences else np.zeros(len(kept))

    def scaled(points: Array) -> Array:
        library = Given(points, "the points").library
        with library.computing_on(points):
            moved = points[:, library.like(kept, points)] - library.like(origin, points)
            if metric == "correlation":
                moved = moved - (moved @ library.like(weights / weights.sum(), points))[:, None]
            return moved * library.like(units, points)

    return [scaled(points) for points in sets], "cosine" if metric == "correlation" else metric


def _middle(points: Array) -> Array:
    """Give each column's value of median size in a sample, which a few far points do not move."""
    given = Given(points, "the points")
    with given.library.computing_on(points):
        sample = given.library.to_numpy(points[:: len(points) // _SAMPLED_ROWS + 1])
    sample = np.where(np.isfinite(sample), sample, 0)
    by_size = np.take_along_axis(sample, np.abs(sample).argsort(0), 0)
    return by_size[(len(sample) - 1) // 2] if len(sample) else np.zeros(points.shape[1])
