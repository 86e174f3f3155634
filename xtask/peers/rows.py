"""Sums per point, gradients, histograms and neighbours by other means.

rows.py PEER FILE f32|f64 WIDTH JOB PARAMETERS...

Like the library, each starts from the points alone, so building a tree is part of its time.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import report_on

Points = NDArray[np.floating[Any]]
# The call to time, and what makes the answer of its result.
Job = tuple[Callable[[], Any], Callable[[Any], float]]


def on_keops(points: Points, reduce: Callable[[Any, Any], Any]) -> Job:
    """`reduce` takes the points on the GPU, and the symbolic table of their differences."""
    import torch
    from pykeops.torch import LazyTensor

    resident = torch.from_numpy(points).cuda()
    differences = LazyTensor(resident[:, None]) - LazyTensor(resident[None])

    def call() -> Any:
        result = reduce(resident, differences)
        torch.cuda.synchronize()
        return result

    return call, lambda result: float(result.abs().sum(dtype=torch.float64))


def keops_gaussian(points: Points, sigma: float) -> Job:
    """Each sum includes the point itself, which adds 1."""
    factor = -0.5 / sigma**2
    return on_keops(points, lambda _, d: ((d**2).sum(-1) * factor).exp().sum(1) - 1)


def keops_gradient(points: Points) -> Job:
    """Differentiated by hand. A point's weight is its first coordinate."""
    from pykeops.torch import LazyTensor

    def reduce(resident: Any, differences: Any) -> Any:
        weights = resident[:, :1].contiguous()
        # Its rsqrt is 0 at 0, which leaves out the diagonal.
        slopes = LazyTensor(weights[None]) * (differences**2).sum(-1).rsqrt() ** 3
        return -weights * (slopes * differences).sum(1)

    return on_keops(points, reduce)


def keops_nearest(points: Points, k: float) -> Job:
    """The nearest of all is the point itself."""

    def reduce(_: Any, differences: Any) -> Any:
        squares, _indices = (differences**2).sum(-1).Kmin_argKmin(int(k) + 1, dim=1)
        return squares[:, 1:].sqrt()

    return on_keops(points, reduce)


def torch_assign(points: Points, centres: float) -> Job:
    """The centres are the first points."""
    import torch

    resident = torch.from_numpy(points).cuda()

    def call() -> Any:
        labels = torch.cdist(resident, resident[: int(centres)]).argmin(1)
        torch.cuda.synchronize()
        return labels

    return call, lambda labels: float(labels.sum())


def scipy_histogram(points: Points, bins: float, last: float) -> Job:
    """It has no threads for this. It counts each pair twice, and each point at distance 0."""
    from scipy.spatial import cKDTree

    edges = np.linspace(0, last, int(bins) + 1)

    def call() -> Any:
        tree = cKDTree(points, boxsize=1.0)
        return tree.count_neighbors(tree, edges, cumulative=False)[1:] // 2

    return call, lambda counts: float(counts @ np.arange(1, len(edges)))


def scipy_nearest(points: Points, k: float) -> Job:
    """The nearest of all is the point itself, which adds 0 to the answer."""
    from scipy.spatial import cKDTree

    return (
        lambda: cKDTree(points).query(points, int(k) + 1, workers=-1),
        lambda found: float(found[0].sum()),
    )


def scipy_within(points: Points, radius: float) -> Job:
    """It has no threads for this, and gives the pairs in no order and without distances."""
    from scipy.spatial import cKDTree

    return (
        lambda: cKDTree(points).query_pairs(radius, output_type="ndarray"),
        lambda pairs: float(len(pairs)),
    )


JOBS: dict[tuple[str, str], Callable[..., Job]] = {
    ("KeOps", "gaussian"): keops_gaussian,
    ("KeOps", "gradient"): keops_gradient,
    ("KeOps", "nearest"): keops_nearest,
    ("PyTorch", "assign"): torch_assign,
    ("SciPy", "histogram"): scipy_histogram,
    ("SciPy", "nearest"): scipy_nearest,
    ("SciPy", "within"): scipy_within,
}


def main() -> None:
    peer, path, precision, width, job, *parameters = sys.argv[1:]
    values: Points = np.fromfile(path, "float32" if precision == "f32" else "float64")
    report_on(*JOBS[peer, job](values.reshape(-1, int(width)), *map(float, parameters)))


if __name__ == "__main__":
    main()
