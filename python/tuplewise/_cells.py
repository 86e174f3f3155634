"""Brings a periodic cell to the host, where the library reduces it."""

from typing import TypeAlias

import numpy as np

from ._arrays import INTEGERS, Given
from ._libraries import NUMPY, Array, ArrayLike

# The arguments `box`, `cell` and `pbc`.
Space: TypeAlias = tuple[ArrayLike | None, ArrayLike | None, ArrayLike | None]
# The capsule of every cell's vectors, a row each, and a byte for each flag of `pbc`.
Lattice: TypeAlias = tuple[object, bytes | None]


def lattice(space: Space, width: int, systems: int | None) -> Lattice | None:
    """`systems` is their number, unless labels give it."""
    box, cell, pbc = space
    if box is not None:
        raise ValueError(
            "give box or cell, and not both"
            if cell is not None
            else "pbc is for a cell; in a box, an infinite side leaves its axis open"
        )
    flags = None if pbc is None else _flags(pbc, width)
    if cell is None:
        if flags is not None and flags.any():
            raise ValueError("pbc says which vectors of a cell repeat, and there is no cell")
        return None
    cells = _cells(cell, width)
    if flags is not None and len(flags) != 1:
        if len(cells) not in (1, len(flags)):
            raise ValueError(f"pbc has flags for {len(flags)} systems, and cell has {len(cells)}")
        cells = np.broadcast_to(cells, (len(flags), width, width))
    if systems is not None and len(cells) not in (1, systems):
        raise ValueError(f"there are cells for {len(cells)} systems, and x has {systems}")
    if systems == 0:
        return None
    vectors = np.ascontiguousarray(cells, np.float64).reshape(len(cells) * width, width)
    return NUMPY.export(vectors), None if flags is None else flags.tobytes()


def _cells(cell: ArrayLike, width: int) -> Array:
    if not 1 <= width <= 3:
        raise ValueError(f"a cell is for 1 to 3 coordinates, and the points have {width}; give box")
    values = Given(cell, "cell").to_numpy()
    if values.shape == (width,):
        return np.diag(values)[None]
    if values.ndim > 3 or values.shape[-2:] != (width, width):
        raise ValueError(
            f"cell must have the shape ({width}, {width}), with a lattice vector in each row, or "
            f"(systems, {width}, {width}), or be {width} lengths; it has the shape {values.shape}"
        )
    return values if values.ndim == 3 else values[None]


def _flags(pbc: ArrayLike, width: int) -> Array:
    """Give a row for each system, or one for all."""
    given = Given(pbc, "pbc")
    if given.type not in INTEGERS:
        raise TypeError(f"pbc must hold booleans, and holds {given.type}")
    flags = np.asarray(given.to_numpy(), bool)
    if flags.ndim == 0:
        return np.full((1, width), flags)
    if flags.ndim > 2 or flags.shape[-1] != width:
        raise ValueError(
            f"pbc must be a boolean, or have the shape ({width},) or (systems, {width}); it has "
            f"the shape {flags.shape}"
        )
    return flags.reshape(-1, width)
