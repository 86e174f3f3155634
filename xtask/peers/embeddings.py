"""Time searches among wide rows beside their peers: embeddings.py cuda|cpu [FILTER] [FILE.npy].

It prints a Markdown table. A peer's recall is the share of the true neighbours that it finds, for
a sample of the queries. It fails if ours misses one. A file adds a workload on its rows.
"""

import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
import tuplewise as tw
from timing import median_seconds

MANY, MILLION = 100_000, 1_000_000
ROWS_IN_A_SAMPLE = 200
# Each gives the indices of the k nearest columns of each row.
Peer = Callable[[Any, Any, int], Any]


class Workload(NamedTuple):
    """`columns` is None within one set."""

    rows: Any
    columns: Any = None
    k: int = 10
    peers: tuple[str, ...] = ()
    metric: str = "euclidean"


def flashlib(rows: Any, columns: Any, k: int) -> Any:
    from flashlib import flash_knn

    return flash_knn(rows, columns, k)[1]


def product_and_topk(rows: Any, columns: Any, k: int) -> Any:
    halves = (columns * columns).sum(1) / 2
    blocks = rows.split(max(1, (1 << 30) // len(columns)))
    scores = (torch.addmm(halves, block, columns.T, beta=-1) for block in blocks)
    return torch.cat([block.topk(k).indices for block in scores])


def in_f16(peer: Peer) -> Peer:
    """The conversion is part of its time, as it is of ours."""

    def converted(rows: Any, columns: Any, k: int) -> Any:
        halves = columns.half()
        return peer(halves if rows is columns else rows.half(), halves, k)

    return converted


def product_alone(rows: Any, columns: Any, _: int) -> None:
    """It finds no neighbours, and writes to one block again and again."""
    block = np.empty((1000, len(columns)), np.float32)
    for some in rows.split(len(block)):
        np.matmul(some.numpy(), columns.numpy().T, out=block[: len(some)])


PEERS: dict[str, Peer] = {
    "flashlib": flashlib,
    "flashlib in f16": in_f16(flashlib),
    "PyTorch": product_and_topk,
    "PyTorch in f16": in_f16(product_and_topk),
    "NumPy's product alone": product_alone,
}


def clumps(count: int, width: int, spread: float) -> Any:
    """Unit rows about so many centres."""
    centres = torch.randn(count, width)[torch.randint(count, (MANY,))]
    return torch.nn.functional.normalize(centres + spread * torch.randn(MANY, width))


def on_the_gpu() -> Iterator[tuple[str, Callable[..., Workload], tuple[Any, ...]]]:
    """Each one's name, the function that makes it, and that function's arguments."""
    half, every = ("PyTorch in f16",), ("flashlib", "flashlib in f16", "PyTorch in f16")

    def normal(width: int, k: int, peers: tuple[str, ...], shift: float = 0) -> Workload:
        return Workload(torch.randn(MANY, width) + shift, None, k, peers)

    def between(rows: int, columns: int, width: int, k: int, metric: str = "euclidean") -> Workload:
        peers = half if metric == "euclidean" else ()
        return Workload(torch.randn(rows, width), torch.randn(columns, width), k, peers, metric)

    def hard(make: Callable[[], Any]) -> Workload:
        return Workload(make())

    yield "10 nearest, 100,000 x 128", normal, (128, 10, every)
    yield "The same, 10 from the origin on every axis", normal, (128, 10, every[:2], 10)
    yield "10 nearest, 100,000 x 768", normal, (768, 10, half)
    yield "10 nearest, 100,000 x 16", normal, (16, 10, half)
    yield "100 nearest, 100,000 x 128", normal, (128, 100, half)
    yield "10 nearest of 1,000,000 x 128, for 10,000", between, (10_000, MILLION, 128, 10)
    for rows in 1, 32:
        name = f"10 nearest of 1,000,000 x 768, for {rows}"
        yield name, between, (rows, MILLION, 768, 10)
        yield f"{name}, by cosine", between, (rows, MILLION, 768, 10, "cosine")
    yield "The nearest of 1,024 x 128, for 1,000,000", between, (MILLION, 1024, 128, 1)
    for width in 128, 768:
        for count, spread in (100, 0.1), (100, 0.003), (10, 0.003):
            name = f"Hard: {count} clumps of spread {spread}, width {width}"
            yield name, lambda *shape: Workload(clumps(*shape)), (count, width, spread)
    wide = torch.tensor([1e4] + [1.0] * 127)
    for name, make in {
        "copies of 20 rows": lambda: torch.randn(20, 128)[torch.randint(20, (MANY,))],
        "one column 10,000 times the rest": lambda: torch.randn(MANY, 128) * wide,
        "norms over 12 decades": lambda: torch.randn(MANY, 128) * 1e12 ** torch.rand(MANY, 1) / 1e6,
        "subnormal values": lambda: torch.randn(MANY, 128) * 1e-40,
    }.items():
        yield f"Hard: {name}, width 128", hard, (make,)


def on_the_cpu() -> Iterator[tuple[str, Callable[..., Workload], tuple[Any, ...]]]:
    def between(rows: int, columns: int, width: int) -> Workload:
        peers = ("NumPy's product alone", "PyTorch")
        return Workload(torch.randn(rows, width), torch.randn(columns, width), 10, peers)

    yield "10 nearest of 40,000 x 384, for 4,000", between, (4000, 40_000, 384)


def recall(work: Workload, found: Any) -> float:
    """A column counts if no true neighbour is nearer than it by more than a distance's rounding."""
    columns = work.rows if work.columns is None else work.columns
    sample = torch.randperm(len(work.rows), generator=torch.Generator(columns.device))
    sample = sample[:ROWS_IN_A_SAMPLE]
    x, y = work.rows[sample].double(), columns.double()
    if work.metric == "cosine":
        x, y = (torch.nn.functional.normalize(rows) for rows in (x, y))
    mode = "donot_use_mm_for_euclid_dist"
    true = torch.cat([torch.cdist(x, part, compute_mode=mode) for part in y.split(MANY)], 1)
    if work.columns is None:
        true[torch.arange(len(sample)), sample] = torch.inf
    furthest = true.topk(work.k, largest=False).values[:, -1:]
    are_right = true.gather(1, found[sample].long()) <= furthest * (1 + 2e-5) + 1e-44
    return float(are_right.sum(1).clamp(max=work.k).double().mean()) / work.k


def measure(work: Workload, search: Callable[[], Any]) -> tuple[float, float | None]:
    """Give the milliseconds that a warm call takes, and its recall."""

    def call() -> None:
        search()
        if work.rows.is_cuda:
            torch.cuda.synchronize()

    found = search()
    return 1e3 * median_seconds(call), None if found is None else recall(work, found)


def row(name: str, work: Workload) -> str:
    def ours() -> Any:
        return tw.nearest(work.rows, work.columns, k=work.k, metric=work.metric).indices

    def theirs(who: str) -> str:
        # In one set, a peer finds each row itself too.
        columns, k = (work.rows, work.k + 1) if work.columns is None else (work.columns, work.k)
        taken, share = measure(work, lambda: PEERS[who](work.rows, columns, k))
        found = "" if share is None else f", recall {share:.3f}"
        return f"{who} {taken:.4g} ({taken / time:.2g}x{found})"

    time, share = measure(work, ours)
    if share != 1:
        sys.exit(f"{name}: our recall is {share}")
    return f"| {name} | {time:.4g} | {'; '.join(map(theirs, work.peers))} |"


def main() -> None:
    device, pattern, path = [*sys.argv[1:], "", ""][:3]
    torch.set_default_device(device)
    workloads = list(on_the_gpu() if device == "cuda" else on_the_cpu())
    if path:
        rows = torch.tensor(np.load(path), dtype=torch.float32)
        peers = ("PyTorch in f16",) if device == "cuda" else ("NumPy's product alone",)
        name = f"10 nearest, {len(rows):,} x {rows.shape[1]} from a file"
        workloads.insert(0, (name, Workload, (rows, None, 10, peers)))
    print("| Workload | ms | Peers |\n|---|--:|---|")
    for name, make, arguments in workloads:
        if re.search(pattern, name):
            torch.manual_seed(1)
            print(row(name, make(*arguments)), flush=True)


if __name__ == "__main__":
    main()
