"""SciPy's two functions for distances, with its arguments and its float64 results."""

import math
from typing import Any

import numpy as np

from ._arrays import Given
from ._distances import distances
from ._libraries import Array, ArrayLike
from ._options import number, text
from ._weights import in_units_of_weights

_ALIASES = {
    alias: name
    for name, aliases in {
        "chebyshev": "ch cheb cheby chebychev",
        "cityblock": "c cb cblock",
        "correlation": "co",
        "cosine": "cos",
        "euclidean": "e eu euclid",
        "hamming": "h ha hamm matching",
        "jaccard": "j ja jacc",
        "jensenshannon": "js",
        "mahalanobis": "mah mahal",
        "minkowski": "m mi pnorm",
        "seuclidean": "s se",
        "sqeuclidean": "sqe sqeuclid",
    }.items()
    for alias in aliases.split()
}
# SciPy's keywords, each with the metric that takes it and our name for it.
_KEYWORDS = {
    "p": ("minkowski", "p"),
    "V": ("seuclidean", "variances"),
    "VI": ("mahalanobis", "inverse_covariance"),
}
_OURS = ("device", "threads", "memory", "progress")


def pdist(X: ArrayLike, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> Array:
    """Return the condensed distances within `X` in float64, as ``scipy.spatial.distance.pdist``.

    Parameters
    ----------
    X : array_like, shape (n, d)
        The points.
    metric : str
        Any of SciPy's names or aliases, or whatever `distances` takes.
    out : numpy.ndarray, optional
        An array of float64 to copy the result into.
    **kwargs
        SciPy's `p`, `w`, `V` and `VI`, and the keywords in ``help(tuplewise)``.

    Returns
    -------
    array of float64, shape (n * (n - 1) / 2,)

    Examples
    --------
    >>> tw.pdist([[0, 0], [3, 4], [9, 12]], "minkowski", p=1)
    array([ 7., 21., 14.])
    """
    return _measure([Given(X, "X")], metric, out, kwargs)


def cdist(
    XA: ArrayLike, XB: ArrayLike, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any
) -> Array:
    """Return the distances from `XA` to `XB` in float64, as ``scipy.spatial.distance.cdist``.

    Parameters
    ----------
    XA, XB : array_like, shape (n, d) and (m, d)
        The two sets of points.
    metric, out, **kwargs
        As for `pdist`.

    Returns
    -------
    array of float64, shape (n, m)

    Examples
    --------
    >>> tw.cdist([[0, 0], [3, 4]], [[9, 12]])
    array([[15.],
           [10.]])
    """
    return _measure([Given(XA, "XA"), Given(XB, "XB")], metric, out, kwargs)


def _measure(given: list[Given], metric: Any, out: Any, kwargs: dict[str, Any]) -> Array:
    name, weights = _name_of(metric), kwargs.pop("w", None)
    options = _options(name, kwargs)
    sets = [it.of_dimensions(2, 2).as_type("float64") for it in given]
    if out is not None:
        _check_out(out, [len(points) for points in sets])
    if weights is not None:
        p = options.get("params", {}).get("p", 2.0)
        sets, name = in_units_of_weights(sets, name, p, weights)
    result = distances(*sets, metric=name, **options)
    if out is None:
        return result
    out[...] = Given(result, "the result").to_numpy()
    return out


def _check_out(out: Any, counts: list[int]) -> None:
    if not isinstance(out, np.ndarray) or out.dtype != np.float64:
        raise ValueError("out must be a NumPy array of float64")
    shape = tuple(counts) if len(counts) == 2 else (math.comb(counts[0], 2),)
    if out.shape != shape:
        raise ValueError(f"out has the shape {out.shape}, and the result {shape}")


def _name_of(metric: Any) -> str:
    if getattr(metric, "__module__", None) == "scipy.spatial.distance":
        metric = metric.__name__
    return _ALIASES.get(text(metric, "metric").lower()) or (
        metric.lower() if metric.isalpha() else metric
    )


def _options(name: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    options = {}
    for keyword, value in kwargs.items():
        owner, ours = _KEYWORDS.get(keyword, (None, keyword))
        if owner != name and keyword not in _OURS:
            raise TypeError(f"the metric {name} takes no argument {keyword!r}")
        if keyword == "p":
            options["params"] = {"p": number(value, "p")}
        else:
            options[ours] = value
    return options
