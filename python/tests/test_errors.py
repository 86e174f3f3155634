import re

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
import tuplewise as tw

X = np.array([[0.0, 0.0], [3.0, 4.0], [9.0, 12.0]])
FRAME = pd.DataFrame(X, columns=["a", "b"])
CELL = 20 * np.eye(2)
BIG = 2**60 + 1

VALUES = {
    "  1/(r + k)\n         ^": lambda: tw.pairs(X, term="1/(r + k)"),
    "the nearest name is `sigma`": lambda: tw.pairs(X, term="r/sgima", params={"sigma": 1}),
    "the nearest name is `charge_i`": lambda: tw.pairs(
        X, term="chrage_i", params={"charge": X[:, 0]}
    ),
    "the nearest name is `rate`": lambda: tw.product([1], term="c0*rtae", params={"rate": 1}),
    "the nearest name is gaussian": lambda: tw.pairs(X, term="gausian"),
    "the nearest name is cityblock": lambda: tw.pdist(X, "manhattan"),
    'no parameter "sgima"': lambda: tw.pairs(X, term="gaussian", params={"sgima": 1}),
    'no parameter "k"': lambda: tw.product([1], term="c0", params={"k": 1}),
    "does not read q_i": lambda: tw.pairs(X, term="r", params={"q": X[:, 0]}),
    "only a formula": lambda: tw.distances(X, params={"q": X[:, 0]}),
    "give q_i for x": lambda: tw.pairs(X, X, term="q_i", params={"q": X[:, 0]}),
    "`q_j` is no variable": lambda: tw.pairs(X, X, term="q_i*q_j", params={"q_i": X[:, 0]}),
    "has 2 values, and x has 3": lambda: tw.pairs(X, term="q_i", params={"q": [1, 2]}),
    "gives q_i twice": lambda: tw.pairs(X, term="q_i", params={"q": X[:, 0], "q_i": X[:, 0]}),
    "outside the range of f32": lambda: tw.pairs(X.astype("f4"), term="1e50*r"),
    'no reduction "median"': lambda: tw.columns(X, reduce="median"),
    "at least one reduction": lambda: tw.columns(X, reduce=[]),
    "cosine has no gradient": lambda: tw.gradient(X, term="cosine"),
    "2 weights for 3 points": lambda: tw.pairs(X, term="r", weights=[1, 2]),
    "there is no y": lambda: tw.pairs(X, term="r", other_weights=[1]),
    "the second's have 1": lambda: tw.cdist(X, X[:, :1]),
    "has the shape (1, 3, 2)": lambda: tw.distances(X[None]),
    "X must have 2 dimensions": lambda: tw.pdist([1, 2]),
    "inhomogeneous": lambda: tw.distances([[1, 2], [3]]),
    "masked": lambda: tw.columns(np.ma.array([1, 2], mask=[0, 1])),
    "k must be from 0": lambda: tw.nearest(X, k=-1),
    "must be finite": lambda: tw.within([0, np.inf], radius=1),
    "give a range": lambda: tw.histogram(X, bins=3, metric="cosine"),
    "edges must rise": lambda: tw.histogram(X, bins=[1, 0]),
    "number of bins must be": lambda: tw.histogram(X, bins=10**12, range=(0, 1)),
    "out has the shape": lambda: tw.pdist(X, out=np.empty(2)),
    "must not be negative": lambda: tw.pdist(X, w=[1, -1]),
    "only float64 in common": lambda: tw.unique(pd.DataFrame({"id": [BIG], "price": [0.5]})),
    f"the integer {2**63 + 1}": lambda: tw.unique([2**63 + 1, -1]),
    "ask for indices=True": lambda: tw.product([BIG], [0.5]),
    "no integer can stand": lambda: tw.columns(np.zeros((0, 2), int), reduce="min"),
    "no column 2 among 2": lambda: tw.unique(X, by=2),
    "no column is named 'b'": lambda: tw.columns(pd.DataFrame({"a": [1]}), by="b"),
    "2 rows of keys": lambda: tw.columns(X, by=np.array([1, 2])),
    "such as x[:, [0, 1]]": lambda: tw.columns(X, by=[0, 1]),
    "past 2^53": lambda: tw.pairs(X, term="q_i == q_j", params={"q": BIG + np.arange(3)}),
    "different orders": lambda: tw.nearest(FRAME, FRAME[["b", "a"]], k=1),
    "not both": lambda: tw.unique(X, sorted=True, consecutive=True),
    "need a term": lambda: tw.product([1], smallest=1),
    "only one of": lambda: tw.product([1], term="c0", smallest=1, largest=1),
    "expected auto, cpu": lambda: tw.pdist(X, device="gpu"),
    "expected a size": lambda: tw.pdist(X, memory=-1),
    "number of threads": lambda: tw.pdist(X, threads=0),
    "1 to 3 dimensions": lambda: tw.within(X[None, None], radius=1),
    "give box or cell": lambda: tw.within(X, radius=1, box=20, cell=CELL),
    "an infinite side": lambda: tw.distances(X, box=20, pbc=[True, False]),
    "there is no cell": lambda: tw.nearest(X, k=1, pbc=True),
    "or be 2 lengths; it has the shape (3, 3)": lambda: tw.distances(X, cell=np.eye(3)),
    "the points have 4; give box": lambda: tw.distances(np.eye(4), cell=np.eye(4)),
    "pbc must be a boolean": lambda: tw.distances(X, cell=CELL, pbc=[True] * 3),
    "cells for 2 systems, and x has 1": lambda: tw.distances(X, cell=[CELL] * 2),
    "cells for 3 systems, and x has 2": lambda: tw.pairs([X, X], term="r", cell=[CELL] * 3),
    "flags for 3 systems, and cell has 2": lambda: tw.pairs(
        [X, X], term="r", cell=[CELL] * 2, pbc=[[True, True]] * 3
    ),
    "2 labels, and x has 3 points": lambda: tw.pairs(X, term="r", batch=[0, 0]),
    "so leave batch out": lambda: tw.pairs([X], term="r", batch=[0, 0, 0]),
    "other_batch is that of y": lambda: tw.pairs(X, term="r", other_batch=[0, 0, 0]),
    "only one of x and y is a batch": lambda: tw.nearest([X], X, k=1),
    "x has 1 systems, and y has 2": lambda: tw.nearest([X], [X, X], k=1),
    "weights must have the shape (2, 3)": lambda: tw.pairs([X, X], term="r", weights=X),
    "on meta": lambda: tw.pdist(torch.empty(3, 2, device="meta")),
}
TYPES = {
    "complex128": lambda: tw.pdist(X + 1j),
    "and is None": lambda: tw.columns(None),
    "its column 'a' holds": lambda: tw.unique(pd.DataFrame({"a": ["1", "2"], "b": [1, 2]})),
    "datetime64": lambda: tw.unique(np.array(["2020"], "M8[Y]")),
    "make it dense": lambda: tw.pdist(scipy.sparse.csr_array(X)),
    "holds words": lambda: tw.pairs(["sgd", "adam"], term="r"),
    f"holds {2**70}": lambda: tw.unique([1, 2**70]),
    "not a mask": lambda: tw.unique(X, by=[True, False]),
    "torch.func": lambda: torch.vmap(tw.distances)(torch.zeros(2, 3, 2)),
    "sparse": lambda: tw.pdist(torch.eye(3).to_sparse()),
    "cannot trace": lambda: jax.jit(tw.distances)(X),
    "write a formula": lambda: tw.pdist(X, lambda u, v: 0),
    "k must be an integer": lambda: tw.nearest(X, k=1.5),
    "radius must hold real": lambda: tw.within(X, radius="1"),
    "params must map": lambda: tw.pairs(X, term="r", params=[1]),
    "takes no argument 'p'": lambda: tw.pdist(X, "cosine", p=2),
    "takes no weights": lambda: tw.pdist(X, "hamming", w=[1, 2]),
    "batch must hold integers": lambda: tw.pairs(X, term="r", batch=[0.0, 0.5, 1.0]),
    "pbc must hold booleans": lambda: tw.distances(X, cell=CELL, pbc=0.5),
    "rows must be": lambda: tw.product([1], rows=range(0, 4, 2)),
}
MEMORY = {
    "the limit is 1024 bytes": lambda: tw.distances(np.zeros((100, 2)), memory="1K"),
    "does not fit": lambda: tw.product(range(1000), repeat=5),
}


@pytest.mark.parametrize(
    ("kind", "words", "call"),
    [
        pytest.param(kind, words, call, id=words)
        for kind, cases in [(ValueError, VALUES), (TypeError, TYPES), (MemoryError, MEMORY)]
        for words, call in cases.items()
    ],
)
def test_bad_input_names_its_cause(without_pyarrow, kind, words, call):
    with pytest.raises(kind, match=re.escape(words)):
        call()


def test_a_sum_of_integers_does_not_wrap(on):
    with pytest.raises(ValueError, match="int64; convert"):
        on.columns(np.array([2**62, 2**62]))


@pytest.mark.filterwarnings("ignore")
def test_a_trace_does_not_keep_a_result_as_a_constant():
    with pytest.raises(TypeError, match="constant"):
        torch.jit.trace(lambda x: tw.pairs(x, term="r") + x.sum(), torch.eye(2))


def test_a_memory_limit_holds_on_every_device(on):
    with pytest.raises(MemoryError):
        on.distances(np.zeros((1000, 2)), memory=10_000)


def test_a_gpu_that_is_not_there():
    with pytest.raises(RuntimeError, match="no usable GPU"):
        tw.pdist(X, device=f"cuda:{len(tw.devices()) - 1}")
