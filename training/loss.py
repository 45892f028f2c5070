"""The paper's five-part loss and a plain squared error, over many cross-sections at once.

Scores, labels and `mask` are [bars, stocks]; stocks outside `mask` take no part. Each term is [bars].
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

WEIGHTS = {"rank": 0.4, "huber": 0.05, "corr": 0.4, "prod": 0.1}
PENALTY_WEIGHT = 0.05
PENALTY_RATE = 1e-5
MARGIN = 0.1
TINY_VARIANCE = 1e-24  # keeps a constant cross-section's correlation at zero


def loss_by_bar(scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """The paper's loss without its penalty. Zero for a bar with no label."""
    terms = loss_terms(scores, labels, mask)
    return torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum(dim=0) * mask.any(dim=1)


def squared_error_by_bar(scores: Tensor, labels: Tensor, mask: Tensor, common_moves: Tensor) -> Tensor:
    """Generalised least squares on standardised labels: an error along a common move counts for less."""
    errors = (scores - standardised(labels, mask)).where(mask, 0)
    squares = errors.square().sum(dim=1) - (errors @ common_moves.T).square().sum(dim=1)
    return squares / _count(mask)[:, 0] / 2


def mean_by_bar(values: Tensor, mask: Tensor) -> Tensor:
    return values.where(mask, 0).sum(dim=1) / _count(mask)[:, 0]


def penalty(parameters: Iterable[Tensor]) -> Tensor:
    """The fifth term with its weight. It does not depend on the bar."""
    return PENALTY_WEIGHT * PENALTY_RATE * torch.stack([p.square().sum() for p in parameters]).sum()


def loss_terms(scores: Tensor, labels: Tensor, mask: Tensor) -> dict[str, Tensor]:
    scores, labels = scores.where(mask, 0), labels.where(mask, 0)
    count = _count(mask)
    fifth = (count // 5).clamp(min=1)
    below, tied = _places(labels, mask)
    # Stocks tied at the edge of a fifth share what is left of it, so row order never matters.
    bottom = ((fifth - below) / tied).clamp(0, 1)
    top = ((below + tied - (count - fifth)) / tied).clamp(0, 1)
    spread = (scores * (top - bottom) / fifth).sum(dim=1)
    pearson = _correlation(scores, labels, mask)
    spearman = _correlation(average_ranks(scores, mask), below + (tied + 1) / 2, mask)
    return {
        "rank": (MARGIN - spread).relu(),
        "huber": mean_by_bar(functional.huber_loss(scores, labels, reduction="none"), mask),
        "corr": 1 - pearson,
        "prod": 1 - pearson * spearman,
    }


def average_ranks(values: Tensor, mask: Tensor) -> Tensor:
    below, tied = _places(values, mask)
    return below + (tied + 1) / 2


def standardised(values: Tensor, mask: Tensor) -> Tensor:
    """Zero mean and unit variance in each row, and zero outside `mask`."""
    count = _count(mask)
    centred = (values - values.where(mask, 0).sum(dim=1, keepdim=True) / count).where(mask, 0)
    return centred * (centred.square().sum(dim=1, keepdim=True) / count + TINY_VARIANCE).rsqrt()


def _count(mask: Tensor) -> Tensor:
    return mask.sum(dim=1, keepdim=True).clamp(min=1)


def _correlation(left: Tensor, right: Tensor, mask: Tensor) -> Tensor:
    return mean_by_bar(standardised(left, mask) * standardised(right, mask), mask)


def _places(values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """How many values in the row are below each one, and how many equal it. Neither has a gradient."""
    ordered, order = values.detach().where(mask, torch.inf).sort(dim=1)
    place = torch.arange(values.shape[1], device=values.device, dtype=values.dtype)
    new = functional.pad(ordered[:, 1:] != ordered[:, :-1], (1, 1), value=True)
    first = place.where(new[:, :-1], 0).cummax(dim=1).values
    last = place.where(new[:, 1:], torch.inf).flip(1).cummin(dim=1).values.flip(1)
    return first.scatter(1, order, first), first.scatter(1, order, last - first + 1)
