"""The sum of 1/r over pairs i<j, by other means: pairs.py PEER FILE f32|f64 WIDTH."""

import ctypes
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import report

Points = NDArray[np.floating[Any]]


def tuned_c(points: Points) -> Callable[[], float]:
    """The nested loop, compiled for this very CPU, type and width."""
    count, width = points.shape
    real = "float" if points.dtype == np.float32 else "double"
    flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp", "-shared", "-fPIC"]
    flags += [f"-DREAL={real}", f"-DWIDTH={width}"]
    if "-mprefer-vector-width" in subprocess.getoutput("cc --help=target"):
        flags.append("-mprefer-vector-width=512")
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/pairs.so"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        potential = ctypes.CDLL(library).potential
    potential.restype = ctypes.c_double
    axes = np.ascontiguousarray(points.T)
    return lambda: float(potential(ctypes.c_void_p(axes.ctypes.data), ctypes.c_long(count)))


def keops(points: Points) -> Callable[[], float]:
    """KeOps has no triangle, so it sums over all j other than i, and that is halved."""
    import torch
    from pykeops.torch import LazyTensor

    resident = torch.from_numpy(points).cuda()
    squared = ((LazyTensor(resident[:, None]) - LazyTensor(resident[None])) ** 2).sum(-1)
    # Its rsqrt is 0 at 0, which leaves out the diagonal.
    inverse = squared.rsqrt()
    return lambda: float(inverse.sum(1).sum(dtype=torch.float64)) / 2


def jax_fused(points: Points) -> Callable[[], float]:
    """XLA fuses the masked square into its row sums, and stores no matrix."""
    import jax
    import jax.numpy as jnp

    def row_sums(axes: Any) -> Any:
        squared = sum((axis[:, None] - axis[None]) ** 2 for axis in axes)
        number = jnp.arange(axes.shape[1])
        return jnp.where(number[:, None] < number[None], jax.lax.rsqrt(squared), 0).sum(1)

    compiled = jax.jit(row_sums)
    resident = jnp.asarray(points.T)
    return lambda: float(compiled(resident).sum())


def main() -> None:
    peer, path, precision, width = sys.argv[1:]
    points: Points = np.fromfile(path, "float32" if precision == "f32" else "float64")
    peers = {"C": tuned_c, "KeOps": keops, "JAX": jax_fused}
    report(peers[peer](points.reshape(-1, int(width))))


if __name__ == "__main__":
    main()
