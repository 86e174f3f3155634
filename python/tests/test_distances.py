from pathlib import Path

import numpy as np
import pytest
import scipy.spatial
import torch
import tuplewise as tw
from places import assert_close, assert_same, differences
from scipy.spatial import distance
from sklearn.metrics.pairwise import haversine_distances

BOOLEAN = ["dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]
COMMON = ["chebyshev", "cityblock", "correlation", "cosine", "euclidean"]
WEIGHTED = [*COMMON, "braycurtis", "sqeuclidean"]
OF_REALS = [*COMMON, "jensenshannon", "seuclidean"]
# SciPy installs its own published answers.
PUBLISHED = Path(scipy.spatial.__file__).parent / "tests" / "data"


@pytest.mark.parametrize("metric", sorted(distance._METRICS))
def test_every_metric_of_scipy(on, random, metric):
    x, y = random.random((37, 9)), random.random((20, 9))
    if metric in [*BOOLEAN, "hamming"]:
        x, y = x < 0.6, y < 0.6
    assert_close(on.pdist(x, metric), distance.pdist(x, metric), 1e-11)
    assert_close(on.cdist(x, y, metric), distance.cdist(x, y, metric), 1e-11)


@pytest.mark.parametrize(
    ("metric", "p", "source"),
    [
        *((metric, None, source) for metric in OF_REALS for source in ("iris", "double")),
        ("hamming", None, "boolean"),
        ("jaccard", None, "boolean"),
        ("minkowski", 3.2, "iris"),
        ("minkowski", 3.2, "double"),
        ("minkowski", 5.8, "iris"),
    ],
)
def test_published_answers(on, metric, p, source):
    x = np.loadtxt(PUBLISHED / ("iris.txt" if source == "iris" else f"pdist-{source}-inp.txt"))
    name = f"pdist-{metric}{f'-{p}' if p else ''}-ml{'-iris' * (source == 'iris')}.txt"
    found = on.pdist(x, metric, **({"p": p} if p else {}))
    np.testing.assert_allclose(found, np.loadtxt(PUBLISHED / name), rtol=1e-7, atol=1e-12)


def test_the_inner_product(on, random):
    x, y = random.normal(size=(15, 70)), random.normal(size=(6, 70))
    assert_close(on.distances(x, y, metric="inner-product"), -x @ y.T, 1e-10)
    assert_close(on.distances(x, metric="inner-product", square=True), -x @ x.T, 1e-10)
    nearest = on.nearest(y, x, k=3, metric="inner-product")
    assert_same(nearest.indices, np.argsort(-y @ x.T)[:, :3])
    within = on.within(y, x, radius=-2, metric="inner-product")
    assert_same(within.pairs, np.argwhere(y @ x.T > 2))


@pytest.mark.parametrize("metric", [*BOOLEAN, "hamming"])
@pytest.mark.parametrize("width", [24, 128])
def test_packed_bits(on, random, metric, width):
    x, y = random.random((17, width)) < 0.4, random.random((6, width)) < 0.4
    of_x, of_y = np.packbits(x, axis=1), np.packbits(y, axis=1)
    assert_close(on.distances(of_x, metric=metric, bits=True), distance.pdist(x, metric))
    assert_close(on.distances(of_x, of_y, metric=metric, bits=True), distance.cdist(x, y, metric))
    nearest = on.nearest(of_y, of_x, k=3, metric=metric, bits=True)
    assert_same(nearest.indices, tw.nearest(y, x, k=3, metric=metric).indices)
    within = on.within(of_x, radius=0.7, metric=metric, bits=True)
    assert_same(within.pairs, tw.within(x, radius=0.7, metric=metric).pairs)


def test_bits_need_bytes_and_a_metric_that_counts():
    packed = np.zeros((3, 2), np.uint8)
    with pytest.raises(TypeError, match="y must hold uint8"):
        tw.distances(packed, packed.astype(bool), metric="hamming", bits=True)
    for metric in "euclidean", "r + 1":
        with pytest.raises(ValueError, match="does not take packed bits"):
            tw.nearest(packed, k=1, metric=metric, bits=True)


def test_every_alias_of_scipy(random):
    x = random.random((12, 4))
    for alias, info in distance._METRIC_ALIAS.items():
        assert_same(tw.pdist(x, alias.upper()), tw.pdist(x, info.canonical_name))
    assert_same(tw.pdist(x, distance.cityblock), tw.pdist(x, "cityblock"))


def test_the_arguments_of_scipy(on, random):
    x, y = random.random((15, 3)), random.random((6, 3))
    w = np.array([0.5, 0, 3])
    cases = [
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": np.inf}),
        ("minkowski", {"p": 1.5, "w": w}),
        ("minkowski", {"p": np.inf, "w": w}),
        ("seuclidean", {"V": np.array([1, 2, 3])}),
        ("mahalanobis", {"VI": np.linalg.inv(np.cov(y.T))}),
        *((metric, {"w": w + (metric == "correlation")}) for metric in WEIGHTED),
    ]
    for metric, options in cases:
        assert_close(on.pdist(x, metric, **options), distance.pdist(x, metric, **options))
        assert_close(on.cdist(x, y, metric, **options), distance.cdist(x, y, metric, **options))


def test_weights_keep_the_digits_of_close_points(on, random):
    w, far = [0.3, 0, 7], 1e9 + random.random((9, 3))
    with_outliers = np.array([[9.97e36, 0, 1], [1, np.inf, 2], [2, 0, 2]])
    for x in far, with_outliers:
        expected = distance.pdist(x[:, ::2], w=w[::2])
        np.testing.assert_allclose(on.pdist(x, w=w), expected, rtol=1e-13)


def test_out_is_filled_and_returned(random):
    x, out = random.random((5, 2)), np.empty(10)
    assert tw.pdist(x, out=out) is out
    assert_close(out, distance.pdist(x))


def test_pdist_computes_in_float64_and_distances_in_the_points_type(on, random):
    x = random.random((30, 5)).astype("f4")
    assert_close(on.pdist(x), distance.pdist(x), 1e-15)
    found = on.distances(x)
    assert found.dtype == np.float32
    assert_close(found, torch.pdist(torch.from_numpy(x)).numpy(), 1e-6)


def test_shapes_and_windows(on, random):
    x = random.random((41, 3))
    condensed, square = on.distances(x), on.distances(x, square=True)
    assert_same(square, distance.squareform(condensed))
    assert_same(on.distances(x, square=True, rows=range(5, 9)), square[5:9])
    assert_same(on.distances(x, x[:7], rows=slice(None, 3)), square[:3, :7])
    assert_same(on.distances(x, rows=(1, 2)), square[1, 2:])


def test_haversine_a_box_and_a_formula(on, random):
    x, y, q = random.random((20, 2)), 3 * random.random((9, 2)), random.random(9)
    assert_close(on.distances(x, y, metric="haversine"), haversine_distances(x, y))
    found = on.distances(x, y, metric="minkowski", params={"p": 1}, box=[0.5, 0.7])
    assert_close(found, np.abs(differences(x, y, [0.5, 0.7])).sum(2))
    assert_close(on.distances(x, y, metric="k*dot*q_j", params={"k": 2, "q_j": q}), 2 * x @ y.T * q)


def test_no_points(on):
    none, some = np.zeros((0, 3)), np.ones((4, 3))
    assert_same(on.pdist(none), np.zeros(0))
    assert_same(on.pdist(some[:1]), np.zeros(0))
    assert_same(on.cdist(none, some), np.zeros((0, 4)))
    assert_same(on.cdist(some, none), np.zeros((4, 0)))
    assert_same(on.pdist(some[:, :0]), np.zeros(6))
