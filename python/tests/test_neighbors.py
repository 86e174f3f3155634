import numpy as np
import pytest
from places import assert_close, assert_same
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors


@pytest.mark.parametrize(
    ("metric", "width"), [("euclidean", 3), ("euclidean", 19), ("cosine", 7), ("cityblock", 2)]
)
def test_nearest_is_that_of_scikit_learn(on, random, metric, width):
    x, y = random.normal(size=(700, width)), random.normal(size=(129, width))
    index = NearestNeighbors(n_neighbors=11, metric=metric, algorithm="brute").fit(x)
    for found, (distances, indices) in [
        (on.nearest(x, k=11, metric=metric), index.kneighbors()),
        (on.nearest(y, x, k=11, metric=metric), index.kneighbors(y)),
    ]:
        assert_same(found.indices, indices)
        assert_close(found.distances, distances, 1e-10)


@pytest.mark.parametrize("box", [None, 1.0])
def test_within_is_that_of_a_k_d_tree(on, random, box):
    x, y = random.random((3000, 3)), random.random((50, 3))
    tree = KDTree(x, boxsize=box)
    assert_same(on.within(x, radius=0.06, box=box).pairs, np.array(sorted(tree.query_pairs(0.06))))
    near = KDTree(y, boxsize=box).sparse_distance_matrix(tree, 0.1, output_type="ndarray")
    near.sort(order=["i", "j"])
    pairs, distances = on.within(y, x, radius=0.1, box=box)
    assert_same(pairs, np.column_stack([near["i"], near["j"]]))
    assert_close(distances, near["v"])


def test_a_formula_and_a_given_spread(on, random):
    x, y, v = random.random((30, 4)), random.random((40, 4)), 1 + random.random(4)
    assert_same(on.nearest(x, y, k=1, metric="-dot").indices[:, 0], (x @ y.T).argmax(1))
    r = cdist(x, y, "seuclidean", V=v)
    found = on.within(x, y, radius=0.4, metric="seuclidean", variances=v)
    assert_same(found.pairs, np.argwhere(r < 0.4))
    found = on.nearest(x, y, k=2, metric="mahalanobis", inverse_covariance=np.diag(1 / v))
    assert_same(found.indices, r.argsort(1)[:, :2])


def test_nothing_is_found(on):
    pairs, distances = on.within(np.array([0, 5], "f4"), radius=1)
    assert_same(pairs, np.zeros((0, 2), "i8"))
    assert_same(distances, np.zeros(0, "f4"))
    assert_same(on.nearest(np.zeros((0, 2)), np.eye(2), k=2).indices, np.zeros((0, 2), "i8"))


def test_a_duplicate_is_a_neighbour_and_a_point_is_not_its_own(on):
    x = np.array([[1.0], [1.0], [1.0], [5.0]])
    assert_same(on.nearest(x, k=2).indices, np.array([[1, 2], [0, 2], [0, 1], [0, 1]]))
    # A k-d tree's first column need not be the point itself.
    assert (KDTree(x).query(x, 3)[1][:, 0] != np.arange(4)).any()


def test_a_radius_past_half_the_box_lists_further_images(on, random):
    x = random.random((20, 2))
    nearest_images = KDTree(x, boxsize=1).query_pairs(0.6)
    pairs = on.within(x, radius=0.6, box=1).pairs
    assert set(map(tuple, pairs)) == nearest_images and len(pairs) > len(nearest_images)


@pytest.mark.parametrize("queries", [1, 40, 300])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_embeddings_far_from_the_origin(on, random, metric, queries):
    x, y = (random.normal(size=(count, 200)) + 10 for count in (queries, 6000))
    expected = cdist(x, y, metric).argsort(axis=1)[:, :5]
    assert_same(on.nearest(x, y, k=5, metric=metric).indices, expected)

    y[5999, 7] = np.inf
    with pytest.raises(ValueError, match="value 7 of row 5999"):
        on.nearest(x, y, k=5, metric=metric)
