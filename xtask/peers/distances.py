"""Distance matrices by SciPy: distances.py SciPy FILE f32|f64 WIDTH METRIC."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import report_on

Rows = NDArray[np.floating[Any]]
Call = Callable[[], Any]

BOOLEAN = {"jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"}


def scipy_pdist(rows: Rows, metric: str) -> Call:
    from scipy.spatial.distance import pdist

    table = rows != 0 if metric in BOOLEAN else rows
    options = {"p": 3.0} if metric == "minkowski" else {}
    return lambda: pdist(table, metric, **options)


def scattered_sum(matrix: Any, count: int) -> float:
    """Sum the same pairs as the benchmark."""
    total = 0.0
    for k in range(1, 101):
        i, j = sorted((k * 7919 % count, k * 104_729 % count))
        if i < j:
            condensed = i * count - i * (i + 1) // 2 + j - i - 1
            total += float(matrix[condensed])
    return total


def main() -> None:
    _, path, precision, width, metric = sys.argv[1:]
    values: Rows = np.fromfile(path, "float32" if precision == "f32" else "float64")
    rows = values.reshape(-1, int(width))
    report_on(scipy_pdist(rows, metric), lambda matrix: scattered_sum(matrix, len(rows)))


if __name__ == "__main__":
    main()
