"""`Client.post` with bars two minutes apart. Several services take turns, for more bars in the time."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.serving import posting, steady
from benchmarks.timing import in_turn, print_table
from benchmarks.workload import trained_bundle
from harness.servers import RedisServer

SERVICES = 8
SECONDS_APART = 120


def main(folder: Path, rounds: int = 6) -> None:
    bundle, services = trained_bundle(folder), {}
    with ExitStack() as stack:
        for name in map(str, range(SERVICES)):
            redis = stack.enter_context(RedisServer(folder / f"spaced-{name}")).url
            services[name] = stack.enter_context(posting(folder, bundle, steady, "--redis", redis))
        times = np.concatenate(list(in_turn(services, rounds, idle=SECONDS_APART / SERVICES).values()))
    median, p99 = np.quantile(times, [0.5, 0.99])
    print_table(["bars", "median ms", "p99 ms", "p99 over median"], [[len(times), median, p99, p99 / median]])
