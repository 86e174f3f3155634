"""A histogram for each pair of kinds."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tuplewise as tw
from all_pairs import AllPairs
from ase import build
from ase.geometry.rdf import get_rdf
from places import assert_close, assert_same

AXES = {"r": np.arange(5.0), "mu": np.array([0, 0.5, 1])}
LINE, WORDS = [0, 1, 3, 7], ["O", "H", "O", "C"]
EXAMPLE = Path(__file__).parents[1] / "examples/landy_szalay.py"


def by_group(found):
    """The groups that have pairs, in their order."""
    each = zip(found.groups.tolist(), found.counts.sum(1).tolist(), strict=True)
    return [(*group, count) for group, count in each if count]


@pytest.mark.parametrize("labels", [[5], [-(2**62), -1, 0, 2**62 + 1], range(12)])
def test_one_weighted_set(on, random, labels):
    x, w = random.integers(-2, 3, (120, 3)).astype(float), random.normal(size=120)
    kinds, pairs = random.choice(labels, 120), AllPairs(x)
    found, (groups, counts) = (
        on.histogram(x, axes=AXES, by=kinds, weights=w),
        pairs.by_kind(AXES, kinds),
    )
    assert_same(found.groups, groups)
    assert_same(found.counts, counts)
    assert_close(found.weights, pairs.by_kind(AXES, kinds, None, w[pairs.i] * w[pairs.j])[1])


def test_two_sets_of_which_one_may_have_no_kinds(on, random):
    x, y = 8 * random.random((90, 3)), 8 * random.random((41, 3))
    a, b = random.integers(1, 4, 90, np.int8), random.integers(2, 7, 41, np.int32)
    for by, other_by in (a, b), (a, None), (None, b):
        found = on.histogram(x, y, axes=AXES, by=by, other_by=other_by, box=8)
        kinds = 0 * a if by is None else by, 0 * b if other_by is None else other_by
        groups, counts = AllPairs(x, y, box=8).by_kind(AXES, *kinds)
        assert_same(found.groups, groups.astype(np.int64))
        assert_same(found.counts, counts)


def test_hundreds_of_kinds(random):
    x, kinds = random.random((600, 3)), np.arange(600) % 300
    pairs, found = AllPairs(x), tw.histogram(x, bins=[0, 0.5], by=kinds)
    near, expected = pairs.values["r"] <= 0.5, np.zeros((300, 300), np.int64)
    np.add.at(expected, tuple(np.sort([kinds[pairs.i[near]], kinds[pairs.j[near]]], 0)), 1)
    assert_same(found.groups, np.stack(np.triu_indices(300), 1))
    assert_same(found.counts[:, 0], expected[np.triu_indices(300)])


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "dot"])
def test_any_metric_and_the_default_range(on, random, metric):
    x, kinds = random.normal(size=(60, 11)), random.integers(2, size=60)
    found = on.histogram(x, bins=4, metric=metric, by=kinds)
    between = tw.histogram(x[kinds == 0], x[kinds == 1], bins=found.edges, metric=metric)
    assert found.counts.sum() == 60 * 59 // 2
    assert_same(found.counts[1], between.counts)


@pytest.mark.parametrize(
    "make",
    [list, tuple, np.array, pd.Series, pd.Categorical, pd.Index, pl.Series, pa.array],
)
def test_words_in_any_library(on, make):
    x = np.array(LINE, float)
    found = on.histogram(x, bins=[0, 9], by=make(WORDS))
    assert isinstance(found.groups, np.ndarray) and found.groups.shape == (6, 2)
    assert by_group(found) == [("C", "H", 1), ("C", "O", 2), ("H", "O", 2), ("O", "O", 1)]


def test_words_without_pyarrow(without_pyarrow):
    for by in pd.Series(WORDS, dtype=object), pd.Categorical(WORDS):
        assert by_group(tw.histogram(LINE, bins=[0, 9], by=by))[0] == ("C", "H", 1)


def test_ordered_categories_keep_their_order_and_nulls_come_last():
    by = pd.Categorical(WORDS, ["O", "N", "H", "C"], ordered=True)
    found = tw.histogram(LINE, bins=[0, 9], by=by)
    assert by_group(found) == [("O", "O", 1), ("O", "H", 2), ("O", "C", 2), ("H", "C", 1)]
    found = tw.histogram(LINE, bins=[0, 9], by=pl.Series([None, "H", None, "H"]))
    assert by_group(found) == [("H", "H", 1), ("H", None, 4), (None, None, 1)]


@pytest.mark.parametrize("kinds", [[0.5, -1.5], [True, False], np.array([2**63 + 1, 3], "u8")])
def test_other_numbers_are_kinds_too(on, kinds):
    found = on.histogram(np.array(LINE, float), bins=[0, 9], by=np.array(kinds)[[0, 0, 0, 1]])
    assert by_group(found) == [(kinds[1], kinds[0], 3), (kinds[0], kinds[0], 3)]


def test_the_two_sets_can_have_kinds_of_different_types():
    found = tw.histogram([0, 1], [5, 6], bins=[0, 9], by=["O", "H"], other_by=[7, 7])
    assert by_group(found) == [("H", 7, 2), ("O", 7, 2)]


def test_the_frames_of_a_batch_can_share_their_kinds(on, random):
    x, words = random.random((3, 4, 3)), np.array(WORDS)
    expected = sum(AllPairs(frame).by_kind(AXES, words)[1] for frame in x)
    for by in WORDS, [WORDS] * 3, np.array([2, 1, 2, 0]), np.array([[2.5, 1, 2.5, 0]] * 3):
        assert_same(on.histogram(x, axes=AXES, by=by).counts, expected)


def test_no_points_have_no_groups():
    found = tw.histogram(np.zeros((0, 3)), axes=AXES, by=[])
    assert found.counts.shape == (0, 4, 2) and found.groups.shape == (0, 2)


def test_the_partial_radial_distributions(on, random):
    x, kinds, edges = random.random((300, 3)), random.integers(3, size=300), np.arange(6) / 10
    groups, counts = AllPairs(x, box=1).by_kind({"r": edges}, kinds)
    a, b = np.bincount(kinds)[groups].T
    pairs = np.where(groups[:, 0] == groups[:, 1], a * (a - 1) / 2, a * b)
    expected = counts / np.outer(pairs, 4 / 3 * np.pi * np.diff(edges**3))
    assert_close(on.histogram(x, bins=edges, box=1, by=kinds, rdf=True).rdf, expected)
    assert_close(on.histogram(x, axes={"r": edges}, box=1, by=kinds, rdf=True).rdf, expected)


def test_the_partial_radial_distributions_are_those_of_ase():
    atoms = build.bulk("NaCl", "rocksalt", 5.64).repeat(4)
    atoms.rattle(0.2)
    job = {"bins": 12, "range": (0, 6), "cell": atoms.cell, "rdf": True}
    found = tw.histogram(atoms.positions, by=atoms.symbols, **job)
    assert found.groups.tolist() == [["Cl", "Cl"], ["Cl", "Na"], ["Na", "Na"]]
    # Within one element, ASE divides by n^2 / 2 pairs.
    of_ase = [get_rdf(atoms, 6, 12, elements=it)[0] for it in [(17, 17), (17, 11), (11, 11)]]
    assert_close(found.rdf * [[63 / 64], [1], [63 / 64]], np.array(of_ase))


def test_mistakes_are_named():
    for kind, message, options in [
        (ValueError, "by has 2 kinds, and x has 4 points", {"by": ["H", "O"]}),
        (ValueError, "there is no y", {"other_by": WORDS}),
        (ValueError, "by must have 1 dimension", {"by": np.ones((4, 2), int)}),
        (TypeError, "a kind for each point", {"by": "element"}),
        (TypeError, "among its words", {"by": ["H", "O", 1, 2]}),
    ]:
        with pytest.raises(kind, match=message):
            tw.histogram(LINE, bins=[0, 1], **options)
    with pytest.raises(ValueError, match="1,?024"):
        tw.histogram(range(2000), bins=[0, 1], by=range(2000))


def test_the_example_recovers_the_true_correlation_function(capsys, tmp_path):
    runpy.run_path(str(EXAMPLE))["main"](tmp_path / "xi.png")
    _, xi, errors, true = np.loadtxt(capsys.readouterr().out.splitlines()[2:]).T
    assert (np.abs(xi - true) < 3 * errors).all() and (errors[:8] < 0.2 * true[:8]).all()
    assert (tmp_path / "xi.png").read_bytes().startswith(b"\x89PNG")


def test_the_jackknife_of_the_example_leaves_each_region_out(random):
    example = runpy.run_path(str(EXAMPLE))
    x, y = 30 * random.random((2, 200, 3))
    a, b = random.integers(25, size=(2, 200))
    for other in None, (y, b):
        pairs = AllPairs(x[a != 7], other and y[b != 7])
        expected = pairs.histogram({"r": example["EDGES"]}) / len(pairs.i)
        assert_close(example["shares"]((x, a), other)[1 + 7], expected)
