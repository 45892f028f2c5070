"""The directions in which stocks move together, such as industries. In a label they are mostly noise."""

import torch
from torch import Tensor

STOCKS_A_DIRECTION = 10
EDGE_MARGIN = 1.1
SPARE_DIRECTIONS = 10
ITERATIONS = 8


def find_common_moves(labels: Tensor, most: int) -> Tensor:
    """The leading principal components of standardised labels [bars, stocks] that chance cannot explain.

    The result C is [directions, stocks], scaled so that `x - x @ C.T @ C` divides x along each component by
    that component's variance. A missing label is zero.
    """
    bars, stocks = len(labels), int(labels.any(dim=0).sum())
    most = min(most, stocks // STOCKS_A_DIRECTION)
    if not most:
        return labels[:0]
    # Subspace iteration, since torch's own low-rank SVD would draw from the seed of training.
    basis = torch.randn(labels.shape[1], most + SPARE_DIRECTIONS, generator=torch.Generator().manual_seed(0))
    for _ in range(ITERATIONS):
        basis = torch.linalg.qr(labels.T @ (labels @ basis)).Q
    _, sizes, rotation = torch.linalg.svd(labels @ basis, full_matrices=False)
    variances, directions = sizes[:most].square() / bars, rotation[:most] @ basis.T
    # Independent stocks give no variance above this edge (Marchenko and Pastur).
    real = variances > EDGE_MARGIN * (1 + (stocks / bars) ** 0.5) ** 2
    return directions[real] * (1 - 1 / variances[real, None]).sqrt()
