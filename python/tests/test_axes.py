"""Histograms on several axes, against `numpy.histogramdd` over all pairs."""

import re

import numpy as np
import pandas as pd
import pytest
import tuplewise as tw
from all_pairs import AllPairs
from places import assert_close, assert_same

# On a lattice, many values are exactly on these.
EDGES = {
    "r": np.arange(7.0),
    "r-perp": np.arange(6.0),
    "r-par": np.arange(9) / 2,
    "mu": np.array([0, 0.25, 0.5, 0.6, 0.8, 1]),
    "theta": np.arange(13) * 15.0,
}
CHOICES = [*EDGES, "r-perp r-par", "r mu", "mu r", "theta r", "r-par mu r-perp"]
# It has the origin twice, other coincident points, and points opposite each other.
LATTICE = np.array([*np.ndindex(5, 5, 5), (2, 2, 2), (0, 1, 4), (0, 1, 4)], float) - 2


def axes_named(names):
    return {name: EDGES[name] for name in names.split()}


@pytest.mark.parametrize("los", [None, "z", "midpoint"])
@pytest.mark.parametrize("names", CHOICES)
def test_values_on_edges_coincident_points_and_the_origin(on, names, los):
    axes = axes_named(names)
    found = on.histogram(LATTICE, axes=axes, los=los)
    assert_same(found.counts, AllPairs(LATTICE, los=los).histogram(axes))
    for edges, expected in zip(found.edges, axes.values(), strict=True):
        assert_same(edges, expected)
    assert found.weights is None and found.rdf is None and found.groups is None


@pytest.mark.parametrize("names", [it for it in CHOICES if "theta" not in it])
def test_a_lattice_in_a_box_or_its_cell(on, names):
    axes, box = axes_named(names), [5, 6, 7]
    expected = AllPairs(LATTICE, box=box).histogram(axes)
    assert_same(on.histogram(LATTICE, axes=axes, box=box).counts, expected)
    assert_same(on.histogram(LATTICE, axes=axes, cell=np.diag(box)).counts, expected)


@pytest.mark.parametrize("names", CHOICES)
def test_two_weighted_sets(on, random, names):
    x, y = random.normal(1, 3, (150, 3)), random.normal(1, 3, (71, 3))
    u, v, axes, pairs = (
        random.normal(size=150),
        random.random(71),
        axes_named(names),
        AllPairs(x, y),
    )
    found = on.histogram(x, y, axes=axes, weights=u, other_weights=v)
    assert_same(found.counts, pairs.histogram(axes))
    assert_close(found.weights, pairs.histogram(axes, u[pairs.i] * v[pairs.j]))


@pytest.mark.parametrize("options", [{}, {"los": "z"}, {"box": 40}])
@pytest.mark.parametrize("names", ["r-perp r-par", "r mu", "r-perp", "r-par"])
def test_pruning_loses_no_pair(random, names, options):
    x, axes = random.uniform(-15, 25, (1200, 3)), axes_named(names)
    expected = AllPairs(x, **options).histogram(axes)
    assert_same(tw.histogram(x, axes=axes, **options).counts, expected)


def test_float32_moves_only_pairs_that_are_near_an_edge(on, random):
    x = random.normal(5, 2, (200, 3)).astype("f4")
    for axes in map(axes_named, CHOICES):
        moved = on.histogram(x, axes=axes).counts - AllPairs(x).histogram(axes)
        assert np.abs(moved).sum() <= 4


def test_formulas_share_their_params_and_can_be_negative(on, random):
    q, mass = random.integers(-3, 4, (2, len(LATTICE))).astype(float)
    pairs = AllPairs(LATTICE)
    pairs.values["k*q_i*q_j"] = 2 * q[pairs.i] * q[pairs.j]
    pairs.values["m_i - m_j + c*k"] = mass[pairs.i] - mass[pairs.j] + 1
    axes = {"k*q_i*q_j": [-18, -4, 0, 2, 18], "r": EDGES["r"], "m_i - m_j + c*k": [-5, -1, 0, 3]}
    job = {"axes": axes, "params": {"q": q, "m": mass, "k": 2, "c": 0.5}}
    assert_same(on.histogram(LATTICE, **job).counts, pairs.histogram(axes))
    near = pairs.histogram(axes, where=pairs.values["r"] < 3)
    assert_same(on.histogram(LATTICE, cutoff=3, **job).counts, near)


def test_formulas_read_words_and_the_columns_of_a_frame():
    x = pd.DataFrame({"east": [0, 1, 5], "north": [0, 0, 0]})
    axes = {"east_j - east_i": [0, 2, 9], "e_i == 'O'": [0, 0.5, 1], "e_j == 'C'": [0, 0.5, 1]}
    found = tw.histogram(x, axes=axes, params={"e": ["O", "H", "C"]})
    assert np.argwhere(found.counts).tolist() == [[0, 1, 0], [1, 0, 1], [1, 1, 1]]


def test_a_cutoff_goes_with_a_metric(on):
    pairs = AllPairs(LATTICE)
    pairs.values["cityblock"] = np.abs(LATTICE[pairs.i] - LATTICE[pairs.j]).sum(1)
    expected = pairs.histogram({"cityblock": EDGES["r"]}, where=pairs.values["r"] < 3)
    found = on.histogram(LATTICE, bins=EDGES["r"], metric="cityblock", cutoff=3)
    assert_same(found.counts, expected)


def test_a_batch_adds_the_systems_up(on, random):
    x, axes = random.normal(size=(4, 30, 3)), axes_named("r mu")
    assert_same(on.histogram(x, axes=axes).counts, sum(AllPairs(it).histogram(axes) for it in x))


def test_every_way_to_give_bins_agrees():
    expected = AllPairs(LATTICE).histogram({"r": [1, 2, 4, 8], "r-perp": [0, 1, 2]})
    for options in [
        {"axes": [("r", "1:8:3:log"), ("r-perp", "0:2:2")]},
        {"axes": (["R", (1, 2, 4, 8)], ["r_perp", range(3)])},
        {"axes": {"r": pd.Series([1, 2, 4, 8]), "r-perp": 2}, "range": [None, (0, 2)]},
    ]:
        assert_same(tw.histogram(LATTICE, **options).counts, expected)
    assert_same(tw.histogram(LATTICE, bins="1:8:3:log").edges, np.array([1.0, 2, 4, 8]))
    assert_same(tw.histogram(LATTICE, bins="-1:1e0:2", metric="dot").edges, np.array([-1.0, 0, 1]))


R = {"r": [0, 1]}
MISTAKES = {
    "either bins or axes": (TypeError, {}),
    "give either bins": (TypeError, {"bins": 3, "axes": R}),
    "a list of (quantity, bins)": (TypeError, {"axes": ("r", [0, 1])}),
    "quantity must be a string": (TypeError, {"axes": [(abs, [0, 1])]}),
    "at least one axis": (ValueError, {"axes": []}),
    "axes": (ValueError, {"axes": [("r", [0, 1])] * 4}),
    "cells": (ValueError, {"axes": [("r", "0:1:1000")] * 3}),
    'write "LOW:HIGH:5"': (ValueError, {"axes": {"r": 5}}),
    "or None for each axis": (ValueError, {"axes": {"r": 5}, "range": (0, 1)}),
    "the axis 'r' has the edges": (ValueError, {"axes": R, "range": [(0, 1)]}),
    "has the text '0:1'": (ValueError, {"axes": {"r": "0:1"}}),
    "log and metric are for bins": (ValueError, {"axes": R, "metric": "cosine"}),
    'no quantity "rp"': (ValueError, {"axes": {"rp": [0, 1]}}),
    'no parameter "k"': (ValueError, {"axes": R, "params": {"k": 1}}),
    "only a formula can": (ValueError, {"axes": R, "params": {"q": LATTICE[:, 0]}}),
    "no formula reads q_i": (
        ValueError,
        {"axes": {"r2": [0, 1], "dot": [0, 1]}, "params": {"q": LATTICE[:, 0]}},
    ),
    "the nearest name is `sigma`": (
        ValueError,
        {"axes": {"r2": [0, 1], "r/sgima": [0, 1]}, "params": {"sigma": 1}},
    ),
    "needs a range": (ValueError, {"bins": 3, "cutoff": 1}),
    "pi is the constant": (ValueError, {"axes": {"pi": "0:4:4"}}),
    "midpoint": (ValueError, {"axes": R, "los": "x"}),
    "theta": (ValueError, {"axes": {"theta": [0, 1]}, "box": 9}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    kind, options = MISTAKES[message]
    with pytest.raises(kind, match=re.escape(message)):
        tw.histogram(LATTICE, **options)
