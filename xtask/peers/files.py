"""Reading and writing tables by other means: files.py PEER FILE [DELIMITER DECIMAL_MARK]."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from timing import report


def read_csv(path: Path, delimiter: str, decimal_mark: str) -> Callable[[], float]:
    """The default engine and threads, told the file's form."""
    import pandas

    separator = r"\s+" if delimiter == " " else delimiter

    def call() -> float:
        frame = pandas.read_csv(path, header=None, sep=separator, decimal=decimal_mark)
        return float(sum(column.to_numpy().sum() for _, column in frame.items()))

    return call


def load(path: Path) -> Callable[[], float]:
    return lambda: float(np.load(path).sum())


def savetxt(path: Path) -> Callable[[], float]:
    """Write the array in `path` as CSV, and answer with the sum of the last row written."""
    table = np.load(path)
    output = path.with_suffix(".numpy.csv")

    def call() -> float:
        np.savetxt(output, table, delimiter=",")
        with output.open("rb") as file:
            file.seek(-1000, os.SEEK_END)
            return sum(float(cell) for cell in file.readlines()[-1].split(b","))

    return call


def main() -> None:
    peer, path, *options = sys.argv[1:]
    peers: dict[str, Callable[..., Callable[[], float]]] = {
        "pandas.read_csv": read_csv,
        "numpy.load": load,
        "numpy.savetxt": savetxt,
    }
    report(peers[peer](Path(path), *options))


if __name__ == "__main__":
    main()
