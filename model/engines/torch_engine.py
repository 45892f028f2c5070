"""The step on torch. The history stays on the device, and on CUDA a bar is two copies and one graph."""

import threading
from functools import cache

import safetensors.torch
import torch
from torch import Tensor

from ...market.arrays import Floats
from ..bundle import WEIGHTS, Bundle
from ..network import Step as NetworkStep
from ..network import TransAlpha
from ..pooling import Pool
from .base import DeviceError, Step, capacity_for
from .cuda_graph import recorded


class TorchEngine:
    xp = torch

    def __init__(self, bundle: Bundle, device: str) -> None:
        self.device, self._lock = device, threading.Lock()
        network, manifest = (
            load_network(bundle).requires_grad_(False).to(torch_device(device)),
            bundle.manifest,
        )
        self._horizons = len(manifest.tradable_horizons)
        self._buffers = cache(
            lambda rows: _Buffers(network, rows, len(manifest.factors), manifest.settings.width)
        )

    def step(self, factors: Floats, averaged: Floats, past: Pool[Tensor] | None) -> Step:
        stocks = len(factors)
        try:
            with self._lock:
                buffers = self._buffers(capacity_for(stocks))
                forecasts, market, encoding = buffers.run(factors, averaged, past)
        except RuntimeError as error:
            raise DeviceError(f"the step module failed on {self.device}: {error}") from error
        return Step(forecasts[:, 0], forecasts[:, 1:] if self._horizons else None, market, encoding)

    def preload(self, past: Pool[Tensor]) -> None:
        """It is on the device already."""


class _Buffers:
    """One size of the step's inputs and outputs. Rows past the bar's are left out of its mean."""

    def __init__(self, network: TransAlpha, rows: int, factors: int, width: int) -> None:
        device = next(network.parameters()).device
        self._network, self._rows, pinned = network, rows, device.type == "cuda"
        # The factors, then who is averaged, so that one copy brings both.
        self._sent = torch.zeros(rows * (factors + 1), pin_memory=pinned)
        self._bar = self._sent.to(device, copy=True)
        self._past = Pool(torch.zeros(rows, width, device=device), torch.zeros(rows, 1, device=device))
        self._replay = recorded(self._compute, device)
        self._received = torch.zeros(len(self._replay()[0]), pin_memory=pinned)

    def run(
        self, factors: Floats, averaged: Floats, past: Pool[Tensor] | None
    ) -> tuple[Floats, Floats, Pool[Tensor]]:
        stocks, sent = len(factors), self._sent.numpy()
        sent[: factors.size].reshape(factors.shape)[:] = factors
        weights = sent[-self._rows :]
        weights[:stocks], weights[stocks:] = averaged, 0
        self._bar.copy_(self._sent, non_blocking=True)
        for buffer, part in zip(self._past, past or (), strict=False):
            buffer[:stocks].copy_(part)
        packed, step = self._replay()
        encoding = Pool(step.encoding[:stocks].clone(), step.gate_logit[:stocks].clone())
        received = self._received.copy_(packed).numpy().copy()  # the one wait for the device
        market = received[-step.market.numel() :].reshape(step.market.shape)
        return received[: -market.size].reshape(self._rows, -1)[:stocks], market, encoding

    def _compute(self) -> tuple[Tensor, NetworkStep]:
        """The step, after all that the host needs of it in one tensor."""
        factors, averaged = self._bar[: -self._rows].view(self._rows, -1), self._bar[-self._rows :]
        step = self._network.step(factors, averaged, self._past)
        forecasts = torch.cat([step.scores[:, None], step.tradable], dim=1)
        return torch.cat([forecasts.flatten(), step.market.flatten()]), step


def load_network(bundle: Bundle) -> TransAlpha:
    network = TransAlpha.from_manifest(bundle.manifest)
    network.load_state_dict(safetensors.torch.load(bundle.files[WEIGHTS]))
    return network.eval()


def torch_device(device: str) -> torch.device:
    """`auto`, `cuda` or `cpu` as a torch device, with TF32 off."""
    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceError(f"torch {torch.__version__} cannot use CUDA on this machine")
    torch.set_float32_matmul_precision("highest")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")
