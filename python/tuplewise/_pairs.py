"""Reductions over pairs of points, and their gradients."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import _native
from ._call import Call, Device, Memory, Progress
from ._libraries import Array, ArrayLike, library_of
from ._options import Reduce, number, one_or_tuple, reductions, text, whole
from ._points import Params, Points


@dataclass(frozen=True, eq=False)
class Gradient:
    """What `gradient` gives. It unpacks as its first three attributes.

    With a batch, `sum`, `count` and `virial` are arrays whose first axis is the system.

    Attributes
    ----------
    sum : scalar
        The sum of the term over the pairs, as float64.
    derivatives : array
        The sum's derivative by each coordinate, in the shape of `x`. Forces are these negated.
    count : int
        The number of pairs in the sum.
    virial : array of float64, shape (d, d), or None
        If it was asked for, the sum over the pairs of ``D[a]`` times the term's derivative by
        ``D[b]``, where D leads from i to j. Over the cell's volume, it is ASE's stress.
    """

    sum: Array
    derivatives: Array
    count: int | Array
    virial: Array = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.sum, self.derivatives, self.count))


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
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    other_batch: ArrayLike | None = None,
    cutoff: float | None = None,
    ddof: int = 1,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Any:
    """Return a reduction of a term over all pairs of points, without storing the terms.

    Under PyTorch's autograd, the total sum, or each system's, is differentiable by `x` and `y`.

    Parameters
    ----------
    x : array_like, shape (n, d), (n,) or (systems, n, d)
        The points. Alone, they make the pairs i < j. Three dimensions make a batch.
    y : array_like, shape (m, d), (m,) or (systems, m, d), optional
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
        Each term is multiplied by the weights of its two points. For points in three dimensions,
        these and the arrays of `params` have the shape (systems, n), or (n,) to be shared.
    params : dict, optional
        The term's "softening", "sigma", "epsilon" or "p", or a formula's own names. An array has
        a value for each point: the key "q" gives ``q_i`` and ``q_j`` within one set, and the key
        "q_i" or "q_j" gives that side alone.
    box : float or array_like, shape (d,), optional
        The sides of a periodic box. Without a cutoff, each pair is that of its nearest images.
    cell : array_like, shape (d, d), (d,) or (systems, d, d), optional
        In place of a box, the lattice vectors of a periodic cell of any shape, a row each; or
        their lengths, for right angles. ASE's ``atoms.cell`` will do.
    pbc : bool or array_like, shape (d,) or (systems, d), optional
        Which of the cell's vectors repeat. By default all do.
    batch, other_batch : array_like of integers, shape (n,) and (m,), optional
        The system of each point of `x`, and of `y`, from 0. A system's rows are adjacent, and no
        pair joins two systems. Indices are rows of the whole input.
    cutoff : float, optional
        Keep only the pairs with r below this. Every image in range counts, a point's own too.
    ddof : int
        "var" and "std" divide by the number of pairs less this.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    array, or tuple of them for a list of reductions
        A scalar, or with a batch one for each system; or one for each point, in the shape of `x`
        less its coordinates. "min" and "max" have the type that the job computes in, and sums,
        means and variances are float64. A total's "argmin" and "argmax" are ``[i, j]``, and a
        point's are j. Without enough pairs, a number is NaN and an index is -1.

    Examples
    --------
    >>> x = [[0, 0], [3, 4], [9, 12]]
    >>> float(tw.pairs(x, term="squared-distance"))
    350.0
    >>> tw.pairs(x, term="distance", reduce=["min", "argmin"], per_point=True)
    (array([ 5.,  5., 10.]), array([1, 0, 1]))
    >>> float(tw.pairs(x, term="k*q_i*q_j*r2", params={"k": 0.5, "q": [1, -1, 0]}))
    -12.5
    >>> tw.pairs([0, 1, 0, 2, 5], term="squared-distance", batch=[0, 0, 1, 1, 1])
    array([ 1., 38.])
    """
    call, names = Call(device, threads, memory, progress), reductions(reduce)
    term, ddof = text(term, "term"), whole(ddof, "ddof")
    radius = None if cutoff is None else number(cutoff, "cutoff")
    may_track = getattr(x, "requires_grad", False) or getattr(y, "requires_grad", False)
    tracked = _tracked(x, y) if may_track and names == ["sum"] and not per_point else {}
    if tracked:
        x, y = (tracked[side].detach() if side in tracked else it for side, it in enumerate((x, y)))
    space, batches = (box, cell, pbc), (batch, other_batch)
    points = Points(call, term, x, y, params, space, batches, weights, other_weights)
    if tracked:
        return one_or_tuple(reduce, [_differentiable_sum(call, points, radius, tracked)])
    outputs = call.run(_native.pairs, points, radius, names, bool(per_point), ddof)
    shape = points.shape_by_system() if per_point else None
    return one_or_tuple(reduce, [call.give(output, shape) for output in outputs])


def gradient(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    term: str,
    weights: ArrayLike | None = None,
    other_weights: ArrayLike | None = None,
    params: Params = None,
    box: ArrayLike | None = None,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    other_batch: ArrayLike | None = None,
    cutoff: float | None = None,
    virial: bool = False,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Gradient:
    """Return the sum of a term over all pairs, and its derivative by each coordinate of `x`.

    Parameters
    ----------
    x, y, term, weights, other_weights, params, box, cell, pbc, batch, other_batch, cutoff
        As for `pairs`, but of the metrics only the two Euclidean ones have a gradient.
        A cutoff's own step adds none.
    virial : bool
        Also give the virial, in the same pass. It is for up to 3 coordinates.
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    Gradient
        With `sum`, `derivatives`, `count` and `virial`.

    Examples
    --------
    >>> tw.gradient([[0, 1], [3, 5]], term="squared-distance").derivatives
    array([[-6., -8.],
           [ 6.,  8.]])
    """
    call = Call(device, threads, memory, progress)
    space, batches = (box, cell, pbc), (batch, other_batch)
    points = Points(call, text(term, "term"), x, y, params, space, batches, weights, other_weights)
    radius = None if cutoff is None else number(cutoff, "cutoff")
    return _gradient(call, points, radius, bool(virial))


def _gradient(call: Call, points: Points, cutoff: float | None, virial: bool = False) -> Gradient:
    total, derivatives, count, counts, virials = call.run(_native.gradient, points, cutoff, virial)
    sums, width = call.give(total), points.width
    return Gradient(
        sums,
        call.give(derivatives, points.shape_by_system(width)),
        count if counts is None else call.give(counts),
        call.give(virials, (*sums.shape, width, width)) if virial else None,
    )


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
    systems = [points.systems[side] for side in tracked] if points.systems else []
    return attach(found[0].sum, [it.derivatives for it in found], list(tracked.values()), systems)
