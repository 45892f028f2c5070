"""Each engine's step and posted bar beside the CPU's, then `predict` and training on the device."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch

from benchmarks import training
from benchmarks.serving import posting, steady
from benchmarks.timing import Work, in_turn, print_times, seconds
from benchmarks.workload import STOCKS, bar_matrix, planted_dataset, trained_bundle
from harness.servers import RedisServer
from transalpha.model.bundle import WINDOW_GRAPH, Bundle
from transalpha.model.engines.base import DeviceError
from transalpha.model.engines.onnx_engine import open_session
from transalpha.model.engines.selection import open_engine
from transalpha.model.engines.torch_engine import load_network
from transalpha.model.filters import WINDOW
from transalpha.model.predict import predict


def whole_window(bundle: Bundle, name: str, device: str) -> Callable[[np.ndarray], object]:
    if name == "onnx":
        session = open_session(bundle.files[WINDOW_GRAPH], device)
        return lambda window: session.run(None, {"factors": window})
    network = load_network(bundle).requires_grad_(False).to(device)
    return lambda window: network(torch.from_numpy(window).to(device)).cpu()


def rivals_for(folder: Path, name: str, device: str) -> dict[str, Work]:
    """Both forms start and end in the host's memory."""
    engine, everyone = open_engine(trained_bundle(folder), name, device), np.ones(STOCKS, np.float32)
    past = engine.step(bar_matrix(0), everyone, None).encoding
    engine.preload(past)
    window = np.stack([bar_matrix(bar) for bar in range(16)], axis=1)
    whole = whole_window(trained_bundle(folder, "paper"), name, device)
    return {
        f"{name} on {device}, step": lambda bar: seconds(engine.step, bar_matrix(bar), everyone, past),
        f"{name} on {device}, the paper's window": lambda _: seconds(whole, window),
    }


def predicting(folder: Path, bundle: Bundle, device: str) -> dict[str, np.ndarray]:
    logging.getLogger("transalpha.model.predict").setLevel(logging.ERROR)  # these scores are in sample
    dataset = planted_dataset(folder / "training", training.BARS)
    windows, out = len(dataset) - WINDOW + 1, folder / "scores.parquet"
    return {
        f"predict on {place}, a window": np.array(
            [1000 * seconds(predict, bundle, dataset, out, device=place) / windows]
        )
        for place in dict.fromkeys([device, "cpu"])
    }


def main(folder: Path, rounds: int = 20, device: str = "cuda") -> None:
    bundle, steps, posts = trained_bundle(folder), {}, {}
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "redis")).url
        for name, place in dict.fromkeys([("onnx", device), ("torch", device), ("onnx", "cpu")]):
            try:
                steps |= rivals_for(folder, name, place)
            except DeviceError as error:
                print(f"The {name} engine did not run: {error}")
                continue
            options = "--engine", name, "--device", place, "--redis", redis, "--redis-prefix", name + place
            post = stack.enter_context(posting(folder, bundle, steady, *options, stages=f"{name} on {place}"))
            posts[f"{name} on {place}, Client.post"] = post
        print_times(in_turn(steps, rounds, warm_up=3) | in_turn(posts, rounds))
    print_times(predicting(folder, bundle, device))
    training.main(folder, device=device)
