import itertools
import math

import numpy as np
import pytest
import tuplewise as tw
from places import assert_close, assert_same


@pytest.mark.parametrize("cell", ["?", "i1", "u1", "i2", "i4", "i8", "f2", "f4", "f8"])
def test_rows_are_those_of_itertools(on, random, cell):
    lists = [random.integers(0, 100, length).astype(cell) for length in (3, 1, 5)]
    expected = np.array(list(itertools.product(*lists, repeat=2)))
    assert_same(on.product(*lists, repeat=2), expected)
    assert_same(on.product(*lists, repeat=2, rows=(7, 40)), expected[7:40])
    assert_same(on.product(*lists, indices=True), np.array(list(np.ndindex(3, 1, 5))))


def test_types_are_promoted_as_numpy_does(on):
    a, b = np.array([1, 2], "i2"), np.array([0.5], "f4")
    assert_same(on.product(a, b), np.array([[1, 0.5], [2, 0.5]], "f4"))
    assert_same(on.product(a.astype("i8"), b), np.array([[1, 0.5], [2, 0.5]]))


def test_empty_products(on):
    assert_same(on.product(np.arange(3), np.arange(0)), np.zeros((0, 2), "i8"))
    assert tw.product().shape == tw.product([1], repeat=0).shape == (1, 0)


def test_a_window_of_a_product_that_could_never_be_stored(on):
    digits, start = np.arange(10), 9_876_543_210_123_456_789
    found = on.product(digits, repeat=19, rows=(start, start + 1))
    assert "".join(map(str, found[0])) == str(start)
    best = on.product(digits, repeat=19, rows=(start, start + 9), term="c18", smallest=1)
    assert int(best.numbers[0]) == start + 1
    assert int(on.product(digits, repeat=19, reduce="count")) == 10**19


def test_where_term_and_the_best(on, random):
    lists = {"a": random.normal(size=17), "b": random.normal(size=9)}
    rows = np.array(list(itertools.product(*lists.values())))
    values, kept = np.abs(rows[:, 0] * rows[:, 1] - 0.5), np.flatnonzero(rows[:, 0] < rows[:, 1])
    assert_same(on.product(lists, where="a < b"), rows[kept])
    assert on.product(lists, where="a < b", reduce="count") == len(kept)

    job = {"where": "a < b", "term": "abs(a*b - t)", "params": {"t": 0.5}}
    order = kept[values[kept].argsort()]
    for goal, numbers in [
        ({}, kept),
        ({"smallest": 4}, order[:4]),
        ({"largest": 3}, order[:-4:-1]),
    ]:
        found = on.product(lists, **job, **goal)
        assert_same(found.numbers, numbers)
        assert_same(found.rows, rows[numbers])
        assert_same(found.values, values[numbers])
    spread, place = on.product(lists, **job, reduce=["var", "argmin"], ddof=0)
    assert_close(spread, values[kept].var())
    assert place == order[0]
    assert on.product(lists, where="a > 99", term="b", reduce="argmin") == -1


def test_conditions_on_integers_are_exact_beside_floats(on):
    lists = {"a": np.arange(300, 320), "x": np.array([0.25, 0.75])}
    assert len(on.product(lists, where="a^9 + 1 == a^9 && x < 0.5")) == 0
    found = on.product(lists, where="a^7 == n && x < 0.5", params={"n": 311**7})
    assert_same(found, np.array([[311, 0.25]]))
    ids = np.array([2**53 + 1, 2**53])
    assert on.product(ids, where="c0 == n", params={"n": np.array(ids[0])}).tolist() == [[ids[0]]]


def test_copies_are_named_by_their_numbers(on):
    found = on.product(
        {"a": np.arange(1, 6), "b": np.arange(2)}, repeat=2, where="a0*b1 > a1 + b0*9"
    )
    rows = itertools.product(range(1, 6), range(2), repeat=2)
    assert found.tolist() == [list(row) for row in rows if row[0] * row[3] > row[2] + row[1] * 9]


def test_a_term_of_float32_lists_is_float32(on):
    found = on.product(np.array([1.5, 2], "f4"), repeat=2, term="c0*c1")
    assert_same(found.values, np.array([2.25, 3, 3, 4], "f4"))


RULES = [
    ("combinations", {}, itertools.combinations),
    ("combinations", {"replacement": True}, itertools.combinations_with_replacement),
    ("permutations", {}, itertools.permutations),
]


@pytest.mark.parametrize(("name", "options", "reference"), RULES)
def test_choices_are_those_of_itertools(on, random, name, options, reference):
    for n, k in itertools.product(range(7), range(8)):
        values = random.integers(0, 100, n).astype(["u1", "i2", "f4", "i8"][(n + k) % 4])
        expected = list(reference(values, k))
        expected = np.array(expected, values.dtype).reshape(len(expected), k)
        assert_same(getattr(on, name)(values, k, **options), expected)


@pytest.mark.parametrize(("name", "options", "reference"), RULES)
def test_choices_take_the_options_of_a_product(on, random, name, options, reference):
    def job(**more):
        return getattr(on, name)({"x": values}, 4, **options, **more)

    values = random.normal(size=13)
    rows = np.array(list(reference(values, 4)))
    terms, kept = rows[:, 0] * rows[:, 3] - rows[:, 2], np.flatnonzero(rows[:, 1] < rows[:, 2])
    assert_same(job(rows=(5, 77)), rows[5:77])
    assert_same(job(indices=True), np.array(list(reference(range(13), 4))))
    assert_same(job(where="x1 < x2"), rows[kept])
    assert job(reduce="count") == len(rows)
    best = job(where="x1 < x2", term="x0*x3 - x2", largest=5)
    assert_same(best.numbers, kept[np.argsort(-terms[kept], kind="stable")[:5]])
    assert_same(best.rows, rows[best.numbers])
    assert_close(job(term="x0*x3 - x2", reduce="sum"), terms.sum())


def test_choices_of_words_and_of_all_the_values():
    names = ["ann", "bo", "cy"]
    assert tw.permutations(names).tolist() == [list(row) for row in itertools.permutations(names)]
    assert tw.combinations({"p": names}, 2, where="p1 == 'cy'").tolist() == [
        ["ann", "cy"],
        ["bo", "cy"],
    ]
    assert tw.combinations("ABC", 2).tolist() == [["A", "B"], ["A", "C"], ["B", "C"]]
    assert tw.combinations({"a": [1, 2]}, 1, where="a0 > 1").tolist() == [[2]]


def test_choices_up_to_the_last_number_and_past_it(on):
    count = math.comb(67, 33)
    assert int(on.combinations(np.arange(67), 33, reduce="count")) == count
    last = on.combinations(np.arange(67), 33, rows=(count - 1, count))
    assert_same(last, np.arange(34, 67)[None])
    with pytest.raises(ValueError, match=r"2\^64 - 1"):
        on.combinations(np.arange(68), 34, reduce="count")
    with pytest.raises(ValueError, match="of one list"):
        tw.permutations({"a": [1], "b": [2]})
