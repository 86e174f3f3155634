"""The mapping from Corrfunc that docs/equivalents.md gives."""

from importlib import import_module

import numpy as np
import pytest
import tuplewise as tw
from places import assert_close, assert_same

BOX, PIMAX, MU_BINS = 100.0, 12, 10
EDGES, ANGLES = np.geomspace(0.5, 20, 11), np.geomspace(0.1, 10, 11)
PROJECTED = {"r-perp": EDGES, "r-par": f"0:{PIMAX}:{PIMAX}"}
POLAR = {"r": EDGES, "mu": f"0:1:{MU_BINS}"}

# A function's module, its arguments before the points, and ours for the same bins.
FUNCTIONS = {
    "DD": ("theory", (1, EDGES), {"r": EDGES}),
    "DDrppi": ("theory", (1, PIMAX, EDGES), PROJECTED),
    "DDsmu": ("theory", (1, EDGES, 1.0, MU_BINS), POLAR),
    "DDrppi_mocks": ("mocks", (1, 1, PIMAX, EDGES), PROJECTED),
    "DDsmu_mocks": ("mocks", (1, 1, 1.0, MU_BINS, EDGES), POLAR),
    "DDtheta_mocks": ("mocks", (1, ANGLES), {"theta": ANGLES}),
}


def corrfunc(name):
    """It is imported late, so that `-m gpu` runs on a machine without it."""
    return getattr(import_module(f"Corrfunc.{FUNCTIONS[name][0]}"), name)


def in_a_box(random, count):
    """Give Corrfunc's columns, and our points."""
    x = BOX * random.random((count, 3))
    return dict(zip("XYZ", x.T.copy(), strict=True)), x


def on_the_sky(random, count):
    columns = {"RA": (100, 150), "DEC": (-10, 40), "CZ": (60, 160)}
    columns = {name: random.uniform(*ends, count) for name, ends in columns.items()}
    ra, dec = np.radians([columns["RA"], columns["DEC"]])
    directions = np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], 1)
    return columns, columns["CZ"][:, None] * directions


def compare(name, sets, random, theirs, ours):
    """With one set, Corrfunc counts each pair twice."""
    weights = [random.uniform(0.5, 2, len(x)) for _, x in sets]
    for number, ((columns, _), w) in enumerate(zip(sets, weights, strict=True), 1):
        theirs = theirs | {f"{key}{number}": it for key, it in (columns | {"weights": w}).items()}
    _, arguments, axes = FUNCTIONS[name]
    expected = corrfunc(name)(int(len(sets) == 1), *arguments, weight_type="pair_product", **theirs)

    ours = ours | dict(zip(["weights", "other_weights"], weights, strict=False))
    found, times = tw.histogram(*(x for _, x in sets), axes=axes, **ours), 3 - len(sets)
    assert found.counts.sum() > 10_000
    assert_same(times * found.counts.ravel(), expected["npairs"].astype(np.int64))
    assert_close(times * found.weights.ravel(), expected["npairs"] * expected["weightavg"], 1e-10)


@pytest.mark.parametrize("counts", [[3000], [2000, 1500]], ids=["auto", "cross"])
@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("name", ["DD", "DDrppi", "DDsmu"])
def test_a_simulation(random, name, periodic, counts):
    sets = [in_a_box(random, count) for count in counts]
    ours = {"box": BOX} if periodic else {"los": "z"}
    compare(name, sets, random, {"periodic": periodic, "boxsize": BOX}, ours)


@pytest.mark.parametrize("counts", [[3000], [2000, 1500]], ids=["auto", "cross"])
@pytest.mark.parametrize("name", ["DDrppi_mocks", "DDsmu_mocks", "DDtheta_mocks"])
def test_a_survey(random, name, counts):
    sets, is_angular = [on_the_sky(random, count) for count in counts], name == "DDtheta_mocks"
    if is_angular:
        for columns, _ in sets:
            del columns["CZ"]
    compare(name, sets, random, {} if is_angular else {"is_comoving_dist": True}, {})


def test_from_an_edge_of_0_corrfunc_pairs_each_point_with_itself(random):
    (columns, x), edges = in_a_box(random, 1000), [0.0, 5.0, 10.0]
    expected = corrfunc("DD")(1, 1, edges, *columns.values(), boxsize=BOX)["npairs"]
    found = tw.histogram(x, bins=edges, box=BOX).counts
    assert_same(2 * found + [1000, 0], expected.astype(np.int64))
