"""Turns what users give into arrays, and finds the types to compute in."""

import reprlib
import sys
from collections.abc import Iterator, Set, ValuesView
from typing import Any

import numpy as np

from ._libraries import NUMPY, Array, ArrayLike, Library, library_of

INTEGERS = frozenset(["bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))])
HALVES: frozenset[str] = frozenset(["float16", "bfloat16"])
NUMBERS = INTEGERS | HALVES | {"float32", "float64"}

# Each float type holds every integer up to this.
_WHOLE = {"float32": 2**24, "float64": 2**53}


class Given:
    """An argument as an array of numbers."""

    __slots__ = ("array", "gpu", "library", "name", "type")

    def __init__(self, value: ArrayLike, name: str, exact: bool = False) -> None:
        """With `exact`, refuse to round an integer that comes beside floats."""
        library, array = library_of(value), value
        if library is None or (library is NUMPY and value.dtype.hasobject):
            library, array = NUMPY, _to_numpy(value, name, exact)
        self.library: Library = library
        self.array: Array = array
        self.name = name
        self.type, self.gpu, tracks_gradient = library.describe(array)
        if tracks_gradient:
            raise ValueError(
                f"{name} requires a gradient, and this call has no derivative by it; to do without "
                f"one, give {name}.detach()"
            )
        if self.type not in NUMBERS:
            held = _what_is_no_number(value, array) if library is NUMPY else f"holds {self.type}"
            raise TypeError(f"{name} must hold real numbers of up to 64 bits, and {held}")

    def of_dimensions(self, least: int, most: int) -> "Given":
        if not least <= self.array.ndim <= most:
            between = "or" if most == least + 1 else "to"
            wanted = (
                f"{least} {between} {most} dimensions" if least < most else f"{least} dimension"
            )
            raise ValueError(
                f"{self.name} must have {wanted}{'s' * (least == most != 1)}, and has the shape "
                f"{tuple(self.array.shape)}"
            )
        return self

    def width(self) -> int:
        return int(self.array.shape[1]) if self.array.ndim == 2 else 1

    def to_numpy(self) -> Array:
        return self.library.to_numpy(self.array)

    def as_type(self, name: str) -> Array:
        return self.array if name == self.type else self.library.cast(self.array, name)

    def export(self, name: str) -> object:
        """Give it to a job as this type."""
        return self.library.export(self.as_type(name))

    def native_type(self) -> str:
        """Give the type as which a job on rows takes it without a loss."""
        return "float32" if self.type in HALVES else self.type

    def in_own_type(self, result: Array, library: Library) -> Array:
        """Undo `native_type` for a result that has copies of its values."""
        return library.cast(result, self.type) if self.type in HALVES else result

    def fits(self, name: str) -> bool:
        """Say whether a float type holds these integers exactly."""
        if self.type == "bool" or np.iinfo(self.type).max <= _WHOLE[name] or 0 in self.array.shape:
            return True
        # PyTorch has no extremes of the wider unsigned types.
        values = self.to_numpy() if self.type.startswith("u") else self.array
        with self.library.computing_on(self.array):
            return max(int(values.max()), -int(values.min())) <= _WHOLE[name]


def _what_is_no_number(value: Any, array: Array) -> str:
    if array.ndim == 0:
        return f"is {reprlib.repr(value)}" + "; make it dense" * hasattr(value, "toarray")
    if _kinds_of_columns(value) and value.ndim == 2:
        for column, dtype in value.dtypes.items():
            if dtype.kind not in "biuf":
                return f"its column {column!r} holds {dtype}"
    if array.dtype.hasobject:
        for item in array.flat:
            if not isinstance(item, (int, float)) or isinstance(item, int) and abs(item) >= 2**63:
                return f"holds {reprlib.repr(item)}"
    return "holds words" if array.dtype.kind in "SUT" else f"holds {array.dtype}"


def _to_numpy(value: Any, name: str, exact: bool) -> Array:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values; fill them, or leave them out")
    array: Array
    if isinstance(value, range) and max(abs(value.start), abs(value.stop)) < _WHOLE["float64"]:
        return np.arange(value.start, value.stop, value.step, dtype=np.int64)
    if isinstance(value, (Iterator, Set, ValuesView)):
        value = list(value)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    try:
        array = np.asarray(value)
    except RuntimeError as error:
        # As from a list of tensors that require gradients.
        raise ValueError(f"{name}: {error}") from error
    kinds = _kinds_of_columns(value)
    if array.dtype.hasobject:
        # pandas gives objects for booleans beside numbers, and for its own missing values.
        if kinds and kinds <= set("biuf") and ("f" in kinds or value.isna().any(axis=None)):
            array = value.to_numpy(np.float64, na_value=np.nan)
        else:
            array = np.asarray(array.tolist())
    if exact and array.dtype == np.float64 and kinds != {"f"}:
        _check_integers_are_kept(value, array, name)
    return array


def _kinds_of_columns(value: Any) -> set[str] | None:
    """Give NumPy's letters for the types in a pandas frame or series."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(value, (pandas.DataFrame, pandas.Series)):
        return None
    return {dtype.kind for dtype in (value.dtypes if value.ndim == 2 else [value.dtype])}


def _check_integers_are_kept(value: Any, array: Array, name: str) -> None:
    is_large = np.isfinite(array) & (np.abs(array) >= _WHOLE["float64"])
    if is_large.any():
        # The integers of a frame, or of a series with nulls, would otherwise pass through floats on
        # their way to objects.
        listed = getattr(value, "to_pylist", None) or getattr(value, "to_list", None)
        value = listed() if listed and array.ndim == 1 else value
        objects = np.asarray(value.astype(object) if hasattr(value, "astype") else value, object)
        for given, held in zip(objects[is_large], array[is_large], strict=True):
            if int(given) != int(held):
                raise ValueError(
                    f"the values of {name} have only float64 in common, which cannot hold the "
                    f"integer {given}; give the integers apart, or convert them yourself"
                )


def column_names(value: ArrayLike) -> list[Any]:
    """Give a frame's, or none."""
    return [] if library_of(value) else list(getattr(value, "columns", ()))
