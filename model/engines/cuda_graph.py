"""Recording work as a CUDA graph, whose replay launches all of its kernels at once."""

from collections.abc import Callable

import torch

WARM_UP_RUNS = 3


def recorded[Result](work: Callable[[], Result], device: torch.device) -> Callable[[], Result]:
    """`work`, which must read the same tensors each time and never wait for the device.

    On CUDA it runs a few times now, and every replay overwrites the one result.
    """
    if device.type != "cuda":
        return work
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_RUNS):
            work()
    # Other models of a service may be running on their own threads meanwhile.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        result = work()
    torch.cuda.current_stream().wait_stream(stream)

    def replay() -> Result:
        graph.replay()
        return result

    return replay
