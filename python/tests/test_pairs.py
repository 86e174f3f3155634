import numpy as np
import pytest
from places import assert_close, assert_same, differences
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import rbf_kernel

TERMS = [
    ("distance", {}, lambda r: r),
    ("Squared_Distance", {}, lambda r: r**2),
    ("inverse-distance", {}, lambda r: 1 / r),
    ("inverse-distance", {"softening": 0.1}, lambda r: (r**2 + 0.01) ** -0.5),
    ("gaussian", {"sigma": 0.3}, lambda r: np.exp(-(r**2) / 0.18)),
    ("lennard-jones", {"sigma": 0.5, "epsilon": 2}, lambda r: 8 * ((2 * r) ** -12 - (2 * r) ** -6)),
    ("exp(-k*r)/r", {"k": np.float32(1.5)}, lambda r: np.exp(-1.5 * r) / r),
]
ALL = ["count", "sum", "mean", "var", "std", "min", "max", "argmin", "argmax"]


@pytest.mark.parametrize(("term", "params", "of"), TERMS)
@pytest.mark.parametrize(("real", "tolerance"), [("f4", 2e-5), ("f8", 1e-12)])
def test_sums(on, random, term, params, of, real, tolerance):
    x, y = random.random((131, 3)).astype(real), random.random((17, 3)).astype(real)
    total = on.pairs(x, term=term, params=params)
    assert total.dtype == np.float64
    assert_close(total, of(pdist(x)).sum(), tolerance)
    assert_close(on.pairs(x, y, term=term, params=params), of(cdist(x, y)).sum(), tolerance)


def test_every_reduction_of_a_total(on, random):
    x, y = random.random((70, 4)), random.random((33, 4))
    r = cdist(x, y, "cosine")
    *numbers, least, greatest = on.pairs(x, y, term="cosine", reduce=ALL, ddof=2)
    expected = [r.size, r.sum(), r.mean(), r.var(ddof=2), r.std(ddof=2), r.min(), r.max()]
    np.testing.assert_allclose(numbers, expected, rtol=1e-10)
    assert numbers[0].dtype == np.int64
    assert_same(least, np.array(np.unravel_index(r.argmin(), r.shape)))
    assert_same(greatest, np.array(np.unravel_index(r.argmax(), r.shape)))


def test_every_reduction_per_point(on, random):
    x, y = random.random((70, 2)), random.random((33, 2))
    r = cdist(x, y)
    found = on.pairs(x, y, term="distance", reduce=ALL, per_point=True)
    assert_same(found[0], np.full(70, 33))
    for name, each in zip(ALL[1:], found[1:], strict=True):
        expected = getattr(r, name)(1, **({"ddof": 1} if name in ("var", "std") else {}))
        assert each.dtype == expected.dtype
        assert_close(each, expected)


def test_a_kernel_times_a_vector(on, random):
    x, y, v = random.random((50, 5)), random.random((60, 5)), random.normal(size=60)
    found = on.pairs(x, y, term="gaussian", other_weights=v, per_point=True)
    assert_close(found, rbf_kernel(x, y, gamma=0.5) @ v)


def test_weights_a_box_and_a_cutoff(on, random):
    x, w, box = 9 * random.random((300, 3)), random.normal(size=300), np.array([2.0, 3.0, 2.5])
    r = np.linalg.norm(differences(x, x, box), axis=2)
    kept = np.triu(r < 0.9, 1)
    total, count = on.pairs(x, term="r", reduce=("sum", "count"), weights=w, box=box, cutoff=0.9)
    assert count == kept.sum()
    assert_close(total, (np.outer(w, w) * r)[kept].sum())


def test_arrays_in_params_are_attributes(on, random):
    x, y = random.random((40, 2)), random.random((23, 2))
    a, b, c = random.random(40), random.random(40), random.random(23)
    r, upper = cdist(x, x), np.triu_indices(40, 1)
    found = on.pairs(x, term="a_i*r + a_j*b_j", params={"a": a, "b": b})
    assert_close(found, (a[:, None] * r + a * b)[upper].sum())
    found = on.pairs(x, term="q_i - 2*q_j", params={"q_i": a, "q_j": b})
    assert_close(found, (a[:, None] - 2 * b)[upper].sum())
    r = cdist(x, y)
    found = on.pairs(x, y, term="q_i*r + b_i*q_j", params={"q_j": c, "q_i": a, "b_i": b})
    assert_close(found, (a[:, None] * r + np.outer(b, c)).sum())
    assert_close(on.pairs(x, y, term="q_j*r", params={"q_j": c}), (c * r).sum())
    found = on.pairs(x, term="a_i*b_j", params={"a": a, "b": b.tolist()})
    assert_close(found, np.outer(a, b)[upper].sum())


@pytest.mark.parametrize("count", [0, 1])
def test_no_pairs(on, count):
    x = np.ones((count, 3), "f4")
    total, mean, least, place = on.pairs(
        x, term="distance", reduce=["sum", "mean", "min", "argmin"]
    )
    assert total == 0 and np.isnan(mean) and np.isnan(least) and least.dtype == np.float32
    assert_same(place, np.array([-1, -1]))
    assert_same(on.pairs(x, term="distance", reduce="argmax", per_point=True), np.full(count, -1))
    assert_same(on.gradient(x, term="distance").derivatives, np.zeros((count, 3), "f4"))


@pytest.mark.parametrize(("real", "tolerance"), [("f4", 1e-5), ("f8", 1e-12)])
def test_gradient(on, random, real, tolerance):
    x, w = random.random((90, 3)).astype(real), random.random(90).astype(real)
    apart = differences(x, x, 1.0)
    terms = np.outer(w, w) * np.exp(-(apart**2).sum(2) / 2) * ~np.eye(90, dtype=bool)
    found = on.gradient(x, term="gaussian", weights=w, box=1)
    assert found.count == 90 * 89 // 2 and found.derivatives.dtype == real
    assert_close(found.sum, terms.sum() / 2, tolerance)
    assert_close(found.derivatives, -(terms[..., None] * apart).sum(1), 10 * tolerance)


def test_points_on_a_line_have_derivatives_of_that_shape(on):
    found = on.gradient(np.array([0.0, 3.0]), np.array([1.0]), term="r2")
    assert_same(found.derivatives, np.array([-2.0, 4.0]))
