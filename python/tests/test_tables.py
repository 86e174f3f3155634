"""`unique` and `columns`."""

import numpy as np
import pandas as pd
import pytest
import torch
import tuplewise as tw
from places import assert_close, assert_same

CELLS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("shape", [(500, 3), (50,), (0, 2)])
def test_sorted_rows_are_those_of_numpy(on, random, cell, shape):
    x = random.integers(-2, 3, shape).astype(cell)
    found = on.unique(x, sorted=True)
    expected = np.unique(x, axis=0, return_index=True, return_inverse=True, return_counts=True)
    for ours, theirs in zip(vars(found).values(), expected, strict=True):
        assert_same(ours, theirs)


def test_first_occurrences_keys_and_runs(on, random):
    x = random.integers(0, 3, (200, 4))
    assert_same(on.unique(x).rows, pd.DataFrame(x).drop_duplicates().to_numpy())
    assert_same(on.unique(x, by=[-1, 0]).rows, pd.DataFrame(x).drop_duplicates([3, 0]).to_numpy())
    rows, counts = torch.from_numpy(x[:, :1]).unique_consecutive(dim=0, return_counts=True)
    runs = on.unique(x[:, :1], consecutive=True)
    assert_same(runs.rows, rows.numpy())
    assert_same(runs.counts, counts.numpy())


@pytest.mark.parametrize("cell", CELLS)
def test_whole_columns_are_those_of_numpy(on, random, cell):
    x = random.integers(0, 100, (1031, 5)).astype(cell)
    wide = x.astype("f8" if x.dtype.kind == "f" else "i8")
    total, least, place, count, spread = on.columns(
        x, reduce=["sum", "min", "argmax", "count", "std"]
    )
    assert_same(total, wide.sum(0))
    assert_same(least, x.min(0).astype("f4" if cell == "f2" else cell))
    assert_same(place, x.argmax(0))
    assert_same(count, np.full(5, 1031))
    assert_close(spread, wide.std(0, ddof=1))


def test_one_column_gives_scalars_and_nan_can_be_skipped(on):
    x = np.array([1.0, np.nan, 3.0])
    assert np.isnan(on.columns(x))
    assert_same(on.columns(x, reduce="mean", skip_nan=True), np.float64(2))


def test_no_rows(on):
    total, least, place = on.columns(np.zeros((0, 2)), reduce=["sum", "min", "argmin"])
    assert (total == 0).all() and np.isnan(least).all() and (place == -1).all()
    groups = on.columns(np.zeros((0, 2), "i4"), by=np.zeros(0, "u1"), reduce="max")
    assert_same(groups.keys, np.zeros(0, "u1"))
    assert_same(groups.max, np.zeros((0, 2), "i4"))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_groups_are_those_of_pandas(on, random, is_sorted):
    x, keys = random.normal(size=(900, 3)), random.integers(-5, 9, (900, 2)).astype("i2")
    names = ["sum", "var", "max", "count"]
    expected = pd.DataFrame(x).groupby([keys[:, 0], keys[:, 1]], sort=is_sorted)
    found = on.columns(x, by=keys, reduce=names, sorted=is_sorted)
    assert_same(found.keys, expected.sum().index.to_frame().to_numpy())
    for name in names:
        assert_close(getattr(found, name), expected.agg(name).to_numpy())


def test_keys_in_a_column_or_in_runs(on):
    x = np.array([[7, 1], [3, 2], [3, 4], [7, 8]])
    found = on.columns(x, by=0)
    assert (found.keys.tolist(), found.sum.tolist()) == ([7, 3], [[9], [6]])
    runs = on.columns(x[:, 1], by=x[:, 0], consecutive=True)
    assert (runs.keys.tolist(), runs.sum.tolist()) == ([7, 3, 7], [1, 6, 8])


def test_columns_of_a_frame_are_found_by_name(without_pyarrow):
    frame = pd.DataFrame({"price": [0.5, 1.0, 2.0], "id": [2**60 + 1, 2**60, 2**60 + 1]})
    found = tw.columns(frame, by="id")
    assert (found.keys.tolist(), found.sum.tolist()) == ([2**60 + 1, 2**60], [[2.5], [1.0]])
    assert tw.columns(frame, by=frame.columns[1:]).keys.shape == (2, 1)
    found = tw.columns(frame.price, by=[frame.id, frame.price > 1])
    assert found.keys.tolist() == [[2**60 + 1, 0], [2**60, 0], [2**60 + 1, 1]]
    assert tw.unique(frame.assign(id=[1, 2, 1]), by="id").index.tolist() == [0, 1]


def test_huge_integers_beside_floats_have_a_mean_and_no_extreme_or_spread(without_pyarrow):
    frame = pd.DataFrame({"key": [1, 1], "ns": [17 * 10**17 + 1, 17 * 10**17 + 3], "v": [0.5, 1]})
    means = tw.columns(frame, by="key", reduce="mean").mean
    assert_close(means, frame.groupby("key").mean().to_numpy())
    for other in "argmax", "min", "var", "std":
        with pytest.raises(ValueError, match="only float64 in common"):
            tw.columns(frame, reduce=["mean", other])
    assert_same(tw.columns(frame["ns"], reduce="var"), np.float64(2))
