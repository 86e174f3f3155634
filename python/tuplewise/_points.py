"""The arguments that the jobs on pairs of points share."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arrays import HALVES, INTEGERS, Given, column_names
from ._batches import Batches, Systems, split
from ._call import Call
from ._cells import Lattice, Space, lattice
from ._libraries import NUMPY, ArrayLike
from ._options import named, number, numbers
from ._words import Vocabulary

Params: TypeAlias = Mapping[str, Any] | None
# The capsules of some points, their weights and their attributes.
_Set: TypeAlias = tuple[object, object | None, object | None]
_Attributes: TypeAlias = tuple[list[Given], list[Given]]

_SIDES = ("_i", "_j")
_SINGLE = HALVES | {"float32"}


class Points:
    """The native half reads the attributes."""

    __slots__ = (
        "first",
        "function",
        "is_transposed",
        "lattice",
        "names",
        "other",
        "parameters",
        "quantities",
        "real",
        "sets",
        "sides",
        "systems",
        "times",
        "variables",
        "width",
        "words",
    )

    def __init__(
        self,
        call: Call,
        function: str,
        x: ArrayLike,
        y: ArrayLike | None,
        params: Params,
        space: Space,
        batches: Batches | None,
        weights: ArrayLike | None = None,
        other_weights: ArrayLike | None = None,
        bits: bool = False,
        times: ArrayLike | None = None,
        quantities: Sequence[str] = (),
    ) -> None:
        """`batches` is None for a job that takes none. `quantities` stand in for `function`."""
        box, cell, pbc = space
        self.function, self.quantities = function, quantities
        self.is_transposed = False
        self.sides = None if box is None else numbers(box, "box")
        self.parameters: list[tuple[str, float]] = []
        self.variables: list[tuple[str, int]] = []
        self.words: tuple[list[str], list[str]] = ([], [])
        self.first: _Set
        self.other: _Set | None = None
        self.systems: list[Systems] = []
        self.lattice: Lattice | None = None

        most = 2 if batches is None else 3
        sets = [call.take(x, "x").of_dimensions(1, most)]
        if y is not None:
            sets.append(call.take(y, "y").of_dimensions(1, most))
        elif other_weights is not None:
            raise ValueError("other_weights are those of y, and there is no y")
        has_only_arrays = sets[0].array is x and (y is None or sets[1].array is y)
        self.names = [] if has_only_arrays else _coordinate_names(x, y)
        if batches is not None and (
            batches[0] is not None
            or batches[1] is not None
            or 3 in (sets[0].array.ndim, sets[-1].array.ndim)
        ):
            self.systems = split(call, sets, batches)
        self.width = sets[0].width()
        if cell is not None or pbc is not None:
            count = next((it.shape[0] for it in self.systems if it.shape), None)
            self.lattice = lattice(space, self.width, count if self.systems else 1)

        attributes = self._read_params(call, params, sets) if params is not None else ([], [])
        of_x = None if weights is None else self.take(call, weights, "weights", 0)
        of_y = None if other_weights is None else self.take(call, other_weights, "other_weights", 1)
        self.times = None if times is None else call.take(times, "times")
        if bits:
            real = _type_of_packed_bits(sets)
        else:
            real = _type_to_compute_in(
                sets, (of_x, of_y, self.times), attributes[0] + attributes[1]
            )
        self.real, self.sets = real, sets

        count = max(len(attributes[0]), len(attributes[1]))
        self.first = _export(sets[0], of_x, attributes[0], count, real)
        if y is not None:
            self.other = _export(sets[1], of_y, attributes[1], count, real)

    def transposed(self) -> "Points":
        """Give the same job with i and j changed over."""
        swapped = copy.copy(self)
        swapped.is_transposed = not self.is_transposed
        swapped.sets, swapped.systems = self.sets[::-1], self.systems[::-1]
        if self.other is not None:
            swapped.first, swapped.other = self.other, self.first
        return swapped

    def vectors(self) -> Given:
        """Give `times` with a row for each point j."""
        assert self.times is not None
        vectors, shape = copy.copy(self.times), self.systems and self.systems[-1].shape
        if shape:
            given = tuple(vectors.array.shape)
            if given[:2] != shape or len(given) > 3:
                raise ValueError(
                    f"times must have the shape {shape}, or that and its columns, and has the "
                    f"shape {given}"
                )
            vectors.array = vectors.library.reshape(
                vectors.array, (shape[0] * shape[1], *given[2:])
            )
        return vectors.of_dimensions(1, 2)

    def unweighted(self) -> "Points":
        plain = copy.copy(self)
        plain.first = (self.first[0], None, self.first[2])
        plain.other = self.other and (self.other[0], None, self.other[2])
        return plain

    def shape_by_system(self, *of_a_point: int) -> tuple[int, ...] | None:
        """Give that of a result for each point, if the first set came in three dimensions."""
        shape = self.systems[0].shape if self.systems else None
        return shape and (*shape, *of_a_point)

    def take(
        self, call: Call, values: ArrayLike, name: str, side: int, exact: bool = False
    ) -> Given:
        """Take a value for each point of one set."""
        given = call.take(values, name, exact=exact)
        if self.systems:
            self.systems[side].flatten(given)
        return given

    def _read_params(self, call: Call, params: Params, sets: list[Given]) -> _Attributes:
        """Note the numbers, and give each set's arrays."""
        attributes: _Attributes = ([], [])
        vocabulary = Vocabulary(self.quantities or [self.function])
        for name, value in named(params):
            label = f"params[{name!r}]"
            # The series of Polars and pyarrow have no `ndim`.
            is_column = hasattr(value, "__array__") and hasattr(value, "__len__")
            if not isinstance(value, (list, tuple, range)) and not getattr(
                value, "ndim", is_column
            ):
                self.parameters.append((name, number(value, label)))
                continue
            variables = [name] if name.endswith(_SIDES) else [name + side for side in _SIDES]
            if len(variables) == len(sets) == 2:
                raise ValueError(
                    f"{label} is an array, and there are two sets: give {name}_i for x, and "
                    f"{name}_j for y"
                )
            side = int(len(sets) == 2 and name.endswith("_j"))
            value = vocabulary.numbered(value, label, variables)
            # An attribute can be a label, and nulls or floats beside it would round its integers.
            given = self.take(call, value, label, side, exact=True).of_dimensions(1, 1)
            points = sets[side]
            if len(given.array) != len(points.array):
                raise ValueError(
                    f"{label} has {len(given.array)} values, and {points.name} has "
                    f"{len(points.array)} points"
                )
            for variable in variables:
                if variable in dict(self.variables):
                    raise ValueError(f"params gives {variable} twice")
                self.variables.append((variable, len(attributes[side])))
            attributes[side].append(given)
        self.words = vocabulary.finish()
        return attributes


def _coordinate_names(x: ArrayLike, y: ArrayLike | None) -> list[str]:
    """Columns pair up by their places, so a name counts only if no set has another there."""
    names, others = column_names(x), column_names(y)
    if names != others and set(names) == set(others):
        raise ValueError("x and y have the same columns in different orders; give y[x.columns]")
    if names and others:
        names = [name if name == other else "" for name, other in zip(names, others, strict=False)]
    return [name if isinstance(name, str) else "" for name in names or others]


def _type_of_packed_bits(sets: list[Given]) -> str:
    for given in sets:
        if given.type != "uint8":
            raise TypeError(
                f"with bits, {given.name} must hold uint8, as numpy.packbits gives, and holds "
                f"{given.type}"
            )
    return "uint8"


def _type_to_compute_in(
    sets: list[Given], factors: tuple[Given | None, ...], attributes: list[Given]
) -> str:
    """Give float32 if some points are floats that it holds, and it holds all the other values."""
    real = "float32" if sets[0].type in _SINGLE or sets[-1].type in _SINGLE else "float64"
    for given in (*sets, *factors, *attributes):
        if given is None or given.type in _SINGLE or real == "float64":
            continue
        if given.type == "float64" or not given.fits(real):
            real = "float64"
    # A coordinate is rounded as SciPy rounds it, but an attribute can be a label.
    for given in attributes:
        if real == "float64" and given.type in INTEGERS and not given.fits(real):
            raise ValueError(
                f"{given.name} has integers past 2^53, which a formula's floats cannot tell apart; "
                "number them first, as tw.unique(...).inverse does"
            )
    return real


def _export(
    points: Given, weights: Given | None, attributes: list[Given], count: int, real: str
) -> _Set:
    return (
        points.export(real),
        weights and weights.of_dimensions(1, 2).export(real),
        _table(attributes or _filler(points), (len(points.array), count), real) if count else None,
    )


def _filler(points: Given) -> list[Given]:
    """Give any column that is on the points' GPU already, as an upload would take longer."""
    if points.gpu is None or not points.width():
        return []
    column = copy.copy(points)
    if points.array.ndim == 2:
        with points.library.computing_on(points.array):
            column.array = points.array[:, 0]
    return [column]


def _table(columns: list[Given], shape: tuple[int, int], real: str) -> object:
    """Both sets need as many attributes, so columns that nothing reads fill the table up."""
    if not columns:
        return NUMPY.export(np.broadcast_to(np.zeros((), real), shape))
    if shape[1] == 1:
        return columns[0].export(real)
    columns = columns + [columns[0]] * (shape[1] - len(columns))
    library = columns[0].library
    if len({(column.library, column.gpu) for column in columns}) == 1:
        return library.export(library.stack([column.as_type(real) for column in columns]))
    return NUMPY.export(NUMPY.stack([it.library.to_numpy(it.as_type(real)) for it in columns]))
