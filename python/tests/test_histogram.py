import numpy as np
import pytest
import tuplewise as tw
from places import assert_close, assert_same, differences
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist


def test_counts_are_those_of_numpy(on, random):
    x = random.random((400, 3))
    r = pdist(x)
    for options, bins in [
        ({"bins": 13, "range": (0.1, 1.4)}, np.linspace(0.1, 1.4, 14)),
        ({"bins": 7, "range": (0.01, 1), "log": True}, np.geomspace(0.01, 1, 8)),
        ({"bins": np.array([0, 0.5, 0.6, np.inf])}, [0, 0.5, 0.6, np.inf]),
        ({"bins": np.int32(9)}, 9),
    ]:
        found, (counts, edges) = on.histogram(x, **options), np.histogram(r, bins)
        assert_same(found.counts, counts)
        assert_close(found.edges, edges)
        assert found.weights is None and found.rdf is None


@pytest.mark.parametrize("width", [1, 3, 9, 33, 100])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "r2", "dot"])
def test_the_default_range_has_every_pair(on, random, width, metric):
    for real in ("f4", "f4", "f4", "f8"):
        x, w = random.normal(size=(30, width)).astype(real), random.random(30).astype(real)
        assert on.histogram(x, bins=5, metric=metric, weights=w).counts.sum() == 435


def test_the_default_range_of_equal_distances_or_none():
    assert_same(tw.histogram([0, 2], bins=2).edges, np.histogram([2], 2)[1])
    assert_same(tw.histogram([3], bins=2).edges, np.histogram([], 2)[1])
    assert_same(tw.histogram([3, 3], bins=1).counts, np.array([1]))


def test_weights_of_two_sets_by_another_metric(on, random):
    x, y = random.random((80, 4)), random.random((31, 4))
    u, v = random.normal(size=80), random.normal(size=31)
    found = on.histogram(x, y, bins=8, range=(0, 3), metric="cityblock", weights=u, other_weights=v)
    expected, _ = np.histogram(cdist(x, y, "cityblock"), 8, (0, 3), weights=np.outer(u, v))
    assert_close(found.weights, expected)


def test_a_box_and_its_radial_distribution(on, random):
    x, edges = random.random((500, 3)), np.linspace(0, 0.5, 6)
    tree = KDTree(x, boxsize=1)
    counts = tree.count_neighbors(tree, edges, cumulative=False)[1:] // 2
    found = on.histogram(x, bins=edges, box=1, rdf=True)
    assert_same(found.counts, counts)
    assert_close(found.rdf, counts / (500 * 499 / 2) / (4 / 3 * np.pi * np.diff(edges**3)))


def test_edges_past_half_the_box_count_nearest_images(on, random):
    x = random.random((60, 2))
    r = np.linalg.norm(differences(x, x, 1), axis=2)[np.triu_indices(60, 1)]
    assert_same(on.histogram(x, bins=4, range=(0, 2), box=1).counts, np.histogram(r, 4, (0, 2))[0])


def test_a_lattice_in_float32_is_counted_by_its_float32_distances(on):
    x = (0.1 * np.array(list(np.ndindex(6, 6, 6)))).astype("f4")
    edges = np.arange(10) / 10
    counts = on.histogram(x, bins=edges).counts
    assert_same(counts, np.histogram(on.distances(x).astype("f8"), edges)[0])
    of_scipy = np.histogram(pdist(x), edges)[0]
    assert (counts != of_scipy).any()
    assert_same(on.histogram(x.astype("f8"), bins=edges).counts, of_scipy)
