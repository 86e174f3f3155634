"""Distance matrices by other means: distances.py PEER FILE f32|f64 WIDTH METRIC."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import report_on

Rows = NDArray[np.floating[Any]]
Call = Callable[[], Any]

BOOLEAN = {"jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"}
POWERS = {"euclidean": 2.0, "cityblock": 1.0, "minkowski": 3.0}


def scipy_pdist(rows: Rows, metric: str) -> Call:
    from scipy.spatial.distance import pdist

    table = rows != 0 if metric in BOOLEAN else rows
    options = {"p": POWERS[metric]} if metric == "minkowski" else {}
    return lambda: pdist(table, metric, **options)


def on_torch(function: Callable[[Any, Any], Any], rows: Rows) -> Call:
    import torch

    resident = torch.from_numpy(rows).cuda()

    def call() -> Any:
        matrix = function(torch, resident)
        torch.cuda.synchronize()
        return matrix

    return call


def torch_cdist(rows: Rows, metric: str) -> Call:
    """The whole square, by way of a matrix product, which is its default and is inexact."""
    return on_torch(lambda torch, table: torch.cdist(table, table, POWERS[metric]), rows)


def torch_pdist(rows: Rows, metric: str) -> Call:
    return on_torch(lambda torch, table: torch.pdist(table, POWERS[metric]), rows)


def jax_fused(rows: Rows, metric: str) -> Call:
    """The whole square, which XLA fuses into one kernel."""
    import jax
    import jax.numpy as jnp

    assert metric == "euclidean"
    compiled = jax.jit(lambda axes: jnp.sqrt(sum((x[:, None] - x[None]) ** 2 for x in axes)))
    resident = jnp.asarray(rows.T)
    return lambda: compiled(resident).block_until_ready()


def scattered_sum(matrix: Any, count: int) -> float:
    """Sum the same pairs as the benchmark, from a square or a condensed matrix."""
    total = 0.0
    for k in range(1, 101):
        i, j = sorted((k * 7919 % count, k * 104_729 % count))
        if i < j:
            condensed = i * count - i * (i + 1) // 2 + j - i - 1
            total += float(matrix[i, j] if matrix.ndim == 2 else matrix[condensed])
    return total


def main() -> None:
    peer, path, precision, width, metric = sys.argv[1:]
    values: Rows = np.fromfile(path, "float32" if precision == "f32" else "float64")
    rows = values.reshape(-1, int(width))
    peers = {
        "SciPy": scipy_pdist,
        "torch.cdist": torch_cdist,
        "torch.pdist": torch_pdist,
        "JAX": jax_fused,
    }
    report_on(peers[peer](rows, metric), lambda matrix: scattered_sum(matrix, len(rows)))


if __name__ == "__main__":
    main()
