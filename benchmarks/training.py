"""Training at 5,000 by 400 from disk, beside the paper's Algorithm 1 as written, in torch, in memory."""

from collections import Counter
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.timing import print_table, seconds
from benchmarks.workload import STOCKS, planted_dataset
from tests import reference
from transalpha.model.filters import WINDOW
from transalpha.model.recipe import load_recipe
from transalpha.model.torch_engine import torch_device
from transalpha.training.fit import Learner, fit
from transalpha.training.runs import RunSource
from transalpha.training.splits import split_by_date
from transalpha.training.team import Team
from transalpha.training.train import build_network

BARS = 480


class AsWritten(torch.nn.Module):
    """Each window through Algorithm 1 on its own, with the same weights and the same scaled factors."""

    def __init__(self, source: RunSource) -> None:
        super().__init__()
        self.network = build_network(source)

    def window(self, scaled: Tensor) -> Tensor:
        return reference.network(dict(self.network.named_parameters()), scaled)

    def score_run(self, factors: Tensor, valid: Tensor, averaged: Tensor) -> Tensor:
        windows = self.network.scaler(factors).unfold(0, WINDOW, 1).transpose(2, 3)
        return torch.stack([self.window(window) for window in windows])


def source_of(folder: Path, bars: int, stocks: int, **settings: object) -> RunSource:
    dataset = planted_dataset(folder / f"training-{stocks}", bars, stocks)
    return RunSource(dataset, split_by_date(dataset, 1), load_recipe(**settings), None)


def windows_a_second(source: RunSource, team: Team, rounds: int) -> tuple[float, float]:
    """Ours and the paper's, forward, backward and update, taken in turn."""
    learner = Learner(build_network(source).to(team.device), source, team)
    paper = AsWritten(source).to(team.device)
    optimiser = torch.optim.Adam(paper.parameters())
    ending = range(WINDOW, WINDOW + 1)
    window = paper.network.scaler(source.run(ending, team.device).factors).transpose(0, 1).contiguous()
    returns = source.targets(ending)[0][0].to(team.device)

    def paper_step() -> None:
        optimiser.zero_grad()
        loss = sum(reference.loss_terms(paper.window(window), returns).values())
        loss.backward()
        optimiser.step()
        loss.item()

    windows = sum(map(len, source.cut(source.periods.train, 1)))
    times = [
        (seconds(learner.train_epoch, 0), min(seconds(paper_step) for _ in range(3)))
        for _ in range(rounds + 1)
    ]
    ours, theirs = torch.tensor(times[1:]).median(dim=0).values.tolist()
    return windows / ours, 1 / theirs


def print_profile(source: RunSource, team: Team) -> None:
    learner = Learner(build_network(source).to(team.device), source, team)
    with torch.profiler.profile() as profile:
        learner.train_epoch(0)
    times = {entry.key: entry.self_cpu_time_total for entry in profile.key_averages()}
    shares = ([name, 100 * time / sum(times.values())] for name, time in Counter(times).most_common(8))
    print_table(["profile", "% of a step"], shares)


def main(folder: Path, rounds: int = 3, device: str = "cpu") -> None:
    team = Team(torch_device(device))
    source = source_of(folder, BARS, STOCKS)
    ours, theirs = windows_a_second(source, team, rounds)
    print_profile(source, team)
    # The paper's form is too slow to fit at full size, so both are fitted on 100 stocks, without noise.
    small = source_of(folder, BARS, 100, beta_noise=0, epochs=4)
    skills = [
        fit(lambda b=build: b(small), small, team).validation.rank_ic for build in (build_network, AsWritten)
    ]
    rows = [["shared encodings", ours, ours / theirs], ["Algorithm 1", theirs, 1.0]]
    header = ["", "windows a second", "times Algorithm 1", "validation Rank IC on 100 stocks"]
    print_table(header, ([*row, f"{skill:.4f}"] for row, skill in zip(rows, skills, strict=True)))
