"""Users' functions by other means, on f32 values: own.py PEER FILE WIDTH.

KeOps sums exp(-1.5 r) / r over the pairs of points of that width. JAX and NumPy find the row with
the least (a b - c)^2 + (d e - f)^2 + a f in the product of that many lists.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import report

Values = NDArray[np.float32]
Call = Callable[[], float]


def keops(values: Values, width: int) -> Call:
    """KeOps has no triangle, so it sums over all j other than i, and that is halved."""
    import torch
    from pykeops.torch import LazyTensor

    points = torch.from_numpy(values.reshape(-1, width)).cuda()
    squared = ((LazyTensor(points[:, None]) - LazyTensor(points[None])) ** 2).sum(-1)
    # Its rsqrt is 0 at 0, which leaves out the diagonal.
    inverse = squared.rsqrt()
    term = (-1.5 * squared * inverse).exp() * inverse
    return lambda: float(term.sum(1).sum(dtype=torch.float64)) / 2


def cost(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    return (a * b - c) ** 2 + (d * e - f) ** 2 + a * f


def jax_fused(values: Values, width: int) -> Call:
    """XLA fuses the function into the reduction, and stores no rows."""
    import jax
    import jax.numpy as jnp

    def argmin(lists: Any) -> Any:
        return jnp.argmin(cost(*jnp.meshgrid(*lists, indexing="ij", sparse=True)))

    compiled = jax.jit(argmin)
    resident = jnp.asarray(values.reshape(width, -1))
    return lambda: float(compiled(resident))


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
    peer, path, width = sys.argv[1:]
    peers = {"KeOps": keops, "JAX": jax_fused, "NumPy": numpy_broadcast}
    report(peers[peer](np.fromfile(path, np.float32), int(width)))


if __name__ == "__main__":
    main()
