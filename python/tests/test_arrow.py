"""`unique` and `columns` on tables with the Arrow C stream interface."""

import datetime
import decimal
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tuplewise as tw
from places import run_python

NAMES = ["count", "sum", "mean", "var", "min", "max"]
WORDS = ["b", "", "a", "é", "B", "a\0", "a word that no view holds inline", "a word that no one"]


@pytest.fixture(autouse=True)
def libraries():
    """They are imported late, so that a machine without them can run the other files."""
    global pa, pl
    import polars as pl
    import pyarrow as pa


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


class Foreign:
    """A table of no library that the package knows."""

    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


def drawn(random, values, rows, kind):
    """Some are null, and a null's bytes are those of any value."""
    cells = pa.array([values[k] for k in random.integers(len(values), size=rows)], kind)
    if pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return pa.array([None if random.random() < 0.2 else it for it in cells.to_pylist()], kind)
    present = pa.array(random.random(rows) > 0.2).buffers()[1]
    return pa.Array.from_buffers(kind, rows, [present, *cells.buffers()[1:]])


def mixed(random, rows=600):
    days = [datetime.date(1969, 12, 31), datetime.date(2024, 2, 29), datetime.date(2001, 1, 1)]
    cents = [decimal.Decimal(it) for it in ("10000000000000000.01", "10000000000000000.02", "-2.5")]
    kinds = {
        "utf8": (WORDS, pa.string()),
        "large": (WORDS, pa.large_string()),
        "view": (WORDS, pa.string_view()),
        "bytes": ([b"\xff", b"", b"\0", b"a" * 15, b"a" * 14, b"a" * 14 + b"\0"], pa.binary()),
        "flag": ([False, True], pa.bool_()),
        "i8": ([-128, 0, 127], pa.int8()),
        "u16": ([0, 65535], pa.uint16()),
        "i64": ([2**53, 2**53 + 1, -7], pa.int64()),
        "u64": ([2**53, 2**53 + 1, 0], pa.uint64()),
        "f32": ([0.5, -1.25, 3.0], pa.float32()),
        "f64": ([0.1, -1e9, 2.0], pa.float64()),
        "day": (days, pa.date32()),
        "moment": ([-1, 17 * 10**17 + 1, 17 * 10**17], pa.timestamp("ns", "UTC")),
        "span": ([5, -3], pa.duration("ms")),
        "price": (cents, pa.decimal128(20, 2)),
        "nothing": ([None], pa.null()),
    }
    columns = {name: drawn(random, values, rows, kind) for name, (values, kind) in kinds.items()}
    table = pa.table(columns | {"category": columns["large"].dictionary_encode()})
    # Chunks that start inside a byte of their masks, one empty, and each with its own dictionary.
    chunks = [table.slice(*span) for span in [(3, 70), (73, 0), (73, 1), (81, 300), (381, rows)]]
    own = [it.set_column(16, "category", it["utf8"].dictionary_encode()) for it in chunks]
    return pa.concat_tables(own)


def tuples(table):
    """Timestamps as integers, which keep their nanoseconds."""
    columns = [it.cast("int64") if pa.types.is_timestamp(it.type) else it for it in table.columns]
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


@pytest.mark.parametrize("order", ["first", "sorted", "consecutive"])
def test_distinct_rows_are_those_of_a_plain_loop(random, device, order):
    table, options = mixed(random), {} if order == "first" else {order: True}
    rows = tuples(table)
    for by in [*([name] for name in table.column_names), ["flag", "view", "day"], None]:
        keys = rows if by is None else tuples(table.select(by))
        if order == "consecutive":
            index = [k for k, key in enumerate(keys) if k == 0 or key != keys[k - 1]]
        else:
            index = sorted(map(keys.index, set(keys)))
        if order == "sorted":
            index.sort(key=lambda row, keys=keys: [(it is None, it) for it in keys[row]])
        found = tw.unique(table, by=by, device=device, **options)
        assert found.index.tolist() == index, by
        assert found.rows.schema == table.schema
        found.rows.validate(full=True)
        assert tuples(found.rows) == [rows[row] for row in index], by
        assert [keys[index[group]] for group in found.inverse] == keys
        assert found.counts.tolist() == np.bincount(found.inverse).tolist()


@pytest.mark.parametrize("by", [None, "view", ["category", "flag"], ["day", "i8", "f32", "u16"]])
def test_reductions_are_those_of_polars(random, device, by):
    table = mixed(random).drop_columns(["nothing", "bytes"])
    frame = pl.from_arrow(table).with_columns(pl.col("category").cast(pl.String))
    with pytest.warns(UserWarning, match="left out 'utf8', 'large'"):
        found = tw.columns(table, by=by, reduce=NAMES, sorted=by is not None, device=device)
    if by is None:
        results = dict(zip(NAMES, found, strict=True))
    else:
        results, groups = vars(found), frame.group_by(by)
        keys = groups.agg().sort(by, nulls_last=True)
        assert tuples(found.keys) == keys.rows()
        assert found.keys.schema == table.select(keys.columns).schema
    numbers = ["flag", "i8", "u16", "i64", "u64", "f32", "f64", "price"]
    for name in NAMES:
        ours = results[name]
        others = [it for it in table.column_names if by is None or it not in keys.columns]
        adds = name in ("sum", "mean", "var")
        assert ours.column_names == [it for it in others if it in numbers or not adds]
        for column in ours.column_names:
            is_real = adds and (name != "sum" or column in ("f32", "f64", "price"))
            reduced = getattr(
                pl.col(column).cast(pl.Float64) if is_real else pl.col(column), name
            )()
            if by is None:
                theirs = frame.select(reduced)[column]
            else:
                theirs = groups.agg(reduced).sort(by, nulls_last=True)[column]
            if not is_real:
                assert pl.from_arrow(ours[column]).to_list() == theirs.to_list(), (name, column)
            elif name != "var" or column not in ("i64", "u64", "price"):
                assert ours[column].is_null().to_pylist() == theirs.is_null().to_list()
                np.testing.assert_allclose(ours[column].to_numpy(), theirs.to_numpy(), rtol=1e-9)
            if name in ("min", "max"):
                assert ours[column].type == table[column].type


def sales(random, rows=400):
    def some(values, **options):
        return pd.Series([values[k] for k in random.integers(len(values), size=rows)], **options)

    frame = pd.DataFrame(
        {
            "city": some(["Oslo", "Lima", None, "Århus"]),
            "size": some(["L", "M", "S", None], dtype=pd.CategoricalDtype(["L", "M", "S", "XL"])),
            "note": some(["x", "y"], dtype=object),
            "day": some([pd.Timestamp(it, tz="Asia/Tokyo") for it in ("2024", "1960", None)]),
            "month": some([pd.Period("2024-01"), pd.Period("2023-07")]),
            "items": some([1, 2**53 + 1, None], dtype="Int64"),
            "paid": some([True, False]),
            7: some([0.5, np.nan, -2.0], dtype="float32"),
        }
    )
    return frame.set_axis(random.permutation(rows) // 2)


def test_pandas_gets_its_own_results(random):
    frame = sales(random)
    for by in [None, ["size", 7], "month"]:
        pd.testing.assert_frame_equal(tw.unique(frame, by=by).rows, frame.drop_duplicates(by))
    for keys, names, columns in [
        (["city", "size"], NAMES[:3] + NAMES[4:], ["items", "paid", 7]),
        (["day", "paid"], ["count", "min", "max"], ["city", "month", 7]),
    ]:
        part = frame[keys + columns]
        found = tw.columns(part, by=keys, reduce=names, sorted=True)
        for name in names:
            expected = part.groupby(keys, dropna=False, observed=True).agg(name).reset_index()
            ours = pd.concat([found.keys, getattr(found, name)], axis=1)
            pd.testing.assert_frame_equal(ours, expected, check_dtype=name in ("min", "max"))
    with pytest.warns(UserWarning, match="left out 'month' where"):
        assert tw.columns(frame[["month", 7]]).to_dict("list") == {7: [frame[7].sum()]}
    empty = frame[:0]
    pd.testing.assert_frame_equal(tw.unique(empty).rows, empty)
    assert tw.columns(empty, reduce="min").isna().all(axis=None)


def test_polars_gets_its_own_results(random):
    frame = pl.from_arrow(mixed(random)).with_columns(
        size=pl.when("flag")
        .then(pl.lit("S"))
        .otherwise(pl.lit("L"))
        .cast(pl.Enum(["S", "M", "L"])),
        pair=pl.concat_list("i8", "i8"),
    )
    for table in frame, frame.rechunk(), pl.concat([frame[5:], frame[:9]]), frame[:0]:
        for by in ["size", "category"], ["nothing"], ["view", "price"]:
            found = tw.unique(table, by=by).rows
            assert found.schema == table.schema
            assert found.equals(table.unique(by, keep="first", maintain_order=True))
    found = tw.columns(frame["size", "i8"], by="size", sorted=True)
    assert found.keys.schema["size"] == frame.schema["size"]
    assert found.keys["size"].to_list() == ["S", "L"]
    assert tw.columns(frame[["size"]], by=["size", "size"]).keys.height == 2
    assert tw.columns(frame["size", "nothing"], reduce="max").rows() == [("L", None)]


def test_other_tables_give_tables_with_the_interface():
    table = pa.table({"k": ["a", "b", "a"], "v": [1, None, 3]})
    for source, kind in (Foreign(table), object), (table.to_reader(), pa.Table):
        found = tw.columns(source, by="k", reduce=["sum", "mean", "argmax", "count", "max"])
        assert all(isinstance(it, kind) for it in vars(found).values())
        cells = {name: pa.table(it)[0].to_pylist() for name, it in vars(found).items()}
        assert cells == {
            "keys": ["a", "b"],
            "sum": [4, 0],
            "mean": [2, None],
            "argmax": [2, None],
            "count": [2, 0],
            "max": [3, None],
        }
    rows = tw.unique(Foreign(table), by=0).rows
    assert pl.DataFrame(rows).rows() == tuples(pa.table(rows)) == [("a", 1), ("b", None)]
    assert tw.unique(rows).counts.tolist() == [1, 1]
    assert len(tw.columns(table.select(["k"]), by="k").sum) == 2
    assert tw.unique(table, by=[]).counts.tolist() == [3]


def test_nan_is_not_null():
    table = pa.table({"v": [None, np.nan, 1.0, -0.0, 0.0, np.nan, None]})
    assert tw.unique(table, sorted=True).index.tolist() == [3, 2, 1, 0]
    count, most = tw.columns(table, reduce=["count", "max"])
    assert tuples(count) == [(5,)] and np.isnan(most["v"][0].as_py())
    assert tuples(tw.columns(table, reduce="count", skip_nan=True)) == [(3,)]
    assert tuples(tw.columns(table, reduce="max", skip_nan=True)) == [(1.0,)]


def test_dictionaries_are_compared_by_their_values():
    def chunk(keys, values):
        return pa.DictionaryArray.from_arrays(pa.array(keys, "int8"), pa.array(values, "string"))

    chunks = [chunk([0, 1, 2, 3], ["z", "a", "z", None]), chunk([None], []), chunk([0], ["a"])]
    found = tw.unique(pa.table({"k": pa.chunked_array(chunks)}), sorted=True)
    assert (tuples(found.rows), found.counts.tolist()) == ([("a",), ("z",), (None,)], [2, 2, 2])
    assert found.rows.to_pandas()["k"].cat.categories.tolist() == ["a", "z"]
    # More words in all the chunks than their keys can number.
    chunks = [chunk(range(100), [f"{start + k}" for k in range(100)]) for start in (0, 100)]
    table = pa.table({"k": pa.chunked_array(chunks)})
    assert tw.unique(table).rows["k"].to_pylist() == table["k"].to_pylist()
    numbers = pa.table({"n": pa.chunked_array([[5, 7], [7, None]]).dictionary_encode()})
    assert [tuples(it) for it in tw.columns(numbers, reduce=["sum", "max"])] == [[(19,)], [(7,)]]


@pytest.mark.parametrize("start", ["", "eleven long"])
def test_many_words_in_several_pieces(random, start):
    words = start + random.integers(0, 40_000, 150_000).astype(str)
    found = tw.unique(pa.table({"word": words}), sorted=True, threads=3)
    _, index, inverse = np.unique(words, return_index=True, return_inverse=True)
    assert np.array_equal(found.index, index) and np.array_equal(found.inverse, inverse)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_keys_can_come_apart(library):
    make = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}[library]
    values, keys = make({"v": [1, 2, 4]}), make({"k": ["a", "b", "a"]})
    for by in keys, keys["k"], [keys["k"], np.zeros(3)], np.array(["a", "b", "a"]), [7, 8, 7]:
        found = tw.columns(values, by=by)
        assert type(found.keys) is type(found.sum) is type(values)
        assert (len(found.keys), tuples(pa.table(found.sum))) == (2, [(5,), (2,)])
    with pytest.raises(ValueError, match="2 keys for 3 rows"):
        tw.columns(values, by=np.zeros(2))


def test_bad_tables_name_their_cause():
    table = pa.table({"k": ["a"], "list": [[1, 2]], "n": [2**62]})

    def batches():
        yield from table.to_batches()
        raise OSError("the disk has gone")

    with pytest.raises(ValueError, match="(?s)cannot be read.*the disk has gone"):
        tw.unique(pa.RecordBatchReader.from_batches(table.schema, batches()))
    with pytest.raises(ValueError, match="cannot be read"):
        tw.unique(Foreign(pa.chunked_array([[1]])))
    with pytest.raises(TypeError, match='column "list" holds List'):
        tw.unique(table)
    with pytest.raises(TypeError, match="no column of numbers to take the mean of"):
        tw.columns(table.select(["k"]), reduce="mean")
    with pytest.raises(ValueError, match="no column is named 'K'; there are 'k'"):
        tw.columns(table, by="K")
    with pytest.raises(ValueError, match="int64; convert"):
        tw.columns(pa.concat_tables([table.select(["n"])] * 2))
    with pytest.raises(TypeError, match="column 'a' cannot be compared: '<' not supported"):
        tw.unique(pd.DataFrame({"a": ["x", 1]}), sorted=True)
    with pytest.raises(TypeError, match="column 'a' cannot be compared: it holds Object"):
        tw.unique(pl.DataFrame({"a": pl.Series([object()], dtype=pl.Object)}))
    with pytest.raises(MemoryError):
        tw.unique(pa.table({"n": np.arange(10_000)}), memory="1K")


def test_the_example_of_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], {"tw": tw})


def test_pyarrow_is_not_needed():
    printed = run_python("""
        import sys
        sys.modules["pyarrow"] = None
        import pandas, polars, tuplewise as tw
        print(tw.unique(pandas.DataFrame({"a": [1, 1], "b": [2, 2]})).rows)
        print(tw.columns(polars.DataFrame({"k": ["a", "a"], "v": [1, 2]}), by="k").sum.rows())
    """)
    assert printed.splitlines() == ["[[1 2]]", "[(3,)]"]
