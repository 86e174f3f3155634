"""A batch gives what each of its systems does alone."""

import numpy as np
import pytest
import tuplewise as tw
from places import assert_close, assert_same

# The systems' rows lie in this order, and the last cell has no points.
ORDER, SIZES = [3, 0, 4, 1], {0: 40, 1: 1, 2: 0, 3: 7, 4: 2, 5: 0}
LABELS = np.repeat(ORDER, [SIZES[system] for system in ORDER])
OTHER_LABELS = np.repeat([0, 1, 2, 3], [5, 2, 3, 9])


class Systems:
    """Points in two dimensions, with a cell and flags for each system."""

    def __init__(self, random, two_sets):
        self.x = random.random((len(LABELS), 2))
        self.y = random.random((len(OTHER_LABELS), 2)) if two_sets else None
        self.cells = np.eye(2) + 0.4 * random.random((6, 2, 2))
        self.pbc = np.array([[1, 1], [1, 1], [0, 1], [1, 0], [0, 0], [1, 1]], bool)
        self.options = {"cell": self.cells, "pbc": self.pbc, "batch": LABELS.astype("i4")}
        if two_sets:
            self.options["other_batch"] = OTHER_LABELS

    def alone(self):
        """Each system's number, its rows and columns in the whole, and its arguments."""
        for system in SIZES:
            rows = np.flatnonzero(system == LABELS)
            columns = rows if self.y is None else np.flatnonzero(system == OTHER_LABELS)
            given = {"x": self.x[rows], "y": None if self.y is None else self.y[columns]}
            given |= {"cell": self.cells[system], "pbc": self.pbc[system], "device": "cpu"}
            # An index of -1 stays.
            yield system, np.append(rows, -1), np.append(columns, -1), given


@pytest.fixture(params=[False, True], ids=["one set", "two sets"])
def systems(request, random):
    return Systems(random, request.param)


@pytest.mark.parametrize("cutoff", [None, 1.2])
def test_totals_and_results_per_point(on, systems, cutoff):
    job = {"term": "exp(-r)", "cutoff": cutoff, "reduce": ["count", "sum", "min", "argmax"]}
    totals = on.pairs(systems.x, systems.y, **job, **systems.options)
    each = on.pairs(systems.x, systems.y, per_point=True, **job, **systems.options)
    assert [it.shape for it in totals] == [(6,), (6,), (6,), (6, 2)]
    for system, rows, columns, given in systems.alone():
        count, total, least, (i, j) = tw.pairs(**given, **job)
        assert_same(totals[0][system], count)
        assert_close(totals[1][system], total)
        assert_same(totals[2][system], least)
        assert_same(totals[3][system], np.array([rows[i], columns[j]]))

        counts, sums, least, j = tw.pairs(**given, per_point=True, **job)
        assert_same(each[0][rows[:-1]], counts)
        assert_close(each[1][rows[:-1]], sums)
        assert_same(each[2][rows[:-1]], least)
        assert_same(each[3][rows[:-1]], columns[j])


def test_gradients(on, systems):
    job = {"term": "gaussian", "cutoff": 1.2, "virial": True}
    found = on.gradient(systems.x, systems.y, **job, **systems.options)
    assert found.virial.shape == (6, 2, 2) and found.count.dtype == np.int64
    for system, rows, _, given in systems.alone():
        alone = tw.gradient(**given, **job)
        assert found.count[system] == alone.count
        assert_close(found.sum[system], alone.sum)
        assert_close(found.virial[system], alone.virial)
        np.testing.assert_allclose(found.derivatives[rows[:-1]], alone.derivatives, atol=1e-12)


@pytest.mark.parametrize("full", [False, True])
def test_lists(on, systems, full):
    job = {"radius": 1.2, "full": full, "shifts": True, "vectors": True}
    found = on.within(systems.x, systems.y, **job, **systems.options)
    assert (np.diff(found.pairs[:, 0]) >= 0).all()
    for system, rows, columns, given in systems.alone():
        alone, own = tw.within(**given, **job), LABELS[found.pairs[:, 0]] == system
        i, j = alone.pairs.T
        assert_same(found.pairs[own], np.column_stack([rows[i], columns[j]]))
        assert_same(found.shifts[own], alone.shifts)
        assert_close(found.distances[own], alone.distances)
        assert_close(found.vectors[own], alone.vectors)


def test_nearest_pads_a_small_system(on, systems):
    found = on.nearest(systems.x, systems.y, k=6, vectors=True, **systems.options)
    for _, rows, columns, given in systems.alone():
        rows, k = rows[:-1], max(0, min(6, len(columns) - 1 - (systems.y is None)))
        if k:
            alone = tw.nearest(**given, k=k, vectors=True)
            assert_same(found.indices[rows, :k], columns[alone.indices])
            assert_close(found.distances[rows, :k], alone.distances)
            assert_close(found.vectors[rows, :k], alone.vectors)
        assert (found.indices[rows, k:] == -1).all() and not found.vectors[rows, k:].any()
        assert np.isposinf(found.distances[rows, k:]).all()


def test_a_histogram_adds_the_systems_up(on, systems):
    found = on.histogram(systems.x, systems.y, bins=5, **systems.options)
    alone = [tw.histogram(**given, bins=found.edges).counts for *_, given in systems.alone()]
    assert_same(found.counts, sum(alone))
    assert found.counts[0] and found.counts[-1]


def test_the_radial_distribution_of_frames(on, random):
    x, sides = random.random((3, 30, 3)), np.array([1.0, 1.1, 1.3])
    job = {"bins": 4, "range": (0.1, 2), "rdf": True}
    found = on.histogram(x, cell=sides[:, None, None] * np.eye(3), **job)
    alone = [tw.histogram(frame, box=side, **job) for frame, side in zip(x, sides, strict=True)]
    assert_same(found.counts, sum(it.counts for it in alone))
    assert_close(found.rdf, found.counts / sum(it.counts / it.rdf for it in alone))


def test_three_dimensions_are_a_batch_whose_results_keep_them(on, random):
    # With gaps, so that flattening them copies.
    x, y = random.random((4, 9, 3))[:, :5], random.random((4, 2, 3))
    w, q = random.random((4, 5)), random.random(5)
    flat, labels = x.reshape(20, 3), np.arange(4).repeat(5)

    job = {"term": "q_i*q_j*r", "box": 1}
    shaped = {"weights": w, "params": {"q": q}, **job}
    by_labels = {"weights": w.ravel(), "params": {"q": np.tile(q, 4)}, "batch": labels, **job}
    assert_same(on.pairs(x, **shaped), on.pairs(flat, **by_labels))
    expected = on.pairs(flat, per_point=True, **by_labels)
    assert_same(on.pairs(x, per_point=True, **shaped), expected.reshape(4, 5))
    expected = on.gradient(flat, **by_labels).derivatives
    assert_same(on.gradient(x, **shaped).derivatives, expected.reshape(4, 5, 3))
    assert_same(on.within(x, radius=0.6).pairs, on.within(flat, radius=0.6, batch=labels).pairs)

    found = on.nearest(x, y, k=2, shifts=True, vectors=True)
    assert_same(found.indices // 2, labels.repeat(2).reshape(4, 5, 2))
    assert_same(found.shifts, np.zeros((4, 5, 2, 3), "i4"))
    assert_close(found.vectors, y.reshape(8, 3)[found.indices] - x[:, :, None])
    assert_same(on.nearest(flat, y, k=2, batch=labels).indices, found.indices.reshape(20, 2))


@pytest.mark.parametrize("metric", ["cosine", "cityblock", "-dot"])
def test_wide_rows_by_any_metric(on, random, metric):
    x = random.normal(size=(3, 12, 40))
    alone = [tw.nearest(it, k=3, metric=metric).indices + 12 * n for n, it in enumerate(x)]
    assert_same(on.nearest(x, k=3, metric=metric).indices, np.array(alone))


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 0, 3)])
def test_no_systems_or_no_points(on, shape):
    x, cells = np.zeros(shape), np.tile(np.eye(3), (shape[0], 1, 1))
    assert_same(on.pairs(x, term="r", cell=cells), np.zeros(shape[0]))
    assert_same(on.pairs(x, term="r", reduce="argmin"), np.full((shape[0], 2), -1))
    found = on.gradient(x, term="r", virial=True)
    assert_same(found.derivatives, x)
    assert_same(found.virial, np.zeros((shape[0], 3, 3)))
    assert on.nearest(x, k=2, vectors=True).vectors.shape == (*shape[:2], 2, 3)
    assert on.within(x, radius=1, cell=cells, shifts=True).shifts.shape == (0, 3)


def test_one_cell_with_flags_for_each_system(on):
    x = np.array([[[0.1], [0.9]]] * 2)
    assert_close(on.pairs(x, term="r", cell=[1], pbc=[[True], [False]]), np.array([0.2, 0.8]))


@pytest.mark.parametrize(("words", "labels"), [("adjacent", [0, 1, 0]), ("negative", [-1, 0, 0])])
def test_bad_labels_are_refused(on, words, labels):
    with pytest.raises(ValueError, match=words):
        on.pairs(np.eye(3), term="r", batch=np.array(labels))
