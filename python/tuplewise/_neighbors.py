"""Each point's nearest, and the pairs within a radius."""

from typing import NamedTuple

from . import _native
from ._call import Call, Device, Memory, Progress
from ._distances import spread
from ._libraries import Array, ArrayLike
from ._options import number, text, whole
from ._points import Params, Points


class Nearest(NamedTuple):
    """What `nearest` gives.

    Attributes
    ----------
    indices : array of int64, shape (n, k)
        Each point's neighbours, by distance and then by index.
    distances : array, shape (n, k)
        The distance to each.
    """

    indices: Array
    distances: Array


class Within(NamedTuple):
    """What `within` gives.

    Attributes
    ----------
    pairs : array of int64, shape (count, 2)
        Each ``[i, j]``, by i and then by j. Within one set, i < j.
    distances : array, shape (count,)
        The distance of each.
    """

    pairs: Array
    distances: Array


def nearest(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    k: int,
    metric: str = "euclidean",
    bits: bool = False,
    params: Params = None,
    box: ArrayLike | None = None,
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
    x : array_like, shape (n, d) or (n,)
        The points. Alone, each has its neighbours among the others.
    y : array_like, shape (m, d) or (m,), optional
        The points to choose the neighbours from.
    k : int
        From 1 to 1,024, and no more than there are to choose from.
    metric, bits, params, box, variances, inverse_covariance
        As for `distances`, whose values these distances have to the bit.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    Nearest
        With `indices` and `distances`.

    Examples
    --------
    >>> indices, distances = tw.nearest([[0, 0], [3, 4], [9, 12]], k=1)
    >>> indices.ravel(), distances.ravel()
    (array([1, 0, 1]), array([ 5.,  5., 10.]))
    """
    call = Call(device, threads, memory, progress)
    points = Points(call, text(metric, "metric"), x, y, params, box, bits=bool(bits))
    found = call.run(_native.nearest, points, spread(variances, inverse_covariance), whole(k, "k"))
    return Nearest(call.give(found[0]), call.give(found[1]))


def within(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    radius: float,
    metric: str = "euclidean",
    bits: bool = False,
    params: Params = None,
    box: ArrayLike | None = None,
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
    x : array_like, shape (n, d) or (n,)
        The points. Alone, they make the pairs i < j.
    y : array_like, shape (m, d) or (m,), optional
        Other points. Each pair then has a point i of `x` and a point j of these.
    radius : float
        A pair at exactly this distance is left out. In a box, it is at most half a side.
        For "inner-product" or a formula it can be 0 or negative.
    metric, bits, params, box, variances, inverse_covariance
        As for `distances`, whose values these distances have to the bit.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    Within
        With `pairs` and `distances`.

    Examples
    --------
    >>> tw.within([[0, 0], [3, 4], [9, 12]], radius=12).pairs
    array([[0, 1],
           [1, 2]])
    """
    call = Call(device, threads, memory, progress)
    points = Points(call, text(metric, "metric"), x, y, params, box, bits=bool(bits))
    given = spread(variances, inverse_covariance)
    found = call.run(_native.within, points, given, number(radius, "radius"))
    return Within(call.give(found[0]), call.give(found[1]))
