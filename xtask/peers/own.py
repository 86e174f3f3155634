"""The least (a b - c)^2 + (d e - f)^2 + a f in a product of f32 lists: own.py NumPy FILE LISTS."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import report

Values = NDArray[np.float32]
Call = Callable[[], float]


def cost(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    return (a * b - c) ** 2 + (d * e - f) ** 2 + a * f


def numpy_broadcast(values: Values, width: int) -> Call:
    """Broadcast the other lists for each value of the first, which bounds the memory."""
    first, *others = values.reshape(width, -1)
    grids = np.meshgrid(*others, indexing="ij", sparse=True)

    def least(number: int) -> tuple[float, int]:
        costs = cost(first[number], *grids).ravel()
        place = int(costs.argmin())
        return costs[place], number * costs.size + place

    return lambda: float(min(map(least, range(len(first))))[1])


def main() -> None:
    _, path, width = sys.argv[1:]
    report(numpy_broadcast(np.fromfile(path, np.float32), int(width)))


if __name__ == "__main__":
    main()
