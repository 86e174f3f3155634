"""Cartesian products by other means: product.py PEER TYPE LENGTH..."""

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


def jax_fused(lists: Lists) -> Call:
    """The same, which XLA fuses into one kernel."""
    import jax
    import jax.numpy as jnp

    def product(*lists: Any) -> Any:
        return jnp.stack(jnp.meshgrid(*lists, indexing="ij"), axis=-1).reshape(-1, len(lists))

    compiled = jax.jit(product)
    resident = [jnp.asarray(values) for values in lists]
    return lambda: compiled(*resident).block_until_ready()


def torch_cartesian_prod(lists: Lists) -> Call:
    import torch

    resident = [torch.from_numpy(values).cuda() for values in lists]

    def call() -> Any:
        table = torch.cartesian_prod(*resident)
        torch.cuda.synchronize()
        return table

    return call


def scattered_sum(table: Any, lengths: list[int]) -> float:
    """Sum the same cells as the benchmark."""
    rows, width = math.prod(lengths), len(lengths)
    return sum(float(table[k * 2_654_435_761 % rows][k % width]) for k in range(1, 101))


def main() -> None:
    peer, cell = sys.argv[1:3]
    lengths = [int(length) for length in sys.argv[3:]]
    lists = [
        ((np.arange(length) + number) % 251).astype(TYPES[cell])
        for number, length in enumerate(lengths)
    ]
    peers = {"NumPy": numpy_meshgrid, "JAX": jax_fused, "PyTorch": torch_cartesian_prod}
    report_on(peers[peer](lists), lambda table: scattered_sum(table, lengths))


if __name__ == "__main__":
    main()
