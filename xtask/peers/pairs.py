"""The sum of 1/r over pairs i<j, in C: pairs.py C FILE f32|f64 WIDTH."""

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


def main() -> None:
    _, path, precision, width = sys.argv[1:]
    points: Points = np.fromfile(path, "float32" if precision == "f32" else "float64")
    report(tuned_c(points.reshape(-1, int(width))))


if __name__ == "__main__":
    main()
