"""The columns, series and keys that Arrow's plain types do not cover."""

import datetime
import decimal
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import tuplewise as tw

BIG = [2**53 + 1, 2**53, None, 2**53]
LEVELS = ["lo", "mid", "hi"]
CITIES = ["Oslo", "Lima", "Lima", "Oslo", "Århus"]


@pytest.fixture(autouse=True)
def libraries():
    """They are imported late, so that a machine without them can run the other files."""
    global pa, pl
    import polars as pl
    import pyarrow as pa


def listed(cells):
    """With None for any null."""
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(cells, method):
            return [None if pd.isna(it) else it for it in getattr(cells, method)()]


def ranked(keys, values):
    return pa.DictionaryArray.from_arrays(pa.array(keys, "int8"), values, ordered=True)


def test_ordered_categories_keep_their_order(monkeypatch):
    class Relation:
        def __arrow_c_stream__(self):
            plain = pa.DictionaryArray.from_arrays([2, 0, None, 1], LEVELS)
            return pa.table({"v": plain}).__arrow_c_stream__()

    monkeypatch.setitem(sys.modules, "duckdb", SimpleNamespace(DuckDBPyRelation=Relation))
    cells = ["hi", "lo", None, "mid"]
    chunks = [ranked([1, 0], ["lo", "hi"]), ranked([None, 1], LEVELS)]
    for table in (
        pl.DataFrame({"v": pl.Series(cells, dtype=pl.Enum(LEVELS))}),
        pd.DataFrame({"v": pd.Categorical(cells, LEVELS, ordered=True)}),
        pa.table({"v": pa.chunked_array(chunks)}),
        Relation(),
    ):
        extremes = tw.columns(table, reduce=["min", "max"])
        assert [listed(pa.table(it)["v"]) for it in extremes] == [["lo"], ["hi"]]
        assert tw.unique(table, sorted=True).index.tolist() == [1, 3, 0, 2]
        assert tw.unique(tw.unique(table).rows, sorted=True).index.tolist() == [1, 3, 0, 2]
    numbers = pa.table({"v": ranked([0, 1, 1], [30, 10])})
    assert [listed(it["v"]) for it in tw.columns(numbers, reduce=["sum", "max"])] == [[50], [10]]
    for other in ["hi", "lo"], ["top"]:
        table = pa.table({"v": pa.chunked_array([ranked([0], LEVELS), ranked([0], other)])})
        with pytest.raises(ValueError, match='column "v" give its categories no one order'):
            tw.columns(table, reduce="max")


def test_an_index_gives_keys():
    frame = pd.DataFrame({"a": [1, 2, 4], "b": 1, "c": 0}, pd.Index(["a", "a", "b"], name="k"))
    for by in frame.index, "k", ["k"], frame.index.str.lower():
        found = tw.columns(frame, by=by)
        assert found.keys.to_dict("list") == {"k": ["a", "b"]}
        pd.testing.assert_frame_equal(found.sum, frame.groupby("k").sum().reset_index(drop=True))
    pd.testing.assert_frame_equal(tw.unique(frame, by=["k", -1]).rows, frame.iloc[[0, 2]])
    assert list(tw.columns(frame, by=frame.columns[1:]).sum) == ["a"]
    with pytest.raises(ValueError, match=r"give list\(by\) for the columns"):
        tw.columns(frame, by=frame.columns)
    nested = frame.set_index("b", append=True)
    for by in nested.index, ["k", "b"]:
        found = tw.columns(nested, by=by)
        assert found.keys.to_dict("list") == {"k": ["a", "b"], "b": [1, 1]}
        assert found.sum["a"].tolist() == [3, 4]
    assert tw.columns(nested["a"], by=nested.index).sum.tolist() == [3, 4]


def test_a_series_keeps_its_nulls_and_its_digits():
    values = [1, 2, 4, 8]
    tables = [make({"v": values}) for make in (pd.DataFrame, pl.DataFrame, pa.table)]
    kinds = [pl.Series(BIG), pa.array(BIG), pa.chunked_array([BIG[:1], BIG[1:]])]
    for series in *kinds, pd.Series(BIG, dtype="Int64"), pd.Series(BIG, dtype=object):
        assert listed(tw.unique(series).rows) == BIG[:3]
        found = tw.columns(series, reduce=["count", "sum", "max", "argmin"])
        assert found == (3, 3 * 2**53 + 1, 2**53 + 1, 1)
        found = tw.columns(series, by=[7, 5, 6, 5], reduce=["min", "argmax", "mean"], sorted=True)
        assert (found.keys.tolist(), found.argmax.tolist()) == ([5, 6, 7], [1, -1, 0])
        assert listed(found.min) == [2**53, None, 2**53 + 1]
        np.testing.assert_array_equal(found.mean, [2**53, np.nan, 2**53])
        found = tw.columns(values, by=series)
        assert (listed(found.keys), found.sum.tolist()) == (BIG[:3], [1, 10, 4])
        for table in tables:
            for by in series, BIG, [np.zeros(4), series]:
                assert listed(tw.columns(table, by=by).sum["v"]) == [1, 10, 4]
    assert tw.columns(pl.Series([1, 2, None]), reduce=["count", "mean"]) == (2, 1.5)
    for table in tables:
        with pytest.raises(TypeError, match="different libraries"):
            tw.columns(table, by=[pd.Series(values), pl.Series(BIG)])
        masked = np.ma.array([1, 2, 3, 4], mask=[0, 1, 0, 1])
        assert listed(tw.columns(table, by=masked).sum["v"]) == [1, 10, 4]
        with pytest.raises(ValueError, match="only float64 in common"):
            tw.columns(table, by=[0.5, *BIG[:3]])


@pytest.mark.parametrize(
    "cells",
    [
        [datetime.date(2020, 1, 1), *(datetime.datetime(2020, 1, 1, hour) for hour in (5, 6))],
        [pd.Timestamp(1), pd.Timestamp(2)],
        [b"a", "a", 1],
        [2**53 + 1, 2**53, 1.5],
        [2**70, 2**70 + 1],
        [(1, 2), (1, 3)],
        [decimal.Decimal(10**50), decimal.Decimal(10**50 + 1)],
        ["a\ud800", "b"],
    ],
)
def test_objects_are_told_apart_as_in_pandas(cells):
    frame = pd.DataFrame({"v": pd.Series([*cells, None] * 2, dtype=object)})
    pd.testing.assert_frame_equal(tw.unique(frame).rows, frame.drop_duplicates())
    assert len(frame.drop_duplicates()) == len(cells) + 1


def test_categories_of_periods_and_intervals():
    months = pd.Categorical(pd.PeriodIndex(["2020-03", None, "2020-01", "2020-02"], freq="M"))
    frame = pd.DataFrame({"v": [9, 1, 20, 5], "month": months})
    with pytest.warns(UserWarning, match="left out 'month' where a reduction needs numbers"):
        mean, least = tw.columns(frame, reduce=["mean", "min"])
    assert (list(mean), least["month"][0]) == (["v"], pd.Period("2020-01"))
    bins = pd.cut(frame["v"], [0, 6, 10])
    for by in bins, bins.array, bins.astype("interval[float64]"):
        found = tw.columns(frame[["v"]], by=by, sorted=True)
        assert listed(found.keys.iloc[:, 0]) == [pd.Interval(0, 6), pd.Interval(6, 10), None]
        assert found.sum["v"].tolist() == [6, 9, 20]


def test_names_and_metadata_are_kept():
    frame = pl.DataFrame({"": [1, 1], "column_0": [1, 2]})
    assert tw.unique(frame).rows.equals(frame)
    assert [it.columns for it in tw.columns(frame, reduce=["sum", "min"])] == [frame.columns] * 2
    assert tw.columns(frame, by="").keys.columns == [""]
    table = pa.table({"a": [1, 1]}, metadata={"unit": "m"})
    assert tw.unique(table).rows.schema.equals(table.schema, check_metadata=True)


def test_series_are_parameters_of_points():
    for make in pl.Series, pa.array, lambda cells: pa.chunked_array([cells]):
        params = {"q": make([2.0, 3.0, 5.0]), "s": make(["a", "b", "a"])}
        assert tw.pairs(np.zeros((3, 1)), term="(s_i == s_j)*q_i*q_j", params=params) == 10


def test_an_odd_column_is_counted_and_otherwise_left_out():
    wide = pa.array([decimal.Decimal(1), None], pa.decimal256(40, 0))
    for make, odd in [
        (pd.DataFrame, [object(), None, object()]),
        (pd.DataFrame, ["a", None, 1]),
        (pd.DataFrame, [[1], None, [2]]),
        (pl.DataFrame, [[None], None, [None]]),
        (pl.DataFrame, pl.Series([object(), None, object()], dtype=pl.Object)),
        (pa.table, [[1], None, [2]]),
        (pa.table, wide.take([0, 1, 0])),
    ]:
        table = make({"odd": odd, "v": [1, 2, 6]})
        assert listed(tw.columns(table, reduce="count")["odd"]) == [2]
        for name, value in ("mean", 3), ("max", 6):
            with pytest.warns(UserWarning, match="left out 'odd' where"):
                assert pa.table(tw.columns(table, reduce=name)).to_pydict() == {"v": [value]}
        with pytest.raises(TypeError, match="to take the max of, among 'odd'"):
            tw.columns(make({"odd": odd}), reduce="max")


def test_wide_and_sparse_numbers_are_numbers():
    frame = pl.DataFrame({"v": pl.Series([2**100 + 1, None, 2**100], dtype=pl.Int128)})
    mean, least = tw.columns(frame, reduce=["mean", "min"])
    assert (mean.item(), least.item()) == (2.0**100, 2**100)
    frame = pl.DataFrame({"v": pl.Series([2**53 + 3, -2], dtype=pl.Int128)})
    total, least = tw.columns(frame, reduce=["sum", "min"])
    assert (total.item(), least.item(), least.dtypes) == (2**53 + 1, -2, [pl.Int128])
    widest = pl.Series([2**127 - 1, None, 2**127 - 2, 2**127 - 1], dtype=pl.Int128)
    assert tw.unique(widest, sorted=True).index.tolist() == [2, 0, 1]
    assert tw.columns(pd.DataFrame({"v": pd.arrays.SparseArray([0, 1, 2])}))["v"][0] == 3


@pytest.mark.parametrize(
    ("order", "index", "sums"),
    [
        ({}, [0, 1, 4], [9, 6, 16]),
        ({"sorted": True}, [1, 0, 4], [6, 9, 16]),
        ({"consecutive": True}, [0, 1, 3, 4], [1, 6, 8, 16]),
    ],
)
def test_words_are_keys_beside_an_array(order, index, sums):
    prices, keys = np.array([1, 2, 4, 8, 16]), [CITIES[row] for row in index]
    for make in list, np.array, pd.Series, pd.Categorical, pd.Index, pl.Series, pa.array:
        cities = make(CITIES)
        found = tw.unique(cities, **order)
        assert (listed(found.rows), found.index.tolist()) == (keys, index)
        for x in prices, pd.Series(prices), torch.tensor(prices):
            found = tw.columns(x, by=cities, **order)
            assert (listed(found.keys), found.sum.tolist()) == (keys, sums)
        found = tw.columns(prices, by=[np.zeros(5), cities], **order)
        assert (len(found.keys), found.sum.tolist()) == (len(keys), sums)
    for make in pd.DataFrame, pl.DataFrame, pa.table:
        found = tw.columns(prices, by=make({"city": CITIES}), **order)
        assert (listed(found.keys["city"]), found.sum.tolist()) == (keys, sums)
    with pytest.raises(ValueError, match="by has masked values"):
        tw.columns(prices, by=np.ma.array(CITIES, mask=[0, 1, 0, 0, 0]), **order)
    rows = np.array([CITIES, CITIES]).T
    assert tw.unique(rows, by=1, **order).rows.tolist() == rows[index].tolist()


def test_words_are_keys_without_pyarrow(without_pyarrow):
    frame = pd.DataFrame({"city": CITIES, "price": [1, 2, 4, 8, 16]})
    for found in tw.columns(frame.price, by=frame.city), tw.columns(frame, by="city"):
        assert found.keys.tolist() == ["Oslo", "Lima", "Århus"]
        assert found.sum.ravel().tolist() == [9, 6, 16]


@pytest.mark.parametrize("library", ["polars", "pyarrow", "pandas"])
def test_nulls_do_not_round_the_integers_of_an_attribute(library):
    module = __import__(library)

    def equal_pairs(labels):
        if library == "pandas":
            series = module.Series(labels, dtype="Int64")
        else:
            series = module.Series(labels) if library == "polars" else module.array(labels)
        return tw.pairs(np.arange(4.0)[:, None], term="s_i==s_j", params={"s": series})

    assert equal_pairs([8, 7, None, 7]) == 1
    with pytest.raises(ValueError, match="integer"):
        equal_pairs(BIG)
