"""Informer and Pyraformer, which attend to only some pairs of steps."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...model.filters import WINDOW
from .blocks import WIDTH, Attention, Baseline, EncoderLayer, StepConv, affinity, positions, softmax


class ProbSparseAttention(Attention):
    """Only the queries whose sampled affinities are least even attend; the others take the mean value.

    The keys are sampled once, when the model is made, so that a score does not change between calls.
    """

    sampled: Tensor
    active = 2 * math.ceil(math.log(WINDOW))

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sampled", torch.rand(WINDOW, WINDOW).topk(self.active).indices)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, allowed: Tensor | None = None) -> Tensor:
        logits = affinity(query, key)
        sample = logits.detach().gather(-1, self.sampled.expand(*logits.shape[:-1], -1))
        sparsity = sample.amax(dim=-1) - sample.mean(dim=-1)
        active = torch.zeros_like(sparsity).scatter(-1, sparsity.topk(self.active).indices, 1)
        return softmax(logits * active.unsqueeze(-1)) @ value


class Informer(Baseline):
    """ProbSparse attention, distilled to half length and read by one decoder query (Zhou et al., 2021)."""

    def __init__(self) -> None:
        super().__init__()
        self.positions = positions(WINDOW)
        self.encoder, self.decoder = EncoderLayer(ProbSparseAttention()), EncoderLayer()
        self.convolve = StepConv(WIDTH, 3)
        self.out = nn.Linear(WIDTH, 1)

    def forward(self, windows: Tensor) -> Tensor:
        x = windows + self.positions
        return self.out(self.decoder(x[:, -1:], self.distil(self.encoder(x)))).flatten()

    def distil(self, x: Tensor) -> Tensor:
        return functional.elu(torch.maximum(*self.convolve(x).unflatten(1, (-1, 2)).unbind(dim=2)))


class Pyraformer(Baseline):
    """Attention along the edges of a pyramid of 16, 4 and 1 nodes (Liu et al., 2022).

    The score reads the last node of each scale, so only those three are queries.
    """

    edges: Tensor
    children_each = 4
    last_nodes = (15, 19, 20)

    def __init__(self) -> None:
        super().__init__()
        self.positions = positions(WINDOW)
        self.coarsen = nn.ModuleList(nn.Linear(self.children_each * WIDTH, WIDTH) for _ in range(2))
        self.norm, self.layer = nn.LayerNorm(WIDTH), EncoderLayer()
        self.out = nn.Linear(len(self.last_nodes) * WIDTH, 1)
        node = torch.arange(self.last_nodes[-1] + 1)
        scale = torch.bucketize(node, torch.tensor(self.last_nodes))
        neighbours = (scale[:, None] == scale) & ((node[:, None] - node).abs() <= 1)
        parents = WINDOW + node[:, None] // self.children_each == node
        self.register_buffer("edges", neighbours | parents | parents.T, persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        scales = [windows + self.positions]
        for coarsen in self.coarsen:
            siblings = scales[-1].reshape(len(windows), -1, self.children_each * WIDTH)
            scales.append(functional.elu(coarsen(siblings)))
        nodes, last = self.norm(torch.cat(scales, dim=1)), list(self.last_nodes)
        return self.out(self.layer(nodes[:, last], nodes, allowed=self.edges[last]).flatten(1)).squeeze(-1)
