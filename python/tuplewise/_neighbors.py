"""Each point's nearest, and the pairs within a radius."""

from typing import NamedTuple

from . import _native
from ._call import Call, Device, Memory, Progress
from ._distances import spread
from ._libraries import Array, ArrayLike
from ._options import number, text, whole
from ._points import Params, Points


class _Nearest(NamedTuple):
    indices: Array
    distances: Array


class _Within(NamedTuple):
    pairs: Array
    distances: Array


class Nearest(_Nearest):
    """What `nearest` gives. As a tuple, it is ``(indices, distances)``.

    For points in three dimensions, each shape starts with (systems, n) in place of n.

    Attributes
    ----------
    indices : array of int64, shape (n, k)
        Each point's neighbours, by distance and then by index. Where a system has too few, -1.
    distances : array, shape (n, k)
        The distance to each, or infinity.
    shifts, vectors : array, shape (n, k, d), or None
        As those of `Within`, with zeros for a missing neighbour.
    """

    shifts: Array = None
    vectors: Array = None


class Within(_Within):
    """What `within` gives. As a tuple, it is ``(pairs, distances)``.

    Attributes
    ----------
    pairs : array of int64, shape (count, 2)
        Each ``[i, j]``, by i, then j, then shift. In a half list i < j, or i = j for a point and
        its own image.
    distances : array, shape (count,)
        The distance of each.
    shifts : array of int32, shape (count, d), or None
        If they were asked for, how many of each lattice vector lead to the image of j.
    vectors : array, shape (count, d), or None
        If they were asked for, ``x[j] - x[i] + shifts @ cell``, for the points as given.
    """

    shifts: Array = None
    vectors: Array = None


def nearest(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    k: int,
    shifts: bool = False,
    vectors: bool = False,
    metric: str = "euclidean",
    bits: bool = False,
    params: Params = None,
    box: ArrayLike | None = None,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    other_batch: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    inverse_covariance: ArrayLike | None = None,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Nearest:
    """Return the `k` nearest neighbours of each point, exactly.

    Parameters
    ----------
    x : array_like, shape (n, d), (n,) or (systems, n, d)
        The points. Alone, each has its neighbours among the others, each by its nearest image.
    y : array_like, shape (m, d), (m,) or (systems, m, d), optional
        The points to choose the neighbours from.
    k : int
        From 1 to 1,024, and without a batch no more than there are to choose from.
    shifts, vectors : bool
        Also give these of each neighbour.
    metric, bits, params, variances, inverse_covariance
        As for `distances`, whose values these distances have to the bit.
    box, cell, pbc, batch, other_batch
        As for `pairs`. In a batch, indices are rows of the whole input, flattened.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    Nearest
        With `indices`, `distances`, `shifts` and `vectors`.

    Examples
    --------
    >>> indices, distances = tw.nearest([[0, 0], [3, 4], [9, 12]], k=1)
    >>> indices.ravel(), distances.ravel()
    (array([1, 0, 1]), array([ 5.,  5., 10.]))
    """
    call = Call(device, threads, memory, progress)
    space, batches = (box, cell, pbc), (batch, other_batch)
    points = Points(call, text(metric, "metric"), x, y, params, space, batches, bits=bool(bits))
    given, k = spread(variances, inverse_covariance), whole(k, "k")
    found = call.run(_native.nearest, points, given, k, (bool(shifts), bool(vectors)))
    shape = points.shape_by_system(k)
    result = Nearest(call.give(found[0], shape), call.give(found[1], shape))
    if shifts or vectors:
        shape = (*result.indices.shape, points.width)
        result.shifts, result.vectors = call.give(found[2], shape), call.give(found[3], shape)
    return result


def within(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    radius: float,
    full: bool = False,
    shifts: bool = False,
    vectors: bool = False,
    metric: str = "euclidean",
    bits: bool = False,
    params: Params = None,
    box: ArrayLike | None = None,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    other_batch: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    inverse_covariance: ArrayLike | None = None,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Within:
    """Return every pair of points that is closer than `radius`.

    Parameters
    ----------
    x : array_like, shape (n, d), (n,) or (systems, n, d)
        The points. Alone, they make the pairs i < j.
    y : array_like, shape (m, d), (m,) or (systems, m, d), optional
        Other points. Each pair then has a point i of `x` and a point j of these.
    radius : float
        A pair at exactly this distance is left out. In a box or cell, every image in range is
        listed, a point's own too; a formula takes only the nearest. For "inner-product" or a
        formula it can be 0 or negative.
    full : bool
        Within one set, list each pair from both sides.
    shifts, vectors : bool
        Also give these of each pair.
    metric, bits, params, variances, inverse_covariance
        As for `distances`, whose values these distances have to the bit.
    box, cell, pbc, batch, other_batch
        As for `pairs`. In a batch, indices are rows of the whole input, flattened.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    Within
        With `pairs`, `distances`, `shifts` and `vectors`.

    Examples
    --------
    >>> tw.within([[0, 0], [3, 4], [9, 12]], radius=12).pairs
    array([[0, 1],
           [1, 2]])
    >>> tw.within([[0, 0]], radius=1.1, cell=[[1, 0], [0.5, 0.75]], shifts=True).shifts.tolist()
    [[-1, 1], [0, 1], [1, 0]]
    """
    call = Call(device, threads, memory, progress)
    space, batches = (box, cell, pbc), (batch, other_batch)
    points = Points(call, text(metric, "metric"), x, y, params, space, batches, bits=bool(bits))
    given, radius = spread(variances, inverse_covariance), number(radius, "radius")
    extras = bool(shifts), bool(vectors)
    found = call.run(_native.within, points, given, radius, bool(full), extras)
    result = Within(call.give(found[0]), call.give(found[1]))
    if shifts or vectors:
        result.shifts, result.vectors = call.give(found[2]), call.give(found[3])
    return result
