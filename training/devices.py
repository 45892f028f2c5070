"""All that differs between training on a CPU and on a GPU."""

import ctypes
import platform
import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..market.arrays import Floats, Mask
from ..model.engines.cuda_graph import recorded
from ..model.recipe import Recipe

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
HOST_BYTES = 3 << 29  # the most memory that a CPU gives to scaled factors
CPU_VALUES_AT_ONCE = 1 << 20  # temporaries of this size stay in the cache
GPU_VALUES_AT_ONCE = 1 << 27


def training_dtype(recipe: Recipe, device: torch.device) -> torch.dtype:
    """bfloat16 where the recipe allows it and the hardware has it; emulated, it is far slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and recipe.precision == "mixed" else torch.float32


def spare_bytes(device: torch.device) -> int:
    """How much of the scaled dataset may stay on the device."""
    return torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else HOST_BYTES


def values_at_once(device: torch.device) -> int:
    return GPU_VALUES_AT_ONCE if device.type == "cuda" else CPU_VALUES_AT_ONCE


def to_device(array: Floats | Mask, device: torch.device) -> Tensor:
    """To a GPU through a pinned buffer, which torch reuses, so that the host never waits for the copy."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def replayed(step: Callable[..., Tensor], example: Sequence[Tensor]) -> Callable[..., Tensor]:
    """`step` on tensors like `example`. A GPU replays it as one graph: it runs faster than Python asks."""
    if not example[0].is_cuda:
        return step
    buffers = [tensor.clone() for tensor in example]
    replay = recorded(lambda: step(*buffers), buffers[0].device)

    def run(*tensors: Tensor) -> Tensor:
        for buffer, tensor in zip(buffers, tensors, strict=True):
            buffer.copy_(tensor)
        return replay()

    return run


def timer(device: torch.device) -> Callable[[], float]:
    """A CPU's work is timed in CPU seconds, so that other programs do not count."""
    return time.perf_counter if device.type == "cuda" else time.process_time


def keep_freed_memory() -> None:
    """glibc hands it back to the kernel, and faulting it in again takes about a fifth of each step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(M_TRIM_THRESHOLD, 1 << 30)
