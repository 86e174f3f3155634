"""Time pair counts, on the CPU beside Corrfunc: counts.py [FILTER].

It prints a Markdown table, and fails if Corrfunc's counts are not ours. A row whose name starts
with "CPU" gives each library all the cores that the process has, so choose them with `taskset`. On
a GPU, the points and the counts stay there.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import tuplewise as tw
from timing import median_seconds

CORES = len(os.sched_getaffinity(0))
# Corrfunc's bins along the line of sight are 1 deep, so a tenth of this box has 40.
BOX, REACH = 400.0, 40
POINTS, MANY_POINTS = 300_000, 10_000_000
LINEAR, LOGARITHMIC = np.linspace(0, REACH, 21), np.geomspace(0.1, REACH, 21)
ANGLES = np.geomspace(0.1, 3, 21)
PROJECTED = {"r-perp": LOGARITHMIC, "r-par": f"0:{REACH}:{REACH}"}
POLAR = {"r": LOGARITHMIC, "mu": "0:1:20"}
# The share of the pairs that may be in another cell, as each library rounds in its own way.
TOLERANCES = {"f32": 1e-4, "f64": 1e-8}
TYPES = {"f32": np.float32, "f64": np.float64}


class Workload(NamedTuple):
    """Each call gives its counts."""

    ours: Callable[[], Any]
    corrfunc: Callable[[], Any] | None = None
    tolerance: float = 0.0
    # From an edge of 0, Corrfunc pairs each point with itself.
    own_pairs: int = 0


def uniform(count: int) -> Any:
    return np.random.default_rng(1).random((count, 3))


def on_the_gpu(count: int, **options: Any) -> Workload:
    import torch

    x = torch.as_tensor(uniform(count).astype(np.float32), device="cuda")

    def call() -> Any:
        counts = tw.histogram(x, **options).counts
        torch.cuda.synchronize()
        return counts

    return Workload(call)


def ours_on_the_cpu(x: Any, **options: Any) -> Callable[[], Any]:
    return lambda: tw.histogram(x, device="cpu", threads=CORES, **options).counts


def in_a_box(name: str, real: str, axes: dict[str, Any], *bins: Any) -> Workload:
    x = (BOX * uniform(POINTS)).astype(TYPES[real])
    count, columns = getattr(import_module("Corrfunc.theory"), name), x.T.copy()
    return Workload(
        ours_on_the_cpu(x, axes=axes, box=BOX),
        lambda: count(1, CORES, *bins, *columns, boxsize=BOX)["npairs"],
        TOLERANCES[real],
        POINTS * (axes.get("r") is LINEAR),
    )


def on_the_sky(name: str, axes: dict[str, Any], *bins: Any) -> Workload:
    """An octant as dense as the box. Only Corrfunc's time has the change of coordinates."""
    u, v, w = uniform(POINTS).T
    ra, dec, distance = np.pi / 2 * u, np.arcsin(v), 500 * np.cbrt(0.01 + 0.99 * w)
    x = np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], 1)
    function, angles = getattr(import_module("Corrfunc.mocks"), name), np.degrees([ra, dec])
    if "theta" in axes:
        count = partial(function, 1, CORES, *bins, *angles)
    else:
        x *= distance[:, None]
        count = partial(function, 1, 1, CORES, *bins, *angles, distance, is_comoving_dist=True)
    return Workload(ours_on_the_cpu(x, axes=axes), lambda: count()["npairs"], TOLERANCES["f64"])


def workloads() -> Iterator[tuple[str, Callable[[], Workload]]]:
    name, job = f"GPU: all pairs of {POINTS:,} x 3, f32, 100 bins", partial(on_the_gpu, POINTS)
    yield name, partial(job, bins="0:1.74:100")
    yield f"{name}, in a box", partial(job, bins="0:0.87:100", box=1)
    name, job = f"GPU: {MANY_POINTS:,} x 3 in a box, f32", partial(on_the_gpu, MANY_POINTS, box=1)
    yield f"{name}, 20 bins to a tenth of it", partial(job, bins="0:0.1:20")
    name, axes = f"{name}, 20 x 40 of r-perp and r-par", {"r-perp": "0:0.1:20", "r-par": "0:0.1:40"}
    yield f"{name}, the same pairs by a cutoff", partial(job, axes=axes, cutoff=0.1)
    yield f"{name}, the whole cylinder", partial(job, axes=axes)

    start = f"CPU, {CORES} cores: {POINTS:,} x 3"
    in_boxes: list[tuple[str, str, dict[str, Any], tuple[Any, ...]]] = [
        ("20 bins to a tenth of it", "DD", {"r": LINEAR}, (LINEAR,)),
        ("20 log bins", "DD", {"r": LOGARITHMIC}, (LOGARITHMIC,)),
        ("20 x 40 of r-perp and r-par", "DDrppi", PROJECTED, (REACH, LOGARITHMIC)),
        ("20 x 20 of r and mu", "DDsmu", POLAR, (LOGARITHMIC, 1.0, 20)),
    ]
    for about, name, quantities, bins in in_boxes:
        for real in "f64", "f32":
            make = partial(in_a_box, name, real, quantities, *bins)
            yield f"{start} in a box, {real}, {about} (`{name}`)", make
    in_surveys: list[tuple[str, str, dict[str, Any], tuple[Any, ...]]] = [
        ("20 x 40 of r-perp and r-par", "DDrppi_mocks", PROJECTED, (REACH, LOGARITHMIC)),
        ("20 x 20 of r and mu", "DDsmu_mocks", POLAR, (1.0, 20, LOGARITHMIC)),
        ("20 log bins to 3 degrees", "DDtheta_mocks", {"theta": ANGLES}, (ANGLES,)),
    ]
    for about, name, quantities, bins in in_surveys:
        make = partial(on_the_sky, name, quantities, *bins)
        yield f"{start} in a survey, f64, {about} (`{name}`)", make


def row(name: str, work: Workload, failures: list[str]) -> str:
    ours, time = work.ours(), 1e3 * median_seconds(work.ours)
    pairs, peer = int(ours.sum()), ""
    if work.corrfunc:
        theirs, taken = work.corrfunc().astype(np.int64), 1e3 * median_seconds(work.corrfunc)
        theirs[0] -= work.own_pairs
        # It counts each pair twice, and a pair that moves changes two cells.
        moved = np.abs(theirs - 2 * ours.ravel()).sum() / 4
        if moved > work.tolerance * pairs:
            failures.append(f"{name}: Corrfunc has {moved} of {pairs} pairs in other cells")
        peer = f"Corrfunc {taken:.4g} ({taken / time:.3g}x)"
    return f"| {name} | {pairs:.3g} | {time:.4g} | {peer} |"


def main() -> None:
    failures: list[str] = []
    print("| Workload | Pairs | ms | Peers |\n|---|--:|--:|---|")
    for name, make in workloads():
        if not re.search("|".join(sys.argv[1:]), name):
            continue
        if name.startswith("GPU") and len(tw.devices()) == 1:
            print(f"| {name} | | no GPU | |")
            continue
        print(row(name, make(), failures), flush=True)
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
