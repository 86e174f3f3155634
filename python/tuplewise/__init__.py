"""Exact, repeatable loops over pairs, products and rows, on NVIDIA GPUs and on the CPU.

Each function takes arrays of NumPy, PyTorch, CuPy or JAX, or lists or pandas frames. Its result is
of the arrays' library, and on their device. `unique` and `columns` also take any table with the
Arrow C stream interface, and give tables back.

Every function also takes these keywords.

device : {"auto", "cpu", "cuda", "cuda:N"}, optional
    Where to compute. Arrays on a GPU are computed there. For others the default, "auto", takes a
    GPU if there is one and the job is large enough to repay starting it.
threads : int, optional
    The CPU's threads. The default is one a core.
memory : int or str, optional
    A cap on the memory that the job takes besides its input, in bytes or as "512M" or "2G".
progress : bool or callable, optional
    True draws a bar on standard error. A function is called as ``progress(done, total)``, and
    can stop the job by raising.

Examples
--------
>>> import tuplewise as tw
>>> tw.pdist([[0, 0], [3, 4], [9, 12]])
array([ 5., 15., 10.])
"""

import atexit
import os

from . import _native
from ._columns import Groups, columns
from ._devices import DeviceInfo, devices
from ._distances import distances
from ._histogram import Histogram, histogram
from ._neighbors import Nearest, Within, nearest, within
from ._operator import KernelMatrix
from ._pairs import Gradient, gradient, pairs
from ._product import Selection, combinations, permutations, product
from ._scipy import cdist, pdist
from ._unique import Distinct, unique

__version__: str = _native.VERSION

__all__ = [
    "DeviceInfo",
    "Distinct",
    "Gradient",
    "Groups",
    "Histogram",
    "KernelMatrix",
    "Nearest",
    "Selection",
    "Within",
    "cdist",
    "columns",
    "combinations",
    "devices",
    "distances",
    "gradient",
    "histogram",
    "nearest",
    "pairs",
    "pdist",
    "permutations",
    "product",
    "unique",
    "within",
]

atexit.register(_native.before_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.after_fork)
