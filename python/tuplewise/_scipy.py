"""SciPy's two functions for distances, with its arguments and its float64 results."""

from typing import Any

import numpy as np

from ._arrays import Given
from ._distances import distances
from ._libraries import Array, ArrayLike
from ._options import number, numbers, text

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
# The metrics for which a column's weight is a change of its unit, by this power of the weight.
_POWERS = {
    "braycurtis": 1.0,
    "chebyshev": 0.0,
    "cityblock": 1.0,
    "correlation": 0.5,
    "cosine": 0.5,
    "euclidean": 0.5,
    "sqeuclidean": 0.5,
}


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
    if out is not None and not (isinstance(out, np.ndarray) and out.dtype == np.float64):
        raise ValueError("out must be a NumPy array of float64")
    name = _name_of(metric)
    weights = kwargs.pop("w", None)
    options = _options(name, kwargs)
    sets = [it.of_dimensions(2, 2).as_type("float64") for it in given]
    if weights is not None:
        sets = _weighted(given, sets, name, options.get("params", {}).get("p", 2.0), weights)
        # The rows are centred already, by their weighted means.
        name = "cosine" if name == "correlation" else name
    result = distances(*sets, metric=name, **options)
    if out is None:
        return result
    if out.shape != tuple(result.shape):
        raise ValueError(f"out has the shape {out.shape}, and the result {tuple(result.shape)}")
    out[...] = Given(result, "the result").to_numpy()
    return out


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


def _weighted(given: list[Given], sets: list[Array], name: str, p: float, w: Any) -> list[Array]:
    """Give the points in the units that the columns' weights amount to."""
    power = 1 / p if name == "minkowski" and p > 0 else _POWERS.get(name)
    if power is None and name != "minkowski":
        known = ", ".join(sorted([*_POWERS, "minkowski"]))
        raise TypeError(f"the metric {name} takes no weights w here; these do: {known}")
    weights = np.array(numbers(w, "w"))
    if any(points.shape[1] != len(weights) for points in sets):
        raise ValueError(f"w has {len(weights)} weights, and must have one for each column")
    if not (weights >= 0).all():
        raise ValueError("the weights w must not be negative")
    units = np.where(weights > 0, weights ** (power or 0.0), 0.0)
    # Far from the origin, scaling would round away the digits of close points' differences.
    is_by_differences = name not in ("braycurtis", "correlation", "cosine")
    first = given[0].library.to_numpy(sets[0][:1])
    origin = np.where(np.isfinite(first), first, 0).sum(0) * is_by_differences
    scaled = []
    for it, points in zip(given, sets, strict=True):
        with it.library.computing_on(points):
            if name == "correlation":
                points = (
                    points - (points @ it.library.like(weights / weights.sum(), points))[:, None]
                )
            moved = points - it.library.like(origin, points)
            scaled.append(moved * it.library.like(units, points))
    return scaled
