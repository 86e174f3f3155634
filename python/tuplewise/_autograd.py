"""Gives PyTorch's autograd the derivatives of a sum. It is imported at the first need."""

from typing import Any

import torch

from ._batches import Systems
from ._libraries import Array


def attach(
    total: Array, derivatives: list[Array], sets: list[Array], systems: list[Systems]
) -> Array:
    """Make `total` a function of the sets, with these derivatives.

    With each set's `systems`, it has a sum for each system, which depends on that system's rows.
    """
    owners = [_owners(*it) for it in zip(systems, derivatives, strict=False)]
    return _Sum.apply((total, derivatives, owners), *sets)


def _owners(systems: Systems, derivatives: Array) -> Array:
    """Give the system of each derivative, in a shape that broadcasts to theirs."""
    labels, device = systems.given, derivatives.device
    # Copies, as the caller may change the labels before the backward pass.
    if labels is None:
        numbers = torch.arange(len(derivatives), device=device)
    elif isinstance(labels.array, torch.Tensor):
        numbers = labels.array.to(device, torch.int64, copy=True)
    else:
        numbers = torch.from_numpy(labels.to_numpy().astype("int64")).to(device)
    return numbers.reshape(len(numbers), *[1] * (derivatives.ndim - 1))


class _Sum(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, found: tuple[Array, list[Array], list[Array]], *sets: Array) -> Array:
        total, derivatives, context.owners = found
        context.save_for_backward(*derivatives, *sets)
        return total

    @staticmethod
    def backward(context: Any, upstream: Array) -> tuple[Array, ...]:
        saved = context.saved_tensors
        gradients = []
        for side, points in enumerate(saved[len(saved) // 2 :]):
            derivatives = saved[side]
            scale = upstream[context.owners[side]] if context.owners else upstream
            if torch.is_grad_enabled():
                derivatives = _Last.apply(derivatives, points)
            gradients.append((scale * derivatives).to(points))
        return None, *gradients


class _Last(torch.autograd.Function):  # type: ignore[misc]
    """Derivatives that autograd would otherwise take for constants."""

    @staticmethod
    def forward(context: Any, derivatives: Array, points: Array) -> Array:
        return derivatives.clone()

    @staticmethod
    def backward(context: Any, upstream: Array) -> None:
        raise NotImplementedError("a sum from tw.pairs has no second derivative")
