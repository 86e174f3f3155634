"""Lists of words, which reach a job as numbers."""

import reprlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from ._libraries import NUMPY, Array, library_of
from ._warnings import warn


def words_in(value: Any, name: str) -> list[str] | None:
    """Give the items of a list, an array or a series of strings, or None if it has no string."""
    if isinstance(value, (str, bytes, range, Mapping)) or library_of(value) not in (None, NUMPY):
        return None
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        return None
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind not in "OSTU" or array.ndim == 0:
            return None
        items = (np.char.decode(array) if array.dtype.kind == "S" else array).ravel().tolist()
        if not items:
            return None if array.dtype.hasobject else []
    elif isinstance(value, Collection):
        items = list(value)
    else:
        return None
    are_words = {issubclass(kind, str) for kind in set(map(type, items))}
    if are_words == {True, False}:
        other = next(item for item in items if not isinstance(item, str))
        raise TypeError(f"{name} has {reprlib.repr(other)} among its words; make them all strings")
    return items if True in are_words else None


class Vocabulary:
    """Numbers the words of a job's points, so that those of any two arrays can be compared."""

    def __init__(self, formulas: Sequence[str]) -> None:
        self.formulas = formulas
        self.codes: dict[str, int] = {}
        # The words of each variable, such as `q_i`.
        self.held: dict[str, set[str]] = {}

    def numbered(self, value: Any, label: str, variables: list[str]) -> Any:
        """Give codes for words, in their shape, and anything else as it is."""
        if isinstance(value, (list, tuple)) and value and isinstance(value[0], (list, tuple)):
            value = np.asarray(value, object) if words_in(value[0], label) else value
        words = words_in(value, label)
        if words is None:
            return value
        distinct = dict.fromkeys(words)
        self.held |= dict.fromkeys(variables, set(distinct))
        for word in distinct:
            self.codes.setdefault(word, len(self.codes))
        codes: Array = np.fromiter(map(self.codes.__getitem__, words), np.int32, len(words))
        return codes.reshape(getattr(value, "shape", -1))

    def finish(self) -> tuple[list[str], list[str]]:
        """Give the variables and their words. The points need not have all of the formula's."""
        formulas = self.formulas if self.held else []
        for name, word in (it for text in formulas for it in _native.quoted_words(text)):
            sides = [self.held.get(name[:-1] + side, set()) for side in "ij"]
            if name in self.held and not any(word in words for words in sides):
                warn(f"no point's {name[:-2]} is {word!r}")
            self.codes.setdefault(word, len(self.codes))
        return list(self.held), list(self.codes)
