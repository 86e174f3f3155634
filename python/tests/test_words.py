import itertools

import numpy as np
import pandas as pd
import pytest
import torch
import tuplewise as tw

KINDS = {
    "list": list,
    "str": np.array,
    "bytes": lambda words: np.char.encode(words),
    "objects": lambda words: np.array(words, object),
    "strings": lambda words: np.array(words, np.dtypes.StringDType()),
    "series": pd.Series,
    "categories": lambda words: pd.Series(words, dtype="category"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_product_compares_words(kind):
    a, b, n = ["sgd", "adam", "", "sgd", "é"], ["é", "lion", "sgd"], [1, 2**60 + 1]
    lists = {"a": KINDS[kind](a), "b": KINDS[kind](b), "n": n}
    rows = [list(row) for row in itertools.product(a, b, n)]
    assert tw.product(lists).tolist() == rows
    kept = tw.product(lists, where="""a == b || a == "adam" && n < 2 || '' == a""")
    assert kept.tolist() == [
        [a, b, n] for a, b, n in rows if a == b or (a == "adam" and n < 2) or a == ""
    ]
    assert tw.product(lists, term="b != 'é'", reduce="sum") == 20


def test_words_are_repeated_and_ranked():
    cities = ["Oslo", "Rome", "Lima"]
    trips = tw.product({"city": iter(cities)}, repeat=2, where="city0 != city1")
    assert trips.dtype.kind == "U"
    assert trips.tolist() == [list(trip) for trip in itertools.permutations(cities, 2)]
    lists = (cities, [0.5, 2.0])
    best = tw.product(*lists, repeat=2, term="(c0 == 'Lima') * c1 + (c2 == 'Rome') * c3", largest=1)
    assert (best.rows.tolist(), best.values.tolist()) == ([["Lima", 2.0, "Rome", 2.0]], [4.0])
    assert tw.product(*lists, where="c0 == 'Rome'", indices=True).tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize("kind", KINDS)
def test_points_have_words(on, random, kind):
    x, y = random.random((67, 2)), random.random((31, 2))
    s, t = random.choice(["H", "O", "Na"], 67), random.choice(["Zn", "O", "H"], 31)
    of_x, of_y = KINDS[kind](s.tolist()), KINDS[kind](t.tolist())
    r = np.linalg.norm(x[:, None] - x, axis=2)
    found = on.pairs(x, term="if(s_i == 'O' && s_i != s_j, r, 0)", params={"s": of_x})
    assert float(found) == pytest.approx(np.triu(r * (s == "O")[:, None] * (s != "O")).sum())
    r = np.linalg.norm(x[:, None] - y, axis=2)
    params = {"s_i": of_x, "t_j": of_y}
    found = on.distances(x, y, metric="r * (s_i == t_j || t_j == 'Zn')", params=params)
    np.testing.assert_allclose(found, r * ((s[:, None] == t) | (t == "Zn")))


def test_a_word_and_a_number_can_be_each_sets_only_attribute(random):
    x, y = (torch.tensor(random.random((3, 2)), requires_grad=True) for _ in range(2))
    q = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64, requires_grad=True)
    params = {"s_i": ["O", "H", "O"], "q_j": q}
    found = tw.pairs(x, y, term="(s_i == 'O') * q_j * r", params=params)
    expected = (torch.cdist(x, y)[::2] * q).sum()
    torch.testing.assert_close(*(torch.autograd.grad(it, (x, y, q)) for it in (found, expected)))


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_batch_has_words(random, kind):
    words = kind([["O", "H", "H"], ["O", "O", "O"]])
    found = tw.pairs(random.random((2, 3, 2)), term="s_i == s_j", params={"s": words})
    assert found.tolist() == [1, 3]


def test_a_word_that_no_row_has():
    with pytest.raises(ValueError, match='no word "sdg"; the nearest is "sgd"'):
        tw.product({"opt": ["adam", "sgd"]}, where="opt == 'sdg'")
    with pytest.warns(UserWarning, match="no point's s is 'C'") as caught:
        assert tw.pairs([0.0, 1.0], term="s_i != 'C'", params={"s": ["H", "O"]}) == 1
    assert caught[0].filename == __file__


def test_words_are_not_numbers():
    with pytest.raises(ValueError, match="can only be compared"):
        tw.pairs([0.0, 1.0], term="r * s_i", params={"s": ["H", "O"]})
    with pytest.raises(ValueError, match="`s_i` is a number"):
        tw.pairs([0.0, 1.0], term="s_i == 'O'", params={"s": [1, 8]})
    for words in (["H", None], ["H", 1], pd.Series(["H", None])):
        with pytest.raises(TypeError, match="among its words"):
            tw.pairs([0.0, 1.0], term="s_i == s_j", params={"s": words})
        with pytest.raises(TypeError, match="among its words"):
            tw.product(words)
