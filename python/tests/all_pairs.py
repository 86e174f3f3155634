"""Histograms on several axes and by kind, from NumPy's arrays of all the pairs."""

from itertools import combinations_with_replacement, product

import numpy as np
from places import differences


class AllPairs:
    """Those with i < j of one set, or all between two. `i` and `j` have their rows."""

    def __init__(self, x, y=None, box=None, los=None):
        self.is_one_set = y is None
        y = x if y is None else y
        every = np.ones((len(x), len(y)), bool)
        self.i, self.j = np.nonzero(np.triu(every, 1) if self.is_one_set else every)
        a, b = x[self.i].astype(float), y[self.j].astype(float)
        s = differences(x, y, box)[self.i, self.j]
        r = np.sqrt(_squared(s))
        with np.errstate(invalid="ignore"):
            if los == "z" or (los is None and box is not None):
                across, along = np.sqrt(_squared(s[:, :2])), np.abs(s[:, 2])
            else:
                across = np.sqrt(_squared(np.cross(s, a + b)) / _squared(a + b))
                along = np.sqrt((s * (a + b)).sum(1) ** 2 / _squared(a + b))
            mu = np.minimum(along / r, 1)
        # The rounding puts an angle such as 60 degrees on its edge.
        theta = np.degrees(np.arctan2(np.sqrt(_squared(np.cross(a, b))), (a * b).sum(1))).round(11)
        theta[(_squared(a) == 0) | (_squared(b) == 0)] = np.nan
        named = {"r": r, "r-perp": across, "r-par": along, "mu": mu, "theta": theta}
        self.values = {name: np.where(r == 0, 0, values) for name, values in named.items()}

    def histogram(self, axes, weights=None, where=True):
        """`axes` maps keys of `values` to edges, and `weights` and `where` are of the pairs."""
        sample = np.stack([self.values[name] for name in axes], 1)
        kept = ~np.isnan(sample).any(1) & where
        weights = None if weights is None else weights[kept]
        found, _ = np.histogramdd(sample[kept], list(axes.values()), weights=weights)
        return found.astype(np.int64) if weights is None else found

    def by_kind(self, axes, kinds, other_kinds=None, weights=None):
        """Give the groups, and the histogram of each."""
        if self.is_one_set:
            groups = list(combinations_with_replacement(np.unique(kinds), 2))
            first, second = np.sort([kinds[self.i], kinds[self.j]], 0)
        else:
            groups = list(product(np.unique(kinds), np.unique(other_kinds)))
            first, second = kinds[self.i], other_kinds[self.j]
        each = [self.histogram(axes, weights, (first == a) & (second == b)) for a, b in groups]
        return np.array(groups), np.stack(each)


def _squared(vectors):
    return (vectors * vectors).sum(1)
