"""Histograms and neighbours by SciPy's k-d tree.

rows.py SciPy FILE f32|f64 WIDTH JOB PARAMETERS...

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


JOBS: dict[str, Callable[..., Job]] = {
    "histogram": scipy_histogram,
    "nearest": scipy_nearest,
    "within": scipy_within,
}


def main() -> None:
    _, path, precision, width, job, *parameters = sys.argv[1:]
    values: Points = np.fromfile(path, "float32" if precision == "f32" else "float64")
    report_on(*JOBS[job](values.reshape(-1, int(width)), *map(float, parameters)))


if __name__ == "__main__":
    main()
