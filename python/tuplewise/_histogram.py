"""Counts of pairs by their distance, or on several axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from . import _native
from ._bins import Axes, Bins, Range, axes_of, edges_of, spaced
from ._call import Call, Device, Memory, Progress
from ._kinds import Kinds
from ._libraries import Array, ArrayLike
from ._options import number, text, whole
from ._points import Params, Points

# `pairs` adds up a wide row's axes in another order, so its extremes can leave a pair just outside.
_SLACKS = (0.0, 1e-13, 1e-5, 1e-2)


@dataclass(frozen=True, eq=False)
class Histogram:
    """What `histogram` gives.

    Attributes
    ----------
    counts : array of int64
        The number of pairs in each bin. It has a dimension for each axis, after one for the groups
        if the points have kinds. `weights` and `rdf` have the same shape.
    edges : array of float64, or a list of them
        One more than there are bins. With `axes`, it is a list with an array for each.
    weights : array of float64, or None
        If the points have weights, each bin's sum of the products of its pairs' weights.
    rdf : array of float64, or None
        g(r), if it was asked for.
    groups : array, shape (g, 2), or None
        If the points have kinds, each group's two. Integers are int64, and words are in a NumPy
        array, whatever the points' library.
    """

    counts: Array
    edges: Array
    weights: Array | None
    rdf: Array | None
    groups: Array | None = None


def histogram(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    bins: Bins | None = None,
    range: Range | Sequence[Range | None] | None = None,
    log: bool = False,
    axes: Axes | None = None,
    los: str | None = None,
    cutoff: float | None = None,
    by: ArrayLike | None = None,
    other_by: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    other_weights: ArrayLike | None = None,
    metric: str = "euclidean",
    params: Params = None,
    box: ArrayLike | None = None,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    batch: ArrayLike | None = None,
    other_batch: ArrayLike | None = None,
    rdf: bool = False,
    device: Device = None,
    threads: int | None = None,
    memory: Memory = None,
    progress: Progress = False,
) -> Histogram:
    """Return the number of pairs of points in each bin of distance, or of other axes, exactly.

    Parameters
    ----------
    x, y, weights, other_weights, box, cell, pbc, batch, other_batch
        As for `pairs`. A pair counts once, by its nearest image, and the systems are added up.
    bins : int, array_like or str
        The number of bins, their edges, or "A:B:N" or "A:B:N:log" for N bins from A to B. A bin has
        its low edge and not its high one, but the last has both.
    range : (float, float), optional
        The first edge and the last, for a number of bins. The default is the least and the
        greatest distance, which takes a pass over all pairs. Each edge is worked out exactly and
        rounded once, so it can differ from NumPy's in its last bit. With `axes`, it has a range or
        None for each axis, as in `numpy.histogramdd`, and there is no default.
    log : bool
        Space the edges evenly in the logarithm.
    axes : list of (str, bins), or dict
        In place of `bins` and `metric`: up to three quantities, each with its bins. A quantity is a
        formula of the pair, or one of these names, whose last edges prune the pairs.

        - "r": the distance.
        - "r-perp", "r-par": its parts across and along the line of sight, without a sign.
        - "mu": "r-par" over "r".
        - "theta": the angle between the two points at the origin, in degrees.
    los : {"z", "midpoint"}, optional
        The line of sight: the third coordinate's axis, or x_i + x_j. The default is "z" in a box or
        a cell, and otherwise "midpoint".
    cutoff : float, optional
        Count only the pairs that are nearer than this. It prunes them for a formula too.
    by, other_by : array_like, optional
        The kind of each point of `x`, and of `y`, as numbers, words or a series of categories.
        There is then a histogram for each pair of the kinds that occur, in the order of `unique`
        with `sorted`. Within one set, (a, b) stands for (b, a) too. Of two sets, one without kinds
        has the one kind 0. NaN, or a null, is a kind of its own, and comes last.
    metric, params
        As for `distances`. The formulas of `axes` share `params`.
    rdf : bool
        Also give g(r), which needs the Euclidean distance, and a box or cell that repeats along
        every axis. Every image in range then counts, a point's own too. For a batch it is the
        summed counts over the summed expectation. With kinds, it is each group's partial g(r).
    device, threads, memory, progress
        As ``help(tuplewise)`` says.

    Returns
    -------
    Histogram
        With `counts`, `edges`, `weights`, `rdf` and `groups`.

    Examples
    --------
    >>> found = tw.histogram([0, 1, 3, 9], bins=3, range=(0, 3))
    >>> found.counts, found.edges
    (array([0, 1, 2]), array([0., 1., 2., 3.]))
    >>> x = [[0, 0, 0], [3, 0, 0], [0, 0, 1]]
    >>> tw.histogram(x, axes={"r-perp": "0:4:2", "r-par": [0, 0.5, 2]}, los="z").counts.tolist()
    [[0, 1], [1, 1]]
    >>> found = tw.histogram(x, bins=[0, 2, 4], by=["O", "H", "H"])
    >>> found.groups.tolist(), found.counts.tolist()
    ([['H', 'H'], ['H', 'O'], ['O', 'O']], [[0, 1], [1, 1], [0, 0]])
    """
    call, metric = Call(device, threads, memory, progress), text(metric, "metric")
    if (bins is None) == (axes is None):
        raise TypeError("give either bins or axes")
    if axes is not None and (log or metric != "euclidean"):
        raise ValueError(
            'log and metric are for bins; an axis has its own quantity, and can have "A:B:N:log"'
        )
    quantities, edges = ([], []) if axes is None else axes_of(axes, range)
    space, batches = (box, cell, pbc), (batch, other_batch)
    points = Points(
        call, metric, x, y, params, space, batches, weights, other_weights, quantities=quantities
    )
    kinds = None if by is None and other_by is None else Kinds(call, points, by, other_by)
    options = (
        None if los is None else text(los, "los"),
        None if cutoff is None else number(cutoff, "cutoff"),
        bool(rdf),
    )

    def count(*edges: _native.Edges) -> Histogram:
        outputs, lists, pairs, lengths = call.run(_native.histogram, points, edges, kinds, options)
        shape = tuple(lengths) if len(lengths) > 1 else None
        counts, sums, radial = (call.give(output, shape) for output in outputs)
        groups = kinds and kinds.named(call, call.give(pairs, (lengths[0], 2)))
        of_axes = list(map(call.give, lists))
        return Histogram(counts, of_axes if quantities else of_axes[0], sums, radial, groups)

    if quantities:
        return count(*edges)
    if known := edges_of(bins, range, bool(log)):
        return count(known)
    if cutoff is not None:
        raise ValueError("with a cutoff, a number of bins needs a range")

    bins, (pairs, low, high) = whole(bins, "bins"), _extremes(call, points, bool(log))
    for slack in _SLACKS:
        found = count(spaced(bins, low - slack * abs(low), high + slack * abs(high), bool(log)))
        # g(r) counts further images too.
        if call.library.to_numpy(found.counts).sum() >= pairs:
            return found
    raise ValueError("rounding leaves the least and the greatest distance in doubt; give a range")


def _extremes(call: Call, points: Points, log: bool) -> tuple[int, float, float]:
    """Give the number of pairs, and the range that NumPy would, but never take it below 0."""
    outputs = call.run(
        _native.pairs, points.unweighted(), None, ["count", "min", "max"], (False, False), 0
    )
    # A batch has these for each system.
    counts, lows, highs = (call.library.to_numpy(call.give(output)) for output in outputs)
    if pairs := int(counts.sum()):
        low, high = float(lows[counts > 0].min()), float(highs[counts > 0].max())
    else:
        low, high = float(log), 1.0 + log
    if not math.isfinite(high - low):
        raise ValueError(f"the distances go from {low} to {high}, so give a range")
    if low == high and log:
        low, high = low / 2, high * 2
    elif low == high:
        low, high = low - 0.5 if low < 0 else max(low - 0.5, 0), high + 0.5
    return pairs, low, high
