"""Time the calls of `host/benches/small.rs` from Python, in microseconds: small.py cpu|cuda."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tuplewise as tw
from timing import median_seconds


def jobs(x: Any, ten: Any, device: str) -> dict[str, Callable[[], object]]:
    term, bins = "inverse-distance", 20
    return {
        "Sum": partial(tw.pairs, x, term=term, device=device),
        "Per point": partial(tw.pairs, x, term=term, per_point=True, device=device),
        "Gradient": partial(tw.gradient, x, term=term, device=device),
        "Distances": partial(tw.distances, x, device=device),
        "Histogram": partial(tw.histogram, x, bins=bins, range=(0, 1), device=device),
        "5 nearest": partial(tw.nearest, x, k=5, device=device),
        "Within": partial(tw.within, x, radius=0.2, device=device),
        "Product": partial(tw.product, ten, ten, device=device),
        "Its argmin": partial(tw.product, ten, ten, term="c0*c1", reduce="argmin", device=device),
        "Unique": partial(tw.unique, x, device=device),
        "Columns": partial(tw.columns, x, device=device),
    }


def libraries(device: str) -> dict[str, Callable[[Any], Any]]:
    import jax
    import torch

    found: dict[str, Callable[[Any], Any]] = {
        "NumPy": np.asarray,
        "PyTorch": partial(torch.tensor, device=device),
        "JAX": partial(jax.device_put, device=jax.devices(device)[0]),
    }
    if device == "cuda":
        import cupy

        found["CuPy"] = cupy.asarray
    return found


def main() -> None:
    [device] = sys.argv[1:]
    x = np.random.default_rng(1).random((100, 3), np.float32)
    print("| Input |", " | ".join(jobs(x, x, device)), "|")
    for name, put in libraries(device).items():
        times = []
        for call in jobs(put(x), put(x[:10, 0].copy()), device).values():
            call()
            times.append(f"{1e6 * median_seconds(call):.1f}")
        print(f"| {name} |", " | ".join(times), "|", flush=True)


if __name__ == "__main__":
    main()
