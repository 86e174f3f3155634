"""Measure a mock survey's correlation function, with jackknife errors, beside the true one.

The galaxies are a Thomas process: Gaussian clusters about uniform centres. With regions of the sky
as kinds, one pass each for DD, DR and RR gives every jackknife sample.

landy_szalay.py [PICTURE.png] also plots it.
"""

import math
import sys
from typing import Any

import numpy as np
import tuplewise as tw
from matplotlib.figure import Figure
from numpy.typing import NDArray

Array = NDArray[Any]

# Lengths are in Mpc/h. Clusters in a unit of volume, their mean number of galaxies, and their size.
DENSITY, MEMBERS, SIGMA = 3e-4, 4, 3.0
# The survey's distances, and the half-width of its square field in degrees.
NEAR, FAR, HALF_WIDTH = 100.0, 350.0, 30.0
ACROSS, RANDOMS_PER_GALAXY = 5, 3
EDGES = np.geomspace(1, 20, 13)


def observe(points: Array) -> tuple[Array, Array]:
    """Give the points that lie in the survey, and their regions, which have equal areas."""
    distance, half = np.linalg.norm(points, axis=1), math.radians(HALF_WIDTH)
    ra, sin_dec = np.arctan2(points[:, 1], points[:, 0]), points[:, 2] / distance
    field = np.stack([ra / half, sin_dec / math.sin(half)], 1)
    is_seen = (distance > NEAR) & (distance < FAR) & (np.abs(field) < 1).all(1)
    column, row = (ACROSS * (field[is_seen] + 1) / 2).astype(int).T
    return points[is_seen], ACROSS * row + column


def uniform(random: np.random.Generator, density: float) -> Array:
    """A Poisson process, with a margin so that clusters outside the survey can reach into it."""
    side = FAR * math.sin(math.radians(HALF_WIDTH))
    low, high = np.array([0, -side, -side]) - 6 * SIGMA, np.array([FAR, side, side]) + 6 * SIGMA
    return random.uniform(low, high, (random.poisson(density * np.prod(high - low)), 3))


def clustered(random: np.random.Generator) -> Array:
    centres = uniform(random, DENSITY)
    return random.normal(centres.repeat(random.poisson(MEMBERS, len(centres)), 0), SIGMA)


def true_xi() -> Array:
    """Each bin's mean of xi(r) = exp(-r^2 / 4 sigma^2) / (density (4 pi sigma^2)^1.5)."""
    scaled = EDGES / (2 * SIGMA)
    nearer = [math.erf(u) - 2 * u * math.exp(-u * u) / math.sqrt(math.pi) for u in scaled]
    means: Array = np.diff(nearer) / (DENSITY * 4 / 3 * math.pi * np.diff(EDGES**3))
    return means


def shares(first: tuple[Array, Array], second: tuple[Array, Array] | None = None) -> Array:
    """Give each bin's share of all pairs: in the whole survey, and then without each region."""
    (x, regions), (y, other_regions) = first, second or (None, None)
    found = tw.histogram(x, y, bins=EDGES, by=regions, other_by=other_regions)
    # No point is in region -1.
    left_out = np.arange(-1, ACROSS**2)[:, None]
    counts: Array = np.all(found.groups != left_out[..., None], 2) @ found.counts
    n = (regions != left_out).sum(1, keepdims=True)
    if other_regions is None:
        pairs: Array = n * (n - 1) / 2
    else:
        pairs = n * (other_regions != left_out).sum(1, keepdims=True)
    return counts / pairs


def landy_szalay(data: tuple[Array, Array], randoms: tuple[Array, Array]) -> tuple[Array, Array]:
    """Give xi and its jackknife errors."""
    dd, dr, rr = shares(data), shares(data, randoms), shares(randoms)
    xi = (dd - 2 * dr + rr) / rr
    return xi[0], math.sqrt(ACROSS**2 - 1) * xi[1:].std(0)


def plot(r: Array, xi: Array, errors: Array, picture: str) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.stairs(true_xi(), EDGES, baseline=None, color="grey", label="The model, in each bin")
    axes.errorbar(r, xi, errors, fmt="o", markersize=4, label="Landy-Szalay, jackknife errors")
    axes.set(xscale="log", xlabel="$r$ [Mpc/$h$]", ylabel=r"$\xi(r)$")
    axes.legend()
    figure.savefig(picture)


def main(picture: str | None = None) -> None:
    random = np.random.default_rng(0)
    data = observe(clustered(random))
    randoms = observe(uniform(random, RANDOMS_PER_GALAXY * MEMBERS * DENSITY))
    print(f"{len(data[0])} galaxies and {len(randoms[0])} random points, in {ACROSS**2} regions")

    r, (xi, errors) = np.sqrt(EDGES[:-1] * EDGES[1:]), landy_szalay(data, randoms)
    print(f"{'r':>8}{'xi':>8}{'error':>8}{'true':>8}")
    for row in zip(r, xi, errors, true_xi(), strict=True):
        print("".join(f"{value:8.3f}" for value in row))
    if picture:
        plot(r, xi, errors, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
