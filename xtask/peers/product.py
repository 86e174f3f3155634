"""Cartesian products by NumPy: product.py NumPy TYPE LENGTH..."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import report_on

Lists = list[NDArray[Any]]
Call = Callable[[], Any]

TYPES = {"u8": "uint8", "u16": "uint16", "f32": "float32", "f64": "float64"}


def numpy_meshgrid(lists: Lists) -> Call:
    """Stack views of the lists, which is faster than letting `meshgrid` copy them."""

    def call() -> Any:
        grids = np.meshgrid(*lists, indexing="ij", copy=False)
        return np.stack(grids, axis=-1).reshape(-1, len(lists))

    return call


def scattered_sum(table: Any, lengths: list[int]) -> float:
    """Sum the same cells as the benchmark."""
    rows, width = math.prod(lengths), len(lengths)
    return sum(float(table[k * 2_654_435_761 % rows][k % width]) for k in range(1, 101))


def main() -> None:
    cell = sys.argv[2]
    lengths = [int(length) for length in sys.argv[3:]]
    lists = [
        ((np.arange(length) + number) % 251).astype(TYPES[cell])
        for number, length in enumerate(lengths)
    ]
    report_on(numpy_meshgrid(lists), lambda table: scattered_sum(table, lengths))


if __name__ == "__main__":
    main()
