"""Matrices of distances."""

from . import _native
from ._arrays import Given
from ._call import Call, Device, Memory, Progress
from ._libraries import NUMPY, Array, ArrayLike
from ._options import Rows, numbers, text, window
from ._points import Params, Points


def distances(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    metric: str = "euclidean",
    square: bool = False,
    bits: bool = False,
    params: Params = None,
    box: ArrayLike | None = None,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    rows: Rows | None = None,
    variances: ArrayLike | None = None,
    inverse_covariance: ArrayLike | None = None,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Array:
    """Return the distance between every two points, in the points' own float type.

    Parameters
    ----------
    x : array_like, shape (n, d) or (n,)
        The points.
    y : array_like, shape (m, d) or (m,), optional
        Other points, to measure those of `x` against.
    metric : str
        Any of SciPy's metrics, "haversine", "inner-product" (minus x.y), or a formula such as
        ``"exp(-r2/s)"``.
    square : bool
        Give the distances within `x` as whole rows.
    bits : bool
        Each value is a uint8 that holds eight booleans, as ``numpy.packbits(x, axis=1)`` gives.
        It is for "hamming" and the boolean metrics, and the distances are float64.
    params : dict, optional
        "p" for "minkowski", or a formula's names, as for `pairs`.
    box : float or array_like, shape (d,), optional
        The sides of a periodic box. Each distance is to the nearest image.
    cell : array_like, shape (d, d) or (d,), optional
        In place of a box, the lattice vectors of a periodic cell of any shape, a row each; or
        their lengths, for right angles. ASE's ``atoms.cell`` will do.
    pbc : bool or array_like, shape (d,), optional
        Which of the cell's vectors repeat. By default all do.
    rows : (start, stop) or range, optional
        Compute only these rows of the matrix, as for one that is too large to hold.
    variances : array_like, shape (d,), optional
        For "seuclidean". The default is that of all the points.
    inverse_covariance : array_like, shape (d, d), optional
        For "mahalanobis". The default is that of all the points.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    array
        The pairs i < j in SciPy's condensed order; or n x n if `square`; or n x m with `y`.

    Examples
    --------
    >>> x = [[0, 0], [3, 4], [9, 12]]
    >>> tw.distances(x)
    array([ 5., 15., 10.])
    >>> tw.distances(x, metric="cityblock", square=True, rows=(1, 3))
    array([[ 7.,  0., 14.],
           [21., 14.,  0.]])
    """
    call = Call(device, threads, memory, progress)
    points = Points(
        call, text(metric, "metric"), x, y, params, (box, cell, pbc), None, bits=bool(bits)
    )
    given = spread(variances, inverse_covariance)
    return call.give(call.run(_native.distances, points, given, bool(square), window(rows)))


def spread(
    variances: ArrayLike | None, inverse_covariance: ArrayLike | None
) -> tuple[list[float] | None, object | None]:
    """Bring both to the host, where the library factors the matrix."""
    matrix = None
    if inverse_covariance is not None:
        given = Given(inverse_covariance, "inverse_covariance").of_dimensions(2, 2)
        matrix = NUMPY.export(given.library.to_numpy(given.as_type("float64")))
    return None if variances is None else numbers(variances, "variances"), matrix
