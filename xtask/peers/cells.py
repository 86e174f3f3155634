"""Time lists and forces in cells and batches beside their peers: cells.py [FILTER].

It prints a Markdown table, and fails if a peer's count is not ours. On a GPU, the input and the
results stay there. A row whose name starts with "CPU" gives each library all the cores that the
process has, so choose them with `taskset`. Our lists are sorted and have distances. Those of vesin
are in no order, in f64, and have only what the row names.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tuplewise as tw
from timing import median_seconds

MILLION, DENSITY, CUTOFF = 1_000_000, 0.8, 2.5
SYSTEMS, ATOMS, SHORT_CUTOFF = 10_000, 50, 1.9
CORES = len(os.sched_getaffinity(0))
# Both have a volume of 1.
CUBE, SKEWED = np.eye(3), np.array([[1, 0, 0], [0.4, 1, 0], [-0.3, 0.45, 1]])
# In f32, a pair that is within a rounding of the cutoff can fall on either side.
TOLERANCES = {"f4": 1e-5, "f8": 0.0}


class Way(NamedTuple):
    """The call to time, and what makes a count of its result."""

    call: Callable[[], Any]
    answer: Callable[[Any], float] = len


class Workload(NamedTuple):
    """A peer is made only when its turn comes, as it may be missing."""

    ours: Way
    peers: dict[str, Callable[[], Way]]
    real: str = "f4"


def on_gpu(array: Any) -> Any:
    import torch

    return torch.as_tensor(array, device="cuda")


def side_for(count: int) -> float:
    return float(np.float32((count / DENSITY) ** (1 / 3)))


def fractions(*shape: int) -> Any:
    return np.random.default_rng(1).random((*shape, 3))


def in_clumps(count: int) -> Any:
    """A hundred Gaussian clumps, with about six times the neighbours of uniform atoms."""
    random = np.random.default_rng(1)
    centres = random.random((100, 3))[random.integers(100, size=count)]
    return (centres + 0.035 * random.normal(size=(count, 3))) % 1


def on_a_lattice(count: int) -> Any:
    """Shaken sites in no order. Uniform atoms can be so close that a force overflows f32."""
    random, edge = np.random.default_rng(1), round(count ** (1 / 3))
    sites = random.permutation(np.indices((edge,) * 3).reshape(3, -1).T)
    return (sites + 0.3 * random.random(sites.shape)) / edge


def geometry(cell: Any) -> dict[str, Any]:
    return {"cell": cell} if cell[1, 0] else {"box": float(cell[0, 0])}


def by_vesin(x: Any, cell: Any, wanted: str, put: Callable[[Any], Any] = on_gpu) -> Way:
    """Shifts come with a full list."""
    from vesin import NeighborList

    search = NeighborList(cutoff=CUTOFF, full_list="S" in wanted, n_threads=CORES)
    given = [put(it) for it in (x.astype("f8"), cell, np.ones(3, bool))]
    return Way(lambda: search.compute(*given, wanted, copy=False)[0])


def lists(
    count: int, real: str, full: bool = False, shape: Any = CUBE, spread: Any = fractions
) -> Workload:
    cell = shape * side_for(count)
    x = (spread(count) @ cell).astype(real)
    options: dict[str, Any] = {"full": True, "shifts": True} if full else {}
    search = partial(tw.within, on_gpu(x), radius=CUTOFF, **geometry(cell), **options)
    peer = partial(by_vesin, x, cell, "PSd" if full else "P")
    return Workload(Way(lambda: search().pairs), {"vesin": peer}, real)


def list_on_the_cpu(count: int) -> Workload:
    cell = CUBE * side_for(count)
    x = fractions(count) @ cell
    search = partial(tw.within, x, radius=CUTOFF, device="cpu", threads=CORES, **geometry(cell))

    def afresh() -> Any:
        from vesin import NeighborList

        search = NeighborList(cutoff=CUTOFF, full_list=False, n_threads=CORES)
        return search.compute(x, cell, True, "Pd")[0]

    peers: dict[str, Callable[[], Way]] = {
        "vesin": partial(by_vesin, x, cell, "P", np.asarray),
        "vesin with distances, in new arrays": partial(Way, afresh),
    }
    return Workload(Way(lambda: search().pairs), peers, "f8")


def forces(shape: Any = CUBE, spread: Any = fractions, **options: bool) -> Workload:
    cell = shape * side_for(MILLION)
    x = (spread(MILLION) @ cell).astype("f4")
    job = {"term": "lennard-jones", "cutoff": CUTOFF, **geometry(cell), **options}
    ours = Way(partial(tw.gradient, on_gpu(x), **job), lambda found: found.count)
    return Workload(ours, {"vesin's list alone": partial(by_vesin, x, cell, "P")})


def by_dense_pytorch(x: Any, sides: Any) -> Way:
    """The cutoff is under half of each side, so a pair has one image in range."""
    import torch

    x, sides = on_gpu(x), on_gpu(sides.astype("f4")).reshape(-1, 1, 1, 1)
    numbers = torch.arange(ATOMS, device="cuda")

    def are_near(x: Any) -> Any:
        apart = x[:, None] - x[:, :, None]
        apart = apart - sides * torch.round(apart / sides)
        return ((apart * apart).sum(-1) < SHORT_CUTOFF**2) & (numbers != numbers[:, None])

    compiled = torch.compile(are_near, dynamic=False)
    return Way(lambda: compiled(x).nonzero())


def by_vesin_in_a_loop(x: Any, cells: Any) -> Way:
    from vesin import NeighborList

    search, repeats = NeighborList(cutoff=SHORT_CUTOFF, full_list=True), on_gpu(np.ones(3, bool))
    systems = list(zip(on_gpu(x.astype("f8")), on_gpu(cells), strict=True))
    return Way(
        lambda: sum(len(search.compute(*it, repeats, "P", copy=False)[0]) for it in systems), float
    )


def small_systems(shape: Any, with_labels: bool) -> Workload:
    """With a shape, each system has a cell of its own size. Without, they share a box."""
    side = side_for(ATOMS)
    sides = np.full(SYSTEMS, side) if shape is None else side * np.linspace(1, 1.05, SYSTEMS)
    cells = sides[:, None, None] * (CUBE if shape is None else shape)
    x = (fractions(SYSTEMS, ATOMS) @ cells).astype("f4")
    options: dict[str, Any] = {"box": side} if shape is None else {"cell": on_gpu(cells)}
    if with_labels:
        options["batch"] = on_gpu(np.arange(SYSTEMS).repeat(ATOMS))
    given = on_gpu(x.reshape(-1, 3) if with_labels else x)
    search = partial(tw.within, given, radius=SHORT_CUTOFF, full=True, **options)

    peers: dict[str, Callable[[], Way]] = {}
    if shape is not SKEWED:
        peers["dense torch.compile"] = partial(by_dense_pytorch, x, sides)
    # It takes a second a call, and labels change nothing for it.
    if not with_labels:
        peers["vesin in a loop"] = partial(by_vesin_in_a_loop, x, cells)
    return Workload(Way(lambda: search().pairs), peers)


def clouds(count: int, points: int, k: int) -> Workload:
    """In place of a count, it compares the sums of the distances."""
    import torch

    x = on_gpu(fractions(count, points).astype("f4"))

    def total(distances: Any) -> float:
        return float(distances.sum(dtype=torch.float64))

    def by_pytorch() -> Any:
        # Each point finds itself too, at a distance that a product leaves near 0.
        return torch.cdist(x, x).topk(k + 1, largest=False).values[..., 1:]

    ours = Way(lambda: tw.nearest(x, k=k).distances, total)
    return Workload(ours, {"PyTorch": lambda: Way(by_pytorch, total)})


def workloads() -> Iterator[tuple[str, Callable[[], Workload]]]:
    half, full = "Half list, 1,000,000 atoms", "Full list with shifts, 1,000,000 atoms"
    yield f"{half}, f32", partial(lists, MILLION, "f4")
    yield f"{half}, f64", partial(lists, MILLION, "f8")
    yield f"{half}, f32, skewed cell", partial(lists, MILLION, "f4", shape=SKEWED)
    yield f"{half}, f32, in clumps", partial(lists, MILLION, "f4", spread=in_clumps)
    yield f"{full}, f32", partial(lists, MILLION, "f4", full=True)
    yield "Half list, 10,000 atoms, f32", partial(lists, 10_000, "f4")

    name = "Lennard-Jones forces, 1,000,000 atoms"
    yield name, forces
    yield f"{name}, with the virial", partial(forces, virial=True)
    yield f"{name}, skewed cell", partial(forces, SKEWED)
    yield f"{name}, near a lattice", partial(forces, spread=on_a_lattice)
    yield f"{name}, in clumps", partial(forces, spread=in_clumps)

    for cells, shape in ("one box", None), ("a cube each", CUBE), ("a skewed cell each", SKEWED):
        for form, with_labels in ("3-D array", False), ("labels", True):
            name = f"Full lists of 10,000 systems of 50, {cells}, {form}"
            yield name, partial(small_systems, shape, with_labels)
    yield "16 nearest in each of 1,024 clouds of 1,024", partial(clouds, 1024, 1024, 16)
    yield f"CPU, {CORES} cores: half list, 200,000 atoms, f64", partial(list_on_the_cpu, 200_000)


def measure(way: Way, is_on_a_gpu: bool) -> tuple[float, float]:
    """Give the count, and the milliseconds that a warm call takes."""

    def call() -> None:
        way.call()
        if is_on_a_gpu:
            sys.modules["torch"].cuda.synchronize()

    return way.answer(way.call()), 1e3 * median_seconds(call)


def row(name: str, work: Workload, is_on_a_gpu: bool, failures: list[str]) -> str:
    ours, time = measure(work.ours, is_on_a_gpu)
    shown = []
    for who, make in work.peers.items():
        try:
            theirs, taken = measure(make(), is_on_a_gpu)
        except Exception as error:
            print(f"{name}: {who} did not run: {error!r:.300}", file=sys.stderr)
            shown.append(f"{who} did not run")
            continue
        shown.append(f"{who} {taken:.4g} ({taken / time:.3g}x)")
        if not abs(theirs - ours) <= TOLERANCES[work.real] * ours:
            failures.append(f"{name}: {theirs} from {who}, {ours} from us")
    return f"| {name} | {time:.4g} | {'; '.join(shown)} |"


def main() -> None:
    failures: list[str] = []
    print("| Workload | ms | Peers |\n|---|--:|---|")
    for name, make in workloads():
        if not re.search("|".join(sys.argv[1:]), name):
            continue
        is_on_a_gpu = not name.startswith("CPU")
        if is_on_a_gpu and len(tw.devices()) == 1:
            print(f"| {name} | no GPU | |")
            continue
        try:
            print(row(name, make(), is_on_a_gpu, failures), flush=True)
        except Exception as error:
            print(f"| {name} | failed | |", flush=True)
            failures.append(f"{name}: {error!r}")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
