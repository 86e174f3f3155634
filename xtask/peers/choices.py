"""Time combinations and permutations beside their peers: choices.py [cpu].

It prints Markdown tables, and fails if a peer's rows are not ours.
"""

import itertools
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
import tuplewise as tw
from timing import median_seconds

DEVICE = "cpu" if "cpu" in sys.argv[1:] else "cuda"
COST = "(c0*c1-c2)^2+(c3*c4-c5)^2+c0*c5"
JOBS: dict[str, Callable[..., Any]] = {
    "Combinations": tw.combinations,
    "Permutations": tw.permutations,
}
STORED = {
    "cuda": [
        ("Combinations", 100, 6, "uint8"),
        ("Permutations", 12, 12, "uint8"),
        ("Combinations", 30, 15, "uint8"),
        ("Combinations", 100, 5, "int64"),
        ("Permutations", 11, 11, "int64"),
        ("Combinations", 30_000, 2, "int64"),
        ("Combinations", 1000, 3, "int32"),
    ],
    "cpu": [
        ("Combinations", 50, 6, "uint8"),
        ("Permutations", 10, 10, "uint8"),
        ("Combinations", 5000, 2, "int64"),
    ],
}
SEARCHED = [
    ("Combinations", 100, 6, COST),
    ("Permutations", 35, 6, COST),
    ("Combinations", 32, 16, f"abs({'+'.join(f'c{column}' for column in range(16))}-8)"),
    ("Permutations", 12, 12, "+".join(f"abs(c{column}-c{column + 1})" for column in range(11))),
]


def milliseconds(call: Callable[[], Any]) -> float:
    def finished() -> None:
        call()
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    finished()
    return 1e3 * median_seconds(finished)


def from_itertools(rule: str, n: int, k: int, cell: str) -> Any:
    rows: Iterable[Any] = getattr(itertools, rule.lower())(range(n), k)
    return torch.from_numpy(np.fromiter(itertools.chain.from_iterable(rows), cell).reshape(-1, k))


def stored(rule: str, n: int, k: int, cell: str) -> str:
    values = torch.arange(n, device=DEVICE).to(getattr(torch, cell))
    ours = partial(JOBS[rule], values, k, device=DEVICE)
    rows, time, others = ours(), milliseconds(ours), []
    peers: dict[str, Callable[[], Any]] = {}
    if DEVICE == "cpu":
        peers["itertools"] = partial(from_itertools, rule, n, k, cell)
    # It masks the whole Cartesian power.
    if rule == "Combinations" and n**k <= 10**9:
        peers["PyTorch"] = partial(torch.combinations, values, k)
    for name, peer in peers.items():
        assert torch.equal(peer(), rows), name
        theirs = milliseconds(peer)
        others.append(f"{name} {theirs:.4g} ({theirs / time:.0f}x)")
    speed = rows.nbytes / time / 1e6
    return f"| {rule}, {k} of {n}, {cell} | {time:.3g} | {speed:.4g} | {', '.join(others)} |"


def searched(rule: str, n: int, k: int, term: str) -> str:
    torch.manual_seed(1)
    job = partial(JOBS[rule], torch.rand(n, device=DEVICE), k, device=DEVICE)
    time = milliseconds(partial(job, term=term, reduce="argmin"))
    return f"| {rule}, {k} of {n} | {int(job(reduce='count')):.3g} | {time:.3g} |"


def main() -> None:
    print("| Stored | ms | GB/s | Peers |\n|---|--:|--:|---|")
    for shape in STORED[DEVICE]:
        print(stored(*shape))
    print("\n| Argmin | Rows | ms |\n|---|--:|--:|")
    for search in SEARCHED:
        print(searched(*search))


if __name__ == "__main__":
    main()
