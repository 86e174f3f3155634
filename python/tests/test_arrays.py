"""What is taken as an array, and what is not copied."""

import gc
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
import tuplewise as tw
from places import assert_close, assert_same
from scipy.spatial.distance import pdist

VIEWS = {
    "columns": lambda x: x.T[:9],
    "gaps": lambda x: x[::2, 1::3],
    "offset": lambda x: x[1:],
    "one column": lambda x: x[:, 3:4],
    "one row": lambda x: x[5:6, ::2],
    "line": lambda x: x[:, 2],
}


def assert_jobs_read(view, values, get=np.asarray):
    table = values[:, None] if values.ndim == 1 else values
    assert_close(get(tw.distances(view)), pdist(table), 1e-6)
    assert_close(get(tw.pairs(view, term="distance")), pdist(table).sum(), 1e-6)
    assert_close(get(tw.columns(view)), values.sum(0, "f8"))
    assert_close(get(tw.unique(view, sorted=True).rows), np.unique(values, axis=0), 0)


@pytest.mark.parametrize("name", VIEWS)
def test_any_strides(on, random, name):
    x = random.random((40, 11)).astype("f4")
    assert_jobs_read(VIEWS[name](on.put(x)), VIEWS[name](x), on.get)


def test_layouts_that_only_numpy_has(random):
    x = random.random((20, 3))
    records = np.zeros(20, [("flag", "u1"), ("point", "f8", 3)])
    records["point"] = x
    read_only = np.frombuffer(x.tobytes()).reshape(20, 3)
    repeated = np.broadcast_to(x[0], (5, 3))
    for view in x[::-1, ::-1], x.astype(">f8"), records["point"], read_only, repeated:
        assert_jobs_read(view, np.array(view, "f8"))


def test_a_negation_that_is_yet_to_be_applied():
    x = torch.tensor([1 + 2j, 3 + 5j]).conj().imag
    assert x.is_neg() and tw.columns(x) == -7


def test_zeros_that_have_no_memory():
    x = torch.rand(4, 3, requires_grad=True)
    [zeros] = torch.autograd.grad(torch.sgn(x).sum(), x)
    assert tw.columns(zeros).tolist() == [0, 0, 0]


def test_input_is_not_copied(random):
    x = random.random((200_000, 8))
    x.flags.writeable = False
    for view in x, x.T.copy().T, x[::2, 1:6:2], pd.DataFrame(x):
        tracemalloc.start()
        tw.columns(view)
        tw.pairs(view, x[:1, : view.shape[1]], term="distance")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 100_000


def test_a_result_is_writable_and_holds_nothing_of_the_input(random):
    x = random.random((9, 2))
    expected, alive = pdist(x), weakref.ref(x)
    found = tw.distances(x)
    del x
    gc.collect()
    found *= 2
    assert alive() is None and not found.flags.owndata
    assert_close(found, 2 * expected)


def test_an_array_that_changed_in_place_gives_the_new_answer(on):
    values = np.array([[0, 0], [3, 4]], "f4")
    x = on.put(values.copy())
    if not hasattr(x, "fill") and not hasattr(x, "fill_"):
        pytest.skip("JAX's arrays cannot change")
    for factor in (1, 1e25, 1e-25, 1e-25):
        x *= factor
        values *= factor
        found = on.get(tw.pairs(x, term="inverse-distance", **on.options))
        assert_close(found, 1 / pdist(values)[0], 1e-6)
    tw.nearest(x, k=1, **on.options)
    x[1, 1] = np.nan
    with pytest.raises(ValueError, match="row 1"):
        tw.nearest(x, k=1, **on.options)


@pytest.mark.parametrize(
    ("cell", "real"), [("?", "f8"), ("u1", "f8"), ("i8", "f8"), ("f2", "f4"), ("f4", "f4")]
)
def test_the_type_that_points_are_computed_in(on, cell, real):
    assert_same(on.distances(np.array([[0, 0], [0, 1]], cell)), np.ones(1, real))


def test_the_type_of_several_arrays(on):
    single = np.array([0, 1], "f4")
    for other, real in [
        (single.astype("f8"), "f8"),
        ([0.1, 0.2], "f8"),
        ([1, 2], "f4"),
        (np.array([1, 2]), "f4"),
    ]:
        assert on.pairs(single, term="r", weights=other, reduce="max").dtype == real
    assert on.distances(single, [2]).dtype == np.float32
    assert on.distances(single, single.astype("f8")).dtype == np.float64
    molecules = np.array([2**24, 2**24 + 1])
    assert on.pairs(single, term="m_i != m_j", params={"m": molecules}) == 1


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_bfloat16(device):
    x = torch.tensor([[0, 0], [3, 4], [0, 0]], dtype=torch.bfloat16, device=device)
    assert torch.equal(tw.distances(x), torch.tensor([5.0, 0, 5], device=device))
    assert tw.unique(x).rows.dtype == tw.product(x[0], x[1]).dtype == torch.bfloat16


def test_lists_and_frames(without_pyarrow):
    expected = np.array([5.0])
    for x in (
        [[0, 0], [3, 4]],
        ((0.0, 0), np.array([3, 4])),
        np.array([[0, 0.0], [3, 4]], object),
        np.ma.array([[0, 0], [3, 4]]),
        range(2, 8, 5),
        {1, 6},
        {"a": 1, "b": 6}.values(),
        zip([0, 3], [0, 4], strict=True),
        pd.Series([1, 6], dtype="Int64"),
        pd.DataFrame({"a": [0, 3], "b": [0.0, 4.0], "c": [True, True]}),
        pd.DataFrame({"a": [0, 3], "b": [0, 4]}).convert_dtypes(),
    ):
        assert_same(tw.distances(x), expected)
    frame = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": [True, False, True]})
    assert_same(tw.columns(frame, skip_nan=True), np.array([4.0, 2.0]))
    assert_same(tw.columns(pd.DataFrame({"a": [2**60 + 1], "b": [True]})), np.array([2**60 + 1, 1]))


def test_a_formula_names_the_columns_of_a_frame():
    frame = pd.DataFrame({"east": [0.0, 3.0], "north": [1.0, 5.0]})
    assert tw.pairs(frame, term="north_j*q_j - east_j", params={"q": [0, 2]}) == 7
    assert tw.pairs([[1, 1]], frame, term="north_j - east_i") == 4


def test_a_list_beside_an_array_takes_its_library(on):
    assert_same(on.distances([[0, 0]], np.array([[3.0, 4.0]])), np.array([[5.0]]))
