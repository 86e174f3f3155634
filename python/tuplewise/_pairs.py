"""Reductions over pairs of points, and their gradients."""

from dataclasses import dataclass
from typing import Any

from . import _native
from ._call import Call, Device, Memory, Progress
from ._libraries import Array, ArrayLike, library_of
from ._options import Reduce, number, one_or_tuple, reductions, text, whole
from ._points import Params, Points


@dataclass(frozen=True, eq=False)
class Gradient:
    """What `gradient` gives.

    Attributes
    ----------
    sum : scalar
        The sum of the term over the pairs, as float64.
    derivatives : array
        The sum's derivative by each coordinate, in the shape of `x`. Forces are these negated.
    count : int
        The number of pairs in the sum.
    """

    sum: Array
    derivatives: Array
    count: int


def pairs(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    term: str,
    reduce: Reduce = "sum",
    per_point: bool = False,
    weights: ArrayLike | None = None,
    other_weights: ArrayLike | None = None,
    params: Params = None,
    box: ArrayLike | None = None,
    cutoff: float | None = None,
    ddof: int = 1,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Any:
    """Return a reduction of a term over all pairs of points, without storing the terms.

    Under PyTorch's autograd, the total sum is differentiable by `x` and `y`.

    Parameters
    ----------
    x : array_like, shape (n, d) or (n,)
        The points. Alone, they make the pairs i < j.
    y : array_like, shape (m, d) or (m,), optional
        Other points. Each point i of `x` then pairs with each point j of these.
    term : str
        "distance", "squared-distance", "inverse-distance", "gaussian", "lennard-jones", any
        metric of `distances`, or a formula such as ``"q_i*q_j*exp(-k*r)/r"``. A formula can name
        r, r2, dot, i, j, the `params`, and the coordinates: as ``c0_i`` or ``c1_j``, or by the
        names of a frame's columns.
    reduce : str or list of str
        "count", "sum", "mean", "var", "std", "min", "max", "argmin" or "argmax". A list is
        computed in one pass.
    per_point : bool
        Reduce each point of `x` apart: over the other points of `x`, or over all of `y`.
    weights, other_weights : array_like, shape (n,) and (m,), optional
        Each term is multiplied by the weights of its two points.
    params : dict, optional
        The term's "softening", "sigma", "epsilon" or "p", or a formula's own names. An array has
        a value for each point: the key "q" gives ``q_i`` and ``q_j`` within one set, and the key
        "q_i" or "q_j" gives that side alone.
    box : float or array_like, shape (d,), optional
        The sides of a periodic box. Each pair is that of its nearest images.
    cutoff : float, optional
        Keep only the pairs with r below this.
    ddof : int
        "var" and "std" divide by the number of pairs less this.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    array, or tuple of them for a list of reductions
        A scalar, or one for each point. "min" and "max" have the type that the job computes in,
        and sums, means and variances are float64. A total's "argmin" and "argmax" are ``[i, j]``,
        and a point's are j. Without enough pairs, a number is NaN and an index is -1.

    Examples
    --------
    >>> x = [[0, 0], [3, 4], [9, 12]]
    >>> float(tw.pairs(x, term="squared-distance"))
    350.0
    >>> tw.pairs(x, term="distance", reduce=["min", "argmin"], per_point=True)
    (array([ 5.,  5., 10.]), array([1, 0, 1]))
    >>> float(tw.pairs(x, term="k*q_i*q_j*r2", params={"k": 0.5, "q": [1, -1, 0]}))
    -12.5
    """
    call, names = Call(device, threads, memory, progress), reductions(reduce)
    term, ddof = text(term, "term"), whole(ddof, "ddof")
    radius = None if cutoff is None else number(cutoff, "cutoff")
    may_track = getattr(x, "requires_grad", False) or getattr(y, "requires_grad", False)
    tracked = _tracked(x, y) if may_track and names == ["sum"] and not per_point else {}
    if tracked:
        x, y = (tracked[side].detach() if side in tracked else it for side, it in enumerate((x, y)))
    points = Points(call, term, x, y, params, box, weights, other_weights)
    if tracked:
        return one_or_tuple(reduce, [_differentiable_sum(call, points, radius, tracked)])
    outputs = call.run(_native.pairs, points, radius, names, bool(per_point), ddof)
    return one_or_tuple(reduce, [call.give(output) for output in outputs])


def gradient(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    term: str,
    weights: ArrayLike | None = None,
    other_weights: ArrayLike | None = None,
    params: Params = None,
    box: ArrayLike | None = None,
    cutoff: float | None = None,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Gradient:
    """Return the sum of a term over all pairs, and its derivative by each coordinate of `x`.

    Parameters
    ----------
    x, y, term, weights, other_weights, params, box, cutoff
        As for `pairs`, but of the metrics only the two Euclidean ones have a gradient.
        A cutoff's own step adds none.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    Gradient
        With `sum`, `derivatives` and `count`.

    Examples
    --------
    >>> tw.gradient([[0, 1], [3, 5]], term="squared-distance").derivatives
    array([[-6., -8.],
           [ 6.,  8.]])
    """
    call = Call(device, threads, memory, progress)
    points = Points(call, text(term, "term"), x, y, params, box, weights, other_weights)
    return _gradient(call, points, None if cutoff is None else number(cutoff, "cutoff"))


def _gradient(call: Call, points: Points, cutoff: float | None) -> Gradient:
    total, derivatives, count = call.run(_native.gradient, points, cutoff)
    return Gradient(call.give(total), call.give(derivatives), count)


def _tracked(*sets: ArrayLike) -> dict[int, Array]:
    """Give the sets that autograd follows, by their sides."""
    return {
        side: points
        for side, points in enumerate(sets)
        if (library := library_of(points)) and library.describe(points)[2]
    }


def _differentiable_sum(
    call: Call, points: Points, cutoff: float | None, tracked: dict[int, Array]
) -> Array:
    """One pass gives the sum and a set's derivatives, so the backward pass only scales those."""
    from ._autograd import attach

    call.library = library_of(next(iter(tracked.values()))) or call.library
    found = [_gradient(call, points.transposed() if side else points, cutoff) for side in tracked]
    return attach(found[0].sum, [it.derivatives for it in found], list(tracked.values()))
