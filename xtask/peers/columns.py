"""Reductions of f32 columns by other means: columns.py PEER sum|four|by-key WIDTH FILE [KEYS].

The answer is the first column's mean, plus the last one's variance if that is computed. By key it
is the sum and the variance of the first row's group.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import report_on

Values = NDArray[np.float32]
Keys = NDArray[np.int32]
# Gives the sums; or those, the minima, the maxima and the variances.
Call = Callable[[], list[Any]]


def statistics(table: Any, four: bool) -> list[Any]:
    if not four:
        return [table.sum(0)]
    return [table.sum(0), table.min(0), table.max(0), table.var(0, ddof=1)]


def with_numpy(values: Values, four: bool) -> Call:
    """As people write it. Its f32 sums down long columns stall, so the answer is found apart."""
    return lambda: statistics(values, four)


def polars_by_key(values: Values, keys: Keys) -> Call:
    import polars

    frame = polars.from_numpy(values).with_columns(key=keys).rechunk()
    columns = polars.exclude("key")
    wanted = [getattr(columns, name)().name.suffix(name) for name in ("sum", "min", "max", "var")]

    def call() -> list[Any]:
        first_group = frame.group_by("key", maintain_order=True).agg(wanted).row(0)
        return list(np.reshape(first_group[1:], (4, -1)))

    return call


def main() -> None:
    peer, job, width, path, *keys = sys.argv[1:]
    values: Values = np.fromfile(path, np.float32).reshape(-1, int(width))
    four = job != "sum"
    if keys:
        call = polars_by_key(values, np.fromfile(keys[0], np.int32))
    else:
        call = with_numpy(values, four)

    def answer_of(results: list[Any]) -> float:
        if peer == "NumPy":
            results = statistics(values[:, [0, -1]].astype(np.float64), four)
        first = float(results[0][0]) / (1 if keys else len(values))
        return first + (float(results[3][-1]) if four else 0.0)

    report_on(call, answer_of)


if __name__ == "__main__":
    main()
