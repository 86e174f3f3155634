"""Time tuplewise and its peers on a GPU, in one process and on the same arrays: gpu.py [FILTER].

It prints a Markdown table, and fails if a peer's answer is not ours.
"""

import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import torch
import tuplewise as tw
from pykeops.torch import LazyTensor
from timing import median_seconds
from vesin import NeighborList

MILLION = 1_000_000
TYPES = {"f32": torch.float32, "f64": torch.float64, "u8": torch.uint8}


class Way(NamedTuple):
    """The call to time, and what makes one number of its result."""

    call: Callable[[], Any]
    answer: Callable[[Any], Any] = float


# Ours comes first.
Ways = dict[str, Way]


def uniform(*shape: int, cell: str = "f32") -> Any:
    torch.manual_seed(1)
    return torch.rand(shape, dtype=TYPES[cell], device="cuda")


def magnitudes(array: Any) -> Any:
    return array.abs().sum(dtype=torch.float64)


def by_jax(function: Callable[[Any], Any], array: Any, answer: Callable[[Any], Any] = float) -> Way:
    compiled, shared = jax.jit(function), jnp.from_dlpack(array)
    return Way(lambda: jax.block_until_ready(compiled(shared)), answer)


def differences(x: Any) -> Any:
    """KeOps has no triangle. Its rsqrt is 0 at 0, which leaves out the diagonal."""
    return LazyTensor(x[:, None]) - LazyTensor(x[None])


def potential(count: int, cell: str, with_jax: bool = False) -> Ways:
    x = uniform(count, 2, cell=cell)
    # Coincident points would make the sum infinite.
    x = tw.unique(x).rows
    inverse = (differences(x) ** 2).sum(-1).rsqrt()

    def row_sums(axes: Any) -> Any:
        squared = sum((axis[:, None] - axis[None]) ** 2 for axis in axes)
        number = jnp.arange(axes.shape[1])
        return jnp.where(number[:, None] < number[None], jax.lax.rsqrt(squared), 0).sum(1)

    return {
        "tuplewise": Way(lambda: tw.pairs(x, term="inverse-distance")),
        "KeOps": Way(lambda: inverse.sum(1).sum(dtype=torch.float64) / 2),
    } | ({"JAX": by_jax(row_sums, x.T.contiguous(), jnp.sum)} if with_jax else {})


def screened() -> Ways:
    x = uniform(MILLION, 3)
    squared = (differences(x) ** 2).sum(-1)
    term = (-1.5 * squared * squared.rsqrt()).exp() * squared.rsqrt()
    return {
        "tuplewise": Way(lambda: tw.pairs(x, term="exp(-1.5*r)/r")),
        "KeOps": Way(lambda: term.sum(1).sum(dtype=torch.float64) / 2),
    }


def density(sigma: float = 0.1) -> Ways:
    x = uniform(MILLION, 3)
    term, params = ((differences(x) ** 2).sum(-1) * (-0.5 / sigma**2)).exp(), {"sigma": sigma}
    return {
        "tuplewise": Way(
            lambda: tw.pairs(x, term="gaussian", params=params, per_point=True), magnitudes
        ),
        "KeOps": Way(lambda: term.sum(1) - 1, magnitudes),
    }


def gravity() -> Ways:
    """The peer's is differentiated by hand."""
    x = uniform(MILLION, 3)
    masses, apart = x[:, :1].contiguous(), differences(x)
    slopes = LazyTensor(masses[None]) * (apart**2).sum(-1).rsqrt() ** 3
    return {
        "tuplewise": Way(
            lambda: tw.gradient(x, term="inverse-distance", weights=masses).derivatives, magnitudes
        ),
        "KeOps": Way(lambda: -masses * (slopes * apart).sum(1), magnitudes),
    }


def nearest() -> Ways:
    """The peer's nearest of all is the point itself."""
    x = uniform(MILLION, 3)
    squared = (differences(x) ** 2).sum(-1)
    return {
        "tuplewise": Way(lambda: tw.nearest(x, k=10).distances, magnitudes),
        "KeOps": Way(lambda: squared.Kmin_argKmin(11, dim=1)[0].sqrt(), magnitudes),
    }


def assignment() -> Ways:
    x = uniform(10 * MILLION, 3)
    return {
        "tuplewise": Way(
            lambda: tw.pairs(x, x[:64], term="distance", reduce="argmin", per_point=True),
            magnitudes,
        ),
        "PyTorch": Way(lambda: torch.cdist(x, x[:64]).argmin(1), magnitudes),
    }


def atoms(cell: str) -> Ways:
    """vesin computes in f64, and is asked for the pairs alone, in no order."""
    side = (MILLION / 0.8) ** (1 / 3)
    x = uniform(MILLION, 3, cell=cell) * side
    box, repeats = side * torch.eye(3).to(x), torch.ones(3, dtype=torch.bool, device="cuda")
    search = NeighborList(cutoff=2.5, full_list=False)
    peer = Way(lambda: search.compute(x, box, repeats, "P", copy=False)[0], len)
    ours = Way(lambda: tw.within(x, radius=2.5, box=side).pairs, len)
    return {"tuplewise": ours} | ({"vesin": peer} if cell == "f64" else {})


def distances(count: int, width: int, cell: str, metric: str, *peers: str) -> Ways:
    """The answer is of the first row. JAX and torch.cdist give the whole square."""
    x, power = uniform(count, width, cell=cell), 1.0 if metric == "cityblock" else 2.0

    def first_row(matrix: Any) -> Any:
        return (matrix[0, 1:] if matrix.ndim == 2 else matrix[: count - 1]).sum()

    def fused(axes: Any) -> Any:
        return jnp.sqrt(sum((axis[:, None] - axis[None]) ** 2 for axis in axes))

    ways = {
        "tuplewise": Way(lambda: tw.distances(x, metric=metric), first_row),
        "torch.cdist": Way(lambda: torch.cdist(x, x, power), first_row),
        "torch.pdist": Way(lambda: torch.pdist(x, power), first_row),
        "JAX": by_jax(fused, x.T.contiguous(), first_row),
    }
    return {name: ways[name] for name in ("tuplewise", *peers)}


def search() -> Ways:
    """XLA fuses the function into the reduction, and stores no rows."""
    lists, term = uniform(6, 31), "(a*b-c)^2+(d*e-f)^2+a*f"
    named = {name: values.clone() for name, values in zip("abcdef", lists, strict=True)}

    def argmin(lists: Any) -> Any:
        a, b, c, d, e, f = jnp.meshgrid(*lists, indexing="ij", sparse=True)
        return jnp.argmin((a * b - c) ** 2 + (d * e - f) ** 2 + a * f)

    return {
        "tuplewise": Way(lambda: tw.product(named, term=term, reduce="argmin")),
        "JAX": by_jax(argmin, lists),
    }


def product(cell: str) -> Ways:
    table = (250 * uniform(6, 31)).to(TYPES[cell])
    lists = [values.clone() for values in table]

    def some_rows(rows: Any) -> Any:
        return sum(sum(rows[k * 8_000_009].tolist()) for k in range(100))

    def fused(lists: Any) -> Any:
        return jnp.stack(jnp.meshgrid(*lists, indexing="ij"), axis=-1).reshape(-1, 6)

    return {
        "tuplewise": Way(lambda: tw.product(*lists), some_rows),
        "PyTorch": Way(lambda: torch.cartesian_prod(*lists), some_rows),
        "JAX": by_jax(fused, table, some_rows),
    }


def unique(distinct: int) -> Ways:
    """PyTorch gives no index."""
    rows = (32_000 * uniform(distinct, 30)).short()
    if distinct < 10 * MILLION:
        rows = rows[torch.randint(distinct, (10 * MILLION,), device="cuda")]
    return {
        "tuplewise": Way(lambda: tw.unique(rows, sorted=True).rows, len),
        "PyTorch": Way(lambda: rows.unique(dim=0, return_inverse=True, return_counts=True)[0], len),
    }


def columns(count: int, width: int, are_four: bool) -> Ways:
    x, names = uniform(count, width), ["sum", "min", "max", "var"] if are_four else ["sum"]

    def last(results: Any) -> Any:
        return results[-1].sum()

    def of_jax(x: Any) -> Any:
        return [x.sum(0), x.min(0), x.max(0), x.var(0, ddof=1)][: len(names)]

    def of_torch() -> Any:
        return [x.sum(0), *([*x.aminmax(dim=0), x.var(0)] if are_four else [])]

    return {
        "tuplewise": Way(lambda: tw.columns(x, reduce=names), last),
        "PyTorch": Way(of_torch, last),
        "JAX": by_jax(of_jax, x, last),
    }


def below(bound: int, cell: Any = torch.int32) -> Callable[[int], Any]:
    return lambda count: torch.randint(bound, (count,), dtype=cell, device="cuda")


def spread(count: int) -> Any:
    return below(count, torch.int64)(count) * 0x1E37_79B9_7F4A_7C15


def zipf(count: int) -> Any:
    return (count ** torch.rand(count, dtype=torch.float64, device="cuda")).int()


def one_among_singles(count: int) -> Any:
    return torch.randperm(count, dtype=torch.int32, device="cuda") * below(2)(count)


def by_key(make_keys: Callable[[int], Any], is_sorted: bool = False) -> Ways:
    """PyTorch adds with float atomics, so its sums change from run to run."""
    x = uniform(10 * MILLION, 2)
    keys = make_keys(len(x))

    def of_torch() -> Any:
        distinct, groups = keys.unique(return_inverse=True)
        return x.new_zeros(len(distinct), 2).index_add_(0, groups, x)

    def squares(sums: Any) -> Any:
        return magnitudes(sums**2)

    return {
        "tuplewise": Way(lambda: tw.columns(x, by=keys, sorted=is_sorted).sum, squares),
        "PyTorch": Way(of_torch, squares),
    }


def workloads() -> Iterator[tuple[Any, ...]]:
    """Each one's name, the function that makes its ways, and that function's arguments."""
    yield "Sum of 1/r, 1,000,000 x 2, f32", potential, MILLION, "f32", True
    yield "Sum of 1/r, 1,000,000 x 2, f64", potential, MILLION, "f64"
    yield "Sum of 1/r, 100,000 x 2, f32", potential, 100_000, "f32"
    yield "Sum of 1/r, 10,000 x 2, f32", potential, 10_000, "f32"
    yield "Sum of `exp(-1.5*r)/r` as a formula, 1,000,000 x 3, f32", screened
    yield "Gaussian sum at each point, 1,000,000 x 3, f32", density
    yield "Gradient of weighted 1/r, 1,000,000 x 3, f32", gravity
    yield "10 nearest neighbours, 1,000,000 x 3, f32", nearest
    yield "The nearest of 64 centres, for 10,000,000 x 3, f32", assignment
    for cell in "f32", "f64":
        yield f"Pairs within 2.5, of 1,000,000 atoms at density 0.8, {cell}", atoms, cell
    shapes: list[tuple[Any, ...]] = [
        (65_536, 3, "f32", "euclidean", "torch.cdist", "JAX"),
        (32_768, 128, "f32", "euclidean", "torch.cdist", "torch.pdist"),
        (32_768, 128, "f64", "euclidean", "torch.cdist"),
        (16_384, 768, "f32", "euclidean", "torch.cdist"),
        (32_768, 128, "f32", "cityblock", "torch.pdist"),
    ]
    for count, width, cell, metric, *peers in shapes:
        name = f"{metric.capitalize()} distances, {count:,} x {width}, {cell}"
        yield name, distances, count, width, cell, metric, *peers
    yield "Argmin of `(a*b-c)^2+(d*e-f)^2+a*f` over six lists of 31, f32", search
    for cell in "f32", "u8":
        yield f"Product of six lists of 31, {cell}", product, cell
    for distinct in 100, MILLION, 10 * MILLION:
        yield f"Sorted unique rows of 10,000,000 x 30, i16, from {distinct:,}", unique, distinct
    yield "Sums of columns, 2^28 x 2, f32", columns, 1 << 28, 2, False
    for power, width in (28, 2), (24, 30), (19, 1000):
        name = f"Sum, extremes and variance, 2^{power} x {width}, f32"
        yield name, columns, 1 << power, width, True
    for bound in 100, 100_000, 10 * MILLION:
        yield f"Sums of 10,000,000 x 2, by keys below {bound:,}", by_key, below(bound)
    name, bound = "Sums of 10,000,000 x 2, by", 10 * MILLION
    yield f"{name} keys below {bound:,}, sorted", by_key, below(bound), True
    yield f"{name} int64 keys below {bound:,}", by_key, below(bound, torch.int64)
    yield f"{name} as many int64 keys, spread over 64 bits", by_key, spread
    yield f"{name} keys that follow Zipf's law", by_key, zipf
    yield f"{name} one key for half the rows, and the rest distinct", by_key, one_among_singles


def measure(way: Way) -> tuple[float, float]:
    """Give its answer, and the milliseconds that a warm call takes."""

    def call() -> None:
        way.call()
        torch.cuda.synchronize()

    torch.cuda.empty_cache()
    return float(way.answer(way.call())), 1e3 * median_seconds(call)


def digits(value: float, count: int) -> str:
    """Show so many significant digits, and all of a whole part."""
    return f"{value:.{max(0, count - 1 - math.floor(math.log10(value)))}f}"


def main() -> None:
    disagreements = []
    print("| Workload | ms | Peers |\n|---|--:|---|")
    for name, make, *arguments in workloads():
        if not re.search("|".join(sys.argv[1:]), name):
            continue
        (_, (ours, time)), *peers = [(who, measure(way)) for who, way in make(*arguments).items()]
        shown = ", ".join(
            f"{who} {digits(theirs, 4)} ({digits(theirs / time, 2)}x)" for who, (_, theirs) in peers
        )
        print(f"| {name} | {digits(time, 4)} | {shown} |", flush=True)
        for who, (answer, _) in peers:
            if not abs(answer - ours) <= 1e-3 * abs(ours):
                disagreements.append(f"{name}: {answer} from {who}, {ours} from us")
    if disagreements:
        sys.exit("\n".join(disagreements))


if __name__ == "__main__":
    main()
