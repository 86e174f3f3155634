"""Distinct rows of u16 by other means: unique.py PEER FILE WIDTH. The answer is their number."""

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from timing import report

Rows = NDArray[np.uint16]
Call = Callable[[], float]


def with_numpy(rows: Rows) -> Call:
    """Sorted, with the index, inverse and counts."""
    return lambda: len(
        np.unique(rows, axis=0, return_index=True, return_inverse=True, return_counts=True)[0]
    )


def with_polars(rows: Rows) -> Call:
    """The rows alone, in the order of their first occurrence."""
    import polars

    frame = polars.from_numpy(rows).rechunk()
    return lambda: frame.unique(keep="first", maintain_order=True).height


def main() -> None:
    peer, path, width = sys.argv[1:]
    peers = {"NumPy": with_numpy, "Polars": with_polars}
    report(peers[peer](np.fromfile(path, np.uint16).reshape(-1, int(width))))


if __name__ == "__main__":
    main()
