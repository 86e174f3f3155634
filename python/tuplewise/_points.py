"""The arguments that the jobs on pairs of points share."""

import copy
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from ._arrays import INTEGERS, Given, column_names
from ._call import Call
from ._libraries import NUMPY, ArrayLike
from ._options import named, number, numbers

Params: TypeAlias = Mapping[str, Any] | None
# The capsules of some points, their weights and their attributes.
_Set: TypeAlias = tuple[object, object | None, object | None]

_SIDES = ("_i", "_j")


class Points:
    """The native half reads the attributes."""

    __slots__ = (
        "first",
        "function",
        "is_transposed",
        "names",
        "other",
        "parameters",
        "sides",
        "variables",
    )

    def __init__(
        self,
        call: Call,
        function: str,
        x: ArrayLike,
        y: ArrayLike | None,
        params: Params,
        box: ArrayLike | None,
        weights: ArrayLike | None = None,
        other_weights: ArrayLike | None = None,
    ) -> None:
        self.function = function
        self.is_transposed = False
        self.sides = None if box is None else numbers(box, "box")
        self.names = _coordinate_names(x, y)
        self.parameters: list[tuple[str, float]] = []
        self.variables: list[tuple[str, int]] = []

        sets = [call.take(x, "x").of_dimensions(1, 2)]
        if y is not None:
            sets.append(call.take(y, "y").of_dimensions(1, 2))
        elif other_weights is not None:
            raise ValueError("other_weights are those of y, and there is no y")
        weighted = [
            None if values is None else call.take(values, name).of_dimensions(1, 2)
            for values, name in ((weights, "weights"), (other_weights, "other_weights"))
        ]
        attributes = self._read_params(call, params, sets)
        real = _type_to_compute_in(sets, [*filter(None, weighted), *attributes[0], *attributes[1]])

        def export(side: int) -> _Set:
            points, weights = sets[side], weighted[side]
            count = max(map(len, attributes))
            return (
                points.export(real),
                weights and weights.export(real),
                _table(attributes[side], (len(points.array), count), real) if count else None,
            )

        self.first = export(0)
        self.other = None if y is None else export(1)

    def transposed(self) -> "Points":
        """Give the same job with its two sets changed over."""
        assert self.other is not None
        swapped = copy.copy(self)
        swapped.first, swapped.other, swapped.is_transposed = self.other, self.first, True
        return swapped

    def unweighted(self) -> "Points":
        plain = copy.copy(self)
        plain.first = (self.first[0], None, self.first[2])
        plain.other = self.other and (self.other[0], None, self.other[2])
        return plain

    def _read_params(self, call: Call, params: Params, sets: list[Given]) -> list[list[Given]]:
        """Note the numbers, and give each set's arrays."""
        attributes: list[list[Given]] = [[], []]
        for name, value in named(params):
            label = f"params[{name!r}]"
            if not isinstance(value, (list, tuple, range)) and not getattr(value, "ndim", 0):
                self.parameters.append((name, number(value, label)))
                continue
            variables = [name] if name.endswith(_SIDES) else [name + side for side in _SIDES]
            if len(variables) == len(sets) == 2:
                raise ValueError(
                    f"{label} is an array, and there are two sets: give {name}_i for x, and "
                    f"{name}_j for y"
                )
            side = int(len(sets) == 2 and name.endswith("_j"))
            given, points = call.take(value, label).of_dimensions(1, 1), sets[side]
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
        return attributes


def _coordinate_names(x: ArrayLike, y: ArrayLike | None) -> list[str]:
    """Columns pair up by their places, so a name counts only if both sets agree on it."""
    names, others = column_names(x), [] if y is None else column_names(y)
    if names and others:
        names = [name if name == other else "" for name, other in zip(names, others, strict=False)]
    return [name if isinstance(name, str) else "" for name in names]


def _type_to_compute_in(sets: list[Given], others: list[Given]) -> str:
    """Give float32 if the points are floats that it holds, and nothing else needs more."""
    typed = [given for given in sets if given.has_own_type]
    if not typed or any(given.native_type() != "float32" for given in typed):
        return "float64"
    for given in sets + others:
        is_wide = given.has_own_type and given.type == "float64"
        if is_wide or (given.type in INTEGERS and not given.fits("float32")):
            return "float64"
    return "float32"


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
