"""Writes the tables that the command's tests read, and what pandas makes of them.

Run it in this folder, with pandas, pyarrow, polars and duckdb installed.
"""

import datetime
import decimal
import json
import random
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 24
KEYS = ["shop", "size", "open", "day", "time", "price"]
seeded = random.Random(7)


def some_of(values: list[Any], kind: Any = None) -> Any:
    return pa.array([seeded.choice([*values, None]) for _ in range(ROWS)], kind)


days = [datetime.date(1899, 12, 31), datetime.date(2000, 2, 29), datetime.date(2024, 3, 1)]
times = [datetime.datetime(1969, 12, 31, 23, 59, 59, 250000), datetime.datetime(2024, 1, 2, 3, 4)]
prices = [decimal.Decimal(text) for text in ["-0.05", "2.50", "10.00"]]
table = pa.table(
    {
        "shop": some_of(["Oslo", "Århus", "a name too long for a view"]),
        "tags": pa.array([["new"] * (row % 3) for row in range(ROWS)]),
        "size": some_of(["S", "M", "007"]).dictionary_encode(),
        "open": some_of([True, False]),
        "day": some_of(days),
        "time": some_of(times),
        "price": some_of(prices, pa.decimal128(6, 2)),
        "items": some_of([-3, 1, 8, 2**53 + 1]),
        "mass": some_of([0.5, 1.25, -7.0]),
        "charge": pa.array([seeded.choice([-1.0, 0.5, 2.0]) for _ in range(ROWS)]),
        "run": pa.array([row // 10 for row in range(ROWS)], pa.int16()),
        "v": pa.array(
            [[seeded.randrange(99) / 8 for _ in range(3)] for _ in range(ROWS)],
            pa.list_(pa.float32()),
        ),
    }
)
frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
polars = pl.DataFrame(table).with_columns(pl.col("v").list.to_array(3))

frame.to_parquet("pandas.parquet", row_group_size=16, write_statistics=False)
frame.to_feather("pandas.feather")
polars.write_parquet("polars.parquet", statistics=False)
polars.write_ipc("polars.arrow", compression="zstd")
duckdb.sql("copy (from polars) to 'duckdb.parquet' (compression gzip)")
with pa.ipc.new_stream("pyarrow.arrows", table.schema) as stream:
    stream.write_table(table, max_chunksize=16)

sums = {}
for key in KEYS:
    groups = frame.astype({"size": object}).groupby(key, dropna=False)
    sums[key] = [
        [None if pd.isna(name) else str(name), int(rows["items"].sum()), rows["mass"].sum()]
        for name, rows in groups
    ]
expected = {
    "sums": sums,
    "distinct": frame.drop_duplicates(["shop", "day"]).index.tolist(),
    **table.select(["charge", "run", "v"]).to_pydict(),
}
Path("expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")

points = pd.DataFrame({"id": [7, 8, 9], "x": [0, 3, 9], "y": [0, 4, 12]}, index=["a", "b", "c"])
points.astype({"x": np.float16, "y": np.float16}).to_parquet("indexed.parquet", compression="lz4")
points.set_index("id", append=True).to_parquet("levels.parquet")
polars.select("shop", "mass", "v").clear().write_parquet("empty.parquet")
pl.DataFrame(
    {
        "ragged": [[1, 2], [3], [4, 5]],
        "gaps": [None, [1.0, None], [3.0, 4.0]],
        "word": ["", None, ""],
        "float": [float("nan"), None, 0.1],
        "bits": pl.Series([[240, 0], [192, 3], [0, 0]], dtype=pl.List(pl.UInt8)),
        "tenth": [decimal.Decimal(text) for text in ["0.1", "0.2", "0.3"]],
    }
).write_parquet("awkward.parquet", statistics=False)

# A stream can replace a dictionary.
words = [pa.record_batch({"word": pa.array(it).dictionary_encode()}) for it in (["a"], ["b", "a"])]
with pa.ipc.new_stream("replaced.arrows", words[0].schema) as stream:
    for batch in words:
        stream.write_batch(batch)
points.to_parquet("brotli.parquet", compression="brotli", index=False)

# Each is small, and has columns that unpack to megabytes.
MANY = 300_000
packed = pa.table(
    {
        "zero": np.zeros(MANY),
        "word": pa.DictionaryArray.from_arrays(np.zeros(MANY, np.int8), ["w" * 100]),
        "flag": np.ones(MANY, bool),
    }
)
pq.write_table(packed, "packed.parquet", compression="zstd", write_statistics=False)
pl.DataFrame(packed).write_ipc("packed.arrow", compression="zstd", record_batch_size=MANY)

# pandas saves evenly spaced numbers as a range, with no column.
ranged = pd.DataFrame({"x": [0, 3, 9, 20, 21]}, index=pd.RangeIndex(50, 5, -10, name="id"))
ranged.to_parquet("ranged.parquet", row_group_size=2, write_statistics=False)
pq.write_table(pa.table(ranged).slice(1, 2), "stale.parquet", write_statistics=False)

# One row of a megabyte of items, which the file's own sizes put at an eighth of that.
long_list = pa.ListArray.from_arrays([0, 1 << 17], np.zeros(1 << 17))
pq.write_table(pa.table({"v": long_list}), "long.parquet", store_schema=False)

categories = pd.DataFrame({"flag": [True, None, False, True], "none": None, "word": list("abab")})
categories["price"] = [decimal.Decimal(text) for text in ["1.5", "2.5", "2.5", "1.5"]]
categories = categories.astype("category").assign(v=[1, 2, 4, 8], digits=["1", "2", "10", "3"])
categories.to_parquet("categories.parquet", write_statistics=False)
