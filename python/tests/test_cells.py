"""Cells of any shape, against a plain loop over images."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import tuplewise as tw
from places import assert_close, assert_same

SKEWED = np.array([[1.0, 0.1, 0], [1.7, 0.9, 0], [-0.6, 0.3, 1.2]])
CELLS = [(SKEWED, [True] * 3), (SKEWED, [True, False, True]), (SKEWED[:2, :2], [True] * 2)]


def images(x, y, cell, pbc):
    """The shifts in order, and the vector from each of x to each image of each of y."""
    shifts = np.array(list(itertools.product(*(range(-8, 9) if it else [0] for it in pbc))), "i4")
    return shifts, (y[None] - x[:, None])[:, :, None] + shifts @ cell


def points(random, count, cell):
    """Most lie outside the cell."""
    return random.uniform(-0.5, 1.5, (count, len(cell))) @ cell


def test_silicon_and_one_atom_in_a_cube(on):
    h = 2.715
    x, cell = np.array([[0, 0, 0], [h / 2] * 3]), h * (1 - np.eye(3))
    pairs, distances = on.within(x, radius=5, cell=cell, full=True)
    assert len(distances) == 56 and (pairs[:, 0] == pairs[:, 1]).sum() == 24
    assert len(on.within(x, radius=5, cell=cell).pairs) == 28
    for options in {"box": 1}, {"cell": [1, 1, 1]}, {"cell": np.eye(3, dtype=int), "pbc": 1}:
        assert len(on.within(x[:1], radius=1.5, full=True, **options).pairs) == 18
        assert len(on.within(x[:1], radius=1.5, **options).pairs) == 9


@pytest.mark.parametrize(("cell", "pbc"), CELLS)
def test_a_list_has_every_image_in_order(on, random, cell, pbc):
    x, y = points(random, 5, cell), points(random, 4, cell)
    job = {"radius": 1.4, "cell": cell, "pbc": pbc, "shifts": True, "vectors": True}
    for found, others in (on.within(x, full=True, **job), x), (on.within(x, y, **job), y):
        shifts, vectors = images(x, others, cell, pbc)
        r = np.linalg.norm(vectors, axis=3)
        i, j, image = kept = np.nonzero((r > 0) & (r < 1.4))
        assert_same(found.pairs, np.column_stack([i, j]))
        assert_same(found.shifts, shifts[image])
        assert_close(found.vectors, vectors[kept])
        assert_close(found.distances, r[kept])


@pytest.mark.parametrize(("cell", "pbc"), CELLS)
def test_without_a_cutoff_a_pair_is_its_nearest_image(on, random, cell, pbc):
    x, space = points(random, 9, cell), {"cell": cell, "pbc": np.array(pbc)}
    shifts, vectors = images(x, x, cell, pbc)
    lengths = np.linalg.norm(vectors, axis=3)
    r, image = lengths.min(2), lengths.argmin(2)
    condensed = r[np.triu_indices(9, 1)]
    assert_close(on.distances(x, **space), condensed)
    assert_close(on.pairs(x, term="distance", **space), condensed.sum())
    assert_same(on.histogram(x, bins=4, **space).counts, np.histogram(condensed, 4)[0])

    found = on.nearest(x, k=3, shifts=True, vectors=True, **space)
    i, j = np.arange(9)[:, None], r.argsort(1)[:, 1:4]
    assert_same(found.indices, j)
    assert_same(found.shifts, shifts[image[i, j]])
    assert_close(found.vectors, vectors[i, j, image[i, j]])


@pytest.mark.parametrize(("real", "tolerance"), [("f8", 1e-12), ("f4", 1e-5)])
@pytest.mark.parametrize(("cell", "pbc"), CELLS)
def test_the_gradient_and_the_virial_count_every_image(on, random, cell, pbc, real, tolerance):
    x = points(random, 6, cell).astype(real)
    _, vectors = images(*[x.astype("f8")] * 2, cell, pbc)
    r = np.linalg.norm(vectors, axis=3)
    terms = np.exp(-r * r / 2) * ((r > 0) & (r < 1.4))
    slopes = -terms[..., None] * vectors

    job = {"term": "gaussian", "cutoff": 1.4, "cell": cell, "pbc": pbc}
    found = on.gradient(x, virial=True, **job)
    assert found.count == np.count_nonzero(terms) // 2 and found.derivatives.dtype == real
    assert_close(found.sum, terms.sum() / 2, tolerance)
    assert_close(found.derivatives, -slopes.sum((1, 2)), 10 * tolerance)
    assert_close(found.virial, np.einsum("ijsa,ijsb->ab", vectors, slopes) / 2, tolerance)
    assert_close(on.pairs(x, per_point=True, **job), terms.sum((1, 2)), tolerance)


def test_the_radial_distribution_is_1_far_past_the_cell(on, random):
    x = points(random, 40, SKEWED)
    found = on.histogram(x, bins=3, range=(1, 4), cell=SKEWED, rdf=True)
    assert_close(found.rdf, np.ones(3), 0.02)
    assert found.counts.sum() == (on.within(x, radius=4, cell=SKEWED).distances >= 1).sum()
    assert on.histogram(x, bins=3, range=(0, 4), cell=SKEWED).counts.sum() == 40 * 39 // 2
    assert_close(on.histogram(x, bins=1, cell=SKEWED, rdf=True).rdf, np.ones(1), 0.1)


def test_what_does_not_repeat_is_open_space(on, random):
    x = random.random((9, 3))
    expected = on.within(x, radius=0.7, shifts=True, vectors=True)
    assert_same(expected.shifts, np.zeros((len(expected.pairs), 3), "i4"))
    assert_close(expected.vectors, x[expected.pairs[:, 1]] - x[expected.pairs[:, 0]])
    for cell in None, np.zeros((3, 3)), SKEWED:
        assert_same(on.within(x, radius=0.7, cell=cell, pbc=False).pairs, expected.pairs)


def test_results_unpack_whatever_else_they_hold(random):
    x = random.random((5, 2))
    for search, options in (tw.within, {"radius": 1}), (tw.nearest, {"k": 2}):
        plain, found = search(x, box=1, **options), search(x, box=1, vectors=True, **options)
        assert plain.shifts is plain.vectors is found.shifts is None
        numbers, distances = found
        assert_same(numbers, plain[0])
        assert_same(distances, plain.distances)
        for same in copy.copy(found), pickle.loads(pickle.dumps(found)):
            assert_same(same.vectors, found.vectors)
    total, derivatives, count = found = tw.gradient(x, term="r")
    assert (total, count, found.virial) == (found.sum, 10, None)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("singular", {"cell": [[1, 0], [2, 0]]}),
        ("singular", {"cell": [1, 0]}),
        ("system 1", {"cell": [np.eye(2), np.zeros((2, 2))], "batch": [0, 1]}),
        ("NaN", {"cell": [1, np.nan]}),
        ("images", {"cell": [1e-6, 1e-6]}),
        ("cells", {"cell": [np.eye(2)] * 2, "batch": [0, 2]}),
    ],
)
def test_a_bad_cell_is_refused(on, words, options):
    with pytest.raises(ValueError, match=words):
        on.within(np.eye(2), radius=1, **options)
