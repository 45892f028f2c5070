import torch

from transalpha.training.common_moves import find_common_moves


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_an_industry_is_found_and_shrunk_to_unit_variance():
    labels, industry = noise(2000, 100), (torch.arange(100) < 25) / 5
    labels += 3 * noise(2000, 1, seed=1) * industry
    moves = find_common_moves(labels, 10)
    assert len(moves) == 1
    left = industry - industry @ moves.T @ moves
    assert 0.09 < left @ industry < 0.12  # one over the direction's variance of 1 + 9


def test_independent_stocks_have_none():
    assert find_common_moves(noise(2000, 100), 10).shape == (0, 100)
