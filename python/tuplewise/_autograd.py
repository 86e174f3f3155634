"""Gives PyTorch's autograd the derivatives of a sum. It is imported at the first need."""

from typing import Any

import torch

from ._libraries import Array


def attach(total: Array, derivatives: list[Array], sets: list[Array]) -> Array:
    """Make `total` a function of the sets, with these derivatives."""
    return _Sum.apply((total, derivatives), *sets)


class _Sum(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, found: tuple[Array, list[Array]], *sets: Array) -> Array:
        total, derivatives = found
        context.save_for_backward(*derivatives, *sets)
        return total

    @staticmethod
    def backward(context: Any, upstream: Array) -> tuple[Array, ...]:
        saved = context.saved_tensors
        gradients = []
        for derivatives, points in zip(saved, saved[len(saved) // 2 :], strict=False):
            if torch.is_grad_enabled():
                derivatives = _Last.apply(derivatives, points)
            gradients.append((upstream * derivatives).to(points))
        return None, *gradients


class _Last(torch.autograd.Function):  # type: ignore[misc]
    """Derivatives that autograd would otherwise take for constants."""

    @staticmethod
    def forward(context: Any, derivatives: Array, points: Array) -> Array:
        return derivatives.clone()

    @staticmethod
    def backward(context: Any, upstream: Array) -> None:
        raise NotImplementedError("a sum from tw.pairs has no second derivative")
