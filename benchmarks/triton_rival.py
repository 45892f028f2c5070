"""Triton with our two graphs, and its gRPC client. It runs in an environment that has `nvidia-pytriton`.

Usage: python triton_rival.py BUNDLE STOCKS FACTORS WIDTH GRPC_PORT HTTP_PORT METRICS_PORT
For each model name read from standard input, it sends one bar and prints the seconds to the sorted answer.
"""

import multiprocessing
import sys
import time
from multiprocessing.synchronize import Event

import numpy as np
import onnxruntime
import tritonclient.grpc as grpc
from pytriton.model_config import ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

BUNDLE = sys.argv[1]
STOCKS, FACTORS, WIDTH, GRPC_PORT, HTTP_PORT, METRICS_PORT = map(int, sys.argv[2:])


def serve(ready: Event, done: Event) -> None:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    graphs = {
        name: onnxruntime.InferenceSession(f"{BUNDLE}/{name}.onnx", options) for name in ("window", "step")
    }
    window, turns = np.zeros((STOCKS, 16, FACTORS), np.float32), iter(range(sys.maxsize))
    past = {
        "averaged": np.ones(STOCKS, np.float32),
        "past_pooled": np.zeros((STOCKS, WIDTH), np.float32),
        "past_log_weight": np.zeros((STOCKS, 1), np.float32),
    }

    def whole_window(requests: list) -> list:
        # Only the last step's place matters to the model, so Triton is spared shifting the window.
        window[:, next(turns) % 15] = window[:, 15]
        window[:, 15] = requests[0]["factors"]
        return [{"scores": graphs["window"].run(None, {"factors": window})[0]}]

    def step(requests: list) -> list:
        return [{"scores": graphs["step"].run(None, past | {"factors": requests[0]["factors"]})[0]}]

    addresses = dict.fromkeys(["grpc_address", "http_address", "metrics_address"], "127.0.0.1")
    config = TritonConfig(grpc_port=GRPC_PORT, http_port=HTTP_PORT, metrics_port=METRICS_PORT, **addresses)
    with Triton(config=config) as triton:
        for name, infer in {"window": whole_window, "step": step}.items():
            inputs = [Tensor((-1, FACTORS), np.float32, "factors")]
            triton.bind(
                name, infer, inputs, [Tensor((-1,), np.float32, "scores")], config=ModelConfig(batching=False)
            )
        ready.set()
        done.wait()


def main() -> None:
    ready, done = multiprocessing.Event(), multiprocessing.Event()
    multiprocessing.Process(target=serve, args=(ready, done)).start()
    try:
        assert ready.wait(120), "Triton did not start"
        client = grpc.InferenceServerClient(f"127.0.0.1:{GRPC_PORT}")
        bar = np.random.default_rng(0).standard_normal((STOCKS, FACTORS), np.float32)
        for line in sys.stdin:
            started = time.perf_counter()
            request = grpc.InferInput("factors", bar.shape, "FP32").set_data_from_numpy(bar)
            order = np.argsort(-client.infer(line.strip(), [request]).as_numpy("scores"))
            assert len(order) == STOCKS
            print("seconds", time.perf_counter() - started, flush=True)
    finally:
        done.set()


if __name__ == "__main__":
    main()
